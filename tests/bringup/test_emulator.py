"""`markeb emulate`, on firmware that is right and on firmware that is broken on purpose."""

import json
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.bringup.common import BOARD, FAMILIES, FIRMWARE, emulate, emulator_command, four_layers, link_firmware
from tests.harness import paths
from tests.product.common import execute, reference_runs, save

U55 = FAMILIES[0]
TIMED_OUT, UNNOTICED, DRIVER_FAILED = 124, 125, 255


@pytest.mark.parametrize("npu", FAMILIES)
def test_the_example_passes_its_probes_and_classifies(npu, tmp_path):
    execute("cmake", "-S", BOARD, "-B", tmp_path, "-G", "Ninja", f"-DNPU={npu}", f"-DMARKEB_EXECUTABLE={paths.CLI}")
    execute("cmake", "--build", tmp_path, "--parallel", 2)

    probes = emulate(tmp_path / "probes.elf", npu, "--quiet")
    listed = json.loads((paths.ROOT / "examples/probes/probes.json").read_text())
    rows = re.findall(r"^pass +(\d+) +(\d+)  (.*)$", probes.stdout, re.M)
    assert [row for _, _, row in rows] == [probe["row"] for probe in listed if npu[6:9] in probe["families"]]
    assert all(measured == estimated != "0" for measured, estimated, _ in rows)
    assert (probes.returncode, probes.stderr) == (0, "")

    start = time.monotonic()
    demo = emulate(tmp_path / "classify.elf", npu, cwd=paths.DEMO.parent)
    assert time.monotonic() - start < 3
    scores = dict(re.findall(r"^(\w+) +(-?\d+)$", demo.stdout, re.M))
    assert demo.returncode == 0 and max(scores, key=lambda shape: int(scores[shape])) == "triangle"

    other = emulate(tmp_path / "probes.elf", "ethos-u55-32", "--quiet")
    assert other.returncode == other.stdout.count("\nFAIL") == len(rows)


@pytest.mark.parametrize("npu", FAMILIES)
def test_a_job_is_reported_with_the_compilers_estimate(npu, scenarios):
    elf = scenarios(npu)
    cycles = json.loads(elf.with_name("net_report.json").read_text())["estimate"]["cycles"]
    result = emulate(elf, npu, "--json", "--", "plain")
    report = json.loads(result.stdout)
    (job,) = report["jobs"]
    assert (result.returncode, report["ending"], report["exit_status"]) == (0, "exit", 0)
    assert (job["outcome"], job["cycles"], job["problems"]) == ("done", cycles, [])
    assert [region["symbol"] for region in job["regions"]] == ["net_constants", "arena"]
    assert f"{cycles:,}" in emulate(elf, npu, "--", "plain").stderr


def test_instructions_are_counted_exactly(scenarios):
    jobs = json.loads(emulate(scenarios(U55), U55, "--json", "--", "count_instructions").stdout)["jobs"]
    assert np.diff([job["cpu_instructions"] for job in jobs[1:]]).tolist() == [2000, 2000]


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize(
    ("scenario", "kind", "status", "words"),
    [
        ("without_waits", "hazard", UNNOTICED, "needs a DMA_WAIT"),
        ("at_null", "null_base", DRIVER_FAILED, "the base of region 1 is null"),
        ("misaligned", "misaligned_base", DRIVER_FAILED, "no multiple of 16"),
        ("in_tcm", "unreachable", DRIVER_FAILED, "in 'arena_in_tcm': that is in the DTCM"),
        ("in_flash", "unreachable", DRIVER_FAILED, "in the flash, which is read-only"),
        ("over_weights", "overlap", None, "overlaps region 0"),
        ("too_small", "past_symbol", UNNOTICED, "past the end of 'half_arena'"),
        ("with_rubbish", "bad_stream", DRIVER_FAILED, "cannot run on an ethos-u"),
    ],
)
def test_a_fault_is_explained(npu, scenario, kind, status, words, scenarios):
    result = emulate(scenarios(npu), npu, "--json", "--", scenario)
    problems = json.loads(result.stdout)["jobs"][0]["problems"]
    assert problems[0]["kind"] == kind and words in problems[0]["message"] and words in result.stderr
    # Overwritten weights may or may not decode.
    assert result.returncode in ([status] if status else [UNNOTICED, DRIVER_FAILED])


