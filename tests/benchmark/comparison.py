"""Runs one setting over the models, and reduces the results to ratios."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from pathlib import Path

from .runner import CompileError, Result, Runner
from .settings import Setting, Target

METRICS = {
    "arena": "Arena",
    "cycles": "Cycles",
    "nominal": "Nominal cycles",
    "file": "File size",
    "cpu": "CPU time",
    "memory": "Peak memory",
}
# Below this, alignment decides the arena more than the schedule does.
SMALLEST_COUNTED_ARENA = 16_000


@dataclass
class Row:
    model: str
    ours: Result | None = None
    baseline: Result | None = None
    failure: str = ""

    def ratio(self, metric: str, setting: Setting) -> float | None:
        """None where the two are not comparable."""
        if self.ours is None or self.baseline is None:
            return None
        ours, baseline = getattr(self.ours, metric), getattr(self.baseline, metric)
        if setting.against_original:
            comparable = metric in ("cycles", "nominal")
        elif metric in ("cycles", "nominal"):
            comparable = self.ours.cpu_operators == self.baseline.cpu_operators
        else:
            comparable = metric != "arena" or baseline >= SMALLEST_COUNTED_ARENA or setting.within_vela_size
        return ours / baseline if comparable and ours > 0 and baseline > 0 else None


@dataclass(frozen=True)
class Summary:
    mean: float
    worst: float
    worst_model: str
    count: int
    target: Target

    @property
    def met(self) -> bool:
        limits = [(self.mean, self.target.mean), (self.worst, self.target.worst)]
        return all(limit is None or value <= limit for value, limit in limits)


@dataclass
class Comparison:
    setting: Setting
    rows: list[Row]

    def ratios(self, metric: str) -> dict[str, float]:
        pairs = ((row.model, row.ratio(metric, self.setting)) for row in self.rows)
        return {model: ratio for model, ratio in pairs if ratio is not None}

    def summary(self, metric: str) -> Summary | None:
        ratios = self.ratios(metric)
        if not ratios:
            return None
        worst = max(ratios, key=lambda model: ratios[model])
        mean = statistics.geometric_mean(ratios.values())
        return Summary(mean, ratios[worst], worst, len(ratios), self.setting.targets.get(metric, Target()))


def find_models(shared: Path, setting: Setting, patterns: list[str]) -> list[Path]:
    found = sorted((shared / ("tosa" if setting.source == "tosa" else "models")).glob(f"*.{setting.source}"))
    return [model for model in found if not patterns or any(pattern in model.stem for pattern in patterns)]


def run_original(runner: Runner, model: Path, setting: Setting) -> Result | None:
    """None unless there is an original with the same work once its SOFTMAX is left out."""
    original = model.parents[1] / "models" / f"{model.stem.removesuffix('_logits')}.tflite"
    if not original.exists():
        return None
    result = runner.run_markeb(original, setting, ("--ignore-ops=SOFTMAX",))
    return result if model.stem.endswith("_logits") or "SOFTMAX" not in result.cpu_operators else None


def compare_model(runner: Runner, model: Path, setting: Setting) -> Row:
    row = Row(model.stem)
    try:
        row.baseline = (
            run_original(runner, model, setting) if setting.against_original else runner.run_vela(model, setting)
        )
    except CompileError as error:
        row.failure = f"baseline failed: {error}"
    flags: tuple[str, ...] = ()
    if setting.within_vela_size or setting.against_original:
        if row.baseline is None:
            return row
        if setting.within_vela_size:
            flags = (f"--arena-cache-size={row.baseline.arena}",)
    try:
        row.ours = runner.run_markeb(model, setting, flags)
    except CompileError as error:
        row.failure = f"markeb failed: {error}"
    return row
