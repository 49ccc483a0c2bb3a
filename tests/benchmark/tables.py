"""Results as text for the terminal and as Markdown for the manual."""

from __future__ import annotations

from pathlib import Path

from .comparison import METRICS, Comparison, Row, Summary
from .settings import Setting, Target

WIDTHS = {"arena": 8, "cycles": 10, "nominal": 10, "file": 8, "cpu": 5, "memory": 6}


def heading(setting: Setting) -> str:
    columns = "".join(f" | {title:>{2 * WIDTHS[metric] + 7}}" for metric, title in METRICS.items())
    key = "each column: markeb, baseline, ratio; CPU time in seconds, peak memory in KiB"
    return f"\n== {setting.name}: {setting.title} ({key})\n{'':32}{'Floor':>8}{columns}"


def row_text(row: Row, setting: Setting) -> str:
    text = f"{row.model:32}{row.ours.floor if row.ours else '-':>8}"
    for metric in METRICS:
        style = f"{WIDTHS[metric]}{'.2f' if metric == 'cpu' else 'd'}"
        values = [
            format(getattr(result, metric), style) if result else "-".rjust(WIDTHS[metric])
            for result in (row.ours, row.baseline)
        ]
        ratio = row.ratio(metric, setting)
        text += f" | {' '.join(values)} {'-' if ratio is None else format(ratio, '.2f'):>5}"
    if row.ours and row.baseline and row.ours.cpu_operators != row.baseline.cpu_operators:
        text += f"  CPU operators: {len(row.ours.cpu_operators)} against {len(row.baseline.cpu_operators)}"
    return f"{text}  {row.failure}".rstrip()


def target_text(target: Target) -> str:
    parts = [f"{target.mean:.2f}" if target.mean else "", f"({target.worst:.2f})" if target.worst else ""]
    return " ".join(filter(None, parts))


def summary_text(comparison: Comparison) -> str:
    lines = [f"-- {comparison.setting.name}: geometric mean (worst)"]
    for metric, title in METRICS.items():
        summary = comparison.summary(metric)
        if summary is None:
            continue
        line = f"  {title:15} {summary.mean:.3f} ({summary.worst:.3f} {summary.worst_model}), {summary.count} models"
        if target := target_text(summary.target):
            line = f"{line:78} target {target}: {'met' if summary.met else 'MISSED'}"
        lines.append(line)
    lines += [f"  {row.model}: {row.failure}" for row in comparison.rows if row.failure.startswith("markeb")]
    return "\n".join(lines)


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def _cell(summary: Summary | None) -> str:
    if summary is None:
        return ""
    text = f"{summary.mean:.2f} ({summary.worst:.2f})"
    return text if summary.met else f"{text} †"


def summary_markdown(comparisons: list[Comparison]) -> str:
    rows, misses = [], []
    for comparison in comparisons:
        summaries = {metric: comparison.summary(metric) for metric in METRICS}
        counts = [summary.count if summary else 0 for summary in (summaries["arena"], summaries["cycles"])]
        rows.append([comparison.setting.title, *map(_cell, summaries.values()), f"{counts[0]} / {counts[1]}"])
        misses += [
            f"- {comparison.setting.title}, {METRICS[metric].lower()}: the target is {target_text(summary.target)};"
            f" the worst model is `{summary.worst_model}`."
            for metric, summary in summaries.items()
            if summary and not summary.met
        ]
        misses += [
            f"- {comparison.setting.title}: markeb does not compile `{row.model}`, so it is not counted."
            for row in comparison.rows
            if row.failure.startswith("markeb")
        ]
    table = markdown_table(["Setting", *METRICS.values(), "Models: arena / cycles"], rows)
    return "\n".join([table, "", "† marks a target that is missed:", "", *misses]) if misses else table


def models_markdown(size: Comparison, performance: Comparison) -> str:
    def cells(row: Row, setting: Setting, metric: str) -> list[str]:
        mark = "" if metric == "arena" or row.ratio(metric, setting) else " ‡"
        return [f"{getattr(result, metric):,}{mark}" if result else "" for result in (row.ours, row.baseline)]

    rows = [
        [
            f"`{small.model}`",
            f"{small.ours.floor:,}" if small.ours else "",
            *cells(small, size.setting, "arena"),
            *cells(fast, performance.setting, "cycles"),
        ]
        for small, fast in zip(size.rows, performance.rows, strict=True)
    ]
    return markdown_table(["Model", "Floor", "Size arena, markeb", "Vela", "Performance cycles, markeb", "Vela"], rows)


def replace_section(page: Path, name: str, text: str) -> None:
    """Rewrites what lies between <!-- name --> and <!-- /name -->."""
    before, rest = page.read_text().split(f"<!-- {name} -->")
    after = rest.split(f"<!-- /{name} -->")[1]
    page.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}")
