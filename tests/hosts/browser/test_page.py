"""The page, through whole sequences."""

import base64
import json
import math
import re
import shlex
import shutil
import time

import markeb
import pytest
from playwright.sync_api import expect

from tests.harness import paths
from tests.harness.builder import Builder
from tests.harness.hosts import execute
from tests.hosts.browser.common import TIMEOUT_MS, UNREADABLE, click, name_of, screenshot, see
from tests.tosa import programs
from tests.tosa.examples import example

U55, U85 = "ethos-u55-128", "ethos-u85-256"
DEMO = {"shapes.tflite": paths.DEMO.read_bytes()}
BOARD = b"""[System_Config.My_Board]
core_clock=200e6
axi0_port=Sram
axi1_port=OffChipFlash
[Memory_Mode.My_Mode]
inherit=Memory_Mode.Shared_Sram
arena_cache_size=32768
"""
DROP = """(files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, content] of files) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
  }
  const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
  document.getElementById("drop").dispatchEvent(event);
}"""


@pytest.fixture
def page(tab):
    tab.goto((paths.ROOT / "dist" / "wasm" / "index.html").as_uri())
    expect(tab.locator("#npu")).to_have_value(U55)
    return tab


def drop(page, files, are_taken=True):
    page.evaluate(DROP, [[name, base64.b64encode(content).decode()] for name, content in files.items()])
    for name in files if are_taken else ():
        see(page.locator("#files"), name)


def report_of(page):
    return page.frame_locator("#report")


def see_result(page, *words):
    """The frame was once there with the right text, and had no height."""
    see(page.locator("#download"))
    for word in words:
        see(page.locator("#status"), word)
    see(page.locator("#report"))
    see(report_of(page).locator("h1"))
    assert report_of(page).locator("main").bounding_box()["height"] > 300


def compile_now(page, *words):
    click(page.locator("#compile"))
    see_result(page, *words)


def download(page, selector):
    """The name and the content. Playwright is not told of Firefox's downloads."""
    if name_of(page) == "chromium":
        with page.expect_download() as event:
            click(page.locator(selector))
        return event.value.suggested_filename, event.value.path().read_bytes()
    folder = page.context.browser.folder
    for old in folder.iterdir():
        old.unlink()
    click(page.locator(selector))
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while time.monotonic() < deadline:
        page.wait_for_timeout(200)
        files = list(folder.iterdir())
        if len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size > 0:
            return files[0].name, files[0].read_bytes()
    raise TimeoutError(selector)


def run_shown_command(page, folder, files, *more):
    """Returns the report, once the file has been found equal to the page's."""
    for name, content in files.items():
        (folder / name).write_bytes(content)
    _, *words = shlex.split(page.locator("#command").inner_text())
    shutil.rmtree(folder / "output", ignore_errors=True)
    execute(paths.CLI, *words, "--emit", ",".join(["json", *more]), cwd=folder)
    name, content = download(page, "#download")
    assert content == (folder / "output" / name).read_bytes()
    (report,) = folder.glob("output/*_report.json")
    return json.loads(report.read_text())


def kibibytes(size):
    return f"{math.ceil(size * 10 / 1024) / 10:,.1f} KiB"


def see_figures(page, report):
    """In the status line and in the report's headline alike."""
    memory = report["memory"]
    figures = [kibibytes(memory[key]) for key in ("total_sram_bytes", "dram_bytes", "flash_bytes") if memory[key]]
    for figure in [*figures, f"{report['estimate']['total_seconds'] * 1e3:.3f} ms"]:
        see(page.locator("#status"), figure)
        expect(report_of(page).locator(".cards")).to_contain_text(figure)


def slow_model():
    b = Builder()
    x = b.input((1, 96, 96, 16))
    for _ in range(40):
        x = b.binary("ADD", x, b.conv(b.depthwise(b.conv(x, 96)), 16))
    return {"slow.tflite": b.finish(x).to_bytes()}


