"""What a budget buys on a model whose many long-lived maps fragment the SRAM."""

import markeb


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
