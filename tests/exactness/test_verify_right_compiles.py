"""A stricter `verify` must not cast doubt on what is right."""

import zlib

import markeb
import pytest

from tests.harness import paths
from tests.harness.random_graphs import random_graph

SETTINGS = [(npu, goal) for npu in ("ethos-u55-128", "ethos-u85-256") for goal in ("Size", "Performance")]
# A table fused to a filter, a clamp folded into a table, a pool at every position, a saturating filter at more
# positions than it has, a clamp fused across a slice, a filter on constant batches whose minimum never changes, a
# NEG that wraps only when it is read, and filters whose unread or constant results are not computed.
AWKWARD_GRAPHS = {
    116: "exact",
    388: "exact",
    389: "exact",
    774: "exact",
    852: "exact",
    989: "exact",
    1073: "exact",
    4910: "exact",
    5855: "exact",
    102736: "unchecked",
    201264: "exact",
}


@pytest.mark.parametrize(
    "name", [f"{kind}/{name}" for kind in ("models", "cases") for name in paths.shared_models(kind)]
)
def test_a_shared_model_is_exact_by_default(shared, long, name):
    source = (shared / f"{name}.tflite").read_bytes()
    for npu, goal in SETTINGS if long else [SETTINGS[zlib.crc32(name.encode()) % len(SETTINGS)]]:
        report = markeb.verify(source, markeb.compile(source, npu, optimise=goal)).report
        assert report["verdict"] == "exact", (npu, goal, report["message"])


def verdict_on_graph(number):
    source = random_graph(number).to_bytes()
    program = markeb.compile(source, ("ethos-u55-128", "ethos-u85-256")[number % 2])
    return markeb.verify(source, program, litert=False, max_runs=40).report["verdict"]


@pytest.mark.parametrize("number", AWKWARD_GRAPHS)
def test_an_awkward_graph_is_not_taken_for_wrong(number):
    assert verdict_on_graph(number) == AWKWARD_GRAPHS[number]


def test_no_random_graph_is_called_wrong(long):
    """Some have a layer that saturates whatever the input, which is "could not check"."""
    verdicts = [verdict_on_graph(number) for number in range(6000 if long else 300)]
    assert [number for number, verdict in enumerate(verdicts) if verdict == "wrong"] == []
    assert verdicts.count("exact") > 0.88 * len(verdicts)
