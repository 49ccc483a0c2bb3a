"""Seeded random graphs, and random settings to compile them with."""

import math
import random

import numpy as np

from tests.harness.builder import ACTIVATIONS, Builder
from tests.harness.checking import NPUS, memory_settings

_MOST_ELEMENTS = 12000
ALL, SIGNED, BYTES = ("int8", "uint8", "int16"), ("int8", "int16"), ("int8", "uint8")

# Each layer takes a generator and a quantised tensor, and adds a few operators that suit that tensor.
VIEWS, OPERATORS = {}, {}


def _layer(table, types=ALL, weight=1, name=None):
    def register(function):
        table[name or function.__name__] = function, types, weight
        return function

    return register


class Generator(Builder):
    def __init__(self, seed):
        super().__init__(seed)
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.results = []  # The tensors that later layers may read.
        self.ends = []  # And those that they cannot: indices, masks and scalars.

    def chance(self, probability):
        return self.random.random() < probability

    def start(self, dtype, tall=False):
        """A model input. Depths cluster around the 16 channels of a brick."""
        depth = self.pick([1, 2, 3, 4, 5, 8, 8, 12, 15, 16, 16, 17, 24, 32, 33, 48])
        shape = [self.pick([1] * 9 + [2, 3]), self.between(1, 12), self.between(1, 12), depth]
        if tall:
            shape[:3] = 1, self.between(8, 40), self.between(3, 14)
        elif self.chance(0.2):
            shape = self.pick([shape[1:], shape[2:], [math.prod(shape[2:])], [self.between(1, 3), *shape]])
        size = self.pick([0.5, 1, 3, 8])
        self.results.append(self.input(shape, dtype, -size * self.pick([0, 0.3, 1, 1]), size))
        return self.results[-1]

    def is_undefined(self, op):
        """The comparison kernels shift by a negative amount when a scale is 1 or more."""
        return op.outputs[0].dtype == bool and any(t.scales and t.scales[0] >= 1 for t in op.inputs)

    def apply(self, layer, x):
        """Returns None, having added nothing, if the layer does not suit `x` or grows too large."""
        function, types, _ = layer
        operators, inputs, results = len(self.operators), len(self.inputs), len(self.results)
        result = function(self, x) if x.dtype.name in types or not x.scales else None
        added = [tensor for op in self.operators[operators:] for tensor in op.outputs]
        if (
            result is None
            or any(map(self.is_undefined, self.operators[operators:]))
            or any(not 0 < t.size <= max(_MOST_ELEMENTS, x.size) or len(t.shape) > 5 for t in added)
        ):
            del self.operators[operators:], self.inputs[inputs:], self.results[results:]
            return None
        (self.results if result.scales and result.shape else self.ends).append(result)
        return result

    def finish_with(self, *outputs):
        """The outputs are those given and the layers' results that nothing reads."""
        read = {tensor for op in self.operators for tensor in op.inputs}
        return self.finish(*dict.fromkeys([*outputs, *(t for t in self.results + self.ends if t not in read)]))

    def with_rank(self, x, rank):
        if len(x.shape) == rank:
            return x
        padded = (1,) * rank + x.shape
        return self.reshape(x, (math.prod(padded[: 1 - rank]), *padded[1 - rank :]))

    def axis(self, x):
        return self.between(-len(x.shape), len(x.shape) - 1)

    def depth(self):
        return self.pick([1, 3, 4, 7, 8, 8, 16, 16, 17, 24, 32, 40, 64])

    def activation(self):
        return self.pick(["NONE"] * 3 + list(ACTIVATIONS))

    def style(self):
        return self.pick(["dense"] * 4 + ["pruned", "2:4", "few"])

    def pair(self, choices):
        first = self.pick(choices)
        return first, first if self.chance(0.7) else self.pick(choices)

    def window(self, x, dilate=True):
        """Kernel, stride, dilation and padding."""
        kernel = self.pair([1, 1, 2, 3, 3, 3, 3, 4, 5, 7, 9])
        dilation = self.pair([1] * 6 + [2, 2, 3, 4]) if dilate else (1, 1)
        fits = all((k - 1) * d < n for k, d, n in zip(kernel, dilation, x.shape[1:3], strict=True))
        return kernel, self.pair([1] * 7 + [2, 2, 2, 3, 4, 5]), dilation, self.pick(["SAME", "VALID"][: 1 + fits])

    def partner(self, x, shape, same_quantisation=False):
        """Another operand: an earlier tensor, a constant or a new input."""
        if not x.scales:
            return self.input(shape, x.dtype)
        low, high = self.real_range(x)
        earlier = [t for t in self.results if t.shape == tuple(shape) and t.dtype == x.dtype]
        if earlier and self.chance(0.12 if earlier == [x] else 0.85):
            other = self.pick([t for t in earlier if t is not x] or earlier)
            differs = (other.scales, other.zero_points) != (x.scales, x.zero_points)
            return self.quantize(other, quantisation=x) if same_quantisation and differs else other
        quantisation, size = x if same_quantisation else None, self.pick([0.2, 1, 1, 3])
        if self.chance(0.6):
            return self.constant(self.rng.uniform(low * size, high * size, shape), x.dtype, quantisation)
        return self.input(shape, x.dtype, low * size, high * size, quantisation)

    def operands(self, x, same_quantisation=False):
        """`x` and a partner that may broadcast, in either order."""
        shape = x.shape
        if self.chance(0.45):
            shape = [self.pick([1, n]) if n > 1 else self.pick([1, 1, 1, 2]) for n in shape]
            shape = shape[self.pick([0, 0, self.between(0, len(shape))]) :]
        return [x, self.partner(x, shape, same_quantisation)][:: self.pick([1, -1])]

    def amounts(self, limits):
        return [(self.between(0, limit), self.between(0, limit)) for limit in limits]


