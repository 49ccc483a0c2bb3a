"""Valid models that are odd in some way are read right."""

import markeb
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime as micro

from tests.harness.builder import Builder
from tests.harness.graph import Graph, Operator, Tensor, cpu_operators, pack, unpack
from tests.model_files import runtimes, samples
from tests.model_files.refused import changed, first_tensor, ints, real, single, state, weights
from tests.model_files.samples import find


def compiled(model):
    return markeb.compile(model if isinstance(model, bytes) else pack(model)).tflite


def streams(content):
    model = unpack(content)
    tensors = model.subgraphs[0].tensors
    return [bytes(model.buffers[tensors[i].buffer].data) for op in samples.npu_operators(model) for i in op.inputs[:2]]


@pytest.fixture(scope="module")
def clean():
    return streams(compiled(samples.network()))


def test_buffers_after_the_flatbuffer(clean):
    model, trailer, start = samples.network(), b"", 20001
    for buffer in model.buffers[1:]:
        buffer.offset, buffer.size = start + len(trailer), len(buffer.data)
        trailer, buffer.data = trailer + bytes(buffer.data), None
    assert streams(compiled(pack(model).ljust(start, b"\0") + trailer)) == clean


def test_empty_buffers(clean):
    model = samples.network()
    for tensor in model.subgraphs[0].tensors:
        if tensor.buffer == 0:
            tensor.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(data=np.zeros(0, np.uint8)))
    assert streams(compiled(model)) == clean


def test_a_wrong_axis_on_a_bias_and_an_unused_tensor_of_any_shape(clean):
    model = samples.network()
    model.subgraphs[0].tensors[find(model, "DEPTHWISE_CONV_2D").inputs[2]].quantization.quantizedDimension = 3
    model.subgraphs[0].tensors.append(schema.TensorT(shape=[-1, 0, 2**31 - 1]))
    assert streams(compiled(model)) == clean


def test_only_the_narrow_operator_codes(clean):
    model = samples.network()
    for code in model.operatorCodes:
        code.builtinCode = 0
    assert streams(compiled(model)) == clean


def test_stale_shapes_are_inferred_with_a_warning(clean, caplog):
    model = samples.network()
    for kind in ("CONV_2D", "ADD", "TRANSPOSE"):
        model.subgraphs[0].tensors[find(model, kind).outputs[0]].shape = [1, 1, 1, 8]
    assert streams(compiled(model)) == clean
    assert "stored shape [1, 1, 1, 8]; using the inferred shape [1, 8, 8, 8] (3 stored shapes" in caplog.text


@pytest.mark.parametrize("scale", [None, 0.0, -1.0, np.nan, np.inf])
def test_an_unusable_scale_leaves_the_operator_on_the_cpu_with_a_warning(scale, caplog):
    model = samples.network()
    weights = model.subgraphs[0].tensors[find(model, "FULLY_CONNECTED").inputs[1]]
    weights.quantization = None if scale is None else schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
    content = compiled(model)
    assert cpu_operators(content) == ["FULLY_CONNECTED"]
    assert "FULLY_CONNECTED" in caplog.text and caplog.text.count("stays on the CPU") == 1
    assert markeb.verify(pack(model), content, litert=False).exact


def test_shape_arithmetic_folds():
    b = Builder()

    def integers(kind, inputs, shape, options=None):
        return b.add_operator(kind, inputs, Tensor(shape, np.dtype("int32")), options)

    x = b.conv(b.input((1, 4, 6, 3)), 8)
    shape = integers("SHAPE", [x], (4,), schema.ShapeOptionsT(schema.TensorType.INT32))
    bounds = [b.integers([n]) for n in (0, 1, 1)]
    batch = integers("STRIDED_SLICE", [shape, *bounds], (), schema.StridedSliceOptionsT(shrinkAxisMask=1))
    area = integers("GATHER", [shape, b.integers([1, 2])], (2,), schema.GatherOptionsT())
    area = integers("REDUCE_PROD", [area, b.integers([0])], (), schema.ReducerOptionsT())
    half = integers("FLOOR_DIV", [area, b.integers(2)], ())
    target = integers("PACK", [batch, half, b.integers(16)], (3,), schema.PackOptionsT(3))
    stale = [b.tensor((1, 1, 1), "int8", b.samples[x], x) for _ in range(2)]
    b.add_operator("RESHAPE", [x, target], stale[0])
    b.add_operator("FILL", [target, b.constant(0.25, "int8", x)], stale[1])
    source = b.finish(b.binary("ADD", *stale)).to_bytes()

    model = unpack(content := compiled(source))
    assert cpu_operators(content) == []
    assert model.subgraphs[0].tensors[model.subgraphs[0].outputs[0]].shape.tolist() == [1, 12, 16]
    assert markeb.verify(source, content, litert=False).exact


