"""Runs the operators of a .pte file that markeb has no kernel for: in the caller's kernels, or else in PyTorch."""

import ctypes
import functools
import importlib
import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from markeb import _abi
from markeb._model import Array

# By ExecuTorch's name, such as "aten::relu.out". Each takes the arguments of its schema, with NumPy arrays for
# tensors, and either returns its results or writes them into the arrays among those.
Kernels = Mapping[str, Callable[..., object]]


def run_pte_operator(call: _abi.OperatorCall, kernels: Kernels) -> bool:
    name = _abi.decode(call.kind)
    results: dict[int, Array] = {}

    def read_tensor(tensor: dict[str, Any]) -> Array:
        if tensor.get("output") in results:
            return results[tensor["output"]]
        content = call.inputs[tensor["input"]]
        array = np.frombuffer(bytearray(ctypes.string_at(content.data, content.size)), tensor["type"])
        array = array.reshape(tensor["shape"])
        if "output" in tensor:
            results[tensor["output"]] = array
        return array

    try:
        arguments = json.loads(_abi.decode(call.arguments), object_hook=read_tensor)
    except TypeError:  # NumPy lacks a tensor's type.
        return False
    targets = [results[index] for index in sorted(results)]
    if name in kernels:
        _store(kernels[name](*arguments), targets)
    elif name == "dim_order_ops::_to_dim_order_copy.out":  # A change of type, which PyTorch alone does not know.
        _store(arguments[0], targets)
    elif not _run_in_torch(name, arguments, targets):
        return False
    for index, array in results.items():
        ctypes.memmove(call.outputs[index].data, array.tobytes(), call.outputs[index].size)
    return True


def _store(returned: Any, targets: list[Array]) -> None:
    if returned is not None:
        for target, value in zip(targets, returned if isinstance(returned, list | tuple) else [returned], strict=True):
            target[...] = np.asarray(value).reshape(target.shape)


def _run_in_torch(name: str, arguments: list[Any], results: list[Array]) -> bool:
    try:
        torch = importlib.import_module("torch")
        importlib.import_module("torch.ao.quantization.fx._decomposed")  # It defines quantized_decomposed.
    except ImportError:
        return False

    def to_torch(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(to_torch, value))
        return torch.from_numpy(value) if isinstance(value, np.ndarray) else float(value) if value == "nan" else value

    try:
        path, _, overload = name.partition(".")
        forms = functools.reduce(getattr, path.split("::"), torch.ops)
        # PyTorch lacks some of ExecuTorch's forms with `out`. Another then returns the results.
        has_form = (overload or "default") in forms.overloads()
        form = getattr(
            forms, overload or "default" if has_form else overload.removesuffix("out").strip("_") or "default"
        )
        names = [argument.name for argument in form._schema.arguments]
        if "filename" in names:  # A model may not reach into the host's files.
            return False
        _store(form(**dict(zip(names, map(to_torch, arguments), strict=has_form))), results)
    except (AttributeError, AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
        logging.getLogger("markeb").warning("PyTorch cannot run %s: %s", name, error)
        return False
    return True
