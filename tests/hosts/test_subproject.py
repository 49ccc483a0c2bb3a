"""One build that differs in every way: add_subdirectory, Clang, conda-forge's packages and ThreadSanitizer."""

import os

import pytest

from tests.harness import paths
from tests.harness.hosts import CACHE, CONSUMER, assert_same_bytes, execute

FOLDER = paths.ROOT / "build-subproject"
CONDA = CACHE / "conda"


@pytest.fixture(scope="module", autouse=True)
def built():
    runtime = f"-L{CONDA}/lib -Wl,-rpath,{CONDA}/lib"
    settings = {
        "MARKEB_SOURCE": paths.ROOT,
        "MARKEB_BUILD_TESTS": "ON",
        "MARKEB_CCACHE": "ON",
        "CMAKE_UNITY_BUILD": "ON",
        "CMAKE_PREFIX_PATH": CONDA,
        "CMAKE_C_COMPILER": "clang-19",
        "CMAKE_CXX_COMPILER": "clang++-19",
        "CMAKE_C_FLAGS": "-fsanitize=thread",
        "CMAKE_CXX_FLAGS": "-fsanitize=thread -O1",
        "CMAKE_EXE_LINKER_FLAGS": runtime,
        "CMAKE_SHARED_LINKER_FLAGS": runtime,
    }
    execute("cmake", "-S", CONSUMER, "-B", FOLDER, "-G", "Ninja", *(f"-D{k}={v}" for k, v in settings.items()))
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count())
    execute("cmake", "--build", FOLDER, "--parallel", jobs, "--target", "all", "markeb_cli", "lowering_test")


def test_the_dependencies_are_conda_forges():
    cache = (FOLDER / "CMakeCache.txt").read_text().splitlines()
    found_by_us = ("MARKEB_FLATBUFFERS_INCLUDE", "MARKEB_FLATC", "MARKEB_UTFCPP_INCLUDE")
    for key in ("absl_DIR", "nlohmann_json_DIR", "Catch2_DIR", *found_by_us):
        (line,) = (line for line in cache if line.startswith(f"{key}:"))
        assert str(CONDA) in line


def test_threads_give_the_same_bytes_with_no_race(tmp_path):
    assert_same_bytes([FOLDER / "with_shared"], tmp_path, env={"TSAN_OPTIONS": "halt_on_error=1"})


def test_unit_tests_pass_with_the_current_catch():
    assert "All tests passed" in execute(FOLDER / "markeb" / "bin" / "lowering_test")
