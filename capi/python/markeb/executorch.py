"""Makes ExecuTorch's Arm backend compile with markeb."""

import contextvars
import importlib
import inspect
import itertools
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
# The .pte file records the compile spec's, and `inspect` and the firmware's build go by that.
_OF_THE_SPEC = {"accelerator-config", "memory-mode", "system-config"}

_scratch_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("scratch_limit", default=None)


class _Compiler:
    """Stands where ExecuTorch expects Vela's module."""

    def __init__(self, flags: dict[str, str | None], verify: bool) -> None:
        """`flags` has each option's flag, or None for one that is off."""
        self._flags, self._verify = flags, verify

    def main(self, argv: Sequence[str]) -> int:
        switched_off = {f"--{key}" for key, flag in self._flags.items() if flag is None}
        arguments = [*(word for word in argv if word not in switched_off), *filter(None, self._flags.values())]
        source = Path(next(word for word in argv if word.endswith(".tosa")))
        archive = source.parent / "output" / f"{source.stem}_vela.npz"
        limit = _scratch_limit.get()
        # A budget asks for the fastest plan that fits, so it comes in only if what the user has asked for does not fit.
        if limit is None or _last(arguments, "--optimise").lower() == "size" or _last(arguments, "--arena-budget"):
            _compile(arguments)
            with np.load(archive) as compiled:
                limit = limit if limit is not None and compiled["scratch_shape"][0] > limit else None
        if limit is not None:
            _compile([*arguments, f"--arena-budget={limit}"])
        if self._verify:
            _check(source, archive)
        return 0


def _last(arguments: list[str], flag: str) -> str:
    words = [part for word in arguments for part in word.split("=", 1)]
    return next((value for key, value in reversed(list(itertools.pairwise(words))) if key == flag), "")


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
    known = {option["key"]: option for option in markeb.options()["options"]}
    flags: dict[str, str | None] = {}
    for key, text in texts.items():
        is_default = text.lower() in ("", str(known[key]["default"]).lower())
        if key in _OF_THE_SPEC and text:
            raise markeb.InvalidConfigError(f"give {key} to EthosUCompileSpec, so that the .pte file records it")
        if key in _NOT_FOR_DELEGATES and not is_default:
            raise markeb.InvalidConfigError(f"ExecuTorch's run-time cannot run what {key} makes; leave it out")
        if known[key]["type"] == "boolean":
            flags[key] = None if is_default else f"--{key}"
        elif text:
            flags[key] = f"--{key}={text}"

    backend = importlib.import_module("executorch.backends.arm.arm_vela")
    vars(backend).update(vela=_Compiler(flags, verify), has_vela=True)
    # The second has its own name for the function, if it has been imported.
    for module in (backend, sys.modules.get("executorch.backends.arm.ethosu.backend")):
        if module is not None and hasattr(module, "vela_compile"):
            vars(module)["vela_compile"] = _noting_scratch_limit(module.vela_compile)
