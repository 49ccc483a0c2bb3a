"""The command line, which is a native program beside the library."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import NoReturn

from markeb import _abi
from markeb._errors import Error, OverBudgetError


def _executable() -> str:
    return str(_abi.library_path().parent.parent / "bin" / ("markeb.exe" if sys.platform == "win32" else "markeb"))


def main(argv: Sequence[str | os.PathLike[str]] | None = None) -> int:
    """Runs `markeb` with these arguments, as Vela's `main` does. Returns 0, or raises `Error` with its message."""
    arguments = sys.argv[1:] if argv is None else argv
    result = subprocess.run([_executable(), *arguments], capture_output=True, check=False)
    print(_abi.decode(result.stdout), end="")
    if result.returncode != 0:
        raise Error(_abi.decode(result.stderr).strip() or f"markeb ended with status {result.returncode}")
    print(_abi.decode(result.stderr), end="", file=sys.stderr)
    return 0


def raise_with_figures(arguments: Sequence[str]) -> None:
    """Repeats a compile that has failed, and if a budget was the cause, raises that as the library would."""
    result = subprocess.run([_executable(), *arguments, "--json"], capture_output=True, check=False)
    if result.stdout.startswith(b"{") and (failure := json.loads(result.stdout)).get("remedy"):
        error = OverBudgetError(failure["message"])
        error.set_remedy(**failure["remedy"])
        raise error from None


def run_command() -> NoReturn:
    """The `markeb` script."""
    if sys.platform == "win32":
        sys.exit(subprocess.call([_executable(), *sys.argv[1:]]))
    os.execv(_executable(), ["markeb", *sys.argv[1:]])
