"""Holds the includes to the layers that lib/CMakeLists.txt declares."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def declared(keyword):
    """For each module, the words after `keyword` in its declaration."""
    declarations = re.findall(r"^markeb_module\((\S+)([^)]*)\)", (ROOT / "lib/CMakeLists.txt").read_text(), re.M)
    lists = {module: re.search(rf"{keyword}([^A-Z]*)", rest) for module, rest in declarations}
    return {module: words[1].split() if words else [] for module, words in lists.items()}


USES, NEVER = declared("USES"), declared("NEVER")
# A guest in its host's process.
FORBIDDEN = (
    r"#include <(iostream|fstream|filesystem|cassert|assert\.h)>"
    r"|(?<![\w.>])(std::)?(f?printf|puts|abort|exit|getenv|fopen)\("
)


def sources(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return sorted(path for path in paths if path.suffix in {".c", ".cc", ".h", ".hpp"})


def module_includes(path):
    headers = re.findall(r'^\s*#\s*include\s*["<]([^">]+)[">]', path.read_text(), re.MULTILINE)
    return [header for header in headers if header.startswith("../") or (ROOT / "lib" / header).is_file()]


def module_of(path):
    return max((module for module in USES if path.startswith(f"{module}/")), key=len, default=None)


def reachable(module):
    return {module, "support"}.union(*(reachable(used) for used in USES[module]))


def violations(paths, allowed, bans=()):
    return [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in paths
        for header in module_includes(path)
        if module_of(header) not in allowed or header.startswith(tuple(bans))
    ]


def test_every_file_has_a_layer():
    assert {module_of(path.relative_to(ROOT / "lib").as_posix()) for path in sources("lib")} == set(USES)


@pytest.mark.parametrize("module", USES)
def test_a_module_includes_only_what_lies_below_it(module):
    assert violations(sources(f"lib/{module}"), reachable(module), NEVER[module]) == []


def test_the_check_finds_an_include_from_above():
    assert violations(sources("lib/lowering"), reachable("sim"))


def test_a_running_model_is_not_folded_by_the_compilers_evaluators():
    sessions = sources("lib/formats/tflite/runtime", "lib/run")
    assert sessions
    theirs = re.compile(r"\b(tflite::ReadModel|EvaluateForCompiler|MoveElements|ComputePlain|ResolveSlice)\b")
    assert [
        path.name for path in sessions + sources("lib/formats/tflite/reference") if theirs.search(path.read_text())
    ] == []


def asks_for_the_family(path):
    code = re.sub(r'//.*|"(\\.|[^"\\])*"', "", path.read_text())
    return re.search(r"\b(Isa|isa|Family|family|config_word|architecture_word|address_bits)\b|[uU][568]5", code)


@pytest.mark.parametrize("module", ["passes", "packing", "schedule"])
def test_the_middle_asks_for_capabilities_and_never_for_the_family(module):
    assert sources(f"lib/{module}")
    assert [path.name for path in sources(f"lib/{module}") if asks_for_the_family(path)] == []


def test_the_check_finds_a_question_about_the_family():
    assert any(asks_for_the_family(path) for path in sources("lib/cost"))


def test_outside_the_formats_only_their_table_names_one():
    names_one = re.compile(r'#include "formats/')
    outside = [path for path in sources("lib", "capi") if ROOT / "lib/formats" not in path.parents]
    assert [path for path in outside if names_one.search(path.read_text())] == [ROOT / "lib/driver/formats.cc"]


def test_each_part_of_the_scheduler_knows_only_its_own_business():
    def naming(folder, pattern):
        return [path.name for path in sources(f"lib/schedule/{folder}") if re.search(pattern, path.read_text())]

    assert naming("tiling", r'#include "schedule/(?!tiling/|tuning)') == []
    assert naming("place", r'#include "schedule/search/') == []
    assert naming("", r"\bGoal::|\bbudget_bytes") == []


def test_the_c_api_stands_on_the_driver():
    assert violations(sources("capi"), {"support", "model", "run", "report", "driver"}) == []


def test_callers_see_only_the_public_header():
    assert violations(sources("capi/cli", "examples", "include"), set()) == []


def test_the_library_does_not_print_exit_or_open_files():
    assert [str(path) for path in sources("lib") if re.search(FORBIDDEN, path.read_text())] == []


def test_the_library_formats_only_in_a_way_that_survives_a_failed_allocation():
    from_abseil = re.compile(r"absl::Str(Append)?Format\b")
    assert not [path for path in (ROOT / "lib").rglob("*.[ch]*") if from_abseil.search(path.read_text())]
