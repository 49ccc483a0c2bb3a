"""When a WHILE becomes copies of its body, and what those cost."""

import markeb
import numpy as np
import pytest

from tests.harness.builder import Builder
from tests.harness.graph import cpu_operators, pack
from tests.model_files import samples
from tests.model_files.samples import counted_loop

U55 = "ethos-u55-128"
UNIT = (2**-7, 0)


def loop_reason(program):
    return next(op["reason"] for op in program.report["operators"] if op["kind"] == "WHILE")


@pytest.mark.parametrize("turns", [0, 1, 7])
def test_every_count_of_turns_gives_the_loops_result(turns):
    source = pack(counted_loop(turns))
    value = np.random.default_rng(0).integers(-128, 128, (1, 64), np.int8)
    program = markeb.compile(source, U55)
    assert ("WHILE" in cpu_operators(program.tflite)) == (turns == 0)
    assert np.array_equal(markeb.run(program, value)[0], markeb.run(source, value)[0])


def test_the_weights_are_stored_once():
    few, many = (markeb.compile(pack(counted_loop(turns)), U55, require_npu=True).constant_bytes for turns in (2, 40))
    assert 64 * 64 // 2 < many < few * 1.5


def test_turns_that_are_far_from_the_peak_cut_their_weights_as_the_others_do():
    b = Builder()
    steps = b.unpack(b.input((40, 1, 48), quantisation=UNIT), 0)
    state = steps[0]
    for step in steps[1:]:
        gates = b.fully_connected(b.binary("ADD", step, state, quantisation=UNIT), 144)
        first = next(op for op in b.operators if op.kind == "FULLY_CONNECTED")
        b.operators[-1].inputs[1:], gates.scales, gates.zero_points = first.inputs[1:], *([each] for each in UNIT)
        x, y, z = (b.unary("TANH", gate) for gate in b.split(gates, 1, [48] * 3))
        state = b.binary("ADD", b.binary("MUL", x, y, quantisation=UNIT), z, quantisation=UNIT)
    source = b.finish(state).to_bytes()
    assert (
        markeb.compile(source, U55, optimise="Size").constant_bytes < 1.3 * markeb.compile(source, U55).constant_bytes
    )


def test_a_flash_budget_keeps_the_loop():
    source = pack(counted_loop(300))
    unrolled = markeb.compile(source, U55, require_npu=True)
    kept = markeb.compile(source, U55, flash_budget=len(unrolled.tflite) - 2000)
    assert cpu_operators(unrolled.tflite) == [] and "cost less" in loop_reason(kept)
    assert kept.npu_operator_count >= 2 and markeb.verify(source, kept, max_runs=4).verdict != markeb.Verdict.WRONG


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (lambda: pack(samples.loop()), "depends on the data"),
        (lambda: pack(counted_loop(5000, 8)), "more than 4096 turns"),
    ],
)
def test_a_loop_that_stays_says_why(source, why):
    assert why in loop_reason(markeb.compile(source(), U55))
