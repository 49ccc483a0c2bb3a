"""What the compile says of TFLite Micro's kernels, against the real package."""

import copy
import re

import markeb
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.exactness.operator_examples import example
from tests.harness import networks
from tests.harness.builder import Builder
from tests.harness.graph import Graph, Operator, kind_of, pack, read_graph, unpack
from tests.harness.oracle import Oracle
from tests.model_files import micro_cases
from tests.model_files.micro_cases import changed, data, operator
from tests.model_files.micro_verdicts import refusals

NPU = "ethos-u55-128"
BUILTINS = sorted(name for name in vars(schema.BuiltinOperator) if name.isupper() and name != "CUSTOM")
SIGNAL = """Dct Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction FilterBankSquareRoot
    Framer Irfft OverlapAdd PCAN Rfft Stacker Window""".split()
CUSTOM = ["BasicClassifier", "CIRCULAR_BUFFER", "TFLM_DECODE", *(f"Signal{name}" for name in SIGNAL)]
QUICK_MODELS = {"blazeface_int8", "micro_refuses_cpu_operator", "mlperf_resnet8_float", "movenet_lightning_int8"}


def said(program, start="TFLite Micro refuses"):
    return [warning for warning in program.report["warnings"] if warning.startswith(start)]


def left_on_the_cpu(content, kind):
    return markeb.compile(content, npu=NPU, **({"ignore_ops": kind} if kind.isupper() else {}))


def test_each_verdict_is_the_real_packages(long):
    trials, ours = {}, {}
    for kind in micro_cases.KINDS:
        for name, (content, values) in micro_cases.cases(kind, every=1 if long else 11).items():
            program = left_on_the_cpu(content, kind)
            trials[kind, name], ours[kind, name] = (program.tflite, values), said(program, "TFLite Micro refuses op")

    theirs = dict(zip(trials, refusals(trials.values()), strict=True))

    wrong = [f"{case}: {ours[case] or theirs[case]}" for case in trials if bool(ours[case]) != bool(theirs[case])]
    assert not wrong, "\n".join(wrong)
    assert 300 < sum(map(bool, ours.values())) < len(ours) - 300


def _hybrid_lstm():
    op = operator("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32")
    weights = {"dtype": np.dtype("int8"), "data": np.ones((4, 4), "int8"), "scales": (0.1,), "zero_points": (0,)}
    return changed(op, "inputs", range(1, 9), **weights)


def _dequantize_per_channel():
    per_channel = {"scales": (0.1, 0.2, 0.3, 0.4), "zero_points": (0,) * 4, "axis": 3}
    return changed(operator("DEQUANTIZE", "int8"), "inputs", [0], **per_channel)


def _transpose_conv_with_int32_bias():
    bias = np.array([300, 0, -900, 0], "int32")
    return changed(operator("TRANSPOSE_CONV", "int16"), "inputs", [3], dtype=bias.dtype, data=bias)


@pytest.mark.parametrize("make", [_hybrid_lstm, _dequantize_per_channel, _transpose_conv_with_int32_bias])
def test_a_kernel_that_runs_and_gives_rubbish_is_named(make):
    op = make()
    content, values = micro_cases.model(op)
    assert len(said(left_on_the_cpu(content, op.kind), "TFLite Micro refuses or misreads operator 0")) == 1

    graph, _ = read_graph(unpack(content))
    right = Oracle(graph, litert_kinds=[op.kind]).run(values)[graph.outputs[0]]
    assert refusals([(content, values)]) == [None]
    assert refusals([(content, values, right)]) == ["exit 2: "]


def test_one_sentence_for_each_kind_names_the_first_refused_operator_and_the_remedy():
    b = Builder()
    x = b.conv(b.conv(b.input((1, 4, 4, 4), "uint8"), 4), 4)
    taken = b.cast(b.input((4,), "float32"), "uint32")
    real = b.cast(x, "float32")
    hybrid = b.add_operator(
        "FULLY_CONNECTED",
        [real, b.constant(np.ones((2, 4)), "int8"), None],
        b.tensor((16, 2), "float32", [0]),
        schema.FullyConnectedOptionsT(),
    )
    graph = b.finish(taken, hybrid, b.cast(hybrid, "int64"))

    cast, weights = said(markeb.compile(graph.to_bytes(), npu=NPU))

    assert re.match(r"TFLite Micro refuses operator 3 \(CAST .*not uint8; convert the model with int8", cast)
    assert re.match(r"TFLite Micro refuses operator 4 \(FULLY_CONNECTED .*int8 weights; quantise the activ", weights)


