"""Tests against real third-party programs. `scripts/interop` runs them; the plain suite does not.

A part is one file, test_<part>.py, which says what it needs by asking the `install` fixture:

    @pytest.fixture(scope="module")
    def python(install):
        return install.venv("some-sdk==1.2.3") / "bin/python"

`install` is scripts/lib/dev_cache.py: venv, npm, conda, debian, and cached for anything else.
Mark with `ci` what is light enough to run on every commit.
A test in a browser asks for `page`, `expect` and `serve`; support/browser.py has its helpers.
"""

import importlib.util
import socket
import subprocess
import time
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.browser import chromium
from support.dashboard import dashboards

PATIENCE_MS = 60_000
HERE = Path(__file__).resolve().parent
SCRIPTS = HERE.parents[1] / "scripts"

# A file that is named on pytest's command line is still collected.
collect_ignore_glob = ["test_*.py"]

_spec = importlib.util.spec_from_file_location("dev_cache", SCRIPTS / "lib/dev_cache.py")
dev_cache = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(dev_cache)


def pytest_configure(config):
    config.addinivalue_line("markers", "interop: uses a real third-party program")
    config.addinivalue_line("markers", "ci: an interop test that is light enough for every commit")


def pytest_itemcollected(item):
    if HERE in Path(item.fspath).resolve().parents:
        item.add_marker("interop")


@pytest.fixture(scope="session")
def install():
    return dev_cache


@pytest.fixture(scope="session")
def engine(install):
    """One Chromium for the session: a thread can hold only one Playwright."""
    with chromium(install) as (browser, expect):
        expect.set_options(timeout=PATIENCE_MS)
        yield browser, expect


@pytest.fixture
def expect(engine):
    return engine[1]


@pytest.fixture
def serve(cage):
    yield from dashboards(cage)


@pytest.fixture
def page(engine, serve):
    """A console error fails the test. It depends on `serve`, to close before the servers do."""
    context = engine[0].new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.complaints = []
    page.on("console", lambda message: page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    yield page
    # The page shows an exception in a view as a notice.
    complaints = page.complaints + page.locator("main > .notice:visible").all_inner_texts()
    context.close()
    assert complaints == []


def unused_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_healthy(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
            return True
    except OSError:
        return False


@pytest.fixture(scope="module")
def local_model(tmp_path_factory):
    """`scripts/local-model`, running. Gives `model` and `base_url`, as `run` takes them."""
    script, port = SCRIPTS / "local-model", unused_port()
    dev_cache.run(script, "--fetch-only")
    log = tmp_path_factory.mktemp("local-model") / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            ["nice", script, "--port", str(port), "--threads", "1"],
            env=dev_cache.ENVIRONMENT,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 300
        while not is_healthy(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield SimpleNamespace(model="llama-server/smollm2", base_url=f"http://127.0.0.1:{port}/v1")
    finally:
        server.kill()
        server.wait()
