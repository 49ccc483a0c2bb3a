"""The simulator reproduces the reference on streams that markeb did not write. All other trust in it rests on this."""

import re
import zlib

import markeb
import numpy as np
import pytest

from tests.harness import checking, paths, random_graphs
from tests.harness.graph import kind_of, pack, read_graph, unpack
from tests.harness.hazards import logged_hazards
from tests.harness.oracle import random_inputs, run_file

VENDOR_FILES = sorted(
    str(path.relative_to(paths.SHARED / "compiled")) for path in (paths.SHARED / "compiled").rglob("*.tflite")
) or ["all"]

# Between them: every NPU, int8, uint8 and int16, cascades, both softmaxes, tables, resizing, chains and products.
SAMPLE = [
    ("models/mlperf_kws_int8", "ethos-u55-32", "Performance"),
    ("models/kws_ds_cnn_s_int16", "ethos-u55-64", "Performance"),
    ("models/mlperf_resnet8_int8", "ethos-u55-128", "Size"),
    ("cases/resize_bilinear_modes", "ethos-u55-256", "Size"),
    ("cases/tconv_in_cascade", "ethos-u65-256", "Size"),
    ("models/mlperf_vww_int8", "ethos-u65-512", "Performance"),
    ("models/kws_ds_cnn_s_int16", "ethos-u85-128", "Size"),
    ("cases/conv_large_stride", "ethos-u85-256", "Size"),
    ("cases/matmul_attention", "ethos-u85-512", "Performance"),
    ("cases/resize_bilinear_modes", "ethos-u85-1024", "Performance"),
    ("models/mlperf_resnet8_int8", "ethos-u85-2048", "Performance"),
]

# Where Vela 5.2.0's own output is wrong, by the NPUs that it is wrong for. docs/verification.md has the causes.
VELA_IS_WRONG = {
    "concat_after_bilinear_resize": "u55",
    "concat_after_depth_multiplier": "u55 u85",
    "gtcrn_micro_int16": "u55 u85",
    "int16_sum_and_softmax": "u55 u85",
    "pad_after_reduce_max": "u55",
    "reshape_after_mirror_pad": "u55 u85",
    "slice_into_depth_multiplier": "u55 u85",
    "slice_into_reduce_max": "u55",
    "slice_into_transpose_conv": "u55",
    "slice_step2_focus": "u55 u85",
    "slice_step2_into_softmax": "u55",
    "ssd_mobilenet_v1_uint8": "u55 u85",
    "state_streaming_buffer": "u55",
    "wakeword_okay_nabu_int8": "u85",
}

# Vela is wrong for some shapes or scales of these, so they are anchored by the real models and the cases alone.
UNRELIABLE_LAYERS = {
    *("mirror_pad", "transpose", "conv", "depthwise", "transpose_conv", "average_pool_2d", "sum", "reduce_max"),
    *("reduce_min", "mul", "neg", "leaky_relu", "prelu", "arg_max", "divide", "softmax", "relu", "fully_connected"),
    *("logic", "select", "look_up_rows"),  # Vela stops with an error on these.
}


def fault_of(source, compiled):
    """None if `compiled` has no hazard and gives what the real interpreters make of `source`."""
    model = unpack(source)
    graph, _ = read_graph(model)
    rng = np.random.default_rng(1)
    # A trained network gives much the same answer for any noise, so one input is smooth.
    inferences = [random_inputs(graph, rng, smooth) for smooth in (True, False)]
    try:
        with logged_hazards() as hazards:
            runner = markeb.Runner(compiled)
            results = [runner.run(inputs) for inputs in inferences]
    except markeb.Error as error:
        return str(error)
    differences = [
        checking.difference(actual, values[index])
        for outputs, values in zip(results, run_file(source, inferences), strict=True)
        for actual, index in zip(outputs, model.subgraphs[0].outputs, strict=True)
    ]
    return "\n".join(filter(None, hazards + differences)) or None


