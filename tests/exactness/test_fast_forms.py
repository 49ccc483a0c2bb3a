"""Each faster form is taken where it pays, and is exact there."""

import logging
import re

import markeb
import numpy as np
import pytest

from tests.harness.builder import Builder
from tests.harness.checking import NPUS, U55_NPUS, assert_exact, memory_settings

FAMILIES = ("ethos-u55-128", "ethos-u65-512", "ethos-u85-256")


@pytest.fixture
def exact_plan(caplog):
    """Checks a graph, and returns the text of its plan with its report."""

    def check(graph, **settings):
        assert_exact(graph, require_npu=True, **settings)
        caplog.clear()
        with caplog.at_level(logging.DEBUG, "markeb"):
            program = markeb.compile(graph.to_bytes(), dump_ir="plan", **settings)
        return caplog.text, program.report

    return check


def kernels(plan):
    return re.findall(r"^k\d+: (.*)", plan, re.MULTILINE)


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(("rows", "beta"), [(1, 1.0), (7, 0.3), (300, 4.0)])
def test_a_softmax_of_two_classes_needs_no_reciprocal(exact_plan, npu, dtype, rows, beta):
    b = Builder(rows)
    plan, _ = exact_plan(b.finish(b.softmax(b.input((rows, 2), dtype, -6, 6), beta)), npu=npu)
    assert kernels(plan)
    assert "count_leading_zeros" not in plan


@pytest.mark.parametrize("npu", U55_NPUS)
@pytest.mark.parametrize("zero_point", [-128, -1, 0, 127])
@pytest.mark.parametrize(("heads", "rows", "depth", "columns"), [(2, 48, 16, 50), (1, 33, 70, 17), (3, 64, 31, 96)])
def test_a_product_of_computed_matrices_runs_on_the_array(exact_plan, npu, zero_point, heads, rows, depth, columns):
    b = Builder(depth)
    lhs = b.input((heads, rows, depth), quantisation=(0.02, -zero_point - 1))
    rhs = b.input((heads, depth, columns), quantisation=(0.03, zero_point))
    plan, _ = exact_plan(b.finish(b.matmul(lhs, rhs)), npu=npu, memory_mode="Shared_Sram")
    assert "depth_sum" not in plan


@pytest.mark.parametrize("mode", ["Sram_Only", "Dedicated_Sram"])
@pytest.mark.parametrize("goal", ["Size", "Performance"])
def test_attention_is_exact_in_every_memory_mode(mode, goal):
    b = Builder()
    queries, keys, values = (b.input((2, 70, 16)) for _ in range(3))
    graph = b.finish(b.matmul(b.softmax(b.matmul(queries, keys, adjoint_b=True)), values))
    assert_exact(graph, optimise=goal, **memory_settings("ethos-u65-512", mode))


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("depth", "kernel", "stride"), [(3, 3, 2), (1, 5, 1), (2, 6, 2), (16, 3, 1), (24, 3, 1)])
def test_a_shallow_convolution_is_exact_in_its_fastest_form(npu, padding, depth, kernel, stride):
    b = Builder(depth)
    x = b.input((1, 24, 32, depth))
    assert_exact(b.finish(b.conv(x, 16, (kernel, kernel), (stride, stride), padding=padding)), npu=npu)


@pytest.mark.parametrize(("depth", "stride", "read_as"), [(3, 2, "[64x32x6]"), (16, 1, "[64x128x8]")])
def test_columns_and_channels_change_places_to_fill_the_lanes(exact_plan, depth, stride, read_as):
    b = Builder()
    graph = b.finish(b.conv(b.input((1, 64, 64, depth)), 16, (3, 3), (stride, stride)))
    assert read_as in exact_plan(graph, npu="ethos-u55-128")[0]


def test_maps_of_odd_width_are_turned(exact_plan):
    b = Builder()
    x = b.input((1, 24, 3, 32))
    for _ in range(3):
        x = b.conv(b.depthwise(x), 64)
    assert (
        "[3x24x64]"
        in exact_plan(b.finish(b.reduce("MEAN", x, (1, 2))), npu="ethos-u55-128", memory_mode="Sram_Only")[0]
    )


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize("slopes", [(0.05, 0.9), (-0.8, 0.8), (-1.5, 2.0)])
def test_prelu_is_exact_and_multiplies_on_the_array_before_the_u85(exact_plan, npu, slopes):
    b = Builder()
    graph = b.finish(b.prelu(b.input((1, 24, 24, 16)), b.constant(b.rng.uniform(*slopes, (1, 1, 16)), "int8")))
    assert "depthwise" in exact_plan(graph, npu=npu)[0] or "u85" in npu


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize("classes", [2, 7, 21, 48, 150])
@pytest.mark.parametrize("kind", ["ARG_MAX", "ARG_MIN"])
def test_the_class_of_each_pixel_is_exact(npu, classes, kind):
    b = Builder(classes)
    assert_exact(b.finish(b.arg(kind, b.input((1, 20, 33, classes)))), npu=npu, require_npu=True)


