"""Python callbacks as markeb_hooks. No exception may pass through the library, so each is kept until it returns."""

import ctypes
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from markeb import _abi
from markeb._errors import Error

# Takes a stage's name and the share of it that is done. A true result cancels.
Progress = Callable[[str, float], object]
# Returns whether it has filled the outputs.
CpuOperator = Callable[[_abi.OperatorCall], bool]

_LOGGER = logging.getLogger("markeb")
_LEVELS = {0: logging.DEBUG, 1: logging.INFO}


@contextmanager
def _deferred_interrupt(raised: list[BaseException]) -> Iterator[None]:
    """Python would raise KeyboardInterrupt on entry to a callback, where ctypes prints it and carries on."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: raised.append(KeyboardInterrupt()))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def hooks(progress: Progress | None, cpu_operator: CpuOperator | None = None) -> Iterator[object]:
    """Gives the `hooks` argument of one call. An exception in a callback cancels that call and is raised from it."""
    raised: list[BaseException] = []

    def guarded(callback: Callable[..., object]) -> Callable[..., bool]:
        def run(_user_data: object, *arguments: object) -> bool:
            try:
                return bool(raised) or bool(callback(*arguments))
            except BaseException as exception:
                raised.append(exception)
                return True

        return run

    def log(level: int, message: bytes) -> None:
        _LOGGER.log(_LEVELS.get(level, logging.WARNING), "%s", _abi.decode(message))

    def cancels(stage: bytes, done: float) -> object:
        return progress is not None and progress(_abi.decode(stage), done)

    def declines(call: Any) -> bool:
        return cpu_operator is None or not cpu_operator(call.contents)

    struct = _abi.Hooks(
        struct_size=ctypes.sizeof(_abi.Hooks),
        log=_abi.LogHook(guarded(log)),
        cpu_operator=_abi.OperatorHook(guarded(declines)),
    )
    # Each callback has to win the GIL, which only the caller's own function and Ctrl-C are worth.
    if progress is not None or threading.current_thread() is threading.main_thread():
        struct.progress = _abi.ProgressHook(guarded(cancels))
    try:
        with _deferred_interrupt(raised):
            yield ctypes.byref(struct)
    except Error:
        if not raised:
            raise
    if raised:
        raise raised[0]
