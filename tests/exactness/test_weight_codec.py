"""Arm's own weight decoder accepts what markeb's encoder writes."""

import markeb
import numpy as np
import pytest
from ethosu import mlw_codec

from tests.harness.builder import Builder

HEADER_WORDS = 8
WEIGHT_BASE, WEIGHT_LENGTH, CONVOLUTIONS = 0x4020, 0x4021, (2, 3)


def weight_streams(program):
    """Those of each convolution. With Sram_Only they are read in place, from the constants."""
    constants, registers, streams = program.artifact("constants.bin"), {}, {}
    words = iter(np.frombuffer(program.command_streams[0], "<u4")[HEADER_WORDS:].tolist())
    for word in words:
        if word & 0x4000:
            registers[word & 0xFFFF] = next(words)
        elif word & 0xFFFF in CONVOLUTIONS:
            base = registers[WEIGHT_BASE]
            streams[base] = constants[base : base + registers[WEIGHT_LENGTH]]
    return streams.values()


@pytest.mark.parametrize("style", ["dense", "pruned", "2:4", "few"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("depthwise", [False, True])
def test_arms_decoder_reads_the_weights_back(style, dtype, depthwise):
    b = Builder(seed=3)
    x = b.input((1, 4, 4, 100), dtype)
    graph = b.finish(b.depthwise(x, style=style) if depthwise else b.conv(x, 45, (3, 3), style=style))
    weights = graph.operators[0].inputs[1]
    expected = weights.data.astype(int).ravel() - weights.zero_points[0]

    program = markeb.compile(graph.to_bytes(), "ethos-u55-128", memory_mode="Sram_Only")
    decoded = np.concatenate([mlw_codec.decode(bytearray(stream)) for stream in weight_streams(program)])
    # The order and the padding are the simulator's to check.
    assert sorted(decoded[decoded != 0]) == sorted(expected[expected != 0])
