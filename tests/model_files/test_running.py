"""`run` and `verify`: control flow and state, and what each verdict means."""

import io
import json
import zipfile

import markeb
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime as micro

from tests.harness.builder import Builder
from tests.harness.checking import NPUS
from tests.harness.graph import cpu_operators, pack, unpack
from tests.model_files import samples
from tests.model_files.samples import find

# Each sample, its second input for each inference, and the operators that must stay on the CPU.
CONTROL_FLOW = {
    "if": (samples.branches, [[np.array([value])] for value in (True, False, True)], {"IF"}),
    "while": (samples.loop, [[np.array([start], np.int32)] for start in (0, 3, 2)], {"WHILE", "LESS", "ADD"}),
    "variable": (samples.resource_variable, [[]] * 3, {"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}),
}


def run_in_micro(content, inferences):
    interpreter = micro.Interpreter.from_bytes(content, arena_size=1 << 16)
    for inputs in inferences:
        for index, value in enumerate(inputs):
            interpreter.set_input(value, index)
        interpreter.invoke()
        yield [interpreter.get_output(i).tolist() for i in range(len(unpack(content).subgraphs[0].outputs))]


def run_in_markeb(model, inferences):
    runner = markeb.Runner(model, litert=False)
    return [[output.tolist() for output in runner.run(inputs)] for inputs in inferences]


@pytest.mark.parametrize("name", CONTROL_FLOW)
def test_control_flow_and_state_keep_their_meaning(name, long):
    sample, extras, on_cpu = CONTROL_FLOW[name]
    source, rng = pack(sample()), np.random.default_rng(1)
    inferences = [[rng.integers(-128, 128, samples.SHAPE, np.int8), *extra] for extra in extras]
    expected = list(run_in_micro(source, inferences))
    assert run_in_markeb(source, inferences) == expected
    for npu in NPUS if long else ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256"):
        content = markeb.compile(source, npu).tflite
        assert set(cpu_operators(content)) <= on_cpu
        assert run_in_markeb(content, inferences) == expected
        assert markeb.verify(source, content, inferences[0], litert=False).exact

    # With nothing on the NPU, the real TFLite Micro can run our memory plan.
    content = markeb.compile(source, ignore_ops="CONV_2D,DEPTHWISE_CONV_2D,QUANTIZE,ADD,SUB,LESS").tflite
    assert list(run_in_micro(content, inferences)) == expected


def test_a_loop_without_end_is_stopped():
    model = samples.loop(step=0)
    model.subgraphs[2].outputs = model.subgraphs[2].inputs
    with pytest.raises(markeb.LimitExceededError, match="loop"):
        markeb.run(pack(model), [np.zeros(samples.SHAPE, np.int8), np.zeros(1, np.int32)])


def verdict_on(source, compiled):
    verification = markeb.verify(pack(source), pack(compiled), litert=False)
    return verification.verdict, json.dumps(verification.report)


def compiled_from(source):
    return unpack(markeb.compile(pack(source)).tflite)


def test_segments_around_an_unknown_operator_are_checked_and_the_first_difference_is_named():
    source = samples.sandwich("CUSTOM", custom=("Mine", [1]))
    compiled = compiled_from(source)
    verdict, report = verdict_on(source, compiled)
    assert verdict == markeb.Verdict.EXACT and "Mine" in report
    with pytest.raises(markeb.UnsupportedError, match="Mine.*host callback"):
        markeb.run(pack(compiled), [np.zeros(samples.SHAPE, np.int8)], litert=False)

    tensors = source.subgraphs[0].tensors
    for conv in source.subgraphs[0].operators[::-2]:
        bias = source.buffers[tensors[conv.inputs[2]].buffer]
        bias.data = (bias.data.view(np.int32) + 300).view(np.uint8)
        verdict, report = verdict_on(source, compiled)
        assert verdict == markeb.Verdict.WRONG
        assert f"tensor '{tensors[conv.outputs[0]].name.decode()}' differs" in report

    # The operator's made-up results carry a difference to the output when no name tells of it.
    source = samples.sandwich("CUSTOM", custom=("Mine", [2]))
    for tensor in source.subgraphs[0].tensors:
        tensor.name = None
    assert verdict_on(source, compiled)[0] == markeb.Verdict.WRONG


def test_npu_work_with_no_reference_is_unchecked():
    verdict, report = verdict_on(
        samples.sandwich("CUSTOM", custom=("Mine", [1])), compiled_from(samples.sandwich("RELU"))
    )
    assert verdict == markeb.Verdict.UNCHECKED and "Mine" in report


def test_another_interface_is_wrong():
    verdict, report = verdict_on(samples.network(), compiled_from(samples.sandwich("RELU")))
    assert verdict == markeb.Verdict.WRONG and "input 0 is int8 [1, 8, 8, 4]" in report


def skip_connection():
    b = Builder(4)
    x = b.conv(b.input(samples.SHAPE), 8)
    return unpack(b.finish(b.binary("ADD", b.l2_normalise(b.depthwise(x)), x)).to_bytes())


def test_only_other_compilers_may_pass_data_through_scratch():
    source = skip_connection()
    compiled = compiled_from(source)
    first, second = samples.npu_operators(compiled)
    (hidden,) = set(first.outputs) & set(second.inputs)
    first.outputs, second.inputs = ([i for i in side if i != hidden] for side in (first.outputs, second.inputs))
    assert verdict_on(source, compiled)[0] == markeb.Verdict.WRONG
    compiled.description = "Another compiler"
    assert verdict_on(source, compiled)[0] == markeb.Verdict.EXACT


def test_markebs_own_archives_are_held_to_the_stricter_rules():
    b = Builder()
    source = b.finish(b.conv(b.input(samples.SHAPE), 8)).to_bytes()
    archive = zipfile.ZipFile(io.BytesIO(markeb.compile(source, "ethos-u55-128").artifact("model.npz")))

    def verdict_with_a_first_block_dependency(comment):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as changed:
            changed.comment = comment
            for name in archive.namelist():
                entry = archive.read(name)
                changed.writestr(name, entry.replace(b"\x2f\1\0\0", b"\x2f\1\1\0") if "cmd" in name else entry)
        return markeb.verify(source, content.getvalue()).verdict

    assert verdict_with_a_first_block_dependency(archive.comment) == markeb.Verdict.WRONG
    assert verdict_with_a_first_block_dependency(b"") == markeb.Verdict.EXACT


def test_a_cpu_operator_over_its_own_input_is_a_hazard():
    source = skip_connection()
    compiled = compiled_from(source)
    op, offsets = find(compiled, "L2_NORMALIZATION"), samples.memory_plan(compiled)
    offsets[op.outputs[0]] = offsets[op.inputs[0]] + 16
    verdict, report = verdict_on(source, compiled)
    assert verdict == markeb.Verdict.WRONG and "over its input" in report


def test_made_up_indices_are_in_range():
    b = Builder()
    rows = b.input((7, 16))
    indices = b.input((20,), "int32")
    picked = b.add_operator("GATHER", [rows, indices], b.tensor((20, 16), "int8", [0], rows), schema.GatherOptionsT())
    source = b.finish(picked).to_bytes()
    for npu in ("ethos-u55-128", "ethos-u85-256"):
        assert markeb.verify(source, markeb.compile(source, npu), litert=False).exact


def test_made_up_inputs_that_the_source_refuses_are_no_finding():
    b = Builder()
    scores = b.input((8, 5))
    indices = b.add_operator("ARG_MAX", [scores, b.integers(1)], b.tensor((8,), "int32", [0]), schema.ArgMaxOptionsT(2))
    table = b.input((3, 16))
    source = b.finish(b.gather(table, indices, 0)).to_bytes()
    assert markeb.verify(source, markeb.compile(source, "ethos-u85-256"), litert=False).exact  # It takes a few.

    beyond = b.add_operator("ADD", [indices, b.integers([3])], b.tensor((8,), "int32", [0]), schema.AddOptionsT())
    source = b.finish(b.gather(table, beyond, 0)).to_bytes()
    verification = markeb.verify(source, markeb.compile(source, "ethos-u85-256"), litert=False)
    assert verification.verdict == markeb.Verdict.UNCHECKED and "give real inputs" in verification.report["message"]


def test_velas_separate_regions(vela):
    b = Builder(5)
    x, y = b.input((1, 3, 3, 5)), b.input((1, 3, 3, 5))
    source = b.finish(b.binary("SUB", y, b.depthwise(x)), b.conv(y, 3)).to_bytes()
    path = vela(source, "--accelerator-config", "ethos-u55-128", "--cop-format", "COP2", "--separate-io-regions")
    verification = markeb.verify(source, path, litert=False)
    assert verification.exact, verification.report


def test_a_vendors_file_that_finishes_a_tensor_in_a_later_operator(shared):
    source, compiled = shared / "models" / "yolov8n_192_int8.tflite", shared / "compiled" / "yolov8n_192_u55_64.tflite"
    verification = markeb.verify(source, compiled, litert=False, max_runs=6)
    assert verification.exact, verification.report
