"""The ABI may only grow. `python -m tests.product.test_abi` adds what is new to the baseline."""

import gc
import json
import re
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import markeb
import pytest

from tests.bringup.common import build_scenarios, emulate
from tests.harness import paths
from tests.harness.builder import Builder
from tests.product.common import C_FLAGS, demo_graph, execute, save

BASELINE = Path(__file__).with_name("abi_baseline.txt")
HEADER = paths.ROOT / "include" / "markeb" / "markeb.h"
CODE = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.S)


def squeezed(text):
    return " ".join(text.split())


def without_names(parameters):
    return ", ".join(re.sub(r" \w+$", "", squeezed(parameter)) for parameter in parameters.split(","))


def exported_symbols():
    rows = [line.split() for line in execute("nm", "-D", "--defined-only", paths.LIBRARY).splitlines()]
    return {row[2] for row in rows if row[1] != "A"}


def declared_functions():
    return re.findall(r"^MARKEB_API ([^;(]+?) ?(markeb_\w+)\(([^;]*)\);", CODE, flags=re.M)


def layout_facts(folder):
    """Enumerators and fields, as a C compiler sees them. The offsets are those of a 64-bit host."""
    prints = [f'printf("enum {name} = %d\\n", {name});' for name in re.findall(r"\b(MARKEB_\w+) = ", CODE)]
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", CODE, flags=re.S):
        for field in map(squeezed, body.split(";")[:-1]):
            member = re.search(r"\(\*(\w+)\)|(\w+)$", field)
            prints.append(f'printf("field {name} at %d: {field}\\n", (int)offsetof({name}, {member[1] or member[2]}));')
        if "struct_size" not in body:
            prints.append(f'printf("size {name} = %d\\n", (int)sizeof({name}));')
    source = folder / "layout.c"
    source.write_text(f'#include <stdio.h>\n#include "{HEADER}"\nint main(void) {{ {" ".join(prints)} return 0; }}\n')
    execute("cc", "-std=c99", *C_FLAGS, source, "-o", folder / "layout")
    return execute(folder / "layout").splitlines()


def current_facts(folder):
    facts = [f"symbol {symbol}" for symbol in exported_symbols()]
    facts += re.findall(r"SONAME +\S+", squeezed(execute("objdump", "-p", paths.LIBRARY)))
    facts += [f"function {name}({without_names(taken)}) -> {result}" for result, name, taken in declared_functions()]
    for option in markeb.options()["options"]:
        facts.append(f"option {option['key']}: {option['type']}, default {option['default']}")
        facts += [f"option {option['key']} takes {choice}" for choice in option["choices"]]
    facts += [f"name {name}" for name in re.findall(r'^ \*   "(\S+)"', HEADER.read_text(), flags=re.M)]
    facts += [f"flag {flag}" for flag in re.findall(r"^  (--[a-z0-9-]+)", execute(paths.CLI, "--help"), flags=re.M)]
    facts += [f"key {key}" for key in json_keys(folder)]
    return {*facts, *layout_facts(folder)}


def key_paths(value, prefix):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix + "[]")}
    if not isinstance(value, dict):
        return set()
    return {path for key, item in value.items() for path in {f"{prefix}.{key}", *key_paths(item, f"{prefix}.{key}")}}


def emulation(folder):
    """With a job that has every key."""
    elf = build_scenarios(folder / "emulated", "ethos-u55-128")
    return json.loads(emulate(elf, "ethos-u55-128", "--json", "--", "too_small").stdout)


