"""The HTML report, and the change that it suggests. tests/hosts/browser checks how it looks."""

import re
import subprocess
from html.parser import HTMLParser

import markeb
import pytest

from tests.harness import graph as graphs
from tests.harness import paths
from tests.harness.builder import Builder
from tests.product.common import across_the_cpu, compile_report, dense

NAME = '"><img src=x onerror=alert(1)></title></svg><script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def of_class(self, name):
        return [attributes for _, attributes in self.elements if name in attributes.get("class", "").split()]


def test_the_page_shows_the_plan_needs_nothing_else_and_keeps_names_as_text(cli, tmp_path):
    model = graphs.unpack(paths.DEMO.read_bytes())
    for tensor in model.subgraphs[0].tensors:
        tensor.name = NAME
    (tmp_path / "net.tflite").write_bytes(graphs.pack(model))
    report = compile_report(
        cli, tmp_path / "net.tflite", tmp_path, "--emit=html", "--optimise=Size", "--ignore-ops=SOFTMAX"
    )
    file, plan = tmp_path / "net_report.html", report["plan"]

    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [*browser, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", file.as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout)

    assert [tag for tag, attributes in page.elements if tag in ("script", "img", "link") or "src" in attributes] == [
        "script"
    ]
    targets = {"#" + attributes["id"] for _, attributes in page.elements if "id" in attributes}
    assert {attributes["href"] for _, attributes in page.elements if "href" in attributes} == targets
    assert not re.search(r"url\(|@import|https?:", file.read_text())
    assert page.text.count(NAME) > len(plan["buffers"])
    sections = [attributes["id"] for tag, attributes in page.elements if tag == "section"]
    assert sections == ["findings", "arena", "peak", "front", "cpu", "layers", "cascades"]
    assert len(page.of_class("buffer")) == len(plan["buffers"])
    assert len(page.of_class("cascade")) == len(plan["cascades"]) > 0
    assert len(page.of_class("point")) == len(plan["front"]) and len(page.of_class("chosen")) == 1
    assert len(page.of_class("bar")) == sum(bool(op["cycles"] or op["cpu_cycles"]) for op in report["operators"])

    # The peak's line crosses exactly the boxes of the buffers that are alive there.
    (peak,) = page.of_class("peak")
    x = float(peak["x1"][:-1])
    crossed = [
        i for i, box in enumerate(page.of_class("buffer")) if 0 < x - float(box["x"][:-1]) < float(box["width"][:-1])
    ]
    assert crossed == sorted(plan["peak"]["buffers"])


def _text(program):
    return Page(program.artifact("report.html").decode()).text


def _float_edges():
    b = Builder()
    return b.finish(b.dequantize(b.conv(b.quantize(b.input((1, 16, 16, 8), "float32"), "int8"), 8)))


def _wide():
    b = Builder()
    return b.finish(b.conv(b.conv(b.conv(b.input((1, 32, 32, 8)), 96, (3, 3)), 96, (3, 3)), 8))


@pytest.mark.parametrize(
    ("make", "options", "key"),
    [(_float_edges, {}, "integer-io"), (_wide, {"sram_budget": 1, "allow_over_budget": True}, "sram-budget")],
)
def test_the_suggested_options_save_what_the_suggestion_says(make, options, key):
    source = make().to_bytes()
    before = markeb.compile(source, "ethos-u55-128", **options).report
    changes = {option["key"].replace("-", "_"): option["value"] for option in before["suggestion"]["options"]}
    after = markeb.compile(source, "ethos-u55-128", **options | changes).report
    promised = float(re.search(r"([\d.]+)%", before["suggestion"]["text"])[1])
    saved = 100 - 100 * after["estimate"]["total_seconds"] / before["estimate"]["total_seconds"]
    assert list(changes) == [key.replace("-", "_")] and saved == pytest.approx(promised, abs=2)


@pytest.mark.parametrize(
    ("make", "words"), [(across_the_cpu, "Get L2_NORMALIZATION off the CPU"), (dense, "OffChipFlash")]
)
def test_a_change_that_no_option_makes_is_named(make, words):
    program = markeb.compile(make().to_bytes(), "ethos-u55-128")
    assert words in program.report["suggestion"]["text"] and program.report["suggestion"]["options"] == []
    assert program.report["suggestion"]["text"] in _text(program)


@pytest.mark.parametrize("limits", [{}, {"optimise": "Size"}, {"flash_budget": 26000}, {"arena_budget": 8000}])
def test_following_the_suggestions_changes_the_plan_each_time_and_ends(limits):
    options, seen = dict(limits), []
    while True:
        report = markeb.compile(paths.DEMO, "ethos-u55-128", **options).report
        assert report["estimate"]["cycles"] not in seen
        seen.append(report["estimate"]["cycles"])
        if not report["suggestion"]["options"]:
            break
        options |= {option["key"].replace("-", "_"): option["value"] for option in report["suggestion"]["options"]}


def test_a_model_without_weights_is_not_told_to_have_fewer():
    b = Builder()
    graph = b.finish(b.binary("ADD", b.input((1, 64, 64, 32)), b.input((1, 64, 64, 32))))
    text = markeb.compile(graph.to_bytes(), "ethos-u65-512", arena_cache_size=0).report["suggestion"]["text"]
    assert "wait for Dram" in text and "weights" not in text


def test_the_headline_is_what_the_firmware_needs_and_says_what_chose_the_plan():
    program = markeb.compile(paths.DEMO, "ethos-u65-256", optimise="Size", sram_budget="1MB")
    memory, text = program.report["memory"], _text(program)
    assert memory["dram_bytes"] == program.report["tflite_micro"]["arena_bytes"]
    assert all(f"{memory[key]:,} bytes" in text for key in ("total_sram_bytes", "dram_bytes", "flash_bytes"))
    assert "budget of 1,048,576 bytes, within the memory mode's 384.0 KiB" in text and "optimised for" not in text


def test_long_names_are_cut_where_they_agree():
    model = graphs.unpack(paths.DEMO.read_bytes())
    for number, tensor in enumerate(model.subgraphs[0].tensors):
        tensor.name = f"{'né/' * 40}layer_{number}/{'same;' * 40}"
    page = markeb.compile(graphs.pack(model), "ethos-u55-128").artifact("report.html").decode()
    shown = re.findall(r"<summary>(.*?)</summary>", page[page.index('id="layers"') :])
    assert len(set(shown)) == len(shown) > 5 and all(len(name) < 70 and "layer_" in name for name in shown)
