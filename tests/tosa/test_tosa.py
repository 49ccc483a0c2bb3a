"""TOSA as a source: other people's networks, each operator, the fusions, and files that are refused."""

import contextlib
import re

import markeb
import numpy as np
import pytest

from tests.harness import checking, paths
from tests.tosa.examples import EXAMPLES, example
from tests.tosa.writer import TosaGraph

U55, U85 = "ethos-u55-128", "ethos-u85-256"
NETWORKS = sorted(path.stem for path in (paths.SHARED / "tosa").glob("*.tosa")) or ["all"]
_MANUAL = (paths.ROOT / "docs" / "tosa.md").read_text()
U85_ONLY = set(re.findall(r"[A-Z_]{4,}", re.search(r"^\| U85 only \|(.*)", _MANUAL, re.MULTILINE)[1]))


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_give_the_reference_models_vectors(shared, name, long):
    model = markeb.Model(shared / "tosa" / f"{name}.tosa")
    inputs, expected = (
        [np.load(path) for path in sorted((shared / "tosa" / "vectors").glob(f"{name}.{role}*.npy"))]
        for role in ("in", "out")
    )
    inputs = [value.astype(tensor.dtype) for value, tensor in zip(inputs, model.inputs, strict=True)]
    runnable = {"reference kernels": model}
    for turn, npu in enumerate(checking.NPUS if long else (U55, U85), NETWORKS.index(name)):
        program = markeb.compile(model, npu, optimise=("Size", "Performance")[turn % 2])
        runnable[npu] = program.artifact("model.npz")
    for label, source in runnable.items():
        for actual, wanted in zip(markeb.run(source, inputs), expected, strict=True):
            assert checking.difference(actual, wanted.astype(actual.dtype)) is None, label


@pytest.mark.parametrize("npu", [U55, U85])
@pytest.mark.parametrize("name", EXAMPLES)
def test_operators_run_where_the_manual_says(name, npu):
    content = example(name)
    if npu == U55 and name in U85_ONLY:
        with pytest.raises(markeb.UnsupportedError, match=rf"operator \d+ \({name} .*{U55}: .*could run it: ethos-u85"):
            markeb.compile(content, npu)
    else:
        verification = markeb.verify(content, markeb.compile(content, npu))
        assert verification.exact, verification


def test_every_operator_of_the_profile_has_an_example():
    checked = re.findall(r"\{Code::k(\w+), [k\"]", (paths.ROOT / "lib/formats/tosa/file/checks.cc").read_text())
    assert {name.lower() for name in checked} == {name.split()[0].replace("_", "").lower() for name in EXAMPLES}


def _operations(content, npu):
    return re.findall(r"OP_(CONV|DEPTHWISE|POOL|ELEMENTWISE)", markeb.disassemble(markeb.compile(content, npu)))


@pytest.mark.parametrize("npu", [U55, U85])
@pytest.mark.parametrize("name", ["CLAMP", "ADD twice rounded", "ADD once rounded", "MUL scaled"])
def test_rescales_clamps_and_tables_leave_one_operation(name, npu):
    assert len(_operations(example(name), npu)) == 1


def test_transposes_around_a_pointwise_operator_cancel():
    g = TosaGraph()
    x = g.op("TRANSPOSE", [g.input("int8", (1, 5, 4, 6))], None, (1, 6, 5, 4), [0, 3, 1, 2])
    x = g.op("TRANSPOSE", [g.rescale(x, "int8", 1234567890, 31)], None, (1, 5, 4, 6), [0, 2, 3, 1])
    assert len(_operations(g.finish(x), U55)) == 1


def test_outputs_may_be_inputs_constants_and_repeats():
    g = TosaGraph()
    x = g.input("int32", (2, 3))
    y = g.op("ABS", [x])
    content = g.finish(y, x, g.const("int8", [1, 2, 3]), y)
    assert markeb.verify(content, markeb.compile(content, U55)).exact


def test_no_output_is_left_in_the_input_region():
    g = TosaGraph()
    x, passed = g.input("int32", (2, 3)), g.input("int32", (2, 3))
    program = markeb.compile(g.finish(passed, g.op("ABS", [x])), U55, separate_io_regions=True)
    with pytest.raises(markeb.Error, match="has no place"):
        program.artifact("model.npz")


