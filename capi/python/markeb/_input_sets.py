"""A model's inputs, from arrays, files, folders and batches."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from markeb import _abi
from markeb._errors import InvalidArgumentError
from markeb._model import Array, Model, Source, Tensor, read_source


@runtime_checkable
class HasArray(Protocol):
    """A tensor of PyTorch or TensorFlow, for example."""

    def __array__(self) -> Any: ...


# An array of the input's type or of real values, raw bytes, or a .bin or .npy file.
Value = Source | HasArray
# One for each input of the model, in order or by name, or the only one.
Inputs = Value | list[Source] | list[Array] | tuple[Value, ...] | Mapping[str, Value]

# What file managers and archivers leave in a folder, besides names that start with a dot.
_HIDDEN = {"thumbs.db", "desktop.ini", "__macosx"}


def _natural_key(path: Path) -> tuple[bytes, bytes]:
    """The command line's order: "frame2" comes before "Frame10"."""
    name = os.fsencode(path.name)
    return re.sub(rb"[0-9]+", lambda number: number[0].zfill(255), name).lower(), name


def _files_in(folder: Path) -> list[Path]:
    shown = [path for path in folder.iterdir() if not path.name.startswith(".") and path.name.lower() not in _HIDDEN]
    if not shown:
        raise InvalidArgumentError(f"the folder '{folder}' has no files that are not hidden")
    files = sorted(shown, key=_natural_key)
    for file in files:
        if file.is_dir():
            raise InvalidArgumentError(f"'{file}' is a folder in a folder of inputs; give one that holds only files")
    return files


def index_of(tensors: Sequence[Tensor], name: str) -> int | None:
    """A signature's name for a tensor goes before another tensor's own."""
    for names in ([tensor.alias or None for tensor in tensors], [tensor.name for tensor in tensors]):
        if name in names:
            return names.index(name)
    return None


def one_for_each_input(model: Model, inputs: Inputs) -> Sequence[Value]:
    if isinstance(inputs, Mapping):
        indices = [index_of(model.inputs, name) for name in inputs]
        if len(indices) != len(model.inputs) or set(indices) != set(range(len(indices))):
            names = [tensor.alias or tensor.name for tensor in model.inputs]
            raise InvalidArgumentError(f"the model's inputs are {names}, but {list(inputs)} were given")
        by_index = dict(zip(indices, inputs.values(), strict=True))
        return [by_index[index] for index in range(len(indices))]
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(model.inputs):
        raise InvalidArgumentError(f"the model has {len(model.inputs)} inputs, but {len(values)} were given")
    return values


def _as_file(value: Value, tensor: Tensor) -> bytes:
    if not isinstance(value, HasArray):
        return read_source(value)
    array = np.asarray(value)
    if tensor.dtype is None:
        return array.tobytes()
    saved = io.BytesIO()
    np.save(saved, np.asarray(array, array.dtype.newbyteorder("<"), order="C"))
    return saved.getvalue()


def _dense(model: Model, index: int, value: Value, form: bytes) -> Array:
    if not isinstance(value, HasArray | str | os.PathLike | bytes | bytearray | memoryview):
        raise InvalidArgumentError(f"input {index} is a {type(value).__name__}; give an array, bytes or a path")
    content = _as_file(value, model.inputs[index])
    try:
        dense = _abi.read_blob("model_convert_tensor", model._handle, index, content, len(content), form)
    except InvalidArgumentError as error:
        where = value if isinstance(value, str | os.PathLike) else f"input {index}"
        raise InvalidArgumentError(f"{where!s}: {error}") from None
    return np.frombuffer(dense, np.uint8)


def read_input_set(model: Model, inputs: Inputs) -> list[Array]:
    """The dense bytes of each input."""
    return [_dense(model, index, value, b"raw") for index, value in enumerate(one_for_each_input(model, inputs))]


def _read_values(model: Model, index: int, source: Value) -> list[Array]:
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        return [value for file in _files_in(Path(source)) for value in _read_values(model, index, file)]
    dense = _dense(model, index, source, b"sets")
    return list(dense.reshape(-1, model.inputs[index].size_bytes)) if dense.size else []


def read_input_sets(model: Model, inputs: Inputs) -> list[list[Array]]:
    """`inputs` has a value, a batch or a folder for each of the model's inputs."""
    values = [_read_values(model, index, source) for index, source in enumerate(one_for_each_input(model, inputs))]
    # An input of no bytes has no values here, and suits any number of sets.
    counts = {index: len(each) for index, each in enumerate(values) if each}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"input {index} has {count}" for index, count in counts.items())
        raise InvalidArgumentError(f"every input needs the same number of sets, but {listed}")
    sets = range(max(counts.values(), default=1))
    return [[each[number] if each else np.empty(0, np.uint8) for each in values] for number in sets]