def test_every_compile_shows_its_own_report_and_no_result_outlives_its_settings(page, tmp_path):
    screenshot(page, "empty")
    drop(page, DEMO)
    for _ in range(2):
        compile_now(page, U55)
    page.select_option("#npu", U85)
    see(page.locator("#status"), "The settings have changed")
    for part in ("#download", "#report", "#front"):
        expect(page.locator(part)).to_be_hidden()
    compile_now(page, U85, "of DRAM")
    see(report_of(page).locator("header"), U85)
    see_figures(page, run_shown_command(page, tmp_path, DEMO))
    page.evaluate("scrollTo(0, 0)")
    screenshot(page, "result")

    other = {"it's <i>.tosa": example("CONV2D")}
    drop(page, other)
    expect(page.locator("#download")).to_be_hidden()
    compile_now(page, "it's <i>_vela.npz")
    see(report_of(page).locator("h1"), "it's <i>")


@pytest.mark.parametrize("way", ["button", "settings", "file"])
def test_a_running_compile_is_cancelled_and_the_next_one_works(page, way):
    drop(page, slow_model())
    click(page.locator("#compile"))
    expect(page.locator("#progress[value]")).to_be_visible()
    if way == "button":
        click(page.locator("#cancel"))
    elif way == "settings":
        page.select_option("#npu", U85)
    else:
        drop(page, DEMO)
    see(page.locator("#status"), "Cancelled")
    expect(page.locator("#progress")).to_be_hidden()
    drop(page, DEMO)
    compile_now(page, "shapes_vela.tflite")


def test_a_wrong_file_is_named_and_nothing_is_lost(page):
    drop(page, DEMO)
    compile_now(page)
    wrong = {"page.tflite": b"<!DOCTYPE html><html></html>", "bad.ini": b"[System_Config.A]\ncore_clok=1\n"}
    drop(page, wrong, are_taken=False)
    for words in ("Cannot use page.tflite", "HTML", "bad.ini:2", "core_clock"):
        see(page.locator("#status.failed"), words)
    see(page.locator("#download"))
    compile_now(page, "shapes_vela.tflite")


def test_a_float_model_gets_its_warning_beside_the_button(page, tmp_path):
    b = Builder()
    files = {"float.tflite": b.finish(b.unary("TANH", b.input((1, 4096), "float32"))).to_bytes()}
    page.set_viewport_size({"width": 1200, "height": 500})
    drop(page, files)
    click(page.locator("#compile"))
    expect(page.locator("#warnings")).to_contain_text("NOTHING in this model runs on the NPU")
    expect(page.locator("#warnings")).to_be_in_viewport(ratio=0.95)
    see_figures(page, run_shown_command(page, tmp_path, files))


def test_the_budget_is_for_all_that_the_firmware_needs_and_one_click_meets_it(page, tmp_path):
    with pytest.raises(markeb.OverBudgetError) as failure:
        markeb.compile(paths.DEMO, U55, sram_budget=1024)
    drop(page, DEMO)
    page.fill("#budget", "1")
    click(page.locator("#compile"))
    see(page.locator("#status.failed"), f"The least that does is {kibibytes(failure.value.needed)}")
    click(page.locator("#remedy summary"))
    see(page.locator("#remedy"), f"at least {failure.value.needed} bytes")
    assert "--" not in page.locator("#outcome").inner_text()
    page.set_viewport_size({"width": 400, "height": 800})
    see(page.locator("#apply-remedy"), kibibytes(failure.value.needed).replace(".0 ", " "))
    screenshot(page, "over_budget")
    click(page.locator("#apply-remedy"))
    see_result(page)
    report = run_shown_command(page, tmp_path, DEMO)
    assert report["tflite_micro"]["arena_bytes"] == failure.value.needed <= float(page.input_value("#budget")) * 1024

    click(page.locator("#more summary"))
    page.fill("#option-flash-budget", "1KB")
    page.fill("#budget", "")
    click(page.locator("#compile"))
    click(page.get_by_role("button", name=re.compile("Set flash-budget to")))
    see_result(page)


