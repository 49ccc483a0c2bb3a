"""What a budget buys on models whose many long-lived maps fragment the SRAM."""

import random

import markeb
import pytest

from tests.harness.builder import Builder


def test_budgets_reach_the_front_and_larger_ones_are_no_slower(shared):
    model = markeb.Model(shared / "models" / "gtcrn_micro_int16.tflite")

    def report(**options):
        return markeb.compile(model, "ethos-u85-256", memory_mode="Shared_Sram", **options).report

    roomy = report()
    front = roomy["plan"]["front"]
    cycles = {}
    for budget in sorted({590_000, *(point["sram_bytes"] for point in front)}):
        result = report(arena_cache_size=budget)
        assert result["memory"]["sram_bytes"] <= budget
        cycles[budget] = result["estimate"]["cycles"]
        assert cycles[budget] <= 1.03 * min(cycles.values())
    assert cycles[590_000] <= 1.03 * roomy["estimate"]["cycles"]
    # The front has the search's estimate, and the report the timeline's.
    for point in front:
        assert cycles[point["sram_bytes"]] <= 1.05 * point["cycles"]


def tangle(seed):
    """Convolutions and sums of any recent results."""
    rng, b = random.Random(seed), Builder(seed)
    size = rng.choice([8, 12, 16, 24])
    maps = [b.input((1, size, size, rng.choice([3, 8, 16])))]
    for _ in range(rng.randint(5, 16)):
        x = rng.choice(maps[-4:])
        if rng.random() < 0.6:
            maps.append(b.conv(x, rng.choice([4, 8, 16, 24, 32, 48]), kernel=rng.choice([(1, 1), (1, 1), (3, 3)])))
        else:
            y = rng.choice(maps[-8:])
            maps.append(b.binary("ADD", x, y if y.shape == x.shape else b.conv(y, x.shape[3])))
    read = {tensor for op in b.operators for tensor in op.inputs}
    return b.finish(*[tensor for tensor in maps if tensor not in read]).to_bytes()


def test_a_plan_that_fits_only_on_paper_is_refused():
    options = {"npu": "ethos-u65-256", "memory_mode": "Dedicated_Sram", "force_stripe_rows": 3}
    assert markeb.compile(tangle(374), arena_cache_size=14_976, **options).report["memory"]["sram_bytes"] <= 14_976
    with pytest.raises(markeb.Error, match="needs at least"):
        markeb.compile(tangle(374), arena_cache_size=14_700, **options)