@pytest.mark.parametrize("npu", FAMILIES)
def test_only_a_u55_cannot_write_through_its_second_port(npu, scenarios):
    result = emulate(scenarios(npu), npu, "--", "through_second_port")
    assert (result.returncode, "NPU_REGIONCFG_1" in result.stderr) == (
        (DRIVER_FAILED, True) if npu == U55 else (0, False)
    )


@pytest.mark.parametrize("npu", FAMILIES)
def test_velas_stream_gives_the_references_bytes(npu, tmp_path):
    graph = four_layers()
    flags = ["--accelerator-config", npu, "--output-format=raw", "--config=Arm/vela.ini", "--memory-mode=Shared_Sram"]
    system = {"u55": "Ethos_U55_High_End_Embedded", "u65": "Ethos_U65_High_End", "u85": "Ethos_U85_SYS_DRAM_Mid"}
    model = save(graph, tmp_path / "net.tflite")
    execute("vela", model, "--output-dir", tmp_path, "--system-config", system[npu[6:9]], *flags)
    archive = np.load(next(tmp_path.glob("*.npz")))
    given, expected = reference_runs(graph, 1)
    arena = bytearray(int(archive["scratch_shape"][0]))
    start, end = int(archive["input_offset"][0]), int(archive["output_offset"][0])
    arena[start : start + len(given)] = given
    for name, data in (("payload", archive["cmd_data"]), ("constants", archive["weight_data"]), ("arena", arena)):
        (tmp_path / f"{name}.bin").write_bytes(bytes(data))
    result = emulate(link_firmware(tmp_path / "job.elf", FIRMWARE / "one_job.c"), npu, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "arena.bin").read_bytes()[end : end + len(expected)] == expected


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        (["end_with_status", "42"], 42, ""),
        (["end_with_stated_status"], 3, "Application exit code: 3."),
        (["end_with_mark"], 0, "EXITTHESIM"),
        (["end_with_status_byte"], 4, ""),
        (["ask_for_the_heap"], 6, ""),
        (["exit_after_mark"], 5, "done"),
    ],
)
def test_the_firmwares_status_is_the_commands(arguments, status, shown, scenarios):
    result = emulate(scenarios(U55), U55, "--quiet", "--", *arguments)
    assert result.returncode == status and result.stdout.startswith(shown)
    assert ("gave no exit status" in result.stderr) == (status == 0)


def test_firmware_for_another_npu_gets_a_hint(scenarios):
    result = emulate(scenarios(U55), FAMILIES[2], "--", "plain")
    assert result.returncode == DRIVER_FAILED and f"found an {FAMILIES[2]} and started no job" in result.stderr


def test_semihosting_and_the_uart_reach_the_terminal_and_the_folder(scenarios, tmp_path):
    result = emulate(scenarios(U55), U55, "--", "copy_input_to_file", "a,b.txt", input="hello\n", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "to standard output\n")
    assert (tmp_path / "a,b.txt").read_text() == "hello\n"
    assert emulate(scenarios(U55), U55, "--", "echo_uart", input="banana\n").stdout == "bAnAnA\n"
    result = emulate(scenarios(U55), U55, "--json", "--", "copy_input_to_file", "b.txt", input="\n", cwd=tmp_path)
    assert json.loads(result.stdout)["jobs"] == [] and "to standard output" in result.stderr


def test_every_plain_load_and_store_reaches_the_registers(scenarios):
    result = emulate(scenarios(U55), U55, "--", "use_every_access")
    assert result.stdout.split() == "11 2200 8011 ffff8011 22 80 4 4 84 80 80 1117".split()
    result = emulate(scenarios(U55), U55, "--", "use_vector_access")
    assert result.returncode == 5 and "('use_vector_access')" in result.stderr


