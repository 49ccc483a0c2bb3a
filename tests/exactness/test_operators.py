"""Holds docs/operators.md to the compiler, and the functions of one value to the reference kernels on every input."""

import re
import subprocess
import sys
from pathlib import Path

import markeb
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.exactness.operator_examples import EXAMPLES, FUNCTIONS, example, whole_range
from tests.harness import checking, paths
from tests.harness.builder import Builder
from tests.harness.graph import Graph, Operator, Tensor, cpu_operators, pack, unpack
from tests.harness.oracle import NoReference, Oracle, random_inputs, run_file

NPUS = "ethos-u55-128", "ethos-u85-256"
MANUAL = (paths.ROOT / "docs" / "operators.md").read_text()
# For each operator, its types on each of NPUS.
TABLE = {
    kind: [re.sub(r"\b8\b", "int8 uint8", types).split() for types in (u55, u85)]
    for kinds, u55, u85 in re.findall(r"^\| ([A-Z][A-Z_0-9, ]+) \|([a-z0-9 ]+)\|([a-z0-9 ]+)\|", MANUAL, re.MULTILINE)
    for kind in kinds.split(", ")
    if kinds != "U55"
}
NO_STATE_COPIES = "Shared_Sram"  # With the arena in DRAM, the CPU copies a model's state.


def test_the_manual_and_the_examples_name_the_same_operators():
    assert TABLE.keys() == EXAMPLES.keys()


@pytest.mark.parametrize("kind", TABLE)
def test_operators_run_on_the_npu_in_exactly_the_listed_types(kind):
    for dtype in ("int8", "uint8", "int16", "int32", "bool"):
        listed = [dtype in types for types in TABLE[kind]]
        try:
            graph = example(kind, dtype)
        except (IndexError, TypeError, ValueError):  # The builder cannot even quantise it in this type.
            assert not any(listed), dtype
            continue
        for npu, on_npu in zip(NPUS, listed, strict=True):
            compiled = markeb.compile(graph.to_bytes(), npu, memory_mode=NO_STATE_COPIES).tflite
            assert (cpu_operators(compiled) == []) == on_npu, (dtype, npu)
        try:
            values = checking.reference_values(graph, {}) if any(listed) else None
        except NoReference:  # Neither package has this type, so markeb's own kernels are the judge.
            verification = markeb.verify(graph.to_bytes(), markeb.compile(graph.to_bytes(), NPUS[0]), litert=False)
            assert verification.verdict != 1, (dtype, verification)
            continue
        for npu in (npu for npu, on_npu in zip(NPUS, listed, strict=True) if on_npu):
            assert checking.find_graph_fault(graph, {"npu": npu}, values) is None, (dtype, npu)


def test_the_manual_covers_velas_report(tmp_path):
    subprocess.run([Path(sys.executable).parent / "vela", "--supported-ops-report"], cwd=tmp_path, check=True)
    tables = re.findall(
        r"^## [^\n]*TFLite Summary Table(.*?)^(?=## )", (tmp_path / "SUPPORTED_OPS.md").read_text(), re.M | re.S
    )
    for table, count in zip(tables, (52, 70), strict=True):
        kinds = set(re.findall(r"^\| ([A-Z][A-Z_0-9]+) \|", table, re.MULTILINE))
        assert len(kinds) >= count
        assert kinds - TABLE.keys() <= {"READ_VARIABLE", "ASSIGN_VARIABLE"}


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name, (_, types) in FUNCTIONS.items() for dtype in types]
)
def test_functions_are_exact_on_every_value(name, dtype, long):
    for seed in range(60 if long else 2 if dtype == "int16" else 4):
        graph, values = whole_range(name, dtype, seed)
        npu = NPUS[seed % 2]
        assert cpu_operators(markeb.compile(graph.to_bytes(), npu).tflite) == [], (seed, npu)
        assert checking.find_graph_fault(graph, {"npu": npu}, [Oracle(graph).run([values])]) is None, (seed, npu)


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize(
    ("shape", "dtype", "result"),
    [
        ((1, 1001), "int8", None),
        ((300, 16), "uint8", None),
        ((37, 9), "int8", "int16"),
        ((1, 4, 16, 70), "int16", None),
    ],
)
def test_softmax_in_each_of_its_forms(npu, shape, dtype, result):
    b = Builder()
    checking.assert_exact(b.finish(b.softmax(b.input(shape, dtype, -8, 8), dtype=result)), npu=npu)


@pytest.mark.parametrize("npu", NPUS)
def test_a_softmax_whose_sum_is_past_the_kernels_range_gives_zeros(npu):
    b = Builder()
    program = markeb.compile(b.finish(b.softmax(b.input((1, 1001)))).to_bytes(), npu)
    assert (markeb.run(program, [np.zeros((1, 1001), np.int8)])[0] == -128).all()


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-256", "ethos-u85-128", "ethos-u85-2048"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_an_embedding_of_tokens_that_arrive_at_run_time(npu, dtype):
    b = Builder()
    table = b.constant(b.rng.uniform(-1, 1, (300, 24)), dtype)
    graph = b.finish(b.fully_connected(b.embedding(table, b.input((7,), "int32")), 5))
    program = markeb.compile(graph.to_bytes(), npu)
    assert cpu_operators(program.tflite) == ([] if "u85" in npu else ["EMBEDDING_LOOKUP"])
    values = [Oracle(graph).run([np.int32(tokens)]) for tokens in ([0, 299, 7, 7, 256, 1, 128], range(100, 107))]
    assert checking.find_graph_fault(graph, {"npu": npu}, values) is None
    assert markeb.verify(graph.to_bytes(), program, litert=False).exact


