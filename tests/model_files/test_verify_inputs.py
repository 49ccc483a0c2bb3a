"""The inputs of `verify`: several sets from the user, and valid indices and positions among the made-up ones."""

import ctypes
import json

import markeb
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.harness.builder import Builder
from tests.harness.graph import pack
from tests.model_files import samples

SETS = 12
ODD_ONE = 9


def choice(odd):
    """Picks a row of a table. With `odd`, one row differs, so the run that differs tells the order of the sets."""
    b = Builder()
    table = np.arange(SETS * 4).reshape(SETS, 4) / 50
    table[ODD_ONE] *= -1 if odd else 1
    row = b.gather(b.constant(table, "int8", samples.QUANTISATION), b.input((1, 1), "int32"), 0)
    return b.finish(row, b.unary("RELU", b.input((2, 3)))).to_bytes()


INDICES = np.arange(SETS, dtype=np.int32).reshape(SETS, 1)
MAPS = np.random.default_rng(0).integers(-128, 128, (SETS, 2, 3), np.int8)


@pytest.fixture(params=["python", "command line"])
def verify(request, cli, tmp_path):
    """Takes paths, and returns the report or the message of a refusal."""
    (tmp_path / "a.tflite").write_bytes(choice(False))
    (tmp_path / "b.tflite").write_bytes(choice(True))
    models = [tmp_path / "a.tflite", tmp_path / "b.tflite"]

    def run(*paths):
        if request.param == "command line":
            process = cli("verify", *models, *(f"--input={path}" for path in paths), "--json", status=None)
            document = json.loads(process.stdout)
            return document["message"] if document["document"] == "error" else document
        try:
            return markeb.verify(*models, list(paths)).report
        except markeb.InvalidArgumentError as error:
            return str(error)

    return run


def saved(path, array):
    path.parent.mkdir(exist_ok=True)
    np.save(path, array)
    return path


def test_batches_and_folders_give_their_sets_in_order(verify, tmp_path):
    folder = tmp_path / "données"
    for number, index in enumerate(INDICES):
        saved(folder / f"{'Ff'[number % 2]}rame {number:0{1 + number % 3}}.npy", index)
    (folder / "Frame 6.npy").unlink()
    (folder / "frame 6.bin").write_bytes(INDICES[6].tobytes())
    for hidden in (".DS_Store", "._Frame 0.npy", "Thumbs.db"):
        (folder / hidden).write_bytes(b"junk")
    (folder / ".ipynb_checkpoints").mkdir()
    saved(tmp_path / "parts/2.npy", INDICES[:5])
    saved(tmp_path / "parts/10.npy", INDICES[5:])
    maps = saved(tmp_path / "maps.npy", MAPS)
    batches = [saved(tmp_path / f"{ones}.npy", INDICES.reshape(-1, *[1] * ones)) for ones in range(3)]
    for indices in (folder, tmp_path / "parts", *batches):
        assert f"in run {ODD_ONE + 1}," in verify(indices, maps)["message"]


def test_python_takes_a_batch_as_an_array():
    inputs = [INDICES.astype(">i4"), np.asfortranarray(MAPS)]
    assert f"in run {ODD_ONE + 1}," in markeb.verify(choice(False), choice(True), inputs).report["message"]


def test_a_refusal_names_the_cause(verify, tmp_path):
    indices = saved(tmp_path / "indices.npy", INDICES)
    for array, cause in [
        (MAPS[:3], "the same number"),
        (MAPS[:0], "a batch of no sets"),
        (MAPS.reshape(-1, 3), "could count rows or sets, so give the sets an axis of their own: [N, 2, 3]"),
        (MAPS.transpose(1, 2, 0).copy(), "the array is int8 [2, 3, 12]; N sets have the shape [N, 2, 3]"),
        (np.float32(MAPS), "are far outside; scale them as in training, or give the integers as int8"),
        (np.int16(MAPS), "the array is int16 [12, 2, 3]"),
    ]:
        assert cause in verify(indices, saved(tmp_path / "maps.npy", array))
    (tmp_path / "maps.bin").write_bytes(MAPS.tobytes())
    assert "give a batched .npy file or a folder" in verify(indices, tmp_path / "maps.bin")

    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / ".keep").touch()
    assert "has no files" in verify(indices, folder)
    (folder / "labels.txt").write_text("cat, dog")
    assert "labels.txt: tensor" in verify(indices, folder)
    (folder / "cats").mkdir()
    assert "cats' is a folder" in verify(indices, folder)


def integers(b, kind, inputs, shape, options=None, dtype="int32"):
    return b.add_operator(kind, inputs, b.tensor(shape, dtype, [0], None), options)


def like(b, kind, inputs, x, shape, options=None):
    return b.add_operator(kind, inputs, b.tensor(shape, x.dtype, b.samples[x], x), options)


def position(b, row):
    """Row `row` of a matrix, and column 0."""
    return integers(b, "CONCATENATION", [row, b.integers([0])], (2,), schema.ConcatenationOptionsT(0))


def shifted(b, kind, *operands):
    operands = [b.integers(each) if isinstance(each, int) else each for each in operands]
    return integers(b, kind, operands, (1,), getattr(schema, f"{kind.title()}OptionsT")())


def gather(b, x, index):
    return like(b, "GATHER", [x, index], x, (1, 4), schema.GatherOptionsT(0))


def window(b, x, row):
    return like(b, "SLICE", [x, position(b, row), b.integers([3, 4])], x, (3, 4))


def strided_window(b, x, row):
    operands = [x, row, shifted(b, "ADD", row, 3), b.integers([1])]
    return like(b, "STRIDED_SLICE", operands, x, (3, 4), schema.StridedSliceOptionsT())


