"""The NPU as a device, for an emulator to host."""

import ctypes
import json
from collections.abc import Callable
from typing import Any

from markeb import _abi
from markeb._config import IniFiles, OptionValue, make_config
from markeb._errors import InvalidArgumentError
from markeb._hooks import Progress, hooks


def _word(number: int) -> int:
    if not 0 <= number < 1 << 32:
        raise InvalidArgumentError(f"{number} does not fit in 32 bits")
    return number


class Device:
    """An NPU's registers, as Arm's core driver uses them. One thread may use it at a time.

    `read(address, size)` gives bytes, or None where the NPU reaches no memory. `write(address, data)` says whether it
    could. `interrupt(level)` is called when the line changes. An exception in one is raised from the write that
    called it.
    """

    def __init__(
        self,
        npu: str,
        read: Callable[[int, int], bytes | None],
        write: Callable[[int, bytes], bool],
        interrupt: Callable[[bool], object] | None = None,
        *,
        config: IniFiles = (),
        **options: OptionValue,
    ) -> None:
        raised: list[BaseException] = []

        def guarded(callback: Callable[..., object]) -> Callable[..., bool]:
            def fails(_user_data: object, *arguments: object) -> bool:
                try:
                    return not callback(*arguments)
                except BaseException as exception:
                    raised.append(exception)
                    return True

            return fails

        def fetch(address: int, target: int, size: int) -> bool:
            data = read(address, size)
            return data is not None and len(data) == size and bool(ctypes.memmove(target, bytes(data), size))

        def store(address: int, source: int, size: int) -> bool:
            return write(address, ctypes.string_at(source, size))

        self._raised = raised
        self._host = _abi.DeviceHost(
            struct_size=ctypes.sizeof(_abi.DeviceHost),
            read=_abi.BusHook(guarded(fetch)),
            write=_abi.BusHook(guarded(store)),
            interrupt=_abi.InterruptHook(guarded(lambda level: interrupt and interrupt(bool(level)))),
        )
        settings = make_config(npu, config, options)
        self._handle = _abi.Handle("device", "device_create", settings, ctypes.byref(self._host))

    def read(self, offset: int) -> int:
        value = ctypes.c_uint32()
        _abi.call("device_read", self._handle, _word(offset), ctypes.byref(value))
        return value.value

    def write(self, offset: int, value: int, *, progress: Progress | None = None) -> None:
        """One that starts a job returns when that has ended."""
        self._raised.clear()
        with hooks(progress) as struct:
            _abi.call("device_write", self._handle, _word(offset), _word(value), struct)
        if self._raised:
            raise self._raised[0]

    @property
    def job(self) -> Any:
        """The last job: its cycles, its memory and its problems."""
        return json.loads(_abi.read_blob("device_describe", self._handle, b"job.json"))
