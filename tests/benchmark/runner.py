"""Runs either compiler on one model and measures the run and its output."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from .settings import Setting, System

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


class CompileError(Exception):
    """A compiler gave no output."""


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    peak_kib: int


@dataclass(frozen=True)
class Result:
    """The fields up to `memory` are the benchmark's metrics."""

    arena: int
    file: int
    cycles: int
    nominal: int
    cpu: float
    memory: int
    cpu_operators: tuple[str, ...]
    # No arena is smaller: the inputs or the outputs, whichever are larger, and the NPU's state.
    floor: int = 0


def find_vela() -> str:
    beside_python = Path(sys.executable).with_name("vela")
    return str(beside_python) if beside_python.exists() else shutil.which("vela") or "vela"


def measure(command: list[str], timeout_seconds: float = 600) -> Usage:
    # A child's peak memory starts at its parent's, so GNU time, which is small, is the parent where it is installed.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as log:
        timer = shutil.which("time") if sys.platform == "linux" else None
        prefix = [timer, "--quiet", "-f", "%M", "-o", peak.name] if timer else []
        child = subprocess.Popen([*prefix, *command], stdout=log, stderr=log, start_new_session=True)
        alarm = threading.Timer(timeout_seconds, os.killpg, [child.pid, 9])
        alarm.start()
        _, status, usage = os.wait4(child.pid, 0)
        alarm.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            log.seek(0)
            last_line = (log.read().strip().splitlines() or [""])[-1]
            raise CompileError(f"exit {child.returncode}: {last_line[:300]}")
        return Usage(usage.ru_utime + usage.ru_stime, int(peak.read()) if timer else usage.ru_maxrss)


def output_of(model: Path, folder: Path) -> Path:
    return folder / f"{model.stem}_vela.{'npz' if model.suffix == '.tosa' else 'tflite'}"


def compile_command(program: str, model: Path, system: System, optimise: str, folder: Path) -> list[str]:
    raw = ["--output-format=raw"] if model.suffix == ".tosa" else []
    return [program, str(model), *system.flags(), f"--optimise={optimise}", f"--output-dir={folder}", *raw]


@dataclass(frozen=True)
class Runner:
    markeb: str
    output: Path
    vela: str = "vela"
    cache: Path | None = None
    markeb_flags: tuple[str, ...] = ()

    def inspect(self, compiled: Path, system: System, usage: Usage) -> Result:
        """One estimator and one way of counting bytes, whoever wrote the file."""
        done = subprocess.run(
            [self.markeb, "inspect", "--json", str(compiled), *system.flags()], capture_output=True, check=False
        )
        if done.returncode != 0:
            raise CompileError(f"inspect: {done.stderr.decode(errors='replace').strip()[:300]}")
        report = json.loads(done.stdout)
        on_cpu = [op["kind"] for op in report["operators"] if op["placement"].lower() == "cpu"]
        inputs, outputs, state = (
            sum(tensor["size_bytes"] for tensor in report[key]) for key in ("inputs", "outputs", "variables")
        )
        return Result(
            arena=report["memory"]["arena_bytes"] + report["memory"]["unplanned_bytes"],
            file=compiled.stat().st_size,
            cycles=report["estimate"]["cycles"],
            nominal=report["estimate"]["baseline_cycles"],
            cpu=usage.cpu_seconds,
            memory=usage.peak_kib,
            cpu_operators=tuple(sorted(on_cpu)),
            floor=max(inputs, outputs) + state,
        )

    def run_markeb(self, model: Path, setting: Setting, flags: tuple[str, ...] = ()) -> Result:
        folder = self.output / setting.name
        command = compile_command(self.markeb, model, setting.system, setting.optimise, folder)
        usage = measure([*command, *setting.markeb_flags, *flags, *self.markeb_flags])
        return self.inspect(output_of(model, folder), setting.system, usage)

    def vela_folder(self, setting: Setting) -> Path:
        return (self.cache or self.output / "vela") / setting.vela_folder

    def run_vela(self, model: Path, setting: Setting) -> Result:
        """The cache holds NAME.time (user seconds, system seconds, peak KiB) or NAME.failed beside each output."""
        folder = self.vela_folder(setting)
        folder.mkdir(parents=True, exist_ok=True)
        compiled = output_of(model, folder)
        timing = folder / f"{model.stem}.time"
        failure = folder / f"{model.stem}.failed"
        if failure.exists():
            raise CompileError(failure.read_text())
        if not (compiled.exists() and timing.exists()):
            try:
                usage = measure(compile_command(self.vela, model, setting.system, setting.vela_optimise, folder))
            except CompileError as error:
                failure.write_text(str(error))
                raise
            timing.write_text(f"{usage.cpu_seconds:.3f} 0 {usage.peak_kib}\n")
        if not compiled.exists():
            raise CompileError("no output")
        user, system, peak = timing.read_text().split()[-3:]
        return self.inspect(compiled, setting.system, Usage(float(user) + float(system), int(peak)))
