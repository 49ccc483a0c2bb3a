"""One-operator models on both sides of each limit that TFLite Micro's kernels have."""

import functools
import math
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from tests.harness.graph import Graph, Operator, Tensor, pack, unpack

TYPES = "float32 float16 float64 int8 uint8 int16 uint16 int32 uint32 int64 bool".split()
_USUAL_TYPES = "float32 int8 uint8 int16 int32".split()
_SHAPE = (1, 2, 2, 4)
_SCALE = 2**-5


def data(dtype, shape, scale=_SCALE, zero_point=0):
    """Computed at run time, and quantised if its type usually is."""
    if np.dtype(dtype).name in ("int8", "uint8", "int16"):
        return Tensor(tuple(shape), np.dtype(dtype), (scale,), (zero_point,))
    return Tensor(tuple(shape), np.dtype(dtype))


def _constant(dtype, shape):
    return replace(data(dtype, shape), data=np.ones(shape, dtype))


def _list(values):
    return Tensor(np.shape(values), np.dtype("int32"), data=np.array(values, "int32"))


def _weights(t, shape):
    return _constant("int8" if t == "int16" else t, shape)


def _bias(t, depth):
    dtype = {"int8": "int32", "uint8": "int32", "int16": "int64"}.get(t, t)
    return replace(_constant(dtype, (depth,)), **({"scales": (_SCALE**2,), "zero_points": (0,)} if dtype != t else {}))


def _state(t, shape, scale=_SCALE):
    return replace(data(t, shape, scale), variable=True)


def _unit(t, shape):
    """A result from 0 to 1, quantised as the kernels demand."""
    return data(t, shape, 2**-15) if t == "int16" else data(t, shape, 2**-8, -128 * (t == "int8"))


def _options(name, **fields):
    return getattr(schema, f"{name}OptionsT")(**fields)


def _window(name, **fields):
    return _options(name, strideH=1, strideW=1, **fields)


def _lstm(t):
    weights = [_weights(t, (4, 4)) for _ in range(8)]
    states = [_state(t, (1, 4)), _state("int16" if data(t, ()).scales else t, (1, 4), 2**-11)]
    inputs = [data(t, (1, 2, 4)), *weights, *[None] * 3, *[_bias(t, 4) for _ in range(4)], None, None, *states]
    options = _options("UnidirectionalSequenceLSTM", fusedActivationFunction=schema.ActivationFunctionType.TANH)
    return inputs + [None] * 4, data(t, (1, 2, 4)), options


def _svdf(t):
    wide = "int16" if t == "int8" else t
    inputs = [data(t, (1, 4)), _weights(t, (4, 4)), _constant(wide, (4, 2)), _bias(t, 4), _state(wide, (1, 8))]
    return inputs, data(t, (1, 4)), _options("SVDF", rank=1)


def _detection(t):
    inputs = [data(t, (1, 4, 4)), data(t, (1, 4, 2)), _constant(t, (4, 4))]
    return inputs, [data("float32", shape) for shape in ((1, 2, 4), (1, 2), (1, 2), (1,))]


