"""Floats, coarse gates and int64 indices that can leave the CPU, and what is said of those that cannot."""

import markeb
import numpy as np
import pytest

from tests.harness import checking
from tests.harness.builder import Builder
from tests.harness.graph import cpu_operators
from tests.harness.oracle import Oracle

U55, U85 = "ethos-u55-128", "ethos-u85-256"
EVERY_INT16 = np.arange(-32768, 32768, dtype=np.int16).reshape(1, 16, 256, 16)


def assert_exact_on_the_npu(graph, npu):
    assert cpu_operators(markeb.compile(graph.to_bytes(), npu).tflite) == []
    checking.assert_exact(graph, npu=npu)


def assert_exact_for_every_int16(graph, npu):
    program = markeb.compile(graph.to_bytes(), npu)
    assert cpu_operators(program.tflite) == []
    expected = Oracle(graph, []).run([EVERY_INT16])[graph.outputs[0]]
    assert checking.difference(markeb.run(program, EVERY_INT16)[0], expected) is None


def _through_views(b, x):
    y = b.unary("SIN", b.transpose(b.reshape(b.dequantize(x), (2, 8, 6)), (0, 2, 1)))
    return b.quantize(b.slice(y, (0, 1, 0), (2, 4, 8)), "int8")


def _joined(b, x):
    floats = b.dequantize(x)
    return b.quantize(b.concat([b.unary("COS", floats), b.unary("SQUARE", floats)], 3), "int8")


def _cast(b, x):
    return b.quantize(b.cast(b.binary("LESS", x, b.input(x.shape, quantisation=x)), "float32"), "int8", (2**-7, -5))


def _constant(b, x):
    floats = b.dequantize(b.constant(b.rng.uniform(-1, 1, x.shape), "int8"))
    return b.binary("MUL", b.binary("ADD", x, b.quantize(floats, "int8")), b.quantize(floats, "int8"))


def _masked(b, x):
    is_set = b.binary("NOT_EQUAL", b.dequantize(x), b.constant([0], "float32"))
    return b.select("SELECT_V2", is_set, x, b.input(x.shape, quantisation=x))


def _compared(b, x):
    return b.binary("GREATER_EQUAL", b.constant([0.25], "float32"), b.unary("SQUARE", b.dequantize(x)))


def _index_arithmetic(b, x):
    best = b.arg("ARG_MAX", x, dtype="int64")
    return b.cast(b.binary("ADD", b.binary("MUL", best, b.constant([3], "int64")), b.constant([-7], "int64")), "int32")


@pytest.mark.parametrize("npu", [U55, U85])
@pytest.mark.parametrize("make", [_through_views, _joined, _cast, _constant, _masked, _compared, _index_arithmetic])
def test_nothing_is_left_on_the_cpu(make, npu):
    b = Builder(1)
    assert_exact_on_the_npu(b.finish(make(b, b.input((1, 4, 4, 6)))), npu)


def test_a_move_that_stays_on_the_cpu_keeps_a_type_that_micro_takes():
    b = Builder()
    x = b.input((8, 16), "int16")
    graph = b.finish(b.quantize(b.gather(b.dequantize(x), b.input((3,), "int32"), 0), "int16", x))
    program = markeb.compile(graph.to_bytes(), U55)
    assert cpu_operators(program.tflite) == ["DEQUANTIZE", "GATHER", "QUANTIZE"] and program.artifact("micro.h")


def test_a_function_that_stays_on_the_cpu_sees_no_more_than_before():
    b = Builder()
    last_row = b.slice(b.dequantize(b.input((1, 200, 64), "int16")), (0, 199, 0), (1, 1, 64))
    graph = b.finish(b.quantize(b.unary("ELU", last_row), "int16"))
    program = markeb.compile(graph.to_bytes(), U55)
    assert program.report["memory"]["sram_bytes"] < 200 * 64 * 2 + 1024
    assert markeb.verify(graph.to_bytes(), program).verdict != markeb.Verdict.WRONG


