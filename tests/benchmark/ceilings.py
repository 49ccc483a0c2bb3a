"""The bytes and cycles that each model must stay under, so that a gain cannot be lost unnoticed."""

from __future__ import annotations

import csv
import math
from pathlib import Path

from .comparison import Comparison
from .runner import Result

PATH = Path(__file__).with_name("ceilings.csv")
SETTING_NAMES = ("size", "perf", "u85-perf")
KEPT = ("arena", "file", "cycles", "nominal")
HEADROOM = 1.02

Ceilings = dict[tuple[str, str], dict[str, int]]


def load(path: Path = PATH) -> Ceilings:
    with path.open(newline="") as file:
        return {(row["setting"], row["model"]): {key: int(row[key]) for key in KEPT} for row in csv.DictReader(file)}


def store(ceilings: Ceilings, path: Path = PATH) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["setting", "model", *KEPT])
        writer.writerows([*key, *limits.values()] for key, limits in sorted(ceilings.items()))


def above(result: Result) -> dict[str, int]:
    return {key: math.ceil(getattr(result, key) * HEADROOM) for key in KEPT}


def update(comparisons: list[Comparison]) -> None:
    """Replaces the ceilings of the models and settings that ran."""
    ceilings = load()
    for comparison in comparisons:
        for row in comparison.rows:
            if row.ours and comparison.setting.name in SETTING_NAMES:
                ceilings[comparison.setting.name, row.model] = above(row.ours)
    store(ceilings)
