"""Spoils one model and its compiled files, and asks `verify` about each mutant that counts.

A mutant counts if it runs and, on the harness's inputs, changes an output or a value that is read:

- an element of a tensor that a CPU operator computes with. An operator that only moves elements is no reader, so what
  a slice drops does not count; nor does what a window's stride passes over;
- an element of a command's result that a later command of the stream computes with.

mutation_probe decides that by running the mutant beside its own original. It uses the simulator and the reference
kernels, but neither the inputs of `verify` nor its comparison. The change need not reach an output.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import markeb
import numpy as np

from tests.census import census
from tests.harness.graph import unpack
from tests.harness.vela import run_vela
from tests.mutation.probe import STREAM_KINDS, Mutant, NothingToSpoil, Probe, harness_inputs, open_probe
from tests.mutation.spoil_source import SOURCE_KINDS, spoil_source

COMPILERS = ("markeb", "vela")
KINDS = SOURCE_KINDS + STREAM_KINDS
# A U55 and a U85 under each goal. They are the census's, so that Vela's files are shared with it.
SETTINGS = tuple(setting for setting in census.SETTINGS if "u65" not in setting.npu)
DRAWS_PER_MUTANT = 10


@dataclass(frozen=True)
class Plan:
    count: int = 3  # For each model and kind.
    seed: int = 1
    compilers: tuple[str, ...] = COMPILERS
    kinds: tuple[str, ...] = KINDS
    save: Path | None = None  # The folder for survivors.


@dataclass(frozen=True)
class Outcome:
    model: str
    setting: census.Setting
    compiler: str
    kind: str
    description: str
    change: str  # Why it counts.
    verdict: str  # As in the JSON.
    named: str | None  # For a source mutant that is called wrong: "spoilt", "fused", "other" or "none".


@dataclass
class Results:
    outcomes: list[Outcome] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Files whose mutants would prove nothing, with the reason.
    uncounted: int = 0


def compile_with(compiler: str, source: bytes, setting: census.Setting) -> bytes:
    if compiler == "markeb":
        options = {"optimise": setting.goal, "system_config": setting.system, "memory_mode": setting.memory_mode}
        return markeb.compile(source, setting.npu, **options).tflite
    flags = ["--accelerator-config", setting.npu, "--optimise", setting.goal, "--config", "Arm/vela.ini"]
    return run_vela(
        source, *flags, "--system-config", setting.system, "--memory-mode", setting.memory_mode
    ).read_bytes()


def _fused_after(source: bytes, unspoilt: dict, place: tuple[int, int]) -> set[tuple[int, int]]:
    """The operators that `place` reaches through results that the unspoilt file never writes."""
    written = {(layer["subgraph"], layer["index"]) for layer in unspoilt["layers"] if layer["state"] == "compared"}
    reached, unwritten = set(), set()
    for index, op in enumerate(unpack(source).subgraphs[place[0]].operators):
        if index == place[1] or unwritten.intersection(() if op.inputs is None else op.inputs):
            reached.add((place[0], index))
            if (place[0], index) not in written and op.outputs is not None:
                unwritten.update(op.outputs)
    return reached


def naming(source: bytes, unspoilt: dict, report: dict, spoilt: tuple[int, int]) -> str:
    """How the operator that `report` names is related to the spoilt one."""
    if report["first_wrong_layer"] is None:
        return "none"
    layer = report["layers"][report["first_wrong_layer"]]
    named = layer["subgraph"], layer["index"]
    if named == spoilt:
        return "spoilt"
    is_fused = named in _fused_after(source, unspoilt, spoilt) or spoilt in _fused_after(source, unspoilt, named)
    return "fused" if is_fused else "other"


class Trial:
    """Its draws depend on the seed, the model's name, the compiler and the kind, so any part can be run by itself."""

    def __init__(self, name: str, source: bytes, plan: Plan) -> None:
        self._name, self._source, self._plan = name, source, plan
        self._setting = SETTINGS[(zlib.crc32(name.encode()) + plan.seed) % len(SETTINGS)]
        self._results = Results()
        self._compiled: dict[str, bytes] = {}
        self._unspoilt: dict[str, dict] = {}

    def run(self) -> Results:
        for compiler in self._plan.compilers:
            self._compile(compiler)
        inputs = harness_inputs(self._source, self._rng("inputs"))
        if self._compiled and (kinds := [kind for kind in self._plan.kinds if kind in SOURCE_KINDS]):
            with open_probe(self._source, inputs) as probe:
                for kind in kinds:
                    draw = functools.partial(spoil_source, self._source, kind, self._rng(kind))
                    for number, mutant, change in self._counted(probe, draw):
                        for compiler in self._compiled:
                            self._verify(compiler, kind, number, mutant, change)
        kinds = [kind for kind in self._plan.kinds if kind in STREAM_KINDS]
        for compiler in self._compiled if kinds else ():
            with open_probe(self._compiled[compiler], inputs) as probe:
                for kind in kinds:
                    draw = functools.partial(probe.spoil, kind, self._rng(f"{compiler} {kind}"))
                    for number, mutant, change in self._counted(probe, draw):
                        self._verify(compiler, kind, number, mutant, change)
        return self._results

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self._plan.seed, *f"{self._name} {purpose}".encode()])

    def _compile(self, compiler: str) -> None:
        try:
            compiled = compile_with(compiler, self._source, self._setting)
        except (markeb.Error, RuntimeError) as error:
            self._results.left_out.append(f"{self._name}, {compiler}: {str(error).splitlines()[0]}")
            return
        report = markeb.verify(self._source, compiled).report
        if report["verdict"] == "exact":
            self._compiled[compiler], self._unspoilt[compiler] = compiled, report
        elif compiler == "markeb":
            raise RuntimeError(f"markeb's own file is not called exact: {report['message']}")
        else:
            self._results.left_out.append(f"{self._name}, {compiler}: {report['verdict']}: {report['message']}")

    def _counted(self, probe: Probe, draw: Callable[[], Mutant | None]) -> Iterator[tuple[int, Mutant, str]]:
        seen, counted = set(), 0
        for _ in range(DRAWS_PER_MUTANT * self._plan.count):
            try:
                mutant = draw()
            except NothingToSpoil:
                return
            if mutant is None or mutant.description in seen:
                continue
            seen.add(mutant.description)
            if change := probe.change_in(mutant.content):
                yield counted, mutant, change
                counted += 1
            else:
                self._results.uncounted += 1
            if counted == self._plan.count:
                return

    def _verify(self, compiler: str, kind: str, number: int, mutant: Mutant, change: str) -> None:
        pair = {"source": self._source, "compiled": self._compiled[compiler]}
        pair["source" if mutant.operator else "compiled"] = mutant.content
        report = markeb.verify(pair["source"], pair["compiled"]).report
        verdict, named = report["verdict"], None
        if mutant.operator and verdict == "wrong":
            named = naming(self._source, self._unspoilt[compiler], report, mutant.operator)
        outcome = Outcome(self._name, self._setting, compiler, kind, mutant.description, change, verdict, named)
        self._results.outcomes.append(outcome)
        if verdict == "exact" and self._plan.save:
            self._plan.save.mkdir(parents=True, exist_ok=True)
            for role, content in pair.items():
                (self._plan.save / f"{self._name}.{compiler}.{kind}.{number}.{role}.tflite").write_bytes(content)
