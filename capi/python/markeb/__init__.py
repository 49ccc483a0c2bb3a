"""A compiler for Arm's Ethos-U NPUs.

    program = markeb.compile("model.tflite", npu="ethos-u55-128", optimise="Size")
    assert markeb.verify("model.tflite", program).exact
    Path("model_vela.tflite").write_bytes(program.tflite)

Keyword options are the command line's flags, with underscores; `options()` lists them. Calls release the GIL.
"""

from markeb._command import main
from markeb._compiler import Buffer, Program, compile, disassemble, inspect, options, targets, version
from markeb._device import Device
from markeb._errors import (
    CancelledError,
    Error,
    InternalError,
    InvalidArgumentError,
    InvalidConfigError,
    InvalidModelError,
    LimitExceededError,
    OutOfMemoryError,
    OverBudgetError,
    UnsupportedError,
)
from markeb._linking import Linked, link
from markeb._model import Model, Tensor
from markeb._running import Runner, Verdict, Verification, run, simulate, verify

__all__ = [
    "Buffer",
    "CancelledError",
    "Device",
    "Error",
    "InternalError",
    "InvalidArgumentError",
    "InvalidConfigError",
    "InvalidModelError",
    "LimitExceededError",
    "Linked",
    "Model",
    "OutOfMemoryError",
    "OverBudgetError",
    "Program",
    "Runner",
    "Tensor",
    "UnsupportedError",
    "Verdict",
    "Verification",
    "compile",
    "disassemble",
    "inspect",
    "link",
    "main",
    "options",
    "run",
    "simulate",
    "targets",
    "verify",
    "version",
]
