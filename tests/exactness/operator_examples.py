"""One small model for each TFLite operator and type, and models that feed a function every value of its type."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.harness.builder import Builder

_SHAPE = (1, 6, 4, 8)


def _other(b, x, shape=None):
    return b.input(shape or x.shape, x.dtype, -2, 3)


def _twin(b, x):
    return b.input(x.shape, x.dtype, quantisation=x)


def _positive(b, x):
    """An input with no value below zero, or for int16 a result that has none."""
    if x.dtype == np.int16:
        return b.binary("ADD", b.unary("ABS", x), b.constant([0.1], x.dtype))
    x.zero_points = (int(np.iinfo(x.dtype).min),) if x.scales else ()
    b.samples[x] = b.samples[x] - b.samples[x].min()
    return x


def divide(b, x, shape=(8,)):
    """The 8-bit kernels shift by more than 31 bits, which is undefined, unless the output's steps are this fine."""
    divisors = b.constant(b.rng.uniform(1, 4, shape) * b.rng.choice([1, -1]) * (1 if x.scales else 9), x.dtype)
    quantisation = x.scales and (x.scales[0] / divisors.scales[0] / b.rng.uniform(130, 200), x.zero_points[0])
    return b.binary("DIV", x, divisors, quantisation=quantisation or None)


def _broadcast_to(b, x):
    x = b.input((6, 1, 8), x.dtype)
    return b.add_operator("BROADCAST_TO", [x, b.integers((2, 6, 3, 8))], b.tensor((2, 6, 3, 8), x.dtype, [0], x))


EXAMPLES = {
    "BATCH_MATMUL": lambda b, x: b.matmul(x, _other(b, x, (6, 8, 5))),
    "BATCH_TO_SPACE_ND": lambda b, x: b.batch_to_space(b.input((4, 3, 3, 5), x.dtype), 2, [(0, 1), (1, 0)]),
    "BROADCAST_TO": _broadcast_to,
    "CAST": lambda b, x: b.cast(x, "int8" if x.dtype == np.int32 else "int32"),
    "CONCATENATION": lambda b, x: b.concat([x, _twin(b, x)], 2),
    "CONV_2D": lambda b, x: b.conv(x, 5, (3, 3)),
    "DEPTH_TO_SPACE": lambda b, x: b.depth_to_space(x, 2),
    "DEPTHWISE_CONV_2D": lambda b, x: b.depthwise(x),
    "DIV": divide,
    "EMBEDDING_LOOKUP": lambda b, x: b.embedding(b.input((6, 4, 8), x.dtype), b.integers([3, 0, 5, 5])),
    "EXPAND_DIMS": lambda b, x: b.expand_dims(x, 1),
    "FULLY_CONNECTED": lambda b, x: b.fully_connected(x, 5),
    "GATHER_ND": lambda b, x: b.gather_nd(x, [[0, 2], [0, 0], [0, 2]]),
    "GATHER": lambda b, x: b.gather(x, b.integers([3, 0, 1, 1]), 2),
    "LEAKY_RELU": lambda b, x: b.leaky_relu(x),
    "LOGICAL_NOT": lambda b, x: b.logical_not(x),
    "MIRROR_PAD": lambda b, x: b.pad(x, [(0, 0), (1, 2), (2, 0), (1, 1)], mirror="REFLECT"),
    "PACK": lambda b, x: b.pack([x, _twin(b, x)], 1),
    "PAD": lambda b, x: b.pad(x, [(0, 0), (1, 2), (2, 0), (1, 1)]),
    "PADV2": lambda b, x: b.pad(x, [(0, 0), (1, 2), (2, 0), (1, 1)], value=1),
    "PRELU": lambda b, x: b.prelu(x, b.constant(b.rng.uniform(-1, 2, 8), "int8" if x.dtype == np.int16 else x.dtype)),
    "QUANTIZE": lambda b, x: b.quantize(b.input(x.shape, x.dtype, quantisation=(0.01, 0)), "int8"),
    "RESHAPE": lambda b, x: b.reshape(x, (8, 24)),
    "REVERSE_V2": lambda b, x: b.reverse(x, 2),
    "SCATTER_ND": lambda b, x: b.scatter(b.input((3, 5), x.dtype), [4, 0, 2], 6),
    "SLICE": lambda b, x: b.slice(x, (0, 1, 1, 2), (1, 3, 2, 5)),
    "SOFTMAX": lambda b, x: b.softmax(x),
    "SPACE_TO_BATCH_ND": lambda b, x: b.space_to_batch(x, 2, [(1, 1), (0, 2)]),
    "SPACE_TO_DEPTH": lambda b, x: b.space_to_depth(x, 2),
    "SPLIT": lambda b, x: b.split(x, 3, [4, 4])[1],
    "SPLIT_V": lambda b, x: b.split(x, 3, [3, 5])[1],
    "SQUEEZE": lambda b, x: b.squeeze(x, [0]),
    "STRIDED_SLICE": lambda b, x: b.strided_slice(x, [0, slice(1, None, 2), slice(None, None, -1), slice(2, 7)]),
    "TILE": lambda b, x: b.tile(x, [2, 1, 5, 2]),
    "TRANSPOSE": lambda b, x: b.transpose(x, [0, 3, 1, 2]),
    "TRANSPOSE_CONV": lambda b, x: b.transpose_conv(x, 5),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda b, x: b.lstm(b.input((2, 3, 7), x.dtype), 5),
    "UNPACK": lambda b, x: b.unpack(x, 2)[1],
}
for _kinds, _make in {
    "ABS ELU EXP GELU HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 TANH": lambda k, b, x: b.unary(k, x),
    "LOG RSQRT SQRT": lambda k, b, x: b.unary(k, _positive(b, x)),
    "ADD SUB MUL SQUARED_DIFFERENCE": lambda k, b, x: b.binary(k, x, _other(b, x, (4, 1))),
    "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL": lambda k, b, x: b.binary(k, x, _other(b, x)),
    "MAXIMUM MINIMUM LOGICAL_AND LOGICAL_OR": lambda k, b, x: b.binary(k, x, _twin(b, x)),
    "ARG_MAX ARG_MIN": lambda k, b, x: b.arg(k, x),
    "AVERAGE_POOL_2D MAX_POOL_2D": lambda k, b, x: b.pool(k, x, (3, 3), padding="SAME"),
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_ALL REDUCE_ANY": lambda k, b, x: b.reduce(k, x, [2]),
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": lambda k, b, x: b.resize(k, x, (12, 8)),
    "SELECT SELECT_V2": lambda k, b, x: b.select(k, b.input(x.shape, "bool"), x, _twin(b, x)),
}.items():
    for _kind in _kinds.split():
        EXAMPLES[_kind] = lambda b, x, kind=_kind, make=_make: make(kind, b, x)


