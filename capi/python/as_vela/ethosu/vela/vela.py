"""Vela's entry point."""

import os
from collections.abc import Sequence

import markeb


def main(args: Sequence[str | os.PathLike[str]] | None = None) -> int:
    """Returns 0, or raises `markeb.Error`: some callers ignore the result, and would go on with an old file."""
    return markeb.main(args)
