"""Writes small TOSA graphs, so that most tests need no TOSA package.

g = TosaGraph()
x = g.input("int32", (2, 3))
content = g.finish(g.op("ADD", [x, g.const("int32", [[1, 2, 3]])], "int32", (2, 3)))
"""

import re

import flatbuffers
import numpy as np

from tests.harness.paths import ROOT

_NAMES = re.search(r"kNames\[\] = \{(.*?)\}", (ROOT / "lib/formats/tosa/file/model.cc").read_text(), re.DOTALL)[1]
CODES = {name: code for code, name in enumerate(re.findall(r'"(\w+)"', _NAMES))}
_TYPES = {"bool": 1, "int8": 3, "int16": 4, "int32": 5, "int48": 6, "float32": 7}
SINGLE_ROUND, DOUBLE_ROUND = 1, 3


def table(builder, *fields):
    """A field is None, a bool, a number, a NumPy uint8 or uint64, a string, an array, a list or a tuple (a table)."""
    offsets = [
        None if isinstance(field, int | float | np.integer | None) else _object(builder, field) for field in fields
    ]
    builder.StartObject(len(fields))
    for slot, (field, offset) in enumerate(zip(fields, offsets, strict=True)):
        if offset:
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        elif isinstance(field, np.uint64):
            builder.PrependUint64Slot(slot, int(field), None)
        elif isinstance(field, float):
            builder.PrependFloat64Slot(slot, field, None)
        elif field is not None:
            prepend = builder.PrependUint8Slot if isinstance(field, bool | np.uint8) else builder.PrependInt32Slot
            prepend(slot, int(field), None)
    return builder.EndObject()


def _object(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, tuple):
        return table(builder, *value)
    if isinstance(value, np.ndarray) or (value and isinstance(value[0], int)):
        return builder.CreateNumpyVector(value if isinstance(value, np.ndarray) else np.array(value, np.int32))
    items = [_object(builder, item) for item in value]
    builder.StartVector(4, len(items), 4)
    for item in reversed(items):
        builder.PrependUOffsetTRelative(item)
    return builder.EndVector()


def _with_fields(table, fields):
    """`fields` holds the new values by their numbers."""
    merged = dict(enumerate(table)) | fields
    return tuple(merged.get(number) for number in range(max(merged, default=-1) + 1))


def raw(dtype, values):
    wide = np.array(values, "int64" if dtype == "int48" else dtype).reshape(-1, 1).view(np.uint8)
    return wide[:, :6].ravel().copy() if dtype == "int48" else wide.ravel()


class TosaGraph:
    """A tensor is its name. An operator's attributes are the fields of its table, in order."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.tensors, self.shapes, self.operators, self.inputs, self.variables = {}, [], [], [], set()

    def _tensor(self, dtype, shape, data=None):
        name = f"t{len(self.tensors)}"
        self.tensors[name] = dtype, [int(n) for n in shape], data
        return name

    def _record(self, kind, inputs, output, attributes=()):
        self.operators.append((CODES[kind], np.uint8(CODES[kind]), tuple(attributes), list(inputs), [output]))
        return output

    def input(self, dtype, shape):
        self.inputs.append(self._tensor(dtype, shape))
        return self.inputs[-1]

    def const(self, dtype, values):
        return self._record("CONST", [], self._tensor(dtype, np.shape(values), raw(dtype, values)))

    def variable(self, dtype, values):
        name = self._tensor(dtype, np.shape(values), raw(dtype, values))
        self.variables.add(name)
        return name

    def assign(self, variable, value):
        self._record("VARIABLE_WRITE", [value], variable)

    def shape(self, *values):
        self.shapes.append((f"s{len(self.shapes)}", len(values), raw("int64", values)))
        return self._record("CONST_SHAPE", [], self.shapes[-1][0])

    def op(self, kind, inputs, dtype=None, shape=None, *attributes):
        """The result is like the first input, unless `dtype` or `shape` says otherwise."""
        first_type, first_shape, _ = self.tensors[inputs[0]]
        result = self._tensor(dtype or first_type, first_shape if shape is None else shape)
        return self._record(kind, inputs, result, attributes)

    def rescale(self, x, dtype, multiplier, shift, zero_points=(0, 0), rounding=SINGLE_ROUND):
        source = self.tensors[x][0]
        operands = [self.const("int16" if source == "int48" else "int32", np.atleast_1d(multiplier))]
        operands += [self.const("int8", np.atleast_1d(shift))]
        operands += [self.const(source, zero_points[:1]), self.const(dtype, zero_points[1:])]
        return self.op("RESCALE", [x, *operands], dtype, None, source != "int48", rounding, np.ndim(shift) > 0)

    def set_attribute(self, kind, number, value):
        """Of every operator of this kind."""
        for index, (code, tag, attributes, *names) in enumerate(self.operators):
            if code == CODES[kind]:
                self.operators[index] = code, tag, _with_fields(attributes, {number: value}), *names

    def finish(self, *outputs, version=(1, 0), compatibility=None, tensor_fields=None):
        """`compatibility` is the oldest reader's (year, month) and the feature bits."""
        tensors = [
            (name, shape, _TYPES[dtype], data, name in self.variables or None)
            for name, (dtype, shape, data) in self.tensors.items()
        ]
        tensors = [_with_fields(tensor, tensor_fields or {}) for tensor in tensors]
        block = "main", self.operators, tensors, self.inputs, list(outputs), self.shapes
        builder = flatbuffers.Builder()
        builder.Finish(table(builder, version, [("main", [block])], None, compatibility), b"TOSA")
        return bytes(builder.Output())
