"""Writes examples/probes/models and probes.json: a tiny network for each thing that rests on the least evidence.

From the top of the checkout: python -m tests.bringup.probe_models
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.harness import paths
from tests.harness.builder import Builder
from tests.tosa.writer import TosaGraph

FOLDER = paths.ROOT / "examples" / "probes"
MANIFEST = FOLDER / "probes.json"
MODELS = FOLDER / "models"

FAMILIES = ("u55", "u65", "u85")
# Each takes away something that another probe is for, or that would hide an operation's result.
IN_TURN = ("--max-block-dependency=0", "--disable-chaining")
APART = ("--disable-buffering", "--disable-overlap")
MAP = (1, 8, 8, 16)


@dataclass(frozen=True)
class Probe:
    name: str
    model: str
    row: str
    families: tuple[str, ...]
    flags: tuple[str, ...]
    make: Callable[[], bytes]


PROBES: list[Probe] = []


class _FrozenRandom(np.random.RandomState):
    """NumPy keeps this generator's numbers the same in every version, and not those of its default one."""

    integers = np.random.RandomState.randint


def probe(row, *flags, families=FAMILIES, tosa=False):
    """Registers a function that takes a builder and returns the outputs."""

    def register(outputs):
        def make():
            b = TosaGraph() if tosa else Builder()
            b.rng = _FrozenRandom(1)
            model = b.finish(*outputs(b))
            return model if tosa else model.to_bytes()

        name = outputs.__name__
        PROBES.append(Probe(name, f"{name}.{'tosa' if tosa else 'tflite'}", row, families, flags, make))
        return outputs

    return register


def _conv(b, x, depth, size=1):
    """With one scale, which keeps the file small."""
    return b.conv(x, depth, (size, size), per_channel=False)


def _max_pool(b, x, size):
    return b.pool("MAX_POOL_2D", x, size, (1, 1), "SAME")


def _pair(b):
    x = b.input(MAP)
    return x, b.input(MAP, quantisation=x)


def _int16_input(b, limit):
    return b.input(MAP, "int16", quantisation=(limit / 32768, 0))


# Ordering and addressing. The scheduler picks blocks and addresses by cost, so the shapes are ones that give the
# pattern on every NPU.


@probe("A kernel starts before the one that makes its input ends", "--disable-cascading", "--keep-inputs", *APART)
def block_dependency(b):
    return [_conv(b, _conv(b, b.input((1, 24, 24, 8)), 16), 8)]


@probe("A kernel starts early on an input that wraps", "--force-stripe-rows=4", "--keep-inputs", *APART)
def block_dependency_wrap(b):
    return [_conv(b, _conv(b, b.input((1, 18, 32, 4)), 48), 4, 3)]


@probe("A first block overwrites the last input of the kernel before", *APART)
def early_overwrite(b):
    """No layer reads another's result, and each writes where the one before had its input."""
    return [_conv(b, b.input((1, 4, 4, 16)), 16) for _ in range(3)]


@probe(
    "A DMA overwrites weights two kernels back with no wait", "--disable-cascading", "--disable-deep-prefetch", *IN_TURN
)
def dma_over_weights(b):
    """Two pools lie between the convolutions. Larger windows would flatten the map."""
    x = b.input(MAP)
    for _ in range(4):
        x = _max_pool(b, _max_pool(b, _conv(b, x, 16), (1, 2)), (2, 1))
    return [x]


@probe("A DMA overwrites a table two kernels back with no wait", *IN_TURN)
def dma_over_table(b):
    """There are more tables than the NPU holds, and each one has its own part of the output."""
    x = b.input((1, 4, 4, 16))
    return [b.concat([b.leaky_relu(x, 0.3 + 0.05 * index, x) for index in range(12)], 1)]


@probe("The output of a convolution wraps in a ring", "--force-stripe-rows=3", *IN_TURN, *APART)
def convolution_output_wrap(b):
    return [b.depthwise(_conv(b, b.input((1, 16, 8, 8)), 16), per_channel=False)]


@probe("The input of a max pool wraps in a ring", "--force-stripe-rows=2", *IN_TURN, *APART)
def max_pool_input_wrap(b):
    """A depthwise convolution fills the ring, since markeb never lets its output wrap."""
    return [_max_pool(b, b.depthwise(b.input((1, 16, 8, 8)), per_channel=False), (3, 3))]


