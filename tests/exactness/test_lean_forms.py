"""The smallest plan of each family of networks is exact, and far below the maps that it avoids."""

import markeb
import pytest

from tests.harness import networks
from tests.harness.builder import Builder
from tests.harness.checking import assert_exact

SMALLEST = {"arena_cache_size": 1, "allow_over_budget": True}

# Bytes, each with what it is less than.
LIMITS = {
    "unet": 0,
}


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("name", networks.NETWORKS)
def test_the_smallest_plan_is_exact_and_small(name, npu):
    graph, settings = networks.make(name), {"npu": npu, "memory_mode": "Shared_Sram", **SMALLEST}
    assert_exact(graph, **settings)
    assert markeb.compile(graph.to_bytes(), **settings).report["memory"]["sram_bytes"] <= LIMITS[name]


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_cast_before_a_quantize_is_a_table(dtype):
    b = Builder()
    graph = b.finish(b.conv(b.quantize(b.cast(b.input((1, 16, 16, 3), dtype), "float32"), "int8"), 4))
    assert_exact(graph, npu="ethos-u55-128", require_npu=True)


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
