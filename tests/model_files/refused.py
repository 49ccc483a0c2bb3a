"""Small models that each break one rule of the reader."""

import numpy as np
from ai_edge_litert import schema_py_generated as s

from tests.harness.graph import Graph, Operator, Tensor, unpack
from tests.model_files import samples
from tests.model_files.samples import find


def real(*shape):
    """A tensor that the application or an operator writes."""
    return Tensor(shape, np.dtype("float32"))


def weights(*shape):
    return Tensor(shape, np.dtype("float32"), data=np.arange(np.prod(shape), dtype=np.float32).reshape(shape) % 5)


def state(*shape):
    return Tensor(shape, np.dtype("float32"), variable=True)


def ints(values):
    return Tensor(np.shape(values), np.dtype("int32"), data=np.array(values, np.int32))


def single(kind, inputs, *outputs, options=None):
    given = [t for t in dict.fromkeys(inputs) if t is not None and t.data is None and not t.variable]
    return unpack(Graph([Operator(kind, inputs, list(outputs), options)], given, list(outputs)).to_bytes())


def lstm(x=(1, 2, 3), replaced=None):
    inputs = [real(*x), *[weights(4, 3)] * 4, *[weights(4, 4)] * 4, None, None, None, *[weights(4)] * 4, None, None]
    inputs += [state(1, 4), state(1, 4), None, None, None, None]
    for slot, tensor in (replaced or {}).items():
        inputs[slot] = tensor
    options = s.UnidirectionalSequenceLSTMOptionsT(s.ActivationFunctionType.TANH)
    return single("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, real(1, 2, 4), options=options)


def svdf(rank=2, features=3, memory=(1, 20)):
    inputs = [real(1, 3), weights(4, features), weights(4, 5), weights(2), state(*memory)]
    return single("SVDF", inputs, real(1, 2), options=s.SVDFOptionsT(rank))


def changed(model, select, **fields):
    vars(select(model)).update(fields)
    return model


def relu():
    return single("RELU", [real(4)], real(4))


def first_operator(model):
    return model.subgraphs[0].operators[0]


def first_tensor(model):
    return model.subgraphs[0].tensors[0]


def compressed():
    """The buffer of a compressed tensor holds indices into a table, which are shorter than its values."""
    model = single("RELU", [weights(64)], real(64))
    model.buffers[1].data = model.buffers[1].data[:32]
    model.metadata = [s.MetadataT("COMPRESSION_METADATA", 1)]
    return model


def last_tensor(model):
    return model.subgraphs[0].tensors[-1]


def input_of(subgraph, slot):
    return lambda model: model.subgraphs[subgraph].tensors[model.subgraphs[subgraph].inputs[slot]]


IMAGE = (1, 4, 4, 2)
CONV = s.Conv2DOptionsT(strideW=1, strideH=1)
DEPTHWISE = s.DepthwiseConv2DOptionsT(strideW=1, strideH=1, depthMultiplier=1)
TRANSPOSED = s.TransposeConvOptionsT(strideW=1, strideH=1)
POOL = s.Pool2DOptionsT(s.Padding.VALID, 1, 1, 5, 5)
DENSE = s.FullyConnectedOptionsT()
SLICING = s.StridedSliceOptionsT()

# Each with a part of markeb's message.
CASES = [
    (changed(relu(), lambda m: m.operatorCodes[0], builtinCode=-3, deprecatedBuiltinCode=-3), "code is negative"),
    (changed(relu(), lambda m: m.operatorCodes[0], builtinCode=32, deprecatedBuiltinCode=32), "without a name"),
    (changed(relu(), last_tensor, type=-2), "type is negative"),
    (changed(single("RELU", [weights(4)], real(4)), first_tensor, buffer=0, externalBuffer=1), "separate file"),
    (changed(relu(), last_tensor, shape=[-1]), "negative"),
    (changed(relu(), first_operator, outputs=[-1]), "output 0 has tensor index -1"),
    (changed(relu(), first_operator, intermediates=[-1]), "intermediate 0 has tensor index -1"),
    (changed(relu(), first_operator, intermediates=[9]), "intermediate 0 has tensor index 9"),
    (changed(relu(), lambda m: m.subgraphs[0], inputs=[0, -1]), "model input 1 has tensor index -1"),
    (compressed(), "compressed"),
    (single("RELU", [real(4), real(4)], real(4)), "at most 1"),
    (single("RELU", [real(4)], real(4), real(4)), "2 outputs"),
    (single("RELU", [real(4)], state(2)), "but the operator gives it"),
    (single("RELU", [Tensor((2,), np.dtype("int8"), (1, 1), (0, 0, 0))], real(2)), "3 zero points"),
    (single("SOFTMAX", [real()], real(), options=s.SoftmaxOptionsT(1)), "rank must be at least 1"),
    (single("SOFTMAX", [real(4)], real(4)), "options are missing"),
    (single("L2_NORMALIZATION", [real()], real(), options=s.L2NormOptionsT()), "rank must be at least 1"),
    (
        single("CONV_2D", [real(4, 4, 2), weights(2, 1, 1, 2), weights(2)], real(4, 4, 2), options=CONV),
        "rank must be 4",
    ),
    (single("CONV_2D", [real(*IMAGE), weights(2, 2), weights(2)], real(*IMAGE), options=CONV), "filter has shape"),
    (single("CONV_2D", [real(*IMAGE), weights(2, 1, 1, 2), weights(3)], real(*IMAGE), options=CONV), "bias has 3"),
    (
        single("DEPTHWISE_CONV_2D", [real(*IMAGE), weights(2, 1, 1, 2), weights(2)], real(*IMAGE), options=DEPTHWISE),
        "do not match",
    ),
    (
        single(
            "DEPTHWISE_CONV_2D", [real(*IMAGE), weights(1, 1, 1, 3), weights(3)], real(1, 4, 4, 3), options=DEPTHWISE
        ),
        "do not match",
    ),
    (single("MAX_POOL_2D", [real(*IMAGE)], real(1, 0, 0, 2), options=POOL), "does not fit"),
    (single("MAX_POOL_2D", [real(8, 8, 2)], real(4, 4, 2), options=POOL), "rank must be 4"),
    (
        single("TRANSPOSE_CONV", [ints(IMAGE), weights(2, 1, 1, 3), real(*IMAGE)], real(*IMAGE), options=TRANSPOSED),
        "do not match",
    ),
    (
        single(
            "TRANSPOSE_CONV", [ints([2, 4, 4, 2]), weights(2, 1, 1, 2), real(*IMAGE)], real(*IMAGE), options=TRANSPOSED
        ),
        "output shape",
    ),
    (
        single(
            "TRANSPOSE_CONV", [ints([1, 4, 4, 3]), weights(2, 1, 1, 2), real(*IMAGE)], real(*IMAGE), options=TRANSPOSED
        ),
        "output shape",
    ),
    (
        single(
            "TRANSPOSE_CONV",
            [ints(IMAGE), weights(2, 1, 1, 2), real(*IMAGE), weights(3)],
            real(*IMAGE),
            options=TRANSPOSED,
        ),
        "bias has 3",
    ),
    (single("FULLY_CONNECTED", [real(1, 4), weights(1, 2, 4), None], real(1, 2), options=DENSE), "rank must be 2"),
    (single("FULLY_CONNECTED", [real(1, 5), weights(2, 4), None], real(1, 2), options=DENSE), "do not match"),
    (
        single(
            "FULLY_CONNECTED",
            [real(2, 2), weights(2, 4), None],
            real(1, 2),
            options=s.FullyConnectedOptionsT(keepNumDims=True),
        ),
        "do not match",
    ),
    (single("FULLY_CONNECTED", [real(1, 4), weights(2, 4), weights(3)], real(1, 2), options=DENSE), "bias has 3"),
    (
        single("BATCH_MATMUL", [real(2, 3), real(4, 2)], real(2, 2), options=s.BatchMatMulOptionsT()),
        "cannot be multiplied",
    ),
    (single("BATCH_MATMUL", [real(3), real(3, 2)], real(1, 2), options=s.BatchMatMulOptionsT()), "at least 2"),
    (lstm(x=(2, 3)), "rank must be 3"),
    (lstm(replaced={2: None}), "input 2 is left out"),
    (lstm(replaced={12: None}), "input 12 is left out"),
    (lstm(replaced={3: weights(4, 2)}), "input 3 has shape"),
    (lstm(replaced={18: state(1, 8)}), "input 18 has 8 elements"),
    (svdf(rank=3), "does not divide"),
    (svdf(features=2), "do not match"),
    (svdf(memory=(1, 40)), "input 4 has 40 elements"),
    (single("MEAN", [real(2, 2), weights(1)], real(2), options=s.ReducerOptionsT()), "must be an integer"),
    (
        single("ARG_MAX", [real(2, 2), ints([0, 1])], Tensor((2,), np.dtype("int32")), options=s.ArgMaxOptionsT(2)),
        "axis has 2 values",
    ),
    (single("CUMSUM", [real(2, 2), ints(2)], real(2, 2), options=s.CumsumOptionsT()), "axis 2 is out of range"),
    (
        single("RESIZE_BILINEAR", [real(*IMAGE), ints([0, 2])], real(1, 0, 2, 2), options=s.ResizeBilinearOptionsT()),
        "at least 1",
    ),
    (
        single(
            "RESIZE_BILINEAR", [real(*IMAGE), ints([2, 2, 2])], real(1, 2, 2, 2), options=s.ResizeBilinearOptionsT()
        ),
        "size has 3 values",
    ),
    (
        single(
            "RESIZE_NEAREST_NEIGHBOR",
            [real(*IMAGE), ints([2, 2, 2])],
            real(1, 2, 2, 2),
            options=s.ResizeNearestNeighborOptionsT(),
        ),
        "size has 3 values",
    ),
    (single("RANGE", [ints(0), ints(4), ints(0)], Tensor((4,), np.dtype("int32"))), "delta is 0"),
    (single("SQUEEZE", [real(2, 2)], real(2), options=s.SqueezeOptionsT([0])), "cannot squeeze"),
    (single("EXPAND_DIMS", [real(2), ints(2)], real(2, 1)), "axis 2 is out of range"),
    (single("CONCATENATION", [real(2, 2), real(2, 3)], real(4, 2), options=s.ConcatenationOptionsT()), "cannot join"),
    (single("PACK", [real(2), real(2)], real(2, 2), options=s.PackOptionsT(3)), "values_count is 3"),
    (single("PACK", [real(2), real(1, 2)], real(2, 2), options=s.PackOptionsT(2)), "cannot pack"),
    (single("UNPACK", [real(3, 2)], real(2), real(2), options=s.UnpackOptionsT(2)), "cannot unpack"),
    (single("SPLIT", [ints(0), real(4)], real(2), real(2), options=s.SplitOptionsT(4)), "ask for 4 parts"),
    (single("SPLIT", [ints(0), real(5)], real(2), real(2), options=s.SplitOptionsT(2)), "equal parts"),
    (
        single("SPLIT_V", [real(5), ints([2, 2]), ints(0)], real(2), real(2), options=s.SplitVOptionsT(2)),
        "do not add up",
    ),
    (single("SLICE", [real(4), ints([2]), ints([3])], real(3)), "do not lie inside"),
    (single("SLICE", [real(4), ints([-1]), ints([2])], real(2)), "do not lie inside"),
    (single("SLICE", [real(4, 2), ints([1]), ints([2])], real(2, 2)), "begin has 1 values"),
    (single("SLICE", [real(4), ints([1, 0]), ints([2, 1])], real(2)), "begin has 2 values"),
    (
        single("STRIDED_SLICE", [real(4), ints([1]), ints([3, 1]), ints([1])], real(2), options=SLICING),
        "end has 2 values",
    ),
    (
        single(
            "STRIDED_SLICE",
            [real(4), ints([7]), ints([8]), ints([1])],
            real(),
            options=s.StridedSliceOptionsT(shrinkAxisMask=1),
        ),
        "index 7",
    ),
    (single("PAD", [real(4), ints([[1, 1], [1, 1]])], real(6)), "paddings has 4 values"),
    (single("PADV2", [real(4), ints([[1, 1]]), weights(2)], real(6)), "fill value"),
    (single("MIRROR_PAD", [real(2), ints([[0, 4]])], real(6), options=s.MirrorPadOptionsT()), "paddings"),
    (single("MIRROR_PAD", [real(2), ints([[2, 0]])], real(4), options=s.MirrorPadOptionsT()), "paddings"),
    (single("TRANSPOSE", [real(2, 3), ints([0])], real(2, 3)), "permutation has 1 values"),
    (single("TILE", [real(2, 3), ints([2])], real(4, 3)), "multiples has 1 values"),
    (single("REVERSE_V2", [real(2), ints([1])], real(2)), "axis 1 is out of range"),
    (single("FILL", [ints([2]), real(2)], real(2)), "must be one element"),
    (single("BROADCAST_TO", [real(2, 2), ints([1, 2])], real(1, 2)), "cannot broadcast"),
    (single("GATHER", [real(4), ints([4])], real(1), options=s.GatherOptionsT()), "index 4 is out of range"),
    (single("GATHER", [real(4), ints([-1])], real(1), options=s.GatherOptionsT()), "index -1 is out of range"),
    (single("GATHER", [real(4, 2), ints([[1]])], real(1, 1), options=s.GatherOptionsT(1, 1)), "batch_dims is 1"),
    (single("EMBEDDING_LOOKUP", [ints([[1]]), real(4, 2)], real(1, 1, 2)), "list of indices has shape"),
    (single("EMBEDDING_LOOKUP", [ints([1]), real(4)], real(1)), "table has shape"),
    (single("EMBEDDING_LOOKUP", [ints([5]), real(5, 2)], real(1, 2)), "index 5 is out of range"),
    (single("GATHER_ND", [real(4), ints([[1, 1]])], real(1)), "cannot index"),
    (single("SCATTER_ND", [ints([[1]]), real(2), ints([4])], real(4)), "updates have shape"),
    (
        single("DEPTH_TO_SPACE", [real(1, 1, 1, 5)], real(1, 2, 2, 1), options=s.DepthToSpaceOptionsT(2)),
        "does not divide",
    ),
    (
        single("SPACE_TO_DEPTH", [real(1, 3, 3, 1)], real(1, 1, 1, 4), options=s.SpaceToDepthOptionsT(2)),
        "does not divide",
    ),
    (single("SPACE_TO_BATCH_ND", [real(1, 3, 1), ints([2]), ints([[0, 0]])], real(2, 1, 1)), "do not suit"),
    (single("BATCH_TO_SPACE_ND", [real(3, 1, 1), ints([2]), ints([[0, 0]])], real(1, 2, 1)), "do not suit"),
    (single("BATCH_TO_SPACE_ND", [real(2, 1), ints([2]), ints([[0, 0]])], real(1, 2)), "at least 3"),
    (changed(samples.branches(), input_of(0, 1), type=s.TensorType.INT8), "must be one bool"),
    (changed(samples.branches(), input_of(1, 0), type=s.TensorType.INT16), "it passes"),
    (changed(samples.branches(), lambda m: find(m, "IF"), inputs=[1, -1]), "left out"),
    (changed(samples.loop(), lambda m: find(m, "WHILE").builtinOptions, condSubgraphIndex=2), "it needs 2 and 1"),
    (changed(samples.loop(), lambda m: m.subgraphs[2], outputs=[0, 0]), "it passes"),
]
