"""Running and verifying models on the PC."""

import ctypes
import enum
import io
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
from markeb._input_sets import read_input_sets
from markeb._litert import LiteRtOperators
from markeb._model import Array, Model, ModelSource, Source, as_model

# One tensor for each input of the model, or the only one: an array, raw bytes, or a .bin or .npy file.
Inputs = Source | list[Source] | list[Array] | tuple[Source, ...]


def _one_for_each_input(model: Model, inputs: Inputs) -> Sequence[Source]:
    sources = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(sources) != len(model.inputs):
        raise InvalidArgumentError(f"the model has {len(model.inputs)} inputs, but {len(sources)} were given")
    return sources


def _entry(source: ModelSource, signature: str | None) -> Model:
    return as_model(source) if signature is None else as_model(source).signature(signature)


def _borrow(arrays: Sequence[Array]) -> tuple[object, int]:
    """A C array that points into `arrays`, and its length."""
    spans = [_abi.Bytes(array.ctypes.data, array.nbytes) for array in arrays]
    return (_abi.Bytes * len(spans))(*spans) if spans else None, len(spans)


class Runner:
    """Runs a model, compiled or not, and keeps its variables from one inference to the next.

    Command streams run in the simulator. CPU operators run in markeb's reference kernels, or else in LiteRT if that
    is installed and `litert` is true. It runs the signature whose key is `signature`, or else the first subgraph.
    """

    def __init__(
        self, model: ModelSource, *, signature: str | None = None, litert: bool = True, **options: OptionValue
    ) -> None:
        self.model: Model = _entry(model, signature)
        self._handle = _abi.Handle("runner", "runner_create", self.model._handle, make_config(None, (), options))
        self._operators = LiteRtOperators() if litert else None
        self._lock = threading.Lock()

    def select(self, signature: str) -> None:
        """Makes later runs go through that signature. Variables keep their values."""
        with self._lock:
            chosen = self.model.signature(signature)
            _abi.call("runner_select", self._handle, signature.encode())
            self.model = chosen

    def run(self, inputs: Inputs, *, progress: Progress | None = None) -> list[Array]:
        """Returns one array for each output; bytes, for a type that NumPy lacks."""
        with self._lock:
            sources = enumerate(_one_for_each_input(self.model, inputs))
            arrays = [np.frombuffer(self.model._input_bytes(index, source), np.uint8) for index, source in sources]
            with hooks(progress, self._operators) as callbacks:
                _abi.call("runner_run", self._handle, *_borrow(arrays), None, 0, callbacks)
            return [self._output(index) for index in range(len(self.model.outputs))]

    def _output(self, index: int) -> Array:
        if self.model.outputs[index].dtype is None:
            return np.frombuffer(_abi.read_blob("runner_output", self._handle, index, b"raw"), np.uint8).copy()
        array: Array = np.load(io.BytesIO(_abi.read_blob("runner_output", self._handle, index, b"npy")))
        return array


def run(
    model: ModelSource,
    inputs: Inputs,
    *,
    signature: str | None = None,
    litert: bool = True,
    progress: Progress | None = None,
    **options: OptionValue,
) -> list[Array]:
    """Runs one inference from the model's initial state."""
    return Runner(model, signature=signature, litert=litert, **options).run(inputs, progress=progress)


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
    signature: str | None = None,
    litert: bool = True,
    progress: Progress | None = None,
    **options: OptionValue,
) -> Verification:
    """Runs both models on `inputs` and then on made-up ones, and compares them.

    An input may hold several sets: as an array or a .npy file with the sets along its first axis, or as a folder of
    files. They go to `signature`, or else to the first subgraph. Every signature is checked in any case.
    """
    source = _entry(original, signature)
    arrays = [] if inputs is None else read_input_sets(source, _one_for_each_input(source, inputs))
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
