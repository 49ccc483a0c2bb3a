"""The NPU as a device, under a driver of a few lines."""

import markeb
import numpy as np
import pytest

from tests.bringup.common import FAMILIES, four_layers
from tests.harness.checking import NPUS
from tests.product.common import reference_runs

ID, STATUS, CMD, RESET, QBASE, QREAD, QSIZE, PROT, CONFIG, BASES = 0, 4, 8, 0xC, 0x10, 0x18, 0x20, 0x24, 0x28, 0x80
RAISED, BUS_FAULT, PARSE_FAULT, ENDED = 2, 4, 16, 32
MEMORY, COMMANDS, CONSTANTS, ARENA, OTHER = 0x100000, 0x100000, 0x120000, 0x140000, 0x160000
HEADER_BYTES = 32


class Board:
    def __init__(self, npu, offset=0, memory_mode="Shared_Sram", **options):
        self.graph = four_layers()
        self.program = markeb.compile(self.graph.to_bytes(), npu, memory_mode=memory_mode, **options)
        self.start, self.memory, self.levels = MEMORY + offset, bytearray(1 << 19), []
        self.offset, self.on_interrupt = offset, lambda: None
        self.npu = markeb.Device(npu, self.read, self.write, self.interrupt, memory_mode=memory_mode)
        self.payload = self.program.command_streams[0]
        self.write(offset + COMMANDS, self.payload[-self.stream_bytes :])
        self.write(offset + CONSTANTS, self.program.artifact("constants.bin"))

    @property
    def stream_bytes(self):
        return len(self.payload) - HEADER_BYTES * (1 if self.payload.startswith(b"COP1") else 2)

    def read(self, address, size):
        at = address - self.start
        return bytes(self.memory[at : at + size]) if 0 <= at <= len(self.memory) - size else None

    def write(self, address, data):
        if self.read(address, len(data)) is None:
            return False
        self.memory[address - self.start : address - self.start + len(data)] = data
        return True

    def interrupt(self, level):
        self.levels.append(level)
        if level:
            self.on_interrupt()

    def run(self, *bases, **settings):
        """Returns whether the output is the reference's."""
        bases = [self.offset + base for base in (CONSTANTS, *(bases or [ARENA]))]
        given, expected = reference_runs(self.graph, 1)
        source, result = self.program.inputs[0], self.program.outputs[0]
        self.write(bases[source.region] + source.offset, given)
        for register, address in [(QBASE, self.offset + COMMANDS), *((BASES + 8 * i, b) for i, b in enumerate(bases))]:
            self.npu.write(register, address & 0xFFFFFFFF)
            self.npu.write(register + 4, address >> 32)
        self.npu.write(QSIZE, self.stream_bytes)
        self.npu.write(CMD, 1, **settings)
        return self.read(bases[result.region] + result.offset, len(expected)) == expected

    def problems(self):
        return [problem["kind"] for problem in self.npu.job["problems"]]


@pytest.mark.parametrize("npu", NPUS)
def test_each_npu_names_itself_and_runs_a_job(npu):
    board = Board(npu)
    assert [board.npu.read(CONFIG), board.npu.read(ID)] == np.frombuffer(board.payload, "<u4")[2:4].tolist()
    with pytest.raises(markeb.InvalidArgumentError, match="no job"):
        board.problems()
    assert board.run() and board.problems() == []
    assert (board.npu.read(STATUS), board.npu.read(QREAD)) == (RAISED | ENDED, board.stream_bytes)
    board.npu.write(CMD, 2)
    assert board.npu.read(STATUS) == ENDED and board.levels == [True, False]


def test_a_reset_clears_all_and_sets_the_access_level():
    board = Board(FAMILIES[0])
    board.run()
    for register in (ID, STATUS, PROT, CONFIG):
        before = board.npu.read(register)
        board.npu.write(register, ~before & 0xFFFFFFFF)
        assert board.npu.read(register) == before
    board.npu.write(RESET, 2)
    assert [board.npu.read(register) for register in (PROT, STATUS, QBASE, BASES)] == [2, 0, 0, 0]
    assert board.levels == [True, False]


@pytest.mark.parametrize("npu", FAMILIES[1:])
def test_addresses_have_40_bits(npu):
    assert Board(npu, offset=0x42 << 32).run()


