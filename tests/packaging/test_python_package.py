import ctypes
import os
import signal
import threading

import markeb
import numpy as np
import pytest
from markeb import _abi

from tests.harness import paths
from tests.harness.builder import Builder
from tests.harness.graph import unpack
from tests.harness.hosts import execute
from tests.harness.oracle import run_file
from tests.product.common import two_in_two_out

NPU = "ethos-u55-128"


def reference_output(model, image):
    (values,) = run_file(model, [[image]])
    return values[unpack(model).subgraphs[0].outputs[0]]


@pytest.fixture(scope="module")
def program():
    return markeb.compile(paths.DEMO, NPU, optimise="Size")


@pytest.fixture(scope="module")
def image(program):
    return np.random.default_rng(1).integers(-128, 128, program.inputs[0].shape, dtype=np.int8)


def test_the_structs_are_laid_out_as_in_the_header(tmp_path):
    structs = {
        "bytes": _abi.Bytes,
        "operator_call": _abi.OperatorCall,
        "hooks": _abi.Hooks,
        "error_info": _abi.ErrorInfo,
        "model_info": _abi.ModelInfo,
        "tensor_info": _abi.TensorInfo,
        "program_info": _abi.ProgramInfo,
        "buffer_info": _abi.BufferInfo,
    }
    lines = ["#include <markeb/markeb.h>"]
    for name, struct in structs.items():
        lines.append(f'_Static_assert(sizeof(markeb_{name}) >= {ctypes.sizeof(struct)}, "");')
        for field, _ in struct._fields_:
            lines.append(f'_Static_assert(offsetof(markeb_{name}, {field}) == {getattr(struct, field).offset}, "");')
    (tmp_path / "layout.c").write_text("\n".join(lines))
    execute("cc", "-fsyntax-only", f"-I{paths.ROOT / 'include'}", tmp_path / "layout.c")


def test_a_model_may_be_a_path_bytes_or_an_array(program):
    content = paths.DEMO.read_bytes()
    for source in (
        str(paths.DEMO),
        content,
        bytearray(content),
        np.frombuffer(content, np.uint8),
        markeb.Model(content),
    ):
        assert markeb.compile(source, NPU, optimise="Size").tflite == program.tflite


def test_an_input_may_be_an_array_bytes_or_a_file(program, image, tmp_path):
    np.save(tmp_path / "image.npy", image)
    expected = reference_output(paths.DEMO.read_bytes(), image)
    for source in (image, [image], np.asfortranarray(image), image.tobytes(), tmp_path / "image.npy"):
        (output,) = markeb.run(program, source)
        assert output.dtype == expected.dtype and np.array_equal(output, expected)
    for wrong in (image.astype(np.uint8), image.ravel(), b"short", [image, image]):
        with pytest.raises(markeb.Error):
            markeb.run(program, wrong)


def test_the_layout_is_enough_to_run_the_stream(program, image):
    (source,), (result,) = program.inputs, program.outputs
    arena = bytearray(program.arena_bytes)
    arena[source.offset : source.offset + source.size_bytes] = image.tobytes()
    markeb.simulate(*program.command_streams, [program.artifact("constants.bin"), arena])
    assert arena[result.offset : result.offset + result.size_bytes] == markeb.run(paths.DEMO, image)[0].tobytes()
    assert [buffer.kind for buffer in program.buffers] == [item["kind"] for item in program.report["plan"]["buffers"]]


def test_an_array_may_be_big_endian_or_unsigned_where_the_file_has_no_signs():
    for dtype, given, artifact in (("int16", ">i2", "model.tflite"), ("uint8", "u1", "model.npz")):
        b = Builder()
        model = b.finish(b.conv(b.input((1, 4, 4, 8), dtype), 4)).to_bytes()
        image = np.arange(100, 228).astype(dtype).reshape(1, 4, 4, 8)
        (output,) = markeb.run(markeb.compile(model, NPU).artifact(artifact), image.astype(given))
        assert output.tobytes() == markeb.run(model, image)[0].tobytes()


def test_a_program_that_has_only_a_raw_form_can_be_verified():
    model = two_in_two_out().to_bytes()
    assert markeb.verify(model, markeb.compile(model, NPU, separate_io_regions=True)).exact


def test_verify_tells_a_right_file_from_a_wrong_one(program, image):
    assert markeb.verify(paths.DEMO, program).exact
    stream = program.command_streams[0]
    without_waits = stream.replace(b"\x11\0\0\0\x02\0\0\0", b"\x12\0\x01\0\x02\0\0\0")
    assert without_waits != stream
    damaged = program.tflite.replace(stream, without_waits)
    assert markeb.verify(paths.DEMO, damaged, image).verdict == markeb.Verdict.WRONG


def test_failures_are_exceptions_of_their_own_kinds(tmp_path):
    with pytest.raises(markeb.InvalidModelError, match="HTML"):
        markeb.compile(b"<!DOCTYPE html><html></html>")
    with pytest.raises(markeb.InvalidConfigError, match="'optimize'; the nearest is 'optimise'"):
        markeb.compile(paths.DEMO, optimize="Size")
    with pytest.raises(markeb.InvalidConfigError, match="core_clock"):
        markeb.compile(paths.DEMO, config=b"[System_Config.A]\ncore_clok=1")
    with pytest.raises(markeb.OverBudgetError):
        markeb.compile(paths.DEMO, NPU, config="Arm/vela.ini", arena_cache_size=64)
    with pytest.raises(FileNotFoundError):
        markeb.compile(tmp_path / "absent.tflite")
    with pytest.raises(markeb.Error, match="absent"):
        markeb.main([tmp_path / "absent.tflite"])


def test_a_callback_or_an_interrupt_cancels():
    with pytest.raises(markeb.CancelledError):
        markeb.compile(paths.DEMO, progress=lambda stage, done: True)
    with pytest.raises(ZeroDivisionError):
        markeb.compile(paths.DEMO, progress=lambda stage, done: 1 / 0)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            markeb.compile(paths.DEMO, progress=lambda stage, done: os.kill(os.getpid(), signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, previous)


def test_threads_share_a_model(program):
    model = markeb.Model(paths.DEMO)
    all_inside = threading.Barrier(3, timeout=60)
    results = []

    def work():
        waited = []

        def wait_once(stage, done):
            if not waited:
                waited.append(all_inside.wait())

        results.append(markeb.compile(model, NPU, optimise="Size", progress=wait_once).tflite)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [program.tflite] * 3


def test_litert_runs_what_markeb_has_no_kernel_for():
    b = Builder()
    x = b.unary("COS", b.dequantize(b.conv(b.input((1, 4, 4, 8)), 8)))
    b.operators[-1].kind = "LOG_SOFTMAX"
    model = b.finish(b.conv(b.quantize(x, "int8", (0.02, 100)), 4)).to_bytes()
    program = markeb.compile(model, NPU)
    image = np.arange(128, dtype=np.int8).reshape(1, 4, 4, 8)
    with pytest.raises(markeb.UnsupportedError, match="LOG_SOFTMAX"):
        markeb.run(program, image, litert=False)
    assert np.array_equal(markeb.run(program, image)[0], reference_output(model, image))
    assert markeb.verify(model, program).exact
