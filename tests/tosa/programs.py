"""Writes small .pte files, so that most tests need no ExecuTorch."""

import io
import struct

import flatbuffers
import markeb
import numpy as np

from tests.tosa.writer import TosaGraph, table

NPUS = "ethos-u55-128", "ethos-u85-256"
SHAPE = (2, 3)
SCALE, ZERO_POINT = 0.5, -3
_TYPES = {"int8": 1, "int32": 3, "float32": 6, "bool": 11}
_INTEGER, _TRUTH, _REAL, _TENSOR = (np.uint8(kind) for kind in (2, 3, 4, 5))
_KERNEL, _DELEGATE, _MOVE, _JUMP_UNLESS = (np.uint8(kind) for kind in (1, 2, 3, 4))


def _places(archive, role):
    rows = zip(*(archive[f"{role}_{key}"] for key in ("shape", "elem_size", "offset", "region")), strict=True)
    packed = [struct.pack("<9i", *shape, *rest) for shape, *rest in rows]
    return struct.pack("<i", len(packed)) + b"".join(packed)


def delegate_blocks(tosa, npu):
    program = markeb.compile(tosa, npu, separate_persistent_region=True)
    archive = np.load(io.BytesIO(program.artifact("model.npz")))
    blocks = {"vela_bin_stream": b"", **{key: archive[key].tobytes() for key in ("cmd_data", "weight_data")}}
    blocks["scratch_size"] = struct.pack("<I", program.arena_bytes)
    if program.persistent_bytes:
        blocks["persistent_size"] = struct.pack("<I", program.persistent_bytes)
        (start,) = archive["variable_data"]
        blocks["persistent_init"] = bytes(start).ljust(program.persistent_bytes, b"\0")
    return blocks | {"inputs": _places(archive, "input"), "outputs": _places(archive, "output"), "vela_end_stream": b""}


class ProgramWriter:
    """A value is its number."""

    def __init__(self):
        self.values, self.instructions, self.kernels, self.delegates, self.blobs = [], [], [], [], []
        self.planned_bytes = 0

    def _value(self, kind, *fields):
        self.values.append((kind, fields))
        return len(self.values) - 1

    def number(self, value):
        if isinstance(value, int) and not isinstance(value, bool):
            return self._value(_INTEGER, np.int64(value).astype(np.uint64))
        return self._value(_TRUTH if isinstance(value, bool) else _REAL, value)

    def tensor(self, dtype, shape=SHAPE, is_shared=False):
        place = (2, 0) if is_shared else (1, self.planned_bytes)
        self.planned_bytes += int(np.prod(shape)) * np.dtype(dtype).itemsize + 15 & -16
        order = np.arange(len(shape), dtype=np.uint8)
        return self._value(_TENSOR, np.uint8(_TYPES[dtype]), 0, list(shape), order, None, 0, place)

    def call(self, name, *arguments):
        """The last argument is the result, which a call lists twice."""
        self.kernels.append(tuple(name.split(".")))
        self.instructions.append((_KERNEL, (len(self.kernels) - 1, [*arguments, arguments[-1]])))
        return arguments[-1]

    def _convert(self, name, source, dtype, *more):
        numbers = [self.number(value) for value in (SCALE, ZERO_POINT, -128, 127, _TYPES["int8"])]
        return self.call(f"quantized_decomposed::{name}_per_tensor.out", source, *numbers, *more, self.tensor(dtype))

    def quantise(self, source):
        return self._convert("quantize", source, "int8")

    def dequantise(self, source):
        return self._convert("dequantize", source, "float32", self._value(np.uint8(1)))

    def delegate(self, blocks, *arguments, backend="EthosUBackend"):
        blob = b"".join(
            struct.pack("<16sI12x", name.encode(), len(data)) + data + bytes(-len(data) % 16)
            for name, data in blocks.items()
        )
        self.blobs.append((np.frombuffer(blob, np.uint8),))
        self.delegates.append((backend, (False, len(self.blobs) - 1)))
        self.instructions.append((_DELEGATE, (len(self.delegates) - 1, list(arguments))))
        return arguments[-1]

    def move(self, source, target):
        self.instructions.append((_MOVE, (source, target)))

    def jump_unless(self, condition, instruction):
        self.instructions.append((_JUMP_UNLESS, (condition, instruction)))

    def method(self, name, inputs, outputs, *shared_bytes):
        chains = [(None, None, self.instructions)]
        sizes = np.array([0, self.planned_bytes, *shared_bytes], np.int64)
        return name, None, self.values, inputs, outputs, chains, self.kernels, self.delegates, sizes

    def finish(self, inputs, outputs):
        return pack([self.method("forward", inputs, outputs)], self.blobs)


def pack(methods, blobs=None):
    builder = flatbuffers.Builder()
    builder.Finish(table(builder, 0, methods, None, blobs), b"ET12")
    return bytes(builder.Output())


def inverting_blocks(npu):
    g = TosaGraph()
    return delegate_blocks(g.finish(g.op("BITWISE_NOT", [g.input("int8", SHAPE)])), npu)


def inverting(npu, change=lambda blocks: blocks, **keywords):
    p = ProgramWriter()
    x = p.tensor("float32")
    y = p.delegate(change(inverting_blocks(npu)), p.quantise(x), p.tensor("int8"), **keywords)
    return p.finish([x], [p.dequantise(y)])


def with_cpu_operator(npu):
    """Between two delegates, the CPU adds 5."""
    p = ProgramWriter()
    x = p.tensor("int8")
    y = p.delegate(inverting_blocks(npu), x, p.tensor("int8"))
    y = p.call("aten::add.Scalar_out", y, p.number(5), p.number(1), p.tensor("int8"))
    return p.finish([x], [p.delegate(inverting_blocks(npu), y, p.tensor("int8"))])


def delaying(npu):
    """It gives the last call's input, and at first 1 to 6."""
    g = TosaGraph()
    state = g.variable("int8", np.arange(1, 7).reshape(SHAPE))
    last = g.op("VARIABLE_READ", [state])
    g.assign(state, g.input("int8", SHAPE))
    p = ProgramWriter()
    x = p.tensor("int8")
    return p.finish([x], [p.delegate(delegate_blocks(g.finish(last), npu), x, p.tensor("int8"))])


def branching(npu):
    """It inverts its first input if the second is true."""
    p = ProgramWriter()
    x, condition, result = p.tensor("int8"), p.tensor("bool", (1,)), p.tensor("int8")
    p.move(x, result)
    p.jump_unless(condition, 4)
    p.move(p.delegate(inverting_blocks(npu), x, p.tensor("int8")), result)
    return p.finish([x, condition], [result])


PROGRAMS = inverting, with_cpu_operator, delaying, branching
