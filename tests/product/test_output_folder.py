"""Outputs are not confused with each other, and are replaced with care."""

import os
import signal
import stat
import subprocess

import numpy as np
import pytest

from tests.harness import paths
from tests.product import common
from tests.product.common import compile_report, execute

U55 = "--accelerator-config=ethos-u55-128"
ADD_MODEL = paths.ROOT / "cmake/MarkebAddModel.cmake"
C_NAMES = {
    "my-model": "my_model",
    "My Model v1.2": "my_model_v1_2",
    "3d": "model_3d",
    "int": "int",
    "+-": "model",
    "\u732b": "xe78cab",
    "\u72d7": "xe78b97",
    "caf\u00e9": "caf_xc3a9",
    "caf\u00e8 2\u00e8": "caf_xc3a8_2_xc3a8",
}


def model_named(folder, stem, graph=common.two_in_two_out):
    return common.save(graph(), folder / f"{stem}.tflite")


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_models_of_any_name_share_one_c_file_and_cmake_names_them_alike(cli, tmp_path):
    script = f"include([[{ADD_MODEL}]])\n"
    program = ""
    for stem, name in C_NAMES.items():
        assert compile_report(cli, model_named(tmp_path, stem), tmp_path, "--emit=bare")["identifier"] == name
        script += f"_markeb_identifier(name [[{stem}]])\nmessage(${{name}})\n"
        program += f'#include "{name}_bare.h"\nint uses_{name}(void* a) {{ {name}_reset(a); '
        program += f"return {name.upper()}_ARENA_BYTES; }}\n"
    (tmp_path / "names.cmake").write_text(script, encoding="utf-8")
    assert execute("cmake", "-P", tmp_path / "names.cmake").split() == list(C_NAMES.values())
    (tmp_path / "all.c").write_text(program)
    execute("cc", *common.C_FLAGS, "-c", "all.c", cwd=tmp_path)


@pytest.mark.parametrize(("first", "second"), [("my-model", "my_model"), ("Net", "net"), ("3d", "model 3d")])
@pytest.mark.parametrize("emit", ["bare", "micro"])
def test_a_second_model_cannot_take_a_c_name_in_the_folder(cli, tmp_path, first, second, emit):
    cli(model_named(tmp_path, first), "--emit=bare", cwd=tmp_path)
    before = snapshot(tmp_path / "output")
    other = [model_named(tmp_path, second, common.with_state), f"--emit={emit}"]

    error = cli(*other, cwd=tmp_path, status=2).stderr
    assert f'"{first}"' in error and f'"{second}"' in error and "--name" in error
    assert snapshot(tmp_path / "output") == before
    cli(*other, "--name=other", cwd=tmp_path)
    # A new version of the first model may replace it.
    cli(model_named(tmp_path, first, common.with_state), "--emit=bare", cwd=tmp_path)


def test_a_disk_that_ignores_letter_case_loses_no_model(cli, tmp_path):
    cli(model_named(tmp_path, "Net"), cwd=tmp_path)
    other = model_named(tmp_path, "net", common.with_state)
    cli(other, cwd=tmp_path)
    # On such a disk both names lead to one file, as a hard link makes them do here.
    (tmp_path / "output/net_vela.tflite").unlink()
    os.link(tmp_path / "output/Net_vela.tflite", tmp_path / "output/net_vela.tflite")
    assert "the same file as 'Net_vela.tflite'" in cli(other, cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("targets", "names", "error"),
    [
        (("app", "app"), ("", ""), "Give one of them another NAME"),
        (("app", "left"), ("", ""), "MARKEB_ONE_MODEL_PER_NAME_my_model"),
        (("left", "right"), ("", ""), "MARKEB_ONE_MODEL_PER_NAME_my_model"),
        (("left", "right"), ("", "NAME other"), None),
        (("left", "left_b"), ("NAME b_c", "NAME c"), None),
    ],
)
def test_cmake_refuses_two_models_of_one_name_in_one_program(tmp_path, targets, names, error):
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(p C)", f"include([[{ADD_MODEL}]])"]
    lines += [f"add_library({library} STATIC main.c)" for library in ("left", "left_b", "right")]
    lines += ["add_executable(app main.c)", "target_link_libraries(app PRIVATE left left_b right)"]
    for target, stem, name in zip(targets, ("my-model", "my_model"), names, strict=True):
        lines.append(f"markeb_add_model({target} MODEL {stem}.tflite NPU ethos-u55-128 RUNTIME bare {name})")
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    (tmp_path / "main.c").touch()
    tools = ["-GNinja", f"-DMARKEB_EXECUTABLE={paths.CLI}", "-DCMAKE_C_COMPILER_WORKS=ON"]
    output = execute("cmake", "-B", "build", *tools, cwd=tmp_path, status=1 if error else 0)
    assert (error or "Generating done") in " ".join(output.split())


