"""Runs the CPU operators that markeb has no kernel for in LiteRT, if that is installed."""

import ctypes
import importlib
import logging
from typing import Any

import numpy as np

from markeb import _abi


class LiteRtOperators:
    """Keeps an interpreter for each operator, and so its state."""

    def __init__(self) -> None:
        self._interpreters: dict[int, Any] = {}

    def __call__(self, call: _abi.OperatorCall) -> bool:
        try:
            litert = importlib.import_module("ai_edge_litert.interpreter")
        except ImportError:
            return False
        try:
            if call.instance not in self._interpreters:
                interpreter = litert.Interpreter(
                    model_content=ctypes.string_at(call.model, call.model_size),
                    experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
                )
                interpreter.allocate_tensors()
                self._interpreters[call.instance] = interpreter
            _invoke(self._interpreters[call.instance], call)
        except (RuntimeError, ValueError) as error:
            logging.getLogger("markeb").warning("LiteRT cannot run %s: %s", _abi.decode(call.kind), error)
            return False
        return True


def _invoke(interpreter: Any, call: _abi.OperatorCall) -> None:
    for index, detail in zip(range(call.input_count), interpreter.get_input_details(), strict=True):
        content = ctypes.string_at(call.inputs[index].data, call.inputs[index].size)
        interpreter.set_tensor(detail["index"], np.frombuffer(content, detail["dtype"]).reshape(detail["shape"]))
    interpreter.invoke()
    for index, detail in zip(range(call.output_count), interpreter.get_output_details(), strict=True):
        content = interpreter.get_tensor(detail["index"]).tobytes()
        output = call.outputs[index]
        if len(content) != output.size:
            raise ValueError(f"output {index} has {len(content)} bytes, but the model declares {output.size}")
        ctypes.memmove(output.data, content, output.size)
