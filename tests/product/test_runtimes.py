"""A default file is right on the drivers and run-times in the field, and one that is not says what it needs."""

import json

import markeb
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.harness import checking, paths
from tests.harness.builder import Builder
from tests.harness.graph import Tensor, cpu_operators, pack, read_graph, unpack
from tests.harness.hazards import logged_hazards
from tests.harness.oracle import random_inputs, run_file
from tests.model_files import samples
from tests.product import common

FAMILIES = ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256")
MICRO_HABITS = "null-bases,no-fast-memory,ignored-offsets"
NXP_HABITS = "null-bases,copied-inputs"
LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"


def lstm_stack(*zero_points):
    """One layer for each zero point, which is also what its state starts as."""
    b = Builder(4)
    x = b.input((1, 3, 8))
    for zero_point in zero_points:
        x = b.lstm(x, 6)
        op = b.operators[-1]
        for tensor in (x, op.inputs[18], op.intermediates[-1]):
            tensor.zero_points = (zero_point,)
    return b.finish(x).to_bytes()


def streaming(
    assigned=lambda b, x, old: b.binary("ADD", x, old, quantisation=samples.QUANTISATION),
    read=lambda b, x, old: b.conv(b.binary("SUB", x, old), 8, (3, 3)),
    shape=samples.SHAPE,
    spread=1,
):
    """A resource variable that starts as noise, and that each inference reads and then assigns."""

    def handle(b):
        options = schema.VarHandleOptionsT(container="", sharedName="state")
        return b.add_operator("VAR_HANDLE", [], Tensor((), np.dtype("uint32")), options)

    b = Builder(1)
    x = b.input(shape, quantisation=samples.QUANTISATION)
    b.add_operator("CALL_ONCE", [], [], schema.CallOnceOptionsT(1))
    state = handle(b)
    old = b.add_operator("READ_VARIABLE", [state], b.tensor(shape, "int8", b.samples[x], x))
    b.add_operator("ASSIGN_VARIABLE", [state, assigned(b, x, old)], [])
    main = b.finish(read(b, x, old))

    b = Builder(2)
    start = b.constant(b.rng.uniform(-spread, spread, shape), "int8", samples.QUANTISATION)
    b.add_operator("ASSIGN_VARIABLE", [handle(b), start], [])
    model = samples.merged(main, b.finish())
    for tensor in (tensor for subgraph in model.subgraphs for tensor in subgraph.tensors):
        tensor.type = schema.TensorType.RESOURCE if tensor.type == schema.TensorType.UINT32 else tensor.type
    return pack(model)


STATEFUL = {
    "lstm": lambda: lstm_stack(-3, 0),
    "more starting values than bases": lambda: lstm_stack(1, 2, 3, 4, 5),
    "resource": streaming,
    "resource that takes the input": lambda: streaming(lambda b, x, old: x),
    "resource that keeps its value": lambda: streaming(lambda b, x, old: old),
    "resource that takes a constant": lambda: streaming(
        lambda b, x, old: b.constant(b.rng.uniform(-1, 1, x.shape), "int8", x)
    ),
}


def is_right(source, compiled, habits=""):
    """Over several inferences, against the real TFLite Micro."""
    model = unpack(source)
    rng = np.random.default_rng(2)
    inferences = [random_inputs(read_graph(model)[0], rng) for _ in range(4)]
    runner = markeb.Runner(compiled, runtime_habits=habits)
    with logged_hazards() as hazards:
        actual = [runner.run(inputs) for inputs in inferences]
    expected = [[values[i] for i in model.subgraphs[0].outputs] for values in run_file(source, inferences)]
    pairs = (pair for run in zip(actual, expected, strict=True) for pair in zip(*run, strict=True))
    return not hazards and not any(checking.difference(*pair) for pair in pairs)


def verdict(source, compiled, habits="", **options):
    return markeb.verify(source, compiled, runtime_habits=habits, **options).report["verdict"]


def needs(compiled):
    return " | ".join(markeb.inspect(compiled)["needs"])


def base_sizes(compiled):
    model = unpack(compiled)
    tensors = model.subgraphs[0].tensors
    return [[int(np.prod(tensors[i].shape)) for i in op.inputs[1:4]] for op in samples.npu_operators(model)]


@pytest.mark.parametrize("options", [{}, {"separate_io_regions": True}])
@pytest.mark.parametrize("npu", FAMILIES)
def test_no_base_is_null_in_a_model_without_constants_or_scratch(npu, options):
    b = Builder()
    source = b.finish(b.pool("MAX_POOL_2D", b.input((1, 4, 4, 3)))).to_bytes()
    compiled = markeb.compile(source, npu, **options).tflite
    assert min(base_sizes(compiled)[0]) > 0
    assert verdict(source, compiled, "null-bases") == "exact"