def test_outputs_left_from_another_target_are_pointed_out(cli, tmp_path):
    model = model_named(tmp_path, "net")
    everything = ["--emit=micro,bare,html,json,layers", "--enable-debug-db"]
    assert not cli(model, U55, *everything, cwd=tmp_path).stderr
    # Only the reports differ, since they are of the .tflite file.
    warning = cli(model, U55, "--output-format=raw", cwd=tmp_path).stderr
    assert {name for name in snapshot(tmp_path / "output") if name in warning} == {"net_report.html", "net_report.json"}
    assert not cli(model_named(tmp_path, "net2"), cwd=tmp_path).stderr
    before = snapshot(tmp_path / "output")

    other = ["--accelerator-config=ethos-u65-256", "--memory-mode=Shared_Sram"]
    warning = cli(model, *other, "--emit=bare", "--quiet", cwd=tmp_path).stderr
    replaced = {"net_vela.tflite", "net_bare.h", "net_bare.c"}
    assert {name for name in before if name in warning} == {name for name in before if "net_" in name} - replaced
    assert warning.count("\n") == 1 and set(before) < set(snapshot(tmp_path / "output"))


def test_a_replaced_output_keeps_its_mode(cli, tmp_path):
    arguments = [model_named(tmp_path, "net"), "--output-dir", tmp_path]
    files = [tmp_path / "net_vela.tflite", tmp_path / "net_summary_Ethos_U55_High_End_Embedded.csv"]
    cli(*arguments, umask=0o022)
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o644, 0o644]
    before = files[0].read_bytes()
    files[0].chmod(0o400)
    files[1].chmod(0o664)
    cli(*arguments, U55, umask=0o022)
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o400, 0o664] and files[0].read_bytes() != before


# Sends the signal at the worst time: when all temporary files are written and none is renamed.
INTERRUPTER = """
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int rename(const char* from, const char* to) {
  raise(atoi(getenv("SIGNAL")));
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_command_and_leaves_no_temporary_file(cli, tmp_path, number):
    execute("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "interrupter.so", input=INTERRUPTER)
    arguments = [model_named(tmp_path, "net"), "--emit=bare"]
    cli(*arguments, "--output-dir=whole", cwd=tmp_path)
    environment = {**os.environ, "LD_PRELOAD": str(tmp_path / "interrupter.so"), "SIGNAL": str(int(number))}

    def with_handler(handler):
        return {"env": environment, "cwd": tmp_path, "preexec_fn": lambda: signal.signal(number, handler)}

    cli(*arguments, status=-number, **with_handler(signal.SIG_DFL))
    assert snapshot(tmp_path / "output") == snapshot(tmp_path / "whole")
    cli(*arguments, **with_handler(signal.SIG_IGN))  # As under nohup.


@pytest.fixture
def run(tmp_path):
    """The start of a command that runs a model with two outputs."""
    graph = common.two_in_two_out()
    for name, tensor in zip("xy", graph.inputs, strict=True):
        (tmp_path / name).write_bytes(bytes(tensor.size))
    return ["run", common.save(graph, tmp_path / "net.tflite"), "--input=x", "--input=y"]


def test_a_signal_ends_the_wait_for_a_pipe(tmp_path, run):
    (tmp_path / "out").mkdir()
    os.mkfifo(tmp_path / "out/pipe")
    with subprocess.Popen([paths.CLI, *run, "--output=out/a", "--output=out/pipe"], cwd=tmp_path) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    assert os.listdir(tmp_path / "out") == ["pipe"]


@pytest.mark.parametrize("name", ["b.csv", "b.txt", "b.npz", "b.JSON", "b.png", "b.npy.gz"])
def test_run_writes_no_raw_bytes_under_another_formats_name(cli, tmp_path, run, name):
    error = cli(*run, "--output=out/a.bin", f"--output=out/{name}", cwd=tmp_path, status=2).stderr
    assert name in error and ".npy" in error and not (tmp_path / "out").exists()


def test_run_writes_npy_in_any_letter_case_and_raw_bytes_under_other_names(cli, tmp_path, run):
    cli(*run, "--output=a.NPY", "--output=b.npy", cwd=tmp_path)
    cli(*run, "--output=scores.int8", "--output=v1.csv.d/boxes", cwd=tmp_path)
    assert np.load(tmp_path / "a.NPY").tobytes() == (tmp_path / "scores.int8").read_bytes()
    assert np.load(tmp_path / "b.npy").tobytes() == (tmp_path / "v1.csv.d/boxes").read_bytes()
