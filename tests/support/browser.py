"""The system's Chromium under Playwright, for the dashboard's tests and its benchmark."""

import contextlib
import importlib
import shutil
import sys

PLAYWRIGHT = "playwright==1.66.1"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def chromium(install):
    """`install` is scripts/lib/dev_cache.py. Yields the browser and Playwright's `expect`."""
    if not shutil.which("chromium"):
        install.debian("chromium")
    [packages] = install.venv(PLAYWRIGHT).glob("lib/python*/site-packages")
    sys.path.insert(0, str(packages))
    playwright = importlib.import_module("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        yield browser, playwright.expect
        browser.close()
