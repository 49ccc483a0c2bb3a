"""Compiling, and reading the results."""

import ctypes
import functools
import json
from dataclasses import dataclass
from typing import Any

from markeb import _abi
from markeb._config import IniFiles, OptionValue, make_config
from markeb._errors import UnsupportedError
from markeb._hooks import Progress, hooks
from markeb._model import Model, ModelSource, Tensor, as_model, read_tensors

_BUFFER_KINDS = dict(enumerate(("input", "output", "variable", "feature_map", "ring", "weights")))


@dataclass(frozen=True)
class Buffer:
    """One buffer of the memory layout."""

    name: str
    kind: str
    layout: str
    region: int
    offset: int
    size_bytes: int
    live: range  # Steps of the report's timeline.
    subgraph: int


class Program:
    """The result of `compile`. Immutable."""

    def __init__(self, handle: _abi.Handle) -> None:
        self._handle = handle
        self._info = info = _abi.read_struct(_abi.ProgramInfo, "program_get_info", handle)
        inputs, total = info.input_count, info.input_count + info.output_count
        self.inputs: tuple[Tensor, ...] = read_tensors("program_tensor", handle, range(inputs))
        self.outputs: tuple[Tensor, ...] = read_tensors("program_tensor", handle, range(inputs, total))
        self.npu_operator_count: int = info.npu_operator_count
        self.cpu_operator_count: int = info.cpu_operator_count
        self.constant_bytes: int = info.constant_bytes
        self.arena_bytes: int = info.arena_bytes
        self.fast_bytes: int = info.fast_bytes
        self.input_region_bytes: int = info.input_region_bytes
        self.output_region_bytes: int = info.output_region_bytes
        self.band_bytes: int = info.band_bytes
        self.resident_bytes: int = info.resident_bytes

    def artifact(self, name: str) -> bytes:
        """One of the results that markeb.h lists, such as "model.npz", "report.html" or "micro.cc"."""
        return _abi.read_blob("program_artifact", self._handle, _abi.encode(name))

    @property
    def tflite(self) -> bytes:
        return self.artifact("model.tflite")

    @functools.cached_property
    def report(self) -> Any:
        """Memory, estimated cycles, and what stayed on the CPU and why."""
        return json.loads(self.artifact("report.json"))

    @functools.cached_property
    def command_streams(self) -> tuple[bytes, ...]:
        """One for each run of NPU work, with the driver's header. One that loads resident weights comes last."""
        streams = []
        for segment in range(self._info.segment_count + (self.resident_bytes > 0)):
            stream = _abi.Bytes()
            _abi.call("program_command_stream", self._handle, segment, ctypes.byref(stream))
            streams.append(ctypes.string_at(stream.data, stream.size))
        return tuple(streams)

    @functools.cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        indices = range(self._info.buffer_count)
        infos = (_abi.read_struct(_abi.BufferInfo, "program_buffer", self._handle, index) for index in indices)
        return tuple(
            Buffer(
                name=_abi.decode(info.name),
                kind=_BUFFER_KINDS.get(info.kind, "other"),
                layout={0: "NHWC", 1: "NHCWB16"}.get(info.layout, "other"),
                region=info.region,
                offset=info.offset,
                size_bytes=info.size_bytes,
                live=range(info.live_begin, info.live_end),
                subgraph=info.subgraph,
            )
            for info in infos
        )

    def to_model(self) -> Model:
        """The compiled file, loaded. `run`, `verify` and `inspect` call this when they are given a program."""
        try:
            return Model(self.tflite)
        except UnsupportedError:
            return Model(self.artifact("model.npz"))


def compile(
    model: ModelSource,
    npu: str | None = None,
    *,
    config: IniFiles = (),
    progress: Progress | None = None,
    **options: OptionValue,
) -> Program:
    """Compiles a model for `npu`, such as "ethos-u55-128". Warnings go to the logger "markeb"."""
    source = as_model(model)
    settings = make_config(npu, config, options)
    with hooks(progress) as callbacks:
        handle = _abi.Handle("program", "compile", source._handle, settings, callbacks)
    return Program(handle)


def _inspect(model: ModelSource, topic: bytes, settings: _abi.Handle | None) -> bytes:
    with hooks(None) as callbacks:
        return _abi.read_blob("inspect", as_model(model)._handle, settings, topic, callbacks)


def inspect(model: ModelSource, *, config: IniFiles = (), **options: OptionValue) -> Any:
    """The report on a model that any compiler made. The options choose the memory system for the cycle estimate."""
    return json.loads(_inspect(model, b"report.json", make_config(None, config, options)))


def disassemble(model: ModelSource) -> str:
    return _abi.decode(_inspect(model, b"commands.txt", None))


def options() -> Any:
    """Each option's key, type, choices, default, group and help."""
    return json.loads(_abi.read_blob("describe", b"options.json"))


def targets() -> Any:
    """The NPUs, with the built-in system configurations and memory modes that suit each."""
    return json.loads(_abi.read_blob("describe", b"targets.json"))


def version() -> str:
    return _abi.decode(_abi.library().markeb_version())
