"""The U55 is known to count leading zeros, and to shift right, only for positive values."""

import re

import markeb
import numpy as np
import pytest

from tests.tosa.writer import TosaGraph

U55 = "ethos-u55-128"


def _operations(model):
    return " ".join(re.findall(r"OP_(?:POOL|ELEMENTWISE) (\w+)", markeb.disassemble(markeb.compile(model, U55))))


def _assert_exact_without(unproven, content, inputs):
    """The simulator gives the likely result of an unproven operation, so the stream itself is checked."""
    assert unproven not in _operations(content)
    assert markeb.verify(content, markeb.compile(content, U55), inputs).exact


@pytest.mark.parametrize("name", ["micro_speech_int8", "kws_ds_cnn_s_int16"])
@pytest.mark.parametrize("path", ["tosa/{}.tosa", "models/{}.tflite"])
def test_a_softmax_is_proven_and_needs_no_guards(shared, path, name):
    operations = _operations(markeb.Model(shared / path.format(name)))
    assert "REDUCE_SUM CLZ" in operations
    assert operations.endswith("SHR")


def test_a_sum_may_be_zero_or_negative():
    g = TosaGraph()
    total = g.op("REDUCE_SUM", [g.input("int32", (3, 2))], None, (3, 1), 1)
    rows = np.array([[5, -5], [-9, 2], [70, 1]], np.int32)
    _assert_exact_without("REDUCE_SUM CLZ", g.finish(g.op("CLZ", [total])), [rows])


@pytest.mark.parametrize("offset", [0, 100])
def test_a_sum_of_distances_from_the_maximum_may_be_too(offset):
    g = TosaGraph()
    x = g.op("CAST", [g.input("int8", (2, 3))], "int32")
    distance = g.op("SUB", [x, g.op("REDUCE_MAX", [x], None, (2, 1), 1)])
    total = g.op("REDUCE_SUM", [g.op("ADD", [distance, g.const("int32", [[offset]])])], None, (2, 1), 1)
    rows = np.array([[4, 4, 4], [127, -128, -128]], np.int8)
    _assert_exact_without("REDUCE_SUM CLZ", g.finish(g.op("CLZ", [total])), [rows])


def test_a_negative_value_may_be_shifted_by_a_count_of_zeros():
    g = TosaGraph()
    x, y = g.input("int32", (4,)), g.input("int32", (4,))
    content = g.finish(g.op("ARITHMETIC_RIGHT_SHIFT", [x, g.op("CLZ", [y])], None, None, True))
    inputs = [np.array([-7, -(2**31), -1000, 99], np.int32), np.array([2**30, 1, 2**27, -1], np.int32)]
    _assert_exact_without("SHR", content, inputs)