def json_keys(folder):
    """Every key of every document, as "report.memory.arena_bytes"."""

    def printed(*arguments, status=0):
        return json.JSONDecoder().raw_decode(execute(paths.CLI, *arguments, "--json", status=status))[0]

    documents = [printed(paths.DEMO, "--optimise=Size", "--output-dir", folder)]
    changed = demo_graph()
    changed.operators[0].inputs[1].data = -changed.operators[0].inputs[1].data
    save(changed, folder / "changed.tflite")
    documents += [
        printed("verify", folder / "changed.tflite", documents[0]["files"][0], status=1),
        printed("compare", paths.DEMO, "--accelerator-config=ethos-u55-32", "--arena-cache-size=1,1MB"),
        printed(paths.DEMO, "--input-rows=8", "--output-dir", folder / "bands"),
        {**printed("link", paths.DEMO, folder / "changed.tflite", "--output-dir", folder), "models": []},
        emulation(folder),
        printed("--list-configs=Arm/vela.ini"),
        printed("--no-such-flag", status=2),
        markeb.options(),
        markeb.targets(),
    ]
    return {path for document in documents for path in key_paths(document, document["document"])}


def test_the_abi_has_only_grown(tmp_path):
    baseline, current = set(BASELINE.read_text().splitlines()), current_facts(tmp_path)
    assert not baseline - current, "these promises are broken"
    assert not current - baseline, "an addition is fine; record it with `python -m tests.product.test_abi`"


def test_exactly_the_headers_functions_are_exported_with_a_version():
    since = re.findall(r"Since\s+(1\.\d+)\. \*/\nMARKEB_API [^(]*(markeb_\w+)\(", HEADER.read_text())
    later = {name: version for version, name in since}
    assert exported_symbols() == {f"{name}@@MARKEB_{later.get(name, '1.0')}" for _, name, _ in declared_functions()}


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++11", "c++ -xc++ -std=c++17"])
def test_the_headers_stand_alone(compiler):
    header = HEADER.with_suffix(".hpp") if "17" in compiler else HEADER
    execute(*compiler.split(), *C_FLAGS, "-Wshadow", "-Wconversion", "-fsyntax-only", f"-I{HEADER.parents[1]}", header)


def test_the_versions_agree(cli):
    header = ".".join(re.findall(r"#define MARKEB_VERSION_[A-Z]+ (\d+)", CODE))
    project = re.search(r"project\(markeb VERSION (\S+)", (paths.ROOT / "CMakeLists.txt").read_text())[1]
    assert cli("--version").stdout.strip() == header == project


@pytest.fixture
def no_garbage_collection():
    """A hook that allocates can start a collection, and one of all the tests' objects takes 100 ms by itself."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_garbage_collection")
@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("name", ["mobilenet_v2_224_int8", "ssd_mobilenet_v1_uint8", "yolov8n_192_int8"])
def test_a_cancel_would_take_effect_within_100_ms(shared, name, npu):
    """In CPU time, so that a busy machine cannot fail it."""
    model = markeb.Model(shared / "models" / f"{name}.tflite")
    moments = [(time.thread_time(), "start")]
    markeb.compile(model, npu, optimise="Size", progress=lambda stage, _: moments.append((time.thread_time(), stage)))
    moments.append((time.thread_time(), "end"))
    gap, after, before = max((b[0] - a[0], a[1], b[1]) for a, b in pairwise(moments))
    assert gap < 0.1, f"between {after} and {before}"


def test_a_cancel_interrupts_the_encoding_of_one_large_filter():
    b = Builder()
    model = markeb.Model(b.finish(b.fully_connected(b.input((1, 2048)), 2048)).to_bytes())
    stages = []
    markeb.compile(model, optimise="Size", progress=lambda stage, _: stages.append(stage))
    assert stages.count("encode weights") > 100
    # A hook need not say it twice.
    answers = iter([False] * (stages.index("encode weights") + 50) + [True])
    with pytest.raises(markeb.CancelledError):
        markeb.compile(model, optimise="Size", progress=lambda *_: next(answers))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        known = set(BASELINE.read_text().splitlines()) if BASELINE.exists() else set()
        BASELINE.write_text("".join(f"{fact}\n" for fact in sorted(known | current_facts(Path(work)))))