def test_a_null_base_is_found():
    source = common.across_the_cpu().to_bytes()
    model = unpack(markeb.compile(source).tflite)
    model.subgraphs[0].tensors[samples.npu_operators(model)[0].inputs[3]].shape = [0]
    assert (verdict(source, pack(model)), verdict(source, pack(model), "null-bases")) == ("exact", "wrong")
    assert "a base that is null" in markeb.verify(source, pack(model)).report["needs"][0]


@pytest.mark.parametrize("npu", FAMILIES[1:])
def test_dedicated_sram_is_right_without_fast_memory_unless_that_is_assumed(npu):
    source = paths.DEMO.read_bytes()
    safe, lean = (markeb.compile(source, npu, assume_fast_memory=assumed) for assumed in (False, True))
    assert is_right(source, safe.tflite, "no-fast-memory")
    assert needs(safe.tflite) == ""
    assert is_right(source, lean.tflite)
    assert verdict(source, lean.tflite, "no-fast-memory") == "wrong"
    assert "fast memory" in needs(lean.tflite)

    memory = safe.report["memory"]
    assert memory["fast_fallback_bytes"] == memory["fast_bytes"] == markeb.inspect(safe)["memory"]["fast_bytes"] > 0
    assert safe.report["tflite_micro"]["tensor_bytes"] >= memory["arena_bytes"] + memory["fast_bytes"]
    assert lean.report["tflite_micro"]["tensor_bytes"] < memory["arena_bytes"] + memory["fast_bytes"]


@pytest.mark.parametrize(
    ("npu", "mode"),
    [("ethos-u55-64", "Shared_Sram"), ("ethos-u85-256", "Sram_Only"), ("ethos-u85-256", "Dedicated_Sram")],
)
@pytest.mark.parametrize("name", STATEFUL)
def test_state_is_on_the_npu_and_right_on_every_tflite_micro(name, npu, mode):
    source = STATEFUL[name]()
    program = markeb.compile(source, require_npu=True, **checking.memory_settings(npu, mode))
    assert is_right(source, program.tflite)
    assert is_right(source, program.tflite, MICRO_HABITS)
    assert program.report["needs"] == []

    # Firmware sends further regions through the SRAM's port, so beside an arena in DRAM the CPU copies the state.
    is_copied = mode == "Dedicated_Sram" or name == "more starting values than bases"
    assert set(cpu_operators(program.tflite)) == ({"RESHAPE"} if is_copied else set())
    model = unpack(program.tflite)
    plan = samples.memory_plan(model)
    variables = [(tensor, plan[i]) for i, tensor in enumerate(model.subgraphs[0].tensors) if tensor.isVariable]
    assert {offset for _, offset in variables} == {-1}
    # The driver takes an element count for a size in bytes.
    assert is_copied or {tensor.type for tensor, _ in variables} == {schema.TensorType.INT8}


def test_verify_compares_the_state_in_its_blocks():
    source = lstm_stack(-3)
    compiled = markeb.compile(source, "ethos-u55-128").tflite
    assert markeb.verify(source, compiled, max_runs=1).report["tensors_compared"] >= 3
    model = unpack(compiled)
    block = next(tensor for tensor in model.subgraphs[0].tensors if tensor.isVariable)
    block.quantization.zeroPoint = [50]
    assert verdict(source, pack(model)) == "wrong"


def test_state_counts_towards_the_budget():
    source = streaming()
    smallest = markeb.compile(source, arena_cache_size=0, allow_over_budget=True).report["memory"]
    assert smallest["sram_bytes"] >= smallest["arena_bytes"] + np.prod(samples.SHAPE)
    assert markeb.compile(source, arena_cache_size=smallest["sram_bytes"]).report["memory"] == smallest
    with pytest.raises(markeb.OverBudgetError, match=f"at least {smallest['sram_bytes']} bytes"):
        markeb.compile(source, arena_cache_size=smallest["sram_bytes"] - 16)


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize("name", ["lstm", "resource"])
def test_state_in_the_arena_needs_a_recent_tflite_micro(name, npu):
    source = STATEFUL[name]()
    compiled = markeb.compile(source, npu, state_in_arena=True).tflite
    assert cpu_operators(compiled) == []
    assert is_right(source, compiled)
    assert [verdict(source, compiled, habit) for habit in ("ignored-offsets", "copied-inputs")] == ["wrong", "wrong"]
    assert "February 2023" in needs(compiled)