def test_what_binds_the_plan_is_said(page):
    expect(page.locator("#budget")).to_have_attribute("placeholder", "No limit")
    page.select_option("#npu", "ethos-u65-256")
    see(page.locator("#hints"), "384 KiB")
    expect(page.locator("#budget")).to_have_attribute("placeholder", re.compile("384"))
    page.select_option("#optimise", "Size")
    page.fill("#budget", "100")
    see(page.locator("#hints"), "the goal does not count")
    expect(page.locator("#optimise")).to_be_disabled()


def test_a_board_and_every_option_give_the_file_of_the_command_line(page, tmp_path):
    files = {**DEMO, "my board.ini": BOARD}
    drop(page, files)
    expect(page.locator("#system")).to_have_value("My_Board")
    see(page.locator("#hints"), "My_Mode limits the NPU's SRAM to 32 KiB")
    click(page.locator("#more summary"))
    main = {"accelerator-config", "system-config", "memory-mode", "optimise", "sram-budget", "no-interpreter"}
    listed = page.locator("#options label:visible").all_inner_texts()
    assert set(listed) == {option["key"] for option in markeb.options()["options"]} - main
    page.check("#option-keep-inputs")
    page.fill("#option-name", "my net")
    page.select_option("#option-input-type", "uint8")
    screenshot(page, "options")

    for output, kind in (("tflite", "micro"), ("raw", "bare")):
        page.select_option("#output", output)
        compile_now(page, "My_Board, My_Mode")
        assert run_shown_command(page, tmp_path, files, kind)["inputs"][0]["type"] == "uint8"
        for selector in ("#download-header", "#download-source"):
            name, content = download(page, selector)
            assert name.startswith(f"my_net_{kind}.") and content == (tmp_path / "output" / name).read_bytes()
    click(page.get_by_role("button", name="Remove my board.ini"))
    expect(page.locator("#mode")).to_have_value("Shared_Sram")


def test_choosing_a_point_of_the_front_compiles_it(page):
    front = markeb.compile(paths.DEMO, U55).report["plan"]["front"]
    drop(page, DEMO)
    compile_now(page)
    points = page.locator("#points button")
    expect(points).to_have_count(len(front))
    points.first.focus()
    page.keyboard.press("Enter")
    see_result(page, kibibytes(front[0]["total_sram_bytes"]))
    expect(points.first).to_have_attribute("aria-pressed", "true")
    see(report_of(page).locator(".cards"), f"{front[0]['cycles']:,} NPU cycles")

    click(report_of(page).locator("circle.point").last)
    see_result(page, kibibytes(front[-1]["total_sram_bytes"]))
    see(report_of(page).locator(".cards"), f"{front[-1]['cycles']:,} NPU cycles")
    click(report_of(page).locator("nav").get_by_text("Layers"))
    expect(report_of(page).locator("#layers h2")).to_be_in_viewport()


def test_a_limit_that_the_page_has_raised_is_shown_and_lasts_for_one_model(page):
    drop(page, {**DEMO, "small.ini": BOARD.replace(b"32768", b"8000")})
    compile_now(page)
    see(page.locator("#points button").last, "Past the mode's limit")
    click(page.locator("#points button").last)
    see_result(page)
    see(page.locator("#hints"), "in place of the mode's 7.81 KiB")
    drop(page, {"other.tflite": DEMO["shapes.tflite"]})
    see(page.locator("#hints"), "limits the NPU's SRAM to 7.81 KiB")
    assert "arena-cache-size" not in page.locator("#command").inner_text()

    click(page.locator("#more summary"))
    page.check("#option-resident-weights")
    see(page.locator("#hints"), "runs without an interpreter")
    expect(page.locator("#output")).to_have_value("raw")
    page.uncheck("#option-resident-weights")
    assert "raw" not in page.locator("#command").inner_text()


