"""A compiler for Arm's Ethos-U NPUs.

    program = markeb.compile("model.tflite", npu="ethos-u55-128", optimise="Size")
    assert markeb.verify("model.tflite", program).exact
    Path("model_vela.tflite").write_bytes(program.tflite)

Keyword options are the command line's flags, with underscores; `options()` lists them. Calls release the GIL.
"""

from markeb._batches import run_batch
from markeb._command import main
from markeb._comparing import compare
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
from markeb._report import Report
from markeb._running import Outputs, Runner, run, simulate
from markeb._verifying import Verdict, Verification, verify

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
    "Outputs",
    "OverBudgetError",
    "Program",
    "Report",
    "Runner",
    "Tensor",
    "UnsupportedError",
    "Verdict",
    "Verification",
    "compare",
    "compile",
    "disassemble",
    "inspect",
    "link",
    "main",
    "options",
    "run",
    "run_batch",
    "simulate",
    "targets",
    "verify",
    "version",
]
