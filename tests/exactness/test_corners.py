"""Faults that the sweeps found, each kept as its smallest graph."""

import pytest

from tests.harness.builder import Builder
from tests.harness.checking import assert_exact

ONE_OF_EACH = ["ethos-u55-128", "ethos-u85-256"]


@pytest.mark.parametrize("npu", ONE_OF_EACH)
def test_int16_convolution_with_a_32_bit_bias_keeps_its_31_bit_multiplier(npu):
    b = Builder()
    assert_exact(b.finish(b.conv(b.input((1, 5, 3, 6), "int16"), 6, bias_type="int32")), npu=npu)


@pytest.mark.parametrize("npu", ONE_OF_EACH)
@pytest.mark.parametrize("depth", [32, 4096])
def test_int16_fully_connected_rounds_as_litert_whether_or_not_its_sums_fit_32_bits(npu, depth):
    b = Builder()
    graph = b.finish(b.fully_connected(b.input((3, depth), "int16"), 20))
    assert_exact(graph, npu=npu, fully_connected_rounding="litert")