class ExtremeGenerator(Generator):
    """Scales far from the data's, any zero point, and maps that are long, deep or too large for one block."""

    def is_undefined(self, op):
        """A huge scale or factor overflows the 32 bits in which the kernels hold a scaled sum."""
        scale = max(op.outputs[0].scales, default=0)
        if "CONV" in op.kind or op.kind == "FULLY_CONNECTED":
            source, weights = op.inputs[2 if op.kind == "TRANSPOSE_CONV" else 0], op.inputs[1]
            if source.scales[0] * max(weights.scales) > 16 * scale:
                return True
        return scale > 1e4 or super().is_undefined(op)

    def _calibrate(self, dtype, sample):
        scale, zero_point = super()._calibrate(dtype, sample)
        if self.chance(0.4):
            scale *= 2 ** self.random.uniform(-5, 7)
        if dtype != np.int16 and self.chance(0.4):
            zero_point = np.iinfo(dtype).min + self.pick([0, 255, 128, self.between(0, 255)])
        return scale, zero_point

    def start(self, dtype, tall=False):
        if self.chance(0.5):
            return super().start(dtype, tall)
        shape = [self.between(1, 5) for _ in range(3)]
        shape[self.between(0, 2)] = self.pick([63, 64, 65, 127, 129, 255, 257, 513, 1025])
        self.results.append(self.input([1, *shape], dtype, -2, 2))
        return self.results[-1]


# Views: operators that only move data.


@_layer(VIEWS, weight=3)
def reshape(g, x):
    shape, rest = [], x.size
    for _ in range(g.pick([0, 1, 1, 2, 2, 2, 3])):
        shape.append(g.pick([n for n in range(1, 41) if rest % n == 0]))
        rest //= shape[-1]
    return g.reshape(x, [1] * g.between(0, 1) + shape + [rest])


@_layer(VIEWS)
def squeeze_or_expand(g, x):
    ones = [axis for axis, n in enumerate(x.shape[:-1]) if n == 1]
    return g.squeeze(x, [g.pick(ones)]) if ones and g.chance(0.6) else g.expand_dims(x, g.axis(x))


