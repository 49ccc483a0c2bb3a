"""One small graph for each TOSA operator, and for the patterns that converters write."""

from tests.tosa.writer import DOUBLE_ROUND, SINGLE_ROUND, TosaGraph

_SHAPE = (1, 5, 4, 6)
ONE = 1 << 30


def _plain(kind, dtype, count, result=None, *attributes):
    return lambda g: g.op(kind, [g.input(dtype, _SHAPE) for _ in range(count)], result, None, *attributes)


def _reduction(kind, dtype):
    return lambda g: g.op(kind, [g.input(dtype, _SHAPE)], None, (1, 5, 1, 6), 2)


def _convolution(kind, image, kernel, result, *attributes, dtype="int8", computed=False):
    def make(g):
        wide = "int32" if dtype == "int8" else "int48"
        weights = g.input("int8", kernel) if computed else g.const("int8", g.rng.integers(-128, 128, kernel))
        operands = [g.input(dtype, image), weights, g.const(wide, g.rng.integers(-999, 999, result[-1]))]
        operands += [g.const(dtype, [7 * (dtype == "int8")]), g.const("int8", [-3])]
        sums = g.op(kind, operands, wide, result, *attributes)
        multipliers = g.rng.integers(1 << 14, 1 << 15, result[-1]) << 16 * (dtype == "int8")
        return g.rescale(sums, dtype, multipliers, g.rng.integers(0, 3, result[-1]) + (40 if dtype == "int8" else 24))

    return make


def _pool(kind):
    def make(g):
        zero_points = [g.const("int8", [5]), g.const("int8", [-9])] * (kind == "AVG_POOL2D")
        return g.op(kind, [g.input("int8", _SHAPE), *zero_points], None, (1, 3, 4, 6), [3, 2], [2, 1], [1, 1, 0, 1])

    return make


def _with(kind, dtype, operands, result=None, shape=None, *attributes):
    return lambda g: g.op(kind, [g.input(dtype, _SHAPE), *operands(g)], result, shape, *attributes)


def _large(g):
    """Any int32 value."""
    return g.rescale(g.input("int16", _SHAPE), "int32", 2147400001, 15)


def _matmul(g):
    operands = [g.input("int8", (2, 5, 7)), g.input("int8", (2, 7, 3)), g.const("int8", [4]), g.const("int8", [-2])]
    return g.op("MATMUL", operands, "int32", (2, 5, 3))


def _scatter(g):
    return g.op("SCATTER", [g.input("int8", (1, 6, 3)), g.const("int32", [[4, 1]]), g.input("int8", (1, 2, 3))])


def scaled_sum(g, rounding):
    """An 8-bit addition as TFLite's converter writes it, or with single rounding as ExecuTorch does."""
    a, b = g.input("int8", _SHAPE), g.input("int8", _SHAPE)
    a = g.rescale(a, "int32", ONE, 11, (-5, 0), rounding)
    if rounding == DOUBLE_ROUND:
        b = g.rescale(g.rescale(b, "int32", ONE, 10, (9, 0), rounding), "int32", 1623821475, 33, (0, 0), rounding)
    else:
        b = g.rescale(b, "int32", 1777258527, 15, (9, 0))
    return g.rescale(g.op("ADD", [a, b]), "int8", 2038655271, 50, (0, 3), rounding)


def scaled_product(g):
    a, b = (g.rescale(g.input("int8", _SHAPE), "int32", ONE, 30, (zero_point, 0)) for zero_point in (4, -11))
    return g.rescale(g.op("MUL", [a, b, g.const("int8", [0])]), "int8", 1442110316, 38, (0, -11))


def clamped_table(g):
    x = _convolution("CONV2D", _SHAPE, (8, 1, 1, 6), (1, 5, 4, 8), [0] * 4, [1, 1], [1, 1])(g)
    x = g.op("CLAMP", [x], None, None, *(g.tensors[g.const("int8", [limit])][2] for limit in (-90, 70)))
    return g.op("TABLE", [x, g.const("int8", g.rng.integers(-128, 128, 256))])


_PADDED = [1, 1, 1, 0], [2, 1], [1, 2]


# Keyed by the operator, and after a space what is special about the example.
def _running_maximum(g):
    state = g.variable("int32", g.rng.integers(-(2**31), 0, _SHAPE))
    g.assign(state, g.op("MAXIMUM", [g.op("VARIABLE_READ", [state]), g.input("int32", _SHAPE)]))
    return g.op("VARIABLE_READ", [state])


def _delay(g):
    state = g.variable("int8", g.rng.integers(-128, 128, _SHAPE))
    last = g.op("VARIABLE_READ", [state])
    g.assign(state, g.input("int8", _SHAPE))
    return last


