"""Debian's Chromium, kept from the network."""

import shutil
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
# Chromium looks up its maker's hosts at every start.
_QUIET += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

needs_chromium = pytest.mark.skipif(
    not shutil.which("chromium"), reason="chromium is not on the PATH"
)


@contextmanager
def browser_page():
    with (
        sync_playwright() as driver,
        closing(
            driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        ) as browser,
    ):
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(90_000)
        yield page
