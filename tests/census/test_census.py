"""markeb's streams have no pattern that others' lack, but for those that docs/verification.md lists.

What others' streams have is read from record.csv. After a change to the census: python -m tests.census --write
"""

import dataclasses
import re

import markeb
import numpy as np
import pytest

from tests.census import census, probes
from tests.harness import checking, paths, random_graphs
from tests.harness.builder import Builder

RECORD = census.load_record()
DMA_WAIT, KERNEL_WAIT, BLOCKDEP, IFM_BASE2, OFM_STRIDE_C = 0x011, 0x012, 0x12F, 0x4002, 0x4016
FULL_QUEUE = "kernel weights: meets an earlier DMA's destination, after a full queue alone"


def documented():
    section = (paths.ROOT / "docs" / "verification.md").read_text().split("### What only markeb does\n")[1]
    rows = [line.split("|")[1] for line in section.split("\n#")[0].splitlines() if line.startswith("|")]
    return {pattern for row in rows for pattern in re.findall(r"`([^`]+: [^`]+)`", row)}


def new_patterns(streams):
    counts = census.count(streams)
    assert counts
    return [key for key in census.only_ours(counts, RECORD) if key[0] not in documented()]


def test_the_manual_lists_just_what_only_markeb_does():
    assert documented() == {pattern for pattern, _ in census.only_ours(RECORD["markeb"], RECORD)}


@pytest.mark.parametrize("setting", census.SETTINGS, ids=lambda setting: f"{setting.npu}-{setting.goal}")
class TestNoNewPattern:
    def test_in_the_probes(self, setting):
        models = [paths.DEMO.read_bytes(), *(graph.to_bytes() for graph in probes.graphs())]
        assert new_patterns(stream for model in models for stream in setting.markeb_streams(model)) == []

    def test_in_the_shared_models(self, setting, shared, long):
        models = [model for folder in ("models", "cases") for model in census.read_models(shared / folder)]
        sample = models if long else models[census.SETTINGS.index(setting) % 3 :: 3]
        assert new_patterns(stream for model in sample for stream in setting.markeb_streams(model)) == []


def test_no_new_pattern_in_random_graphs(long):
    programs = (
        markeb.compile(random_graphs.random_graph(seed).to_bytes(), **random_graphs.random_settings(seed))
        for seed in range(5000 if long else 300)
    )
    assert new_patterns(stream for program in programs for stream in program.command_streams) == []


@pytest.mark.parametrize("name", probes.LAYERS)
@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_the_forms_that_avoid_a_pattern_are_exact(name, npu):
    checking.assert_exact(probes.beside_views(probes.LAYERS[name]), npu=npu)
    checking.assert_exact(probes.in_a_cascade(probes.LAYERS[name]), npu=npu, force_stripe_rows=3)


def rewritten(stream, code, change):
    """The stream with the last word of each command `code` changed."""
    words = np.frombuffer(stream, "<u4").copy()
    at = 8  # After the header.
    while at < len(words):
        size = 2 if words[at] & 0x4000 else 1
        if words[at] & 0xFFFF == code:
            words[at + size - 1] = change
        at += size
    return words.tobytes()


@pytest.mark.parametrize(
    ("npu", "code", "change", "pattern"),
    [
        ("u55-128", DMA_WAIT, KERNEL_WAIT, FULL_QUEUE),
        ("u65-256", DMA_WAIT, DMA_WAIT | 1 << 16, "DMA_WAIT: is 1"),
        ("u85-256", DMA_WAIT, DMA_WAIT | 3 << 16, "DMA_WAIT: is 3"),
        ("u85-256", BLOCKDEP, BLOCKDEP | 1 << 16, "BLOCKDEP: is above 0 into a broadcast input"),
        ("u55-128", IFM_BASE2, 64, "IFM: unused BASE2 is not 0"),
        ("u55-128", OFM_STRIDE_C, 64, "OFM: unused STRIDE_C of bricks is shorter than what it steps over"),
    ],
)
def test_a_new_pattern_is_noticed(npu, code, change, pattern):
    b = Builder()
    x = b.conv(b.conv(b.conv(b.input((1, 32, 32, 32)), 64, (3, 3)), 64, (3, 3)), 16, (3, 3))
    graph = b.finish(probes.LAYERS["gate"](b, b.unary("TANH", x)))
    setting = next(setting for setting in census.SETTINGS if setting.npu == f"ethos-{npu}")
    setting = dataclasses.replace(setting, goal="Performance", memory_mode="Shared_Sram")
    [stream] = setting.markeb_streams(graph.to_bytes())
    assert new_patterns([stream]) == []
    assert (pattern, npu[:3].upper()) in new_patterns([rewritten(stream, code, change)])


@pytest.mark.long
def test_the_record_holds_what_others_streams_have(shared):
    counts = census.take_census(shared)
    assert (counts["vela"], counts["vendors"]) == (RECORD["vela"], RECORD["vendors"])
    assert census.only_ours(counts["markeb"], counts) == census.only_ours(RECORD["markeb"], RECORD)