@pytest.mark.parametrize(
    ("scenario", "words"),
    [("go_on_after_mark", "the CPU is at 0x1000"), ("without_interrupt", "nothing has cleared its interrupt")],
)
def test_a_timeout_ends_and_explains_a_hang(scenario, words, scenarios):
    result = emulate(scenarios(U55), U55, "--timeout=1.5", "--json", "--", scenario)
    report = json.loads(result.stdout)
    assert (result.returncode, report["ending"], report["exit_status"]) == (TIMED_OUT, "timeout", None)
    assert words in result.stderr and words in report["message"]


def test_a_fault_of_the_cpu_is_named_with_its_place(scenarios):
    result = emulate(scenarios(U55), U55, "--", "fault")
    assert result.returncode == 1 and "('fault'), on an undefined instruction" in result.stderr
    assert emulate(scenarios(U55), U55, "--", "fault", "mark").returncode == UNNOTICED


def test_a_lockup_is_an_error_that_leaves_no_file(scenarios, tmp_path):
    result = emulate(scenarios(U55), U55, "--", "lock_up", cwd=tmp_path)
    assert result.returncode == 1 and "locks up" in result.stderr and not list(tmp_path.iterdir())


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_qemu_has_no_port_and_ends_with_the_command(ending, scenarios):
    command = emulator_command(scenarios(U55), U55, "--timeout=60", "--", "spin")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as process:
        assert process.stdout.readline() == b"spinning\n"
        qemu = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        sockets = set(
            re.findall(r"socket:\[(\d+)]", str([os.readlink(link) for link in Path(f"/proc/{qemu}/fd").iterdir()]))
        )
        # Each is a Unix socket, and has no path.
        unnamed = {line.split()[-1] for line in Path("/proc/net/unix").read_text().splitlines()}
        assert sockets and sockets <= unnamed
        process.send_signal(ending)
        assert process.wait(10) == -ending
    deadline = time.monotonic() + 10
    while is_running(qemu) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not is_running(qemu)


def test_a_missing_qemu_is_named(scenarios, tmp_path):
    result = emulate(scenarios(U55), U55, env={**os.environ, "PATH": str(tmp_path)})
    assert result.returncode == 1 and "cannot start qemu-system-arm" in result.stderr


def patched(content, offset, form, value):
    return content[:offset] + struct.pack(form, value) + content[offset + struct.calcsize(form) :]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda _: paths.DEMO.read_bytes(), "no ELF file"),
        (lambda _: b"", "no ELF file"),
        (lambda _: paths.CLI.read_bytes(), "not for a 32-bit Arm CPU"),
        (lambda elf: elf[:30], "cut short"),
        (lambda elf: elf[: len(elf) // 2], "cut short"),
        (lambda elf: patched(elf, 16, "<H", 1), "an object or a library"),
        (
            lambda elf: elf[:200].replace(struct.pack("<I", 0x10000000), struct.pack("<I", 0x08000000)) + elf[200:],
            "0x08000000",
        ),
        (
            lambda elf: elf[:200].replace(struct.pack("<I", 0x10000000), struct.pack("<I", 0x11000000)) + elf[200:],
            "no vector table",
        ),
    ],
)
def test_a_wrong_file_is_refused(spoil, words, scenarios, tmp_path):
    (tmp_path / "wrong.elf").write_bytes(spoil(scenarios(U55).read_bytes()))
    result = emulate(tmp_path / "wrong.elf", U55)
    assert result.returncode == 3 and "wrong.elf: " in result.stderr and words in result.stderr


@pytest.mark.parametrize("timeout", ["0", "-1", "soon", "nan", "1,5"])
def test_a_bad_timeout_is_refused(timeout, scenarios):
    result = emulate(scenarios(U55), U55, f"--timeout={timeout}")
    assert result.returncode == 2 and "number of seconds" in result.stderr
