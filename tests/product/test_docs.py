"""Keeps the manual true. `python -m tests.product.test_docs` rewrites the tables of docs/command-line.md."""

import os
import re
import sys
from pathlib import Path

import markeb
import pytest

from tests.harness import paths
from tests.product import common
from tests.product.common import C_FLAGS, FIRMWARE, LINK_MARKEB, execute
from tests.product.test_abi import json_keys

DOCS = paths.ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), flags=re.S | re.M)


def values_of(option):
    if option["type"] == "integer":
        return f"{option['min']} to {option['max']}"
    if option["key"] == "accelerator-config":
        return "See `--help`"
    choices = ", ".join(f"`{choice}`" for choice in option["choices"])
    return f"Any of {choices}" if option["type"] == "list" and choices else choices or option["type"].capitalize()


def option_table():
    rows = ["| Option | Values | Default | Meaning |", "| --- | --- | --- | --- |"]
    for option in markeb.options()["options"]:
        default = f"`{option['default']}`" if option["default"] and option["type"] != "boolean" else ""
        rows.append(f"| `{option['key']}` | {values_of(option)} | {default} | {option['help']} |")
    return rows


def flag_table():
    rows = ["| Flag | Meaning |", "| --- | --- |"]
    options = {option["key"] for option in markeb.options()["options"]}
    shown = execute(paths.CLI, "--help").split("\nVela's flags that have no effect")[0]
    for name, value, text in re.findall(r"^  --(\S+)( [A-Z{]\S*(?=\s\s))?(.*(?:\n {8}.*)*)", shown, flags=re.M):
        if name not in options:
            rows.append(f"| `--{name}{value}` | {' '.join(text.split())} |")
    return rows


def with_current_tables(page):
    for name, rows in (("options", option_table()), ("flags", flag_table())):
        head, rest = page.split(f"<!-- {name} -->\n")
        page = head + "\n".join([f"<!-- {name} -->", *rows, rest[rest.index("<!-- end -->") :]])
    return page


def test_the_tables_of_flags_are_current():
    page = (DOCS / "command-line.md").read_text()
    assert page == with_current_tables(page), "run `python -m tests.product.test_docs`"


def test_every_json_key_is_described(tmp_path):
    described = set(re.findall(r"`(\w+)`", (DOCS / "report.md").read_text()))
    keys = {path.split(".")[-1] for path in json_keys(tmp_path) if not path.startswith("comparison.rows[].options.")}
    assert not keys - described


def test_the_code_for_adding_an_operator_is_the_librarys():
    code = " ".join(
        word for path in (paths.ROOT / "lib/formats/tflite").rglob("*.cc") for word in path.read_text().split()
    )
    examples = blocks("adding-an-operator.md", "cpp")
    assert len(examples) == 4 and [example for example in examples if " ".join(example.split()) not in code] == []
    named = re.findall(r"`((?:file|import|reference|runtime)/\w+\.\w+)`", (DOCS / "adding-an-operator.md").read_text())
    assert named and [name for name in named if not (paths.ROOT / "lib/formats/tflite" / name).exists()] == []


def test_the_convolution_is_traced_through_real_output_and_real_code(tmp_path):
    (tmp_path / "examples").symlink_to(paths.ROOT / "examples")
    script = blocks("architecture.md", "sh")[0].replace("markeb ", f"{paths.CLI} ")
    output = execute("sh", "-ec", f"exec 2>&1\n{script}", cwd=tmp_path)
    first, second = (commands + "OP_CONV" for commands in output.split("OP_CONV")[:2])
    for excerpt, text in zip(blocks("architecture.md", "text"), (output, output, second, first), strict=True):
        for line in excerpt.splitlines():
            assert re.search(".*".join(map(re.escape, line.split("..."))), text), line

    program = markeb.compile(paths.DEMO, "ethos-u55-128", force_stripe_rows=2, disable_buffering=True)
    assert program.artifact("constants.bin")[1408:1418].hex(" ") in (DOCS / "architecture.md").read_text()

    places = re.findall(r"`(\w+)`\s\(`([\w/]+\.\w+)`\)", (DOCS / "architecture.md").read_text())
    assert len(places) > 15
    assert [(name, file) for name, file in places if name not in (paths.ROOT / "lib" / file).read_text()] == []


def run_commands(page, folder, block=None):
    (folder / "examples").symlink_to(paths.ROOT / "examples")
    search_path = os.pathsep.join([str(paths.CLI.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "".join(blocks(page, "sh")) if block is None else blocks(page, "sh")[block]
    assert "markeb verify" in script
    execute("sh", "-ec", script, cwd=folder, env={**os.environ, "PATH": search_path})


def test_the_python_examples_run(monkeypatch):
    monkeypatch.chdir(paths.ROOT)
    examples = blocks("python.md", "python")
    assert len(examples) == 2
    for example in examples:
        exec(example, {})


@pytest.mark.parametrize("page", ["command-line.md", "from-vela.md", "runtimes.md", "bring-up.md"])
def test_the_commands_run(tmp_path, page):
    run_commands(page, tmp_path)


def test_the_self_test_builds_and_passes(tmp_path):
    run_commands("bring-up.md", tmp_path)
    main = "int main(void) { static struct ethosu_driver driver; return test_board(&driver); }\n"
    includes = '#include "ethosu_driver.h"\n#include "shapes_bare.c"\n'
    (tmp_path / "main.c").write_text(includes + blocks("bring-up.md", "c")[0] + main)
    output = tmp_path / "output"
    shown = common.run_firmware(tmp_path, tmp_path / "main.c", output / "shapes_bare_selftest.c", b"")
    assert b"passed" in shown


def test_the_camera_product_builds_and_runs(tmp_path):
    common.save(common.with_state(), tmp_path / "wake.tflite")
    common.save(common.camera(), tmp_path / "detector.tflite")
    run_commands("firmware.md", tmp_path, block=1)
    stubs = """void microphone_read(int8_t* sound) { memset(sound, 1, WAKE_INPUT0_BYTES); }
    void camera_read(uint8_t* pixels, int band) { memset(pixels, band, DETECTOR_INPUT0_BAND_BYTES); }
    void act(const int8_t* heard, const int8_t* seen) { (void)heard, (void)seen; }
    int main(void) { product_begin(); return product_step(NULL) || product_step(NULL); }\n"""
    (tmp_path / "main.c").write_text(blocks("firmware.md", "c")[2] + stubs)
    assert common.run_firmware(tmp_path, tmp_path / "main.c", tmp_path / "output/product_bare.c", b"") == b""


def test_the_walk_to_firmware_ends_in_a_program_that_sees_the_triangle(tmp_path):
    run_commands("firmware.md", tmp_path, block=0)
    pixels = (paths.DEMO.parent / "triangle.npy").read_bytes()[-48 * 48 :]
    main = f"""int main(void) {{
      static const uint8_t image[] = {{{",".join(map(str, pixels))}}};
      int8_t scores[4];
      return classify(NULL, (const int8_t*)image, scores) != 0 || scores[2] < 64;
    }}\n"""
    (tmp_path / "main.c").write_text(blocks("firmware.md", "c")[0] + main)
    sources = ["main.c", "output/shapes_bare.c", FIRMWARE / "host_driver.c"]
    execute("cc", "-std=c99", *C_FLAGS, "-Ioutput", f"-I{FIRMWARE}", *sources, *LINK_MARKEB, "-o", "main", cwd=tmp_path)
    execute(tmp_path / "main")


if __name__ == "__main__":
    manual = DOCS / "command-line.md"
    manual.write_text(with_current_tables(manual.read_text()))
