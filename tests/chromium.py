"""The headless browser that page tests share."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

# Without these, Chromium itself calls home.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def launched():
    """The `chromium` on PATH, or a skipped test."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("no chromium on PATH to open the page in")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


def watched(browser, **options):
    """An offline tab, and a list of its script errors and its requests to the network."""
    tab, trouble = browser.new_page(offline=True, **options), []
    tab.set_default_timeout(120_000)
    tab.on("request", lambda sent: sent.url.startswith("http") and trouble.append(sent.url))
    tab.on("pageerror", trouble.append)
    # A request that the page's own policy blocks shows up here.
    tab.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    return tab, trouble


def downloaded(tab, button):
    with tab.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()
