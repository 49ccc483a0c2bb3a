"""Inputs and outputs in the form that the firmware wants: integer-io, input-type and keep-inputs."""

import markeb
import numpy as np
import pytest

from tests.harness import graph as graphs
from tests.harness.builder import Builder
from tests.harness.oracle import Oracle, random_inputs
from tests.product import common

NPUS = ["ethos-u55-128", "ethos-u85-256"]
SHARED_SRAM = {"memory_mode": "Shared_Sram"}


def compiled(graph, npu=NPUS[0], **options):
    return markeb.compile(graph.to_bytes(), npu, **SHARED_SRAM, **options)


def reference(graph):
    inputs = random_inputs(graph, np.random.default_rng(3), smooth=True)
    return inputs, Oracle(graph).run(inputs)


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize("bare", [False, True])
def test_integer_edges_are_the_sources_own_integers(npu, bare):
    graph = common.with_float_edges()
    program = compiled(graph, npu, integer_io=True, no_interpreter=bare)
    model = markeb.Model(program.artifact("model.npz" if bare else "model.tflite"))
    first = graph.operators[0].outputs[0]
    last = [op.inputs[0] for op in graph.operators if op.kind == "DEQUANTIZE"]
    _, values = reference(graph)

    assert program.report["operator_counts"] == {"npu": 2, "cpu": 0, "folded": 3}
    for actual, tensor in zip(markeb.run(model, [values[first]]), last, strict=True):
        assert actual.tobytes() == values[tensor].tobytes()
    assert markeb.verify(graph.to_bytes(), model).exact
    assert f"#define MODEL_INPUT0_SCALE ({first.scales[0]:.8e}f)" in program.artifact("bare.h").decode()
    names = [tensor.name for tensor in (*program.inputs, *program.outputs)]
    source = markeb.Model(graph.to_bytes())
    assert names == [tensor.name for tensor in (*source.inputs, *source.outputs)]


def test_the_advice_for_a_float_edge_names_the_option():
    reasons = [op["reason"] for op in compiled(common.with_float_edges()).report["operators"] if op["reason"]]
    assert len(reasons) == 3 and all("--integer-io" in reason for reason in reasons)


def test_an_edge_that_is_more_than_a_conversion_stays_float_with_a_warning():
    b = Builder(1)
    x = b.input((1, 6, 6, 4), "float32")
    wide, narrow = b.quantize(x, "int8", (0.02, 0)), b.quantize(x, "int8", (0.01, 0))
    real = b.dequantize(b.conv(b.binary("ADD", wide, narrow), 4))
    graph = b.finish(real, b.binary("MUL", real, real))
    program = compiled(graph, integer_io=True)

    assert [str(tensor.dtype) for tensor in (*program.inputs, *program.outputs)] == ["float32", "int8", "float32"]
    assert sum("integer-io leaves" in warning for warning in program.report["warnings"]) == 2
    assert markeb.verify(graph.to_bytes(), program).exact


@pytest.mark.parametrize("edge", ["inputs", "outputs"])
def test_verify_goes_by_the_scales_that_the_file_gives(edge):
    graph = common.with_float_edges()
    model = graphs.unpack(compiled(graph, integer_io=True).tflite)
    main = model.subgraphs[0]
    quantisation = main.tensors[getattr(main, edge)[0]].quantization
    quantisation.scale = quantisation.scale * np.float32(1.1)
    assert markeb.verify(graph.to_bytes(), graphs.pack(model)).verdict == markeb.Verdict.WRONG


def test_other_edges_are_wrong_unless_the_file_says_that_they_were_asked_for():
    graph = common.with_float_edges()
    model = graphs.unpack(compiled(graph, integer_io=True).tflite)
    model.metadata = [entry for entry in model.metadata if entry.name != b"markeb"]
    assert "input 0 is float32" in markeb.verify(graph.to_bytes(), graphs.pack(model)).report["message"]


def padded_first():
    b = Builder(2)
    padded = b.pad(b.input((1, 15, 15, 3)), [(0, 0), (1, 1), (1, 1), (0, 0)])
    return b.finish(b.conv(padded, 16, (3, 3), (2, 2), padding="VALID"))


def on_the_cpu_first():
    b = Builder(2)
    return b.finish(b.conv(b.l2_normalise(b.input((1, 5, 5, 8))), 4))


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize(
    ("make", "folds"),
    [
        (common.camera, True),
        (padded_first, True),
        (common.dense, True),
        (common.two_in_two_out, False),
        (on_the_cpu_first, False),
    ],
)
def test_an_int8_model_takes_pixels(npu, make, folds):
    graph = make()
    program = compiled(graph, npu, input_type="uint8")
    inputs, values = reference(graph)

    pixels = [(array.astype(np.int16) + 128).astype(np.uint8) for array in inputs]
    for actual, tensor in zip(markeb.run(program, pixels), graph.outputs, strict=True):
        assert np.array_equal(actual, values[tensor])
    assert program.inputs[0].zero_point == graph.inputs[0].zero_points[0] + 128
    assert markeb.verify(graph.to_bytes(), program).exact
    if folds:
        assert program.report["estimate"]["cycles"] <= compiled(graph, npu).report["estimate"]["cycles"] * 1.01


