"""Each probe's stream has the behaviour that it is for, and each row of the manual's two tables has a probe.

After a change to a model: python -m tests.bringup.probe_models
"""

import json
import re
from dataclasses import dataclass

import markeb
import numpy as np
import pytest

from tests.bringup import probe_models
from tests.bringup.probe_models import MANIFEST, MODELS, PROBES
from tests.census import census
from tests.harness import paths
from tests.harness.builder import Builder
from tests.harness.checking import NPUS, U55_NPUS
from tests.harness.graph import pack, unpack

VERIFIED_ON = ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256")
# Values of fields, as lib/isa has them.
U55_FIRST_TABLE, U85_TANH, U85_SIGMOID = 16, 10, 11
U55_NATURAL, U85_NATURAL, U85_SYMMETRIC, U85_FLOOR = 2, 1, 3, 5
ACCUMULATORS_FROM_IFM2 = 2

each_probe = pytest.mark.parametrize("probe", PROBES, ids=lambda probe: probe.name)


@dataclass
class Operation:
    name: str  # Such as "POOL MAX".
    registers: dict  # The words that follow each register's name in the disassembly.
    u85: bool

    def value(self, register):
        return int(self.registers[register][0], 0)

    def field(self, register, first, width):
        return self.value(register) >> first & ((1 << width) - 1)

    def type(self, operand):
        register = f"{operand}_PRECISION"
        bits = 8 << self.field(register, 1 if operand == "OFM" else 2, 2)
        return f"int{bits}" if self.field(register, 0, 1) else f"uint{bits}"

    @property
    def lookup(self):
        return self.field("ACTIVATION", 0, 5)

    @property
    def has_table(self):
        return 0 < self.lookup < U85_TANH if self.u85 else self.lookup >= U55_FIRST_TABLE

    @property
    def rounding(self):
        return int(self.registers["OFM_SCALE"][-1]) if self.u85 else self.field("OFM_PRECISION", 14, 2)


class Stream:
    def __init__(self, compiled, npu):
        self.compiled = compiled
        self.u85 = "u85" in npu
        self.operations = []
        registers = {}
        for name, rest in re.findall(r"^[0-9a-f]{6} [0-9a-f ]+([A-Z]\w+)(.*)", markeb.disassemble(compiled), re.M):
            if name.startswith("OP_"):
                self.operations.append(Operation((name[3:] + rest).strip(), dict(registers), self.u85))
            else:
                registers[name] = rest.split()

    def named(self, prefix):
        return [op for op in self.operations if op.name.startswith(prefix)]

    def has_pattern(self, pattern):
        with np.load(self.compiled) as arrays:
            return any(name == pattern for name, _ in census.count([arrays["cmd_data"].tobytes()]))


def pattern(name):
    return lambda stream: stream.has_pattern(name)


def tables_after(*modes):
    return lambda stream: all(any(op.has_table for op in stream.named(f"ELEMENTWISE {mode}")) for mode in modes)


def compares_through_a_table(stream):
    """The U55 and U65 compare by subtracting."""
    return tables_after("CMP_GT" if stream.u85 else "SUB")(stream)


def converts_in_pools(stream):
    return {(op.type("IFM"), op.type("OFM")) for op in stream.named("POOL")} == {("int16", "int8"), ("uint8", "int16")}


def rounds_up_and_down(stream):
    """The U55 and U65 round down by an offset, not by a mode."""
    natural = U85_NATURAL if stream.u85 else U55_NATURAL
    pools = {(op.type("IFM"), op.type("OFM"), op.rounding) for op in stream.named("POOL")}
    shifts = {(op.type("IFM"), op.rounding) for op in stream.named("ELEMENTWISE SHR")}
    return ("int16", "int8", natural) in pools and (not stream.u85 or ("int8", U85_FLOOR) in shifts)


def resizes_symmetrically(stream):
    return any(op.rounding == U85_SYMMETRIC for op in stream.named("RESIZE"))


def loads_wide_accumulators(stream):
    loading = [op for op in stream.named("POOL") if op.field("ACC_FORMAT", 4, 2) == ACCUMULATORS_FROM_IFM2]
    return any(op.type("IFM2") == "int64" for op in loading)


def reads_written_weights(stream):
    """A DMA takes a pool's output to where a convolution has its weights."""
    written, copied = set(), set()
    for op in stream.operations:
        if op.name.startswith("POOL"):
            written.add((op.value("OFM_REGION"), op.value("OFM_BASE0")))
        elif op.name == "DMA_START" and (op.value("DMA0_SRC_REGION"), op.value("DMA0_SRC")) in written:
            copied.add((op.value("DMA0_DST_REGION"), op.value("DMA0_DST")))
        elif op.name == "CONV" and (op.value("WEIGHT_REGION"), op.value("WEIGHT_BASE")) in copied:
            return True
    return False


def clamps_the_sigmoid(stream):
    return any(op.lookup == U85_SIGMOID and op.value("ACTIVATION_MIN") == 1 for op in stream.named("POOL"))


def divides_padded_averages(stream):
    padded = [op for op in stream.named("POOL AVERAGE") if op.value("IFM_PAD_RIGHT") > 0]
    return {op.type("IFM") for op in padded} == {"int8", "uint8", "int16"}


def has_both_curves(stream):
    return {op.lookup for op in stream.named("POOL")} == {U85_TANH, U85_SIGMOID}


