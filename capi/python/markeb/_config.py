"""From keyword arguments to a markeb_config."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from markeb import _abi

OptionValue = str | int | bool | Sequence[str] | None
# A Vela .ini file: its path, its content, or "Arm/vela.ini".
IniFile = str | os.PathLike[str] | bytes
IniFiles = IniFile | Sequence[IniFile]

_BUILT_IN = "Arm/vela.ini"


def _text(value: OptionValue) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ",".join(value)
    return "" if value is None else str(value)


def _add_file(config: _abi.Handle, file: IniFile) -> None:
    if isinstance(file, bytes):
        _abi.call("config_add_file", config, b"<bytes>", file, len(file))
    elif Path(file).as_posix() == _BUILT_IN and not Path(file).exists():
        _abi.call("config_add_file", config, _BUILT_IN.encode(), None, 0)
    else:
        content = Path(file).read_bytes()
        _abi.call("config_add_file", config, _abi.encode(os.fspath(file)), content, len(content))


def make_config(npu: str | None, files: IniFiles, options: Mapping[str, OptionValue]) -> _abi.Handle:
    config = _abi.Handle("config", "config_create", None if npu is None else _abi.encode(npu))
    for file in [files] if isinstance(files, str | bytes | os.PathLike) else files:
        _add_file(config, file)
    for key, value in options.items():
        _abi.call("config_set", config, _abi.encode(key.replace("_", "-")), _abi.encode(_text(value)))
    return config
