"""From keyword arguments to a markeb_config."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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


def _read_file(file: IniFile) -> tuple[str, bytes | None]:
    if isinstance(file, bytes):
        return "<bytes>", file
    if Path(file).as_posix() == _BUILT_IN and not Path(file).exists():
        return _BUILT_IN, None
    return os.fspath(file), Path(file).read_bytes()


def option_texts(options: Mapping[str, OptionValue]) -> dict[str, str]:
    """As the library and the command line take them."""
    return {key.replace("_", "-"): _text(value) for key, value in options.items()}


@dataclass(frozen=True)
class Settings:
    """All that makes a config, with the files' content."""

    npu: str | None
    files: tuple[tuple[str, bytes | None], ...]
    options: Mapping[str, str]

    @classmethod
    def read(cls, npu: str | None, files: IniFiles, options: Mapping[str, OptionValue]) -> "Settings":
        listed = [files] if isinstance(files, str | bytes | os.PathLike) else files
        return cls(npu, tuple(map(_read_file, listed)), option_texts(options))

    def make_config(self) -> _abi.Handle:
        config = _abi.Handle("config", "config_create", None if self.npu is None else _abi.encode(self.npu))
        for name, content in self.files:
            _abi.call("config_add_file", config, _abi.encode(name), content, len(content or b""))
        for key, value in self.options.items():
            _abi.call("config_set", config, _abi.encode(key), _abi.encode(value))
        return config


def make_config(npu: str | None, files: IniFiles, options: Mapping[str, OptionValue]) -> _abi.Handle:
    return Settings.read(npu, files, options).make_config()