def with_inner_outputs(content):
    """The model with the results of three of its convolutions as further outputs."""
    model = unpack(content)
    subgraph = model.subgraphs[0]
    inner = [op.outputs[0] for op in subgraph.operators if kind_of(model, op).endswith("CONV_2D")]
    chosen = [index for index in inner[:: len(inner) // 3 + 1] if index not in subgraph.outputs]
    subgraph.outputs = [*subgraph.outputs, *chosen]
    return pack(model)


def vela_fault(vela, source, npu, goal, *flags):
    return fault_of(source, vela(source, "--accelerator-config", npu, "--optimise", goal, *flags).read_bytes())


@pytest.mark.parametrize(("stream", "vectors"), [("u55_128", "u55"), ("u55_256", "u55"), ("u85_256", "u85")])
def test_the_bytes_that_a_vendor_expects_on_its_board(shared, stream, vectors):
    folder = shared / "compiled"
    [output] = markeb.run(folder / f"kws_cnn_s_{stream}.tflite", folder / f"kws_cnn_s_{vectors}_input.bin")
    assert output.tobytes() == (folder / f"kws_cnn_s_{vectors}_output.bin").read_bytes()


@pytest.mark.parametrize("name", VENDOR_FILES)
def test_vendor_file(shared, name):
    compiled = (shared / "compiled" / name).read_bytes()
    source = shared / "models" / (re.fullmatch(r"(?:.*/)?(.*)_u\d\d_\d+\.tflite", name)[1] + "_int8.tflite")
    if not source.exists():
        # Without a source there is no right answer, but there can still be a hazard.
        inputs = [np.zeros(tensor.shape, tensor.dtype) for tensor in markeb.Model(compiled).inputs]
        with logged_hazards() as hazards:
            markeb.run(compiled, inputs)
        assert not hazards
        return
    fault = fault_of(source.read_bytes(), compiled)
    if name.startswith("face_landmark"):
        # It computes PRELU as a maximum, although some slopes are above 1.
        assert "differ" in fault and "stream byte" not in fault
    else:
        assert fault is None


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_vela_on_the_demo_network(vela, npu):
    assert vela_fault(vela, with_inner_outputs(paths.DEMO.read_bytes()), npu, "Size") is None


@pytest.mark.parametrize(("name", "npu", "goal"), SAMPLE)
def test_vela_on_a_sample(shared, vela, name, npu, goal):
    assert vela_fault(vela, with_inner_outputs((shared / f"{name}.tflite").read_bytes()), npu, goal) is None


@pytest.mark.long
@pytest.mark.parametrize("family", ["u55", "u85"])
@pytest.mark.parametrize(
    "name", [f"{kind}/{name}" for kind in ("models", "cases") for name in paths.shared_models(kind)]
)
def test_vela_on_every_shared_model(shared, vela, name, family):
    npu, system = {
        "u55": ("ethos-u55-128", "Ethos_U55_High_End_Embedded"),
        "u85": ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid"),
    }[family]
    flags = ["--config", "Arm/vela.ini", "--system-config", system, "--memory-mode", "Shared_Sram"]
    fault = vela_fault(vela, (shared / f"{name}.tflite").read_bytes(), npu, "Size", *flags)
    assert (fault is not None) == (family in VELA_IS_WRONG.get(name.split("/")[1], "")), fault


@pytest.mark.long
@pytest.mark.parametrize("layer", sorted(random_graphs.LAYERS.keys() - UNRELIABLE_LAYERS))
def test_vela_on_one_operator(vela, layer):
    seed = zlib.crc32(layer.encode())
    source = random_graphs.chain([layer], seed).to_bytes()
    for npus in (checking.U55_NPUS, checking.U85_NPUS):
        assert vela_fault(vela, source, npus[seed % len(npus)], "Performance") is None


def rewrite_commands(compiled, code, parameter):
    """The file with another parameter in each command `code` of its first stream."""
    start = compiled.index(b"COP1") + 32
    length = int.from_bytes(compiled[start - 2 : start], "little")
    words = np.frombuffer(compiled, "<u4", length, start).copy()
    at = 0
    while at < length:
        if words[at] & 0xFFFF == code:
            words[at] = code | parameter << 16
        at += 2 if words[at] & 0x4000 else 1
    return compiled[:start] + words.tobytes() + compiled[start + words.nbytes :]


@pytest.mark.parametrize(
    ("code", "parameter", "hazard"),
    [(0x011, 1, "missing wait"), (0x12F, 3, "block dependency"), (0x12D, 20, "bad SHRAM layout")],
)
def test_a_stream_that_only_looks_right_is_rejected(vela, code, parameter, hazard):
    """None of these changes what running the operations one after another computes."""
    source = with_inner_outputs(paths.DEMO.read_bytes())
    compiled = vela(source, "--accelerator-config", "ethos-u55-128", "--optimise", "Size").read_bytes()
    fault = fault_of(source, rewrite_commands(compiled, code, parameter))
    assert hazard in fault and "differ" not in fault
