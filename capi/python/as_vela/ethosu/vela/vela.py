"""Vela's entry point."""

import os
import sys
from collections.abc import Sequence

import markeb


def main(args: Sequence[str | os.PathLike[str]] | None = None) -> int:
    """Returns 0, or raises `markeb.Error`: some callers ignore the result, and would go on with an old file."""
    markeb.main(args)
    # Tools that probe for a flag expect these to end as argparse does.
    if {"-h", "--help", "--version"} & set(sys.argv[1:] if args is None else args):
        sys.exit(0)
    return 0
