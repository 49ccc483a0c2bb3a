"""The HTML report, as a browser sees it."""

import re
import subprocess
from html.parser import HTMLParser

from tests.harness import graph as graphs
from tests.harness import paths
from tests.product.common import compile_report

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

    assert not [
        tag
        for tag, attributes in page.elements
        if tag in ("script", "img", "link") or {"src", "href"} & set(attributes)
    ]
    assert not re.search(r"url\(|@import|https?:", file.read_text())
    assert page.text.count(NAME) > len(plan["buffers"])
    sections = [attributes["id"] for tag, attributes in page.elements if tag == "section"]
    assert sections == ["arena", "peak", "front", "cpu", "layers", "cascades"]
    assert len(page.of_class("buffer")) == len(plan["buffers"])
    assert len(page.of_class("cascade")) == len(plan["cascades"]) > 0
    assert len(page.of_class("point")) + len(page.of_class("chosen")) == len(plan["front"])
    assert len(page.of_class("bar")) == sum(bool(op["cycles"]) for op in report["operators"])

    # The peak's line crosses exactly the boxes of the buffers that are alive there.
    (peak,) = page.of_class("peak")
    x = float(peak["d"][1:].split()[0])
    crossed = [i for i, box in enumerate(page.of_class("buffer")) if 0 < x - float(box["x"]) < float(box["width"])]
    assert crossed == sorted(plan["peak"]["buffers"])
