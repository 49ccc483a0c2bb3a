"""A file that is no valid model gets a quick error that names the cause, and leaves no output."""

import contextlib
import io
import os
import random
import resource
import subprocess
import sys
import zipfile

import markeb
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.harness import paths
from tests.harness.builder import Builder
from tests.harness.graph import Graph, Operator, Tensor, pack
from tests.model_files import refused, runtimes, samples
from tests.model_files.samples import find

REFUSALS = (markeb.InvalidModelError, markeb.LimitExceededError, markeb.UnsupportedError)


def within_limits():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.fixture
def refusal(cli, tmp_path):
    def refuse(content):
        path = tmp_path / "model.tflite"
        path.write_bytes(content)
        process = cli(path, "--output-dir", tmp_path / "out", status=None, preexec_fn=within_limits)
        assert process.returncode > 0, f"exit {process.returncode}\n{process.stdout}\n{process.stderr}"
        assert not list(tmp_path.glob("out/*"))
        return process.stderr

    return refuse


def zip_archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("config.json", "{}")
    return content.getvalue()


FOREIGN = {
    "empty": b"",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "HTML": b"\n\n<!DOCTYPE html>\n<html lang='en'><head></head></html>",
    "zip": zip_archive(),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(100),
    "ONNX": b"\x08\x07\x12\x07pytorch\x1a\x031.9:\xff\x01",
    "text": b"just some words\n",
    "TFL3": bytes(range(128, 256)),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_file_is_named(refusal, kind):
    assert kind in refusal(FOREIGN[kind])


def test_a_truncated_file():
    content = pack(samples.network())
    for size in [3, *range(8, len(content) - 16, 37)]:
        with pytest.raises(markeb.InvalidModelError, match="truncated"):
            markeb.compile(content[:size])


def operand(model, kind, slot):
    return model.subgraphs[0].tensors[find(model, kind).inputs[slot]]


def result(model, kind):
    return model.subgraphs[0].tensors[find(model, kind).outputs[0]]


def change(select, **fields):
    return lambda model: vars(select(model)).update(fields)


def in_operator(kind, **fields):
    return change(lambda model: find(model, kind), **fields)


def in_options(kind, **fields):
    return change(lambda model: find(model, kind).builtinOptions, **fields)


def in_operand(kind, slot, **fields):
    return change(lambda model: operand(model, kind, slot), **fields)


def in_result(kind, **fields):
    return change(lambda model: result(model, kind), **fields)


def in_subgraph(**fields):
    return change(lambda model: model.subgraphs[0], **fields)


def with_values(kind, slot, values):
    def damage(model):
        tensor = operand(model, kind, slot)
        tensor.shape, tensor.quantization = np.shape(values), None
        model.buffers[tensor.buffer].data = np.array(values, np.int32).ravel().view(np.uint8)

    return damage


def rewire(kind, side, other):
    """Makes the first input or output of `kind` the output of `other`."""

    def damage(model):
        op = find(model, kind)
        setattr(op, side, [find(model, other).outputs[0], *getattr(op, side)[1:]])

    return damage


def in_buffer(**fields):
    return change(lambda model: model.buffers[operand(model, "CONV_2D", 1).buffer], **fields)


def in_scales(**fields):
    return change(lambda model: operand(model, "CONV_2D", 1).quantization, **fields)


def in_model(**fields):
    return change(lambda model: model, **fields)


DAMAGE = [
    (in_model(version=7), "schema version 7"),
    (in_model(subgraphs=[]), "no subgraph"),
    (in_model(operatorCodes=[]), "operator code index 0 is out of range"),
    (in_subgraph(inputs=[999]), "tensor index 999"),
    (in_subgraph(outputs=[-1]), "tensor index -1"),
    (in_subgraph(inputs=[]), "no operator writes"),
    (in_subgraph(outputs=[]), "has no outputs"),
    (in_subgraph(operators=[]), "written by no operator"),
    (in_operator("ADD", inputs=[0, 999]), "input 1 has tensor index 999"),
    (in_operator("ADD", inputs=[0, -7]), "input 1 has tensor index -7"),
    (in_operator("ADD", inputs=[0, -1]), "input 1 is left out"),
    (in_operator("ADD", inputs=[0]), "it has 1 inputs"),
    (in_operator("ADD", outputs=[999]), "output 0 has tensor index 999"),
    (in_operator("ADD", outputs=[0]), "no operator writes"),
    (in_operator("ADD", opcodeIndex=99), "operator code index 99"),
    (in_operator("CONV_2D", builtinOptions=None, builtinOptionsType=0), "options are missing"),
    (in_operator("MAX_POOL_2D", builtinOptionsType=11), "options are"),
    (rewire("CONV_2D", "inputs", "ADD"), "cycle"),
    (rewire("ADD", "inputs", "ADD"), "cycle"),
    (rewire("ADD", "outputs", "CONV_2D"), "no operator writes"),
    (rewire("ADD", "inputs", "PAD"), "do not broadcast"),
    (in_options("CONV_2D", strideH=0), "stride_h is 0"),
    (in_options("DEPTHWISE_CONV_2D", dilationWFactor=-1), "dilation_w is -1"),
    (in_options("CONV_2D", dilationHFactor=2**31 - 1), "does not fit"),
    (in_options("CONV_2D", padding=5), "padding is 5"),
    (in_options("ADD", fusedActivationFunction=77), "activation is 77"),
    (in_options("MAX_POOL_2D", filterWidth=0), "filter_width is 0"),
    (in_options("CONCATENATION", axis=4), "axis 4 is out of range"),
    (in_operand("CONV_2D", 1, buffer=999), "buffer index 999"),
    (in_operand("CONV_2D", 1, buffer=0), "has no data"),
    (in_operand("CONV_2D", 1, shape=[8, 3, 4, 3]), "do not match"),
    (in_buffer(data=np.zeros(100, np.uint8)), "buffer has 100 bytes"),
    (in_buffer(data=None, offset=1 << 40, size=288), "past the end of the file"),
    (in_scales(scale=[1.0] * 3, zeroPoint=[0] * 3), "3 scales"),
    (in_scales(quantizedDimension=9), "quantized_dimension is 9"),
    (with_values("CONV_2D", 2, [0] * 7), "bias has 7 values for 8"),
    (with_values("PAD", 1, [[0, 0], [-1, 1], [1, 1], [0, 0]]), "paddings"),
    (with_values("PAD", 1, [[0, 0], [2**31 - 1] * 2, [2**31 - 1] * 2, [0, 0]]), "too large"),
    (with_values("RESHAPE", 1, [1, 13]), "cannot reshape"),
    (with_values("TRANSPOSE", 1, [0, 1, 1, 3]), "not a permutation"),
    (with_values("STRIDED_SLICE", 3, [1, 0, 1, 1]), "cannot be 0"),
    (with_values("MEAN", 1, [-5]), "axis -5 is out of range"),
    (in_result("ADD", shape=[1, -8, 8, 8]), "cannot be negative"),
    (in_result("ADD", shape=[2**31 - 1] * 4), "too large"),
    (in_result("ADD", shape=[1] * 9), "rank is 9"),
    (in_operand("PAD", 0, shape=[1, 1 << 15, 1 << 15, 4]), "too large"),
]


@pytest.mark.parametrize(("damage", "cause"), DAMAGE, ids=[cause for _, cause in DAMAGE])
def test_wrong_content(refusal, damage, cause):
    model = samples.network()
    damage(model)
    assert cause in (message := refusal(pack(model)))
    assert_the_run_times_fail_too(model, message)


# Both run-times run these, and agree on a result that the file does not describe.
RUBBISH = {
    "has no outputs": "there is no result",
    "activation is 77": "they leave the activation out",
    "options are missing": "SOFTMAX gets a beta of 0, and ignores its input",
    "weights [2, 4] do not match its input [1, 5]": "they drop the fifth input",
}


def assert_the_run_times_fail_too(model, message):
    content, inputs = pack(model), runtimes.inputs_for(model)
    answer = runtimes.in_litert(content, inputs)
    if answer is not None and answer == runtimes.in_micro(content, inputs):
        assert any(cause in message for cause in RUBBISH), f"both run it, and markeb says: {message}"


def test_the_run_times_agree_on_the_undamaged_models():
    for model in (samples.network(), samples.branches(), samples.loop(), refused.relu(), refused.svdf()):
        content, inputs = pack(model), runtimes.inputs_for(model)
        assert runtimes.in_litert(content, inputs) == runtimes.in_micro(content, inputs) is not None


@pytest.mark.parametrize(("model", "cause"), refused.CASES, ids=[cause for _, cause in refused.CASES])
def test_a_broken_rule_is_refused_and_the_run_times_fail_too(model, cause):
    with pytest.raises(REFUSALS, match=cause) as error:
        markeb.compile(pack(model))
    assert_the_run_times_fail_too(model, str(error.value))


def test_wrong_calls(refusal):
    model = samples.branches()
    find(model, "IF").builtinOptions.elseSubgraphIndex = 3
    assert "subgraph index 3 is out of range" in refusal(pack(model))

    model = samples.loop()
    find(model, "WHILE").builtinOptions.bodySubgraphIndex = 1
    assert "has 2 inputs and 1 outputs" in refusal(pack(model))
    find(model, "WHILE").builtinOptions.bodySubgraphIndex = 0
    assert "cycle" in refusal(pack(model))


def test_a_tensor_with_a_long_name_that_is_written_very_often(refusal):
    model = refused.relu()
    model.subgraphs[0].tensors[1].name = "y" * (1 << 20)
    model.subgraphs[0].operators *= 100
    assert "too often" in refusal(pack(model))


def test_too_many_operators(refusal):
    class Repeated(schema.OperatorT):
        offset = None

        def Pack(self, builder):
            self.offset = self.offset or super().Pack(builder)
            return self.offset

    model = samples.network()
    model.subgraphs[0].operators = [Repeated(inputs=[0], outputs=[1])] * 100_001
    assert "100001 operators; the limit is 100000" in refusal(pack(model))


def chain_of(kind, count, shape):
    tensors = [Tensor(shape, np.dtype("int8"), (0.1 + i % 2 / 100,), (0,)) for i in range(count + 1)]
    operators = [Operator(kind, [a, a], [b], schema.AddOptionsT()) for a, b in zip(tensors, tensors[1:], strict=False)]
    return Graph(operators, tensors[:1], tensors[-1:])


def test_a_tiny_file_that_declares_enormous_tensors(refusal):
    graph = chain_of("ADD", 40, (1, 4096, 4096, 16))
    graph.outputs = [op.outputs[0] for op in graph.operators]
    assert "the limit is 256 MiB" in refusal(graph.to_bytes())
    with pytest.raises(markeb.LimitExceededError):
        markeb.Runner(graph.to_bytes())


def test_ten_thousand_operators_on_a_small_stack(tmp_path):
    path = tmp_path / "deep.tflite"
    path.write_bytes(chain_of("ADD", 10_000, (1, 2, 2, 16)).to_bytes())
    script = """
import sys, threading, markeb
def work():
    program = markeb.compile(sys.argv[1])
    print(program.cpu_operator_count, markeb.verify(sys.argv[1], program, litert=False, max_runs=6).exact)
threading.stack_size(512 << 10)
threading.Thread(target=work).start()
"""
    environment = {**os.environ, "PYTHONPATH": str(paths.PYTHON_PACKAGE)}
    process = subprocess.run([sys.executable, "-c", script, path], env=environment, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "0 True\n"), process.stderr


def mutated(content, rng):
    """A few bytes or words replaced. Most of a small file is tables, so most changes hit one."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(content) // 4) * 4
        if rng.random() < 0.4:
            content[at + rng.randrange(4)] = rng.randrange(256)
        else:
            word = rng.choice([0, 1, 2, 3, 4, 7, 16, 255, -1, -2, 1 << 16, 2**31 - 1, -(2**31), 0x7FC00000])
            content[at : at + 4] = word.to_bytes(4, "little", signed=True)
    return bytes(content)


@pytest.mark.parametrize("sample", [samples.network, samples.branches, samples.resource_variable])
def test_a_mutated_model_is_refused_or_compiled_right(sample, long):
    content = pack(sample())
    compiled = 0
    for seed in range(3000 if long else 120):
        damaged = mutated(content, random.Random(seed))
        try:
            program = markeb.compile(damaged)
        except REFUSALS:
            continue
        compiled += 1
        with contextlib.suppress(*REFUSALS):
            verification = markeb.verify(damaged, program, litert=False, max_runs=6)
            assert verification.verdict != markeb.Verdict.WRONG, f"seed {seed}: {verification.report}"
    assert compiled > 10


def test_a_mutated_compiled_model_gets_a_verdict_or_an_error(long):
    b = Builder(3)
    source = b.finish(b.conv(b.l2_normalise(b.depthwise(b.input(samples.SHAPE))), 4)).to_bytes()
    content = markeb.compile(source).tflite
    outcomes = set()
    for seed in range(5000 if long else 200):
        try:
            outcomes.add(markeb.verify(source, mutated(content, random.Random(seed)), litert=False, max_runs=6).verdict)
        except REFUSALS:
            outcomes.add(None)
    assert outcomes >= {None, markeb.Verdict.EXACT, markeb.Verdict.WRONG}


def test_an_empty_axis_in_any_tensor_is_refused_or_compiled_right(long):
    compiled = 0
    models = [samples.network(), samples.branches(), samples.loop(), samples.resource_variable(), refused.lstm()]
    for model in models:
        tensors = [tensor for subgraph in model.subgraphs for tensor in subgraph.tensors]
        places = [(tensor, axis) for tensor in tensors for axis in range(len(tensor.shape))]
        for tensor, axis in places[:: 1 if long else 5]:
            shape, tensor.shape = tensor.shape, [0 if i == axis else size for i, size in enumerate(tensor.shape)]
            content, tensor.shape = pack(model), shape
            with contextlib.suppress(*REFUSALS):
                verification = markeb.verify(content, markeb.compile(content), litert=False, max_runs=6)
                assert verification.verdict != markeb.Verdict.WRONG, f"{tensor.name} {axis}: {verification.report}"
                compiled += 1
    assert compiled > 10
