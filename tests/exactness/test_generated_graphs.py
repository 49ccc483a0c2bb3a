"""Generated graphs are exact and hazard-free. tests/sweep.py runs any number of them."""

import numpy as np
import pytest

from tests.harness import checking
from tests.harness.builder import Builder
from tests.harness.random_graphs import random_graph
from tests.sweep import FAMILIES, PAIRS, SINGLES, sweep


def assert_all_exact(kind, count, npus):
    tally = sweep(kind, range(count), npus)
    assert not tally.failures, "\n".join(tally.failures)
    assert tally.exact > 0.95 * count


@pytest.mark.parametrize("family", ["u55", "u85"])
def test_every_operator_alone(family, long):
    assert_all_exact("singles", len(SINGLES) * (100 if long else 6), FAMILIES[family])


@pytest.mark.parametrize("family", ["u55", "u85"])
def test_every_view_beside_every_operator_in_both_orders(family, long):
    assert_all_exact("pairs", len(PAIRS) * (5 if long else 1), FAMILIES[family])


@pytest.mark.parametrize(("family", "long_count"), [("u55", 20000), ("u85", 10000)])
def test_random_graphs(family, long_count, long):
    assert_all_exact("random", long_count if long else long_count // 40, FAMILIES[family])


def test_graphs_with_extreme_scales_and_long_axes(long):
    assert_all_exact("extreme", 5000 if long else 100, FAMILIES["all"])


def test_the_outputs_of_random_graphs_vary():
    """A graph whose values collapse would pass whatever the compiler did."""
    counts = []
    for seed in range(60):
        graph = random_graph(seed)
        values = checking.reference_values(graph, {})[0]
        counts += [len(np.unique(values[t])) for t in graph.outputs if t.scales and t.size >= 100]
    assert np.median(counts) > 80
    assert np.mean(np.array(counts) < 8) < 0.1


def test_a_wrong_answer_is_found_and_shrunk_to_its_operator():
    b = Builder()
    culprit = b.depthwise(b.conv(b.input((1, 6, 6, 4)), 8))
    graph = b.finish(b.unary("TANH", b.binary("ADD", culprit, culprit)), culprit)
    settings = {"npu": "ethos-u55-128", "optimise": "Size"}
    values = checking.reference_values(graph, settings)
    assert checking.find_graph_fault(graph, settings, values) is None

    graph.operators[1].inputs[2].data += 1000
    small, fewer, fault = checking.shrink(graph, settings, values)
    assert fault.startswith("wrong")
    assert [op.kind for op in small.operators] == ["DEPTHWISE_CONV_2D"]
    assert fewer == {"npu": "ethos-u55-128"}
