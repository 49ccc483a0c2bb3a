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


def test_slices_of_channels_may_land_in_different_rows_of_a_reshaped_storage():
    b = Builder()
    queries = b.reshape(b.fully_connected(b.input((1, 17, 32)), 32, keep_dims=True), (1, 17, 4, 8))
    keys = b.transpose(b.input((1, 17, 4, 8)), (0, 2, 3, 1))
    scores = b.matmul(b.transpose(queries, (0, 2, 1, 3)), keys)
    assert_exact(b.finish(keys, scores), npu="ethos-u55-128", system_config="Ethos_U65_Mid_End")


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-128"])
def test_a_shallow_convolution_whose_one_output_row_leaves_input_rows_unread(npu):
    b = Builder()
    x = b.input((1, 4, 63, 3), "int16")
    assert_exact(b.finish(b.conv(x, 7, (3, 3), (2, 3), padding="VALID", bias_type="int32")), npu=npu)
