"""The smallest plan of each family of networks is exact, and far below the maps that it avoids."""

import markeb
import pytest

from tests.harness import networks
from tests.harness.builder import Builder
from tests.harness.checking import assert_exact, memory_settings

SMALLEST = {"arena_cache_size": 1, "allow_over_budget": True}

# Bytes on a U55 and on a U85.
LIMITS = {
    "unet": (62_464, 62_464),
    "densenet": (46_848, 46_848),
    "inception": (111_616, 111_616),
    "hrnet": (35_328, 35_328),
    "conv1d": (11_760, 11_760),
    "wide_spectrogram": (5_280, 5_280),
    "transformer": (18_928, 15_040),
    "detector": (56_448, 56_448),
    "squeeze_excite": (22_528, 22_528),
    "global_mean": (15_200, 15_200),
    "float_island": (57_600, 57_600),
    "lstm": (1_392, 1_392),
}


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("name", networks.NETWORKS)
def test_the_smallest_plan_is_exact_and_small(name, npu):
    graph, settings = networks.make(name), {"npu": npu, "memory_mode": "Shared_Sram", **SMALLEST}
    assert_exact(graph, **settings)
    sram_bytes = markeb.compile(graph.to_bytes(), **settings).report["memory"]["sram_bytes"]
    assert sram_bytes <= 1.02 * LIMITS[name]["u85" in npu]


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_cast_before_a_quantize_is_a_table(dtype):
    b = Builder()
    graph = b.finish(b.conv(b.quantize(b.cast(b.input((1, 16, 16, 3), dtype), "float32"), "int8"), 4))
    assert_exact(graph, npu="ethos-u55-128", require_npu=True)


@pytest.mark.parametrize("npu", ["ethos-u65-256", "ethos-u85-256"])
@pytest.mark.parametrize("name", ["conv1d", "unet", "transformer", "float_island"])
def test_size_spares_the_arena_beside_a_dedicated_sram(name, npu):
    graph, settings = networks.make(name), {**memory_settings(npu, "Dedicated_Sram"), "optimise": "Size"}
    assert_exact(graph, **settings)
    assert markeb.compile(graph.to_bytes(), **settings).report["memory"]["arena_bytes"] <= 1.2 * max(LIMITS[name])


@pytest.mark.parametrize("width", [4, 16, 64, 256])
def test_bands_on_the_cpu_never_cost_micro_more_than_they_save(width):
    b = Builder()
    x = b.conv(b.input((1, 16, width, 2), "int16"), 4)
    content = b.finish(b.conv(b.quantize(b.unary("SIN", b.dequantize(x)), "int16"), 2)).to_bytes()
    size, fast = (markeb.compile(content, "ethos-u55-128", optimise=goal).report for goal in ("Size", "Performance"))
    assert size["tflite_micro"]["arena_bytes"] <= fast["tflite_micro"]["arena_bytes"] * (1 if width < 64 else 0.7)


def test_a_float_map_is_narrowed_as_soon_as_it_exists():
    """In the file, the skip connection's QUANTIZE comes last."""
    b = Builder()
    x = b.input((1, 1, 4096), "int16")
    early = b.unary("SIN", b.dequantize(x))
    y = b.quantize(early, "int16")
    for _ in range(2):
        y = b.quantize(b.unary("SIN", b.dequantize(b.binary("ADD", y, y))), "int16")
    graph = b.finish(b.binary("ADD", y, b.quantize(early, "int16")))
    assert_exact(graph, npu="ethos-u55-128")
    # Two float maps, and one of int16.
    assert markeb.compile(graph.to_bytes(), "ethos-u55-128").report["memory"]["sram_bytes"] == 4096 * (4 + 4 + 2)
