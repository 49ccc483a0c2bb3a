"""Gathers streams, counts their patterns, and keeps the record of the last full count."""

from __future__ import annotations

import collections
import csv
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import markeb

from tests.census import probes
from tests.harness import paths
from tests.harness.graph import unpack
from tests.harness.vela import run_vela

RECORD = Path(__file__).with_name("record.csv")
TOOL = paths.BUILD / "bin" / "stream_patterns"
WRITERS = ("markeb", "vela", "vendors")
FAMILIES = ("U55", "U65", "U85")

# For each pattern and family.
Counts = collections.Counter[tuple[str, str]]
# For each of WRITERS.
Census = dict[str, Counts]


@dataclass(frozen=True)
class Setting:
    npu: str
    goal: str
    system: str
    memory_mode: str

    def markeb_streams(self, model: bytes) -> Iterable[bytes]:
        options = {"optimise": self.goal, "system_config": self.system, "memory_mode": self.memory_mode}
        return markeb.compile(model, self.npu, **options).command_streams

    def vela_streams(self, model: bytes) -> Iterable[bytes]:
        flags = ["--accelerator-config", self.npu, "--optimise", self.goal, "--config", "Arm/vela.ini"]
        flags += ["--system-config", self.system, "--memory-mode", self.memory_mode]
        return streams_in(run_vela(model, *flags))


# Each family under each goal. Between them they have 16 banks, two cores and dedicated SRAM.
SETTINGS = (
    Setting("ethos-u55-128", "Size", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    Setting("ethos-u85-256", "Size", "Ethos_U85_SYS_DRAM_Mid", "Shared_Sram"),
    Setting("ethos-u65-512", "Size", "Ethos_U65_High_End", "Shared_Sram"),
    Setting("ethos-u55-64", "Performance", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    Setting("ethos-u65-256", "Performance", "Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    Setting("ethos-u85-256", "Performance", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
)
# The small graphs are compiled once for each instruction set.
SMALL_SETTINGS = SETTINGS[:2]


def streams_in(compiled: Path) -> Iterator[bytes]:
    model = unpack(compiled.read_bytes())
    for subgraph in model.subgraphs:
        for op in subgraph.operators or ():
            if model.operatorCodes[op.opcodeIndex].customCode == b"ethos-u":
                yield bytes(model.buffers[subgraph.tensors[op.inputs[0]].buffer].data)


def count(streams: Iterable[bytes]) -> Counts:
    """Each stream has the driver's header."""
    counts: Counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        names = []
        for index, stream in enumerate(streams):
            names.append(str(index))
            Path(folder, names[-1]).write_bytes(stream)
        text = subprocess.run([TOOL, *names], cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    for npu, pattern, number in (line.split("\t") for line in text.splitlines()):
        counts[pattern, npu.split("-")[1].upper()] += int(number)
    return counts


def read_models(folder: Path) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.glob("*.tflite"))]


def take_census(shared: Path) -> Census:
    """Both compilers get the same models and settings."""
    small = [*read_models(shared / "cases"), *(graph.to_bytes() for graph in probes.graphs())]
    jobs = [(setting, model) for model in read_models(shared / "models") for setting in SETTINGS]
    jobs += [(setting, model) for model in small for setting in SMALL_SETTINGS]
    return {
        "markeb": count(stream for setting, model in jobs for stream in setting.markeb_streams(model)),
        "vela": count(stream for setting, model in jobs for stream in setting.vela_streams(model)),
        "vendors": count(stream for path in (shared / "compiled").rglob("*.tflite") for stream in streams_in(path)),
    }


def reliance(pattern: str, family: str) -> tuple[str, bool]:
    """What a pattern needs of the hardware. Patterns that need the same are evidence for each other.

    The U55 and U65 have one instruction set. A slice is a base and wider strides, which go into one formula whatever
    kind of operation reads or writes it.
    """
    if slicing := re.fullmatch(r"[a-z ]+ (IFM|OFM)2?: (.* leaves gaps|starts off a multiple of 16)", pattern):
        pattern = f"{slicing[1]}: {slicing[2]}"
    return pattern, family == "U85"


def only_ours(ours: Counts, census: Census) -> list[tuple[str, str]]:
    """Those of `ours` for which the census has nothing in Vela's streams or the vendors'."""
    evidence = {reliance(*key) for key in census["vela"] + census["vendors"]}
    return sorted(key for key in ours if reliance(*key) not in evidence)


def keys_of(census: Census) -> list[tuple[str, str]]:
    return sorted({key for counts in census.values() for key in counts})


def load_record() -> Census:
    with RECORD.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return {
        writer: +collections.Counter({(row["pattern"], row["family"]): int(row[writer]) for row in rows})
        for writer in WRITERS
    }


def save_record(census: Census) -> None:
    with RECORD.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["pattern", "family", *WRITERS])
        writer.writerows([*key, *(census[name][key] for name in WRITERS)] for key in keys_of(census))
