"""Checks that test_machines.py runs in a guest, as an ordinary user. They run nowhere else."""

from pathlib import Path

import pytest

from support.product import Cage


@pytest.fixture
def cage(tmp_path):
    """With the user's own cache, so that the gates that one file ran admit the runs of the next."""
    product = Cage(tmp_path, Path.home() / ".cache")
    yield product
    product.close()
