"""Operators at the edge of what the reference kernels compute: exact on the NPU, or left on the CPU with the reason."""

import itertools

import markeb
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.exactness.operator_examples import EXAMPLES, example
from tests.harness.builder import Builder
from tests.harness.checking import assert_exact, find_graph_fault
from tests.harness.graph import cpu_operators, kind_of, pack, unpack
from tests.harness.oracle import Oracle

NPUS = "ethos-u55-128", "ethos-u85-256"
WEIGHTED = {
    "conv": lambda b, x: b.conv(x, 4, per_channel=False),
    "depthwise": lambda b, x: b.depthwise(x, (1, 1), per_channel=False),
    "transpose_conv": lambda b, x: b.transpose_conv(x, 4, (1, 1), (1, 1)),
    "fully_connected": lambda b, x: b.fully_connected(x, 4),
}


def _reason(graph):
    report = markeb.compile(graph.to_bytes(), NPUS[0]).report
    return " ".join(op.get("reason") or "" for op in report["operators"])


def _assert_exact_on_npu(graph, inputs):
    for npu in NPUS:
        assert cpu_operators(markeb.compile(graph.to_bytes(), npu).tflite) == []
        assert find_graph_fault(graph, {"npu": npu}, [Oracle(graph).run(inputs)]) is None


def _extremes(x):
    limits = np.iinfo(x.dtype)
    return np.resize(np.array([limits.min, limits.max, 0, 1, -1], x.dtype), x.shape)


def _weighted_by_ones(kind, dtype, factor):
    b = Builder()
    result = WEIGHTED[kind](b, b.input((1, 5, 1, 1), dtype, quantisation=(1.0, 0)))
    weights, bias = b.operators[0].inputs[1], b.operators[0].inputs[-1]
    weights.data, bias.data = np.ones_like(weights.data), np.zeros_like(bias.data)
    weights.scales = bias.scales = (1.0,) * len(weights.scales)
    result.scales, result.zero_points = (1 / factor,), (0,)
    return b.finish(result)


@pytest.mark.parametrize("kind", WEIGHTED)
def test_a_weighted_sum_leaves_the_npu_just_where_its_scaling_overflows(kind):
    graph = _weighted_by_ones(kind, "int8", 2**23)
    _assert_exact_on_npu(graph, [_extremes(graph.inputs[0])])
    assert "overflow the kernel's 32 bits" in _reason(_weighted_by_ones(kind, "int8", 2**24))


@pytest.mark.parametrize("kind", WEIGHTED)
def test_64_bit_sums_must_fit_32_bits_once_they_are_scaled(kind):
    graph = _weighted_by_ones(kind, "int16", 2**10)
    weights = graph.operators[0].inputs[1]
    weights.data = weights.data * 63
    _assert_exact_on_npu(graph, [_extremes(graph.inputs[0])])
    weights.data = weights.data + 2
    assert "overflow the kernel's 32 bits" in _reason(graph)


@pytest.mark.parametrize(
    ("make", "safe"),
    [
        (lambda b, x: b.quantize(x), 2**23),
        (lambda b, x: b.unary("RELU", x), 2**23),
        (lambda b, x: b.leaky_relu(x, 4.0), 2**21),
        (lambda b, x: b.binary("MUL", x, x), 2**15),
        (lambda b, x: b.prelu(x, x), 2**15),
        (lambda b, x: b.reduce("SUM", x, [0]), 2**20),
        (lambda b, x: b.matmul(x, x), 2**13),
    ],
)
def test_other_operators_leave_the_npu_where_their_scaling_overflows(make, safe):
    b = Builder()
    x = b.input((5, 5), quantisation=(1.0, 0))
    result = make(b, x)
    result.scales = (1 / safe,)
    _assert_exact_on_npu(b.finish(result), [_extremes(x)])
    result.scales = (0.5 / safe,)
    assert "overflow the kernel's 32 bits" in _reason(b.finish(result))


@pytest.mark.parametrize(
    ("kind", "dtype", "bias_type"),
    [*((kind, "int8", "int64") for kind in WEIGHTED), ("depthwise", "int16", "int32")],
)
def test_a_bias_that_the_kernel_would_misread_stays_on_the_cpu(kind, dtype, bias_type):
    graph = _weighted_by_ones(kind, dtype, 0.25)
    bias = graph.operators[0].inputs[-1]
    bias.data, bias.dtype = bias.data.astype(bias_type), np.dtype(bias_type)
    assert f"is {bias_type} and must be" in _reason(graph)


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize("has_bias", [False, True])
def test_an_int16_transposed_convolution_that_asks_for_32_bit_sums(npu, has_bias):
    b = Builder()
    result = b.transpose_conv(b.input((1, 6, 6, 8), "int16"), 8, bias=has_bias)
    b.operators[0].options.quantizedBiasType = schema.TensorType.INT32
    for bias in b.operators[0].inputs[3:]:
        bias.data, bias.dtype = bias.data.astype("int32"), np.dtype("int32")
    graph = b.finish(result)
    assert_exact(graph, npu=npu)
    assert markeb.verify(graph.to_bytes(), markeb.compile(graph.to_bytes(), npu), litert=False).exact


