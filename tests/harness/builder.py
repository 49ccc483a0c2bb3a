"""Builds small quantised models, one call for each operator.

    b = Builder(seed=1)
    x = b.input((1, 8, 8, 3), "int8")
    model = b.finish(b.softmax(b.conv(x, 16, kernel=(3, 3)))).to_bytes()

Each tensor carries a small sample of the real values that it will hold. An operator works out its result's sample and
takes its quantisation from that, so values keep varying through a deep graph without anything being run.
"""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.harness.graph import Graph, Operator, Tensor

_SAMPLE_SIZE = 128
ACTIVATIONS = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU_N1_TO_1": (-1, 1), "RELU6": (0, 6)}

# What each function of one value does to a sample, near enough to calibrate.
UNARY = {
    "ABS": np.abs,
    "COS": np.cos,
    "ELU": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "EXP": lambda x: np.exp(np.minimum(x, 8)),
    "GELU": lambda x: x * (1 + np.tanh(0.85 * x)) / 2,
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LOG": lambda x: np.log(np.maximum(x, 0.02)),
    "LOGISTIC": lambda x: (1 + np.tanh(x / 2)) / 2,
    "NEG": np.negative,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "RSQRT": lambda x: np.maximum(x, 0.05) ** -0.5,
    "SIN": np.sin,
    "SQRT": lambda x: np.sqrt(np.abs(x)),
    "SQUARE": np.square,
    "TANH": np.tanh,
}
_ARITHMETIC = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": lambda a, b: a / np.where(abs(b) < 0.05, 0.05, b),
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) ** 2,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
}
_REDUCTIONS = {"MEAN": np.mean, "SUM": np.sum, "REDUCE_MAX": np.max, "REDUCE_MIN": np.min}


def _activation(name):
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, name)}


def _window(stride, padding):
    return {"strideH": stride[0], "strideW": stride[1], "padding": getattr(schema.Padding, padding)}


