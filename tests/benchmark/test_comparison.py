"""The benchmark compares only what is comparable, and says when a target is missed."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.benchmark import plot, tables
from tests.benchmark.comparison import Comparison, Row
from tests.benchmark.runner import Result
from tests.benchmark.settings import SETTINGS

SIZE, BUDGET = (setting for setting in SETTINGS if setting.name in ("size", "budget"))
VELA = Result(arena=100_000, file=1000, cycles=1000, nominal=1000, cpu=1.0, memory=100, cpu_operators=())
ROWS = [
    Row("half", replace(VELA, arena=50_000, cycles=2000), VELA),
    Row("eighth", replace(VELA, arena=12_500, cycles=500), VELA),
    Row("tiny", replace(VELA, arena=200), replace(VELA, arena=100)),
    Row("more_on_the_npu", replace(VELA, arena=25_000, cycles=9000), replace(VELA, cpu_operators=("SOFTMAX",))),
    Row("broken", None, VELA, "markeb failed: exit 1"),
]


def test_small_arenas_count_only_under_a_budget():
    summary = Comparison(SIZE, ROWS).summary("arena")
    assert (summary.mean, summary.worst_model, summary.count, summary.met) == (pytest.approx(0.25), "half", 3, True)
    assert not Comparison(BUDGET, ROWS).summary("arena").met


def test_cycles_count_only_with_the_same_cpu_operators():
    assert Comparison(SIZE, ROWS).ratios("cycles") == {"half": 2, "eighth": 0.5, "tiny": 1}


def test_the_page_names_misses_and_failures():
    text = tables.summary_markdown([Comparison(BUDGET, ROWS)])
    assert "1.00 (2.00) †" in text
    assert "does not compile `broken`" in text


def test_the_plot_has_a_dot_for_each_ratio():
    svg = ElementTree.fromstring(plot.draw([Comparison(SIZE, ROWS)]))
    assert len(svg.findall("{*}circle")) == 3 + 3 + 4  # Arenas, cycles and files.