EXAMPLES = {
    **{kind: _plain(kind, "int32", 1) for kind in "ABS BITWISE_NOT CLZ IDENTITY".split()},
    **{kind: _plain(kind, "int32", 2) for kind in "ADD SUB MAXIMUM MINIMUM INTDIV".split()},
    **{kind: _plain(kind, "int16", 2) for kind in "BITWISE_AND BITWISE_OR BITWISE_XOR LOGICAL_RIGHT_SHIFT".split()},
    **{kind: _plain(kind, "bool", 2) for kind in "LOGICAL_AND LOGICAL_OR LOGICAL_XOR".split()},
    **{kind: _plain(kind, "int32", 2, "bool") for kind in "EQUAL GREATER GREATER_EQUAL".split()},
    **{kind: _reduction(kind, "int32") for kind in "REDUCE_MAX REDUCE_MIN REDUCE_SUM".split()},
    **{kind: _reduction(kind, "bool") for kind in "REDUCE_ALL REDUCE_ANY".split()},
    **{kind: _pool(kind) for kind in ("AVG_POOL2D", "MAX_POOL2D")},
    "ARGMAX": lambda g: g.op("ARGMAX", [g.input("int8", _SHAPE)], "int32", (1, 5, 6), 2),
    "ARITHMETIC_RIGHT_SHIFT": _plain("ARITHMETIC_RIGHT_SHIFT", "int32", 2, None, False),
    "ARITHMETIC_RIGHT_SHIFT rounding": _plain("ARITHMETIC_RIGHT_SHIFT", "int8", 2, None, True),
    "CAST": lambda g: g.op("CAST", [_large(g)], "int16"),
    "CAST to bool": _plain("CAST", "int16", 1, "bool"),
    "CLAMP": clamped_table,
    "CONCAT": lambda g: g.op("CONCAT", [g.input("int16", (2, 3)), g.input("int16", (2, 5))], None, (2, 8), 1),
    "CONV2D": _convolution("CONV2D", _SHAPE, (7, 3, 2, 6), (1, 3, 3, 7), *_PADDED),
    "CONV2D int16": _convolution("CONV2D", _SHAPE, (7, 3, 2, 6), (1, 3, 3, 7), *_PADDED, dtype="int16"),
    "CONV2D computed": _convolution("CONV2D", _SHAPE, (7, 3, 2, 6), (1, 3, 3, 7), *_PADDED, computed=True),
    "CONV3D": _convolution("CONV3D", (1, 3, 5, 4, 2), (4, 2, 3, 1, 2), (1, 3, 3, 4, 4), [1] + [0] * 5, *[[1] * 3] * 2),
    "DEPTHWISE_CONV2D": _convolution("DEPTHWISE_CONV2D", _SHAPE, (3, 2, 6, 2), (1, 3, 3, 12), *_PADDED),
    "DEPTHWISE_CONV2D computed": _convolution(
        "DEPTHWISE_CONV2D", _SHAPE, (3, 2, 6, 2), (1, 3, 3, 12), *_PADDED, computed=True
    ),
    "GATHER": lambda g: g.op("GATHER", [g.input("int8", (2, 6, 3)), g.input("int32", (2, 4))], None, (2, 4, 3)),
    "LOGICAL_LEFT_SHIFT": lambda g: g.op("LOGICAL_LEFT_SHIFT", [_large(g), g.input("int32", _SHAPE)]),
    "LOGICAL_LEFT_SHIFT constant": lambda g: g.op("LOGICAL_LEFT_SHIFT", [_large(g), g.const("int32", [[[[9]]]])]),
    "LOGICAL_NOT": _plain("LOGICAL_NOT", "bool", 1),
    "MATMUL": _matmul,
    "MUL": lambda g: g.op("MUL", [_large(g), _large(g), g.const("int8", [31])]),
    "MUL wrapping": lambda g: g.op("MUL", [_large(g), _large(g), g.const("int8", [0])]),
    "MUL scaled": scaled_product,
    "ADD twice rounded": lambda g: scaled_sum(g, DOUBLE_ROUND),
    "ADD once rounded": lambda g: scaled_sum(g, SINGLE_ROUND),
    "NEGATE": _with("NEGATE", "int8", lambda g: [g.const("int8", [3]), g.const("int8", [-20])]),
    "PAD": _with("PAD", "int8", lambda g: [g.shape(0, 0, 1, 2, 0, 1, 3, 0), g.const("int8", [9])], None, (1, 8, 5, 9)),
    "RESCALE": lambda g: g.rescale(_large(g), "int8", [ONE + 7] * 6, [53, 54, 55, 54, 56, 53], (0, 4), DOUBLE_ROUND),
    "RESHAPE": _with("RESHAPE", "int8", lambda g: [g.shape(20, 6)], None, (20, 6)),
    "RESIZE": _with(
        "RESIZE", "int8", lambda g: [g.shape(4, 2, 4, 2), g.shape(-1, -1), g.shape(1, 1)], "int32", (1, 10, 8, 6), 2
    ),
    "REVERSE": _plain("REVERSE", "int16", 1, None, 2),
    "SCATTER": _scatter,
    "SELECT": lambda g: g.op("SELECT", [g.input("bool", _SHAPE), _large(g), _large(g)], "int32"),
    "SLICE": _with("SLICE", "int32", lambda g: [g.shape(0, 1, 2, 3), g.shape(1, 3, 2, 2)], None, (1, 3, 2, 2)),
    "TABLE": _with("TABLE", "int16", lambda g: [g.const("int16", g.rng.integers(-16000, 16000, 513))], "int32"),
    "TILE": _with("TILE", "int8", lambda g: [g.shape(2, 1, 3, 1)], None, (2, 5, 12, 6)),
    "TRANSPOSE": lambda g: g.op("TRANSPOSE", [g.input("int32", _SHAPE)], None, (1, 6, 5, 4), [0, 3, 1, 2]),
    "TRANSPOSE_CONV2D": _convolution("TRANSPOSE_CONV2D", _SHAPE, (3, 3, 2, 6), (1, 11, 10, 3), [-1, 1, 2, 0], [2, 2]),
    "VARIABLE_READ": _running_maximum,
    "VARIABLE_WRITE": _delay,
}


def example_graph(name):
    """The unfinished graph, and its result."""
    g = TosaGraph()
    return g, EXAMPLES[name](g)


def example(name):
    g, result = example_graph(name)
    return g.finish(result)
