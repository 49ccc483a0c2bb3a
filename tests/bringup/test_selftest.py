"""`--emit selftest` and `--conservative`."""

import re
import subprocess

import markeb
import numpy as np
import pytest

from tests.bringup.common import (
    BOARD,
    CACHES,
    FAMILIES,
    FIRMWARE,
    ORDERING,
    PASSED,
    SETUP,
    WRAP_DRIVER,
    emulate,
    four_layers,
)
from tests.harness import paths
from tests.harness.builder import Builder
from tests.product import common as models
from tests.product.common import C_FLAGS, LINK_MARKEB, execute, save

U55, U65, U85 = FAMILIES
ONE_KERNEL_EACH = ("--disable-cascading", "--disable-overlap", "--disable-buffering")
KERNEL = r"OP_(?:CONV|DEPTHWISE|POOL|ELEMENTWISE)"


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize(
    ("fault", "cause", "layer", "words"),
    [
        ("none", PASSED, -1, "passed"),
        ("cache", CACHES, 0, "likely cause is caches"),
        ("race", ORDERING, 2, "compile with --conservative"),
        ("dead", SETUP, 2, "in layer 2, CONV_2D"),
        ("weights", SETUP, -1, "not what markeb wrote"),
        ("tcm", SETUP, -1, "reaches no TCM"),
        ("work_in_tcm", CACHES, -1, "work memory that the NPU can read"),
    ],
)
def test_broken_firmware_is_given_its_cause_and_its_layer(npu, fault, cause, layer, words, scenarios):
    result = emulate(scenarios(npu, *ONE_KERNEL_EACH), npu, "--quiet", "--", "self_test", fault)
    assert result.returncode == cause and words in result.stdout and f"layer={layer}\n" in result.stdout
    assert ("markeb: fault" in result.stderr) == ("tcm" in fault)
    assert ("bytes are wrong" in result.stdout) == (fault in ("cache", "race", "dead", "work_in_tcm"))


@pytest.mark.parametrize("npu", FAMILIES)
def test_conservative_code_is_right_on_an_npu_that_races(npu, scenarios):
    assert emulate(scenarios(npu, "--conservative"), npu, "--", "self_test", "race").returncode == PASSED


def build_on_host(folder, kind):
    """Gives a function that runs the self-test, under the sanitizers."""
    flags = [*C_FLAGS, "-fsanitize=address,undefined", "-fno-sanitize-recover=all", f"-I{paths.ROOT / 'include'}"]
    flags += [f"-I{place}" for place in (FIRMWARE, BOARD / "driver", folder)]
    execute("cc", "-std=c11", *flags, "-c", FIRMWARE / "faulty_npu.c", FIRMWARE / "host_npu.c", cwd=folder)
    if kind == "bare":
        execute("cc", "-std=c99", *flags, "-c", *folder.glob("*.c"), cwd=folder)
        command = ["cc", "-std=c11", FIRMWARE / "host_bare.c"]
    else:
        methods = re.findall(r"resolver\.(\w+)\(\)", (folder / "net_micro.h").read_text())
        resolver = "".join(f"TfLiteStatus {method}();" for method in methods)
        command = [
            "c++",
            "-std=c++17",
            f"-DRESOLVER_METHODS={resolver}",
            FIRMWARE / "host_micro.cc",
            *folder.glob("*.cc"),
        ]
    execute(*command, *flags, *folder.glob("*.o"), WRAP_DRIVER, *LINK_MARKEB, "-o", folder / "test")

    def run(*arguments):
        result = subprocess.run([folder / "test", *map(str, arguments)], capture_output=True, text=True, check=False)
        assert result.stderr == ""
        return result.returncode, result.stdout

    return run


