"""Every attribute and feature flag of a TOSA file is honoured or refused."""

import markeb
import numpy as np
import pytest

from tests.harness import checking
from tests.tosa.examples import EXAMPLES, example_graph
from tests.tosa.writer import TosaGraph

NPUS = "ethos-u55-128", "ethos-u65-256", "ethos-u85-256"
UNSIGNED_CAST = 1 << 2


def _assert_gives(content, x, expected):
    assert checking.difference(markeb.run(content, [x])[0], expected) is None
    for npu in NPUS:
        assert checking.find_fault(content, {"npu": npu}, [[x]], [[expected]]) is None, npu


@pytest.mark.parametrize("unsigned", [False, True])
@pytest.mark.parametrize("result", ["bool", "int8", "int16", "int32"])
@pytest.mark.parametrize("source", ["int8", "int16", "int32"])
def test_a_cast_honours_input_unsigned(source, result, unsigned):
    g = TosaGraph()
    y = g.op("CAST", [g.input(source, (1, 6))], result, None, unsigned)
    x = np.array([[-1, np.iinfo(source).min, 1, np.iinfo(source).max, 0, -77]], source)
    expected = x.view(f"u{source}" if unsigned else source).astype(result)
    _assert_gives(g.finish(y, compatibility=((2026, 11), np.uint64(UNSIGNED_CAST * unsigned))), x, expected)


def test_the_published_unsigned_cast(shared):
    content = (shared / "faults" / "cast_unsigned.tosa").read_bytes()
    _assert_gives(content, np.array([[-1, -128, 1, 127]], "int8"), np.array([[255, 128, 1, 127]], "int32"))


def test_a_bool_cannot_be_unsigned():
    g = TosaGraph()
    with pytest.raises(markeb.InvalidModelError, match="bool cannot be read as unsigned"):
        markeb.Model(g.finish(g.op("CAST", [g.input("bool", (2,))], "int8", None, True)))


@pytest.mark.parametrize("batches", [(1, 3), (3, 1)])
def test_a_matrix_product_broadcasts_a_batch_of_one(batches):
    g = TosaGraph()
    x, y = (g.rng.integers(-128, 128, shape, "int8") for shape in ((batches[0], 4, 5), (batches[1], 5, 2)))
    operands = [g.input("int8", x.shape), g.const("int8", y), g.const("int8", [0]), g.const("int8", [0])]
    _assert_gives(g.finish(g.op("MATMUL", operands, "int32", (3, 4, 2))), x, x.astype("int32") @ y)


def test_a_sum_is_true_in_whatever_order_the_npu_adds():
    g = TosaGraph()
    content = g.finish(g.op("REDUCE_SUM", [g.input("int32", (4, 2))], None, (1, 2), 0))
    x = np.array([[2**31 - 1, 1], [-(2**31), 2], [2**31 - 1, 3], [-(2**31 - 9), 4]], "int32")
    _assert_gives(content, x, np.array([[7, 10]], "int32"))


def test_verify_says_that_an_average_overflows():
    g = TosaGraph()
    x, zero = g.input("int16", (1, 260, 260, 1)), g.const("int16", [0])
    content = g.finish(g.op("AVG_POOL2D", [x, zero, zero], None, (1, 1, 1, 1), [260, 260], [1, 1], [0, 0, 0, 0]))
    with pytest.raises(markeb.UnsupportedError, match=r"AVG_POOL2D.*a sum overflows"):
        markeb.run(content, [np.full((1, 260, 260, 1), 32767, "int16")])


# How many attributes each operator has in the schema of TOSA's tools 2026.11. The others have none.
ATTRIBUTE_COUNTS = {
    5: "CONV2D CONV3D DEPTHWISE_CONV2D RESCALE",
    4: "AVG_POOL2D MAX_POOL2D TRANSPOSE_CONV2D",
    3: "CLAMP",
    2: "ARGMAX REDUCE_MAX REDUCE_MIN",
    1: "ARITHMETIC_RIGHT_SHIFT CAST CONCAT MAXIMUM MINIMUM REDUCE_ALL REDUCE_ANY REDUCE_SUM RESIZE REVERSE TRANSPOSE",
}


def _with_attribute(name, number, value):
    g, result = example_graph(name)
    g.set_attribute(name.split()[0], number, value)
    return g.finish(result)


@pytest.mark.parametrize("name", [name for name in EXAMPLES if " " not in name])
def test_the_first_attribute_beyond_the_known_ones_is_refused(name):
    count = next((count for count, names in ATTRIBUTE_COUNTS.items() if name in names.split()), 0)
    with pytest.raises(markeb.UnsupportedError, match=rf"\({name}\).*attribute, number {count}, that markeb does not"):
        markeb.Model(_with_attribute(name, count, 1))


@pytest.mark.parametrize(
    ("name", "number", "known", "unknown"),
    [
        ("CONV2D", 4, 5, 7),
        ("TRANSPOSE_CONV2D", 3, 5, 40),
        ("AVG_POOL2D", 3, 5, 8),
        ("MAX_POOL2D", 3, 2, 3),
        ("CLAMP", 2, 1, 3),
        ("ARGMAX", 1, 1, 3),
        ("MAXIMUM", 0, 2, 3),
    ],
)
def test_an_unknown_value_of_an_attribute_is_refused(name, number, known, unknown):
    markeb.Model(_with_attribute(name, number, known))
    with pytest.raises(markeb.InvalidModelError, match="a value that markeb does not know"):
        markeb.Model(_with_attribute(name, number, unknown))


def _small(**settings):
    g = TosaGraph()
    return g.finish(g.op("ABS", [g.input("int32", (2,))]), **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"compatibility": (None, np.uint64(1 << 1))}, "block-scaled floating point"),
        ({"compatibility": (None, np.uint64(1 << 3 | UNSIGNED_CAST))}, "TOSA feature 3"),
        ({"compatibility": ((2026, 5), np.uint64(1 << 63))}, "TOSA feature 63"),
        ({"compatibility": ((2027, 2), np.uint64(0))}, "reader of TOSA's tools 2027.02"),
        ({"compatibility": ((2026, 5), np.uint64(0), 1)}, "list of needed features has a field, number 2"),
        ({"tensor_fields": {11: 32}}, "'t0' has a scale for each block"),
        ({"tensor_fields": {14: 1}}, "a tensor has a field, number 14"),
    ],
)
def test_features_and_fields_that_markeb_lacks_are_refused(settings, message):
    with pytest.raises(markeb.UnsupportedError, match=message):
        markeb.Model(_small(**settings))


def test_a_new_field_is_taken_only_if_the_writer_says_that_an_older_reader_will_do():
    content = _small(tensor_fields={14: 1}, compatibility=((2026, 11), np.uint64(0)))
    assert markeb.verify(content, markeb.compile(content, NPUS[0])).exact