_DETECTION_OPTIONS = {
    **{"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 1},
    **dict.fromkeys("nms_score_threshold nms_iou_threshold x_scale y_scale w_scale h_scale".split(), 0.5),
}

# For a type and a shape: the inputs, the output or outputs, and the options. First those that take any rank.
_ANY_RANK = {
    "ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE": lambda t, s: (
        [data(t, s), data(t, s)],
        data(t, s),
    ),
    "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR": lambda t, s: (
        [data(t, s), data(t, s)],
        data("bool", s),
    ),
    "ABS CAST CEIL COS ELU EXP FLOOR HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOG LOGICAL_NOT NEG RELU RELU6 ROUND RSQRT"
    " SIN SQRT SQUARE ZEROS_LIKE": lambda t, s: ([data(t, s)], data(t, s)),
    "ADD_N": lambda t, s: ([data(t, s), data(t, s)], data(t, s)),
    "ARG_MAX ARG_MIN": lambda t, s: ([data(t, s), _list(0)], data("int32", s[1:])),
    "BATCH_MATMUL": lambda t, s: ([data(t, s), data(t, (4, 4))], data(t, s), _options("BatchMatMul")),
    "BROADCAST_TO": lambda t, s: ([data(t, s[-1:]), _list(s)], data(t, s)),
    "CONCATENATION": lambda t, s: ([data(t, s), data(t, s)], data(t, (*s[:-1], 8)), _options("Concatenation", axis=-1)),
    "CUMSUM": lambda t, s: ([data(t, s), _list(0)], data(t, s), _options("Cumsum")),
    "DEQUANTIZE": lambda t, s: ([data(t, s)], data("float32", s)),
    "DYNAMIC_UPDATE_SLICE": lambda t, s: ([data(t, s), data(t, s), _list([0] * len(s))], data(t, s)),
    "EMBEDDING_LOOKUP": lambda t, s: ([_list([0]), _constant(t, s)], data(t, (1, *s[1:]))),
    "EXPAND_DIMS": lambda t, s: ([data(t, s[1:]), _list(0)], data(t, (1, *s[1:]))),
    "FILL": lambda t, s: ([_list(s), data(t, ())], data(t, s)),
    "FULLY_CONNECTED": lambda t, s: (
        [data(t, s), _weights(t, (4, 4)), _bias(t, 4)],
        data(t, s),
        _options("FullyConnected", keepNumDims=True),
    ),
    "GATHER": lambda t, s: ([data(t, s), _list([0])], data(t, (1, *s[1:])), _options("Gather")),
    "GATHER_ND": lambda t, s: ([data(t, s), _list([[0] * len(s)])], data(t, (1,))),
    "LOGISTIC": lambda t, s: ([data(t, s)], _unit(t, s)),
    "LOG_SOFTMAX": lambda t, s: ([data(t, s)], data(t, s, 2**-4, 127 * (t == "int8"))),
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_ALL": lambda t, s: (
        [data(t, s), _list([0])],
        data(t, s[1:]),
        _options("Reducer"),
    ),
    "MIRROR_PAD": lambda t, s: ([data(t, s), _list([(0, 0)] * (len(s) - 1) + [(1, 1)])], data(t, (*s[:-1], 6))),
    "PACK": lambda t, s: ([data(t, s[1:]), data(t, s[1:])], data(t, (2, *s[1:])), _options("Pack", valuesCount=2)),
    "PAD": lambda t, s: ([data(t, s), _list([(0, 0)] * (len(s) - 1) + [(1, 1)])], data(t, (*s[:-1], 6))),
    "PADV2": lambda t, s: (
        [data(t, s), _list([(0, 0)] * (len(s) - 1) + [(1, 1)]), _constant(t, (1,))],
        data(t, (*s[:-1], 6)),
    ),
    "PRELU": lambda t, s: ([data(t, s), _weights(t, (4,))], data(t, s)),
    "QUANTIZE": lambda t, s: ([data(t, s)], data("int8", s)),
    "RESHAPE": lambda t, s: ([data(t, s), _list([math.prod(s)])], data(t, (math.prod(s),))),
    "REVERSE_V2": lambda t, s: ([data(t, s), _list([0])], data(t, s)),
    "SELECT_V2": lambda t, s: ([data("bool", s), data(t, s), data(t, s)], data(t, s)),
    "SHAPE": lambda t, s: ([data(t, s)], data("int32", (len(s),))),
    "SLICE": lambda t, s: ([data(t, s), _list([0] * len(s)), _list((*s[:-1], 2))], data(t, (*s[:-1], 2))),
    "SOFTMAX": lambda t, s: ([data(t, s)], _unit(t, s), _options("Softmax", beta=1)),
    "SPLIT": lambda t, s: (
        [_list(-1), data(t, s)],
        [data(t, (*s[:-1], 2)), data(t, (*s[:-1], 2))],
        _options("Split", numSplits=2),
    ),
    "SPLIT_V": lambda t, s: (
        [data(t, s), _list([1, 3]), _list(-1)],
        [data(t, (*s[:-1], 1)), data(t, (*s[:-1], 3))],
        _options("SplitV", numSplits=2),
    ),
    "SQUEEZE": lambda t, s: ([data(t, s)], data(t, [n for n in s if n > 1]), _options("Squeeze")),
    "STRIDED_SLICE": lambda t, s: (
        [data(t, s), _list([0] * len(s)), _list((*s[:-1], 2)), _list([1] * len(s))],
        data(t, (*s[:-1], 2)),
        _options("StridedSlice"),
    ),
    "TANH": lambda t, s: ([data(t, s)], data(t, s, 2**-15 if t == "int16" else 2**-7)),
    "TRANSPOSE": lambda t, s: ([data(t, s), _list(range(len(s))[::-1])], data(t, s[::-1])),
    "UNPACK": lambda t, s: ([data(t, s)], [data(t, s[:-1]) for _ in range(4)], _options("Unpack", num=4, axis=-1)),
}
_ONE_RANK = {
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": lambda t, s: (
        [data(t, s)],
        data(t, s),
        _window("Pool2D", filterHeight=2, filterWidth=2),
    ),
    "BATCH_TO_SPACE_ND": lambda t, s: ([data(t, (4, 1, 1, 4)), _list([2, 2]), _list([[0, 0]] * 2)], data(t, s)),
    "BROADCAST_ARGS": lambda t, s: ([data(t, (2,)), data(t, (2,))], data(t, (2,))),
    "CONV_2D": lambda t, s: ([data(t, s), _weights(t, (4, 1, 1, 4)), _bias(t, 4)], data(t, s), _window("Conv2D")),
    "DEPTHWISE_CONV_2D": lambda t, s: (
        [data(t, s), _weights(t, (1, 1, 1, 4)), _bias(t, 4)],
        data(t, s),
        _window("DepthwiseConv2D", depthMultiplier=1),
    ),
    "DEPTH_TO_SPACE": lambda t, s: ([data(t, s)], data(t, (1, 4, 4, 1)), _options("DepthToSpace", blockSize=2)),
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": lambda t, s: ([data(t, s), _list([4, 4])], data(t, (1, 4, 4, 4))),
    "SPACE_TO_BATCH_ND": lambda t, s: ([data(t, s), _list([2, 2]), _list([[0, 0]] * 2)], data(t, (4, 1, 1, 4))),
    "SPACE_TO_DEPTH": lambda t, s: ([data(t, s)], data(t, (1, 1, 1, 16)), _options("SpaceToDepth", blockSize=2)),
    "SVDF": lambda t, s: _svdf(t),
    "TFLite_Detection_PostProcess": lambda t, s: _detection(t),
    "TRANSPOSE_CONV": lambda t, s: (
        [_list(s), _weights(t, (4, 1, 1, 4)), data(t, s), _bias(t, 4)],
        data(t, s),
        _window("TransposeConv"),
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda t, s: _lstm(t),
}
_MAKERS = {kind: make for kinds, make in (_ANY_RANK | _ONE_RANK).items() for kind in kinds.split()}
KINDS = sorted(_MAKERS)
_BROADCASTING = [*" ".join(list(_ANY_RANK)[:2]).split(), "SELECT_V2"]


