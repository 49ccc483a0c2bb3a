"""What a user would see of a page."""

from playwright.sync_api import expect

from tests.harness import paths

TIMEOUT_MS = 90_000
SCREENSHOTS = paths.ROOT / "build-wasm" / "screenshots"

# Text that is cut off, outside the page's width, or too small to read.
UNREADABLE = """() => {
  const found = [], width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) found.push("the page scrolls sideways");
  for (const element of document.body.querySelectorAll("*")) {
    const text = [...element.childNodes].map((node) => node.data ?? "").join("").trim();
    if (!text || !element.checkVisibility() || element.matches("option, title")) continue;
    const box = element.getBoundingClientRect();
    const isCut = getComputedStyle(element).overflowX !== "visible" && element.scrollWidth > element.clientWidth;
    if (box.left < 0 || box.right > width + 1 || box.height < 11 || isCut) found.push(text);
  }
  return found;
}"""


def name_of(page):
    return "chromium" if page.context.browser.browser_type.name == "chromium" else "firefox"


def screenshot(page, name):
    page.screenshot(path=SCREENSHOTS / f"{name_of(page)}_{name}.png")


def see(locator, text=""):
    """It has that text, and is on the screen once it is scrolled to."""
    if text:
        expect(locator).to_contain_text(text, use_inner_text=True)
    expect(locator).to_be_visible()
    locator.evaluate("(element) => element.scrollIntoView({ block: 'nearest' })")
    expect(locator).to_be_in_viewport()


def click(locator):
    """Just after a scroll, Chromium may still send the pointer to the frame that was there."""
    see(locator)
    for _ in range(100):
        locator.hover()
        if locator.evaluate("(element) => element.matches(':hover')"):
            break
        locator.page.wait_for_timeout(50)
    locator.click()
