"""What bands and resident weights give. From the top of the checkout: python -m tests.benchmark.product"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from typing import Any

from tests.harness import paths

from . import tables
from .runner import ROOT, SHARED
from .settings import U55

BANDED = ("mobilenet_v2_224_int8", "swift_yolo_int8", "face_landmark_int8", "mlperf_vww_int8")
DENSE = ("mlperf_ad_int8", "dtln_int8", "rnnoise_int8")


def report_of(model: str, *flags: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(paths.CLI), str(SHARED / "models" / f"{model}.tflite"), *U55.flags(), "--json", *flags]
        done = subprocess.run(
            [*command, "--output-format=raw", f"--output-dir={folder}"], capture_output=True, check=True
        )
    return json.loads(done.stdout)


def whole_and_banded(model: str) -> tuple[Any, Any]:
    flags = ("--optimise=Size", "--integer-io")
    return report_of(model, *flags), report_of(model, *flags, "--input-rows=8")


def figures(report: Any) -> list[str]:
    return [f"{report['memory']['total_sram_bytes']:,}", f"{report['estimate']['cycles']:,}"]


def bands_table() -> str:
    rows = []
    for model in BANDED:
        whole, banded = whole_and_banded(model)
        longest = [f"{banded['bands'][key]:,}" for key in ("longest_before_last_cycles", "longest_cycles")]
        rows.append([f"`{model}`", *figures(whole), *figures(banded), *longest])
    titles = ["Model", "Whole: SRAM", "Cycles", "In bands: SRAM", "Cycles", "Longest band but the last", "Longest"]
    return tables.markdown_table(titles, rows)


def resident_table() -> str:
    rows = []
    for model in DENSE:
        everything = report_of(model, "--resident-weights")
        half = report_of(model, "--resident-weights", f"--sram-budget={everything['memory']['total_sram_bytes'] // 2}")
        rows.append([f"`{model}`", *figures(report_of(model)), *figures(half), *figures(everything)])
    titles = ["Model", "From flash: SRAM", "Cycles", "Half resident: SRAM", "Cycles", "All: SRAM", "Cycles"]
    return tables.markdown_table(titles, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark.product", description=__doc__)
    parser.add_argument("--write-docs", action="store_true", help="rewrite the tables in docs/performance.md")
    arguments = parser.parse_args()
    for name, table in (("bands", bands_table()), ("resident", resident_table())):
        print(table)
        if arguments.write_docs:
            tables.replace_section(ROOT / "docs" / "performance.md", name, table)


if __name__ == "__main__":
    main()