# Arithmetic.


@probe("A table follows MIN and MAX", *IN_TURN)
def table_after_min_max(b):
    x, y = _pair(b)
    return [b.unary("TANH", b.binary("MINIMUM", x, y)), b.unary("LOGISTIC", b.binary("MAXIMUM", x, y))]


@probe("A table follows the right shift that ends a softmax", *IN_TURN)
def table_after_shift(b):
    """Short rows spread the probabilities over the table."""
    return [b.unary("TANH", b.softmax(b.input((1, 64, 4), low=-2, high=2)))]


@probe("A table follows a comparison", *IN_TURN)
def table_after_comparison(b):
    return [b.binary("GREATER", *_pair(b))]


@probe("A pool converts between 8 and 16 bits and between signs", *IN_TURN)
def type_pairs(b):
    return [b.quantize(b.input(MAP, source), result) for source, result in (("int16", "int8"), ("uint8", "int16"))]


@probe("A narrowing pool rounds ties up and a shift rounds down", *IN_TURN, tosa=True)
def rounding_modes(g):
    """Only TOSA asks for these. The pool divides by 256, so its map is large enough to have some ties."""
    x = g.input("int8", MAP)
    narrowed = g.rescale(g.input("int16", (1, 16, 16, 16)), "int8", 1 << 30, 38)
    amounts = g.const("int8", 1 + np.arange(MAP[3]).reshape(1, 1, 1, -1) % 3)
    return [narrowed, g.op("ARITHMETIC_RIGHT_SHIFT", [x, amounts], None, None, False)]


@probe("A resize rounds ties away from zero", *IN_TURN, families=("u85",))
def symmetric_rounding(b):
    return [b.resize("RESIZE_BILINEAR", b.input((1, 4, 4, 8), "int16"), (8, 8))]


@probe("Accumulators are loaded from a 64-bit IFM2", *IN_TURN, *APART, families=("u85",))
def wide_accumulators(b):
    """The sums could pass 32 bits, so markeb stores twice each in 64.

    Most biases are above 2^30, so that those stored values do pass 32 bits, while noise never overflows the reference.
    """
    x = b.input((1, 4, 4, 256), "int16")
    y = b.conv(x, 4, bias_type="int32", per_channel=False)
    _, weights, bias = b.operators[-1].inputs
    weights.data = np.where(weights.data < 0, -127, 127).astype(np.int8)
    bias.data = np.array([12, -12, 3, -11], np.int32) * 10**8
    y.scales = (float(np.float32(x.scales[0] * weights.scales[0] * 47000)),)
    return [y]


@probe("A convolution reads weights that the NPU wrote", *IN_TURN, families=("u55", "u65"))
def written_weights(b):
    """With fewer rows, a product and a sum for each would be faster."""
    return [b.matmul(b.input((1, 64, 15)), b.input((1, 16, 15)), adjoint_b=True)]


@probe("A clamp keeps the int16 sigmoid above 0", *IN_TURN, families=("u85",))
def sigmoid_clamp(b):
    """The clamp acts below about -10.6."""
    return [b.unary("LOGISTIC", _int16_input(b, 12))]


@probe("A padded average divides by the count of real elements", *IN_TURN)
def padded_average(b):
    windows = (("int8", (3, 3)), ("uint8", (2, 5)), ("int16", (8, 8)))
    return [b.pool("AVERAGE_POOL_2D", b.input((1, 9, 9, 8), dtype), size, (1, 1), "SAME") for dtype, size in windows]


@probe("The int16 tanh and sigmoid interpolate as the reference does", *IN_TURN, families=("u85",))
def int16_curves(b):
    """The inputs stay clear of the sigmoid's clamp."""
    return [b.unary("TANH", _int16_input(b, 4)), b.unary("LOGISTIC", _int16_input(b, 8))]


def manifest():
    return [
        {"name": p.name, "model": p.model, "row": p.row, "families": list(p.families), "flags": list(p.flags)}
        for p in PROBES
    ]


def main():
    MODELS.mkdir(parents=True, exist_ok=True)
    for each in PROBES:
        (MODELS / each.model).write_bytes(each.make())
    MANIFEST.write_text(json.dumps(manifest(), indent=2) + "\n")


if __name__ == "__main__":
    main()
