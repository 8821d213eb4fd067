"""The vendors' SDKs against what the gateway writes itself: keep-alive, counts, errors and ids."""

import time
from dataclasses import replace

import pytest

from interop.test_sdks import run_inside
from support.foreign import told
from support.mock_provider import RENDER, Call, MockProvider, Reply, by_turn, events, say

pytestmark = pytest.mark.ci

READ_TIMEOUT_S = 4


@pytest.fixture(scope="module")
def sdks(install):
    return install.venv("openai==3.76.1", "anthropic==2.25.0", "google-genai==3.12.0", "mcp==2.4.1")


def test_a_stream_outlasts_each_sdks_read_timeout_and_so_does_its_failure(cage, sdks):
    def script(request):
        step = RENDER[request.api](say("At last."), request)
        if request.steps[0][1] == "Fail.":
            step = events({"error": {"message": "It broke.", "code": 500}})
        return replace(step, pause=lambda: time.sleep(2 * READ_TIMEOUT_S))

    with MockProvider(script) as mock:
        # The outcome depends on whether a reply or a failure happens to come last.
        options = {"model": "vllm/pinned", "baseUrl": mock.base_url, "status": None}
        run = run_inside(cage, sdks, "patient.py", str(READ_TIMEOUT_S), **options)
    [heard] = told(run)
    assert len(heard) == len(mock.requests) == 8
    for name, text in heard.items():
        assert text == "At last." if name.endswith("Reply.") else "It broke." in text, heard


def test_the_sdks_count_and_get_the_model_and_googles_runs_tools_around_denials(cage, sdks):
    def look(*paths):
        return Reply(calls=[Call("look", {"path": path}, id="") for path in paths], reasoning="Hm.")

    guards = [{"when": {"args.path": "secret"}, "deny": "Not that."}]
    with MockProvider(by_turn([look("secret"), look("secret", "a", "b"), say("Done.")])) as mock:
        options = {"model": "vllm/pinned", "api": "gemini", "baseUrl": mock.url_for("gemini")}
        run = run_inside(cage, sdks, "own_answers.py", guards=guards, **options)
    counts, models, refusal, *answers = told(run)
    assert all(100 <= count <= 120 for count in counts) and models == ["pinned"] * 4
    assert refusal == [403, "PERMISSION_DENIED", "GATEWAY_HOSTED_TOOL"]
    assert answers == [["Done."]] * 2
    for last in mock.requests[2], mock.requests[5]:
        assert all("Not that." in text for text in last.results[:2])
        assert last.results[2:] == ["Saw a.", "Saw b."]
    assert [result["ok"] for result in run.results] == [False, False, True, True] * 2