# By the start of a row of the manual: its probes, and what their streams must have.
ROWS = {
    "`BLOCKDEP` above 0 on a true": {"block_dependency": pattern("BLOCKDEP: is above 0 on a true dependency")},
    "The same into an input": {"block_dependency_wrap": pattern("BLOCKDEP: is above 0 into a wrapped input")},
    "A first block": {"early_overwrite": pattern("first block: overwrites the previous kernel's last input")},
    "A DMA that overwrites": {
        "dma_over_weights": pattern("DMA destination: meets an earlier kernel's weights, after a full queue alone"),
        "dma_over_table": pattern("DMA table: meets an earlier kernel's table, after a full queue alone"),
    },
    "A convolution's output": {"convolution_output_wrap": pattern("convolution OFM: wraps")},
    "A max pool's input": {"max_pool_input_wrap": pattern("max pool IFM: wraps")},
    "Fields that known streams use": {
        "table_after_min_max": tables_after("MIN", "MAX"),
        "table_after_shift": tables_after("SHR"),
        "table_after_comparison": compares_through_a_table,
        "type_pairs": converts_in_pools,
        "rounding_modes": rounds_up_and_down,
        "symmetric_rounding": resizes_symmetrically,
    },
    "On the U85, accumulators": {"wide_accumulators": loads_wide_accumulators},
    "On the U55 and U65, a weight stream": {"written_weights": reads_written_weights},
    "On the U85, a clamp": {"sigmoid_clamp": clamps_the_sigmoid},
    "The divider of a padded average": {"padded_average": divides_padded_averages, "int16_curves": has_both_curves},
}
CHECKS = {name: check for probes in ROWS.values() for name, check in probes.items()}


def npus_of(probe, npus):
    return [npu for npu in npus if npu.split("-")[1] in probe.families]


@pytest.fixture
def compile_bare(cli, tmp_path):
    """Compiles as the firmware does."""

    def run(model, npu, flags=()):
        target = "--accelerator-config", npu, "--memory-mode", "Shared_Sram"
        cli(model, *target, "--output-format", "raw", "--emit", "bare", "--output-dir", tmp_path / npu, *flags)
        return tmp_path / npu / f"{model.stem}_vela.npz"

    return run


def test_the_files_are_what_the_script_makes():
    assert json.loads(MANIFEST.read_text()) == probe_models.manifest()
    assert {path.name for path in MODELS.iterdir()} == {probe.model for probe in PROBES}
    for probe in PROBES:
        stored, made = (MODELS / probe.model).read_bytes(), probe.make()
        if probe.model.endswith(".tflite"):
            # A newer schema may lay the same model out otherwise.
            stored, made = pack(unpack(stored)), pack(unpack(made))
        assert stored == made, probe.name


@each_probe
def test_the_entry_suits_cmake_and_c(probe):
    assert re.fullmatch(r"[a-z]\w*", probe.name)
    assert re.fullmatch(r"[\w ,-]{1,69}", probe.row, re.ASCII)
    assert (MODELS / probe.model).stat().st_size < 6 * 1024


def test_each_row_of_the_manual_has_a_probe():
    manual = (paths.ROOT / "docs" / "verification.md").read_text()
    section = manual.split("### What rests on the least evidence\n")[1].split("\n#")[0]
    cells = [line.split("|")[1].strip() for line in section.splitlines() if line.startswith("|")]
    rows = [cell for cell in cells if cell not in ("markeb relies on", "---")]
    assert sorted(next((start for start in ROWS if row.startswith(start)), row) for row in rows) == sorted(ROWS)
    assert sorted(CHECKS) == sorted(probe.name for probe in PROBES)


@each_probe
def test_the_stream_has_the_behaviour_on_every_npu(probe, compile_bare):
    streams = {npu: Stream(compile_bare(MODELS / probe.model, npu, probe.flags), npu) for npu in npus_of(probe, NPUS)}
    assert [npu for npu, stream in streams.items() if not CHECKS[probe.name](stream)] == []
    for stream in streams.values():
        assert markeb.inspect(stream.compiled)["memory"]["arena_bytes"] <= 32 * 1024


@each_probe
def test_the_probe_is_exact(probe, compile_bare, cli):
    for npu in npus_of(probe, VERIFIED_ON):
        cli("verify", MODELS / probe.model, compile_bare(MODELS / probe.model, npu, probe.flags))


def outputs_for_noise(name):
    model = markeb.Model(MODELS / name)
    rng = np.random.RandomState(1)
    inputs = [rng.randint(np.iinfo(t.dtype).min, np.iinfo(t.dtype).max + 1, t.shape, t.dtype) for t in model.inputs]
    return markeb.run(model, inputs)


@each_probe
def test_one_set_of_noise_varies_every_output(probe):
    for output in outputs_for_noise(probe.model):
        _, counts = np.unique(output, return_counts=True)
        if output.dtype == bool:
            assert counts.max() < 0.6 * output.size
        else:
            assert len(counts) >= 32
            assert counts.max() < 0.2 * output.size


def test_noise_reaches_the_clamp_in_its_own_probe_only():
    assert outputs_for_noise("sigmoid_clamp.tflite")[0].min() == 1
    assert outputs_for_noise("int16_curves.tflite")[1].min() > 1


def test_a_sum_over_the_depth_of_bytes_needs_no_probe_on_the_u55(compile_bare, tmp_path):
    b = Builder()
    model = tmp_path / "sum.tflite"
    model.write_bytes(b.finish(b.reduce("SUM", b.input((1, 8, 8, 24), quantisation=(0.01, 0)), (3,))).to_bytes())
    for npu in U55_NPUS:
        stream = Stream(compile_bare(model, npu), npu)
        assert stream.named("CONV")
        assert not stream.named("POOL REDUCE_SUM")
