"""Looks for plans that beat markeb's default: Vela's on further networks, and markeb's own with a feature turned off.

From the top of the checkout: python -m tests.benchmark.rivals
"""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import tables
from .comparison import compare_model, find_models
from .runner import ROOT, SHARED, CompileError, Result, Runner, find_vela, output_of
from .settings import SETTINGS, Setting

COMPARED = [setting for setting in SETTINGS if setting.name in ("perf", "u55-256", "u65", "u85-perf")]
SWITCHES = ("cascading", "overlap", "buffering", "deep-prefetch", "chaining", "fwd", "sparsity")
MOST_AGAINST_VELA = 1.03
MOST_AGAINST_SWITCH = 1.01


@dataclass(frozen=True)
class Race:
    """The default's cycles divided by the rival's."""

    name: str
    calibrated: float
    nominal: float

    @staticmethod
    def between(name: str, ours: Result, rival: Result) -> Race:
        return Race(name, ours.cycles / rival.cycles, ours.nominal / rival.nominal)


def is_vela_exact(runner: Runner, model: Path, setting: Setting) -> bool:
    compiled = output_of(model, runner.vela_folder(setting))
    command = [runner.markeb, "verify", str(model), str(compiled), *setting.system.flags()]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def race_vela(runner: Runner, setting: Setting, model: Path) -> list[Race]:
    row = compare_model(runner, model, setting)
    if row.ours is None or row.baseline is None or row.ratio("cycles", setting) is None:
        return []
    return [Race.between(model.stem, row.ours, row.baseline)] if is_vela_exact(runner, model, setting) else []


def race_switches(runner: Runner, setting: Setting, model: Path) -> list[Race]:
    default = runner.run_markeb(model, setting)
    races = []
    for switch in SWITCHES if default.cycles > 0 else ():
        try:
            without = runner.run_markeb(model, setting, (f"--disable-{switch}",))
        except CompileError:
            continue
        races.append(Race.between(f"{model.stem} --disable-{switch}", default, without))
    return races


def report(title: str, races: list[Race], most: float) -> list[str]:
    """Prints the races that are lost, and returns a row of the table."""
    for race in races:
        if race.calibrated > most:
            print(f"{title}: {race.name}: {race.calibrated:.3f}, nominal {race.nominal:.3f}", flush=True)
    worst = max(races, key=lambda race: race.calibrated)
    lost = sum(race.calibrated > most for race in races)
    return [title, str(len(races)), f"{lost} over {most:.2f}", f"{worst.calibrated:.3f}", f"`{worst.name}`"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark.rivals", description=__doc__)
    parser.add_argument("--cache", type=Path, help="reuse Vela's results from this folder, and add new ones to it")
    parser.add_argument("--write-docs", action="store_true", help="rewrite the table in docs/performance.md")
    arguments = parser.parse_args()
    further = [
        model
        for folder in ("wild", "faults", "pytorch")
        for model in sorted((SHARED / folder).iterdir())
        if model.suffix in (".tflite", ".tosa")
    ]
    rows = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        runner = Runner(str(ROOT / "build" / "bin" / "markeb"), Path(scratch), find_vela(), arguments.cache)
        for rival, run, most in (
            ("Vela", race_vela, MOST_AGAINST_VELA),
            ("a switch", race_switches, MOST_AGAINST_SWITCH),
        ):
            for setting in COMPARED:
                models = further if run is race_vela else find_models(SHARED, setting, [])
                races = [race for some in pool.map(partial(run, runner, setting), models) for race in some]
                rows.append(report(f"{setting.title}, against {rival}", races, most))
    table = tables.markdown_table(["Setting", "Pairs", "Lost", "Worst ratio", "Which"], rows)
    print(table)
    if arguments.write_docs:
        tables.replace_section(ROOT / "docs" / "performance.md", "rivals", table)


if __name__ == "__main__":
    main()
