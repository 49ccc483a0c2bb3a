"""Draws every model's ratio as a dot, one row for each setting and metric that has a target."""

from __future__ import annotations

import math
from html import escape

from .comparison import METRICS, Comparison

LEFT, WIDTH, TOP, ROW_HEIGHT = 370, 480, 44, 24
LOWEST, HIGHEST = 1 / 16, 2.0
COLOURS = {"arena": "#1f6fb2", "cycles": "#c8551b", "file": "#2d8659"}


def _x(ratio: float) -> float:
    clipped = min(max(ratio, LOWEST), HIGHEST)
    return round(LEFT + WIDTH * math.log(clipped / LOWEST) / math.log(HIGHEST / LOWEST), 1)


def draw(comparisons: list[Comparison]) -> str:
    shapes = []
    y = TOP
    for comparison in comparisons:
        for metric, colour in COLOURS.items():
            summary = comparison.summary(metric)
            if summary is None or metric not in comparison.setting.targets or comparison.setting.against_original:
                continue
            label = escape(f"{comparison.setting.title}: {METRICS[metric].lower()}")
            shapes.append(f'<text x="{LEFT - 12}" y="{y + 4}" text-anchor="end">{label}</text>')
            shapes += [
                f'<circle cx="{_x(ratio)}" cy="{y}" r="4" fill="{colour}" opacity="0.45">'
                f"<title>{escape(model)}: {ratio:.2f}</title></circle>"
                for model, ratio in comparison.ratios(metric).items()
            ]
            shapes.append(f'<path d="M{_x(summary.mean)} {y - 9}v18" stroke="black" stroke-width="2"/>')
            y += ROW_HEIGHT
    grid = [
        f'<path d="M{_x(tick)} {TOP - 14}V{y - 10}" stroke="{"#555" if tick == 1 else "#ddd"}"/>'
        f'<text x="{_x(tick)}" y="{y + 6}" text-anchor="middle">{label}</text>'
        for tick, label in [(LOWEST, "≤ 1/16"), (0.125, "1/8"), (0.25, "1/4"), (0.5, "1/2"), (1, "1"), (HIGHEST, "≥ 2")]
    ]
    title = "markeb ÷ Vela: a dot for each model, a bar at the geometric mean; left is better"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + WIDTH + 30} {y + 20}" '
            'font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="{LEFT + WIDTH}" y="18" text-anchor="end">{title}</text>',
            *grid,
            *shapes,
            "</svg>\n",
        ]
    )
