"""Compiling, and reading the results."""

import ctypes
import functools
import json
from dataclasses import dataclass
from typing import Any

from markeb import _abi
from markeb._config import IniFiles, OptionValue, Settings
from markeb._errors import UnsupportedError
from markeb._hooks import Progress, hooks
from markeb._model import Model, ModelSource, Tensor, as_model, describe_interface, read_tensors
from markeb._report import Report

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


class _Compilation:
    """Its pickle holds the compiled file, the reports, and what it takes to make the other artifacts again."""

    def __init__(self, source: Model, settings: Settings, progress: Progress | None) -> None:
        self._source, self._settings = source, settings
        self._kept: dict[str, bytes] = {}
        self._handle: _abi.Handle | None = self._compile(progress)

    def _compile(self, progress: Progress | None) -> _abi.Handle:
        with hooks(progress) as callbacks:
            return _abi.Handle("program", "compile", self._source._handle, self._settings.make_config(), callbacks)

    @property
    def handle(self) -> _abi.Handle:
        if self._handle is None:
            handle = self._compile(None)
            name, content = next(iter(self._kept.items()))
            if _abi.read_blob("program_artifact", handle, name.encode()) != content:
                raise UnsupportedError(
                    f"another version of markeb pickled this, with only {list(self._kept)}; compile it again"
                )
            self._handle = handle
        return self._handle

    def artifact(self, name: str) -> bytes:
        return self._kept.get(name) or _abi.read_blob("program_artifact", self.handle, _abi.encode(name))

    def first_artifact(self) -> tuple[str, bytes]:
        """The compiled file, which is a .tflite if it can be."""
        if self._kept:
            return next(iter(self._kept.items()))
        try:
            return "model.tflite", self.artifact("model.tflite")
        except UnsupportedError:
            return "model.npz", self.artifact("model.npz")

    def __getstate__(self) -> dict[str, Any]:
        kept = [self.first_artifact(), *((name, self.artifact(name)) for name in ("report.json", "report.html"))]
        return vars(self) | {"_handle": None, "_kept": dict(kept)}


class Program:
    """The result of `compile`. Immutable."""

    def __init__(self, compilation: _Compilation) -> None:
        self._compilation = compilation
        handle = compilation.handle
        info = _abi.read_struct(_abi.ProgramInfo, "program_get_info", handle)
        self._segment_count: int = info.segment_count
        self._buffer_count: int = info.buffer_count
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
        self.persistent_bytes: int = info.persistent_bytes

    def artifact(self, name: str) -> bytes:
        """One of the results that markeb.h lists, such as "model.npz", "report.html" or "micro.cc"."""
        return self._compilation.artifact(name)

    @property
    def tflite(self) -> bytes:
        return self.artifact("model.tflite")

    @functools.cached_property
    def report(self) -> Report:
        """Memory, estimated cycles, and what stayed on the CPU and why."""
        return Report(self.artifact("report.json"), functools.partial(self._compilation.artifact, "report.html"))

    @functools.cached_property
    def command_streams(self) -> tuple[bytes, ...]:
        """One for each run of NPU work, with the driver's header. One that loads resident weights comes last."""
        streams = []
        for segment in range(self._segment_count + (self.resident_bytes > 0)):
            stream = _abi.Bytes()
            _abi.call("program_command_stream", self._compilation.handle, segment, ctypes.byref(stream))
            streams.append(ctypes.string_at(stream.data, stream.size))
        return tuple(streams)

    @functools.cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        indices = range(self._buffer_count)
        infos = (
            _abi.read_struct(_abi.BufferInfo, "program_buffer", self._compilation.handle, index) for index in indices
        )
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
        return Model(self._compilation.first_artifact()[1])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"command_streams": self.command_streams, "buffers": self.buffers}

    def __repr__(self) -> str:
        memory, estimate = self.report["memory"], self.report["estimate"]
        return (
            f"<markeb.Program for {self.report['target']['npu']}: {describe_interface(self.inputs, self.outputs)}, "
            f"{memory['total_sram_bytes']:,} bytes of SRAM, {memory['flash_bytes']:,} of flash, "
            f"about {estimate['cycles']:,} NPU cycles, {self.cpu_operator_count} operators on the CPU>"
        )

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def compile(
    model: ModelSource,
    npu: str | None = None,
    *,
    config: IniFiles = (),
    progress: Progress | None = None,
    **options: OptionValue,
) -> Program:
    """Compiles a model for `npu`, such as "ethos-u55-128". Warnings go to the logger "markeb"."""
    return Program(_Compilation(as_model(model), Settings.read(npu, config, options), progress))


def _inspect(model: ModelSource, topic: bytes, settings: Settings | None) -> bytes:
    config = None if settings is None else settings.make_config()
    with hooks(None) as callbacks:
        return _abi.read_blob("inspect", as_model(model)._handle, config, topic, callbacks)


def inspect(model: ModelSource, *, config: IniFiles = (), **options: OptionValue) -> Report:
    """The report on a model that any compiler made. The options choose the memory system for the cycle estimate."""
    source, settings = as_model(model), Settings.read(None, config, options)
    return Report(
        _inspect(source, b"report.json", settings), functools.partial(_inspect, source, b"report.html", settings)
    )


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
