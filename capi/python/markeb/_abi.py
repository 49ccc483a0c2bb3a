"""markeb.h, for ctypes."""

import ctypes
import functools
import os
import sys
import weakref
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, TypeVar

from markeb._errors import BY_CODE, Error, InvalidArgumentError


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Bytes(ctypes.Structure):
    """Both markeb_bytes and markeb_memory."""

    _fields_ = [("data", c_void_p), ("size", c_size_t)]


class OperatorCall(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("kind", c_char_p),
        ("model", c_void_p),
        ("model_size", c_size_t),
        ("inputs", POINTER(Bytes)),
        ("input_count", c_size_t),
        ("outputs", POINTER(Bytes)),
        ("output_count", c_size_t),
        ("instance", c_int64),
        ("arguments", c_char_p),
    ]


LogHook = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
ProgressHook = ctypes.CFUNCTYPE(c_int32, c_void_p, c_char_p, c_double)
OperatorHook = ctypes.CFUNCTYPE(c_int32, c_void_p, POINTER(OperatorCall))


class Hooks(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("user_data", c_void_p),
        ("log", LogHook),
        ("progress", ProgressHook),
        ("cpu_operator", OperatorHook),
    ]


BusHook = ctypes.CFUNCTYPE(c_int32, c_void_p, c_uint64, c_void_p, c_size_t)
InterruptHook = ctypes.CFUNCTYPE(None, c_void_p, c_int32)


class DeviceHost(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("user_data", c_void_p),
        ("read", BusHook),
        ("write", BusHook),
        ("interrupt", InterruptHook),
    ]


class ErrorInfo(ctypes.Structure):
    _fields_ = [("struct_size", c_size_t), *_fields(c_char_p, "cause option"), *_fields(c_int64, "given needed")]


class ModelInfo(ctypes.Structure):
    _fields_ = [
        *_fields(c_size_t, "struct_size input_count output_count"),
        *_fields(c_int32, "format compiled"),
        ("has_state", c_int64),
    ]


class TensorInfo(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("shape", POINTER(c_int64)),
        ("rank", c_size_t),
        *_fields(c_int64, "size_bytes offset zero_point"),
        ("scale", c_double),
        *_fields(c_int32, "type region"),
        ("alias", c_char_p),
    ]


class ProgramInfo(ctypes.Structure):
    _fields_ = [
        *_fields(c_size_t, "struct_size segment_count input_count output_count buffer_count"),
        *_fields(c_size_t, "npu_operator_count cpu_operator_count"),
        *_fields(c_int64, "constant_bytes arena_bytes fast_bytes input_region_bytes output_region_bytes"),
        *_fields(c_int64, "band_bytes resident_bytes persistent_bytes"),
    ]


class BufferInfo(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("name", c_char_p),
        *_fields(c_int64, "offset size_bytes live_begin live_end"),
        *_fields(c_int32, "kind layout region subgraph"),
    ]


# The result, then the parameters: p is a pointer, s a string, z a size_t, i an int32_t, u a uint32_t and v void.
_TYPES: dict[str, Any] = {"p": c_void_p, "s": c_char_p, "z": c_size_t, "i": c_int32, "u": c_uint32, "v": None}
_SIGNATURES = {
    "version": "s",
    "describe": "psp",
    "error_code": "ip",
    "error_message": "sp",
    "error_get_info": "ppp",
    "error_free": "vp",
    "blob_data": "pp",
    "blob_size": "zp",
    "blob_free": "vp",
    "model_load": "ppzp",
    "model_signature": "ppsp",
    "model_add_output": "ppsp",
    "model_free": "vp",
    "model_get_info": "ppp",
    "model_tensor": "ppzp",
    "model_convert_tensor": "ppzpzsp",
    "config_create": "psp",
    "config_free": "vp",
    "config_set": "ppss",
    "config_add_file": "ppspz",
    "config_describe": "ppsp",
    "compile": "ppppp",
    "link": "pppzppp",
    "program_free": "vp",
    "program_get_info": "ppp",
    "program_command_stream": "ppzp",
    "program_tensor": "ppzp",
    "program_buffer": "ppzp",
    "program_artifact": "ppsp",
    "inspect": "pppspp",
    "runner_create": "pppp",
    "runner_free": "vp",
    "runner_select": "pps",
    "runner_run": "pppzpzp",
    "runner_output": "ppzsp",
    "verify": "pppppzppp",
    "simulate": "ppzpzp",
    "device_create": "pppp",
    "device_free": "vp",
    "device_read": "ppup",
    "device_write": "ppuup",
    "device_describe": "ppsp",
}


def library_path() -> Path:
    """The library in this package, unless MARKEB_LIBRARY names one in a build tree or an installed tree."""
    if override := os.environ.get("MARKEB_LIBRARY"):
        return Path(override).absolute()
    names = {"win32": "bin/libmarkeb.dll", "darwin": "lib/libmarkeb.1.dylib"}
    return Path(__file__).parent / names.get(sys.platform, "lib/libmarkeb.so.1")


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(library_path()))
    except OSError as error:
        raise Error(f"{error}; install the package with pip, or point MARKEB_LIBRARY at a built library") from error
    for name, signature in _SIGNATURES.items():
        function = getattr(loaded, f"markeb_{name}")
        function.restype = _TYPES[signature[0]]
        function.argtypes = [_TYPES[letter] for letter in signature[1:]]
    return loaded


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def encode(text: str) -> bytes:
    if "\0" in text:
        raise InvalidArgumentError(f"{text!r} holds a NUL")
    return text.encode(errors="replace")


def call(name: str, *arguments: object) -> None:
    """Calls a function that returns a markeb_error, and raises that error."""
    c = library()
    if error := getattr(c, f"markeb_{name}")(*arguments):
        exception = BY_CODE.get(c.markeb_error_code(error), Error)(decode(c.markeb_error_message(error)))
        info = read_struct(ErrorInfo, "error_get_info", error)
        if info.option:
            exception.set_remedy(decode(info.option), info.given, info.needed)
        c.markeb_error_free(error)
        raise exception


class Handle:
    """Owns what the function `maker` gives through its last parameter."""

    def __init__(self, kind: str, maker: str, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        call(maker, *arguments, ctypes.byref(self._as_parameter_))
        # A daemon thread may still be using the handle when the interpreter exits.
        weakref.finalize(self, getattr(library(), f"markeb_{kind}_free"), self._as_parameter_).atexit = False


def read_blob(maker: str, *arguments: object) -> bytes:
    blob = Handle("blob", maker, *arguments)
    return ctypes.string_at(library().markeb_blob_data(blob), library().markeb_blob_size(blob))


Struct = TypeVar("Struct", bound=ctypes.Structure)


def read_struct(kind: type[Struct], getter: str, *arguments: object) -> Struct:
    result = kind(struct_size=ctypes.sizeof(kind))
    call(getter, *arguments, ctypes.byref(result))
    return result
