"""Sums that can pass 32 bits: the NPU gives the true value or leaves them, and the reference kernels notice."""

import logging
import math

import markeb
import numpy as np
import pytest

from tests.harness import checking
from tests.harness.builder import Builder
from tests.harness.graph import cpu_operators
from tests.harness.oracle import Oracle

NPUS = "ethos-u55-128", "ethos-u65-512", "ethos-u85-256"
DEPTH = 2048
CHANNELS = 20
LAYERS = {
    "FULLY_CONNECTED": lambda b, x: b.fully_connected(x, CHANNELS),
    "CONV_2D": lambda b, x: b.conv(x, CHANNELS),
    "TRANSPOSE_CONV": lambda b, x: b.transpose_conv(x, CHANNELS, (1, 1), (1, 1)),
}


def _deep_layer(kind, factor=2**-18 * 1.1, pixels=48):
    """int16 data with an int32 bias, as the converter writes on request. The sums reach about 2^31.2."""
    b = Builder()
    result = LAYERS[kind](b, b.input((1, pixels // 4, 4, DEPTH), "int16", quantisation=(2**-10, 0)))
    weights, bias = b.operators[0].inputs[1], b.operators[0].inputs[-1]
    bias.data, bias.dtype = bias.data.astype("int32"), np.dtype("int32")
    b.operators[0].options.quantizedBiasType = 2
    result.scales = (float(np.float32(2**-10 * max(weights.scales) / factor)),)
    return b.finish(result)


def _matching_input(graph):
    """Each pixel has the signs of one channel's weights, or the opposite ones, at more or less than full scale."""
    weights = graph.operators[0].inputs[1].data.reshape(CHANNELS, DEPTH)
    pixels = graph.inputs[0].size // DEPTH
    levels = np.resize([32767, -32767, 30011, -31013, 28500, -900, 12], pixels)
    return (
        (np.sign(weights[np.arange(pixels) % CHANNELS]) * levels[:, None])
        .astype("int16")
        .reshape(graph.inputs[0].shape)
    )


def _scaled(total, real, rounds_twice):
    """TFLite's scaling, in integers of any length."""
    fraction, exponent = math.frexp(real)
    product = total * round(fraction * 2**31)
    if not rounds_twice:
        return (product + (1 << (30 - exponent))) >> (31 - exponent)
    first = (product + (1 << 30)) >> 31
    return int(math.copysign((abs(first) + (1 << (-exponent - 1))) >> -exponent, first))


def _true_result(graph, x, rounds_twice=True):
    op = graph.operators[0]
    weights, bias = op.inputs[1], op.inputs[-1]
    sums = x.reshape(-1, DEPTH).astype("int64") @ weights.data.reshape(CHANNELS, DEPTH).T.astype("int64") + bias.data
    reals = np.resize(graph.inputs[0].scales[0] * np.array(weights.scales) / op.outputs[0].scales[0], CHANNELS)
    scaled = [[_scaled(int(total), real, rounds_twice) for total, real in zip(row, reals, strict=True)] for row in sums]
    return sums, np.clip(scaled, -32768, 32767).astype("int16")


@pytest.mark.parametrize("factor", [2**-18 * 1.1, 2**-17, 2**-12 * 1.3])
@pytest.mark.parametrize("kind", LAYERS)
def test_int16_sums_beyond_32_bits_are_true_on_every_npu(kind, factor, long):
    graph = _deep_layer(kind, factor)
    x = _matching_input(graph)
    sums, expected = _true_result(graph, x)
    fits = np.abs(sums) < 2**31
    assert sums.min() < -(2**31) and sums.max() > 2**31
    reference = Oracle(graph).run([x])[graph.outputs[0]].reshape(expected.shape)
    assert (reference == expected)[fits].all() and (reference != expected)[~fits].all()
    for npu in checking.NPUS if long else NPUS:
        assert cpu_operators(markeb.compile(graph.to_bytes(), npu).tflite) == []
        assert checking.find_fault(graph.to_bytes(), {"npu": npu}, [[x]], [[expected]]) is None, npu


@pytest.mark.parametrize("npu", NPUS)
def test_litert_rounding_of_such_sums_is_true_too(npu):
    graph = _deep_layer("FULLY_CONNECTED")
    x = _matching_input(graph)
    settings = {"npu": npu, "fully_connected_rounding": "litert"}
    assert cpu_operators(markeb.compile(graph.to_bytes(), **settings).tflite) == []
    assert checking.find_fault(graph.to_bytes(), settings, [[x]], [[_true_result(graph, x, False)[1]]]) is None


@pytest.mark.parametrize("activation", ["NONE", "RELU6"])
@pytest.mark.parametrize("factor", [None, 2**-8])
def test_a_deep_layer_stays_exact_where_nothing_overflows(activation, factor):
    """A factor that is a power of two makes ties, on both sides of zero."""
    b = Builder()
    x = b.input((1, 6, 5, 256), "int16", quantisation=(2**-12, 0))
    result = b.conv(x, 72, (3, 3), bias_type="int32", activation=activation)
    if factor:
        b.operators[0].inputs[1].scales = (2**-8,) * 72
        b.operators[0].inputs[2].scales = (2**-20,) * 72
        result.scales = (2**-20 / factor,)
    graph = b.finish(b.unary("TANH", result), result)
    inputs = [b.rng.integers(-300, 300, x.shape).astype("int16")]
    assert checking.find_graph_fault(graph, {"npu": NPUS[2]}, [Oracle(graph).run(inputs)]) is None
    checking.assert_exact(graph, npu=NPUS[2], optimise="Size")


def test_the_real_weights_decide_whether_the_u85_needs_more_than_one_operation():
    graph = _deep_layer("CONV_2D")
    weights = graph.operators[0].inputs[1]
    weights.data = weights.data // 2
    text = markeb.disassemble(markeb.compile(graph.to_bytes(), NPUS[2]))
    assert "OP_CONV" in text and "OP_ELEMENTWISE" not in text


def test_long_sums_are_made_a_few_channels_at_a_time():
    b = Builder()
    graph = b.finish(b.conv(b.input((1, 14, 14, 256), "int16"), 256, (3, 3), bias_type="int32"))
    report = markeb.compile(graph.to_bytes(), NPUS[2], memory_mode="Shared_Sram", optimise="Size").report
    assert report["memory"]["arena_bytes"] <= 2 * (2 * graph.inputs[0].size + 2 * graph.outputs[0].size)


@pytest.mark.parametrize(("npu", "bits"), [(NPUS[0], 40), (NPUS[2], 48)])
def test_a_64_bit_bias_must_leave_room_in_the_accumulator(npu, bits):
    b = Builder()
    result = b.conv(b.input((1, 2, 2, 8), "int16", quantisation=(1.0, 0)), 4, per_channel=False)
    weights, bias = b.operators[0].inputs[1:]
    result.scales = (weights.scales[0] * 2.0**30,)
    for room, on_cpu in ((2**26, []), (1, ["CONV_2D"])):
        bias.data = np.full(4, 2 ** (bits - 1) - room)
        assert cpu_operators(markeb.compile(b.finish(result).to_bytes(), npu).tflite) == on_cpu


@pytest.mark.parametrize("npu", NPUS)
def test_the_saturated_bias_of_a_dead_channel_overflows_nothing(npu):
    b = Builder()
    graph = b.finish(b.conv(b.input((1, 4, 4, 8)), 4))
    weights, bias = graph.operators[0].inputs[1:]
    weights.scales, bias.data[0] = (1e-20, *weights.scales[1:]), 2**31 - 1
    program = markeb.compile(graph.to_bytes(), npu)
    assert cpu_operators(program.tflite) == []
    assert markeb.verify(graph.to_bytes(), program, litert=False).exact


def test_the_published_case(shared):
    model = markeb.Model(shared / "faults" / "int16_sum_overflow.tflite")
    x = np.load(next((shared / "faults").glob("int16_sum_overflow*.npy")))
    for npu in checking.NPUS:
        assert markeb.run(markeb.compile(model, npu), [x])[0].ravel()[4] == 24001, npu


def _filled(b, x, result, value):
    return b.finish(result), np.full(x.shape, value, x.dtype)


def _overflowing_layer(kind):
    graph = _deep_layer(kind, pixels=4)
    return graph, _matching_input(graph)


def _overflowing_bias(make):
    """8-bit data and a bias near the end of its range."""
    b = Builder()
    x = b.input((1, 2, 2, 8), quantisation=(1.0, 0))
    result = make(b, x)
    weights, bias = b.operators[0].inputs[1], b.operators[0].inputs[-1]
    weights.data, bias.data = np.full_like(weights.data, 127), np.full_like(bias.data, 2**31 - 1000)
    return _filled(b, x, result, 127)


def _overflowing_reduction(kind, zero_point, count):
    b = Builder()
    x = b.input((1, count, 2), "int16", quantisation=(1.0, zero_point))
    return _filled(b, x, b.reduce(kind, x, [1], rescale=False), 32767)


def _overflowing_pool():
    b = Builder()
    x = b.input((1, 260, 260, 1), "int16")
    return _filled(b, x, b.pool("AVERAGE_POOL_2D", x, (260, 260)), 32767)


def _overflowing_matmul():
    b = Builder()
    x = b.input((1, 33100), quantisation=(1.0, -128))
    return _filled(b, x, b.matmul(x, x, adjoint_b=True), 127)


def _overflowing_computed_weights():
    b = Builder()
    x = b.input((1, 600), "int16")
    result = b.fully_connected(x, 1)
    op = b.operators[0]
    op.inputs[2].data, op.inputs[2].dtype = np.ones(1, "int32"), np.dtype("int32")
    op.inputs[1] = b.quantize(x, "int8", (x.scales[0] * 256, 0))
    b.operators.reverse()
    return _filled(b, x, result, 32767)


def _overflowing_lstm():
    b = Builder()
    x = b.input((1, 1, 8), quantisation=(2**-7, 0))
    result = b.lstm(x, 4)
    weights, bias = b.operators[0].inputs[1], b.operators[0].inputs[12]
    weights.data, bias.data = np.full_like(weights.data, 127), np.full_like(bias.data, 2**31 - 1000)
    return _filled(b, x, result, 127)


def _overflowing_softmax(dtype, depth):
    b = Builder()
    x = b.input((1, depth), dtype)
    return _filled(b, x, b.softmax(x, dtype="int16"), 0)


# The NPU has no true form of these.
LEFT_ON_THE_CPU = {
    "CONV_2D int8": lambda: _overflowing_bias(lambda b, x: b.conv(x, 4)),
    "DEPTHWISE_CONV_2D int8": lambda: _overflowing_bias(lambda b, x: b.depthwise(x)),
    "TRANSPOSE_CONV int8": lambda: _overflowing_bias(lambda b, x: b.transpose_conv(x, 4)),
    "FULLY_CONNECTED int8": lambda: _overflowing_bias(lambda b, x: b.fully_connected(x, 4)),
    "FULLY_CONNECTED computed": _overflowing_computed_weights,
    "BATCH_MATMUL int8": _overflowing_matmul,
    "UNIDIRECTIONAL_SEQUENCE_LSTM int8": _overflowing_lstm,
    "SUM long": lambda: _overflowing_reduction("SUM", 0, 70000),
    "SUM offset": lambda: _overflowing_reduction("SUM", -30000, 40000),
    "MEAN long": lambda: _overflowing_reduction("MEAN", 0, 70000),
    "MEAN offset": lambda: _overflowing_reduction("MEAN", -30000, 40000),
    "AVERAGE_POOL_2D int16": _overflowing_pool,
    "SOFTMAX int8": lambda: _overflowing_softmax("int8", 4100),
    "SOFTMAX int16": lambda: _overflowing_softmax("int16", 66000),
}
OVERFLOWING = {f"{kind} int16": lambda kind=kind: _overflowing_layer(kind) for kind in LAYERS} | LEFT_ON_THE_CPU


@pytest.mark.parametrize("name", LEFT_ON_THE_CPU)
def test_a_sum_with_no_true_form_stays_on_the_cpu(name):
    graph, _ = LEFT_ON_THE_CPU[name]()
    for npu in NPUS:
        assert name.split()[0] in cpu_operators(markeb.compile(graph.to_bytes(), npu).tflite), npu


@pytest.mark.parametrize("name", OVERFLOWING)
def test_run_and_verify_say_that_the_source_overflows(name, caplog):
    graph, x = OVERFLOWING[name]()
    model, kind = markeb.Model(graph.to_bytes()), name.split()[0]
    with caplog.at_level(logging.WARNING, "markeb"):
        markeb.run(model, [x])
    assert [kind in message and "overflows" in message for message in caplog.messages] == [True]
    for npu in NPUS[0], NPUS[2]:
        verification = markeb.verify(model, markeb.compile(model, npu), [x], litert=False)
        assert verification.verdict == markeb.Verdict.UNCHECKED, verification
        assert verification.report["message"].startswith("the source model overflows")
        assert f"({kind}" in verification.report["message"]


@pytest.mark.parametrize("kind", LAYERS)
def test_inputs_that_do_not_overflow_verify_in_silence(kind, caplog):
    model = markeb.Model(_deep_layer(kind, pixels=4).to_bytes())
    markeb.run(model, [np.ones(model.inputs[0].shape, "int16")])
    assert markeb.verify(model, markeb.compile(model, NPUS[2]), litert=False).exact
    assert "overflow" not in caplog.text


def test_a_difference_before_the_overflow_is_still_the_streams_fault():
    def model(slope):
        b = Builder()
        x = b.input((1, 8))
        rectified = b.leaky_relu(x, slope, x)
        rectified.name = "rectified"
        wide = b.input((4,), "int32")
        return b.finish(rectified, b.binary("MUL", wide, wide)).to_bytes()

    inputs = [np.full((1, 8), -100, "int8"), np.full(4, 70000, "int32")]
    verdicts = [markeb.verify(model(0.1), markeb.compile(model(s), NPUS[0]), inputs).verdict for s in (0.1, 0.5)]
    assert verdicts == [markeb.Verdict.UNCHECKED, markeb.Verdict.WRONG]


@pytest.mark.parametrize("sums", [False, True])
def test_the_streams_after_an_overflow_on_the_cpu_are_still_checked(sums):
    """Calibration on constant data leaves such scales. Only a sum that wraps keeps the model from being exact."""

    def model(slope):
        b = Builder()
        x = b.input((1, 8), quantisation=(1.0, 0))
        wrapped = b.fully_connected(x, 8) if sums else b.binary("MUL", x, b.input((1, 8), quantisation=(1.0, 0)))
        wrapped.scales, wrapped.zero_points = (1e-9,), (0,)
        return b.finish(b.leaky_relu(wrapped, slope, wrapped)).to_bytes()

    same, other = (markeb.verify(model(0.1), markeb.compile(model(s), NPUS[0]), litert=False) for s in (0.1, 0.5))
    assert same.verdict == (markeb.Verdict.UNCHECKED if sums else markeb.Verdict.EXACT)
    assert "operator 0" in same.report["message"] and "overflows" in same.report["message"]
    assert other.verdict == markeb.Verdict.WRONG


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize("depth", [4096, 40000])
def test_a_long_8_bit_softmax_is_true(npu, depth):
    """Equal inputs take its sum past 32 bits, and one large input leaves it small."""
    b = Builder()
    graph = b.finish(b.softmax(b.input((2, depth), quantisation=(0.1, 0))))
    x, expected = np.full((2, depth), -128, "int8"), np.full((2, depth), -128, "int8")
    x[1, [5, depth - 1]], expected[1, [5, depth - 1]] = 127, 0
    assert cpu_operators(markeb.compile(graph.to_bytes(), npu).tflite) == []
    assert checking.find_fault(graph.to_bytes(), {"npu": npu}, [[x]], [[expected]]) is None


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize(("shape", "axis"), [((8, 6), 0), ((6, 8), 1), ((2, 70000), 1)])
def test_an_int32_sum_whose_parts_overflow_is_true(npu, shape, axis):
    b = Builder()
    graph = b.finish(b.reduce("SUM", b.input(shape, "int32"), [axis]))
    x = np.moveaxis(np.zeros(shape, "int64"), axis, 1)
    x[:, 0::2] = b.rng.integers(2**30, 2**31, x[:, 0::2].shape)
    x[:, 1::2] = -x[:, 0::2]
    totals = np.resize([2**31 - 1, -(2**31), 0, -1, 65536, 98304], len(x))
    x[:, 0], x[:, 1] = totals, 0
    x = np.ascontiguousarray(np.moveaxis(x, 1, axis), "int32")
    assert cpu_operators(markeb.compile(graph.to_bytes(), npu).tflite) == []
    assert checking.find_fault(graph.to_bytes(), {"npu": npu}, [[x]], [[totals.astype("int32")]]) is None


@pytest.mark.parametrize("npu", NPUS)
def test_int32_data_that_is_scaled_up_saturates(npu):
    b = Builder()
    graph = b.finish(b.quantize(b.input((6,), "int32", quantisation=(1.0, 0)), "int16", (1 / 3, 0)))
    x = np.array([2**31 - 1, -(2**31), 2**30, 10923, -10922, 7], "int32")
    expected = np.array([32767, -32768, 32767, 32767, -32766, 21], "int16")
    assert checking.find_fault(graph.to_bytes(), {"npu": npu}, [[x]], [[expected]]) is None
