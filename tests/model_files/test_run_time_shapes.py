"""Tensors that are empty, or whose shapes the values decide, against the real LiteRT."""

import itertools
import random

import markeb
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

from tests.harness.builder import Builder
from tests.harness.graph import pack, unpack
from tests.model_files import samples
from tests.model_files.test_damaged_models import REFUSALS, mutated

QUANTISATION = samples.QUANTISATION
OPEN = 13  # The size that marks an axis as open in these graphs.


def opened(model):
    """As the converter writes an open axis."""
    for tensor in (tensor for subgraph in model.subgraphs for tensor in subgraph.tensors):
        if tensor.shape is not None and OPEN in list(tensor.shape):
            tensor.shapeSignature = [-1 if size == OPEN else size for size in tensor.shape]
            tensor.shape = [1 if size == OPEN else size for size in tensor.shape]
    return pack(model)


def in_litert(content, inputs):
    resolver = litert.OpResolverType.BUILTIN_REF
    interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [
        interpreter.get_tensor(each["index"]) if each["shape"].all() else np.empty(each["shape"], each["dtype"])
        for each in interpreter.get_output_details()
    ]


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


def make(b, kind, inputs, shape, dtype="float32", options=None):
    quantisation = QUANTISATION if dtype == "int8" else None
    return b.add_operator(kind, inputs, b.tensor(shape, dtype, [-1, 1], quantisation), options)


def join(b, parts, shape, dtype):
    return make(b, "CONCATENATION", parts, shape, dtype, schema.ConcatenationOptionsT(0))


def reducer(kind, axis, shape):
    return lambda b, x: make(b, kind, [x, b.integers([axis])], shape, options=schema.ReducerOptionsT())


def ones(b, *shape):
    return b.constant(b.rng.uniform(-1, 1, shape), "float32")


# Each reads a float32 tensor of any number of rows and four columns.
READERS = {
    "function": lambda b, x: make(b, "TANH", [x], (OPEN, 4)),
    "broadcast": lambda b, x: make(b, "ADD", [x, ones(b, 4)], (OPEN, 4), options=schema.AddOptionsT()),
    "join": lambda b, x: join(b, [x, ones(b, 2, 4), x], (OPEN, 4), "float32"),
    "pad": lambda b, x: make(b, "PAD", [x, b.integers([[1, 1], [0, 2]])], (OPEN, 6)),
    "reshape": lambda b, x: make(b, "RESHAPE", [x, b.integers([-1, 2])], (OPEN, 2)),
    "transpose": lambda b, x: make(b, "TRANSPOSE", [x, b.integers([1, 0])], (4, OPEN)),
    "tile": lambda b, x: make(b, "TILE", [x, b.integers([2, 2])], (OPEN, 8)),
    "expand": lambda b, x: make(b, "EXPAND_DIMS", [x, b.integers(0)], (1, OPEN, 4)),
    "shape": lambda b, x: make(b, "SHAPE", [x], (2,), "int32", schema.ShapeOptionsT(schema.TensorType.INT32)),
    "cast": lambda b, x: make(b, "CAST", [x], (OPEN, 4), "int32"),
    "quantise": lambda b, x: make(b, "QUANTIZE", [x], (OPEN, 4), "int8"),
    "sum of rows": reducer("SUM", 0, (4,)),
    "sum of columns": reducer("SUM", 1, (OPEN,)),
    "product": reducer("REDUCE_PROD", 0, (4,)),
    "maximum": reducer("REDUCE_MAX", 0, (4,)),
    "dense": lambda b, x: make(
        b, "FULLY_CONNECTED", [x, ones(b, 3, 4), None], (OPEN, 3), options=schema.FullyConnectedOptionsT()
    ),
}


def first_rows(reader):
    b = Builder()
    rows = make(b, "SLICE", [b.input((5, 4), "float32"), b.integers([0, 0]), b.input((2,), "int32")], (OPEN, 4))
    return opened(unpack(b.finish(reader(b, rows)).to_bytes()))


@pytest.mark.parametrize("name", READERS)
def test_an_operator_takes_the_shape_that_it_is_given(name):
    content = first_rows(READERS[name])
    runner, values = markeb.Runner(content, litert=False), np.random.default_rng(0).normal(0, 2, (5, 4))
    for rows in (3, 0, 5, 1):
        inputs = [np.float32(values), np.int32([rows, 4])]
        assert_same(runner.run(inputs), in_litert(content, inputs))


def test_an_operator_of_the_host_follows_its_shapes():
    content = first_rows(lambda b, x: make(b, "LOG_SOFTMAX", [x], (OPEN, 4)))
    runner, values = markeb.Runner(content), np.float32(np.random.default_rng(0).normal(0, 2, (5, 4)))
    for rows in (3, 0, 5, 3):
        inputs = [values, np.int32([rows, 4])]
        assert_same(runner.run(inputs), in_litert(content, inputs) if rows else [np.empty((0, 4), np.float32)])


