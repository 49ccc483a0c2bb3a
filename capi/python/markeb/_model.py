"""Models and their tensors."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import numpy.typing as npt

from markeb import _abi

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
    alias: str = ""  # Its name in the signature.

    def __str__(self) -> str:
        return f"{self.alias or self.name}: {self.dtype or 'other'}{list(self.shape)}"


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
            alias=_abi.decode(info.alias or b""),
        )
        for info in infos
    )


def describe_interface(inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...]) -> str:
    return " -> ".join(f"({', '.join(map(str, tensors))})" for tensors in (inputs, outputs))


class Model:
    """A validated .tflite, .tosa, .pte or compiled .npz file. Immutable, so threads can share it."""

    def __init__(self, source: Source) -> None:
        self._content = read_source(source)
        self._changes: tuple[tuple[str, str], ...] = ()  # The C functions that made it from the file's, for pickle.
        self._describe(_abi.Handle("model", "model_load", self._content, len(self._content)))

    def signature(self, key: str) -> Model:
        """The same model, with that signature's inputs and outputs."""
        return self._changed("model_signature", key)

    def with_outputs(self, *names: str) -> Model:
        """The same model, for `run`, with these inner tensors or variables as more outputs."""
        return functools.reduce(lambda model, name: model._changed("model_add_output", name), names, self)

    def _changed(self, function: str, name: str) -> Model:
        changed = Model.__new__(Model)
        changed._content, changed._changes = self._content, (*self._changes, (function, name))
        changed._describe(_abi.Handle("model", function, self._handle, _abi.encode(name)))
        return changed

    def _describe(self, handle: _abi.Handle) -> None:
        self._handle = handle
        info = _abi.read_struct(_abi.ModelInfo, "model_get_info", self._handle)
        inputs, total = info.input_count, info.input_count + info.output_count
        self.format: str = {0: "tflite", 1: "tosa", 2: "raw", 3: "pte"}.get(info.format, "other")
        self.compiled: bool = bool(info.compiled)
        self.has_state: bool = bool(info.has_state)
        self.inputs: tuple[Tensor, ...] = read_tensors("model_tensor", self._handle, range(inputs))
        self.outputs: tuple[Tensor, ...] = read_tensors("model_tensor", self._handle, range(inputs, total))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._content, self._changes)

    def __repr__(self) -> str:
        kind = f"{'compiled ' * self.compiled}{self.format}{', with state' * self.has_state}"
        return f"<markeb.Model {kind}: {describe_interface(self.inputs, self.outputs)}>"


def _restore(content: bytes, changes: tuple[tuple[str, str], ...]) -> Model:
    return functools.reduce(lambda model, change: model._changed(*change), changes, Model(content))


@runtime_checkable
class HasModel(Protocol):
    def to_model(self) -> Model: ...


ModelSource = Model | HasModel | Source


def as_model(source: ModelSource) -> Model:
    if isinstance(source, Model):
        return source
    return source.to_model() if isinstance(source, HasModel) else Model(source)