def _windows(x, kernel, stride, padding, dilation=(1, 1)):
    """The batch, height and width of a windowed operator's result."""
    axes = zip(x.shape[1:3], kernel, stride, dilation, strict=True)
    return (x.shape[0], *(-(-(n - (k - 1) * d * (padding == "VALID")) // s) for n, k, s, d in axes))


def _replaced(shape, axis, *sizes):
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _unit_quantisation(dtype, signed=False):
    """What the kernels demand of a result from 0 to 1, or from -1 to 1."""
    if dtype == np.int16:
        return 2**-15, 0
    return (2**-7, np.iinfo(dtype).min + 128) if signed else (2**-8, np.iinfo(dtype).min)


class Builder:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.operators = []
        self.inputs = []
        self.samples = {}

    def finish(self, *outputs):
        return Graph(list(self.operators), list(self.inputs), list(outputs))

    # Tensors.

    def tensor(self, shape, dtype, sample, quantisation=None):
        """`quantisation` is (scale, zero point), a tensor to copy it from, or None to fit it to the sample."""
        tensor = Tensor(tuple(int(n) for n in shape), np.dtype(dtype))
        sample = np.resize(np.asarray(sample, float), _SAMPLE_SIZE)
        if isinstance(quantisation, Tensor):
            tensor.scales, tensor.zero_points = quantisation.scales, quantisation.zero_points
        elif quantisation or (tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= 2):
            scale, zero_point = quantisation or self._calibrate(tensor.dtype, sample)
            tensor.scales, tensor.zero_points = (float(np.float32(scale)),), (int(zero_point),)
        self.samples[tensor] = np.clip(sample, *self.real_range(tensor)) if tensor.scales else sample
        return tensor

    def _calibrate(self, dtype, sample):
        margin = self.rng.uniform(0.85, 1.25)
        low, high = min(sample.min(), 0) * margin, max(sample.max(), 0.01) * margin
        if dtype == np.int16:
            scale = max(-low, high) / 32767
            return (2 ** math.ceil(math.log2(scale)) if self.rng.random() < 0.15 else scale), 0
        scale = (high - low) / 255
        if self.rng.random() < 0.1:
            scale = 2 ** math.ceil(math.log2(scale))  # Powers of two make ties common.
        return scale, np.iinfo(dtype).min + min(round(-low / scale), 255)

    @staticmethod
    def real_range(tensor):
        limits = np.iinfo(tensor.dtype)
        return [(limit - tensor.zero_points[0]) * tensor.scales[0] for limit in (limits.min, limits.max)]

    def input(self, shape, dtype="int8", low=-1.0, high=1.0, quantisation=None):
        tensor = self.tensor(shape, dtype, self.rng.uniform(low, high, _SAMPLE_SIZE), quantisation)
        if tensor.scales:
            self.samples[tensor] = self.rng.uniform(*self.real_range(tensor), _SAMPLE_SIZE)
        self.inputs.append(tensor)
        return tensor

    def constant(self, values, dtype, quantisation=None):
        """Real `values`, quantised."""
        values = np.asarray(values)
        tensor = self.tensor(values.shape, dtype, self.rng.choice(values.ravel(), _SAMPLE_SIZE), quantisation)
        if tensor.scales:
            limits = np.iinfo(dtype)
            values = np.clip(np.round(values / tensor.scales[0]) + tensor.zero_points[0], limits.min, limits.max)
        tensor.data = np.asarray(values).astype(dtype)
        return tensor

    @staticmethod
    def integers(values, dtype="int32"):
        data = np.array(values, dtype)
        return Tensor(data.shape, data.dtype, data=data)

    def _draw(self, x, count):
        return self.samples[x][self.rng.integers(_SAMPLE_SIZE, size=(_SAMPLE_SIZE, count))]

    def add_operator(self, kind, inputs, output, options=None):
        self.operators.append(Operator(kind, list(inputs), output if isinstance(output, list) else [output], options))
        return output

    def _like(self, x, shape):
        return self.tensor(shape, x.dtype, self.samples[x], x)

    def _move(self, kind, x, shape, *parameters, options=None):
        return self.add_operator(kind, [x, *map(self.integers, parameters)], self._like(x, shape), options)

    # Weighted sums.

    def _weights(self, x, shape, axis, fan_in, style):
        """`style` is "dense", "pruned", "2:4" or "few"; `axis` is that of the scales, or None for one scale."""
        levels = self.rng.normal(0, 45, shape)
        if style == "few":
            levels = self.rng.choice(self.rng.normal(0, 60, self.rng.choice([3, 12])), shape)
        elif style != "dense":
            levels *= self.rng.random(shape) < 0.4 if style == "pruned" else np.arange(shape[-1]) % 2 == 0
        levels = np.clip(np.round(levels), -127, 127)
        unsigned = x.dtype == np.uint8
        count = 1 if axis is None or unsigned else shape[axis]
        scales = np.float32(self.rng.uniform(0.5, 1.5, count) / (45 * math.sqrt(fan_in)))
        zero_point = int(self.rng.integers(90, 170)) if unsigned else 0
        data = np.clip(levels + zero_point, 0, 255).astype(np.uint8) if unsigned else levels.astype(np.int8)
        return Tensor(shape, data.dtype, tuple(scales.tolist()), (zero_point,) * count, axis if count > 1 else 0, data)

    def _bias(self, x, weights, depth, dtype=None):
        scales = np.float32(np.array(weights.scales) * x.scales[0])
        data = np.round(self.rng.normal(0, 0.3 * self._rms(x), depth) / scales)
        data = data.astype(dtype or ("int64" if x.dtype == np.int16 else "int32"))
        return Tensor((depth,), data.dtype, tuple(scales.tolist()), (0,) * len(scales), data=data)

    def _rms(self, x):
        return max(float(np.sqrt(np.mean(self.samples[x] ** 2))), x.scales[0])

    def _sum(self, x, shape, activation):
        sample = self.rng.normal(0, self._rms(x), _SAMPLE_SIZE)
        low, high = ACTIVATIONS[activation]
        # Sometimes the range is wider than the activation's, so that its clamp matters.
        return self.tensor(shape, x.dtype, np.clip(sample, low, high) if self.rng.random() < 0.6 else sample)

    def conv(self, x, depth, kernel=(1, 1), stride=(1, 1), dilation=(1, 1), padding="SAME", **extra):
        """`extra` may hold activation, groups, style, per_channel and bias_type."""
        activation, inner = extra.get("activation", "NONE"), x.shape[3] // extra.get("groups", 1)
        axis = 0 if extra.get("per_channel", True) else None
        weights = self._weights(
            x, (depth, *kernel, inner), axis, math.prod(kernel) * inner, extra.get("style", "dense")
        )
        options = schema.Conv2DOptionsT(**_window(stride, padding), **_activation(activation))
        options.dilationHFactor, options.dilationWFactor = dilation
        bias = self._bias(x, weights, depth, extra.get("bias_type"))
        if x.dtype == np.int16:
            options.quantizedBiasType = getattr(schema.TensorType, bias.dtype.name.upper())
        result = self._sum(x, (*_windows(x, kernel, stride, padding, dilation), depth), activation)
        return self.add_operator("CONV_2D", [x, weights, bias], result, options)

    def depthwise(self, x, kernel=(3, 3), stride=(1, 1), dilation=(1, 1), padding="SAME", **extra):
        """`extra` may hold activation, multiplier, style and per_channel."""
        activation, multiplier = extra.get("activation", "NONE"), extra.get("multiplier", 1)
        depth, axis = x.shape[3] * multiplier, 3 if extra.get("per_channel", True) else None
        weights = self._weights(x, (1, *kernel, depth), axis, math.prod(kernel), extra.get("style", "dense"))
        options = schema.DepthwiseConv2DOptionsT(**_window(stride, padding), **_activation(activation))
        options.dilationHFactor, options.dilationWFactor, options.depthMultiplier = *dilation, multiplier
        result = self._sum(x, (*_windows(x, kernel, stride, padding, dilation), depth), activation)
        return self.add_operator("DEPTHWISE_CONV_2D", [x, weights, self._bias(x, weights, depth)], result, options)

    def transpose_conv(self, x, depth, kernel=(3, 3), stride=(2, 2), padding="SAME", activation="NONE", bias=True):
        axes = zip(x.shape[1:3], kernel, stride, strict=True)
        shape = (x.shape[0], *(n * s + max(k - s, 0) * (padding == "VALID") for n, k, s in axes), depth)
        fan_in = x.shape[3] * max(1, math.prod(kernel) / math.prod(stride))
        weights = self._weights(x, (depth, *kernel, x.shape[3]), 0, fan_in, "dense")
        inputs = [self.integers(shape), weights, x] + [self._bias(x, weights, depth)] * bias
        options = schema.TransposeConvOptionsT(**_window(stride, padding), **_activation(activation))
        return self.add_operator("TRANSPOSE_CONV", inputs, self._sum(x, shape, activation), options)

    def fully_connected(self, x, depth, activation="NONE", keep_dims=False, bias=True, **extra):
        """`extra` may hold style and per_channel."""
        inner, axis = x.shape[-1], 0 if extra.get("per_channel") else None
        weights = self._weights(x, (depth, inner), axis, inner, extra.get("style", "dense"))
        result = self._sum(x, (*x.shape[:-1], depth) if keep_dims else (x.size // inner, depth), activation)
        options = schema.FullyConnectedOptionsT(keepNumDims=keep_dims, **_activation(activation))
        inputs = [x, weights, self._bias(x, weights, depth) if bias else None]
        return self.add_operator("FULLY_CONNECTED", inputs, result, options)

    def matmul(self, a, b, adjoint_a=False, adjoint_b=False):
        inner = a.shape[-1 - adjoint_a]
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2 + adjoint_a], b.shape[-1 - adjoint_b])
        result = self.tensor(shape, a.dtype, (self._draw(a, inner) * self._draw(b, inner)).sum(1))
        return self.add_operator("BATCH_MATMUL", [a, b], result, schema.BatchMatMulOptionsT(adjoint_a, adjoint_b))

    def lstm(self, x, units, time_major=False, cell_clip=0.0):
        """int8, with an int16 cell."""
        batch = x.shape[int(time_major)]
        result = self.tensor((*x.shape[:2], units), x.dtype, np.linspace(-0.7, 0.7, _SAMPLE_SIZE))
        hidden, cell = self._like(result, (batch, units)), self.tensor((batch, units), "int16", [0], (2**-11, 0))
        hidden.variable = cell.variable = True
        forward = [
            self._weights(x, (units, x.shape[2]), None, x.shape[2] * self._rms(x) ** 2, "dense") for _ in range(4)
        ]
        recurrent = [self._weights(x, (units, units), None, units / 4, "dense") for _ in range(4)]
        biases = [self._bias(x, weights, units) for weights in forward]
        inputs = [x, *forward, *recurrent, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4]
        options = schema.UnidirectionalSequenceLSTMOptionsT(**_activation("TANH"))
        options.cellClip, options.timeMajor = cell_clip, time_major
        self.add_operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, result, options)
        self.operators[-1].intermediates = [Tensor((0,), np.dtype("float32")) for _ in range(4)]
        self.operators[-1].intermediates.append(self._like(result, (0,)))
        return result

    # Pools, reductions and resizes.

    def pool(self, kind, x, kernel=(2, 2), stride=(2, 2), padding="VALID", activation="NONE"):
        sample = (np.max if kind == "MAX_POOL_2D" else np.mean)(self._draw(x, min(math.prod(kernel), 16)), axis=1)
        result = self.tensor((*_windows(x, kernel, stride, padding), x.shape[3]), x.dtype, sample, x)
        options = schema.Pool2DOptionsT(**_window(stride, padding), **_activation(activation))
        options.filterHeight, options.filterWidth = kernel
        return self.add_operator(kind, [x], result, options)

    def reduce(self, kind, x, axes, keep_dims=False, rescale=True):
        reduced = {axis % len(x.shape) for axis in axes}
        shape = [1 if i in reduced else n for i, n in enumerate(x.shape) if keep_dims or i not in reduced]
        count = math.prod(x.shape[axis] for axis in reduced)
        sample = _REDUCTIONS.get(kind, np.max)(self._draw(x, min(count, 64)), axis=1)
        sample *= max(1, count / 64) if kind == "SUM" else 1
        result = self.tensor(shape, x.dtype, sample, None if rescale and kind in ("MEAN", "SUM") else x)
        return self.add_operator(kind, [x, self.integers(axes)], result, schema.ReducerOptionsT(keep_dims))

    def arg(self, kind, x, axis=-1, dtype="int32"):
        options = (schema.ArgMaxOptionsT if kind == "ARG_MAX" else schema.ArgMinOptionsT)()
        options.outputType = getattr(schema.TensorType, dtype.upper())
        result = self.tensor(_replaced(x.shape, axis), dtype, np.arange(x.shape[axis]))
        return self.add_operator(kind, [x, self.integers(axis)], result, options)

    def softmax(self, x, beta=1.0, dtype=None):
        dtype = np.dtype(dtype or x.dtype)
        quantisation = (2**-16, -32768) if dtype != x.dtype else _unit_quantisation(dtype)
        powers = np.exp(beta * (self._draw(x, min(x.shape[-1], 64)) - self.samples[x].max())) + 1e-30
        result = self.tensor(x.shape, dtype, powers[:, 0] / powers.sum(1), quantisation)
        return self.add_operator("SOFTMAX", [x], result, schema.SoftmaxOptionsT(beta))

    def resize(self, kind, x, size, align_corners=False, half_pixel=False):
        options = (schema.ResizeBilinearOptionsT if "BILINEAR" in kind else schema.ResizeNearestNeighborOptionsT)()
        options.alignCorners, options.halfPixelCenters = align_corners, half_pixel
        return self._move(kind, x, (x.shape[0], *size, x.shape[3]), size, options=options)

    # Elementwise.

    def unary(self, kind, x, quantisation=None):
        if kind in ("LOGISTIC", "TANH") and x.scales:
            quantisation = _unit_quantisation(x.dtype, signed=kind == "TANH")
        result = self.tensor(x.shape, x.dtype, UNARY[kind](self.samples[x]), quantisation)
        options = schema.GeluOptionsT(bool(self.rng.integers(2))) if kind == "GELU" else None
        return self.add_operator(kind, [x], result, options)

    def leaky_relu(self, x, alpha=0.1, quantisation=None):
        sample = self.samples[x] * np.where(self.samples[x] < 0, alpha, 1)
        result = self.tensor(x.shape, x.dtype, sample, quantisation)
        return self.add_operator("LEAKY_RELU", [x], result, schema.LeakyReluOptionsT(alpha))

    def prelu(self, x, slopes):
        sample = self.samples[x] * np.where(self.samples[x] < 0, self.samples[slopes], 1)
        return self.add_operator("PRELU", [x, slopes], self.tensor(x.shape, x.dtype, sample))

    def binary(self, kind, a, b, activation="NONE", quantisation=None):
        """Arithmetic, a comparison or logic."""
        shape = np.broadcast_shapes(a.shape, b.shape)
        if kind not in _ARITHMETIC:
            return self.add_operator(kind, [a, b], self.tensor(shape, bool, [0, 1]))
        sample = _ARITHMETIC[kind](self.samples[a], self.samples[b] if a is b else self._draw(b, 1)[:, 0])
        result = self.tensor(shape, a.dtype, sample, a if kind in ("MAXIMUM", "MINIMUM") else quantisation)
        fuses = kind in ("ADD", "SUB", "MUL", "DIV")
        options = getattr(schema, f"{kind.title()}OptionsT")(**_activation(activation)) if fuses else None
        if kind in ("ADD", "SUB"):
            options.potScaleInt16 = False
        return self.add_operator(kind, [a, b], result, options)

    def logical_not(self, x):
        return self._move("LOGICAL_NOT", x, x.shape)

    def select(self, kind, condition, a, b):
        return self.add_operator(kind, [condition, a, b], self._like(a, np.broadcast_shapes(a.shape, b.shape)))

    def quantize(self, x, dtype=None, quantisation=None):
        return self.add_operator("QUANTIZE", [x], self.tensor(x.shape, dtype or x.dtype, self.samples[x], quantisation))

    def dequantize(self, x):
        return self.add_operator("DEQUANTIZE", [x], self.tensor(x.shape, "float32", self.samples[x]))

    def cast(self, x, dtype):
        quantisation = (1.0, 0) if np.dtype(dtype).kind in "iu" and np.dtype(dtype).itemsize <= 2 else None
        sample = self.samples[x] / x.scales[0] + x.zero_points[0] if x.scales else self.samples[x]
        return self.add_operator("CAST", [x], self.tensor(x.shape, dtype, sample, quantisation))

    def l2_normalise(self, x):
        """Stays on the CPU."""
        sample = self.samples[x] / (self._rms(x) * math.sqrt(x.shape[-1]))
        result = self.tensor(x.shape, x.dtype, sample, _unit_quantisation(x.dtype, signed=True))
        return self.add_operator("L2_NORMALIZATION", [x], result, schema.L2NormOptionsT())

    # Moving data.

    def reshape(self, x, shape):
        return self._move("RESHAPE", x, shape, shape)

    def expand_dims(self, x, axis):
        return self._move("EXPAND_DIMS", x, np.expand_dims(np.empty(x.shape, bool), axis).shape, axis)

    def squeeze(self, x, axes):
        shape = np.empty(x.shape, bool).squeeze(tuple(axes)).shape
        return self._move("SQUEEZE", x, shape, options=schema.SqueezeOptionsT(list(axes)))

    def transpose(self, x, order):
        return self._move("TRANSPOSE", x, [x.shape[axis] for axis in order], order)

    def reverse(self, x, axis):
        return self._move("REVERSE_V2", x, x.shape, [axis])

    def slice(self, x, begin, size):
        return self._move("SLICE", x, size, begin, size)

    def strided_slice(self, x, key):
        """`key` has a slice or an index for each axis."""
        ranges = [k if isinstance(k, slice) else slice(k, k + 1) for k in key]

        def mask(flags):
            return sum(flag << axis for axis, flag in enumerate(flags))

        options = schema.StridedSliceOptionsT(
            mask(r.start is None for r in ranges), mask(r.stop is None for r in ranges)
        )
        options.shrinkAxisMask = mask(not isinstance(k, slice) for k in key)
        bounds = zip(*((r.start or 0, r.stop or 0, r.step or 1) for r in ranges), strict=True)
        return self._move("STRIDED_SLICE", x, np.empty(x.shape, bool)[tuple(key)].shape, *bounds, options=options)

    def split(self, x, axis, sizes):
        """Returns the parts."""
        parts = [self._like(x, _replaced(x.shape, axis, size)) for size in sizes]
        if len(set(sizes)) == 1:
            return self.add_operator("SPLIT", [self.integers(axis), x], parts, schema.SplitOptionsT(len(sizes)))
        inputs = [x, self.integers(sizes), self.integers(axis)]
        return self.add_operator("SPLIT_V", inputs, parts, schema.SplitVOptionsT(len(sizes)))

    def unpack(self, x, axis):
        parts = [self._like(x, _replaced(x.shape, axis)) for _ in range(x.shape[axis])]
        return self.add_operator("UNPACK", [x], parts, schema.UnpackOptionsT(len(parts), axis))

    def concat(self, parts, axis):
        result = self._like(parts[0], _replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts)))
        return self.add_operator("CONCATENATION", parts, result, schema.ConcatenationOptionsT(axis))

    def pack(self, parts, axis):
        result = self._like(parts[0], np.stack([np.empty(parts[0].shape, bool)] * len(parts), axis).shape)
        return self.add_operator("PACK", parts, result, schema.PackOptionsT(len(parts), axis))

    def pad(self, x, amounts, value=None, mirror=None):
        """`mirror` is "REFLECT" or "SYMMETRIC"."""
        shape = [n + before + after for n, (before, after) in zip(x.shape, amounts, strict=True)]
        if mirror:
            options = schema.MirrorPadOptionsT(getattr(schema.MirrorPadMode, mirror))
            return self._move("MIRROR_PAD", x, shape, amounts, options=options)
        if value is None:
            return self._move("PAD", x, shape, amounts)
        inputs = [x, self.integers(amounts), self.constant([value], x.dtype, x)]
        return self.add_operator("PADV2", inputs, self._like(x, shape))

    def tile(self, x, multiples):
        return self._move("TILE", x, np.multiply(x.shape, multiples), multiples)

    def gather(self, x, indices, axis):
        """`indices` is a tensor."""
        result = self._like(x, _replaced(x.shape, axis, *indices.shape))
        return self.add_operator("GATHER", [x, indices], result, schema.GatherOptionsT(axis))

    def gather_nd(self, x, indices):
        *outer, depth = np.shape(indices)
        return self._move("GATHER_ND", x, (*outer, *x.shape[depth:]), indices)

    def embedding(self, table, indices):
        """`indices` is a tensor."""
        return self.add_operator(
            "EMBEDDING_LOOKUP", [indices, table], self._like(table, indices.shape + table.shape[1:])
        )

    def scatter(self, x, rows, row_count):
        """Row i of `x` becomes row rows[i] of a tensor of zeros."""
        shape = (row_count, *x.shape[1:])
        inputs = [self.integers([[row] for row in rows]), x, self.integers(shape)]
        return self.add_operator("SCATTER_ND", inputs, self._like(x, shape))

    def depth_to_space(self, x, block):
        n, h, w, c = x.shape
        shape = n, h * block, w * block, c // block**2
        return self._move("DEPTH_TO_SPACE", x, shape, options=schema.DepthToSpaceOptionsT(block))

    def space_to_depth(self, x, block):
        n, h, w, c = x.shape
        shape = n, h // block, w // block, c * block**2
        return self._move("SPACE_TO_DEPTH", x, shape, options=schema.SpaceToDepthOptionsT(block))

    def space_to_batch(self, x, block, amounts):
        sizes = [(n + sum(pair)) // block for n, pair in zip(x.shape[1:3], amounts, strict=True)]
        return self._move("SPACE_TO_BATCH_ND", x, (x.shape[0] * block**2, *sizes, x.shape[3]), [block] * 2, amounts)

    def batch_to_space(self, x, block, crops):
        sizes = [n * block - sum(pair) for n, pair in zip(x.shape[1:3], crops, strict=True)]
        return self._move("BATCH_TO_SPACE_ND", x, (x.shape[0] // block**2, *sizes, x.shape[3]), [block] * 2, crops)