def _alone(model, subgraph, op):
    """A file with only this operator and its tensors, and values for its inputs."""
    op = copy.copy(op)
    sides = {side: [] if (found := getattr(op, side)) is None else list(found) for side in ("inputs", "outputs")}
    sides["intermediates"] = [] if op.intermediates is None else list(op.intermediates)
    used = sorted({index for indices in sides.values() for index in indices} - {-1})
    for side, indices in sides.items():
        setattr(op, side, [used.index(index) if index >= 0 else -1 for index in indices] or None)
    tensors, buffers = [copy.copy(subgraph.tensors[index]) for index in used], [schema.BufferT()]
    for tensor in tensors:
        buffers.append(model.buffers[tensor.buffer])
        tensor.buffer = len(buffers) - 1
    fed = [i for i in dict.fromkeys(op.inputs) if i >= 0 and buffers[i + 1].data is None and not tensors[i].isVariable]
    codes, op.opcodeIndex = [model.operatorCodes[op.opcodeIndex]], 0
    alone = schema.ModelT(3, codes, [schema.SubGraphT(tensors, fed, op.outputs, [op])], buffers=buffers)
    graph, _ = read_graph(alone)
    # Indices must be in range, and RSQRT's data above its zero point.
    fills = [127 if t.dtype.itemsize < 4 else t.dtype.kind == "f" for t in graph.inputs]
    return pack(alone), [np.full(t.shape, fill, t.dtype) for t, fill in zip(graph.inputs, fills, strict=True)]


def test_the_real_package_runs_each_band_of_an_operator():
    model = unpack(markeb.compile(networks.make("float_island").to_bytes(), npu=NPU, optimise="Size").tflite)
    on_cpu = [op for op in model.subgraphs[0].operators if kind_of(model, op) != "CUSTOM"]
    assert sum(kind_of(model, op) == "DIV" for op in on_cpu) > 1
    assert not any(refusals([_alone(model, model.subgraphs[0], op) for op in on_cpu]))


# These need other subgraphs or operators.
_NOT_ALONE = {"IF", "WHILE", "CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}


def test_the_real_models_get_the_real_packages_verdicts(shared, long):
    files = [*shared.glob("models/*.tflite"), *shared.glob("wild/*.tflite")]
    files += [shared / "faults/micro_refuses_cpu_operator.tflite"]
    trials, kinds, ours = [], [], set()
    for path in sorted(files):
        if not long and path.stem not in QUICK_MODELS:
            continue
        program = markeb.compile(path.read_bytes(), npu=NPU, optimise="Size")
        ours |= {(path.stem, re.search(r"operator \d+ \((\w+)", sentence)[1]) for sentence in said(program)}
        missing = " ".join(said(program, "TFLite Micro has no kernel")).replace(",", " ").split()
        model = unpack(program.tflite)
        for subgraph in model.subgraphs:
            for op in subgraph.operators or ():
                kind = (model.operatorCodes[op.opcodeIndex].customCode or b"").decode() or kind_of(model, op)
                if kind not in {"ethos-u", *_NOT_ALONE, *missing}:
                    trials.append(_alone(model, subgraph, op))
                    kinds.append((path.stem, kind))

    theirs = {kind: refusal for kind, refusal in zip(kinds, refusals(trials), strict=True) if refusal}

    assert ours == set(theirs), theirs
    assert {("movenet_lightning_int8", "FLOOR_DIV"), ("micro_refuses_cpu_operator", "FULLY_CONNECTED")} <= ours


def _any_model_of(kind):
    """One that markeb can read. Which operands it has does not matter to the resolver."""
    if kind in micro_cases.KINDS:
        return micro_cases.model(operator(kind, "float32"))[0]
    if kind in ("REDUCE_ANY", "SCATTER_ND", "SELECT", "TILE"):
        return example(kind, "float32").to_bytes()
    x, y = data("float32", (4,)), data("float32", (4,))
    op = Operator(kind, [x] * (2 if kind in ("ATAN2", "BITWISE_XOR", "POW", "RIGHT_SHIFT") else 1), [y])
    if kind == "REDUCE_PROD":
        op = Operator(kind, [x, Builder.integers([0])], [y])
    elif kind == "RANGE":
        op = Operator(kind, [x := data("float32", ()), x, x], [y])
    elif kind in CUSTOM:
        op.kind, op.custom = "CUSTOM", (kind, None)
    return Graph([op], [x], [y]).to_bytes()


def test_the_kinds_without_a_kernel_are_the_real_packages():
    files = {kind: _any_model_of(kind) for kind in BUILTINS + CUSTOM if kind not in ("CALL_ONCE", "IF", "WHILE")}

    ours = {kind for kind, file in files.items() if said(markeb.compile(file, npu=NPU), "TFLite Micro has no kernel")}

    texts = refusals((file, []) for file in files.values())
    assert ours == {kind for kind, text in zip(files, texts, strict=True) if "Failed to get registration" in str(text)}
    assert {"GELU", "TILE", "SignalDct"} <= ours
