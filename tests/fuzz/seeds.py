"""Writes the fuzzers' first inputs, all made by this project, into a folder for each target.

Usage: seeds.py FOLDER
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def text_seeds():
    """The .ini files and graphs that the unit tests and the manual hold."""
    for path in sorted([*ROOT.glob("tests/unit/*/*.cc"), *ROOT.glob("docs/*.md")]):
        for match in re.finditer(r'R"\((.*?)\)"|```\w*\n(.*?)```', path.read_text(), re.DOTALL):
            text = match[1] or match[2] or ""
            if "[System_Config." in text or "[Memory_Mode." in text:
                yield "config", text.encode()
                yield "config", text.encode("utf-16")
            elif "= input" in text:
                yield "ir", text.encode()


def main(folder):
    counts = defaultdict(int)
    for target, content in text_seeds():
        (folder / target).mkdir(parents=True, exist_ok=True)
        (folder / target / str(counts[target])).write_bytes(content)
        counts[target] += 1
    print(dict(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
