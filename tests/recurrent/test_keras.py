"""What Keras 3 really converts to. convert.py wrote models/."""

from pathlib import Path

import markeb
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.harness.graph import cpu_operators

MODELS = Path(__file__).with_name("models")
RECURRENT = "gru", "lstm", "bidirectional", "gru_open_batch", "lstm_open_batch", "masked"
U55 = "ethos-u55-128"


def litert_output(path, value):
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], value)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.mark.parametrize("npu", [U55, "ethos-u85-256"])
@pytest.mark.parametrize("name", RECURRENT)
def test_a_recurrent_model_is_one_job_and_exact(name, npu):
    path = MODELS / f"{name}.tflite"
    program = markeb.compile(path, npu, memory_mode="Shared_Sram")
    assert cpu_operators(program.tflite) == [] and len(program.command_streams) == 1
    assert program.report["warnings"] == [] and program.artifact("bare.c")
    verification = markeb.verify(path, program)
    assert verification.exact, verification.report["message"]


@pytest.mark.parametrize("name", RECURRENT)
def test_the_unrolled_model_gives_what_litert_makes_of_the_loop(name):
    path = MODELS / f"{name}.tflite"
    runner = markeb.Runner(markeb.compile(path, U55, fully_connected_rounding="litert"))
    for value in np.random.default_rng(0).integers(-128, 128, (8, 1, 6, 5), np.int8):
        assert np.array_equal(runner.run(value)[0], litert_output(path, value))


def test_a_loop_can_be_kept():
    path = MODELS / "gru.tflite"
    program = markeb.compile(path, U55, ignore_ops=["WHILE"])
    assert "WHILE" in cpu_operators(program.tflite) and markeb.verify(path, program).exact


def test_the_advice_for_a_layer_norm_does_cure_it():
    assert markeb.compile(MODELS / "layer_norm.tflite", U55).cpu_operator_count == 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gru_flex", ["is a Flex operator", "batch_size=1", "SELECT_TF_OPS"]),
        ("weights_only", ["only the model's weights are quantised", "converter.representative_dataset"]),
    ],
)
def test_a_warning_names_the_pattern_and_the_setting(name, words):
    warnings = " ".join(markeb.compile(MODELS / f"{name}.tflite", U55).report["warnings"])
    assert [word for word in words if word not in warnings] == []