def test_what_wrapped_as_unsigned_is_not_taken_for_narrow():
    b = Builder()
    wrapped = b.cast(b.cast(b.cast(b.input((4, 16)), "int32"), "uint32"), "int64")
    graph = b.finish(b.binary("ADD", wrapped, b.constant([1], "int64")))
    program = markeb.compile(graph.to_bytes(), U55)
    assert "ADD" in cpu_operators(program.tflite)
    assert not any("quantisation" in (op["reason"] or "") for op in program.report["operators"])


def test_int64_that_may_be_wide_stays():
    b = Builder()
    graph = b.finish(b.binary("MUL", b.arg("ARG_MAX", b.input((4, 6)), dtype="int64"), b.constant([1 << 30], "int64")))
    program = markeb.compile(graph.to_bytes(), U55)
    assert cpu_operators(program.tflite) == ["MUL"]
    assert "quantis" not in program.report["operators"][1]["reason"]


@pytest.mark.parametrize("npu", [U55, U85])
@pytest.mark.parametrize("kind", ["HARD_SWISH", "SQUARE", "ABS", "RELU6"])
def test_a_float_function_of_int16_is_exact_for_every_value(kind, npu):
    b = Builder(2)
    x = b.input(EVERY_INT16.shape, "int16", -5, 5)
    assert_exact_for_every_int16(b.finish(b.quantize(b.unary(kind, b.dequantize(x)), "int16")), npu)


@pytest.mark.parametrize("kind", ["SIN", "ELU"])
def test_a_function_of_int16_that_the_c_library_decides_stays(kind):
    b = Builder()
    graph = b.finish(b.quantize(b.unary(kind, b.dequantize(b.input((4, 8), "int16"))), "int16"))
    reasons = [op["reason"] for op in markeb.compile(graph.to_bytes(), U55).report["operators"]]
    assert len(reasons) == 3 and all("how the C library rounds" in reason for reason in reasons)


@pytest.mark.parametrize("npu", [U55, U85])
@pytest.mark.parametrize("scale", [2.7, 3, 4, 5.3])
@pytest.mark.parametrize("kind", ["LOGISTIC", "TANH"])
def test_a_coarse_int16_gate_is_exact_for_every_value(kind, scale, npu):
    b = Builder()
    assert_exact_for_every_int16(
        b.finish(b.unary(kind, b.input(EVERY_INT16.shape, "int16", quantisation=(scale, 0)))), npu
    )


@pytest.mark.parametrize("npu", [U55, U85])
def test_an_int16_table_whose_steps_overflow_follows_the_kernel(npu):
    b = Builder()
    x = b.input(EVERY_INT16.shape, "int16", quantisation=(0.5, 0))
    assert_exact_for_every_int16(b.finish(b.unary("LOG", x, (2e-4, 0))), npu)


def _fault(shared, name):
    path = shared / "faults" / f"{name}.tflite"
    program = markeb.compile(path, U55)
    verification = markeb.verify(path, program)
    assert verification.exact, verification.report["message"]
    return program


@pytest.mark.parametrize(
    "name",
    [
        "view_in_float_chain",
        "float_state",
        "int16_coarse_gate",
        "int16_float_islands",
        "open_batch_in_loop",
        "advice_for_int64",
    ],
)
def test_reported_models_are_wholly_on_the_npu(shared, name):
    assert cpu_operators(_fault(shared, name).tflite) == []


@pytest.mark.parametrize("name", ["loop_counter_on_npu", "empty_npu_job"])
def test_counters_and_reshapes_are_no_jobs(shared, name):
    program = _fault(shared, name)
    assert program.command_streams == () and "NOTHING in this model runs on the NPU" in program.report["warnings"][0]


def test_a_float_layer_norm_is_named_with_its_cure(shared):
    reasons = {
        op["reason"] for op in _fault(shared, "float_layer_norm").report["operators"] if op["placement"] == "cpu"
    }
    (reason,) = reasons
    assert "layer normalisation" in reason and "TFLITE_BUILTINS_INT8" in reason