def operator(kind, t, shape=_SHAPE):
    inputs, outputs, *options = _MAKERS[kind](t, shape)
    op = Operator(kind, inputs, outputs if isinstance(outputs, list) else [outputs], *options)
    if not kind.isupper():
        op.kind, op.custom = "CUSTOM", (kind, list(flexbuffers.Dumps(_DETECTION_OPTIONS)))
    return op


def changed(op, side, slots, **fields):
    """A copy in which the "inputs" or "outputs" in `slots` have other fields."""
    tensors = [replace(t, **fields) if slot in slots else t for slot, t in enumerate(getattr(op, side))]
    return replace(op, **{side: tensors})


def _retyped(op, side, slots, dtype):
    for slot in slots:
        old = getattr(op, side)[slot]
        new = data(dtype, ())
        quantisation = {} if old.scales and new.scales else {"scales": new.scales, "zero_points": new.zero_points}
        values = None if old.data is None else old.data.astype(dtype)
        op = changed(op, side, [slot], dtype=new.dtype, data=values, **quantisation)
    return op


def _with_options(op, name, **fields):
    return replace(op, options=_options(name, **fields))


def _lists(op):
    """The slots of axes, bounds, indices and the like."""
    has_bias = op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")
    floats = operator(op.custom[0] if op.custom else op.kind, "float32")
    return [] if has_bias else [i for i, t in enumerate(floats.inputs) if t and t.dtype == np.int32]


