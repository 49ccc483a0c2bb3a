"""The five patterns of docs/scheduling.md from a .tflite file on: their structure, and the bytes that they save."""

import json

import pytest

from tests.harness.builder import Builder
from tests.harness.checking import assert_exact

SMALLEST = ("--accelerator-config", "ethos-u55-128", "--optimise", "Size")

# Vela 5.2.0's arena with the same flags, for the cases where that is at least 16,000 bytes.
VELA_ARENA_BYTES = {
    "inplace_chain": 32768,
    "inplace_cpu_reads_later": 49152,
    "inplace_input_is_model_output": 19200,
    "inplace_later_reader": 21504,
    "inplace_type_widens": 36864,
    "reshape_after_large_mean": 138496,
    "reshape_chain_after_int16_mean": 179776,
    "reversed_add_mul_min_max": 37440,
    "reversed_gate_one_minus": 147456,
    "reversed_sub_channel_vector": 27648,
    "reversed_sub_full_constant": 18432,
    "reversed_sub_int16": 46080,
    "reversed_sub_row_and_column": 31616,
    "reversed_sub_runtime_broadcast": 36896,
    "reversed_sub_scalar": 36864,
    "slice_of_slice_in_cascade": 239616,
}


@pytest.fixture
def report(cli, tmp_path):
    return lambda model, *flags: json.loads(cli(model, *SMALLEST, *flags, "--output-dir", tmp_path, "--json").stdout)


@pytest.fixture
def softmax(tmp_path):
    """The graph and its file."""
    b = Builder()
    graph = b.finish(b.softmax(b.input((1, 32, 16, 32))))
    path = tmp_path / "softmax.tflite"
    path.write_bytes(graph.to_bytes())
    return graph, path


def steps_of(report, kind):
    return [step for step in report["plan"]["timeline"] if report["operators"][step["operator"]]["kind"] == kind]


@pytest.mark.parametrize("case", VELA_ARENA_BYTES)
def test_no_case_needs_more_than_with_vela(case, shared, report):
    assert report(shared / "cases" / f"{case}.tflite")["memory"]["sram_bytes"] <= VELA_ARENA_BYTES[case]


def test_a_chain_of_elementwise_operators_needs_one_map(shared, report):
    result = report(shared / "cases" / "inplace_chain.tflite")
    assert result["memory"]["sram_bytes"] == result["inputs"][0]["size_bytes"]


@pytest.mark.parametrize(
    "case",
    ["reshape_after_small_mean", "reshape_after_large_mean", "reshape_after_mean_height", "reshape_after_mean_width"],
)
def test_a_reshape_after_mean_has_no_step(case, shared, report):
    result = report(shared / "cases" / f"{case}.tflite")
    assert steps_of(result, "MEAN")
    assert not steps_of(result, "RESHAPE")


def test_a_softmax_keeps_no_wide_map_whole(softmax, report):
    result = report(softmax[1])
    # One of its 32-bit temporaries alone would take four times the input.
    assert result["memory"]["sram_bytes"] < 2 * result["inputs"][0]["size_bytes"]
    assert_exact(softmax[0], npu="ethos-u55-128", optimise="Size")


def test_every_step_of_a_softmax_can_cascade_its_reversed_subtractions_too(softmax, report):
    result = report(softmax[1], "--force-stripe-rows", 1)
    _fetch_of_constants, *steps = steps_of(result, "SOFTMAX")
    assert all(step["stripes"] > 1 for step in steps)
    assert len(result["plan"]["cascades"]) == 1
    assert_exact(softmax[0], npu="ethos-u55-128", force_stripe_rows=1)
