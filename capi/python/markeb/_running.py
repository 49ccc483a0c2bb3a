"""Running models and command streams on the PC."""

import io
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from markeb import _abi
from markeb._config import OptionValue, make_config
from markeb._errors import InvalidArgumentError
from markeb._hooks import Progress, hooks
from markeb._input_sets import Inputs, index_of, read_input_set
from markeb._litert import LiteRtOperators
from markeb._model import Array, Model, ModelSource, Tensor, as_model
from markeb._pte_operators import Kernels, run_pte_operator


def entry_of(source: ModelSource, signature: str | None) -> Model:
    return as_model(source) if signature is None else as_model(source).signature(signature)


def borrow(arrays: Sequence[Array]) -> tuple[object, int]:
    """A C array that points into `arrays`, and its length."""
    spans = [_abi.Bytes(array.ctypes.data, array.nbytes) for array in arrays]
    return (_abi.Bytes * len(spans))(*spans) if spans else None, len(spans)


class HostOperators:
    """Takes the CPU operators that markeb has no kernel for."""

    def __init__(self, litert: bool, kernels: Kernels | None = None) -> None:
        self._litert = LiteRtOperators() if litert else None
        self._kernels = kernels or {}

    def __call__(self, call: _abi.OperatorCall) -> bool:
        if call.arguments is not None:
            return run_pte_operator(call, self._kernels)
        return self._litert is not None and self._litert(call)


class Outputs(list[Array]):
    """One array for each output, which its name finds too. A type that NumPy lacks comes as bytes."""

    def __init__(self, arrays: Sequence[Array], tensors: Sequence[Tensor] = ()) -> None:
        super().__init__(arrays)
        self._tensors = tensors

    def __getitem__(self, key: Any) -> Any:
        index = index_of(self._tensors, key) if isinstance(key, str) else key
        if index is None:
            raise KeyError(f"the outputs are {[tensor.alias or tensor.name for tensor in self._tensors]}, not {key!r}")
        return super().__getitem__(index)


class Runner:
    """Runs a model, compiled or not, and keeps its variables from one inference to the next.

    Command streams run in the simulator. CPU operators run in markeb's reference kernels, or else in LiteRT if that
    is installed and `litert` is true; those of a .pte file in `kernels`, or else in PyTorch. It runs the signature
    whose key is `signature`, or else the first subgraph. `tensors` names inner ones, which follow its outputs.
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        signature: str | None = None,
        tensors: str | Sequence[str] = (),
        litert: bool = True,
        kernels: Kernels | None = None,
        **options: OptionValue,
    ) -> None:
        names = [tensors] if isinstance(tensors, str) else tensors
        self.model: Model = entry_of(model, signature).with_outputs(*names)
        self._config = make_config(None, (), options)
        self._litert, self._kernels = litert, kernels
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Gives every variable its initial value."""
        with self._lock:
            self._handle = _abi.Handle("runner", "runner_create", self.model._handle, self._config)
            self._operators = HostOperators(self._litert, self._kernels)

    def select(self, signature: str) -> None:
        """Makes later runs go through that signature. Variables keep their values."""
        with self._lock:
            if self.model._changes and self.model._changes[-1][0] == "model_add_output":
                raise InvalidArgumentError("inner tensors belong to one signature; make a Runner for each")
            chosen = self.model.signature(signature)
            _abi.call("runner_select", self._handle, signature.encode())
            self.model = chosen

    def run(self, inputs: Inputs, *, dequantise: bool = False, progress: Progress | None = None) -> Outputs:
        """Floats are quantised for an integer input. With `dequantise`, the outputs are real values too."""
        with self._lock:
            return self._run_dense(read_input_set(self.model, inputs), dequantise, progress)

    def _run_dense(self, inputs: Sequence[Array], dequantise: bool, progress: Progress | None) -> Outputs:
        if dequantise and not any(
            out.scale or (out.dtype is not None and out.dtype.kind == "f") for out in self.model.outputs
        ):
            raise InvalidArgumentError("the file gives no output a scale, so scale the integers yourself")
        with hooks(progress, self._operators) as callbacks:
            _abi.call("runner_run", self._handle, *borrow(inputs), None, 0, callbacks)
        form = b"real" if dequantise else b"npy"
        return Outputs([self._output(index, form) for index in range(len(self.model.outputs))], self.model.outputs)

    def _output(self, index: int, form: bytes) -> Array:
        if self.model.outputs[index].dtype is None:
            return np.frombuffer(_abi.read_blob("runner_output", self._handle, index, b"raw"), np.uint8).copy()
        array: Array = np.load(io.BytesIO(_abi.read_blob("runner_output", self._handle, index, form)))
        return array


def run(
    model: ModelSource,
    inputs: Inputs,
    *,
    signature: str | None = None,
    tensors: str | Sequence[str] = (),
    dequantise: bool = False,
    litert: bool = True,
    kernels: Kernels | None = None,
    progress: Progress | None = None,
    **options: OptionValue,
) -> Outputs:
    """Runs one inference from the model's initial state."""
    runner = Runner(model, signature=signature, tensors=tensors, litert=litert, kernels=kernels, **options)
    return runner.run(inputs, dequantise=dequantise, progress=progress)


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
        _abi.call("simulate", content, len(content), *borrow(arrays), callbacks)
