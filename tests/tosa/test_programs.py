"""ExecuTorch's .pte files: inspecting them, running them, and refusing damaged ones."""

import contextlib
import json
import struct
import sys

import markeb
import numpy as np
import pytest

from tests.harness import paths
from tests.harness.hosts import execute
from tests.tosa import programs
from tests.tosa.programs import NPUS, SCALE, ZERO_POINT

U55 = NPUS[0]
X = np.array([[-128, -7, 0], [1, 50, 100]], np.int8)
EXPORTED = sorted(path.stem for path in (paths.SHARED / "pytorch").glob("*.pte")) or ["all"]


@pytest.mark.parametrize("npu", NPUS)
def test_delegates_and_quantisation_run_without_a_host(npu):
    reals = ((X.astype(np.float32) - ZERO_POINT) * SCALE).astype(np.float32)
    (result,) = markeb.run(programs.inverting(npu), reals)
    assert result.dtype == np.float32 and np.array_equal(result, ((~X).astype(np.float32) - ZERO_POINT) * SCALE)


@pytest.mark.parametrize("npu", NPUS)
def test_a_delegate_keeps_its_state_until_a_reset(npu):
    runner = markeb.Runner(programs.delaying(npu))
    assert runner.model.has_state
    start = [[1, 2, 3], [4, 5, 6]]
    assert [runner.run(value)[0].tolist() for value in (X, ~X, X)] == [start, X.tolist(), (~X).tolist()]
    runner.reset()
    assert runner.run(X)[0].tolist() == start


def test_methods_share_the_buffers_that_were_planned_for_all():
    writer, reader = programs.ProgramWriter(), programs.ProgramWriter()
    x = writer.tensor("int8")
    writer.call("aten::clone.out", x, writer.tensor("int8", is_shared=True))
    y = reader.call("aten::clone.out", reader.tensor("int8", is_shared=True), reader.tensor("int8"))
    runner = markeb.Runner(programs.pack([writer.method("forward", [x], [x], 16), reader.method("get", [], [y], 16)]))
    runner.run(X)
    runner.select("get")
    assert np.array_equal(runner.run([])[0], X)


def test_a_change_of_type_needs_no_pytorch():
    p = programs.ProgramWriter()
    x = p.tensor("int8")
    content = p.finish([x], [p.call("dim_order_ops::_to_dim_order_copy.out", x, p.number(False), p.tensor("float32"))])
    assert markeb.run(content, X)[0].tolist() == np.float32(X).tolist()


def test_a_condition_chooses_what_runs():
    runner = markeb.Runner(programs.branching(U55))
    for condition in (True, False, True):
        assert np.array_equal(runner.run([X, np.array([condition])])[0], ~X if condition else X)


def test_other_operators_go_to_the_host(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    content = programs.with_cpu_operator(U55)
    with pytest.raises(markeb.UnsupportedError, match=r"aten::add\.Scalar_out.*no kernel"):
        markeb.run(content, X)

    def add(tensor, other, alpha, out):
        out[...] = tensor + other * alpha

    for kernel in (add, lambda tensor, other, alpha, out: tensor + other):
        assert np.array_equal(markeb.run(content, X, kernels={"aten::add.Scalar_out": kernel})[0], ~(~X + np.int8(5)))
    with pytest.raises(markeb.InvalidArgumentError, match="no output a scale"):
        markeb.run(content, X, dequantise=True)


def test_inspect_lists_the_delegates_and_what_is_on_the_cpu(tmp_path):
    (tmp_path / "p.pte").write_bytes(programs.with_cpu_operator(U55))
    report = json.loads(execute(paths.CLI, "inspect", tmp_path / "p.pte", "--json"))
    assert report["format"] == "pte" and report["target"]["npu"] == U55
    assert [op["kind"] for op in report["operators"] if op["placement"] == "cpu"] == ["aten::add.Scalar_out"]
    (scratch,) = struct.unpack("<I", programs.inverting_blocks(U55)["scratch_size"])
    assert [segment["arena_bytes"] for segment in report["segments"]] == [scratch] * 2
    assert report["estimate"]["cycles"] == sum(segment["cycles"] for segment in report["segments"]) > 0
    assert "aten::add.Scalar_out" in execute(paths.CLI, "inspect", tmp_path / "p.pte")


def test_a_program_is_no_source():
    with pytest.raises(markeb.Error, match="compiled already"):
        markeb.compile(programs.inverting(U55))


def test_another_backend_is_listed_but_cannot_run():
    content = programs.inverting(U55, backend="XnnpackBackend")
    assert any("XnnpackBackend" in op["kind"] + op["name"] for op in markeb.inspect(content)["operators"])
    with pytest.raises(markeb.UnsupportedError, match="XnnpackBackend"):
        markeb.run(content, X.astype(np.float32))


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"scratch_size": struct.pack("<I", 2)}, "outside its region"),
        ({"scratch_size": struct.pack("<I", 1 << 31)}, "256 MiB"),
        ({"inputs": struct.pack("<i", 9)}, "cut short"),
        ({"outputs": struct.pack("<i", 0)}, "gives 2 values to a delegate of 1"),
        ({"cmd_data": b"nonsense"}, "delegate 0"),
    ],
)
def test_a_bad_delegate_gets_a_clear_error(blocks, message):
    with pytest.raises(markeb.Error, match=message):
        markeb.Model(programs.inverting(U55, lambda own: own | blocks))


def test_an_endless_program_can_be_cancelled():
    p = programs.ProgramWriter()
    x = p.tensor("int8")
    p.jump_unless(p.number(False), 0)
    calls = []
    with pytest.raises(markeb.CancelledError):
        markeb.run(p.finish([x], [x]), X, progress=lambda *_: calls.append(0) or len(calls) > 3)


def test_damaged_files_are_refused_or_run(long):
    rng = np.random.default_rng(0)
    ran = 0
    for whole in (make(U55) for make in (programs.inverting, programs.delaying)):
        for _ in range(5000 if long else 300):
            content = bytearray(whole)
            content[rng.integers(len(content))] = rng.choice([0, 1, 2, 3, 7, 255, rng.integers(256)])
            refusals = markeb.InvalidModelError, markeb.UnsupportedError, markeb.LimitExceededError
            with contextlib.suppress(*refusals, markeb.InvalidArgumentError):
                model = markeb.Model(content)
                markeb.inspect(model)
                markeb.run(model, [bytes(tensor.size_bytes) for tensor in model.inputs])
                ran += 1
    assert ran > 100


@pytest.mark.parametrize("name", EXPORTED)
def test_exported_programs_are_inspected(shared, name):
    path = shared / "pytorch" / f"{name}.pte"
    report = markeb.inspect(path)
    assert len(report["segments"]) == path.read_bytes().count(b"vela_bin_stream")
    assert all(segment["cycles"] > 0 and segment["arena_bytes"] > 0 for segment in report["segments"])
    assert report["operator_counts"]["cpu"] >= 2