def test_a_float_model_takes_pixels_only_with_integer_edges():
    graph = common.with_float_edges()
    with pytest.raises(markeb.UnsupportedError, match="is float32; integer-io"):
        compiled(graph, input_type="uint8")
    program = compiled(graph, input_type="uint8", integer_io=True)
    assert program.inputs[0].dtype == np.uint8 and markeb.verify(graph.to_bytes(), program).exact


def test_a_tosa_model_takes_pixels_in_bands(shared):
    source = shared / "tosa" / "mlperf_resnet8_int8_logits.tosa"
    program = markeb.compile(source, NPUS[0], input_type="uint8", input_rows=4)
    assert program.band_bytes == 4 * 32 * 3 and markeb.verify(source, program).exact


def overlaps_an_input(report):
    buffers = [buffer for buffer in report["plan"]["buffers"] if buffer["kind"] != "input"]
    return any(
        max(buffer["offset"], tensor["offset"])
        < min(buffer["offset"] + buffer["size_bytes"], tensor["offset"] + tensor["size_bytes"])
        for buffer in buffers
        for tensor in report["inputs"]
    )


@pytest.mark.parametrize("make", [common.camera, common.two_in_two_out, common.across_the_cpu, common.with_float_edges])
def test_kept_inputs_share_memory_with_nothing(make):
    graph = make()
    assert overlaps_an_input(compiled(graph, optimise="Size").report)
    program = compiled(graph, optimise="Size", keep_inputs=True)
    assert not overlaps_an_input(program.report)
    assert markeb.verify(graph.to_bytes(), program, runtime_habits="null-bases,ignored-offsets").exact


def test_kept_inputs_are_out_of_reach_of_a_last_kernels_temporaries():
    b = Builder(1)
    graph = b.finish(b.reduce("MEAN", b.conv(b.input((1, 8, 8, 4)), 8), [1, 2]))
    report = markeb.inspect(compiled(graph, keep_inputs=True, ignore_ops="MEAN"))
    assert [op["kind"] for op in report["operators"]] == ["ethos-u", "MEAN", "ethos-u"]


def test_verify_holds_a_file_to_its_promise_to_keep_inputs():
    graph = common.camera()
    model = graphs.unpack(compiled(graph, optimise="Size").tflite)
    notes = model.buffers[next(entry.buffer for entry in model.metadata if entry.name == b"markeb")]
    notes.data = np.frombuffer(notes.data.tobytes() + b"inputs=kept\n", np.uint8)
    assert markeb.verify(graph.to_bytes(), graphs.pack(model)).verdict == markeb.Verdict.WRONG


def test_an_inner_tensor_that_is_kept_becomes_an_output():
    graph = common.dense()
    inner = graph.operators[0].outputs[0]
    program = compiled(graph, keep_tensors=f"t{graph.tensors().index(inner)}")
    inputs, values = reference(graph)
    assert np.array_equal(markeb.run(program, inputs)[1], values[inner])
    assert markeb.verify(graph.to_bytes(), program).exact
    with pytest.raises(markeb.InvalidConfigError, match=r"no tensor 'scores'.*input0 \('t0'\), output0"):
        compiled(graph, keep_tensors="scores")


@pytest.mark.parametrize("damage", ["tensor", "scale"])
def test_verify_compares_an_output_that_was_added(damage):
    b = Builder(1)
    x = b.input((1, 16))
    inner = b.fully_connected(x, 16)
    graph = b.finish(b.fully_connected(inner, 16))
    model = graphs.unpack(compiled(graph, keep_tensors=f"t{graph.tensors().index(inner)}").tflite)
    main = model.subgraphs[0]
    if damage == "tensor":
        main.outputs = [main.outputs[0], main.outputs[0]]
    else:
        main.tensors[main.outputs[1]].quantization.scale = np.float32([0.5])
    assert markeb.verify(graph.to_bytes(), graphs.pack(model)).verdict == markeb.Verdict.WRONG


@pytest.mark.parametrize("option", [{"keep_inputs": True}, {"keep_tensors": "input0"}])
def test_a_kept_input_is_never_under_the_output_of_separate_regions(option):
    with pytest.raises(markeb.UnsupportedError, match="Linux delegate"):
        compiled(common.camera(), separate_io_regions=True, **option).artifact("micro.h")
    assert compiled(common.camera(), separate_io_regions=True, cop_format="COP1", **option).artifact("micro.h")


def test_the_camera_fills_one_buffer_while_the_npu_reads_the_other(cli, tmp_path):
    graph = common.camera()
    cli(common.save(graph, tmp_path / "net.tflite"), "--separate-io-regions", "--emit=bare", cwd=tmp_path)
    source = tmp_path / "output" / "net_bare.c"
    given, expected = common.reference_runs(graph, 3)

    assert common.run_firmware(tmp_path, "camera_main.c", source, given) == expected
    assert ",".join(map(hex, b"COP1")) in source.read_text()
