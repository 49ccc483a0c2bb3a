"""Models and their tensors."""

from __future__ import annotations

import copy
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import numpy.typing as npt

from markeb import _abi
from markeb._errors import InvalidArgumentError

Array = npt.NDArray[Any]
# A file's path, or its content.
Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Array

# In the order of the MARKEB_TYPE_ values, from 1.
_DTYPES = ("i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<f2", "<f4", "<f8", "?")


def read_source(source: Source) -> bytes:
    if isinstance(source, str | os.PathLike):
        return Path(source).read_bytes()
    if isinstance(source, np.ndarray):
        return source.tobytes()
    return source if isinstance(source, bytes) else memoryview(source).tobytes()


@dataclass(frozen=True)
class Tensor:
    """An input or an output. A real value is `scale * (element - zero_point)`."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None  # None if NumPy has no such type.
    size_bytes: int
    scale: float  # 0 unless the tensor has exactly one scale.
    zero_point: int
    region: int  # -1 unless a compiler has placed it.
    offset: int


def read_tensors(getter: str, handle: _abi.Handle, indices: range) -> tuple[Tensor, ...]:
    infos = (_abi.read_struct(_abi.TensorInfo, getter, handle, index) for index in indices)
    return tuple(
        Tensor(
            name=_abi.decode(info.name),
            shape=tuple(info.shape[: info.rank]) if info.rank else (),
            dtype=np.dtype(_DTYPES[info.type - 1]) if 1 <= info.type <= len(_DTYPES) else None,
            size_bytes=info.size_bytes,
            scale=info.scale,
            zero_point=info.zero_point,
            region=info.region,
            offset=info.offset,
        )
        for info in infos
    )


class Model:
    """A validated .tflite, .tosa or compiled .npz file. Immutable, so threads can share it."""

    def __init__(self, source: Source) -> None:
        content = read_source(source)
        self._describe(_abi.Handle("model", "model_load", content, len(content)))

    def signature(self, key: str) -> Model:
        """The same model, with that signature's inputs and outputs."""
        chosen = copy.copy(self)
        chosen._describe(_abi.Handle("model", "model_signature", self._handle, key.encode()))
        return chosen

    def _describe(self, handle: _abi.Handle) -> None:
        self._handle = handle
        info = _abi.read_struct(_abi.ModelInfo, "model_get_info", self._handle)
        inputs, total = info.input_count, info.input_count + info.output_count
        self.format: str = {0: "tflite", 1: "tosa", 2: "raw"}.get(info.format, "other")
        self.compiled: bool = bool(info.compiled)
        self.inputs: tuple[Tensor, ...] = read_tensors("model_tensor", self._handle, range(inputs))
        self.outputs: tuple[Tensor, ...] = read_tensors("model_tensor", self._handle, range(inputs, total))

    def _input_bytes(self, index: int, source: Source) -> bytes:
        """The dense bytes of one input, from an array of its type and shape, raw bytes or an .npy file."""
        tensor = self.inputs[index]
        if isinstance(source, np.ndarray | np.generic) and tensor.dtype is not None:
            sides = [[side for side in shape if side != 1] for shape in (source.shape, tensor.shape)]
            dtype = source.dtype.newbyteorder("<")
            # Raw archives and TOSA give only the size of an element.
            unsigned = self.format != "tflite" and dtype.str.replace("u", "i") == tensor.dtype.str
            if (dtype != tensor.dtype and not unsigned) or sides[0] != sides[1]:
                raise InvalidArgumentError(
                    f"input {index} ({tensor.name!r}) is {tensor.dtype}{list(tensor.shape)}, "
                    f"but the array is {source.dtype}{list(source.shape)}"
                )
            return np.asarray(source, dtype).tobytes()
        content = read_source(source)
        return _abi.read_blob("model_convert_tensor", self._handle, index, content, len(content), b"raw")


@runtime_checkable
class HasModel(Protocol):
    def to_model(self) -> Model: ...


ModelSource = Model | HasModel | Source


def as_model(source: ModelSource) -> Model:
    if isinstance(source, Model):
        return source
    return source.to_model() if isinstance(source, HasModel) else Model(source)