def test_the_u65_keeps_resources_on_the_cpu_but_not_in_raw_output():
    source = streaming()
    program = markeb.compile(source, "ethos-u65-256")
    assert {"READ_VARIABLE", "ASSIGN_VARIABLE"} < set(cpu_operators(program.tflite))
    assert all("NXP" in op["reason"] for op in program.report["operators"] if op["placement"] == "cpu")
    assert is_right(source, program.tflite, NXP_HABITS)
    assert is_right(source, program.tflite, MICRO_HABITS)
    assert is_right(source, program.artifact("model.npz"))
    assert {buffer.region for buffer in program.buffers if buffer.kind == "variable"} == {1}
    count = cpu_operators(program.tflite).count("READ_VARIABLE")
    assert f"#define MODEL_RESOURCE_VARIABLES {count}\n".encode() in program.artifact("micro.h")


def test_an_lstm_on_the_u65_has_velas_form_and_the_warning_has_a_remedy_that_works():
    source = lstm_stack(-3)
    program = markeb.compile(source, "ethos-u65-256")
    assert cpu_operators(program.tflite) == []
    assert any(f"--ignore-ops {LSTM}" in warning for warning in program.report["warnings"])
    assert is_right(source, markeb.compile(source, "ethos-u65-256", ignore_ops=LSTM).tflite, MICRO_HABITS)


@pytest.mark.parametrize("options", [{}, {"ignore_ops": "CONV_2D,DEPTHWISE_CONV_2D,QUANTIZE"}])
@pytest.mark.parametrize("make", [samples.branches, samples.loop])
def test_subgraphs_keep_their_places_when_the_plan_is_read_from_its_start(make, options):
    source = pack(make())
    compiled = markeb.compile(source, "ethos-u55-128", **options).tflite
    assert samples.npu_operators(unpack(compiled))
    assert verdict(source, compiled, MICRO_HABITS) == "exact"
    assert needs(compiled) == ""


def test_so_do_many_subgraphs():
    b = Builder()
    y, condition = b.input(samples.SHAPE, quantisation=samples.QUANTISATION), b.input((1,), "bool")
    for i in range(12):
        result = b.tensor(y.shape, "int8", b.samples[y], y)
        y = b.add_operator("IF", [condition, y], result, schema.IfOptionsT(2 * i + 1, 2 * i + 2))
        y = b.binary("ADD", y, y, quantisation=samples.QUANTISATION)
    graphs = [b.finish(y)]
    for seed in range(24):
        b = Builder(seed)
        x = b.input(samples.SHAPE, quantisation=samples.QUANTISATION)
        graphs.append(b.finish(b.binary("SUB", x, b.conv(x, x.shape[-1]), quantisation=x)))
    source = pack(samples.merged(*graphs))
    program, lean = markeb.compile(source), markeb.compile(source, state_in_arena=True)
    assert verdict(source, program.tflite, MICRO_HABITS) == "exact"
    assert program.report["needs"] == [] and needs(program.tflite) == ""
    assert len(lean.tflite) < len(program.tflite)
    assert "2023 or later" in lean.report["needs"][0]


def test_the_streams_of_the_api_keep_state_in_the_arena_beside_a_cpu_operator():
    b = Builder()
    source = b.finish(b.lstm(b.l2_normalise(b.lstm(b.input((1, 3, 8)), 6)), 6)).to_bytes()
    for npu in ("ethos-u55-128", "ethos-u85-256"):
        assert [buffer.region for buffer in markeb.compile(source, npu).buffers if buffer.kind == "variable"] == [1] * 4


def test_the_summary_tells_of_state_copies_and_of_the_bare_arena(cli, tmp_path):
    (tmp_path / "net.tflite").write_bytes(lstm_stack(-3))
    text = cli("net.tflite", "--accelerator-config=ethos-u85-256", cwd=tmp_path).stdout
    assert "copies the state with 4 RESHAPEs" in text and "CPU operators = 4 " in text
    copied = markeb.compile(lstm_stack(-3), "ethos-u85-256")
    assert copied.report["estimate"]["cpu_cycles"] == markeb.inspect(copied)["estimate"]["cpu_cycles"] > 0

    program = markeb.compile(lstm_stack(-3), "ethos-u55-128")
    assert program.report["memory"]["arena_bytes"] < program.report["memory"]["bare_arena_bytes"] == program.arena_bytes