@pytest.mark.parametrize(
    ("network", "npu", "flags"),
    [
        (models.two_in_two_out, U85, ["--separate-io-regions", "--disable-chaining"]),
        (models.with_state, U55, []),
        (models.camera, "ethos-u55-32", ["--input-rows=8", "--input-type=uint8", "--optimise=Size"]),
        (models.dense, U65, ["--resident-weights", "--memory-mode=Dedicated_Sram_384KB"]),
        (models.with_float_edges, U55, ["--integer-io"]),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_each_bare_interface_passes_and_can_be_replayed(network, npu, flags, cli, tmp_path):
    model = save(network(), tmp_path / "net.tflite")
    cli(model, "--accelerator-config", npu, "--output-dir", tmp_path, "--output-format=raw", "--emit=selftest", *flags)
    run = build_on_host(tmp_path, "bare")
    assert run("none", 0)[0] == PASSED
    cause, text = run("once", 1)
    assert cause == ORDERING and "did not repeat" in text

    # Every step before the last kernel of the longest stream must be found right.
    streams = markeb.disassemble(tmp_path / "net_vela.npz").split("OP_STOP")
    longest = re.findall(rf"{KERNEL}|OP_DMA_START", max(streams, key=lambda text: len(re.findall(KERNEL, text))))
    kernels = [number for number, command in enumerate(longest, 1) if command != "OP_DMA_START"]
    cause, text = run("dead", len(kernels) - 1)
    assert cause == SETUP and f"operation {kernels[-1]} of {len(longest)} " in text


@pytest.mark.parametrize(
    ("network", "npu", "flags", "last_kernels_layer"),
    [
        (models.across_the_cpu, U55, [], None),
        (models.with_state, U85, ["--memory-mode=Shared_Sram"], None),
        (models.with_float_edges, U65, ["--memory-mode=Dedicated_Sram_384KB"], None),
        (four_layers, U55, ONE_KERNEL_EACH, 3),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_an_interpreters_fault_is_told_from_the_npus(network, npu, flags, last_kernels_layer, cli, tmp_path):
    cli(
        save(network(), tmp_path / "net.tflite"),
        "--accelerator-config",
        npu,
        "--output-dir",
        tmp_path,
        "--emit=selftest",
        *flags,
    )
    run = build_on_host(tmp_path, "micro")
    assert run("none", 0, -1)[0] == PASSED
    cause, text = run("none", 0, 1)
    assert cause == SETUP and "inference 2, output 0: 1 of" in text and "the NPU is right" in text
    if last_kernels_layer is not None:
        cause, text = run("race", last_kernels_layer, 0)
        assert cause == ORDERING and f"layer {last_kernels_layer}, CONV_2D" in text


def test_results_that_stay_in_the_cache_are_put_down_to_it(cli, tmp_path):
    cli(paths.DEMO, "--name=net", "--output-dir", tmp_path, "--emit=bare,selftest", "--separate-io-regions")
    flags = [*C_FLAGS, "-O2", *(f"-I{place}" for place in (BOARD / "driver", tmp_path))]
    sources = [FIRMWARE / "host_stale_cache.c", FIRMWARE / "host_npu.c", *tmp_path.glob("*.c")]
    execute("cc", *flags, *sources, WRAP_DRIVER, *LINK_MARKEB, "-o", tmp_path / "test")
    assert "whole cache is flushed" in execute(tmp_path / "test", status=CACHES)


def test_a_wrong_chain_is_put_down_to_ordering(cli, tmp_path):
    b = Builder(1)
    x = b.input((1, 16, 16, 16))
    model = save(b.finish(b.binary("ADD", b.conv(x, 16, (3, 3)), x)), tmp_path / "net.tflite")
    cli(model, "--accelerator-config", U85, "--output-dir", tmp_path, "--emit=bare,selftest")
    cause, text = build_on_host(tmp_path, "bare")("chain", 0)
    assert cause == ORDERING and "is a chain" in text


def known_tensors(source):
    data = bytes.fromhex("".join(re.findall(r"0x(\w\w)", source.split("known_data[]")[1].split("};")[0])))
    rows = source.split("static const uint32_t known[")[1].split("};")[0].splitlines()[1:]
    return [[data[int(at) :][: int(size)] for at, size in re.findall(r"{(\d+), (\d+)}", row)] for row in rows]


def test_the_answers_are_the_sources_and_the_inputs_reach_them():
    source = markeb.compile(paths.DEMO, U55).artifact("bare_selftest.c")
    assert source == markeb.compile(paths.DEMO, U55, threads=2).artifact("bare_selftest.c")
    known = known_tensors(source.decode())
    assert len({answer for _, answer in known}) == len(known) == 4
    # A saturated softmax would hide most faults.
    assert all(len(set(answer)) > 2 for _, answer in known)
    for image, answer in known:
        (expected,) = markeb.run(paths.DEMO, [np.frombuffer(image, np.int8).reshape(1, 48, 48, 1)])
        assert expected.tobytes() == answer


def test_what_has_no_self_test_is_refused(cli, tmp_path):
    b = Builder(1)
    on_the_cpu = save(b.finish(b.l2_normalise(b.input((1, 8)))), tmp_path / "net.tflite")
    assert "no self-test" in cli(on_the_cpu, "--emit=selftest", "--output-dir", tmp_path / "out", status=5).stderr
    assert (
        "for one model" in cli("link", paths.DEMO, "--emit=selftest", "--output-dir", tmp_path / "out", status=2).stderr
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize("goal", ["Size", "Performance"])
def test_conservative_streams_have_no_overlap(npu, goal):
    program = markeb.compile(paths.DEMO, npu, optimise=goal, conservative=True)
    text = program.artifact("commands.txt").decode()
    commands = " ".join(re.findall(r"\b(OP_(?!SCALAR)\w+(?: \d+)?)", text))
    assert set(re.findall(r"BLOCKDEP (\d)", text)) == {"0"}
    assert re.fullmatch(
        rf"(?:{KERNEL}(?: \d+)? OP_KERNEL_WAIT 0 |OP_DMA_START(?: 0)? OP_DMA_WAIT 0 )+OP_STOP.*", commands
    )
    assert markeb.verify(paths.DEMO, program).exact
    assert (
        program.report["estimate"]["cycles"]
        > markeb.compile(paths.DEMO, npu, optimise=goal).report["estimate"]["cycles"]
    )
