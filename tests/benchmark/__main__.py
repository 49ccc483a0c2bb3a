"""Runs markeb and Vela side by side. From the top of the checkout: python -m tests.benchmark"""

from __future__ import annotations

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from . import ceilings, plot, tables
from .comparison import Comparison, compare_model, find_models
from .runner import ROOT, SHARED, Runner, find_vela
from .settings import SETTINGS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark", description=__doc__)
    names = [setting.name for setting in SETTINGS]
    parser.add_argument("--settings", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--models", nargs="+", default=[], metavar="TEXT", help="only models with this in their name")
    parser.add_argument("--skip", nargs="+", default=[], metavar="TEXT", help="no models with this in their name")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder that holds models/ and tosa/")
    parser.add_argument("--markeb", default=str(ROOT / "build" / "bin" / "markeb"))
    parser.add_argument("--markeb-flags", default="", help="more flags for every markeb compile")
    parser.add_argument("--vela", default=find_vela())
    parser.add_argument("--cache", type=Path, help="reuse Vela's results from this folder, and add new ones to it")
    parser.add_argument("--keep", type=Path, help="keep the compiled files in this folder")
    parser.add_argument("--quiet", action="store_true", help="print only the summaries")
    parser.add_argument("--write-docs", action="store_true", help="rewrite the results in docs/performance.md")
    parser.add_argument("--write-ceilings", action="store_true", help="set the tests' ceilings from this run")
    arguments = parser.parse_args()
    if arguments.write_docs and (arguments.models or arguments.skip or arguments.settings != names):
        parser.error("--write-docs needs every setting and every model")
    if not (arguments.shared / "models").is_dir():
        parser.error(f"{arguments.shared} has no models/ folder; name another with --shared")
    return arguments


def write_docs(comparisons: list[Comparison]) -> None:
    page = ROOT / "docs" / "performance.md"
    by_name = {comparison.setting.name: comparison for comparison in comparisons}
    tables.replace_section(page, "summary", tables.summary_markdown(comparisons))
    tables.replace_section(page, "models", tables.models_markdown(by_name["size"], by_name["perf"]))
    page.with_suffix(".svg").write_text(plot.draw(comparisons))


def main() -> int:
    arguments = parse_arguments()
    comparisons = []
    with tempfile.TemporaryDirectory() as scratch:
        flags = tuple(shlex.split(arguments.markeb_flags))
        runner = Runner(arguments.markeb, arguments.keep or Path(scratch), arguments.vela, arguments.cache, flags)
        for setting in (setting for setting in SETTINGS if setting.name in arguments.settings):
            comparison = Comparison(setting, [])
            comparisons.append(comparison)
            if not arguments.quiet:
                print(tables.heading(setting))
            for model in find_models(arguments.shared, setting, arguments.models):
                if any(text in model.stem for text in arguments.skip):
                    continue
                comparison.rows.append(compare_model(runner, model, setting))
                if not arguments.quiet:
                    print(tables.row_text(comparison.rows[-1], setting), flush=True)
    print()
    for comparison in comparisons:
        print(tables.summary_text(comparison))
    if arguments.write_docs:
        write_docs(comparisons)
    if arguments.write_ceilings:
        ceilings.update(comparisons)
    return int(any(row.failure.startswith("markeb") for comparison in comparisons for row in comparison.rows))


if __name__ == "__main__":
    sys.exit(main())
