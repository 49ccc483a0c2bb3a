"""Small models to damage and to extend, as the schema's own objects."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.harness.builder import Builder
from tests.harness.graph import Tensor, kind_of, unpack

SHAPE = (1, 4, 4, 8)
QUANTISATION = (1 / 64, 3)


def network():
    """Has an operator of most families."""
    b = Builder(1)
    x = b.input((1, 8, 8, 4))
    y = b.conv(b.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), 8, (3, 3), padding="VALID")
    y = b.binary("ADD", y, b.depthwise(y))
    y = b.concat(b.split(b.pool("MAX_POOL_2D", y), 3, [4, 4]), 1)
    y = b.transpose(b.strided_slice(y, [slice(None), slice(1, 7, 2), slice(None), slice(None)]), [0, 2, 1, 3])
    y = b.fully_connected(b.reshape(b.reduce("MEAN", y, [1]), (1, 12)), 5)
    return unpack(b.finish(b.softmax(y)).to_bytes())


def sandwich(kind, options=None, custom=None):
    """A convolution, an operator that markeb knows nothing about, and another convolution."""
    b = Builder(2)
    x = b.conv(b.input(SHAPE), 8)
    y = b.add_operator(kind, [x], b.tensor(SHAPE, "int8", b.samples[x], x), options)
    b.operators[-1].custom = custom
    return unpack(b.finish(b.conv(y, 8)).to_bytes())


def find(model, kind, subgraph=0):
    return next(op for op in model.subgraphs[subgraph].operators if kind_of(model, op) == kind)


def npu_operators(model):
    operators = [op for subgraph in model.subgraphs for op in subgraph.operators or ()]
    return [op for op in operators if model.operatorCodes[op.opcodeIndex].customCode == b"ethos-u"]


def memory_plan(model):
    """The arena offsets, which may be changed in place."""
    (entry,) = (entry for entry in model.metadata if entry.name == b"OfflineMemoryAllocation")
    buffer = model.buffers[entry.buffer]
    buffer.data = np.array(buffer.data)
    return buffer.data.view(np.int32)[3:]


def merged(*graphs):
    """One model with a subgraph for each graph."""
    model = unpack(graphs[0].to_bytes())
    model.subgraphs[0].name = "main"
    for graph in graphs[1:]:
        part = unpack(graph.to_bytes())
        subgraph = part.subgraphs[0]
        subgraph.name = f"subgraph{len(model.subgraphs)}"
        for tensor in subgraph.tensors:
            tensor.buffer += len(model.buffers) * (tensor.buffer > 0)
        for op in subgraph.operators or ():
            op.opcodeIndex += len(model.operatorCodes)
        model.buffers += part.buffers
        model.operatorCodes += part.operatorCodes or []
        model.subgraphs.append(subgraph)
    return model


def _step(b, x):
    """NPU work that keeps the shape and the quantisation."""
    return b.quantize(b.depthwise(b.conv(x, 8, (3, 3))), quantisation=QUANTISATION)


def _start(seed):
    b = Builder(seed)
    return b, b.input(SHAPE, quantisation=QUANTISATION)


def _plain(b, dtype, shape=(1,)):
    return b.tensor(shape, dtype, [0])


def _result(b, x):
    return b.tensor(SHAPE, "int8", b.samples[x], QUANTISATION)


def branches():
    """IF on the second input, with a tensor that stays alive across the call."""
    b, x = _start(1)
    condition = b.input((1,), "bool")
    before = _step(b, x)
    chosen = b.add_operator("IF", [condition, before], _result(b, x), schema.IfOptionsT(1, 2))
    graphs = [b.finish(b.binary("ADD", _step(b, chosen), before))]
    for seed in (2, 3):
        b, x = _start(seed)
        graphs.append(b.finish(_step(b, x)))
    return merged(*graphs)


def loop(step=1):
    """WHILE that counts from the second input up to 3."""
    b, x = _start(1)
    count = b.input((1,), "int32")
    before = _step(b, x)
    results = b.add_operator("WHILE", [before, count], [_result(b, x), _plain(b, "int32")], schema.WhileOptionsT(1, 2))
    main = b.finish(b.binary("ADD", results[0], before), results[1])

    b, x = _start(2)
    condition = b.finish(b.add_operator("LESS", [b.input((1,), "int32"), b.integers([3])], _plain(b, "bool")))

    b, x = _start(3)
    count = b.add_operator(
        "ADD", [b.input((1,), "int32"), b.integers([step])], _plain(b, "int32"), schema.AddOptionsT()
    )
    return merged(main, condition, b.finish(_step(b, x), count))


def counted_loop(turns, width=64):
    """state = tanh(W state), so many times."""
    unit = 2**-7, 0

    def start(seed):
        b = Builder(seed)
        return b, b.input((1, width), quantisation=unit)

    b, x = start(1)
    results = [b.tensor(x.shape, "int8", [0], unit), b.tensor((1,), "int32", [0])]
    b.add_operator("WHILE", [x, b.integers([0])], results, schema.WhileOptionsT(1, 2))
    main = b.finish(results[0])
    b, x = start(2)
    condition = b.finish(b.binary("LESS", b.input((1,), "int32"), b.integers([turns])))
    b, x = start(3)
    count = b.add_operator(
        "ADD", [b.input((1,), "int32"), b.integers([1])], b.tensor((1,), "int32", [0]), schema.AddOptionsT()
    )
    return merged(main, condition, b.finish(b.unary("TANH", b.fully_connected(x, width)), count))


def resource_variable():
    """A running state that CALL_ONCE initialises. It is read again after it is assigned."""

    def handle(b):
        tensor = Tensor((), np.dtype("uint32"))
        return b.add_operator("VAR_HANDLE", [], tensor, schema.VarHandleOptionsT(container="", sharedName="state"))

    b, x = _start(1)
    b.add_operator("CALL_ONCE", [], [], schema.CallOnceOptionsT(1))
    state = handle(b)
    old = b.add_operator("READ_VARIABLE", [state], _result(b, x))
    b.add_operator("ASSIGN_VARIABLE", [state, b.binary("ADD", _step(b, x), old, quantisation=QUANTISATION)], [])
    main = b.finish(b.binary("SUB", _step(b, b.add_operator("READ_VARIABLE", [state], _result(b, x))), old))

    b = Builder(2)
    b.add_operator("ASSIGN_VARIABLE", [handle(b), b.constant(b.rng.uniform(-1, 1, SHAPE), "int8", QUANTISATION)], [])
    model = merged(main, b.finish())
    for subgraph in model.subgraphs:
        for tensor in subgraph.tensors:
            if tensor.type == schema.TensorType.UINT32:
                tensor.type = schema.TensorType.RESOURCE
    return model


class FutureOptions:
    """A table of a type that no schema has yet: a scalar, a string and a vector."""

    def Pack(self, builder):
        values = builder.CreateNumpyVector(np.array([5, -6, 1 << 40], np.int64))
        text = builder.CreateString("from the future")
        builder.StartObject(3)
        builder.PrependInt64Slot(0, 1 << 50, 0)
        builder.PrependUOffsetTRelativeSlot(1, text, 0)
        builder.PrependUOffsetTRelativeSlot(2, values, 0)
        return builder.EndObject()

    @staticmethod
    def read(table):
        def slot(field):
            return table.Offset(4 + 2 * field)

        return (
            table.Get(flatbuffers.number_types.Int64Flags, table.Pos + slot(0)),
            table.String(table.Pos + slot(1)),
            table.GetVectorAsNumpy(flatbuffers.number_types.Int64Flags, slot(2)).tolist(),
        )