def _finished(b, result):
    graph = b.finish(result)
    graph.inputs = [t for t in graph.inputs if any(t in op.inputs for op in graph.operators)]
    return graph


def example(kind, dtype):
    b = Builder(seed=3)
    graph = _finished(b, EXAMPLES[kind](b, b.input(_SHAPE, dtype)))
    assert graph.operators[-1].kind == kind
    return graph


def _with_scalar(kind):
    def make(b, x):
        scalar = b.constant([b.rng.uniform(*b.real_range(x))], x.dtype)
        return b.binary(kind, *[x, scalar][:: b.rng.choice([1, -1])])

    return make


def _float_chain(b, x):
    real = b.dequantize(x)
    gate = b.unary(b.rng.choice(["LOGISTIC", "TANH", "SIN", "HARD_SWISH", "ELU"]), real)
    return b.quantize(b.binary("ADD", b.binary("MUL", real, gate), b.constant([0.3], "float32")), "int8")


def _rescaled_concat(b, x):
    result = b.tensor((2 * x.size,), x.dtype, 1.3 * b.samples[x])
    return b.add_operator("CONCATENATION", [x, x], result, schema.ConcatenationOptionsT(0))


BYTES, SIGNED, ALL = ("int8", "uint8"), ("int8", "int16"), ("int8", "uint8", "int16")
# Functions of one value, and the types in which a reference kernel has them.
FUNCTIONS = {
    **{k: (EXAMPLES[k], ALL) for k in "LOGISTIC RELU RELU6 TANH".split()},
    **{k: (EXAMPLES[k], BYTES) for k in "GELU HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1".split()},
    **{k: (EXAMPLES[k], SIGNED) for k in "ABS EXP LOG NEG RSQRT".split()},
    **{k: (_with_scalar(k), BYTES) for k in "EQUAL GREATER LESS_EQUAL".split()},
    **{k: (_with_scalar(k), ALL) for k in "ADD MUL SUB".split()},
    **{k: (EXAMPLES[k], ("int8",)) for k in "ELU SQRT".split()},
    "SQUARED_DIFFERENCE": (_with_scalar("SQUARED_DIFFERENCE"), SIGNED),
    "DIV": (lambda b, x: divide(b, x, (1,)), BYTES),
    "LEAKY_RELU": (
        lambda b, x: b.leaky_relu(x, b.rng.choice([0.1, 0.5, 1.5, -0.5, -0.3]), b.rng.choice([x, None])),
        ALL,
    ),
    "PRELU": (lambda b, x: b.prelu(x, b.constant(b.rng.uniform(-1, 2, 1), x.dtype.name.replace("16", "8"))), ALL),
    "QUANTIZE": (lambda b, x: b.quantize(x, b.rng.choice(BYTES if x.dtype == np.uint8 else SIGNED)), ALL),
    "float functions": (_float_chain, BYTES),
    "rescaled concatenation": (_rescaled_concat, ("uint8",)),
}


def whole_range(name, dtype, seed):
    """A model of one function, with quantisation drawn from `seed`, and an input that holds every value once."""
    b = Builder(seed)
    values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    size = 2 ** b.rng.uniform(-2, 3)
    x = b.input(values.shape, dtype, -size * b.rng.uniform(0.2, 1), size)
    return _finished(b, FUNCTIONS[name][0](b, x)), values
