"""The DLL and the command line, built by mingw-w64 and run under Wine."""

import re
import shutil

import pytest

from tests.harness import paths
from tests.harness.hosts import CACHE, CONSUMER, SAMPLE, assert_same_bytes, execute, native_bytes

PART_OF_WINDOWS = {"advapi32.dll", "dbghelp.dll", "kernel32.dll", "msvcrt.dll"}
WINE = {"WINEPREFIX": CACHE / "wine", "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml=", "LC_ALL": "C.UTF-8"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    shutil.unpack_archive(max((paths.ROOT / "dist").glob("markeb-*-windows-*.zip")), folder)
    (unpacked,) = folder.iterdir()
    # One server for all the tests, since it takes seconds to start.
    WINE["WINEPREFIX"].mkdir(exist_ok=True)
    execute("sh", "-c", "{ wineserver -p60 && wine wineboot; } > /dev/null 2>&1", env=WINE)
    yield unpacked
    execute("wineserver", "--kill", env=WINE)


def test_the_dll_exports_the_c_api_and_needs_only_windows(prefix):
    headers = execute("x86_64-w64-mingw32-objdump", "-p", prefix / "bin" / "libmarkeb.dll")
    assert {name.lower() for name in re.findall(r"DLL Name: (\S+)", headers)} <= PART_OF_WINDOWS
    exported = re.findall(r"\[ *\d+\] (\S+)", headers.split("[Ordinal/Name Pointer] Table")[1].split("\n\n")[0])
    declared = re.findall(r"MARKEB_API [^(\n]* (markeb_\w+)\(", (prefix / "include/markeb/markeb.h").read_text())
    assert sorted(exported) == sorted(declared)


def test_a_program_on_the_dll_gives_the_same_bytes(prefix, tmp_path):
    program = prefix / "bin" / "consumer.exe"
    flags = [f"-I{prefix / 'include'}", prefix / "lib" / "libmarkeb.dll.a", "-static", "-pthread"]
    execute("x86_64-w64-mingw32-gcc-posix", CONSUMER / "compile.c", "-o", program, *flags)
    assert_same_bytes(["wine", program], tmp_path, env=WINE)


@pytest.mark.parametrize(("model", "npu"), SAMPLE[:3], ids=lambda value: getattr(value, "stem", value))
def test_the_command_line_takes_paths_in_any_script(prefix, tmp_path, model, npu):
    (tmp_path / "模型 ü").mkdir()
    shutil.copy(model, tmp_path / "模型 ü" / "сеть.tflite")
    markeb = ["wine", prefix / "bin" / "markeb.exe"]
    flags = [f"--accelerator-config={npu}", "--optimise=Size", "--output-dir=έξοδος"]
    for _ in range(2):  # The second time replaces the file.
        execute(*markeb, "模型 ü\\сеть.tflite", *flags, cwd=tmp_path, env=WINE)
    assert (tmp_path / "έξοδος" / "сеть_vela.tflite").read_bytes() == native_bytes(model, npu)
    execute(*markeb, "verify", "模型 ü\\сеть.tflite", "έξοδος\\сеть_vela.tflite", cwd=tmp_path, env=WINE)