def test_more_working_memory_than_an_archive_can_hold_is_refused():
    g = TosaGraph()
    x = g.input("int8", (1, 4096, 4096, 9))
    with pytest.raises(markeb.Error, match="the limit is 256 MiB"):
        markeb.compile(g.finish(x, g.op("BITWISE_NOT", [x])), "ethos-u85-256")


def _gather(g, indices):
    return g.op("GATHER", [g.input("int8", (1, 6, 3)), indices], None, (1, 2, 3))


def test_a_result_that_tosa_leaves_undefined_is_unchecked_not_wrong():
    g = TosaGraph()
    content = g.finish(_gather(g, g.op("ABS", [g.input("int32", (1, 2))])))
    program = markeb.compile(content, U85)
    out_of_range = [np.array([[0, 6]], np.int32), np.zeros((1, 6, 3), np.int8)]
    assert markeb.verify(content, program, out_of_range).verdict == markeb.Verdict.UNCHECKED
    assert markeb.verify(content, program).exact  # Made-up inputs shrink until the source takes them.


def _cycle(g):
    g.input("int32", (2,))
    return g.op("ADD", ["t0", "t1"])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda g: g.op("EXP", [g.input("int32", (2,))]), markeb.UnsupportedError, r"EXP.*outside TOSA's integer"),
        (lambda g: g.op("ABS", [g.input("float32", (2,))]), markeb.UnsupportedError, r"'t0' is float32"),
        (lambda g: g.op("WHILE_LOOP", [g.input("int32", (2,))]), markeb.UnsupportedError, r"no control flow"),
        (lambda g: g.op("ABS", [g.input("int32", (-1, 2))]), markeb.UnsupportedError, r"fixed sizes"),
        (lambda g: g.op("ABS", [g.input("int32", (1 << 20,) * 4)]), markeb.LimitExceededError, r"make it smaller"),
        (lambda g: g.op("ABS", [g.input("int32", (2,))], None, (3,)), markeb.InvalidModelError, r"inputs give \[2\]"),
        (lambda g: g.op("ADD", [g.input("int32", (2,))]), markeb.InvalidModelError, r"no form of it from \(int32\)"),
        (lambda g: g.op("REVERSE", [g.input("int8", (2,))], None, None, 1), markeb.InvalidModelError, r"axis is 1"),
        (lambda g: g.op("ADD", [g.input("int32", (2,)), "nowhere"]), markeb.InvalidModelError, r"named 'nowhere'"),
        (_cycle, markeb.InvalidModelError, r"cycle"),
        (lambda g: _gather(g, g.const("int32", [[0, 6]])), markeb.InvalidModelError, r"out of range for 6 rows"),
    ],
)
def test_bad_graphs_get_a_clear_error(make, error, message):
    g = TosaGraph()
    with pytest.raises(error, match=message):
        markeb.Model(g.finish(make(g)))


def test_only_version_1_is_read():
    g = TosaGraph()
    result = g.op("ABS", [g.input("int32", (2,))])
    markeb.Model(g.finish(result, version=(1, 1)))
    with pytest.raises(markeb.UnsupportedError, match="TOSA 0.80"):
        markeb.Model(g.finish(result, version=(0, 80)))


def test_damaged_files_are_refused_or_compile_correctly(long):
    rng = np.random.default_rng(0)
    loaded = 0
    for name in EXAMPLES:
        whole = example(name)
        for _ in range(400 if long else 12):
            content = bytearray(whole)
            content[rng.integers(8, len(content))] = rng.choice([0, 1, 2, 3, 7, 255, rng.integers(256)])
            refusals = markeb.InvalidModelError, markeb.UnsupportedError, markeb.LimitExceededError
            with contextlib.suppress(*refusals):
                verification = markeb.verify(content, markeb.compile(content, str(rng.choice([U55, U85]))), max_runs=6)
                assert verification.verdict != 1, (name, verification)
                loaded += 1
    assert loaded > len(EXAMPLES)