def test_the_suggestion_is_one_click(page):
    b = Builder()
    graph = b.finish(b.conv(b.quantize(b.input((1, 16, 16, 8), "float32"), "int8"), 8))
    drop(page, {"edges.tflite": graph.to_bytes()})
    compile_now(page, "on the CPU")
    click(page.locator("#apply-suggestion"))
    see(page.locator("#command"), "--integer-io")
    see_result(page)
    assert "on the CPU" not in page.locator("#status").inner_text()


def test_velas_file_is_inspected_compared_and_verified(page, vela):
    path = vela(
        paths.DEMO,
        "--accelerator-config",
        U85,
        "--config",
        "Arm/vela.ini",
        "--system-config",
        "Ethos_U85_SYS_DRAM_Mid",
        "--memory-mode",
        "Shared_Sram",
    )
    drop(page, {"theirs.tflite": path.read_bytes()})
    expect(page.locator("#npu")).to_have_value(U85)
    theirs = markeb.inspect(path)
    see_figures(page, theirs)

    drop(page, DEMO)
    compile_now(page)
    ours = markeb.compile(paths.DEMO, U85, memory_mode="Shared_Sram").report
    row = page.locator("#comparison tr", has_text="NPU cycles")
    for figure in (ours["estimate"]["cycles"], theirs["estimate"]["cycles"]):
        see(row, f"{figure:,}")
    expect(page.locator("#comparison .warning")).to_have_count(0)
    click(page.locator("#files").get_by_role("button", name="Verify"))
    see(page.locator("#files .verdict"), markeb.verify(paths.DEMO, path).report["message"])
    page.evaluate("scrollTo(0, 0)")
    screenshot(page, "compared")

    drop(page, {"other.pte": programs.inverting(U55)})
    see(page.locator("#comparison"), "may not be the same model")


def test_a_result_is_verified_with_progress_and_cancel(page):
    drop(page, DEMO)
    compile_now(page)
    click(page.locator("#more summary"))
    page.fill("#option-runs", "50000")
    click(page.locator("#verify"))
    expect(page.locator("#progress[value]")).to_be_visible()
    click(page.locator("#cancel"))
    see(page.locator("#status"), "Cancelled")
    assert download(page, "#download-header")[0] == "shapes_micro.h"
    page.fill("#option-runs", "")
    click(page.locator("#verify"))
    see(page.locator("#verdict"), "Exact")
    page.fill("#option-seed", "7")
    expect(page.locator("#verdict")).to_be_hidden()

    program = markeb.compile(paths.DEMO, U55)
    stream = program.command_streams[0]
    hasty = program.tflite.replace(stream, stream.replace(b"\x11\0\0\0\x02\0\0\0", b"\x12\0\x01\0\x02\0\0\0"))
    drop(page, {"hasty.tflite": hasty})
    click(page.locator("#files").get_by_role("button", name="Verify"))
    see(page.locator("#files .verdict"), "Wrong")


@pytest.mark.parametrize("width", [320, 400, 800])
def test_all_of_it_can_be_read_on_a_narrow_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    drop(
        page,
        {**DEMO, "a_file_with_a_very_long_name_indeed.tflite": markeb.compile(paths.DEMO, U55, optimise="Size").tflite},
    )
    click(page.locator("#more summary"))
    compile_now(page)
    page.locator("#front").evaluate("(front) => (front.open = true)")
    assert page.evaluate(UNREADABLE) == []
    page.locator("#front").scroll_into_view_if_needed()
    screenshot(page, f"page_{width}")
    # The frame is as tall as the report, so that there is one scroll bar.
    see(report_of(page).locator("footer"))
    assert report_of(page).locator("html").evaluate("(root) => root.scrollHeight - innerHeight") <= 1