def test_raw_output_draws_no_word_about_an_interpreter(cli, tmp_path):
    (tmp_path / "net.tflite").write_bytes(lstm_stack(-3))
    flags = ["--accelerator-config=ethos-u65-256", "--memory-mode=Shared_Sram", "--arena-cache-size=1KB", "--json"]
    report = json.loads(cli("net.tflite", *flags, cwd=tmp_path).stdout)
    assert len(report["warnings"]) == 2 and report["needs"]
    report = json.loads(cli("net.tflite", *flags, "--output-format=raw", cwd=tmp_path).stdout)
    assert report["warnings"] == report["needs"] == []
    with pytest.raises(markeb.UnsupportedError, match="without no-interpreter"):
        markeb.compile(lstm_stack(-3), no_interpreter=True).artifact("model.tflite")


def test_micros_arena_over_the_budget_gets_a_warning_with_both_figures():
    b = Builder()
    source = b.finish(b.transpose_conv(b.conv(b.input((1, 8, 8, 4)), 8), 8)).to_bytes()

    def compiled(budget):
        return markeb.compile(source, arena_cache_size=budget, ignore_ops="TRANSPOSE_CONV").report

    report = compiled(4096)
    (warning,) = report["warnings"]
    assert f"take {report['memory']['sram_bytes']} bytes and fit the budget of 4096" in warning
    assert f"an arena of {report['tflite_micro']['arena_bytes']} " in warning
    assert compiled(16384)["warnings"] == []


def test_c_for_a_model_that_cannot_start_is_an_error(cli, tmp_path):
    b = Builder()
    x = b.conv(b.input((1, 4, 4, 4)), 4)
    refused = b.finish(b.cast(b.quantize(x, "uint8"), "float32")).to_bytes()
    for content, cause in ((refused, "TFLite Micro refuses"), (pack(samples.sandwich("SIGN")), "no kernel for SIGN")):
        (tmp_path / "net.tflite").write_bytes(content)
        assert cause in cli("net.tflite", "--emit=micro", status=5, cwd=tmp_path).stderr.split("error")[-1]
        assert not (tmp_path / "output" / "net_vela.tflite").exists()
    (tmp_path / "net.tflite").write_bytes(pack(samples.sandwich("CUSTOM", custom=(b"Mine", None))))
    cli("net.tflite", "--emit=micro", cwd=tmp_path)


def test_a_budget_means_the_same_from_a_file_and_any_larger_one_fits(cli, tmp_path):
    b = Builder()
    source = tmp_path / "net.tflite"
    source.write_bytes(b.finish(b.lstm(b.input((40, 2, 8)), 128)).to_bytes())
    least = markeb.compile(source, arena_cache_size=0, allow_over_budget=True).report["memory"]["sram_bytes"]
    assert least < 65536 < markeb.compile(source).report["memory"]["sram_bytes"]
    for budget in (least, 65536):
        (tmp_path / "board.ini").write_text(
            f"[Memory_Mode.M]\ninherit=Memory_Mode.Shared_Sram\narena_cache_size={budget}"
        )
        by_file = markeb.compile(source, config=tmp_path / "board.ini")
        by_flag = markeb.compile(source, arena_cache_size=budget)
        assert (by_file.command_streams, by_file.buffers) == (by_flag.command_streams, by_flag.buffers)
        assert by_file.report["memory"]["sram_bytes"] <= budget


@pytest.mark.parametrize(
    ("text", "size"),
    [("1GB", 1 << 30), ("1.5MB", 3 << 19), ("65_536", 65536), ("64 KiB", 65536), ("0x40KB", 65536), ("0x1000b", 65547)],
)
def test_the_flag_takes_a_size_as_a_file_does(cli, tmp_path, text, size):
    report = json.loads(cli(paths.DEMO, "--arena-cache-size", text, "--json", cwd=tmp_path).stdout)
    assert report["target"]["arena_cache_size"] == size


REAL = [f"{folder}/{name}" for folder in ("models", "wild") for name in paths.shared_models(folder)]


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize("name", REAL)
def test_real_model_under_every_habit(shared, name, npu):
    source = markeb.Model((shared / f"{name}.tflite").read_bytes())
    program = markeb.compile(source, npu)
    on_npu = {op["kind"] for op in program.report["operators"] if op["placement"] == "npu"}
    if "u65" in npu and LSTM in on_npu:
        # No form of this state is right everywhere, so it is Vela's.
        assert ["February 2023" in need for need in program.report["needs"]] == [True]
        habit_sets = ["null-bases,no-fast-memory"]
    else:
        assert program.report["needs"] == []
        habit_sets = [MICRO_HABITS, NXP_HABITS] if "u65" in npu else [MICRO_HABITS]
    for habits in habit_sets:
        report = markeb.verify(source, program, litert=False, runtime_habits=habits, max_runs=3).report
        assert checking.outputs_agree(report), f"{habits}: {report['message']}"