@pytest.mark.parametrize(("npu", "page", "counters"), [(FAMILIES[0], 0, 4), (FAMILIES[2], 0x1000, 8)])
def test_the_pmu_counts_the_estimate_while_it_is_on(npu, page, counters):
    control, counting, not_counting, overflow, cycles, counts, events = (
        page + offset for offset in (0x180, 0x184, 0x188, 0x18C, 0x1A0, 0x300, 0x380)
    )
    board = Board(npu)
    device, estimate, last = board.npu, board.program.report["estimate"]["cycles"], counters - 1
    device.write(counting, 0xFFFFFFFF)
    board.run()
    assert (device.read(cycles), device.read(control) >> 11) == (0, counters)
    device.write(control, 1)
    device.write(events + 4 * last, 35)
    device.write(counts + 4 * last, 0xFFFFFFFF)
    device.write(cycles, 0xFFFFFFFF)
    board.run()
    assert [device.read(register) for register in (cycles, cycles + 4, counts + 4 * last, counts, overflow)] == [
        *(estimate - 1, 1, estimate - 1, 0, 1 << last)
    ]
    device.write(control, 7)
    device.write(not_counting, 1 << 31)
    board.run()
    assert [device.read(register) for register in (cycles, cycles + 4, counts + 4 * last)] == [0, 0, estimate]


def test_after_a_fault_it_runs_nothing_until_a_reset():
    board = Board(FAMILIES[0])
    assert not board.run(MEMORY + len(board.memory) - 64)
    assert board.problems() == ["unreachable"] and board.npu.read(STATUS) == RAISED | BUS_FAULT
    assert not board.run() and board.problems() == ["not_reset"]
    board.npu.write(RESET, 0)
    assert board.run() and board.npu.job["number"] == 3


def test_another_npus_stream_is_a_parse_fault():
    board = Board(FAMILIES[2])
    board.npu = markeb.Device(FAMILIES[0], board.read, board.write)
    assert not board.run() and board.problems() == ["bad_stream"] and board.npu.read(STATUS) == RAISED | PARSE_FAULT


@pytest.mark.parametrize(
    ("options", "region"),
    [
        ({"memory_mode": "Dedicated_Sram_384KB"}, 2),
        ({"separate_io_regions": True}, 3),
        ({"separate_io_regions": True}, 4),
    ],
)
def test_regions_that_overlap_are_found(options, region):
    board = Board(FAMILIES[1], disable_cascading=True, **options)
    bases = [ARENA, OTHER, OTHER + 0x8000, OTHER + 0x10000]
    assert board.run(*bases) and board.problems() == []
    # One kernel reads the one region and writes the other, which a run in order would not show.
    reach = {use["region"]: use for use in board.npu.job["regions"]}
    distances = range(-reach[region]["read" if region == 3 else "written"]["bytes"] // 16 * 16, 8192, 208)
    found = 0
    for distance in distances:
        bases[region - 1] = ARENA + distance
        board.npu.write(RESET, 0)
        is_right = board.run(*bases)
        assert is_right or "overlap" in board.problems()
        found += is_right and board.problems() == ["overlap"]
    assert 0 < found < len(distances)


def test_an_output_may_take_the_place_of_a_spent_input():
    board = Board(FAMILIES[0], separate_io_regions=True, cop_format="COP1")
    assert board.run(ARENA, ARENA, OTHER, OTHER) and board.problems() == []


def test_the_handler_may_use_the_device():
    board = Board(FAMILIES[0])
    board.on_interrupt = lambda: board.npu.write(CMD, 2 if len(board.levels) > 1 else 3)
    board.run()
    assert board.levels == [True, False] * 2 and board.npu.job["number"] == 2


def test_a_cancelled_job_has_not_started_and_a_hosts_exception_comes_through():
    board = Board(FAMILIES[0])
    with pytest.raises(markeb.CancelledError):
        board.run(progress=lambda *_: True)
    assert board.levels == [] and board.run()
    board.npu = markeb.Device(FAMILIES[0], lambda *_: 1 / 0, board.write)
    with pytest.raises(ZeroDivisionError):
        board.run()


@pytest.mark.parametrize("offset", [2, 0x2000, -4, 1 << 32])
def test_an_offset_that_is_no_register_is_refused(offset):
    with pytest.raises(markeb.InvalidArgumentError):
        markeb.Device(FAMILIES[0], lambda *_: None, lambda *_: False).read(offset)
