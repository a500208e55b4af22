"""Chromium, as fixtures for a conftest.py to import."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from support.servers import require

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 60_000
# Chromium drops its requests when any interface of the machine changes, as when a container starts.
NOT_THE_PAGES_FAULT = "ERR_NETWORK_CHANGED"


# Not for the session: while Playwright is open its event loop runs in this thread, where other tests may start theirs.
@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium", "chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


@contextmanager
def faultless(page, server, expected=()):
    """Any error in the console, or request to another origin, fails the test. The page is closed at the end."""
    errors, addresses = [], []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.context.on("request", lambda request: addresses.append(request.url))
    yield
    page.close()
    assert [each for each in errors if not any(text in each for text in (*expected, NOT_THE_PAGES_FAULT))] == []
    assert [each for each in addresses if not each.startswith(f"{server.url}/")] == []
