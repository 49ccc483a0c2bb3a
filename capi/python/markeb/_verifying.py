"""Checking a compiled model against its source."""

import ctypes
import enum
import json
from dataclasses import dataclass
from typing import Any

from markeb import _abi
from markeb._config import OptionValue, make_config
from markeb._hooks import Progress, hooks
from markeb._input_sets import Inputs, read_input_sets
from markeb._model import ModelSource, as_model
from markeb._running import HostOperators, borrow, entry_of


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
    source = entry_of(original, signature)
    arrays = [] if inputs is None else [array for each in read_input_sets(source, inputs) for array in each]
    arguments = (source._handle, as_model(compiled)._handle, make_config(None, (), options), *borrow(arrays))
    verdict = ctypes.c_int32()
    with hooks(progress, HostOperators(litert)) as callbacks:
        report = _abi.read_blob("verify", *arguments, callbacks, ctypes.byref(verdict))
    return Verification(Verdict(verdict.value), json.loads(report))
