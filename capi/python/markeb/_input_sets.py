"""Several sets of inputs, from folders and batches."""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from markeb import _abi
from markeb._errors import InvalidArgumentError
from markeb._model import Array, Model, Source, read_source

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


def _read_values(model: Model, index: int, source: Source) -> list[Array]:
    is_path = isinstance(source, str | os.PathLike)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        return [value for file in _files_in(Path(source)) for value in _read_values(model, index, file)]
    tensor = model.inputs[index]
    if isinstance(source, np.ndarray | np.generic) and tensor.dtype is not None:
        saved = io.BytesIO()
        np.save(saved, np.asarray(source, source.dtype.newbyteorder("<"), order="C"))
        content = saved.getvalue()
    else:
        content = read_source(source)
    try:
        dense = _abi.read_blob("model_convert_tensor", model._handle, index, content, len(content), b"sets")
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{source if is_path else f'input {index}'!s}: {error}") from None
    return list(np.frombuffer(dense, np.uint8).reshape(-1, tensor.size_bytes)) if dense else []


def read_input_sets(model: Model, sources: Sequence[Source]) -> list[Array]:
    """`sources` has a value, a batch or a folder for each of the model's inputs. Returns set after set."""
    values = [_read_values(model, index, source) for index, source in enumerate(sources)]
    # An input of no bytes has no values here, and suits any number of sets.
    counts = {index: len(each) for index, each in enumerate(values) if each}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"input {index} has {count}" for index, count in counts.items())
        raise InvalidArgumentError(f"every input needs the same number of sets, but {listed}")
    sets = range(max(counts.values(), default=1))
    return [each[number] if each else np.empty(0, np.uint8) for number in sets for each in values]