def _type_cases(kind):
    for t in TYPES:
        yield t, operator(kind, t)
    # What converters mix: the result of a conversion, an index, and weights.
    if kind in ("CAST", "QUANTIZE", "DEQUANTIZE"):
        for t in TYPES:
            for result in TYPES:
                yield f"{t} to {result}", _retyped(operator(kind, t), "outputs", [0], result)
    for t in _USUAL_TYPES:
        op = operator(kind, t)
        if kind in ("ARG_MAX", "ARG_MIN", "SHAPE"):
            yield f"{t} to int64", _retyped(op, "outputs", [0], "int64")
        if slots := _lists(op):
            yield f"{t}, int64 lists", _retyped(op, "inputs", slots, "int64")
        weighted = kind in (
            "CONV_2D",
            "DEPTHWISE_CONV_2D",
            "TRANSPOSE_CONV",
            "FULLY_CONNECTED",
            "BATCH_MATMUL",
            "PRELU",
        )
        slots = [1] if weighted else {"SVDF": [1, 2], "UNIDIRECTIONAL_SEQUENCE_LSTM": range(1, 9)}.get(kind)
        for weights in ("float32", "float16", "int8", "uint8", "int16") if slots else ():
            yield f"{t}, {weights} weights", _retyped(op, "inputs", slots, weights)


def _shape_cases(kind):
    for t in ("float32", "int8", "int16", "bool"):
        for rank in (2, 5, 6, 7) if any(kind in kinds.split() for kinds in _ANY_RANK) else ():
            op = operator(kind, t, (1, 2, 1, 2, 2, 2, 4)[-rank:])
            yield f"{t}, rank {rank}", op
            if kind in _BROADCASTING:
                yield f"{t}, rank {rank} broadcast", changed(op, "inputs", [1], shape=(4,))


def _quantisation_cases(kind):
    for t in ("int8", "int16"):
        op = operator(kind, t)
        slot = next((i for i, tensor in enumerate(op.inputs) if tensor and tensor.dtype == t), None)
        for side, slots in (("inputs", [slot]), ("outputs", [0])):
            if slots[0] is not None and getattr(op, side)[slots[0]].scales:
                yield f"{t}, other scale of {side}", changed(op, side, slots, scales=(0.02,))
                yield f"{t}, other zero point of {side}", changed(op, side, slots, zero_points=(3,))
        for side in ("inputs", "outputs"):
            slots = [i for i, tensor in enumerate(getattr(op, side)) if tensor and tensor.dtype == t]
            op = changed(op, side, slots, scales=(), zero_points=())
        if (kind, t) != ("RSQRT", "int16"):  # That one runs on uninitialised memory.
            yield f"{t}, not quantised", op


