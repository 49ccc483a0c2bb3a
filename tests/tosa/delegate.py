"""Runs a compiled graph in the simulator as ExecuTorch's Ethos-U delegate would on the chip."""

import math

import markeb

# ExecuTorch's default system and memory mode for each NPU.
SYSTEMS = {
    "ethos-u55-128": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "ethos-u65-256": ("Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    "ethos-u85-256": ("Ethos_U85_SYS_DRAM_Mid", "Sram_Only"),
}
_FAST_BYTES = 384 * 1024


def run_delegate(payload, weights, scratch_bytes, input_places, output_places, inputs):
    """A place is (shape, element size, offset, region). Returns the bytes of each output."""
    scratch = bytearray(b"\xa5" * scratch_bytes)

    def span(shape, element_bytes, offset, region):
        end = offset + math.prod(shape) * element_bytes
        assert region == 1 and end <= scratch_bytes
        return slice(offset, end)

    for place, value in zip(input_places, inputs, strict=True):
        memoryview(scratch)[span(*place)] = value.tobytes()
    markeb.simulate(payload, [weights, scratch, bytearray(_FAST_BYTES)])
    return [bytes(scratch[span(*place)]) for place in output_places]
