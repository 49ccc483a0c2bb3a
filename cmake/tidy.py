"""Runs clang-tidy on a build tree, skipping each file whose exact content has passed before.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-19"


def fingerprint(entry: dict[str, str], settings: bytes) -> str:
    """Of all that the verdict depends on, and not of where the checkout lies."""
    arguments = shlex.split(entry["command"])
    output = arguments.index("-o")
    del arguments[output : output + 2]
    source = subprocess.check_output([*arguments, "-w", "-E", "-C", "-dD"], cwd=entry["directory"])
    content = settings + shlex.join(arguments).encode() + source
    return hashlib.sha256(content.replace(bytes(ROOT), b"")).hexdigest()


def main(build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    settings = subprocess.check_output([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes()

    def passes(entry: dict[str, str]) -> bool:
        verdict = cache / fingerprint(entry, settings)
        if verdict.exists():
            return True
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "-p", str(build), entry["file"]]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout, result.stderr, sep="", flush=True)
            return False
        verdict.touch()
        return True

    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count() or 1))) as pool:
        results = list(pool.map(passes, json.loads((build / "compile_commands.json").read_text())))
    print(f"{sum(results)} of {len(results)} files pass")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
