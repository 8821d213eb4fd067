"""The system's Chromium under Playwright, for the dashboard's tests and its benchmark."""

import contextlib
import importlib
import os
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
MARKUP = (
    "\"'><img class=planted src=/planted onerror=window.planted=1>"
    "<script class=planted>window.planted=1</script>"
)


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


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def photograph(page, name):
    """Keeps a picture, if CAGE_SCREENSHOTS names a folder."""
    if folder := os.environ.get("CAGE_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def open_run(page, dashboard, run_id, query=""):
    """Only the first call loads the page. A later one changes its address, as a link does."""
    start = f"{dashboard.origin}/" if page.url.startswith(dashboard.origin) else dashboard.url
    page.goto(f"{start}#/runs/{run_id}{query and '?'}{query}")


def assert_fits_a_phone(page, name):
    """Nothing makes the page scroll sideways at 390 px. With CAGE_SCREENSHOTS, keeps four forms."""
    usual = page.viewport_size
    for size in ({"width": 390, "height": 844}, usual):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), size
        for theme in ("dark", "light") if os.environ.get("CAGE_SCREENSHOTS") else ():
            page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
            page.evaluate("scrollTo(0, 0)")
            path = f"{os.environ['CAGE_SCREENSHOTS']}/{name}-{size['width']}-{theme}.png"
            page.screenshot(path=path, full_page=True)


def shorten_pauses(page):
    """The page asks the server again ten times as often, so that a test need not wait as long."""
    page.add_init_script("{ const wait = setTimeout; setTimeout = (f, ms) => wait(f, ms / 10); }")


def refused(page):
    """Checks that the page shows nothing but a refusal, and returns its words."""
    notice = page.locator("main > .notice:visible")
    notice.wait_for()
    assert page.locator("main > div:visible, dialog:visible").count() == 0, page.url
    assert page.locator(".exits a").count() > 0, page.url
    return notice.inner_text()


def overflowing(page, selector):
    """The texts of those elements that are cut off, or that reach past the window."""
    return page.locator(selector).evaluate_all(
        """(all) => all.filter((one) => one.scrollWidth > one.clientWidth + 1 && one.clientWidth
            || one.getBoundingClientRect().right > innerWidth).map((one) => one.textContent)"""
    )
