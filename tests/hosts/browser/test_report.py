"""The HTML report, as it looks."""

import re

import markeb
import pytest
from playwright.sync_api import expect

from tests.harness import graph as graphs
from tests.harness import paths
from tests.hosts.browser.common import UNREADABLE, name_of, screenshot, see

# The contrast of each piece of text with the page and with its cards, at the worst.
LEAST_CONTRAST = """() => {
  const linear = (value) => ((value / 255 + 0.055) / 1.055) ** 2.4;
  const luminance = (element, property) => {
    const [red, green, blue] = getComputedStyle(element)[property].match(/[\\d.]+/g).map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const grounds = ["html", ".cards div"].map((part) => luminance(document.querySelector(part), "backgroundColor"));
  const inks = [...document.querySelectorAll("h1, p, a, td, th, dt, bdi, text")]
    .map((element) => luminance(element, element.matches("text") ? "fill" : "color"));
  const contrasts = inks.flatMap((ink) => grounds.map((ground) => Math.max(ink / ground, ground / ink)));
  return [Math.min(...contrasts), grounds[0] > 0.5];
}"""


@pytest.fixture(scope="module")
def program():
    model = graphs.unpack(paths.DEMO.read_bytes())
    for number, tensor in enumerate(model.subgraphs[0].tensors):
        tensor.name = f"{'FeatureExtractor/' * 5}layer_{number}/{'FusedBatchNormV3;' * 8}<img src=x>"
    return markeb.compile(graphs.pack(model), "ethos-u65-256", ignore_ops=["SOFTMAX"])


@pytest.fixture
def page(tab, program, tmp_path):
    (tmp_path / "report.html").write_bytes(program.artifact("report.html"))
    tab.goto((tmp_path / "report.html").as_uri())
    return tab


def column(page, number):
    return page.locator(f"#layers td:nth-child({number})").all_inner_texts()


def test_it_opens_with_its_findings(page, program):
    for words in ("What would help most", "The peak", "The slowest layers", "1 SOFTMAX"):
        expect(page.locator("#findings div", has_text=words)).to_be_in_viewport(ratio=1)
    slowest = max(program.report["operators"], key=lambda op: op["cpu_cycles"] or op["cycles"])
    see(page.locator("#findings li").first, f"operator {slowest['index']}, {slowest['kind']}")


@pytest.mark.parametrize("width", [320, 400, 800, 1200])
def test_all_of_it_can_be_read_at_any_width(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    screenshot(page, f"report_{width}")
    page.locator("#front summary").click()
    page.locator("#layers summary").first.click()
    assert page.evaluate(UNREADABLE) == []
    names = page.locator("#layers summary").all_inner_texts()
    assert len({re.search(r"layer_\d+", name)[0] for name in names}) == len(names) > 5
    screenshot(page, f"layers_{width}")


def test_the_keyboard_follows_links_and_sorts(page):
    cycles = [int(re.sub(r"\D", "", text)) for text in column(page, 5)]
    assert cycles == sorted(cycles, reverse=True)
    for _ in range(page.locator("nav a").all_inner_texts().index("Layers") + 1):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#layers h2")).to_be_in_viewport()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#layers th").first).to_have_attribute("aria-sort", "ascending")
    indices = list(map(int, column(page, 1)))
    assert indices == sorted(indices)
    page.keyboard.press("Enter")
    assert list(map(int, column(page, 1))) == indices[::-1]


@pytest.mark.parametrize(
    ("media", "scheme", "is_light"), [("screen", "light", True), ("screen", "dark", False), ("print", "dark", True)]
)
def test_it_reads_light_dark_and_printed(page, media, scheme, is_light):
    if name_of(page) == "firefox":
        pytest.skip("Playwright cannot make Debian's Firefox take another medium")
    page.set_viewport_size({"width": 700, "height": 1000})  # That of A4.
    page.emulate_media(media=media, color_scheme=scheme)
    contrast, has_light_ground = page.evaluate(LEAST_CONTRAST)
    assert contrast >= 4.5 and has_light_ground == is_light and page.evaluate(UNREADABLE) == []
    screenshot(page, f"report_{media}_{scheme}")