def _special_cases():
    relu = {"fusedActivationFunction": schema.ActivationFunctionType.RELU}
    op = operator("CONCATENATION", "int8")
    yield "an activation", _with_options(op, "Concatenation", axis=-1, **relu)
    yield "an empty part", replace(op, inputs=[*op.inputs, _constant("int8", (1, 2, 2, 0))])
    for count in (10, 11, 40):
        parts = [data("int8", _SHAPE) for _ in range(count)]
        yield f"{count} parts", replace(op, inputs=parts, outputs=[data("int8", (1, 2, 2, 4 * count))])
    yield "an activation", _with_options(operator("L2_NORMALIZATION", "float32"), "L2Norm", **relu)
    for kind, name in (("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")):
        yield "corners and centres", _with_options(operator(kind, "int8"), name, alignCorners=1, halfPixelCenters=1)
    op = operator("SOFTMAX", "int8")
    yield "int8 to int16", replace(op, outputs=[data("int16", _SHAPE, 2**-16, -32768)])
    yield "int8 to symmetric int16", replace(op, outputs=[_unit("int16", _SHAPE)])
    scaled = {"scales": (_SCALE,), "zero_points": (0,)}
    for t in _USUAL_TYPES:
        op = changed(_retyped(operator("QUANTIZE", t), "outputs", [0], "int32"), "outputs", [0], **scaled)
        yield f"{t} to int32 with a scale", op
    for kind in ("ADD", "SUB", "MUL", "DIV"):
        op = changed(operator(kind, "int32"), "inputs", [0, 1], **scaled)
        yield "int32 with a scale", changed(op, "outputs", [0], **scaled)
    for kind in ("EQUAL", "GREATER", "LESS"):
        yield "a scale of 1", changed(operator(kind, "int8"), "inputs", [1], scales=(1.0,))
    yield "int64 axes", _retyped(operator("REDUCE_ALL", "bool"), "inputs", [1], "int64")
    op = operator("EMBEDDING_LOOKUP", "int8")
    yield "int8 to float32", _retyped(op, "outputs", [0], "float32")
    op = operator("RELU6", "int8")
    yield "6 out of range", changed(changed(op, "inputs", [0], zero_points=(100,)), "outputs", [0], zero_points=(100,))
    for t in ("int8", "int16"):
        op = operator("FULLY_CONNECTED", t)
        per_channel = {"scales": (_SCALE,) * 4, "zero_points": (0,) * 4}
        yield f"{t} per channel", changed(op, "inputs", [1], **per_channel)
        yield f"{t}, weights' zero point", changed(op, "inputs", [1], zero_points=(3,))
        yield f"{t}, no bias", replace(op, inputs=[*op.inputs[:2], None])
        yield f"{t}, other scale of bias", changed(op, "inputs", [2], scales=(0.5,))
        for kind in ("BATCH_MATMUL", "CONV_2D", "FULLY_CONNECTED"):
            for result in ("int8", "int16", "int32"):
                yield f"{t} to {result}", _retyped(operator(kind, t), "outputs", [0], result)
        for kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            op = operator(kind, t)
            yield f"{t}, no bias", replace(op, inputs=op.inputs[:2])
        op = operator("CONV_2D", t)
        yield f"{t}, groups", changed(op, "inputs", [1], shape=(4, 1, 1, 2), data=np.ones((4, 1, 1, 2), "int8"))
        per_channel["axis"] = 3
        yield f"{t} per channel", changed(operator("DEQUANTIZE", t), "inputs", [0], **per_channel)
        yield f"{t} per channel", changed(operator("QUANTIZE", t), "outputs", [0], **per_channel)
    for t in ("float32", "int8"):
        op = operator("UNIDIRECTIONAL_SEQUENCE_LSTM", t)
        extras = {
            "peepholes": {slot: _weights(t, (4,)) for slot in (9, 10, 11)},
            "a projection": {16: _weights(t, (4, 4))},
            "normalisation": {slot: _weights(t, (4,)) for slot in range(20, 24)},
            "no input gate": dict.fromkeys((1, 5, 12)),
        }
        for name, slots in extras.items():
            yield f"{t}, {name}", replace(op, inputs=[slots.get(i, tensor) for i, tensor in enumerate(op.inputs)])
        yield f"{t}, 20 inputs", replace(op, inputs=op.inputs[:20])
    op = operator("STRIDED_SLICE", "int8")
    yield (
        "a new axis",
        replace(_with_options(op, "StridedSlice", newAxisMask=1), outputs=[data("int8", (1, 1, 2, 2, 4))]),
    )
    short = [op.inputs[0], _list([0, 0]), _list([0, 2]), _list([1, 1])]
    yield "an ellipsis", replace(_with_options(op, "StridedSlice", ellipsisMask=1), inputs=short)
    op = operator("TRANSPOSE", "int8")
    yield "a negative axis", replace(op, inputs=[op.inputs[0], _list([-1, 2, 1, 0])])
    op = operator("REVERSE_V2", "int8")
    for axes in ([1, 2], [1, 3], [-1]):
        yield f"axes {axes}", replace(op, inputs=[op.inputs[0], _list(axes)])
    for kind in ("MEAN", "SUM", "REDUCE_MAX"):
        op = operator(kind, "int8", (2, 2, 2, 2, 4))
        yield "all five axes", replace(op, inputs=[op.inputs[0], _list(range(5))], outputs=[data("int8", ())])