def test_the_u85_takes_its_own_arg_max_of_a_large_map():
    b = Builder()
    content = b.finish(b.arg("ARG_MAX", b.input((1, 300, 300, 21)))).to_bytes()
    report = markeb.compile(content, **memory_settings("ethos-u85-256", "Dedicated_Sram")).report
    assert report["estimate"]["cycles"] < 300 * 300 * 21 / 2
    assert report["memory"]["arena_bytes"] <= 300 * 300 * (21 + 4) + 64


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("length", [20_000, 25_013])
def test_a_long_mean_stores_few_constants(exact_plan, npu, length):
    b = Builder()
    _, report = exact_plan(b.finish(b.reduce("MEAN", b.input((1, length, 4)), (1,))), npu=npu, optimise="Size")
    assert report["memory"]["file_bytes"] < 4000


def test_the_steps_of_an_unrolled_cell_share_their_scale_records(exact_plan):
    b = Builder()
    x = b.fully_connected(b.input((1, 256)), 256)
    _, weights, bias = b.operators[0].inputs
    for _ in range(12):
        x = b.fully_connected(x, 256, bias=False)
        b.operators[-1].inputs[1] = weights
    _, report = exact_plan(b.finish(x), npu="ethos-u55-128")
    assert report["memory"]["constant_bytes"] < weights.size + 4 * 10 * bias.size


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-256"])
def test_a_small_transpose_is_one_operation(npu):
    b = Builder()
    graph = b.finish(b.transpose(b.input((1, 8, 16)), (0, 2, 1)))
    assert_exact(graph, npu=npu, memory_mode="Shared_Sram")
    commands = markeb.compile(graph.to_bytes(), npu, memory_mode="Shared_Sram").artifact("commands.txt")
    assert commands.count(b"OP_POOL") + commands.count(b"OP_CONV") == 1


def deaden(b, op, share):
    """Makes some of a filter's outputs constant, in each of the ways that training does, and some inputs unread."""
    _, weights, bias = op.inputs
    by_output = np.moveaxis(weights.data, 3 if op.kind == "DEPTHWISE_CONV_2D" else 0, 0)
    chosen = b.rng.random(len(by_output)) < share
    blank = chosen & (b.rng.random(len(by_output)) < 0.5)
    by_output[blank] = weights.zero_points[0]
    bias.data[chosen & ~blank] = b.rng.choice([-(2**27), 2**27], (chosen & ~blank).sum())
    if op.kind != "DEPTHWISE_CONV_2D":
        weights.data[..., b.rng.random(weights.shape[-1]) < share / 2] = weights.zero_points[0]


def network_with_dead_channels(seed, share):
    b = Builder(seed)

    def pick(*choices):
        return choices[b.rng.integers(len(choices))]

    x = b.conv(b.input((1, 10, 12, 8), pick("int8", "int8", "uint8", "int16")), 48, (3, 3), activation="RELU")
    for _ in range(3):
        y = b.depthwise(b.conv(x, 64, activation=pick("RELU6", "NONE")), padding=pick("SAME", "SAME", "VALID"))
        if pick(False, True):
            y = b.binary("MUL", y, b.conv(b.conv(b.reduce("MEAN", y, (1, 2), keep_dims=True), 16), 64))
        if pick(False, False, True):
            y = b.pool(
                pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), b.pad(y, [(0, 0), (1, 0), (0, 1), (0, 0)]), stride=(1, 1)
            )
        y = b.conv(y, 48, pick((1, 1), (3, 3)))
        x = b.binary("ADD", x, y) if x.shape == y.shape else y
    x = b.conv(x, 8)
    for op in b.operators[:-1]:
        if op.kind.endswith("CONV_2D"):
            deaden(b, op, share)
    return b.finish(x)


