"""Copies of a release's lab that tests share, since making one takes longer than most tests."""

import functools
import os
import tempfile
from pathlib import Path

import pytest

from support.product import Cage


def shared_labs():
    with tempfile.TemporaryDirectory(prefix="cage-test-") as folder:
        os.chmod(folder, 0o755)

        @functools.cache
        def lab_of(release):
            place = Path(folder, release.version).resolve()
            place.mkdir()
            cage = Cage(place, Path(os.environ["CAGE_TEST_CACHE"]))
            release.copy_lab(cage)
            return cage

        yield lab_of


@pytest.fixture(scope="session")
def untouched_lab():
    """Gives a release's lab, for tests that change no evidence."""
    yield from shared_labs()


@pytest.fixture(scope="session")
def growing_lab():
    """Gives a release's lab, for tests that add runs and do not mind those of others."""
    yield from shared_labs()
