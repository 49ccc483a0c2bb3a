"""What ExecuTorch exports: 16-bit activations, and state that stays on the NPU."""

import io

import markeb
import numpy as np
import pytest

from tests.harness import paths
from tests.tosa.examples import example
from tests.tosa.writer import TosaGraph

U55, U85 = "ethos-u55-128", "ethos-u85-256"
EXPORTED = sorted(path.stem for path in (paths.SHARED / "pytorch").glob("*.tosa")) or ["all"]
EVERY_INT16 = np.arange(-32768, 32768, dtype=np.int16).reshape(1, 16, 256, 16)


@pytest.mark.parametrize("npu", [U55, U85])
@pytest.mark.parametrize("name", EXPORTED)
def test_exported_graphs_are_exact(shared, name, npu):
    model = markeb.Model(shared / "pytorch" / f"{name}.tosa")
    if (name, npu) == ("decoder_indexed_cache", U55):
        with pytest.raises(markeb.UnsupportedError, match="SCATTER|GATHER"):
            markeb.compile(model, npu)
        return
    verification = markeb.verify(model, markeb.compile(model, npu, separate_persistent_region=True))
    assert verification.exact, verification.report["message"]


def _tables():
    rng = np.random.default_rng(0)
    pole = np.clip(np.round(4e5 / (np.arange(513) - 256.5)), -32767, 32767)
    return {"pole": pole, "zigzag": np.resize([-32768, 32767], 513), "noise": rng.integers(-32768, 32768, 513)}


@pytest.mark.parametrize("npu", [U55, U85])
@pytest.mark.parametrize("narrowed", [False, True])
@pytest.mark.parametrize("name", _tables())
def test_an_int16_table_is_exact_for_every_value_whatever_its_steps(name, narrowed, npu):
    entries = _tables()[name].astype(np.int64)
    g = TosaGraph()
    y = g.op("TABLE", [g.input("int16", EVERY_INT16.shape), g.const("int16", entries)], "int32")
    content = g.finish(g.rescale(y, "int16", 1 << 30, 37) if narrowed else y)
    index, fraction = np.divmod(EVERY_INT16.astype(np.int64) + 32768, 128)
    expected = entries[index] * 128 + (entries[index + 1] - entries[index]) * fraction
    for runnable in (content, markeb.compile(content, npu)):
        assert np.array_equal(markeb.run(runnable, EVERY_INT16)[0], (expected + 64) >> 7 if narrowed else expected)


@pytest.mark.parametrize("npu", [U55, U85])
def test_state_in_its_own_region_outlives_the_arena(npu):
    content = example("VARIABLE_READ")
    program = markeb.compile(content, npu, separate_persistent_region=True)
    archive = np.load(io.BytesIO(program.artifact("model.npz")))
    (source,), (result,) = program.inputs, program.outputs
    assert archive["variable_region"].tolist() == [5] and archive["variable_offset"].tolist() == [0]
    state = bytearray(bytes(archive["variable_data"][0]).ljust(program.persistent_bytes, b"\0"))
    highest = np.frombuffer(bytes(state), np.int32)[: np.prod(source.shape)]
    for value in np.random.default_rng(0).integers(-(2**31), 2**31, (4, highest.size), np.int32):
        arena = bytearray(b"\xa5" * program.arena_bytes)
        arena[source.offset : source.offset + source.size_bytes] = value.tobytes()
        markeb.simulate(*program.command_streams, [archive["weight_data"].tobytes(), arena, b"", b"", b"", state])
        highest = np.maximum(highest, value)
        assert arena[result.offset : result.offset + result.size_bytes] == highest.tobytes()


def test_results_keep_the_shapes_and_names_of_the_source():
    g = TosaGraph()
    content = g.finish(g.op("REDUCE_MAX", [g.input("int8", (2, 3))], None, (2, 1), 1))
    archive = markeb.compile(content, U55).artifact("model.npz")
    assert np.load(io.BytesIO(archive))["output_shape"].shape == (1, 6)
    results = markeb.run(archive, {"t0": np.array([[1, 2, 3], [6, 5, 4]], np.int8)})
    assert results["t1"].tolist() == [[3], [6]]


def test_a_budget_for_the_scratch_is_met_or_names_the_least(shared):
    source = shared / "pytorch" / "gru.tosa"
    with pytest.raises(markeb.OverBudgetError) as failure:
        markeb.compile(source, U55, arena_budget=16)
    least = failure.value.needed
    assert (
        markeb.compile(source, U55, arena_budget=least).arena_bytes == least < markeb.compile(source, U55).arena_bytes
    )
