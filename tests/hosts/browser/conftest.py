"""Debian's two browsers. Screenshots go to build-wasm/screenshots."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.hosts.browser.common import TIMEOUT_MS


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        folder = tmp_path_factory.mktemp("downloads")
        if request.param == "chromium":
            launched = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        else:
            launched = playwright.firefox.launch(
                channel="moz-firefox", executable_path=shutil.which("firefox-esr"), downloads_path=folder
            )
        launched.folder = folder
        yield launched
        launched.close()


@pytest.fixture
def tab(browser):
    """What is opened in it must ask for nothing else, and raise no error."""
    page = browser.new_page(viewport={"width": 1200, "height": 1000})
    page.set_default_timeout(TIMEOUT_MS)
    requests, errors = [], []
    page.context.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert [url for url in requests if not url.startswith(("blob:", "data:", page.url.split("#")[0]))] == []
    assert errors == []
    page.close()
