"""Choosing a signature, in the library, in Python and on the command line."""

import json

import markeb
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

from tests.harness.builder import Builder
from tests.harness.graph import Tensor, pack, unpack
from tests.model_files import samples

SETTINGS = {"litert": False, "fully_connected_rounding": "litert"}


def signed(*keys, graphs):
    model = samples.merged(*graphs)
    model.signatureDefs = []
    for index, (key, subgraph) in enumerate(zip(keys, model.subgraphs, strict=True)):
        ends = (("in", subgraph.inputs), ("out", subgraph.outputs))
        sides = [[schema.TensorMapT(f"{role}{i}", t) for i, t in enumerate(tensors)] for role, tensors in ends]
        model.signatureDefs.append(schema.SignatureDefT(*sides, signatureKey=key, subgraphIndex=index))
        for tensor in subgraph.tensors:
            tensor.type = schema.TensorType.RESOURCE if tensor.type == schema.TensorType.UINT32 else tensor.type
    return pack(model)


def two_networks(seed=2):
    a, b = Builder(1), Builder(seed)
    first = a.finish(a.conv(a.input((1, 4, 4, 2)), 3))
    x, y = (b.input((1, 6), quantisation=samples.QUANTISATION) for _ in range(2))
    second = b.finish(b.quantize(b.fully_connected(b.binary("ADD", x, y), 5), quantisation=samples.QUANTISATION))
    return signed("encode", "décode", graphs=[first, second])


def in_litert(content):
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF)


X, Y = np.random.default_rng(0).integers(-128, 128, (2, 1, 6), np.int8)


def test_a_signature_runs_in_the_source_and_in_the_compiled_model():
    source = two_networks()
    expected = in_litert(source).get_signature_runner("décode")(in0=X, in1=Y)["out0"]
    assert [tensor.shape for tensor in markeb.Model(source).signature("décode").inputs] == [(1, 6), (1, 6)]
    for model in (source, markeb.compile(source, fully_connected_rounding="litert")):
        np.testing.assert_array_equal(markeb.run(model, [X, Y], signature="décode", **SETTINGS)[0], expected)
        with pytest.raises(markeb.InvalidArgumentError, match="no signature 'decode'; it has 'encode', 'décode'"):
            markeb.Runner(model, signature="decode")
    with pytest.raises(markeb.InvalidArgumentError, match="it has none"):
        markeb.Model(pack(samples.network())).signature("serving_default")


def test_verify_gives_the_inputs_to_the_signature():
    program = markeb.compile(two_networks())
    assert markeb.verify(two_networks(), program, [X, Y], signature="décode", max_runs=32).exact
    report = markeb.verify(two_networks(3), program, [X, Y], signature="décode", max_runs=1).report
    assert (report["verdict"], report["runs"]) == ("wrong", 1)


def test_signatures_share_their_variables_in_one_runner():
    def start(seed):
        b = Builder(seed)
        options = schema.VarHandleOptionsT(container="", sharedName="state")
        handle = b.add_operator("VAR_HANDLE", [], Tensor((), np.dtype("uint32")), options)
        return b, b.input((1, 6), quantisation=samples.QUANTISATION), handle

    b, x, state = start(1)
    old = b.add_operator("READ_VARIABLE", [state], b.tensor((1, 6), "int8", b.samples[x], x))
    total = b.binary("ADD", x, old, quantisation=samples.QUANTISATION)
    b.add_operator("ASSIGN_VARIABLE", [state, total], [])
    step = b.finish(total)
    b, x, state = start(2)
    b.add_operator("ASSIGN_VARIABLE", [state, b.reverse(x, 1)], [])
    source = signed("step", "init", graphs=[step, b.finish(b.unary("RELU", x))])

    interpreter = in_litert(source)
    calls = [("init", X), ("step", Y), ("step", X), ("init", Y), ("step", Y)]
    expected = [interpreter.get_signature_runner(key)(in0=value)["out0"].tolist() for key, value in calls]
    for model in (source, markeb.compile(source)):
        runner, actual = markeb.Runner(model, litert=False), []
        for key, value in calls:
            runner.select(key)
            actual.append(runner.run(value)[0].tolist())
        assert actual == expected


def test_the_command_line(cli, tmp_path):
    source = two_networks()
    (tmp_path / "source.tflite").write_bytes(source)
    (tmp_path / "m.tflite").write_bytes(markeb.compile(source).tflite)
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    inputs = ["--input=x.npy", "--input=y.npy"]
    cli("run", "m.tflite", "--signature=décode", *inputs, "--output=z.npy", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "z.npy"), markeb.run(source, [X, Y], signature="décode")[0])
    cli("verify", "source.tflite", "m.tflite", "--signature=décode", *inputs, "--max-runs=32", cwd=tmp_path)
    assert "'encode', 'décode'" in cli("run", "m.tflite", "--signature=x", *inputs, cwd=tmp_path, status=2).stderr

    rows = [line.split() for line in cli("inspect", "m.tflite", cwd=tmp_path).stdout.splitlines()]
    assert ["décode", "input", "int8", "[1,6]", "in1"] in rows
    listed = json.loads(cli("inspect", "m.tflite", "--json", cwd=tmp_path).stdout)["signatures"]
    summary = [(each["key"], each["subgraph"], len(each["inputs"])) for each in listed]
    assert summary == [("encode", 0, 1), ("décode", 1, 2)]


def test_verify_compares_the_signatures_themselves():
    source = two_networks()
    compiled = markeb.compile(source, fully_connected_rounding="litert").tflite

    def verdict_after(change):
        model = unpack(compiled)
        change(model.signatureDefs)
        return markeb.verify(source, pack(model), **SETTINGS).report["verdict"]

    def swap_keys(signatures):
        first, second = signatures
        first.signatureKey, second.signatureKey = second.signatureKey, first.signatureKey

    def swap_names(signatures):
        first, second = signatures[1].inputs
        first.name, second.name = second.name, first.name

    assert verdict_after(len) == "exact"
    assert verdict_after(swap_keys) == verdict_after(swap_names) == "wrong"
    assert verdict_after(list.pop) == "unchecked"
