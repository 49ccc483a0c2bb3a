"""What the command line answers, how it fails, and that it loses nothing."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import resource
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.harness import graph as graphs
from tests.harness import paths
from tests.harness.builder import Builder
from tests.product import common
from tests.product.common import compile_report

U55 = "--accelerator-config=ethos-u55-128"


@pytest.fixture
def mixed(tmp_path):
    return common.save(common.across_the_cpu(), tmp_path / "mixed.tflite")


def on_a_terminal(*arguments, **settings):
    """What the command prints on one, with its warnings."""
    ours, theirs = pty.openpty()
    with subprocess.Popen([paths.CLI, *arguments], stdout=theirs, stderr=subprocess.PIPE, **settings) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # How a terminal ends.
            while chunk := os.read(ours, 4096):
                shown += chunk
        warnings = process.stderr.read()
    os.close(ours)
    assert process.returncode == 0
    return shown.decode(), warnings.decode()


def test_the_summary_fits_a_screen_and_names_the_files(cli, tmp_path):
    summary, warnings = on_a_terminal(paths.DEMO, U55, cwd=tmp_path)
    report = compile_report(cli, paths.DEMO, tmp_path / "again", U55)

    lines = summary.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 100 and not warnings
    for figure in (report["memory"]["arena_bytes"], report["memory"]["file_bytes"], report["estimate"]["cycles"]):
        assert f"{figure:,}" in summary
    files = sorted(path.name for path in (tmp_path / "output").iterdir())
    assert files == ["shapes_summary_Ethos_U55_High_End_Embedded.csv", "shapes_vela.tflite"]
    assert all(f"output/{name}" in summary for name in files)
    assert (tmp_path / "output/shapes_vela.tflite").stat().st_size == report["memory"]["file_bytes"]


def test_a_cpu_operator_is_named_with_its_reason_and_can_be_an_error(cli, tmp_path, mixed):
    report = compile_report(cli, mixed, tmp_path)
    assert report["operator_counts"] == {"npu": 2, "cpu": 1, "folded": 0}
    assert [op["placement"] for op in report["operators"]] == ["npu", "cpu", "npu"]
    assert sum(op["cycles"] or 0 for op in report["operators"]) == report["estimate"]["cycles"]
    label = f"operator 1 (L2_NORMALIZATION '{report['operators'][1]['name']}')"
    summary = " ".join(cli(mixed, cwd=tmp_path).stdout.split())
    assert f"{label}: {report['operators'][1]['reason']}" in summary and "2 of 3 on the NPU" in summary

    for flag in ("--require-npu", "--output-format=raw", "--emit=bare"):
        assert label in cli(mixed, flag, "--output-dir", tmp_path / "none", status=5).stderr
    assert not (tmp_path / "none").exists()


def test_a_float_model_gets_a_loud_warning(cli, tmp_path):
    b = Builder()
    x = b.input((1, 64), "float32")
    model = common.save(b.finish(b.binary("ADD", x, x)), tmp_path / "float.tflite")
    warning = cli(model, "--quiet", cwd=tmp_path)
    assert "NOTHING" in warning.stderr and "Quantise it" in warning.stderr and not warning.stdout
    assert "smallest needs 512" in cli(model, "--arena-cache-size=100", cwd=tmp_path, status=4).stderr


def test_the_peak_lists_what_is_alive_there(cli, tmp_path):
    b = Builder()
    wide = b.conv(b.input((1, 16, 16, 16)), 64)
    model = common.save(b.finish(b.conv(b.conv(wide, 32, (3, 3)), 16)), tmp_path / "net.tflite")
    flags = ["--disable-cascading", "--disable-overlap", "--disable-buffering"]
    report = compile_report(cli, model, tmp_path, *flags)

    plan, names = report["plan"], [op["name"] for op in report["operators"]]
    alive = [plan["buffers"][index] for index in plan["peak"]["buffers"]]
    assert plan["peak"]["operator"] == 1
    assert [(buffer["name"], buffer["size_bytes"]) for buffer in alive] == [(names[0], 16384), (names[1], 8192)]
    assert re.search(
        rf"16,384 .* {names[0]}\n.* 8,192 .* {names[1]}\n", cli(model, *flags, "--show-peak", cwd=tmp_path).stdout
    )


def only_micro_is_over(report):
    return ["TFLite Micro needs an arena" in warning for warning in report["warnings"]] == [True]


def test_a_budget_binds_and_its_error_gives_a_size_that_works(cli, tmp_path):
    failure = json.loads(cli(paths.DEMO, U55, "--arena-cache-size=1KB", "--json", cwd=tmp_path, status=4).stdout)
    assert failure["kind"] == "over_budget" and not (tmp_path / "output").exists()

    allowed = compile_report(cli, paths.DEMO, tmp_path, U55, "--arena-cache-size=1KB", "--allow-over-budget")
    smallest = allowed["memory"]["sram_bytes"]
    assert allowed["warnings"] and str(smallest) in failure["message"].replace(",", "")
    for goal in ("Size", "Performance"):
        report = compile_report(cli, paths.DEMO, tmp_path, U55, "--optimise", goal, "--arena-cache-size", smallest)
        assert report["memory"]["sram_bytes"] == smallest and only_micro_is_over(report)


def test_the_ini_files_size_is_only_a_ceiling_under_size(cli, tmp_path):
    flags = ["--accelerator-config=ethos-u65-256", "--memory-mode=Dedicated_Sram_256KB"]
    small, fast = (
        compile_report(cli, paths.DEMO, tmp_path, *flags, "--optimise", goal) for goal in ("Size", "Performance")
    )
    assert small["memory"]["fast_bytes"] < fast["memory"]["fast_bytes"] <= 256 * 1024


def test_the_ini_files_size_binds_as_the_flag_does(cli, tmp_path):
    def flags(size):
        (tmp_path / "board.ini").write_text(f"[Memory_Mode.Board]\ninherit=Shared_Sram\narena_cache_size={size}\n")
        return ["--config", tmp_path / "board.ini"]

    point = compile_report(cli, paths.DEMO, tmp_path)["plan"]["front"][1]["sram_bytes"]
    report = compile_report(cli, paths.DEMO, tmp_path, *flags(point))
    assert report["memory"]["sram_bytes"] == point and only_micro_is_over(report)
    knee = compile_report(cli, paths.DEMO, tmp_path, "--optimise=Size")["memory"]["sram_bytes"]
    assert compile_report(cli, paths.DEMO, tmp_path, "--optimise=Size", *flags(knee))["memory"]["sram_bytes"] == knee
    assert "arena_cache_size" in cli(paths.DEMO, "--optimise=Size", *flags(100), cwd=tmp_path, status=4).stderr

    b = Builder()
    x = b.input((1, 64), "float32")
    on_the_cpu = common.save(b.finish(b.binary("ADD", x, x)), tmp_path / "float.tflite")
    assert "smallest needs 512" in cli(on_the_cpu, *flags(100), cwd=tmp_path, status=4).stderr


def test_a_parent_may_be_in_a_later_file_and_a_sections_name_stays_text(cli, tmp_path):
    (tmp_path / "child.ini").write_text("[Memory_Mode.A\x1b[2J]\ninherit=Memory_Mode.Parent\n")
    (tmp_path / "parent.ini").write_text("[Memory_Mode.Parent]\ninherit=Sram_Only\n")
    files = ["--config=child.ini", "--config=parent.ini"]
    assert ", A\ufffd[2J)" in cli(paths.DEMO, *files, "--memory-mode=A\x1b[2J", cwd=tmp_path).stdout
    for command in ("compile", "compare", "inspect"):
        assert "child.ini:2: inherit names" in cli(command, paths.DEMO, files[0], cwd=tmp_path, status=2).stderr


def test_an_ini_file_that_is_not_utf_8_is_told_how_to_save_it(cli, tmp_path):
    text = "; Gr\u00f6\u00dfe\r\n[Memory_Mode.Board]\r\ninherit=Sram_Only\r\n"
    for encoding in ("utf-8", "utf-8-sig", "latin-1"):
        (tmp_path / "board.ini").write_bytes(text.encode(encoding))
        process = cli(paths.DEMO, "--config=board.ini", cwd=tmp_path)
        assert ", Board)" in process.stdout and not process.stderr
    (tmp_path / "board.ini").write_bytes(text.encode("utf-16"))
    assert "save the file as UTF-8" in cli(paths.DEMO, "--config=board.ini", cwd=tmp_path, status=2).stderr


def test_a_default_that_binds_the_firmware_and_a_system_for_another_npu_get_warnings(cli, tmp_path):
    def warnings(*flags):
        return compile_report(cli, paths.DEMO, tmp_path, "--accelerator-config=ethos-u85-256", *flags)["warnings"]

    (default,) = warnings()
    assert "Dedicated_Sram_384KB" in default and "arena in DRAM" in default
    assert warnings("--memory-mode=Dedicated_Sram_384KB") == []
    (mismatch,) = warnings("--memory-mode=Shared_Sram", "--system-config=Ethos_U55_High_End_Embedded")
    assert "describes a U55 system" in mismatch


def test_compare_warns_once_and_fails_as_a_compile_would(cli, tmp_path):
    (tmp_path / "board.ini").write_text("[flake8]\n[Memory_Mode.Board]\ninherit=Shared_Sram\n")
    assert cli("compare", paths.DEMO, U55, "--config=board.ini", cwd=tmp_path).stderr.count("is skipped") == 1
    assert "budget" in cli("compare", paths.DEMO, U55, "--arena-cache-size=1,2", status=4).stderr
    assert "did you mean" in cli("compare", paths.DEMO, U55, "--memory-mode=Shared", "--quiet", status=2).stderr


def test_verify_says_what_it_did_not_check(cli):
    process = cli("verify", paths.DEMO, paths.DEMO, U55, "--runs=1")
    assert process.stderr == "markeb: note: --accelerator-config has no effect on this command\n"
    assert "nothing ran on the NPU" in " ".join(process.stdout.split())


def test_compare_gives_what_each_compile_would(cli, tmp_path):
    flags = [
        "--accelerator-config=ethos-u55-32,ethos-u65-256",
        "--memory-mode=Shared_Sram",
        "--arena-cache-size=1KB,20KB",
    ]
    rows = json.loads(cli("compare", paths.DEMO, *flags, "--json", cwd=tmp_path).stdout)["rows"]
    table = cli("compare", paths.DEMO, *flags, cwd=tmp_path).stdout.splitlines()
    assert not list(tmp_path.iterdir())

    assert [row["error"] and row["error"]["kind"] for row in rows] == ["over_budget", None] * 2
    for row, line in list(zip(rows, table[1:], strict=True))[1::2]:
        alone = compile_report(cli, paths.DEMO, tmp_path, *(f"--{k}={v}" for k, v in row["options"].items() if v))
        assert (row["memory"], row["estimate"]) == (alone["memory"], alone["estimate"])
        assert f" {row['estimate']['cycles']:,} " in line
    assert len(cli("compare", paths.DEMO).stdout.splitlines()) == 1 + 11 * 2


@pytest.mark.parametrize("npu", ["ethos-u55-64", "ethos-u65-512", "ethos-u85-256"])
def test_inspect_reads_back_what_the_compile_reported(cli, tmp_path, mixed, npu):
    made = compile_report(cli, mixed, tmp_path, "--accelerator-config", npu)
    read = json.loads(cli("inspect", made["files"][0], "--memory-mode", made["target"]["memory_mode"], "--json").stdout)
    for key in ("target", "memory", "tflite_micro", "estimate", "inputs", "outputs", "segments"):
        assert read[key] == made[key], key
    text = cli("inspect", made["files"][0], "--disassemble").stdout
    assert text.count("# Stream") == 2 and "OP_CONV" in text and "1 L2_NORMALIZATION" in text
    assert "already compiled" in cli(made["files"][0], cwd=tmp_path, status=3).stderr


def test_inspect_reads_the_vendors_files(cli, shared):
    for path in sorted((shared / "compiled").glob("*.tflite")):
        report = json.loads(cli("inspect", path, "--json").stdout)
        assert report["target"]["npu"] == "ethos-" + "-".join(path.stem.split("_")[-2:])
        assert report["estimate"]["cycles"] > 0 and report["memory"]["arena_bytes"] > 0
        assert report["operator_counts"]["cpu"] == len(graphs.cpu_operators(path.read_bytes()))


@pytest.mark.parametrize("flags", [[], ["--output-format=raw"], ["--output-format=raw", "--separate-io-regions"]])
def test_run_takes_and_writes_raw_and_npy_files(cli, tmp_path, flags):
    graph = common.two_in_two_out()
    model = common.save(graph, tmp_path / "net.tflite")
    compiled = compile_report(cli, model, tmp_path, *flags)["files"][0]
    given, expected = common.reference_runs(graph, 1)
    split = graph.inputs[0].size
    np.save(tmp_path / "x.npy", np.frombuffer(given[:split], np.int8).reshape(9, 7, 3))
    (tmp_path / "y.bin").write_bytes(given[split:])
    inputs, outputs = ["--input=x.npy", "--input=y.bin"], ["--output=a.npy", "--output=b.bin"]

    cli("run", compiled, *inputs, *outputs, cwd=tmp_path)
    assert np.load(tmp_path / "a.npy").tobytes() + (tmp_path / "b.bin").read_bytes() == expected
    assert cli("verify", model, compiled, *inputs, cwd=tmp_path).stdout.startswith("exact")

    np.save(tmp_path / "x.npy", np.zeros((3, 9, 7), np.int8))
    assert "but the array is int8 [3, 9, 7]" in cli("run", compiled, *inputs, *outputs, cwd=tmp_path, status=2).stderr
    assert "2 inputs" in cli("run", compiled, inputs[1], *outputs, cwd=tmp_path, status=2).stderr


def test_verify_tells_wrong_from_unchecked(cli, tmp_path, mixed):
    compiled = compile_report(cli, mixed, tmp_path)["files"][0]
    other = common.across_the_cpu()
    other.operators[2].inputs[1].data = -other.operators[2].inputs[1].data
    report = json.loads(
        cli("verify", common.save(other, tmp_path / "other.tflite"), compiled, "--json", status=1).stdout
    )
    assert report["verdict"] == "wrong" and report["difference"]["differing_elements"] > 0
    for arguments in (
        [mixed, tmp_path / "absent"],
        [compiled, mixed],
        [mixed, __file__],
        [mixed],
        [mixed, compiled, "--what"],
    ):
        cli("verify", *arguments, status=2)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "expected a model"),
        ([paths.DEMO, "--optimize=Size"], 2, "the nearest is --optimise"),
        ([paths.DEMO, "--optimise"], 2, "needs a value"),
        ([paths.DEMO, "--accelerator-config="], 2, "needs a value"),
        ([paths.DEMO, "--arena-cache-size", ""], 2, "needs a value"),
        (["verfy", paths.DEMO], 2, "a command comes first"),
        ([paths.DEMO, "--optimise=Fast"], 2, "not one of Performance, Size"),
        ([paths.DEMO, "--disable"], 2, "could be"),
        ([paths.DEMO, "--arena-cache-size=-1"], 2, "not a size"),
        ([paths.DEMO, "--cpu-tensor-alignment=24"], 2, "power of two"),
        ([paths.DEMO, "--ignore-ops=CONV2D"], 2, "not a TFLite operator"),
        ([paths.DEMO, '--linker-section=a"b'], 2, "not a section name"),
        ([paths.DEMO, "--emit=pdf"], 2, "not one of"),
        ([paths.DEMO, "--memory-mode=Shared"], 2, "Shared_Sram"),
        ([paths.DEMO, "--input=x"], 2, "another command"),
        ([paths.DEMO, "--config=absent.ini"], 1, "cannot read 'absent.ini'"),
        (["absent.tflite"], 1, "cannot read 'absent.tflite'"),
        (["."], 1, "cannot read '.'"),
        ([__file__], 3, "test_command_line.py: "),
    ],
)
def test_a_failure_has_its_exit_code_its_cause_and_no_output(cli, tmp_path, arguments, status, message):
    process = cli(*arguments, cwd=tmp_path, status=status)
    assert message in process.stderr and not process.stdout and not list(tmp_path.iterdir())


def test_a_users_file_wins_over_the_built_in_name_and_cannot_name_another_folder(cli, tmp_path):
    (tmp_path / "Arm").mkdir()
    (tmp_path / "Arm/vela.ini").write_text("[System_Config.a/../b]\ninherit=System_Config.Ethos_U55_Deep_Embedded\n")
    report = json.loads(cli(paths.DEMO, "--config=Arm/vela.ini", "--json", cwd=tmp_path).stdout)
    assert report["target"]["clock_hz"] == 200e6 and report["files"][1] == "output/shapes_summary_a_.._b.csv"


def test_a_full_disk_leaves_the_earlier_outputs_whole(cli, tmp_path):
    def snapshot():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    arguments = [paths.DEMO, "--output-dir", tmp_path, "--emit=micro"]
    cli(*arguments)
    before = snapshot()
    # The model fits, and its C array does not.
    limit = 2 * len(before["shapes_vela.tflite"])
    process = cli(
        *arguments, U55, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert "cannot write" in process.stderr and snapshot() == before


def test_an_input_is_never_overwritten(cli, tmp_path):
    original = paths.DEMO.read_bytes()
    (tmp_path / "net_vela.tflite").write_bytes(original)
    (tmp_path / "net.tflite").symlink_to("net_vela.tflite")
    (tmp_path / "x.bin").write_bytes(bytes(48 * 48))
    assert "one of the inputs" in cli("net.tflite", "--output-dir=.", cwd=tmp_path, status=1).stderr
    cli("run", "net.tflite", "--input=x.bin", "--output=./x.bin", cwd=tmp_path, status=1)
    assert (tmp_path / "net_vela.tflite").read_bytes() == original and (tmp_path / "x.bin").stat().st_size == 48 * 48


def test_an_output_goes_through_a_link_and_never_over_another(cli, tmp_path):
    model = common.save(graph := common.two_in_two_out(), tmp_path / "net.tflite")
    given, expected = common.reference_runs(graph, 1)
    (tmp_path / "x").write_bytes(given[: graph.inputs[0].size])
    (tmp_path / "y").write_bytes(given[graph.inputs[0].size :])
    (tmp_path / "old").write_bytes(b"old")
    (tmp_path / "a").symlink_to("old")
    (tmp_path / "b").symlink_to("new")
    run = ["run", model, "--input=x", "--input=y"]

    assert "two outputs" in cli(*run, "--output=a", "--output=./old", cwd=tmp_path, status=1).stderr
    assert (tmp_path / "old").read_bytes() == b"old"
    cli(*run, "--output=a", "--output=b", cwd=tmp_path)
    assert (tmp_path / "old").read_bytes() + (tmp_path / "new").read_bytes() == expected
    assert (tmp_path / "a").is_symlink() and (tmp_path / "b").is_symlink()


@pytest.mark.parametrize("stem", ["\u6a21\u578b v1.2", os.fsdecode(b"caf\xe9"), "-dash"])
@pytest.mark.parametrize("locale", ["C", "de_DE.ISO-8859-1"])
def test_any_path_works_in_any_locale(cli, tmp_path, stem, locale):
    (tmp_path / f"{stem}.tflite").write_bytes(paths.DEMO.read_bytes())
    process = cli(f"--output-dir={stem}", "--json", "--", f"{stem}.tflite", cwd=tmp_path, env={"LC_ALL": locale})
    assert json.loads(process.stdout)["warnings"] == [] and (tmp_path / stem / f"{stem}_vela.tflite").is_file()


def test_names_stay_text_everywhere(cli, tmp_path):
    model = graphs.unpack(common.across_the_cpu().to_bytes())
    for tensor in model.subgraphs[0].tensors:
        tensor.name = b'=x,"\n\x1b[2J]]></td>\xff' + tensor.name
    path = tmp_path / "=<a>&,.tflite"
    path.write_bytes(graphs.pack(model))
    process = cli(
        path, "--verbose-all", "--show-peak", "--emit=json", "--enable-debug-db", cwd=tmp_path, errors="strict"
    )
    failure = cli(path, "--require-npu", cwd=tmp_path, status=5, errors="strict")

    def output(pattern):
        return next((tmp_path / "output").glob(pattern)).read_text(encoding="utf-8")

    assert "\x1b" not in process.stdout + process.stderr + failure.stderr
    shown = '=x,"\ufffd\ufffd[2J]]></td>\ufffd'
    assert json.loads(output("*.json"))["inputs"][0]["name"] == shown + "t0"
    layers = list(csv.DictReader(io.StringIO(output("*per-layer.csv"))))
    assert len(layers) == 3 and all(row["name"].startswith("'" + shown) for row in layers)
    assert next(csv.DictReader(io.StringIO(output("*summary*.csv"))))["network"] == "'=<a>&,"
    assert ElementTree.fromstring(output("*.xml")).get("source") == "=<a>&,"


def test_long_work_shows_a_progress_bar_on_a_terminal_only(cli, tmp_path):
    compiled = compile_report(cli, paths.DEMO, tmp_path)["files"][0]
    ours, theirs = pty.openpty()
    with subprocess.Popen([paths.CLI, "verify", paths.DEMO, compiled, "--runs=100000"], stderr=theirs) as process:
        os.close(theirs)
        shown = os.read(ours, 4096)
        process.kill()
    os.close(ours)
    assert re.match(rb"\r\[#* *\] +\d+% \w", shown)
    assert not cli("verify", paths.DEMO, compiled, "--runs=100").stderr