def test_an_operator_after_a_shape_that_depends_on_values_stays_on_the_cpu():
    b = Builder()
    x = b.input((1, 16))
    part = b.add_operator("SLICE", [x, b.integers([0, 0]), b.input((2,), "int32")], b.tensor((1, 1), "int8", [0], x))
    model = unpack(b.finish(b.unary("RELU", part)).to_bytes())
    for op in model.subgraphs[0].operators:
        model.subgraphs[0].tensors[op.outputs[0]].shapeSignature = [-1, -1]
    assert cpu_operators(compiled(model)) == ["SLICE", "RELU"]


def test_a_bias_that_can_overflow_its_sum_stays_on_the_cpu():
    model = samples.network()
    bias = model.buffers[model.subgraphs[0].tensors[find(model, "CONV_2D").inputs[2]].buffer]
    for value, on_cpu in ((2**31 - 2**24, []), (2**31 - 1, ["CONV_2D"])):
        bias.data = np.full(8, value, np.int32).view(np.uint8)
        assert cpu_operators(content := compiled(model)) == on_cpu
        verdict = markeb.verify(pack(model), content, litert=False).verdict
        assert verdict == (markeb.Verdict.UNCHECKED if on_cpu else markeb.Verdict.EXACT)


def test_int4_weights_and_a_pruned_channel():
    b = Builder()
    model = unpack(b.finish(b.conv(b.input(samples.SHAPE), 5, (3, 3))).to_bytes())
    weights = model.subgraphs[0].tensors[find(model, "CONV_2D").inputs[1]]
    weights.type = schema.TensorType.INT4
    weights.quantization.scale = weights.quantization.scale * np.float32([16, 16, 0, 16, 16])
    model.buffers[weights.buffer].data = b.rng.integers(256, size=5 * 3 * 3 * 8 // 2, dtype=np.uint8)
    source, image = pack(model), b.rng.integers(-128, 128, samples.SHAPE, np.int8)

    interpreter = micro.Interpreter.from_bytes(source, arena_size=1 << 16)
    interpreter.set_input(image, 0)
    interpreter.invoke()
    for content in (source, compiled(source)):
        assert np.array_equal(markeb.run(content, [image], litert=False)[0], interpreter.get_output(0))


def test_cpu_operators_joined_only_by_an_open_tensor_keep_their_order():
    b = Builder()
    x = b.conv(b.input(samples.SHAPE), 8)
    part = b.tensor(samples.SHAPE, "int8", b.samples[x], x)
    b.add_operator("SLICE", [x, b.integers([0] * 4), b.input((4,), "int32")], part)
    model = unpack(b.finish(b.conv(b.unary("RELU", part), 8)).to_bytes())
    model.subgraphs[0].tensors[find(model, "SLICE").outputs[0]].shapeSignature = [-1] * 4
    assert cpu_operators(content := compiled(model)) == ["SLICE", "RELU"]
    inputs = [b.rng.integers(-128, 128, samples.SHAPE, np.int8), np.int32(samples.SHAPE)]
    assert markeb.verify(pack(model), content, inputs, litert=False).exact


def signatures_of(content):
    def entries(maps):
        return {entry.name.decode(): entry.tensorIndex for entry in maps}

    signatures = unpack(content).signatureDefs or ()
    return {each.signatureKey.decode(): (entries(each.inputs), entries(each.outputs)) for each in signatures}


def signature(key, inputs, outputs, subgraph=0):
    sides = ([schema.TensorMapT(*entry) for entry in side.items()] for side in (inputs, outputs))
    return schema.SignatureDefT(*sides, signatureKey=key, subgraphIndex=subgraph)


def test_a_stale_signature_is_repaired_where_one_tensor_can_be_meant_and_else_dropped(caplog):
    b = Builder()
    inner = b.conv(b.conv(b.input(samples.SHAPE), 8), 8)
    model = unpack(b.finish(b.conv(inner, 4), b.conv(inner, 2)).to_bytes())
    first, second = model.subgraphs[0].outputs
    stale, staler = (op.outputs[0] for op in model.subgraphs[0].operators[:2])
    model.signatureDefs = [
        signature("sound", {"x": 0}, {"b": second}),
        signature("inner", {"x": stale}, {"b": second, "a": staler}),
        signature("past the end", {"x": 0}, {"a": first, "b": 999}),
        signature("two stale", {"x": 0}, {"a": stale, "b": staler}),
        signature("either", {"x": 0}, {"a": stale}),
        signature("nowhere", {}, {}, subgraph=4),
    ]
    content = compiled(model)

    main = unpack(content).subgraphs[0]
    whole = ({"x": main.inputs[0]}, {"a": main.outputs[0], "b": main.outputs[1]})
    sound = (whole[0], {"b": main.outputs[1]})
    assert signatures_of(content) == {"sound": sound, "inner": whole, "past the end": whole}
    assert "'inner' is stale and is repaired: 'x' and 'a'" in caplog.text and "'sound'" not in caplog.text
    assert all(f"'{key}' is stale and is dropped" in caplog.text for key in ("two stale", "either", "nowhere"))
    assert markeb.verify(pack(model), content, litert=False).exact


def test_every_wild_model_loads(shared):
    paths = [*(shared / "wild").glob("*.tflite"), shared / "faults/stale_signature.tflite"]
    assert len(paths) > 12 and all(markeb.Model(path).outputs for path in paths)


def chain(steps, inputs, outputs):
    """Of (kind, input, output)."""
    return unpack(Graph([Operator(kind, [a], [b]) for kind, a, b in steps], inputs, outputs).to_bytes())


def with_an_empty_part(sliced):
    b = Builder()
    x = b.conv(b.input(samples.SHAPE), 8)
    nothing = b.tensor((1, 0, 4, 8), "int8", [0], x)
    if sliced:
        b.add_operator("SLICE", [x, b.integers([0, 2, 0, 0]), b.integers([1, 0, 4, 8])], nothing)
    else:
        nothing.data = np.zeros(nothing.shape, np.int8)
    joined = b.tensor(samples.SHAPE, "int8", b.samples[x], x)
    b.add_operator("CONCATENATION", [nothing, x], joined, schema.ConcatenationOptionsT(1))
    return unpack(b.finish(b.conv(joined, 4)).to_bytes())


def test_an_operator_that_makes_nothing_is_dropped():
    assert streams(content := compiled(with_an_empty_part(True))) == streams(compiled(with_an_empty_part(False)))
    assert cpu_operators(content) == []


def with_an_overwritten_map():
    b = Builder()
    x = b.conv(b.input(samples.SHAPE), 8)
    y = b.conv(x, 8)
    b.add_operator("RELU", [y], x)
    return unpack(b.finish(b.binary("ADD", x, y), x).to_bytes())


def with_a_faulty_subgraph_that_never_runs():
    return samples.merged(Graph([Operator("NEG", [X], [Y])], [X], [Y]), Graph([Operator("NEG", [Z], [Y])], [X], [Y]))


X, Y, Z, VARIABLE, CONSTANT = real(4), real(4), real(4), state(4), weights(4)
TO_A_LIST = schema.ReshapeOptionsT([2])
UNUSUAL = {
    "an empty part of a concatenation": with_an_empty_part(sliced=False),
    "an empty input": single(
        "CONCATENATION", [real(1, 2), real(0, 2)], real(1, 2), options=schema.ConcatenationOptionsT()
    ),
    "an empty output": single("SLICE", [real(5), ints([2]), ints([0])], real(0)),
    "an empty part of a split": single(
        "SPLIT_V", [real(5), ints([5, 0]), ints(0)], real(5), real(0), options=schema.SplitVOptionsT(2)
    ),
    "a sum of nothing": single("SUM", [real(2, 0), ints([1])], real(2), options=schema.ReducerOptionsT()),
    "padding around nothing": single("PAD", [real(0), ints([[1, 1]])], real(2)),
    "two writers": with_an_overwritten_map(),
    "two writers of a variable": chain(
        [("NEG", X, VARIABLE), ("ABS", VARIABLE, Z), ("NEG", Z, VARIABLE), ("NEG", VARIABLE, Y)], [X], [Y]
    ),
    "an overwritten input": chain([("NEG", X, Y), ("ABS", Y, X), ("NEG", X, Z)], [X], [Z]),
    "an operator in place": chain([("NEG", X, X)], [X], [X]),
    "an overwritten constant": chain([("NEG", X, CONSTANT), ("ABS", CONSTANT, Y)], [X], [Y]),
    "a new shape without data": changed(
        single("RESHAPE", [real(1, 2), Tensor((), np.dtype("int32"))], real(2), options=TO_A_LIST),
        lambda model: model.subgraphs[0],
        inputs=[0],
    ),
    "a new shape that is ignored": single(
        "RESHAPE", [real(1, 2), Tensor((1,), np.dtype("int64"), data=np.int64([7]))], real(2), options=TO_A_LIST
    ),
    "more bounds than axes": single(
        "STRIDED_SLICE",
        [real(4), ints([1, 0]), ints([3, 1]), ints([1, 1])],
        real(2),
        options=schema.StridedSliceOptionsT(),
    ),
    "one axis very often": single("MEAN", [real(2, 2), ints([0] * 65)], real(2), options=schema.ReducerOptionsT()),
    "a separate file for an input": changed(single("NEG", [X], Y), first_tensor, externalBuffer=1),
    "metadata without a buffer": changed(
        single("NEG", [X], Y), lambda model: model, metadata=[schema.MetadataT("a", 9)]
    ),
    "a fault where nothing runs": with_a_faulty_subgraph_that_never_runs(),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_what_both_run_times_take_compiles_to_their_result(name):
    source, inputs = pack(UNUSUAL[name]), runtimes.inputs_for(UNUSUAL[name])
    expected = runtimes.in_micro(source, inputs)
    assert expected is not None and runtimes.in_litert(source, inputs) == expected

    content = compiled(source)
    if samples.npu_operators(unpack(content)):
        assert cpu_operators(content) == []
    else:
        assert runtimes.in_micro(content, inputs) == expected
    assert [output.tobytes() for output in markeb.run(content, inputs)] == expected
    assert markeb.verify(source, content).exact
