"""Replays the call that ExecuTorch 1.6 makes to its Ethos-U compiler. executorch_trial.py runs the real package."""

import io
import logging
import sys
import types

import markeb.executorch
import numpy as np
import pytest

from tests.tosa.delegate import SYSTEMS, run_delegate
from tests.tosa.examples import example
from tests.tosa.writer import TosaGraph


@pytest.fixture
def backend(monkeypatch, tmp_path):
    """ExecuTorch's two modules as they are without Vela, after markeb has taken Vela's place."""
    compiler = types.ModuleType("executorch.backends.arm.arm_vela")
    caller = types.ModuleType("executorch.backends.arm.ethosu.backend")

    def vela_compile(content, npu, max_scratch_size=None):
        assert compiler.has_vela
        (tmp_path / "out.tosa").write_bytes(content)
        system, mode = SYSTEMS[npu]
        flags = [f"--accelerator-config={npu}", "--config=Arm/vela.ini", "--output-format=raw"]
        flags += [f"--system-config={system}", f"--memory-mode={mode}", f"--output-dir={tmp_path}/output"]
        compiler.vela.main([*flags, f"{tmp_path}/out.tosa", *["--verbose-all"] * ("u65" in npu)])
        return np.load(io.BytesIO((tmp_path / "output" / "out_vela.npz").read_bytes()), allow_pickle=False)

    compiler.has_vela = False
    for module in (compiler, caller):
        module.vela_compile = vela_compile
        monkeypatch.setitem(sys.modules, module.__name__, module)
    markeb.executorch.replace_vela()
    return caller


def _places(archive, role):
    assert archive[f"{role}_shape"].shape[1] == 6
    return list(zip(*(archive[f"{role}_{key}"] for key in ("shape", "elem_size", "offset", "region")), strict=True))


def _run(archive, inputs):
    assert isinstance(archive["scratch_shape"][0], np.int64)
    payload, weights = archive["cmd_data"].tobytes(), archive["weight_data"].tobytes()
    places = _places(archive, "input"), _places(archive, "output")
    return run_delegate(payload, weights, int(archive["scratch_shape"][0]), *places, inputs)


@pytest.mark.parametrize("npu", SYSTEMS)
def test_the_archive_runs_as_the_delegate_runs_it(backend, npu):
    content = example("ADD once rounded")
    inputs = list(np.random.default_rng(0).integers(-128, 128, (2, 1, 5, 4, 6), np.int8))
    assert _run(backend.vela_compile(content, npu), inputs) == [markeb.run(content, inputs)[0].tobytes()]


@pytest.mark.parametrize("npu", SYSTEMS)
@pytest.mark.parametrize("name", ["executorch_mobilenet_block", "executorch_transformer_block"])
def test_recorded_graphs_give_the_reference_models_vectors(backend, shared, name, npu):
    archive = backend.vela_compile((shared / "tosa" / f"{name}.tosa").read_bytes(), npu)
    given, expected = (np.load(shared / "tosa" / "vectors" / f"{name}.{role}0.npy") for role in ("in", "out"))
    assert _run(archive, [given.astype(np.int8)]) == [expected.astype(np.int8).tobytes()]


def test_a_failure_is_an_exception(backend):
    with pytest.raises(markeb.Error, match="INTDIV"):
        backend.vela_compile(example("INTDIV"), "ethos-u55-128")


def _two_convolutions():
    """The wide map between them need not exist whole."""
    g = TosaGraph()
    x = g.input("int8", (1, 32, 32, 8))
    for inputs, outputs in ((8, 64), (64, 8)):
        operands = [x, g.const("int8", g.rng.integers(-9, 9, (outputs, 3, 3, inputs))), g.const("int32", [0] * outputs)]
        operands += [g.const("int8", [0]), g.const("int8", [0])]
        sums = g.op("CONV2D", operands, "int32", (1, 32, 32, outputs), [1] * 4, [1, 1], [1, 1])
        x = g.rescale(sums, "int8", 1 << 30, 37)
    return g.finish(x)


def _scratch(backend, npu="ethos-u55-128", **keywords):
    return backend.vela_compile(_two_convolutions(), npu, **keywords)["scratch_shape"][0]


@pytest.mark.parametrize("npu", SYSTEMS)
def test_max_scratch_size_is_a_budget(backend, npu):
    with pytest.raises(markeb.OverBudgetError, match="Raise max_scratch_size to") as failure:
        _scratch(backend, npu, max_scratch_size=64)
    assert (failure.value.option, failure.value.given) == ("max_scratch_size", 64)
    assert _scratch(backend, npu, max_scratch_size=failure.value.needed) == failure.value.needed < 32 * 32 * 64


def test_options_reach_every_delegate(backend):
    markeb.executorch.replace_vela(disable_cascading=True)
    assert _scratch(backend) > 32 * 32 * 64
    markeb.executorch.replace_vela(optimise="size", disable_cascading=False, separate_io_regions=False)
    assert _scratch(backend) == _scratch(backend, max_scratch_size=1 << 20) <= 32 * 32 * 16
    markeb.executorch.replace_vela(arena_budget=1 << 20)
    assert _scratch(backend, max_scratch_size=20000) <= 20000 < _scratch(backend)


@pytest.mark.parametrize("options", [{"optimize": "Size"}, {"resident_weights": True}, {"memory_mode": "Sram_Only"}])
def test_an_option_that_cannot_work_is_refused_at_once(backend, options):
    with pytest.raises(markeb.InvalidConfigError, match="optimize|resident-weights|memory-mode to EthosUCompileSpec"):
        markeb.executorch.replace_vela(**options)


def test_each_delegate_can_be_verified(backend, caplog, monkeypatch, tmp_path):
    markeb.executorch.replace_vela(verify=True)
    with caplog.at_level(logging.INFO, "markeb"):
        backend.vela_compile(example("MAXIMUM"), "ethos-u55-128")
    assert "verified a delegate: the outputs agree" in caplog.text
    monkeypatch.setattr(markeb, "main", lambda arguments: 0)  # The last archive stays.
    with pytest.raises(markeb.InternalError, match="not what its source computes"):
        backend.vela_compile(example("MINIMUM"), "ethos-u55-128")