@pytest.mark.parametrize(
    ("make", "axis"), [(lambda b, x: b.lstm(x, 4), 0), (lambda b, x: b.matmul(x, b.constant(np.eye(4), "int8")), 1)]
)
def test_kernels_that_read_one_scale_refuse_one_for_each_channel(make, axis):
    b = Builder()
    result = make(b, b.input((1, 3, 4)))
    weights = b.operators[0].inputs[1]
    weights.scales, weights.zero_points, weights.axis = (0.01, 0.02, 0.03, 0.04), (0,) * 4, axis
    assert "reads only one" in _reason(b.finish(result))


def test_fully_connected_has_no_kernel_from_int8_to_int16():
    graph = _weighted_by_ones("fully_connected", "int8", 0.25)
    graph.outputs[0].dtype = np.dtype("int16")
    assert "quantise both alike" in _reason(graph)


def test_an_int32_add_with_an_activation_stays_on_the_cpu():
    b = Builder()
    x = b.input((8,), "int32")
    assert "ignores its activation" in _reason(b.finish(b.binary("ADD", x, x, "RELU")))


def test_int16_padding_with_a_zero_point_stays_on_the_cpu():
    b = Builder()
    x = b.input((8,), "int16", quantisation=(0.001, -1234))
    assert "must be 0" in _reason(b.finish(b.pad(x, [(1, 1)])))


def _with_one_scale_far_off(kind):
    for dtype in ("int8", "uint8", "int16"):
        try:
            graph = example(kind, dtype)
        except (IndexError, TypeError, ValueError):  # The builder has no such form of it.
            continue
        op = graph.operators[-1]
        tensors = dict.fromkeys(t for t in [*op.inputs, *op.outputs, *op.intermediates] if t and t.scales)
        for (slot, tensor), power in itertools.product(
            enumerate(tensors), (-38, -12, -9, -6, -4, -2, 2, 4, 6, 9, 12, 36)
        ):
            scales = tensor.scales
            tensor.scales = tuple(scale * 10.0**power for scale in scales)
            yield (dtype, slot, power), graph
            tensor.scales = scales


@pytest.mark.parametrize("kind", EXAMPLES)
def test_no_scale_gives_a_wrong_stream(kind, long):
    """Against markeb's own kernels, since the real ones abort on many of these."""
    wrong = []
    for what, graph in itertools.islice(_with_one_scale_far_off(kind), 0, None, 1 if long else 13):
        model = markeb.Model(graph.to_bytes())
        for npu in NPUS:
            verification = markeb.verify(model, markeb.compile(model, npu), litert=False, max_runs=8)
            if verification.verdict == markeb.Verdict.WRONG:
                wrong.append((*what, npu, verification.report["message"]))
    assert not wrong, "\n".join(map(str, wrong))


class _WithNewerField:
    """Options whose table has only a field that no schema has yet."""

    def Pack(self, builder):
        builder.StartObject(21)
        builder.PrependInt32Slot(20, 7, 0)
        return builder.EndObject()


@pytest.mark.parametrize(
    ("make", "kind", "union"),
    [
        (lambda b, x: b.binary("ADD", x, x), "ADD", "builtinOptions"),
        (lambda b, x: b.unary("RELU", x), "RELU", "builtinOptions"),
        (lambda b, x: b.unary("RELU", x), "RELU", "builtinOptions2"),
        (lambda b, x: b.quantize(b.unary("SIN", b.dequantize(x)), "int8"), "SIN", "builtinOptions"),
    ],
)
def test_an_option_that_is_newer_than_markeb_keeps_its_operator_on_the_cpu(make, kind, union):
    b = Builder()
    model = unpack(b.finish(make(b, b.input((4, 8)))).to_bytes())
    assert cpu_operators(markeb.compile(pack(model), NPUS[0]).tflite) == []
    op = next(op for op in model.subgraphs[0].operators if kind_of(model, op) == kind)
    setattr(op, union, _WithNewerField())
    setattr(op, union + "Type", getattr(op, union + "Type") or 200)
    operators = markeb.compile(pack(model), NPUS[0]).report["operators"]
    assert "field 20, which markeb does not know" in next(op["reason"] for op in operators if op["kind"] == kind)
    with pytest.raises(markeb.UnsupportedError, match="field 20"):
        markeb.run(pack(model), [np.zeros((4, 8), "int8")], litert=False)


def test_fully_connected_with_a_quant_spec_stays_on_the_cpu():
    graph = _weighted_by_ones("fully_connected", "int8", 0.25)
    graph.operators[0].options.quantSpec = [1, 2, 3]
    assert "field 5, which markeb does not know" in _reason(graph)


def test_broken_quantisation_gets_one_warning():
    b = Builder()
    x = b.input((4, 8))
    rectified = b.unary("RELU", x)
    graph = b.finish(b.binary("ADD", rectified, rectified))
    rectified.zero_points = (300,)
    (warning,) = (text for text in markeb.compile(graph.to_bytes(), NPUS[0]).report["warnings"] if "stays" in text)
    assert "the zero point 300" in warning and "and so do 1 more" in warning
