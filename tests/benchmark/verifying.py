"""Measures the time and memory of `markeb verify` on MobileNetV2-224. python -m tests.benchmark.verifying"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from .runner import ROOT, SHARED, compile_command, measure
from .settings import U55
from .tables import markdown_table, replace_section

LONGEST_SECONDS = 5
MOST_MEGABYTES = 500
TIMEOUT_SECONDS = 120
RUNS = 5


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark.verifying", description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder that holds models/")
    parser.add_argument("--markeb", default=str(ROOT / "build" / "bin" / "markeb"))
    parser.add_argument("--write-docs", action="store_true", help="rewrite the table in docs/verification.md")
    arguments = parser.parse_args()

    rows = []
    for name in ("mobilenet_v2_224_int8", "mobilenet_v2_224_uint8"):
        model = arguments.shared / "models" / f"{name}.tflite"
        for optimise in ("Size", "Performance"):
            with tempfile.TemporaryDirectory() as folder:
                measure(compile_command(arguments.markeb, model, U55, optimise, Path(folder)), TIMEOUT_SECONDS)
                compiled = Path(folder) / f"{name}_vela.tflite"
                command = [arguments.markeb, "verify", str(model), str(compiled)]
                usages = [measure(command, TIMEOUT_SECONDS) for _ in range(RUNS)]
            usage = sorted(usages, key=lambda each: each.cpu_seconds)[RUNS // 2]
            megabytes = usage.peak_kib * 1024 / 1e6
            met = usage.cpu_seconds < LONGEST_SECONDS and megabytes < MOST_MEGABYTES
            rows.append([f"`{name}`", optimise, f"{usage.cpu_seconds:.1f}", f"{megabytes:.0f}", "yes" if met else "no"])
    limits = f"Within {LONGEST_SECONDS} s and {MOST_MEGABYTES} MB"
    table = markdown_table(["Model", "`--optimise`", "CPU seconds", "Peak MB", limits], rows)
    print(table)
    if arguments.write_docs:
        replace_section(ROOT / "docs" / "verification.md", "verifying", table)
    return int(any(row[-1] == "no" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