@functools.cache
def _all_special_cases():
    return list(_special_cases())


def model(op, computed=None):
    """The file, and a value for each of its inputs. The constant in slot `computed` becomes an input."""
    inputs = [t for t in op.inputs if t and t.data is None and not t.variable]
    values = [np.full(t.shape, 4, t.dtype) for t in inputs]  # Above every zero point, for RSQRT.
    if computed is not None:
        values.append(op.inputs[computed].data)
        op = changed(op, "inputs", [computed], data=None)
        inputs.append(op.inputs[computed])
    return Graph([op], inputs, op.outputs).to_bytes(), values


def _with_rare_type(op, name, slot):
    """The model with a type that NumPy lacks in one of the operator's inputs."""
    content, values = model(op)
    edited = unpack(content)
    subgraph = edited.subgraphs[0]
    subgraph.tensors[subgraph.operators[0].inputs[slot]].type = getattr(schema.TensorType, name)
    return pack(edited), values


def _rare_type_models(kind):
    if kind == "SHAPE":
        for (
            name
        ) in "STRING VARIANT BFLOAT16 COMPLEX64 COMPLEX128 UINT64 INT4 UINT4 INT2 FLOAT8_E5M2 FLOAT8_E4M3FN".split():
            yield name, _with_rare_type(operator(kind, "int8"), name, 0)
    if kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"):
        for t in ("float32", "int8", "int16"):
            yield f"{t}, int4 weights", _with_rare_type(operator(kind, t), "INT4", 1)
        per_channel = {"scales": (_SCALE,) * 4, "zero_points": (0,) * 4, "axis": 3 * kind.startswith("DEPTH")}
        op = changed(operator(kind, "int8"), "inputs", [1], **per_channel)
        yield "int4 weights per channel", _with_rare_type(op, "INT4", 1)


def cases(kind, every):
    """By name: a file, and a value for each of its inputs. Of the swept cases it takes one in `every`."""
    swept = [*_type_cases(kind), *_shape_cases(kind), *_quantisation_cases(kind)]
    plain = [(t, operator(kind, t)) for t in _USUAL_TYPES] + swept[KINDS.index(kind) % every :: every]
    plain += [(name, op) for name, op in _all_special_cases() if kind == (op.custom[0] if op.custom else op.kind)]
    models = {name: model(op) for name, op in plain} | dict(_rare_type_models(kind))
    op = operator(kind, "bool" if kind == "REDUCE_ALL" else "int8")
    if kind == "RESHAPE":
        # Converters store 1 for a size that they do not know.
        content, values = model(changed(op, "outputs", [0], shape=(1,)), 1)
        edited = unpack(content)
        edited.subgraphs[0].tensors[edited.subgraphs[0].outputs[0]].shapeSignature = [-1]
        models["an open size"] = pack(edited), values
    return models | {f"input {slot} computed": model(op, slot) for slot in _lists(op)}
