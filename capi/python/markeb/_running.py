"""Running and verifying models on the PC."""

import ctypes
import enum
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from markeb import _abi
from markeb._config import OptionValue, make_config
from markeb._errors import InvalidArgumentError
from markeb._hooks import Progress, hooks
from markeb._litert import LiteRtOperators
from markeb._model import Array, Model, ModelSource, Source, as_model

# One tensor for each input of the model, or the only one: an array, raw bytes, or a .bin or .npy file.
Inputs = Source | list[Source] | list[Array] | tuple[Source, ...]


def _read_inputs(model: Model, inputs: Inputs) -> list[Array]:
    sources = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(sources) != len(model.inputs):
        raise InvalidArgumentError(f"the model has {len(model.inputs)} inputs, but {len(sources)} were given")
    return [np.frombuffer(model._input_bytes(index, source), np.uint8) for index, source in enumerate(sources)]


def _borrow(arrays: Sequence[Array]) -> tuple[object, int]:
    """A C array that points into `arrays`, and its length."""
    spans = [_abi.Bytes(array.ctypes.data, array.nbytes) for array in arrays]
    return (_abi.Bytes * len(spans))(*spans) if spans else None, len(spans)


class Runner:
    """Runs a model, compiled or not, and keeps its variables from one inference to the next.

    Command streams run in the simulator. CPU operators run in markeb's reference kernels, or else in LiteRT if that
    is installed and `litert` is true.
    """

    def __init__(self, model: ModelSource, *, litert: bool = True, **options: OptionValue) -> None:
        self.model: Model = as_model(model)
        self._handle = _abi.Handle("runner", "runner_create", self.model._handle, make_config(None, (), options))
        self._operators = LiteRtOperators() if litert else None
        self._lock = threading.Lock()

    def run(self, inputs: Inputs, *, progress: Progress | None = None) -> list[Array]:
        """Returns one array for each output; bytes, for a type that NumPy lacks."""
        arrays = _read_inputs(self.model, inputs)
        outputs = [
            np.empty(tensor.size_bytes, np.uint8) if tensor.dtype is None else np.empty(tensor.shape, tensor.dtype)
            for tensor in self.model.outputs
        ]
        with self._lock, hooks(progress, self._operators) as callbacks:
            _abi.call("runner_run", self._handle, *_borrow(arrays), *_borrow(outputs), callbacks)
        return outputs


def run(
    model: ModelSource, inputs: Inputs, *, litert: bool = True, progress: Progress | None = None, **options: OptionValue
) -> list[Array]:
    """Runs one inference from the model's initial state."""
    return Runner(model, litert=litert, **options).run(inputs, progress=progress)


class Verdict(enum.IntEnum):
    EXACT = 0  # The outputs agree bit for bit, and no stream has a hazard.
    WRONG = 1
    UNCHECKED = 2  # No fault was found, but some of the NPU's work could not be checked.


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    report: Any

    @property
    def exact(self) -> bool:
        return self.verdict == Verdict.EXACT

    def __bool__(self) -> bool:
        return self.exact


def verify(
    original: ModelSource,
    compiled: ModelSource,
    inputs: Inputs | None = None,
    *,
    litert: bool = True,
    progress: Progress | None = None,
    **options: OptionValue,
) -> Verification:
    """Runs both models on `inputs`, or on inputs made as the options `runs` and `seed` say, and compares them."""
    source = as_model(original)
    arrays = [] if inputs is None else _read_inputs(source, inputs)
    arguments = (source._handle, as_model(compiled)._handle, make_config(None, (), options), *_borrow(arrays))
    verdict = ctypes.c_int32()
    with hooks(progress, LiteRtOperators() if litert else None) as callbacks:
        report = _abi.read_blob("verify", *arguments, callbacks, ctypes.byref(verdict))
    return Verification(Verdict(verdict.value), json.loads(report))


def simulate(
    stream: bytes | bytearray | memoryview,
    regions: Sequence[bytes | bytearray | Array],
    *,
    progress: Progress | None = None,
) -> None:
    """Does what the driver and the NPU would: runs one stream on `regions`, of which all but the first are written."""
    arrays = [region if isinstance(region, np.ndarray) else np.frombuffer(region, np.uint8) for region in regions]
    for index, array in enumerate(arrays):
        if not array.flags.c_contiguous or (index > 0 and array.size > 0 and not array.flags.writeable):
            raise InvalidArgumentError(f"region {index} must be contiguous{' and writable' if index else ''}")
    content = memoryview(stream).tobytes()
    with hooks(progress) as callbacks:
        _abi.call("simulate", content, len(content), *_borrow(arrays), callbacks)
