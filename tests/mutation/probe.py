"""Talks to mutation_probe, which runs a model and its mutants on the harness's inputs."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.harness import paths
from tests.harness.graph import read_graph, unpack
from tests.harness.oracle import random_inputs

TOOL = paths.BUILD / "bin" / "mutation_probe"
STREAM_KINDS = ("weight", "scale", "table", "zero-point", "address")
INFERENCES = 8
INFERENCES_WITH_STATE = 32


@dataclass(frozen=True)
class Mutant:
    content: bytes
    description: str
    operator: tuple[int, int] | None = None  # The subgraph and the index of a spoilt source operator.


class NothingToSpoil(Exception):
    """The model has nothing of the kind."""


def harness_inputs(source: bytes, rng: np.random.Generator) -> bytes:
    """Smooth inputs and noise by turns."""
    graph, tensors = read_graph(unpack(source))
    has_state = any(t.variable for t in tensors) or any(op.kind == "VAR_HANDLE" for op in graph.operators)
    inferences = range(INFERENCES_WITH_STATE if has_state else INFERENCES)
    return b"".join(value.tobytes() for run in inferences for value in random_inputs(graph, rng, smooth=run % 2 == 0))


class Probe:
    def __init__(self, process: subprocess.Popen[str], mutant_file: Path) -> None:
        self._process = process
        self._mutant_file = mutant_file

    def _ask(self, request: str) -> tuple[str, str]:
        print(request, file=self._process.stdin, flush=True)
        word, _, text = self._process.stdout.readline().strip().partition(" ")
        if not word:
            raise RuntimeError(f"{TOOL.name} ended with status {self._process.wait()} at '{request}'")
        return word, text

    def spoil(self, kind: str, rng: np.random.Generator) -> Mutant | None:
        """A mutant of a compiled model, or None if this draw gave none."""
        word, text = self._ask(f"spoil {kind} {rng.integers(2**63)}")
        if word == "absent":
            raise NothingToSpoil
        return Mutant(self._mutant_file.read_bytes(), text) if word == "made" else None

    def change_in(self, mutant: bytes) -> str | None:
        """Which value that is read the mutant changes. None if it changes none, or cannot run."""
        self._mutant_file.write_bytes(mutant)
        word, text = self._ask("judge")
        return text if word == "changed" else None


@contextlib.contextmanager
def open_probe(model: bytes, inputs: bytes) -> Iterator[Probe]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("model", "inputs", "mutant")]
        files[0].write_bytes(model)
        files[1].write_bytes(inputs)
        with subprocess.Popen([TOOL, *files], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            yield Probe(process, files[2])
