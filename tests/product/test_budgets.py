"""What a budget promises, in every memory mode."""

import itertools
import random
import subprocess

import markeb
import pytest

from tests.harness import networks, paths
from tests.harness.builder import Builder
from tests.harness.checking import memory_settings

SYSTEMS = [
    memory_settings("ethos-u55-128", "Shared_Sram"),
    memory_settings("ethos-u85-256", "Dedicated_Sram"),
    memory_settings("ethos-u55-32", "Sram_Only"),
    memory_settings("ethos-u65-256", "Dedicated_Sram"),
    memory_settings("ethos-u85-512", "Shared_Sram"),
]


def figures(report):
    return report["memory"]["sram_bytes"], report["memory"]["arena_bytes"], report["estimate"]["cycles"]


def check_promises(content, system, most_points=6):
    model = markeb.Model(content)
    size, performance = (markeb.compile(model, optimise=goal, **system).report for goal in ("Size", "Performance"))
    front = {point["sram_bytes"]: point["cycles"] for point in size["plan"]["front"]}
    assert size["plan"]["front"] == performance["plan"]["front"]

    smallest = min(front)
    if smallest > 0:
        with pytest.raises(markeb.Error, match=f"at least {smallest} bytes"):
            markeb.compile(model, arena_cache_size=smallest - 1, **system)
    points = list(front)[:: -(-len(front) // most_points)]
    between = [(low + high) // 2 for low, high in itertools.pairwise(points)]
    goals = [figures(size), figures(performance)]
    budgets = sorted({*points, *between, *(sram for sram, _, _ in goals)})
    plans = {budget: figures(markeb.compile(model, arena_cache_size=budget, **system).report) for budget in budgets}

    assert all(sram <= budget for budget, (sram, _, _) in plans.items())
    assert all(plans[more][2] <= plans[less][2] for less, more in itertools.pairwise(budgets))
    assert all(plans[sram][2] <= cycles for sram, _, cycles in goals)
    assert [plans[point][2] for point in points] == pytest.approx([front[point] for point in points], rel=0.001)
    if "Dedicated" in system["memory_mode"]:
        beaten = [plan for plan in plans.values() if all(a <= b for a, b in zip(plan, goals[0], strict=True))]
        assert set(beaten) <= {goals[0]}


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


@pytest.mark.parametrize("seed", range(30))
def test_the_promises_hold_on_tangles(seed):
    check_promises(tangle(seed), SYSTEMS[seed % len(SYSTEMS)])


@pytest.mark.parametrize(("name", "system"), [*zip(networks.NETWORKS, itertools.cycle(SYSTEMS), strict=False)])
def test_the_promises_hold_where_there_are_several_forms(name, system):
    check_promises(networks.make(name).to_bytes(), system, most_points=4)


@pytest.mark.parametrize(
    ("path", "system"),
    [
        ("faults/more_sram_slower", SYSTEMS[0]),
        ("faults/conv1d_dilated", SYSTEMS[0]),
        ("faults/unet", SYSTEMS[1]),
        ("faults/budget_refused", memory_settings("ethos-u55-32", "Shared_Sram")),
        ("faults/mobilenet_vga", SYSTEMS[1]),
        ("models/deeplabv3_mnv2_05_uint8", SYSTEMS[1]),
        ("faults/two_signatures", SYSTEMS[0]),
        ("wild/traffic_conv_lstm_uint8", SYSTEMS[0]),
        ("models/mnist_lstm_int8", SYSTEMS[0]),
        ("models/wakeword_okay_nabu_int8", SYSTEMS[0]),
    ],
)
def test_the_promises_hold_on_real_files(shared, path, system):
    check_promises((shared / f"{path}.tflite").read_bytes(), system, most_points=4)


@pytest.mark.parametrize(
    ("name", "most_bytes"), [("conv1d_stack", 24_000), ("softmax_peak", 160_000), ("late_quantize", 76_800)]
)
def test_size_avoids_the_known_peaks(shared, name, most_bytes):
    report = markeb.compile(shared / "faults" / f"{name}.tflite", "ethos-u55-128", optimise="Size").report
    assert report["memory"]["sram_bytes"] <= most_bytes


def test_the_promises_hold_where_a_plan_fits_only_on_paper():
    options = {"npu": "ethos-u65-256", "memory_mode": "Dedicated_Sram", "force_stripe_rows": 3}
    check_promises(tangle(374), options)


def test_performance_names_a_budget_that_buys_a_lot(tmp_path):
    b = Builder()
    x = b.fully_connected(b.input((1, 256)), 256)
    for _ in range(7):
        x = b.fully_connected(x, 256)
        b.operators[-1].inputs[1] = b.operators[0].inputs[1]
    model = tmp_path / "cell.tflite"
    model.write_bytes(b.finish(x).to_bytes())
    report = markeb.compile(model).report
    budget, cycles = (report["plan"]["worthwhile_budget"][key] for key in ("sram_bytes", "cycles"))
    assert cycles < report["estimate"]["cycles"] / 2
    given = markeb.compile(model, arena_cache_size=budget).report
    assert (given["estimate"]["cycles"], given["plan"]["worthwhile_budget"]) == (cycles, None)
    done = subprocess.run([paths.CLI, model, "--output-dir", tmp_path], capture_output=True, text=True, check=True)
    assert f"--arena-cache-size {budget} would take {cycles:,} cycles" in done.stdout
