"""An image that arrives in bands: input-rows."""

import io

import markeb
import numpy as np
import pytest

from tests.benchmark import product
from tests.harness import checking
from tests.harness.builder import Builder
from tests.harness.random_graphs import random_graph
from tests.product import common


def two_readers():
    b = Builder(1)
    x = b.input((1, 40, 16, 16))
    return b.finish(b.binary("ADD", b.conv(x, 16, (3, 3), (2, 2)), b.pool("MAX_POOL_2D", x)))


def with_a_tall_window():
    b = Builder(2)
    return b.finish(b.conv(b.input((1, 30, 9, 1), "int16"), 8, (7, 3), dilation=(2, 1)))


def with_rows_unread():
    b = Builder(3)
    return b.finish(
        b.conv(b.conv(b.slice(b.input((1, 48, 8, 4)), [0, 9, 0, 0], [1, 20, 8, 4]), 32, (3, 3)), 16, (3, 3))
    )


def with_a_second_input():
    b = Builder(4)
    gain, image = b.input((1, 1, 1, 8)), b.input((1, 24, 12, 3))
    return b.finish(b.binary("MUL", b.conv(image, 8, (3, 3)), gain))


@pytest.mark.parametrize(
    "make", [common.camera, two_readers, with_a_tall_window, with_rows_unread, with_a_second_input]
)
@pytest.mark.parametrize(
    ("npu", "mode", "options"),
    [
        ("ethos-u55-32", "Shared_Sram", {"input_rows": 1, "optimise": "Size"}),
        ("ethos-u55-128", "Shared_Sram", {"input_rows": 8, "cpu_tensor_alignment": 64}),
        ("ethos-u65-512", "Dedicated_Sram", {"input_rows": 5, "optimise": "Size", "resident_weights": True}),
        ("ethos-u85-256", "Sram_Only", {"input_rows": 3, "optimise": "Size"}),
    ],
)
def test_bands_give_the_whole_images_result(make, npu, mode, options):
    checking.assert_exact(make(), **checking.memory_settings(npu, mode), **options)


def test_generated_graphs_are_exact_in_bands_or_refused(long):
    exact = 0
    for number in range(1500 if long else 120):
        graph, npu = random_graph(number), checking.NPUS[number % len(checking.NPUS)]
        options = {"input_rows": 1 + number % 4, "optimise": "Size", "separate_io_regions": number % 3 == 0}
        try:
            program = markeb.compile(graph.to_bytes(), npu, memory_mode="Shared_Sram", **options)
            verification = markeb.verify(graph.to_bytes(), program, max_runs=2)
        except markeb.UnsupportedError:
            continue
        assert verification.verdict != markeb.Verdict.WRONG, f"{number}: {verification.report['message']}"
        exact += checking.outputs_agree(verification.report)
    assert exact >= 20


@pytest.mark.parametrize("goal", ["Size", "Performance"])
@pytest.mark.parametrize("make", [common.camera, two_readers])
def test_the_image_never_exists_whole(make, goal):
    report = markeb.compile(make().to_bytes(), "ethos-u55-128", input_rows=4, optimise=goal).report
    image, bands = report["inputs"][0], report["bands"]
    held = [buffer["size_bytes"] for buffer in report["plan"]["buffers"] if buffer["name"] == image["name"]]

    assert held and max(held) < image["size_bytes"]
    assert bands["count"] == len(report["segments"]) == -(-image["shape"][1] // 4)
    assert bands["longest_cycles"] == max(segment["cycles"] for segment in report["segments"])
    assert (image["offset"] % 16, bands["size_bytes"]) == (0, 4 * np.prod(image["shape"][2:]))


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_the_npu_reads_each_band_from_the_cameras_own_buffer(cli, tmp_path, npu):
    graph = common.camera()
    flags = ["--input-rows=8", "--separate-io-regions", "--emit=bare", "--memory-mode=Shared_Sram"]
    summary = cli(common.save(graph, tmp_path / "net.tflite"), "--accelerator-config", npu, *flags, cwd=tmp_path).stdout
    given, expected = common.reference_runs(graph, 2)

    assert common.run_firmware(tmp_path, "camera_main.c", tmp_path / "output" / "net_bare.c", given) == expected
    assert "5 of 8 rows (504 bytes); the longest takes" in summary
    assert "NET_INPUT0_OFFSET" not in (tmp_path / "output" / "net_bare.h").read_text()
    cli("verify", "net.tflite", "output/net_vela.npz", cwd=tmp_path)


def test_no_reader_of_velas_archives_takes_a_banded_one_for_its_own():
    program = markeb.compile(common.camera().to_bytes(), input_rows=8)
    assert "cmd_data" not in np.load(io.BytesIO(program.artifact("model.npz")))
    with pytest.raises(markeb.UnsupportedError, match="use bare output"):
        program.artifact("model.tflite")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("bands", [3, 8, 504], "no part of an input"),
        ("bands", [0, 8, 1 << 40], "no part of an input"),
        ("bands", [0, 1, 63], "no 'job_5_cmd_data'"),
        ("resident", [1, 1 << 30, 16], "outside their region"),
        ("resident", [7, 0, 16], "outside their region"),
    ],
)
def test_an_archive_with_damaged_jobs_is_refused(key, value, message):
    program = markeb.compile(common.camera().to_bytes(), input_rows=8, resident_weights=True)
    archive = np.load(io.BytesIO(program.artifact("model.npz")))
    damaged = io.BytesIO()
    np.savez(
        damaged, **{**{name: archive[name] for name in archive if "quantization" not in name}, key: np.array(value)}
    )
    with pytest.raises(markeb.InvalidModelError, match=message):
        markeb.Model(damaged.getvalue())


def read_again_at_the_end():
    b = Builder(1)
    x = b.input((1, 16, 16, 8))
    return b.finish(b.binary("MUL", x, b.reduce("MEAN", x, [1, 2], keep_dims=True)))


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (common.camera, {"input_rows": 37}, "only 37 rows; give at most 36"),
        (common.camera, {"keep_inputs": True}, "cannot be kept; separate-io-regions"),
        (common.dense, {}, "no image"),
        (common.across_the_cpu, {}, "wholly on the NPU: 1 operator stays"),
        (common.with_float_edges, {}, "--integer-io"),
        (read_again_at_the_end, {}, "holds all of the image"),
    ],
)
def test_a_refusal_says_what_is_nearest(make, options, message):
    with pytest.raises(markeb.UnsupportedError, match=message):
        markeb.compile(make().to_bytes(), **{"input_rows": 4, **options})


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize(
    ("model", "most_bytes", "most_slowdown"),
    [("mobilenet_v2_224_int8", 100_000, 1.6), ("swift_yolo_int8", 60_000, 1.6), ("mlperf_vww_int8", 16_128, 1.61)],
)
def test_real_models_stay_under_their_ceilings(model, most_bytes, most_slowdown):
    whole, banded = product.whole_and_banded(model)
    assert banded["memory"]["total_sram_bytes"] <= most_bytes
    assert banded["estimate"]["cycles"] <= most_slowdown * whole["estimate"]["cycles"]
