"""Chromium, for any test of the page: import the fixtures `browser` and `visit`."""

import shutil
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a copy of a folder's page, with only the files `beside` it. Any error, dialog or request fails the test."""
    trouble, tab = [], browser.new_page(offline=True)

    def is_own(url):
        return url.startswith(("data:", "blob:")) or (url.startswith("file:") and url.endswith("/report-poses.js"))

    tab.on("console", lambda message: is_own(message.location["url"]) or trouble.append(message.text))
    tab.on("pageerror", trouble.append)
    tab.on("dialog", trouble.append)
    tab.on("request", lambda sent: sent.is_navigation_request() or is_own(sent.url) or trouble.append(sent))

    def opened(results, width=1280, beside=()):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        for name in ("report.html", *beside):
            shutil.copy(results / name, folder)
        tab.set_viewport_size({"width": width, "height": 900 if width > 760 else 740})
        tab.goto((folder / "report.html").as_uri())
        return tab

    yield opened
    tab.close()
    assert not trouble
