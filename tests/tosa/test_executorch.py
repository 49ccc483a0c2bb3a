"""Replays the call that ExecuTorch 1.6 makes to its Ethos-U compiler. executorch_trial.py runs the real package."""

import sys
import types

import markeb.executorch
import numpy as np
import pytest

from tests.tosa.delegate import SYSTEMS, run_delegate
from tests.tosa.examples import example


@pytest.fixture
def backend(monkeypatch):
    """ExecuTorch's module as it is without Vela, after markeb has taken Vela's place."""
    module = types.ModuleType("executorch.backends.arm.arm_vela")
    module.has_vela = False
    monkeypatch.setitem(sys.modules, module.__name__, module)
    markeb.executorch.replace_vela()
    assert module.has_vela
    return module


def _compile(backend, folder, content, npu):
    (folder / "out.tosa").write_bytes(content)
    system, mode = SYSTEMS[npu]
    backend.vela.main(
        [
            f"--accelerator-config={npu}",
            "--config=Arm/vela.ini",
            "--output-format=raw",
            f"--system-config={system}",
            f"--memory-mode={mode}",
            f"--output-dir={folder}/output",
            f"{folder}/out.tosa",
            *["--verbose-all"] * ("u65" in npu),
        ]
    )
    return np.load(folder / "output" / "out_vela.npz", allow_pickle=False)


def _places(archive, role):
    assert archive[f"{role}_shape"].shape[1] == 6
    return list(zip(*(archive[f"{role}_{key}"] for key in ("shape", "elem_size", "offset", "region")), strict=True))


def _run(archive, inputs):
    assert isinstance(archive["scratch_shape"][0], np.int64)
    payload, weights = archive["cmd_data"].tobytes(), archive["weight_data"].tobytes()
    places = _places(archive, "input"), _places(archive, "output")
    return run_delegate(payload, weights, int(archive["scratch_shape"][0]), *places, inputs)


@pytest.mark.parametrize("npu", SYSTEMS)
def test_the_archive_runs_as_the_delegate_runs_it(backend, tmp_path, npu):
    content = example("ADD once rounded")
    inputs = list(np.random.default_rng(0).integers(-128, 128, (2, 1, 5, 4, 6), np.int8))
    assert _run(_compile(backend, tmp_path, content, npu), inputs) == [markeb.run(content, inputs)[0].tobytes()]


@pytest.mark.parametrize("npu", SYSTEMS)
@pytest.mark.parametrize("name", ["executorch_mobilenet_block", "executorch_transformer_block"])
def test_recorded_graphs_give_the_reference_models_vectors(backend, shared, tmp_path, name, npu):
    archive = _compile(backend, tmp_path, (shared / "tosa" / f"{name}.tosa").read_bytes(), npu)
    given, expected = (np.load(shared / "tosa" / "vectors" / f"{name}.{role}0.npy") for role in ("in", "out"))
    assert _run(archive, [given.astype(np.int8)]) == [expected.astype(np.int8).tobytes()]


def test_a_failure_is_an_exception(backend, tmp_path):
    with pytest.raises(markeb.Error, match="INTDIV"):
        _compile(backend, tmp_path, example("INTDIV"), "ethos-u55-128")
