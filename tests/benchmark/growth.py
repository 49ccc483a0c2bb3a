"""Measures how compile time and memory grow with a graph's size. python -m tests.benchmark.growth"""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.harness.builder import Builder

from .runner import ROOT, CompileError, Usage, compile_command, measure
from .settings import U55
from .tables import markdown_table, replace_section

LARGEST_EXPONENT = 1.3
LONGEST_SECONDS = 10
# Below these, what is left after the fixed cost is mostly noise.
NOISE = Usage(cpu_seconds=0.02, peak_kib=1024)
MAP = (1, 16, 16, 16)


class SteadyBuilder(Builder):
    """Gives every map one scale. Fitted ones would overflow over thousands of layers."""

    def _calibrate(self, dtype: object, sample: object) -> tuple[float, int]:
        return 1 / 16, 0


def chain(b: Any, operators: int) -> list[Any]:
    x = b.input(MAP)
    for i in range(operators):
        x = b.depthwise(x) if i % 2 else b.conv(x, MAP[3])
    return [x]


def residuals(b: Any, blocks: int) -> list[Any]:
    x = b.input(MAP)
    for _ in range(blocks):
        x = b.binary("ADD", x, b.conv(b.depthwise(x), MAP[3]))
    return [x]


def long_skips(b: Any, skips: int) -> list[Any]:
    down = [b.input(MAP)]
    for _ in range(skips):
        down.append(b.conv(down[-1], MAP[3]))
    x = down.pop()
    for skipped in reversed(down):
        x = b.conv(b.binary("ADD", x, skipped), MAP[3])
    return [x]


def fan_out(b: Any, readers: int) -> list[Any]:
    x = b.conv(b.input(MAP), MAP[3])
    return [b.concat([b.conv(x, MAP[3]) for _ in range(readers)], 3)]


def islands(b: Any, count: int) -> list[Any]:
    x = b.input(MAP)
    for _ in range(count):
        x = b.l2_normalise(b.conv(x, MAP[3]))
    return [x]


def weights(b: Any, megabytes: int) -> list[Any]:
    x = b.input((1, 4, 4, 1024))
    for _ in range(megabytes):
        x = b.conv(x, 1024)
    return [x]


def large_maps(b: Any, pixels: int) -> list[Any]:
    side = math.isqrt(pixels)
    x = b.conv(b.input((1, side, side, 3)), 16, (3, 3))
    for stride in (1, 2, 1, 2):
        x = b.conv(b.depthwise(x, stride=(stride, stride)), 16)
        x = b.binary("ADD", x, b.conv(x, 16, (3, 3)))
    return [x]


@dataclass(frozen=True)
class Family:
    title: str
    build: Callable[[Any, int], list[Any]]
    size: int


FAMILIES = {
    "chain": Family("A chain of 10,000 operators", chain, 10_000),
    "residuals": Family("3,000 residual blocks", residuals, 3_000),
    "skips": Family("1,000 long skip connections", long_skips, 1_000),
    "fan-out": Family("A fan-out of 1,000", fan_out, 1_000),
    "islands": Family("1,000 CPU islands", islands, 1_000),
    "weights": Family("30 MB of weights", weights, 30),
    "maps": Family("2048 x 2048 maps", large_maps, 2048 * 2048),
}


def model_path(folder: Path, family: Family, size: int) -> Path:
    path = folder / f"{family.build.__name__}_{size}.tflite"
    if not path.exists():
        b: Any = SteadyBuilder()
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b.finish(*family.build(b, size)).to_bytes())
    return path


def exponent(fixed: float, small: float, large: float, noise: float, size_ratio: float) -> float:
    return math.log(max(large - fixed, noise) / max(small - fixed, noise), size_ratio)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark.growth", description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--optimise", nargs="+", choices=["Size", "Performance"], default=["Size", "Performance"])
    parser.add_argument("--markeb", default=str(ROOT / "build" / "bin" / "markeb"))
    parser.add_argument("--cache", type=Path, help="reuse the generated models in this folder, and add new ones to it")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for each compile")
    parser.add_argument("--write-docs", action="store_true", help="rewrite the table in docs/performance.md")
    arguments = parser.parse_args()

    rows = []
    with tempfile.TemporaryDirectory() as scratch:

        def run(family: Family, size: int, optimise: str) -> Usage:
            model = model_path(arguments.cache or Path(scratch), family, size)
            return measure(compile_command(arguments.markeb, model, U55, optimise, Path(scratch)), arguments.timeout)

        fixed = run(FAMILIES["chain"], 1, "Performance")
        for family in (FAMILIES[name] for name in arguments.graphs):
            for optimise in arguments.optimise:
                try:
                    small, large = (run(family, size, optimise) for size in (family.size // 4, family.size))
                except CompileError as error:
                    print(f"{family.title}, {optimise}: {error}", flush=True)
                    rows.append([family.title, optimise, "", "", "", "", "no"])
                    continue
                ratio = family.size / (family.size // 4)
                time = exponent(fixed.cpu_seconds, small.cpu_seconds, large.cpu_seconds, NOISE.cpu_seconds, ratio)
                memory = exponent(fixed.peak_kib, small.peak_kib, large.peak_kib, NOISE.peak_kib, ratio)
                met = max(time, memory) <= LARGEST_EXPONENT and large.cpu_seconds < LONGEST_SECONDS
                figures = [f"{large.cpu_seconds:.2f}", f"{time:.2f}", f"{large.peak_kib / 1024:.0f}", f"{memory:.2f}"]
                rows.append([family.title, optimise, *figures, "yes" if met else "no"])
                print(*rows[-1], sep="  ", flush=True)
    limits = f"Within {LONGEST_SECONDS} s and {LARGEST_EXPONENT}"
    table = markdown_table(["Graph", "`--optimise`", "CPU seconds", "Exponent", "Peak MiB", "Exponent", limits], rows)
    print(f"\n{table}")
    if arguments.write_docs:
        replace_section(ROOT / "docs" / "performance.md", "growth", table)
    return int(any(row[-1] == "no" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
