"""Budgets that describe the board, weights that stay in SRAM, and what a report knows of the system."""

import json
import re

import markeb
import pytest

from tests.harness import checking, paths
from tests.harness import graph as graphs
from tests.product import common
from tests.product.common import CORTEX_M55, FIRMWARE, compile_report, execute


def macro_sum(program, header, pattern):
    """For a 32-bit CPU."""
    values = re.findall(rf"#define MODEL_(?:{pattern})_BYTES (?:\(.* : )?(\d+)", program.artifact(header).decode())
    return sum(map(int, values))


def sram_by_the_headers(program, bare, mode):
    arena = "ARENA|INPUT_REGION|OUTPUT_REGION" if bare else "ARENA_TENSOR|ARENA_VARIABLE|ARENA_RUNTIME"
    in_sram = macro_sum(program, "bare.h" if bare else "micro.h", "FAST" if mode == "Dedicated_Sram" else arena)
    stored = program.report["memory"]["flash_bytes"] if bare else len(program.tflite)
    return in_sram + stored * (mode == "Sram_Only")


@pytest.mark.parametrize("mode", checking.MEMORY_MODES)
@pytest.mark.parametrize(
    ("make", "options"),
    [
        (common.demo_graph, {}),
        (common.across_the_cpu, {"keep_inputs": True}),
        (common.with_state, {}),
        (common.camera, {"no_interpreter": True, "separate_io_regions": True}),
        (common.camera, {"input_rows": 8}),
    ],
)
def test_the_budgets_bind_all_that_the_firmware_must_provide(make, options, mode):
    source, settings = make().to_bytes(), {**checking.memory_settings("ethos-u85-128", mode), **options}
    bare = "no_interpreter" in options or "input_rows" in options
    front = markeb.compile(source, **settings).report["plan"]["front"]
    for point in (front[0], front[-1]):
        budgets = {"sram_budget": point["total_sram_bytes"], "flash_budget": point["flash_bytes"]}
        program = markeb.compile(source, **settings, **budgets)
        memory = program.report["memory"]
        assert sram_by_the_headers(program, bare, mode) == memory["total_sram_bytes"] <= point["total_sram_bytes"]
        assert memory["flash_bytes"] <= point["flash_bytes"]
        assert program.report["estimate"]["cycles"] <= point["cycles"]


@pytest.mark.parametrize("budget", ["sram", "flash"])
@pytest.mark.parametrize("mode", ["Shared_Sram", "Sram_Only"])
def test_a_refusal_names_the_least_budget_that_works(budget, mode):
    def compiled(size, **options):
        return markeb.compile(paths.DEMO, "ethos-u55-128", memory_mode=mode, **{f"{budget}_budget": size}, **options)

    with pytest.raises(markeb.OverBudgetError) as refusal:
        compiled(100)
    least = int(re.search(rf"Raise --{budget}-budget to (\d+)", str(refusal.value))[1])
    key = "flash_bytes" if budget == "flash" else "total_sram_bytes"
    assert compiled(least).report["memory"][key] == least == compiled(100, allow_over_budget=True).report["memory"][key]
    with pytest.raises(markeb.OverBudgetError):
        compiled(least - 1)


def test_a_refusal_of_flash_says_what_more_sram_would_give():
    front = markeb.compile(paths.DEMO, "ethos-u55-128").report["plan"]["front"]
    budgets = {"sram_budget": front[0]["total_sram_bytes"], "flash_budget": front[-1]["flash_bytes"]}
    with pytest.raises(markeb.OverBudgetError) as refusal:
        markeb.compile(paths.DEMO, "ethos-u55-128", **budgets)
    budgets["sram_budget"] = int(re.search(r"or allow (\d+) bytes of SRAM", str(refusal.value))[1])
    assert len(markeb.compile(paths.DEMO, "ethos-u55-128", **budgets).tflite) <= budgets["flash_budget"]


def test_bare_output_beside_a_tflite_file_asks_for_none_of_the_interpreters_memory():
    settings = checking.memory_settings("ethos-u65-256", "Dedicated_Sram")
    both, alone = (markeb.compile(paths.DEMO, no_interpreter=flag, **settings) for flag in (False, True))
    assert both.artifact("bare.h") == alone.artifact("bare.h")


def test_a_budget_beside_bare_output_is_for_that_alone(cli, tmp_path):
    least = markeb.compile(paths.DEMO, no_interpreter=True).report["plan"]["front"][0]["total_sram_bytes"]
    cli(paths.DEMO, f"--sram-budget={least}", cwd=tmp_path, status=4)
    files = compile_report(cli, paths.DEMO, tmp_path, f"--sram-budget={least}", "--emit=bare")["files"]
    assert files[0].endswith("_vela.npz")


@pytest.mark.parametrize(("npu", "mode"), [("ethos-u55-128", "Shared_Sram"), ("ethos-u85-256", "Dedicated_Sram")])
def test_more_resident_weights_are_faster_and_exact(npu, mode):
    graph, settings = common.dense(), checking.memory_settings(npu, mode)
    plain = markeb.compile(graph.to_bytes(), **settings).report
    whole = markeb.compile(graph.to_bytes(), resident_weights=True, **settings).report
    budget = whole["memory"]["total_sram_bytes"] * 2 // 3
    part = markeb.compile(graph.to_bytes(), resident_weights=True, sram_budget=budget, **settings).report

    assert 0 < part["memory"]["resident_bytes"] < part["memory"]["total_sram_bytes"] <= budget
    assert plain["estimate"]["cycles"] > part["estimate"]["cycles"] > whole["estimate"]["cycles"]
    checking.assert_exact(graph, resident_weights=True, sram_budget=budget, **settings)