@pytest.mark.parametrize("goal", ["Size", "Performance"])
@pytest.mark.parametrize("seed", range(22))
def test_a_network_without_its_dead_channels_is_exact_and_verifies(seed, goal):
    share = (0.3, 0.6, 0.85)[seed % 3]
    graph, npu = network_with_dead_channels(seed, share), NPUS[seed % len(NPUS)]
    assert_exact(graph, npu=npu, optimise=goal)
    report = markeb.verify(graph.to_bytes(), markeb.compile(graph.to_bytes(), npu, optimise=goal), litert=False).report
    # With so few channels left, whole layers saturate and no input can show them.
    assert report["verdict"] in (("exact", "unchecked") if share > 0.8 else ("exact",)), report["message"]


BETWEEN_FILTERS = {
    "resize": lambda b, x: b.resize("RESIZE_BILINEAR", x, (18, 16)),
    "prelu": lambda b, x: b.prelu(x, b.constant(b.rng.uniform(-1, 1, (1, 1, 40)), "int8")),
    "pack": lambda b, x: b.pack([x, x], 1),
}


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("between", BETWEEN_FILTERS)
@pytest.mark.parametrize("seed", range(3))
def test_verify_follows_dead_channels_through_other_operators(npu, between, seed):
    b = Builder(seed)
    x = b.conv(b.input((1, 9, 8, 8)), 40, (3, 3))
    deaden(b, b.operators[0], 0.5)
    y = b.fully_connected(BETWEEN_FILTERS[between](b, x), 8)
    b.operators[-1].inputs[1].data[..., b.rng.random(40) < 0.3] = 0
    source = b.finish(y).to_bytes()
    program = markeb.compile(source, npu, optimise="Size", memory_mode="Shared_Sram")
    report = markeb.verify(source, program, litert=False).report
    assert report["verdict"] == "exact", report["message"]


DROPPING_THE_LAST_AXIS = {
    "mean": lambda b, x: b.reduce("MEAN", x, (3,), rescale=False),
    "maximum": lambda b, x: b.reduce("REDUCE_MAX", x, (-1,), rescale=False),
    "slice": lambda b, x: b.strided_slice(x, np.s_[:, :, :, 0]),
}


@pytest.mark.parametrize("between", DROPPING_THE_LAST_AXIS)
def test_verify_does_not_take_an_equally_long_axis_for_the_channels(between):
    def network(sign):
        """Channel 0 fires only on inputs that match its weights well. The first column is unread."""
        b = Builder(3)
        x = b.conv(b.input((1, 4, 16, 32)), 16, (3, 3), activation="RELU")
        _, weights, bias = b.operators[-1].inputs
        bias.data[0] = -90 * np.abs(weights.data[0], dtype=int).sum()
        weights.data[0] *= sign
        y = b.fully_connected(DROPPING_THE_LAST_AXIS[between](b, x), 8)
        b.operators[-1].inputs[1].data[:, 0] = 0
        return b.finish(y).to_bytes()

    assert not markeb.verify(network(1), markeb.compile(network(-1), "ethos-u55-128"), litert=False).exact


def test_dead_channels_take_their_work_with_them():
    whole, pruned = (
        markeb.compile(network_with_dead_channels(1, share).to_bytes(), "ethos-u55-128").report for share in (0, 0.6)
    )
    assert pruned["plan"]["macs"] < 0.5 * whole["plan"]["macs"]
    assert pruned["estimate"]["cycles"] < 0.75 * whole["estimate"]["cycles"]


def test_verify_still_sees_a_wrong_live_channel_among_dead_ones():
    graph = network_with_dead_channels(1, 0.6)
    program = markeb.compile(graph.to_bytes(), "ethos-u55-128")
    weights = graph.operators[0].inputs[1]
    weights.data[:] = np.flip(weights.data, 1).copy()
    assert markeb.verify(graph.to_bytes(), program, litert=False).report["verdict"] == "wrong"


def test_a_long_filter_in_dram_is_read_directly_and_loaded_at_once(exact_plan):
    b = Builder()
    x = b.pool("AVERAGE_POOL_2D", b.conv(b.input((1, 28, 28, 1)), 8, (3, 3)))
    graph = b.finish(b.fully_connected(b.reshape(x, (1, x.size)), 32))
    settings = memory_settings("ethos-u85-256", "Dedicated_Sram")
    cycles = exact_plan(graph, **settings)[1]["estimate"]["cycles"]
    without = {
        switch: markeb.compile(graph.to_bytes(), **settings, **{switch: True}).report["estimate"]["cycles"]
        for switch in ("disable_buffering", "disable_fwd")
    }
    assert cycles < 0.85 * without["disable_buffering"]
    assert cycles <= 1.01 * without["disable_fwd"]
