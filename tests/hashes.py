"""Prints a hash of every output of many compiles, to show that a change to the code has changed none.

python -m tests.hashes > before.txt
python -m tests.hashes | diff before.txt -
"""

import argparse
import hashlib
import logging
import zlib

import markeb

from tests.harness import checking, paths
from tests.harness.random_graphs import random_graph, random_settings

ARTIFACTS = ("model.tflite", "model.npz", "report.json", "bare.c", "bare.h", "micro.h")
TARGETS = [
    ("ethos-u55-128", "Shared_Sram"),
    ("ethos-u85-256", "Dedicated_Sram_384KB"),
    ("ethos-u65-256", "Dedicated_Sram_384KB"),
    ("ethos-u85-512", "Shared_Sram"),
    ("ethos-u55-32", "Sram_Only"),
    ("ethos-u65-512", "Shared_Sram"),
]
GOALS = [{"optimise": "Size"}, {}, {"arena_cache_size": "96KB"}]


def hashes_of(source, **options):
    def digest(make):
        try:
            content = make()
        except markeb.Error as error:
            content = str(error).encode()
        return hashlib.sha256(content).hexdigest()[:8]

    try:
        program = markeb.compile(source, **options)
    except markeb.Error as error:
        return " ".join(str(error).split())
    return " ".join(digest(lambda name=name: program.artifact(name)) for name in ARTIFACTS)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--settings", type=int, default=3, help="for each shared model, of 18; they rotate")
    parser.add_argument("--graphs", type=int, default=500, help="how many random graphs")
    arguments = parser.parse_args()
    logging.getLogger("markeb").setLevel(logging.ERROR)

    markeb.compile(paths.DEMO)  # Errors are hashed too, so a missing library would otherwise pass for no change.
    folders = (paths.SHARED / name for name in ("models", "cases", "wild", "faults", "tosa"))
    for path in sorted(path for folder in folders for path in folder.glob("*.t*") if path.suffix != ".txt"):
        first = zlib.crc32(path.name.encode())
        for number in range(first, first + arguments.settings):
            npu, memory_mode = TARGETS[number % len(TARGETS)]
            goal = GOALS[(number + number // len(TARGETS)) % len(GOALS)]
            print(path.name, npu, *goal.values(), hashes_of(path, npu=npu, memory_mode=memory_mode, **goal))
    for number in range(arguments.graphs):
        print(number, hashes_of(random_graph(number).to_bytes(), **random_settings(number, checking.NPUS)))


if __name__ == "__main__":
    main()
