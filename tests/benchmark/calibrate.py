"""Fits the estimator's parameters to measured cycle counts, and gives its error on models left out of the fit.

python -m tests.benchmark.calibrate --vela PATH/TO/vela-5.0.0
"""

from __future__ import annotations

import argparse
import csv
import statistics
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .runner import ROOT, SHARED, find_vela, measure, output_of
from .tables import markdown_table

# The values that each field of cost::Timing may take, in its order. The search starts from the first.
GRID: dict[str, list[float]] = {
    "overlap_loss": [0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3],
    "command_queue_bytes": [1024, 128, 256, 512, 2048],
    "weight_queue_bytes": [1024, 512, 768, 1536, 2048, 4096],
}
FAMILIES = {"U55 and U65": ("ethos-u55", "ethos-u65"), "U85": ("ethos-u85",)}

Parameters = tuple[float, ...]


@dataclass(frozen=True)
class Sample:
    model: str
    npu: str
    system_config: str
    memory_mode: str
    cycles: int


def read_samples(shared: Path) -> list[Sample]:
    with (shared / "hardware" / "measured-cycles.csv").open(newline="") as file:
        return [
            Sample(
                row["model"], row["accelerator"], row["system_config"], row["memory_mode"], int(row["active_cycles"])
            )
            for row in csv.DictReader(file)
        ]


def make_payload(sample: Sample, vela: str, shared: Path, work: Path) -> Path:
    """Compiles the model as the measurements did, and cuts the driver's payload out of the result."""
    model = shared / "models" / f"{sample.model}.tflite"
    compiled = output_of(model, work / sample.npu)
    if not compiled.exists():
        measure(
            [
                vela,
                str(model),
                f"--accelerator-config={sample.npu}",
                f"--config={(shared / 'hardware' / 'measured-systems.ini').resolve()}",
                f"--system-config={sample.system_config}",
                f"--memory-mode={sample.memory_mode}",
                "--optimise=Performance",
                f"--output-dir={compiled.parent}",
            ]
        )
    data = compiled.read_bytes()
    if data.count(b"COP1") != 1:
        raise ValueError(f"{compiled} does not hold exactly one stream")
    start = data.index(b"COP1")
    high, low = struct.unpack_from("<BH", data, start + 29)
    payload = compiled.with_suffix(".payload")
    payload.write_bytes(data[start : start + 32 + 4 * (high << 16 | low)])
    return payload


class Estimator:
    """The signed relative error of each sample, for any parameters."""

    def __init__(self, probe: subprocess.Popen[str], samples: list[Sample]) -> None:
        self.probe = probe
        self.samples = samples
        self.nominal = self._read()
        self.built_in = self._read()
        self.known: dict[Parameters, list[float]] = {}

    def _read(self) -> list[float]:
        assert self.probe.stdout is not None
        cycles = self.probe.stdout.readline().split()
        return [int(value) / sample.cycles - 1 for value, sample in zip(cycles, self.samples, strict=True)]

    def errors(self, parameters: Parameters) -> list[float]:
        if parameters not in self.known:
            print(*parameters, file=self.probe.stdin, flush=True)
            self.known[parameters] = self._read()
        return self.known[parameters]


def mean_error(errors: list[float]) -> float:
    return statistics.fmean(map(abs, errors))


def fit(estimator: Estimator, left_out: str | None) -> Parameters:
    """Changes the one parameter that helps most, until none gains a twentieth of a percentage point."""

    def loss(parameters: Parameters) -> float:
        pairs = zip(estimator.errors(parameters), estimator.samples, strict=True)
        return mean_error([error for error, sample in pairs if sample.model != left_out])

    best = tuple(values[0] for values in GRID.values())
    while True:
        moves = [(*best[:i], value, *best[i + 1 :]) for i, values in enumerate(GRID.values()) for value in values]
        move = min(moves, key=loss)
        if loss(move) > loss(best) - 0.0005:
            return best
        best = move


def held_out_errors(estimator: Estimator) -> list[float]:
    fits = {model: fit(estimator, model) for model in dict.fromkeys(sample.model for sample in estimator.samples)}
    return [estimator.errors(fits[sample.model])[i] for i, sample in enumerate(estimator.samples)]


def describe(errors: list[float]) -> str:
    return f"{mean_error(errors):.1%} ({min(errors):+.0%} to {max(errors):+.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark.calibrate", description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--vela", default=find_vela(), help="the counts were measured on the streams of Vela 5.0.0")
    parser.add_argument("--probe", default=str(ROOT / "build" / "bin" / "timing_probe"))
    parser.add_argument("--cache", type=Path, help="reuse the compiled models in this folder, and add new ones to it")
    parser.add_argument("--verbose", action="store_true", help="print the error on every count")
    arguments = parser.parse_args()

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for family, prefixes in FAMILIES.items():
            samples = [sample for sample in read_samples(arguments.shared) if sample.npu.startswith(prefixes)]
            command = [arguments.probe, str(arguments.shared / "hardware" / "measured-systems.ini")]
            for sample in samples:
                payload = make_payload(sample, arguments.vela, arguments.shared, arguments.cache or Path(scratch))
                command += [sample.npu, sample.system_config, sample.memory_mode, str(payload)]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as probe:
                estimator = Estimator(probe, samples)
                held_out = held_out_errors(estimator)
                print(f"{family}, for lib/cost/timing.h:", dict(zip(GRID, fit(estimator, None), strict=True)))
            rows.append([family, str(len(samples)), *map(describe, (held_out, estimator.built_in, estimator.nominal))])
            if arguments.verbose:
                for sample, error in zip(samples, held_out, strict=True):
                    print(f"  {sample.npu:15} {sample.model:24} {error:+.1%}")
    print(markdown_table(["NPUs", "Counts", "Calibrated, model left out", "Calibrated, as shipped", "Nominal"], rows))


if __name__ == "__main__":
    main()