def test_an_embedding_that_dequantises_stays_on_the_cpu_and_runs():
    b = Builder()
    rows = b.embedding(b.constant(b.rng.uniform(-1, 1, (9, 4)), "int8", (1 / 127, 0)), b.input((3,), "int32"))
    rows.dtype, rows.scales, rows.zero_points = np.dtype("float32"), (), ()
    graph, settings = b.finish(rows), {"npu": NPUS[1]}
    assert cpu_operators(markeb.compile(graph.to_bytes(), **settings).tflite) == ["EMBEDDING_LOOKUP"]
    assert checking.find_graph_fault(graph, settings, [Oracle(graph).run([np.int32([8, 0, 3])])]) is None


def test_the_report_of_supported_operators_names_those_of_the_manual(cli, tmp_path):
    cli("--supported-ops-report", cwd=tmp_path)
    assert set(re.findall(r"^\| ([A-Z][A-Z_0-9]+) \|", (tmp_path / "SUPPORTED_OPS.md").read_text(), re.M)) == set(TABLE)


def _reason(graph, **settings):
    report = markeb.compile(graph.to_bytes(), NPUS[0], **settings).report
    return " ".join(op.get("reason") or "" for op in report["operators"]), " ".join(report["warnings"])


@pytest.mark.parametrize(("scales", "message"), [((), "no scale"), ((0.0,), "scale 0"), ((np.nan,), "scale nan")])
def test_unusable_quantisation_stays_on_the_cpu_with_a_warning(scales, message):
    graph = example("ADD", "int8")
    graph.inputs[0].scales, graph.inputs[0].zero_points = scales, (0,) * len(scales)
    assert all(message in text for text in _reason(graph))


def test_asymmetric_signed_weights_need_the_option():
    graph = example("CONV_2D", "int8")
    values = checking.reference_values(graph, {})
    graph.operators[0].inputs[1].zero_points = (3,) * 5
    assert "force-symmetric-int-weights" in _reason(graph)[0]
    program = markeb.compile(graph.to_bytes(), NPUS[0], force_symmetric_int_weights=True)
    assert cpu_operators(program.tflite) == []
    assert (markeb.run(program, [values[0][graph.inputs[0]]])[0] == values[0][graph.outputs[0]]).all()


def _streaming_model(dtype, initial):
    """A resource holds the last input. The output subtracts it from the new one, after the resource is assigned."""
    b = Builder()
    x = b.input((1, 4, 8), dtype)
    old = b.tensor(x.shape, dtype, b.samples[x], x)
    start = Tensor(x.shape, x.dtype, x.scales, x.zero_points, data=initial(x).astype(dtype))
    handle = Tensor((), np.dtype("uint32"))
    declare = Operator("VAR_HANDLE", [], [handle], schema.VarHandleOptionsT("", "state"))
    b.operators += [Operator("CALL_ONCE", [], [], schema.CallOnceOptionsT(1)), declare]
    b.add_operator("READ_VARIABLE", [handle], old)
    b.add_operator("ASSIGN_VARIABLE", [handle, b.binary("MAXIMUM", x, old)], [])
    graph = b.finish(b.binary("SUB", x, old))
    setup = Operator("ASSIGN_VARIABLE", [handle, start], [])
    # Both subgraphs are written as one, so that they share operator codes and buffers.
    model = unpack(Graph([*graph.operators, setup], graph.inputs, graph.outputs).to_bytes())
    main = model.subgraphs[0]
    main.tensors[main.operators[1].outputs[0]].type = schema.TensorType.RESOURCE
    model.subgraphs.append(schema.SubGraphT(main.tensors, [], [], [main.operators[1], main.operators.pop()]))
    return pack(model), graph


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize(
    "initial", [lambda x: np.full(x.shape, 7), lambda x: np.arange(x.size).reshape(x.shape)], ids=["uniform", "varied"]
)
def test_resource_variables_become_state_on_the_npu(npu, dtype, initial):
    content, graph = _streaming_model(dtype, initial)
    assert cpu_operators(markeb.compile(content, npu, memory_mode=NO_STATE_COPIES).tflite) == []
    assert "READ_VARIABLE" in cpu_operators(markeb.compile(content, npu, ignore_ops="CALL_ONCE").tflite)
    rng = np.random.default_rng(0)
    inferences = [random_inputs(graph, rng) for _ in range(3)]
    result = graph.tensors().index(graph.outputs[0])
    expected = [[values[result]] for values in run_file(content, inferences)]
    assert checking.find_fault(content, {"npu": npu}, inferences, expected) is None