@pytest.mark.parametrize("flags", [[], ["--accelerator-config=ethos-u65-256", "--memory-mode=Dedicated_Sram"]])
@pytest.mark.parametrize("make", [common.dense, common.with_state])
def test_firmware_loads_resident_weights_once_and_cannot_forget_to(cli, tmp_path, make, flags):
    graph = make()
    cli(common.save(graph, tmp_path / "net.tflite"), "--resident-weights", "--emit=bare", *flags, cwd=tmp_path)
    given, expected = common.reference_runs(graph, 3)
    source = tmp_path / "output" / "net_bare.c"
    assert common.run_firmware(tmp_path, "bare_main.c", source, given, "-DRESIDENT") == expected


def test_firmware_can_call_load_though_no_weights_fit():
    program = markeb.compile(paths.DEMO, resident_weights=True, sram_budget=0, allow_over_budget=True)
    assert program.resident_bytes == 0 and any("no weights stay" in warning for warning in program.report["warnings"])
    assert b"int model_load(" in program.artifact("bare.h") and b"int model_load(" in program.artifact("bare.c")


def test_resident_weights_are_refused_where_all_are_in_sram():
    with pytest.raises(markeb.InvalidConfigError, match="in SRAM already"):
        markeb.compile(paths.DEMO, memory_mode="Sram_Only", resident_weights=True)


def test_a_dense_model_runs_five_times_as_fast_from_sram(shared):
    model = shared / "models" / "mlperf_ad_int8.tflite"
    slow, fast = (markeb.compile(model, "ethos-u55-128", resident_weights=on).report for on in (False, True))
    assert slow["estimate"]["cycles"] > 5 * fast["estimate"]["cycles"]


def test_each_array_can_have_a_section_of_its_own(cli, tmp_path):
    flags = ["--emit=bare", "--name=net", "--linker-section=.flash", "--weights-section=.weights"]
    cli(paths.DEMO, "--output-dir=.", *flags, cwd=tmp_path)
    execute("arm-none-eabi-gcc", *CORTEX_M55, f"-I{FIRMWARE}", "-c", "net_bare.c", cwd=tmp_path)
    symbols = execute("arm-none-eabi-objdump", "-t", tmp_path / "net_bare.o")
    assert re.search(r"\.flash\s+\w+ net_commands", symbols) and re.search(r"\.weights\s+\w+ net_constants", symbols)


def test_no_table_shows_no_time_for_a_model_on_the_cpu(cli, tmp_path):
    flags = [paths.DEMO, "--accelerator-config=ethos-u55-128", "--optimise=Size"]
    kinds = ",".join({op.kind for op in common.demo_graph().operators})
    summary = cli(*flags, f"--ignore-ops={kinds}", "--emit=html,json", cwd=tmp_path).stdout
    report = json.loads((tmp_path / "output/shapes_report.json").read_text())
    estimate = report["estimate"]

    assert estimate["cycles"] == 0 and estimate["cpu_cycles"] == sum(
        op["cpu_cycles"] or 0 for op in report["operators"]
    )
    time = f"{estimate['total_seconds'] * 1e3:.3f}"
    assert float(time) > 1 and f"{time} ms on the CPU" in summary
    assert f"{time} ms" in (tmp_path / "output/shapes_report.html").read_text()
    assert time in cli("compare", *flags, f"--ignore-ops={kinds}").stdout
    assert float(re.search(r"Batch Inference time +(\S+)", summary)[1]) > 1
    assert markeb.inspect(paths.DEMO)["estimate"]["cpu_cycles"] == estimate["cpu_cycles"]


BOARD = b"""[System_Config.Board]
inherit=System_Config.Ethos_U55_High_End_Embedded
core_clock=123.4e6
OffChipFlash_clock_scale=0.03
"""


@pytest.mark.parametrize("file", ["model.tflite", "model.npz"])
@pytest.mark.parametrize(
    "settings",
    [
        {"memory_mode": "Sram_Only"},
        {"system_config": "Ethos_U55_Deep_Embedded"},
        {"config": BOARD, "system_config": "Board"},
    ],
)
def test_inspect_knows_what_our_file_was_compiled_for(file, settings):
    program = markeb.compile(paths.DEMO, "ethos-u55-128", **settings)
    seen = markeb.inspect(program.artifact(file))
    assert (seen["target"], seen["estimate"]) == (program.report["target"], program.report["estimate"])
    assert not seen["target_is_assumed"]
    other = markeb.inspect(
        program.artifact(file), system_config="Ethos_U55_High_End_Embedded", memory_mode="Shared_Sram"
    )
    assert other["target_is_assumed"] and other["estimate"] != seen["estimate"]


@pytest.mark.parametrize(
    "text", [b"\xff\x00", b"system=A\nmode=B\nmemories=0 nan", b"system=A\nmode=B\nmemories=" + b"9 " * 20]
)
def test_notes_that_make_no_sense_are_passed_over(text):
    model = graphs.unpack(markeb.compile(paths.DEMO).tflite)
    model.buffers[next(entry.buffer for entry in model.metadata if entry.name == b"markeb")].data = list(text)
    assert markeb.inspect(graphs.pack(model))["target_is_assumed"]
