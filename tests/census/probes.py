"""Small graphs that put each kind of operation beside each kind of view, and inside a cascade.

Real models have few of these combinations. Compiled by both compilers, they show which ones Vela writes too.
"""

from collections.abc import Callable, Iterator

import numpy as np

from tests.harness.builder import Builder
from tests.harness.graph import Graph, Tensor

Layer = Callable[[Builder, Tensor], Tensor]

LAYERS: dict[str, Layer] = {
    "convolution": lambda b, x: b.conv(x, x.shape[3], (3, 3)),
    "depthwise": lambda b, x: b.depthwise(x),
    "max pool": lambda b, x: b.pool("MAX_POOL_2D", x, (3, 3), (1, 1), "SAME"),
    "average pool": lambda b, x: b.pool("AVERAGE_POOL_2D", x, (3, 3), (1, 1), "SAME"),
    "halving pool": lambda b, x: b.pool("MAX_POOL_2D", x),
    "table": lambda b, x: b.unary("TANH", x),
    "add": lambda b, x: b.binary("ADD", x, x),
    "gate": lambda b, x: b.binary("MUL", b.reduce("MEAN", x, (1, 2), keep_dims=True), x),
    "nearest": lambda b, x: b.resize("RESIZE_NEAREST_NEIGHBOR", x, (2 * x.shape[1], 2 * x.shape[2])),
    "bilinear": lambda b, x: b.resize("RESIZE_BILINEAR", x, (2 * x.shape[1], 2 * x.shape[2])),
    "transposed convolution": lambda b, x: b.transpose_conv(x, x.shape[3]),
    "depth sum": lambda b, x: b.reduce("SUM", x, (3,), keep_dims=True),
    "minimum": lambda b, x: b.reduce("REDUCE_MIN", x, (1,), keep_dims=True),
    "argmax": lambda b, x: b.arg("ARG_MAX", x),
}
# Of a 1x8x12x48 map: begin and size.
SLICES = [
    ((0, 0, 0, 16), (1, 8, 12, 32)),
    ((0, 0, 0, 3), (1, 8, 12, 21)),
    ((0, 0, 2, 0), (1, 8, 8, 48)),
    ((0, 0, 2, 16), (1, 8, 8, 16)),
]


def sources(b: Builder) -> Iterator[Tensor]:
    """Each slice of a model input, which is NHWC, and of a convolution's result, which can be in bricks."""
    for begin, size in SLICES:
        yield b.slice(b.input((1, 8, 12, 48)), begin, size)
        yield b.slice(b.conv(b.input((1, 8, 12, 8)), 48), begin, size)
    yield b.transpose(b.input((1, 8, 12, 16)), (0, 2, 1, 3))


def beside_views(layer: Layer) -> Graph:
    b = Builder()
    outputs = [layer(b, x) for x in sources(b)]
    for depth in (32, 5):
        for axis in (1, 2, 3):
            for inner in (False, True):
                parts = [layer(b, b.input((1, 6, 5, depth)))]
                if not parts[0].scales:
                    continue
                parts.insert(0, b.input(parts[0].shape, quantisation=(parts[0].scales[0], parts[0].zero_points[0])))
                whole = b.concat(parts, axis)
                outputs.append(b.conv(whole, 8) if inner else whole)
    result = layer(b, b.input((1, 6, 10, 16)))
    return b.finish(*outputs, b.transpose(result, (0, 2, 1, 3)[: len(result.shape)]))


def in_a_cascade(layer: Layer) -> Graph:
    b = Builder()
    x = layer(b, b.conv(b.conv(b.input((1, 96, 96, 3)), 32, (3, 3), (2, 2)), 32, (3, 3)))
    return b.finish(b.conv(b.conv(x, 32, (3, 3)), 4, (3, 3), (2, 2))) if x.scales else b.finish(x)


def products() -> Graph:
    b = Builder()
    outputs = []
    for begin, size in SLICES:
        for inner in (False, True):
            whole = (b.conv(b.input((1, 8, 12, 8)), 48) if inner else b.input((1, 8, 12, 48)) for _ in range(2))
            outputs.append(b.matmul(*(b.slice(x, begin, size) for x in whole), adjoint_b=True))
    product = b.matmul(b.input((1, 16, 32)), b.input((1, 16, 32)), adjoint_b=True)
    outputs.append(b.binary("ADD", product, b.input(product.shape)))
    return b.finish(*outputs, b.matmul(b.input((3, 5, 7)), b.input((3, 5, 7)), adjoint_b=True))


def lookups() -> Graph:
    b = Builder()
    table = b.constant(np.linspace(-1, 1, 70).reshape(10, 7), "int8")
    rows = [b.gather(table, b.arg("ARG_MAX", b.input((6, 10)), dtype=dtype), 0) for dtype in ("int32", "int64")]
    return b.finish(*(b.fully_connected(x, 8) for x in rows))


def copies() -> Graph:
    """Each reads what the one before it wrote."""
    b = Builder()
    first = b.reshape(b.input((1, 8, 8, 16)), (1, 64, 16))
    rows = b.gather(b.gather(b.input((6, 16)), b.integers([5, 0, 3, 1]), 0), b.integers([2, 0]), 0)
    return b.finish(first, b.reshape(first, (1, 1024)), rows)


def graphs() -> Iterator[Graph]:
    for layer in LAYERS.values():
        yield from (beside_views(layer), in_a_cascade(layer))
    yield from (products(), lookups(), copies())