def update(b, x, row):
    new = b.constant(np.ones((2, 4)), "int8", x)
    return like(b, "DYNAMIC_UPDATE_SLICE", [x, new, position(b, row)], x, x.shape, schema.DynamicUpdateSliceOptionsT())


def one_hot(b, x, index):
    operands = [index, b.integers(7), b.integers(1), b.integers(0)]
    return integers(b, "ONE_HOT", operands, (1, 7), schema.OneHotOptionsT(-1))


def two_readers(b, x, index):
    return b.concat([gather(b, x, index), gather(b, b.slice(x, [0, 0], [4, 4]), index)], 0)


def through_views(b, x, index):
    wide = integers(b, "CAST", [b.squeeze(b.expand_dims(index, 0), [0])], (1,), dtype="int64")
    return gather(b, x, wide)


# How a matrix of ten rows is read with one integer, and the integer's valid values.
READERS = {
    "slice": (window, range(8)),
    "strided slice": (strided_window, range(8)),
    "update": (update, range(9)),
    "one hot": (one_hot, range(7)),
    "two readers": (two_readers, range(4)),
    "views and a cast": (through_views, range(10)),
    "sum": (lambda b, x, index: gather(b, x, shifted(b, "ADD", index, -100)), range(100, 110)),
    "difference": (lambda b, x, index: gather(b, x, shifted(b, "SUB", -20, index)), range(-29, -19)),
    "product": (lambda b, x, index: window(b, x, shifted(b, "MUL", index, 2)), range(4)),
}


def spy_on(b, tensor):
    """An operator that only the host can run, so that it sees each value."""
    spy = integers(b, "CUSTOM", [tensor], tensor.shape)
    b.operators[-1].custom = ("Spy", b"")
    return spy


@pytest.fixture
def seen(monkeypatch):
    values = set()

    def host(_, call):
        if call.kind == b"Spy":
            content = ctypes.string_at(call.inputs[0].data, call.inputs[0].size)
            values.add(tuple(np.frombuffer(content, np.int32).tolist()))
        return call.kind == b"Spy"

    monkeypatch.setattr("markeb._litert.LiteRtOperators.__call__", host)
    return values


@pytest.mark.parametrize("name", READERS)
def test_an_index_takes_every_valid_value_and_no_other(name, seen):
    reader, valid = READERS[name]
    b = Builder()
    x, index = b.input((10, 4)), b.input((1,), "int32")
    source = b.finish(spy_on(b, index), reader(b, x, index)).to_bytes()
    markeb.verify(source, source, runs=200, max_runs=200)
    assert seen == {(value,) for value in valid}


def test_each_coordinate_of_a_position_has_its_own_range(seen):
    b = Builder()
    x, start = b.input((1, 6, 4)), b.input((3,), "int32")
    source = b.finish(spy_on(b, start), like(b, "SLICE", [x, start, b.integers([1, 2, 3])], x, (1, 2, 3))).to_bytes()
    markeb.verify(source, source, runs=300, max_runs=300)
    assert seen == {(0, row, column) for row in range(5) for column in range(2)}


def test_an_index_is_followed_into_a_branch(seen):
    b = Builder()
    condition, x = b.input((1,), "bool"), b.input((10, 4), quantisation=samples.QUANTISATION)
    index = b.input((1,), "int32")
    graphs = [b.finish(spy_on(b, index), like(b, "IF", [condition, x, index], x, (1, 4), schema.IfOptionsT(1, 2)))]
    for offset in (0, 5):
        b = Builder()
        x = b.input((10, 4), quantisation=samples.QUANTISATION)
        graphs.append(b.finish(gather(b, x, shifted(b, "ADD", b.input((1,), "int32"), offset))))
    source = pack(samples.merged(*graphs))
    markeb.verify(source, source, runs=100, max_runs=100)
    assert seen == {(value,) for value in range(5)}


def test_an_overflow_on_made_up_inputs_is_passed_over_once_real_ones_are_given(shared):
    source = (shared / "faults" / "int16_sum_overflow.tflite").read_bytes()
    program, [tensor] = markeb.compile(source), markeb.Model(source).inputs
    assert "overflows" in markeb.verify(source, program).report["message"]
    quiet = np.random.default_rng(0).integers(-500, 500, tensor.shape).astype(tensor.dtype)
    assert markeb.verify(source, program, [quiet]).exact


def test_a_loop_that_never_ends_on_made_up_inputs_keeps_the_given_count():
    model = samples.loop(step=2)
    for code in model.operatorCodes:
        if code.builtinCode == schema.BuiltinOperator.LESS:
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.NOT_EQUAL
    source, inputs = pack(model), [np.zeros(samples.SHAPE, np.int8), np.int32([-1])]
    assert markeb.verify(source, markeb.compile(source), inputs).exact


def test_a_refused_set_does_not_end_the_search():
    b = Builder()
    wide = b.add_operator("CAST", [b.input((1,), quantisation=(1.0, 0))], b.tensor((1,), "int32", [1]))
    divisor = b.add_operator("MAXIMUM", [wide, b.integers([-200])], b.tensor((1,), "int32", [1]))
    quotient = b.add_operator("FLOOR_DIV", [b.input((1,), "int32"), divisor], b.tensor((1,), "int32", [1]))
    source = b.finish(b.conv(b.input((1, 4, 4, 8)), 8), quotient).to_bytes()
    report = markeb.verify(source, markeb.compile(source), runs=1000, litert=False).report
    assert (report["verdict"], report["runs"]) == ("exact", 1000)
