"""--separate-io-regions, for Arm's Linux delegate and for TFLite Micro."""

import markeb
import numpy as np
import pytest

from tests.harness import checking, paths
from tests.harness.builder import Builder
from tests.harness.graph import cpu_operators, pack, unpack
from tests.harness.oracle import Oracle, random_inputs
from tests.model_files import samples
from tests.product import common
from tests.product.test_runtimes import STATEFUL, is_right

COP2 = {"separate_io_regions": True, "cop_format": "COP2"}
COP1 = {"separate_io_regions": True, "cop_format": "COP1"}


def one_layer():
    b = Builder()
    return b.finish(b.conv(b.input((1, 24, 24, 8)), 16, (3, 3)))


def one_cascade():
    b = Builder()
    return b.finish(b.conv(b.conv(b.input((1, 48, 48, 3)), 32, (3, 3)), 8, (3, 3)))


def skip_over_the_cpu():
    """Two streams share tensors, which come in another order in each."""
    b = Builder()
    x = b.input((1, 5, 7, 3))
    first, second = b.conv(x, 5), b.conv(x, 3)
    joined = b.concat([b.quantize(t, quantisation=first) for t in (b.l2_normalise(second), first, x)], 3)
    return b.finish(b.conv(joined, 4), second)


def operands(compiled):
    """For each stream: its payload, the bytes of its first three regions, and the offset and size of its tensors."""
    model = unpack(compiled)
    tensors, plan = model.subgraphs[0].tensors, samples.memory_plan(model)

    def places(indices):
        return [(int(plan[i]), int(np.prod(tensors[i].shape))) for i in indices]

    for op in samples.npu_operators(model):
        payload, constants = (bytes(model.buffers[tensors[i].buffer].data) for i in op.inputs[:2])
        yield payload, constants, places(op.inputs[2:4]), places(op.inputs[4:]), places(op.outputs)


@pytest.mark.parametrize(
    ("options", "magic"), [(COP1, b"COP1"), (COP2, b"COP2"), ({"separate_io_regions": True}, b"COP2")]
)
def test_the_header_is_the_one_asked_for(options, magic):
    source = paths.DEMO.read_bytes()
    program = markeb.compile(source, **options)
    assert program.command_streams[0][:4] == magic
    assert [tensor.region for tensor in program.inputs + program.outputs] == [3, 4]
    assert is_right(source, program.tflite)
    assert markeb.verify(source, program.artifact("model.npz")).exact
    assert program.artifact("micro.h")


def test_cop1_gives_a_file_only_where_tflite_micro_can_run_it():
    source = common.across_the_cpu().to_bytes()
    assert is_right(source, markeb.compile(source, **COP1).tflite)

    source = common.two_in_two_out().to_bytes()
    program = markeb.compile(source, **COP1)
    assert markeb.verify(source, program.artifact("model.npz")).exact
    with pytest.raises(markeb.UnsupportedError, match="use COP2, or the raw format"):
        program.artifact("model.tflite")


@pytest.mark.parametrize("make", [common.two_in_two_out, common.across_the_cpu, skip_over_the_cpu])
def test_the_plan_gives_each_streams_offsets_and_micro_is_ruled_out(make):
    source = make().to_bytes()
    program = markeb.compile(source, "ethos-u55-256", **COP2)
    assert is_right(source, program.tflite)
    for *_, inputs, outputs in operands(program.tflite):
        for places in (inputs, outputs):
            ends = [0, *(offset + -(-size // 16) * 16 for offset, size in places)]
            gaps = [offset - end for (offset, _), end in zip(places, ends, strict=False)]
            assert all(gap >= 0 and gap % 16 == 0 for gap in gaps)
            assert make is skip_over_the_cpu or not any(gaps)
    assert any("TFLite Micro cannot run it" in warning for warning in program.report["warnings"])
    with pytest.raises(markeb.UnsupportedError, match="TFLite Micro cannot run it"):
        program.artifact("micro.cc")


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("make", [one_layer, one_cascade, common.demo_graph])
def test_a_lone_input_and_output_suit_the_delegate_and_tflite_micro(make, npu):
    graph = make()
    compiled = markeb.compile(graph.to_bytes(), npu, optimise="Size", **COP2).tflite
    ((payload, constants, scratches, inputs, outputs),) = operands(compiled)
    assert (inputs[0][0], outputs[0][0]) == (0, 0)

    # TFLite Micro takes those offsets for places in its one arena.
    places = [*scratches, *inputs, *outputs]
    arena = np.full(max(offset + size for offset, size in places), 0x5A, np.uint8)
    regions = [arena[offset : offset + size] for offset, size in places]
    given = random_inputs(graph, np.random.default_rng(1))
    regions[2][:] = given[0].view(np.uint8).ravel()
    markeb.simulate(payload, [constants, *regions])
    assert regions[3].tobytes() == Oracle(graph).run(given)[graph.outputs[0]].tobytes()


def test_the_output_waits_for_a_dma_that_still_reads_the_input():
    b = Builder()
    x = b.input((64, 256))
    y = b.fully_connected(x, 256)
    y.scales, y.zero_points = x.scales, x.zero_points
    rows = b.gather(x, b.arg("ARG_MAX", b.slice(y, (0, 0), (64, 60))), 0)
    doubled = b.binary("ADD", y, y, quantisation=x)
    source = b.finish(b.concat([doubled, b.binary("MUL", doubled, rows, quantisation=x)], 0)).to_bytes()
    compiled = markeb.compile(source, **checking.memory_settings("ethos-u85-256", "Shared_Sram"), **COP2).tflite
    assert markeb.verify(source, compiled).exact

    # Without that wait, the stream is right for the delegate alone.
    lines = markeb.disassemble(compiled).splitlines()
    gather = max(i for i, line in enumerate(lines) if "OP_DMA_START" in line)
    wait = int(next(line for line in lines[gather:] if "OP_DMA_WAIT" in line).split()[0].rstrip(":"), 16)
    ((payload, *_),) = operands(compiled)
    at = compiled.index(payload) + len(payload) - 4 - int(lines[-1].split()[0].rstrip(":"), 16) + wait
    hazards = markeb.verify(source, compiled[: at + 2] + b"\1" + compiled[at + 3 :]).report["hazards"]
    assert any("needs a DMA_WAIT" in hazard for hazard in hazards)


@pytest.mark.parametrize("name", ["lstm", "resource"])
def test_state_stays_on_the_cpu_in_the_file_and_on_the_npu_in_raw_output(name):
    source = STATEFUL[name]()
    program = markeb.compile(source, **COP2)
    assert cpu_operators(program.tflite)
    assert is_right(source, program.tflite)
    assert is_right(source, program.artifact("model.npz"))


@pytest.mark.parametrize("make", [samples.branches, samples.loop])
def test_subgraphs(make):
    source = pack(make())
    assert markeb.verify(source, markeb.compile(source, **COP2)).exact


@pytest.mark.parametrize("name", [f"{f}/{name}" for f in ("models", "cases") for name in paths.shared_models(f)])
def test_every_shared_model(shared, name):
    source = markeb.Model((shared / f"{name}.tflite").read_bytes())
    settings = checking.memory_settings("ethos-u55-256", "Dedicated_Sram")
    program = markeb.compile(source, optimise="Size", **settings, **COP2)
    report = markeb.verify(source, program, litert=False, max_runs=1).report
    assert checking.outputs_agree(report), report["message"]