@_layer(VIEWS, weight=2)
def crop(g, x):
    sizes = [g.pick([n, g.between((n + 1) // 2, n)]) for n in x.shape]
    return g.slice(x, [g.between(0, n - size) for n, size in zip(x.shape, sizes, strict=True)], sizes)


@_layer(VIEWS, weight=2)
def strided_slice(g, x):
    def along(n):
        begin = g.between(0, (n - 1) // 2)
        stop = g.pick([None, n, g.between(begin + 1, n), -1 if n > begin + 1 else n])
        forwards = slice(g.pick([begin, begin - n, None]), stop, g.pick([1, 1, 2, 2, 3]))
        return g.pick([slice(None)] * 5 + [forwards] * 7 + [slice(None, None, g.pick([-1, -2])), begin])

    return g.strided_slice(x, [along(n) for n in x.shape])


@_layer(VIEWS, weight=2)
def split(g, x):
    axis = g.axis(x)
    n = x.shape[axis]
    count = g.between(min(n, 2), min(n, 3))
    cuts = range(n // count, n, n // count) if n % count == 0 else sorted(g.random.sample(range(1, n), count - 1))
    parts = g.split(x, axis, np.diff([0, *cuts, n]).tolist())
    parts = g.random.sample(parts, count)
    g.results += parts[1 : g.between(1, count)]
    return parts[0]


@_layer(VIEWS)
def unpack(g, x):
    axis = g.axis(x)
    return g.pick(g.unpack(x, axis)) if x.shape[axis] <= 8 and len(x.shape) > 1 else None


@_layer(VIEWS, weight=4)
def concat(g, x):
    axis, parts = g.pick([-1, g.axis(x)]), [x]
    for _ in range(g.between(1, 2)):
        shape = list(x.shape)
        shape[axis] = g.pick([shape[axis], shape[axis], g.between(1, 5)])
        parts.append(g.partner(x, shape, same_quantisation=x.dtype != np.uint8 or g.chance(0.5)))
    g.random.shuffle(parts)
    return g.concat(parts, axis)


@_layer(VIEWS)
def pack(g, x):
    return g.pack([x, g.partner(x, x.shape, same_quantisation=True)][:: g.pick([1, -1])], g.between(0, len(x.shape)))


@_layer(VIEWS, weight=3)
def pad(g, x):
    spatial = len(x.shape) == 4 and g.chance(0.6)
    limits = [0, *g.pair([1, 2, 4]), 0] if spatial else [g.pick([0, 0, 1, 3]) for _ in x.shape]
    return g.pad(x, g.amounts(limits), g.pick([None, None, g.random.uniform(*g.real_range(x))]) if x.scales else None)


@_layer(VIEWS)
def mirror_pad(g, x):
    mode = g.pick(["REFLECT", "SYMMETRIC"])
    return g.pad(x, g.amounts(min(n - (mode == "REFLECT"), g.pick([0, 1, 3])) for n in x.shape), mirror=mode)


@_layer(VIEWS, weight=2)
def transpose(g, x):
    first = int(len(x.shape) == 4 and g.chance(0.7))
    return g.transpose(x, [0] * first + g.random.sample(range(first, len(x.shape)), len(x.shape) - first))


@_layer(VIEWS)
def reverse(g, x):
    return g.reverse(x, g.axis(x) % len(x.shape))


@_layer(VIEWS)
def tile(g, x):
    return g.tile(x, [g.pick([1, 1, 1, 2, 3]) for _ in x.shape])


@_layer(VIEWS)
def gather(g, x):
    axis = g.axis(x)
    n = x.shape[axis]
    indices = g.pick([list(range(g.between(0, n - 1) % 2, n, 2)), g.rng.integers(n, size=g.pick([1, 5, (2, 2), ()]))])
    return g.gather(x, g.integers(indices), axis)


@_layer(VIEWS, BYTES)
def depth_to_space(g, x):
    x = g.with_rank(x, 4)
    return g.depth_to_space(x, 3 if x.shape[3] % 9 == 0 else 2) if x.shape[3] % 4 == 0 or x.shape[3] % 9 == 0 else None


@_layer(VIEWS, BYTES)
def space_to_depth(g, x):
    x = g.with_rank(x, 4)
    blocks = [block for block in (2, 3) if x.shape[1] % block == x.shape[2] % block == 0]
    return g.space_to_depth(x, g.pick(blocks)) if blocks else None


# Operators that compute.


@_layer(OPERATORS, weight=12)
def conv(g, x):
    x = g.with_rank(x, 4)
    groups = g.pick([1] * 12 + [n for n in (2, 3, 4) if x.shape[3] % n == 0 and x.dtype != np.uint8])
    depth = groups * g.between(1, 9) if groups > 1 else g.pick([g.depth(), min(x.shape[3], 64)])
    window = g.window(x) if x.shape[3] <= 64 and g.chance(0.7) else ()
    bias_type = "int32" if g.chance(0.2) else None
    settings = {"activation": g.activation(), "style": g.style(), "per_channel": g.chance(0.8)}
    return g.conv(x, depth, *window, groups=groups, bias_type=bias_type, **settings) if x.shape[3] <= 600 else None


@_layer(OPERATORS, weight=7)
def depthwise(g, x):
    x = g.with_rank(x, 4)
    settings = {"activation": g.activation(), "style": g.style(), "per_channel": g.chance(0.8)}
    return g.depthwise(x, *g.window(x), multiplier=g.pick([1] * 5 + [2, 3]), **settings) if x.shape[3] <= 600 else None


@_layer(OPERATORS, weight=2)
def transpose_conv(g, x):
    x = g.with_rank(x, 4)
    window = g.pair([1, 2, 3, 3, 4, 5]), g.pair([1, 2, 2, 2, 3, 4]), g.pick(["SAME", "VALID"])
    return g.transpose_conv(x, g.pick([1, 4, 8, 17]), *window, g.activation(), g.chance(0.7))


@_layer(OPERATORS, BYTES)
def atrous_conv(g, x):
    x, rate = g.with_rank(x, 4), g.pick([2, 3])
    extra = [-n % rate for n in x.shape[1:3]]
    x = g.space_to_batch(x, rate, [(rate, rate + n) for n in extra])
    x = g.depthwise(x, padding="VALID") if g.chance(0.5) or x.shape[3] > 64 else g.conv(x, 8, (3, 3), padding="VALID")
    return g.batch_to_space(x, rate, [(0, n) for n in extra])


@_layer(OPERATORS, weight=3)
def fully_connected(g, x):
    settings = {"style": g.style(), "per_channel": g.chance(0.3)}
    return g.fully_connected(x, g.depth(), g.activation(), g.chance(0.5), g.chance(0.8), **settings)


@_layer(OPERATORS, SIGNED, weight=2)
def matmul(g, x):
    x = g.with_rank(x, max(len(x.shape), 2))
    adjoints = g.chance(0.3), g.chance(0.4)
    sides = [x.shape[-1 - adjoints[0]], g.between(1, 12)][:: -1 if adjoints[1] else 1]
    return g.matmul(x, g.partner(x, [*x.shape[:-2] * g.between(0, 1), *sides]), *adjoints) if sides[0] < 600 else None


@_layer(OPERATORS, ("int8",))
def lstm(g, x):
    x, time_major = g.with_rank(x, 3), g.chance(0.3)
    small = x.shape[0] * x.shape[1] <= 24 and x.shape[2] <= 200
    return g.lstm(x, g.pick([1, 5, 16, 20]), time_major, g.pick([0.0, 0.75, 10.0])) if small else None


def _pool(kind):
    def layer(g, x):
        x = g.with_rank(x, 4)
        kernel, stride, _, padding = g.window(x, dilate=False)
        if g.chance(0.15):
            kernel, stride, padding = x.shape[1:3], g.pick([(1, 1), x.shape[1:3]]), "VALID"
        return g.pool(kind, x, kernel, stride, padding, g.activation())

    return layer


def _reduction(kind):
    def layer(g, x):
        rank = len(x.shape)
        axes = [1, 2] if rank == 4 and g.chance(0.4) else g.random.sample(range(rank), g.between(1, min(rank, 2)))
        return g.reduce(kind, x, [axis - rank * g.chance(0.2) for axis in axes], g.chance(0.6), g.chance(0.7))

    return layer


def _resize(kind):
    def layer(g, x):
        x, factors, mode = g.with_rank(x, 4), g.pair([1, 2, 2, 2, 2, 3, 4, 8]), g.between(0, 2)
        size = [(n - 1) * f + 1 if mode == 1 else n * f for n, f in zip(x.shape[1:3], factors, strict=True)]
        return g.resize(kind, x, size if g.chance(0.85) else g.pair(range(1, 15)), mode == 1, mode == 2)

    return layer


def _binary(kind):
    selects = kind in ("MAXIMUM", "MINIMUM")
    return lambda g, x: g.binary(kind, *g.operands(x, same_quantisation=selects), g.activation())


def _unary(kind):
    return lambda g, x: g.unary(kind, x, x if kind == "NEG" or ("RELU" in kind and g.chance(0.5)) else None)


def _of_positive(kind):
    def layer(g, x):
        x = g.unary("RELU", x)
        return g.unary(kind, g.binary("ADD", x, g.constant([g.real_range(x)[1] / 8], x.dtype)))

    return layer


for _make, _kinds, _types, _weight in (
    (_pool, "MAX_POOL_2D AVERAGE_POOL_2D", ALL, 3),
    (_reduction, "MEAN", ALL, 3),
    (_reduction, "SUM REDUCE_MAX REDUCE_MIN", ALL, 1),
    (_resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", ALL, 2),
    (_binary, "ADD", ALL, 7),
    (_binary, "SUB MUL", ALL, 4),
    (_binary, "MAXIMUM MINIMUM", ALL, 1),
    (_binary, "SQUARED_DIFFERENCE", SIGNED, 1),
    (_unary, "LOGISTIC TANH RELU RELU6", ALL, 1.5),
    (_unary, "HARD_SWISH GELU RELU_0_TO_1 RELU_N1_TO_1", BYTES, 0.7),
    (_unary, "ABS EXP NEG", SIGNED, 0.7),
    (_unary, "ELU", ("int8",), 0.5),
    (_of_positive, "LOG RSQRT", SIGNED, 0.5),
):
    for _kind in _kinds.split():
        _layer(OPERATORS, _types, _weight, _kind.lower())(_make(_kind))


@_layer(OPERATORS)
def leaky_relu(g, x):
    return g.leaky_relu(x, g.pick([0.01, 0.1, 0.25, 1.5, -0.5]), g.pick([None, x]))


@_layer(OPERATORS)
def prelu(g, x):
    slopes = g.rng.uniform(*g.pick([(0, 0.5), (-1, 2)]), g.pick([(1,), x.shape[-1:], x.shape[1:] or (1,)]))
    return g.prelu(x, g.constant(slopes, "int8" if x.dtype == np.int16 else x.dtype))


@_layer(OPERATORS, weight=2)
def softmax(g, x):
    return g.softmax(x, g.pick([1.0, 1.0, 0.3, 2.5])) if x.shape[-1] <= 500 else None


@_layer(OPERATORS, weight=3)
def quantize(g, x):
    return g.quantize(x, g.pick({"int8": ALL, "uint8": BYTES, "int16": SIGNED}[x.dtype.name]))


@_layer(OPERATORS, BYTES)
def arg_max(g, x):
    return g.arg(g.pick(["ARG_MAX"] * 3 + ["ARG_MIN"]), x, g.pick([-1, g.axis(x)]), g.pick(["int32", "int64"]))


@_layer(OPERATORS)
def divide(g, x):
    divisors = g.rng.uniform(0.5, 2, g.pick([(1,), x.shape[-1:], x.shape])) * g.pick([1, -1])
    divisors = g.constant(divisors, x.dtype)
    if (divisors.data == divisors.zero_points[0]).any():
        return None
    # With coarser output steps the kernels shift by more than 31 bits, which is undefined.
    scale = x.scales[0] / divisors.scales[0] / (g.random.uniform(130, 200) * (256 if x.dtype == np.int16 else 1))
    return g.binary("DIV", x, divisors, quantisation=(scale, x.zero_points[0]))


def _comparison(g, x):
    kind = g.pick(["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"])
    return g.binary(kind, x, g.partner(x, g.pick([x.shape, x.shape[-1:], (1,)]), g.chance(0.5)))


@_layer(OPERATORS, BYTES)
def logic(g, x):
    mask = g.binary(g.pick(["LOGICAL_AND", "LOGICAL_OR"]), _comparison(g, x), _comparison(g, x))
    if g.chance(0.5):
        return g.logical_not(mask)
    return g.reduce(g.pick(["REDUCE_ALL", "REDUCE_ANY"]), mask, [g.axis(x)], g.chance(0.5))


@_layer(OPERATORS, BYTES)
def select(g, x):
    return g.select(g.pick(["SELECT", "SELECT_V2"]), _comparison(g, x), x, g.partner(x, x.shape, True))


@_layer(OPERATORS)
def integer_arithmetic(g, x):
    wide = g.cast(x, "int32")
    operand = g.constant(g.rng.integers(1, 50, x.shape[-1:]) * g.pick([1, -1]), "int32")
    return g.cast(g.binary(g.pick(["ADD", "SUB", "MUL", "DIV", "MAXIMUM"]), wide, operand), g.pick([*ALL, "int32"]))


@_layer(OPERATORS, BYTES, weight=0.5)
def look_up_rows(g, x):
    table = g.partner(x, (x.shape[-1], g.between(1, 20)))
    return g.gather(table, g.arg("ARG_MAX", x), 0)


@_layer(OPERATORS, BYTES, weight=0.5)
def scatter(g, x):
    x = g.with_rank(x, 2)
    count = x.shape[0] + g.between(0, 3)
    return g.scatter(x, g.random.sample(range(count), x.shape[0]), count) if count <= 24 else None


@_layer(OPERATORS)
def float_function(g, x):
    return g.quantize(g.unary(g.pick(["SIN", "COS", "SQUARE", "ABS", "NEG"]), g.dequantize(x)), x.dtype)


@_layer(OPERATORS, weight=4)
def cpu_island(g, x):
    if x.dtype == np.int8 and len(x.shape) <= 4 and g.chance(0.6):
        return g.l2_normalise(x)
    real = g.dequantize(x)
    other = g.dequantize(g.partner(x, x.shape))
    return g.quantize(g.binary(g.pick(["ADD", "MUL"]), real, other), x.dtype)


# Random graphs leave it out, since it becomes the same nodes as `look_up_rows` does.
@_layer(OPERATORS, BYTES, weight=0)
def embedding(g, x):
    x = g.with_rank(x, 2)
    table = g.partner(x, (x.shape[1], *g.pick([(), (), (2,)]), g.between(1, 20)))
    return g.embedding(table, g.arg("ARG_MAX", x))


LAYERS = {**VIEWS, **OPERATORS}
# The layers that cascades are made of.
_STREAMING = [LAYERS[name] for name in "conv conv conv depthwise depthwise add add sub mul max_pool_2d".split()]


def random_graph(seed, generator=Generator):
    """A few layers with forks and joins. A third are tall chains, which cascade."""
    g = generator(seed)
    tall = g.chance(0.35)
    last = g.start(g.pick(["int8"] * 5 + ["uint8", "int16", "int16"]), tall)
    layers, weights = list(LAYERS.values()), [weight for _, _, weight in LAYERS.values()]
    wanted = g.between(2, 8)
    while wanted > 0:
        layer = g.pick(_STREAMING) if tall and g.chance(0.7) else g.random.choices(layers, weights)[0]
        if (result := g.apply(layer, g.results[-1] if g.chance(0.8) else g.pick(g.results))) is not None:
            last, wanted = result, wanted - 1
    return g.finish_with(last, *(t for t in g.results[1:] if g.chance(0.08)))


def chain(names, seed):
    """The named layers in a row, or None if no input was found that suits them."""
    g = Generator(seed)
    for _ in range(20):
        g.operators, g.inputs, g.results, g.ends = [], [], [], []
        x = g.start(g.pick(["int8"] * 3 + ["uint8", "int16"]))
        for name in names:
            x = g.apply(LAYERS[name], x) if x is not None and x.shape and (x.scales or name in VIEWS) else None
        if x is not None:
            return g.finish_with(x)
    return None


def random_settings(seed, npus=NPUS):
    """Keyword arguments for markeb.compile."""
    choose = random.Random(f"settings {seed}")
    npu = choose.choice(npus)
    mode = choose.choice(["Shared_Sram", "Shared_Sram", "Sram_Only", "Dedicated_Sram"])
    settings = {**memory_settings(npu, mode), "optimise": choose.choice(["Size", "Performance"])}
    if choose.random() < 0.35:
        settings.update(arena_cache_size=int(2 ** choose.uniform(7, 15)), allow_over_budget=True)
    if choose.random() < 0.35:
        settings["force_stripe_rows"] = choose.choice([1, 1, 2, 3, 4, 5, 8])
    for switch in ("disable_overlap", "disable_cascading", "disable_deep_prefetch", "disable_chaining"):
        if choose.random() < 0.04:
            settings[switch] = True
    if choose.random() < 0.05:
        settings["fully_connected_rounding"] = "litert"
    return settings
