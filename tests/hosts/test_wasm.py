"""The WebAssembly build under Node, and the page in Chromium. Screenshots go to build-wasm/screenshots."""

import base64
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import paths
from tests.harness.hosts import CACHE, assert_same_bytes, execute, native_bytes

WASM = paths.ROOT / "dist" / "wasm"
EXAMPLE = paths.ROOT / "examples" / "node" / "compile.js"
SCREENSHOTS = paths.ROOT / "build-wasm" / "screenshots"

WRAPPER_SCRIPT = """
const assert = require("node:assert");
const { loadMarkeb, MarkebError } = require(process.argv[1]);
loadMarkeb().then((markeb) => {
  const model = require("node:fs").readFileSync(process.argv[2]);
  const program = markeb.compile(model, { options: { threads: 4 } });
  assert.equal(markeb.verify(model, program.artifact("model.tflite")).verdict, "exact");
  assert(program.npuOperatorCount > 0 && program.cpuOperatorCount === 0 && program.constantBytes > 0);
  program.free();
  program.free();
  const fails = (kind, call) => assert.throws(call, (error) => error instanceof MarkebError && error.kind === kind);
  fails("invalid argument", () => program.artifact("model.tflite"));
  fails("invalid model", () => markeb.compile(model.subarray(0, 100)));
  fails("invalid config", () => markeb.compile(model, { configFiles: { "a.ini": "[System_Config.A]\\nspeed=1" } }));
  fails("cancelled", () => markeb.compile(model, { onProgress: () => true }));
  assert.throws(() => markeb.compile(model, { onProgress() { throw new RangeError(); } }), RangeError);
  console.log("passed");
});
"""
DROP = """([name, content]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
  document.getElementById("drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_node_gives_the_same_bytes(tmp_path):
    assert_same_bytes(["node", EXAMPLE, WASM / "markeb.js"], tmp_path)


def test_the_wrapper_verifies_cancels_and_throws():
    assert "passed" in execute("node", "-e", WRAPPER_SCRIPT, WASM / "markeb.js", paths.DEMO)


def test_the_example_fits_the_declared_types():
    modules = CACHE / "node" / "node_modules"
    types = ["--typeRoots", modules / "@types", "--types", "node", "--target", "es2020", "--module", "commonjs"]
    execute(modules / ".bin" / "tsc", "--noEmit", "--strict", "--allowJs", "--checkJs", *types, EXAMPLE)


@pytest.fixture
def page():
    """Opened from a file. It must ask for nothing else, and raise no error."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        requests, errors = [], []
        page.context.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((WASM / "index.html").as_uri())
        expect(page.locator("#npu")).to_have_value("ethos-u55-128")
        yield page
        assert [url for url in requests if not url.startswith(("blob:", "data:"))] == [page.url]
        assert errors == []


def test_the_page_compiles_a_dropped_model(page):
    page.screenshot(path=SCREENSHOTS / "empty.png")
    page.evaluate(DROP, ["<i>shapes.tflite", base64.b64encode(paths.DEMO.read_bytes()).decode()])
    expect(page.locator("#name")).to_contain_text("<i>shapes.tflite")
    page.select_option("#npu", "ethos-u85-256")
    page.select_option("#optimise", "Size")
    page.click("#compile")
    expect(page.frame_locator("#report").locator("body")).to_contain_text("ethos-u85-256")
    page.screenshot(path=SCREENSHOTS / "result.png")
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.path().read_bytes() == native_bytes(paths.DEMO, "ethos-u85-256")

    page.select_option("#npu", "ethos-u55-128")
    page.fill("#budget", "1")
    page.click("#compile")
    expect(page.locator("#status.failed")).to_contain_text("bytes")
    expect(page.locator("#result")).to_be_hidden()
    page.set_viewport_size({"width": 400, "height": 700})
    page.screenshot(path=SCREENSHOTS / "over_budget.png")


def test_the_page_shows_progress_and_cancels(page, shared):
    page.set_input_files("#file", min(shared.glob("models/mobilenet_v2_224*.tflite")))
    page.click("#compile")
    page.wait_for_selector("#progress[value]")
    page.evaluate("document.getElementById('cancel').click()")
    expect(page.locator("#status")).to_have_text("Cancelled.")
    page.click("#compile")
    page.wait_for_selector("#progress[value]")
    page.screenshot(path=SCREENSHOTS / "progress.png")
    expect(page.locator("#status")).to_contain_text("0 on the CPU")
