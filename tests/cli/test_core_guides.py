"""The guides to the core of the product work as they are written."""

import pytest

from support.guides import follow
from support.mock_provider import MockProvider, say

pytestmark = pytest.mark.slow

SERVER = "http://127.0.0.1:8080/v1"


def test_tutorial(cage):
    with MockProvider([say("Hello.")]) as mock:
        follow(cage, "tutorial", replace={SERVER: mock.base_url})
    assert len(mock.requests) == 1
