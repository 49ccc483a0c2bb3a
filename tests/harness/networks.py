"""Small networks of the families that users bring, each of which is hard on memory in its own way."""

import numpy as np

from tests.harness.builder import Builder

NETWORKS = {}


def _network(function):
    NETWORKS[function.__name__] = function
    return function


def make(name):
    b = Builder()
    return b.finish(NETWORKS[name](b))


def _joined(b, parts, axis=3):
    """A concatenation needs one quantisation."""
    return b.concat([parts[0], *(b.quantize(part, quantisation=parts[0]) for part in parts[1:])], axis)


def _doubled(b, x, factor=2):
    return b.resize("RESIZE_NEAREST_NEIGHBOR", x, (factor * x.shape[1], factor * x.shape[2]))


def _classified(b, x):
    return b.softmax(b.fully_connected(b.reduce("MEAN", x, (1, 2)), 10))


@_network
def unet(b):
    x, skips = b.input((1, 64, 64, 3)), []
    for depth in (16, 32):
        skips.append(b.conv(b.conv(x, depth, (3, 3)), depth, (3, 3)))
        x = b.pool("MAX_POOL_2D", skips[-1])
    x = b.conv(x, 48, (3, 3))
    for skip in reversed(skips):
        x = b.conv(_joined(b, [skip, b.conv(_doubled(b, x), skip.shape[3])]), skip.shape[3], (3, 3))
    return b.conv(x, 2)


@_network
def densenet(b):
    x = b.conv(b.input((1, 48, 48, 3)), 16, (3, 3))
    for _ in range(2):
        for _ in range(3):
            x = _joined(b, [x, b.conv(b.conv(b.unary("RELU", x), 32), 16, (3, 3))])
        x = b.pool("AVERAGE_POOL_2D", b.conv(x, x.shape[3] // 2))
    return _classified(b, x)


@_network
def inception(b):
    x = b.conv(b.input((1, 64, 64, 3)), 32, (3, 3), (2, 2))
    for _ in range(2):
        pooled = b.pool("MAX_POOL_2D", x, (3, 3), (1, 1), "SAME")
        wide = [b.conv(b.conv(x, 16), 32, (size, size)) for size in (3, 5)]
        x = _joined(b, [b.conv(x, 16), *wide, b.conv(pooled, 16)])
    return _classified(b, x)


@_network
def hrnet(b):
    fine = b.conv(b.input((1, 64, 48, 3)), 16, (3, 3))
    coarse = b.conv(fine, 32, (3, 3), (2, 2))
    for _ in range(2):
        fine, coarse = (b.binary("ADD", x, b.conv(x, x.shape[3], (3, 3))) for x in (fine, coarse))
        up, down = _doubled(b, b.conv(coarse, 16)), b.conv(fine, 32, (3, 3), (2, 2))
        fine, coarse = b.binary("ADD", fine, up), b.binary("ADD", coarse, down)
    return b.conv(_joined(b, [fine, _doubled(b, coarse)]), 4)


@_network
def conv1d(b):
    """As Keras writes it: each layer between two reshapes."""
    x = b.input((1, 6000, 1))
    for depth in (16, 16, 32, 32):
        y = b.conv(b.conv(b.expand_dims(x, 1), depth, (1, 5)), depth, (1, 3), activation="RELU")
        x = b.squeeze(b.pool("MAX_POOL_2D", y, (1, 3), (1, 3)), [1])
    return b.fully_connected(b.reduce("MEAN", x, (1,)), 4)


@_network
def wide_spectrogram(b):
    x = b.conv(b.input((1, 6, 400, 1)), 24, (3, 3))
    return b.conv(b.conv(b.pad(x, [(0, 0), (1, 0), (2, 1), (0, 0)]), 24, (2, 4), padding="VALID"), 1, (3, 3))


@_network
def transformer(b):
    tokens, heads, depth = 96, 4, 8
    x = b.input((1, tokens, heads * depth))

    def project():
        y = b.reshape(b.fully_connected(x, heads * depth, keep_dims=True), (1, tokens, heads, depth))
        return b.transpose(y, (0, 2, 1, 3))

    attended = b.matmul(b.softmax(b.matmul(project(), project(), adjoint_b=True)), project())
    x = b.binary("ADD", x, b.reshape(b.transpose(attended, (0, 2, 1, 3)), x.shape))
    hidden = b.unary("GELU", b.fully_connected(x, 4 * x.shape[2], keep_dims=True))
    return b.binary("ADD", x, b.fully_connected(hidden, x.shape[2], keep_dims=True))


@_network
def detector(b):
    """Each scale's scores are transposed, joined, and only then turned into a box."""
    x, scales = b.input((1, 32, 32, 4)), []
    for stride in (1, 2, 2):
        x = b.conv(x, 8, (3, 3), (stride, stride))
        scales.append(b.reshape(b.transpose(b.conv(x, 48), (0, 3, 1, 2)), (1, 48, x.shape[1] * x.shape[2])))
    joined = _joined(b, scales, 2)
    bins = b.transpose(b.reshape(joined, (1, 3, 16, joined.shape[2])), (0, 1, 3, 2))
    return b.conv(b.softmax(bins), 1)


@_network
def squeeze_excite(b):
    x = b.depthwise(b.conv(b.input((1, 32, 32, 8)), 96))
    gate = b.unary("LOGISTIC", b.conv(b.conv(b.reduce("MEAN", x, (1, 2), keep_dims=True), 8), 96))
    return b.conv(b.binary("MUL", x, gate), 8)


@_network
def global_mean(b):
    """No stride shrinks the map before it is pooled."""
    return _classified(b, b.conv(b.conv(b.input((1, 61, 50, 1)), 32, (3, 3)), 32, (3, 3)))


@_network
def float_island(b):
    """A float DIV of two maps and a PRELU stay on the CPU."""
    x = b.input((1, 40, 40, 2))
    top, bottom = b.dequantize(b.conv(x, 12)), b.dequantize(b.unary("LOGISTIC", b.conv(x, 12)))
    ratio = b.binary("DIV", top, b.binary("ADD", bottom, b.constant([0.5], "float32")))
    return b.conv(b.quantize(b.prelu(ratio, b.constant(np.linspace(0.1, 0.9, 12), "float32")), "int8"), 2)


@_network
def lstm(b):
    return b.fully_connected(b.lstm(b.input((1, 10, 24)), 96), 4)
