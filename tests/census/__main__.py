"""Lists each pattern of ordering and addressing with its count in markeb's, Vela's and the vendors' streams.

From the top of the checkout: python -m tests.census
"""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from tests.census import census
from tests.harness import paths


def table(counts: census.Census, everything: bool) -> str:
    alone = census.only_ours(counts["markeb"], counts)
    patterns = sorted({pattern for pattern, _ in (census.keys_of(counts) if everything else counts["markeb"])})
    width = max(map(len, patterns))

    def cells(pattern: str, family: str) -> str:
        numbers = "".join(f"{counts[writer][pattern, family]:8}" for writer in census.WRITERS)
        return numbers + ("*" if (pattern, family) in alone else " ")

    lines = [
        " " * width + "".join(f" | {family:^25}" for family in census.FAMILIES),
        " " * width + (" | " + "".join(f"{writer:>8}" for writer in census.WRITERS) + " ") * len(census.FAMILIES),
        *(" | ".join([p.ljust(width), *(cells(p, family) for family in census.FAMILIES)]) for p in patterns),
        "",
        f"* Only markeb's streams rely on it: {len({pattern for pattern, _ in alone})} of {len(patterns)} patterns.",
    ]
    return "\n".join(line.rstrip() for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.census", description=__doc__)
    parser.add_argument("--shared", type=Path, default=paths.SHARED, help="holds models/, cases/ and compiled/")
    parser.add_argument("--all", action="store_true", help="also list the patterns that only others have")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--recorded", action="store_true", help=f"print {census.RECORD.name}, and compile nothing")
    source.add_argument("--write", action="store_true", help=f"rewrite {census.RECORD.name}")
    arguments = parser.parse_args()
    for folder in () if arguments.recorded else ("models", "cases", "compiled"):
        if not (arguments.shared / folder).is_dir():
            parser.error(f"{arguments.shared} has no {folder}/ folder; name another with --shared, or use --recorded")
    logging.getLogger("markeb").setLevel(logging.ERROR)
    counts = census.load_record() if arguments.recorded else census.take_census(arguments.shared)
    print(table(counts, arguments.all))
    if arguments.write:
        census.save_record(counts)


if __name__ == "__main__":
    main()
