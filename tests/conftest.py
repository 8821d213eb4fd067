"""Fixtures for every test of the real binary."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.product import Cage


@pytest.fixture
def tmp_path():
    """A folder that is removed afterwards, and that any user can reach, as a jail's must."""
    path = Path(tempfile.mkdtemp(prefix="cage-test-")).resolve()
    path.chmod(0o755)
    yield path
    for folder, names, _ in os.walk(path):
        for name in names:
            if not os.path.islink(inner := os.path.join(folder, name)):
                os.chmod(inner, 0o700)
    shutil.rmtree(path)


def run_gates(cache):
    """Before the workers load the machine, so that no test of a limit or a signal has to do it."""
    with tempfile.TemporaryDirectory(prefix="cage-test-") as folder:
        Cage(Path(folder), cache)("gates", status=None)


def pytest_configure(config):
    """One cache for all workers, so that the gates and the contract are measured once."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.mkdtemp(prefix="cage-test-cache-")
        os.chmod(cache, 0o755)
        os.environ["CAGE_TEST_CACHE"] = cache
        config.add_cleanup(lambda: shutil.rmtree(cache))
        if config.getoption("numprocesses", None):
            run_gates(Path(cache))


@pytest.fixture
def cage(tmp_path):
    """The product, in a fresh folder with a home of its own."""
    product = Cage(tmp_path, Path(os.environ["CAGE_TEST_CACHE"]))
    yield product
    product.close()


JAIL_TESTS = ("test_jail", "test_exec", "test_gates", "test_large_worlds")
# What depends on the user or the kernel, and so is no fault of CI's set-up.
EXCUSES = ("only root", "already run as an ordinary user", "only there", "Landlock ABI", "too old")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skipped test of the jail is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and item.path.name.startswith(JAIL_TESTS):
        reason = str(report.longrepr)
        if not any(excuse in reason for excuse in EXCUSES):
            report.outcome, report.longrepr = "failed", f"CI may not skip this: {reason}"