def sequence_loop(steps, grow, seed=0):
    """A recurrent cell whose results are collected in a list: `grow(b, list, row, step, next step)` gives the next."""
    length = steps if grow is replace_row else OPEN

    def state(b):
        return b.input((1,), "int32"), *(b.input((n, 8), quantisation=QUANTISATION) for n in (1, length))

    b = Builder(seed)
    x = b.input((1, 8), quantisation=QUANTISATION)
    start = b.constant(np.zeros((steps if length == steps else 1, 8)), "int8", QUANTISATION)
    results = [b.tensor((1,), "int32", [0]), *(b.tensor((n, 8), "int8", [-1, 1], QUANTISATION) for n in (1, length))]
    b.add_operator("WHILE", [b.integers([0]), x, start], results, schema.WhileOptionsT(1, 2))
    main = b.finish(results[2], b.fully_connected(results[1], 3))

    b = Builder()
    condition = b.finish(make(b, "LESS", [state(b)[0], b.integers([steps])], (1,), "bool"))

    b = Builder(seed + 1)
    step, x, rows = state(b)
    row = b.quantize(b.fully_connected(x, 8), quantisation=QUANTISATION)
    after = make(b, "ADD", [step, b.integers([1])], (1,), "int32", schema.AddOptionsT())
    return opened(samples.merged(main, condition, b.finish(after, row, grow(b, rows, row, step, after))))


def replace_row(b, rows, row, step, after):
    """As Keras writes return_sequences: the first and the last turn each slice nothing."""
    size, begin = join(b, [step, b.integers([-1])], (2,), "int32"), join(b, [after, b.integers([0])], (2,), "int32")
    head = make(b, "SLICE", [rows, b.integers([0, 0]), size], (OPEN, 8), "int8")
    tail = make(b, "SLICE", [rows, begin, b.integers([-1, -1])], (OPEN, 8), "int8")
    return join(b, [head, row, tail], rows.shape, "int8")


def append_row(b, rows, row, *_):
    return join(b, [rows, row], (OPEN, 8), "int8")


def add_many_rows(b, rows, *_):
    return make(b, "PAD", [rows, b.integers([[0, 1 << 24], [0, 0]])], (OPEN, 8), "int8")


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("grow", [replace_row, append_row])
def test_a_loop_that_collects_a_sequence(grow, npu):
    source = sequence_loop(5, grow)
    program = markeb.compile(source, npu, fully_connected_rounding="litert")
    assert program.command_streams
    runners = [markeb.Runner(model, litert=False, fully_connected_rounding="litert") for model in (source, program)]
    for seed in range(3):
        inputs = [np.random.default_rng(seed).integers(-128, 128, (1, 8), np.int8)]
        for runner in runners:
            assert_same(runner.run(inputs), in_litert(source, inputs))
    settings = {"litert": False, "max_runs": 16, "fully_connected_rounding": "litert"}
    report = markeb.verify(source, program, **settings).report
    assert (report["verdict"], report["skipped_operators"]) == ("exact", []), report["message"]
    if grow is append_row:
        assert markeb.verify(sequence_loop(6, grow), program, **settings).verdict == markeb.Verdict.WRONG


def test_the_branches_of_an_if_may_differ_in_shape():
    b = Builder()
    inputs = [b.input((1,), "bool"), b.input((2, 4), "float32")]
    graphs = [b.finish(make(b, "TANH", [make(b, "IF", inputs, (OPEN, 4), options=schema.IfOptionsT(1, 2))], (OPEN, 4)))]
    for copies in (3, 2):
        b = Builder()
        graphs.append(b.finish(b.tile(b.input((2, 4), "float32"), [copies, 1])))
    content = opened(samples.merged(*graphs))
    runner = markeb.Runner(content, litert=False)
    for holds in (True, False, True):
        inputs = [np.array([holds]), np.float32(np.arange(8).reshape(2, 4) / 8)]
        assert_same(runner.run(inputs), in_litert(content, inputs))


def test_a_tensor_cannot_grow_past_the_limits():
    with pytest.raises(markeb.LimitExceededError, match="the limit"):
        markeb.run(sequence_loop(100, add_many_rows), np.zeros((1, 8), np.int8), litert=False)


def test_a_damaged_loop_runs_or_is_refused(long):
    outcomes = set()
    for content in (sequence_loop(3, replace_row), sequence_loop(3, append_row)):
        for seed in range(3000 if long else 100):
            try:
                steps = itertools.count()
                damaged = mutated(content, random.Random(seed))
                markeb.run(damaged, bytes(8), litert=False, progress=lambda *_, steps=steps: next(steps) > 500)
                outcomes.add("ran")
            except (*REFUSALS, markeb.InvalidArgumentError, markeb.CancelledError):
                outcomes.add("refused")
    assert outcomes == {"ran", "refused"}


def test_the_command_line_writes_the_shape_of_the_run(cli, tmp_path):
    (tmp_path / "m.tflite").write_bytes(sequence_loop(4, append_row))
    (tmp_path / "x.bin").write_bytes(bytes(8))
    cli("run", "m.tflite", "--input=x.bin", "--output=a.npy", "--output=b.npy", cwd=tmp_path)
    assert np.load(tmp_path / "a.npy").shape == (5, 8)


def test_real_loops(shared):
    loop = shared / "faults/verify_sequence_loop.tflite"
    assert markeb.verify(loop, markeb.compile(loop), litert=False, max_runs=16).exact
    captcha = (shared / "wild/captcha_ocr_dynamic_range.tflite").read_bytes()
    inputs = [np.random.default_rng(0).random((1, 200, 50, 1), np.float32)]
    (actual,), (expected,) = markeb.run(captcha, inputs), in_litert(captcha, inputs)
    assert actual.shape == expected.shape == (1, 50, 20)
    # Its hybrid operators quantise their inputs, which magnifies a float's last bit.
    np.testing.assert_allclose(actual, expected, atol=0.02)
    report = markeb.verify(captcha, markeb.compile(captcha), litert=False, max_runs=6).report
    assert report["verdict"] == "exact", report["message"]
