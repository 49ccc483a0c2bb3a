"""Makes ExecuTorch's Arm backend compile with markeb."""

import contextvars
import importlib
import inspect
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import markeb
from markeb._command import raise_with_figures
from markeb._config import OptionValue, make_config, option_texts

# ExecuTorch's run-time gives a delegate one job, whole inputs in its scratch, and a COP1 header.
_NOT_FOR_DELEGATES = {"cop-format", "input-rows", "input-type", "resident-weights", "separate-io-regions"}

_scratch_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("scratch_limit", default=None)


class _Compiler:
    """Stands where ExecuTorch expects Vela's module."""

    def __init__(self, flags: list[str], verify: bool) -> None:
        self._flags, self._verify = flags, verify

    def main(self, argv: Sequence[str]) -> int:
        arguments = [*argv, *self._flags]
        source = Path(next(word for word in argv if word.endswith(".tosa")))
        archive = source.parent / "output" / f"{source.stem}_vela.npz"
        limit = _scratch_limit.get()
        # A budget asks for the fastest plan that fits, so Size gets one only if it needs it.
        if limit is None or any(word.rpartition("=")[2] == "Size" for word in arguments):
            _compile(arguments)
            with np.load(archive) as compiled:
                limit = limit if limit is not None and compiled["scratch_shape"][0] > limit else None
        if limit is not None:
            _compile([f"--arena-budget={limit}", *arguments])
        if self._verify:
            _check(source, archive)
        return 0


def _compile(arguments: list[str]) -> None:
    try:
        markeb.main(arguments)
    except markeb.Error:
        raise_with_figures(arguments)
        raise


def _check(source: Path, archive: Path) -> None:
    result = markeb.verify(source, archive)
    if result.verdict == markeb.Verdict.WRONG:
        raise markeb.InternalError(f"the compiled delegate is not what its source computes: {result.report['message']}")
    level = logging.INFO if result.exact else logging.WARNING
    logging.getLogger("markeb").log(level, "verified a delegate: %s", result.report["message"])


def _noting_scratch_limit(vela_compile: Callable[..., Any]) -> Callable[..., Any]:
    """ExecuTorch checks `max_scratch_size` after the compile, and does not tell the compiler of it."""
    original = inspect.unwrap(vela_compile)

    def compile_delegate(*arguments: Any, **keywords: Any) -> Any:
        given = inspect.signature(original).bind(*arguments, **keywords).arguments
        token = _scratch_limit.set(given.get("max_scratch_size"))
        try:
            return original(*arguments, **keywords)
        except markeb.OverBudgetError as error:
            if error.option == "arena_budget" and error.given == _scratch_limit.get():
                error.option = "max_scratch_size"
                error.args = (str(error).replace("--arena-budget", error.option),)
            raise
        finally:
            _scratch_limit.reset(token)

    vars(compile_delegate)["__wrapped__"] = original
    return compile_delegate


def replace_vela(*, verify: bool = False, **options: OptionValue) -> None:
    """Call this before lowering a model. It lasts for this process, and Vela need not be installed.

    `options` are those of `markeb.compile`, and override the compile spec's flags. With `verify`, each delegate
    is compared with its source, and a wrong one raises an error.
    """
    make_config(None, (), options)
    texts = option_texts(options)
    if refused := sorted(texts.keys() & _NOT_FOR_DELEGATES):
        raise markeb.InvalidConfigError(f"ExecuTorch's run-time cannot run what {refused[0]} makes; leave it out")
    switches = {option["key"] for option in markeb.options()["options"] if option["type"] == "boolean"}
    flags = [f"--{key}" for key, text in texts.items() if key in switches and text.lower() == "true"]
    flags += [f"--{key}={text}" for key, text in texts.items() if key not in switches and text]

    backend = importlib.import_module("executorch.backends.arm.arm_vela")
    vars(backend).update(vela=_Compiler(flags, verify), has_vela=True)
    # The second has its own name for the function, if it has been imported.
    for module in (backend, sys.modules.get("executorch.backends.arm.ethosu.backend")):
        if module is not None and hasattr(module, "vela_compile"):
            vars(module)["vela_compile"] = _noting_scratch_limit(module.vela_compile)
