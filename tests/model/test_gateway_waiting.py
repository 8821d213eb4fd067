"""A stream whose reply is slow is kept alive, with events that hold nothing of that reply."""

import json
import threading
import time
from dataclasses import replace

import pytest

from support.foreign import told
from support.mock_provider import RENDER, Call, MockProvider, Raw, Reply, fail, say
from support.product import PATIENCE_S
from support.relayed import run_talk
from support.talk import PATHS, calls_of, events_in, items_of

GUARDS = [{"when": {"command": {"matches": "^rm"}}, "deny": "No."}]

# The provider holds back each body until it is asked to go on, which the client does only once
# it has had `beats` signs of life on each stream.
CLIENT = """
def begin(api):
    talk, link = Talk(api, True), http.client.HTTPConnection("127.0.0.1", 4141)
    link.request("POST", talk.path(), talk.body())
    return link
def hear(link, beats):
    answer, early = link.getresponse(), b""
    while early.count(b"\\n\\n") < beats:
        early += answer.read1()
    return answer, early.decode()
def go_on():
    assert Talk(api, task="Go on.").send()[0] == 200
def listen(beats):
    links = {api: begin(api) for api in PATHS}
    heard = {api: hear(link, beats) for api, link in links.items()}
    go_on()
    for api, (answer, early) in heard.items():
        assert (answer.status, answer.headers["content-type"]) == (200, "text/event-stream")
        tell([api, early, answer.read().decode()])
"""


def play(cage, steps, code):
    """Each format gets the steps in turn, and each step pauses after its head."""
    released, left = threading.Event(), {api: list(steps) for api in PATHS}

    def script(request):
        if request.steps[0][1] == "Go on.":
            released.set()
            return say("Going.")
        step = left[request.api].pop(0)
        if isinstance(step, Reply):
            calls = [replace(made, id=f"{request.api}{request.turn}") for made in step.calls]
            step = RENDER[request.api](replace(step, calls=calls), request)
        return replace(step, pause=lambda: released.wait(PATIENCE_S))

    with MockProvider(script) as mock:
        return told(run_talk(cage, mock, CLIENT + code, "chat", guards=GUARDS))


def bash(command):
    return Reply("Secret words.", [Call("Bash", {"command": command})])


def test_a_slow_stream_gets_signs_of_life_and_then_only_the_judged_reply(cage):
    heard = play(cage, [bash("rm a"), bash("ls")], "listen(2)")
    assert len(heard) == len(PATHS)
    for api, early, late in heard:
        assert "Secret" not in early and "rm a" not in early + late
        [[_, tool, args]] = calls_of(items_of(api, True, early + late))
        assert (tool, args) == ("Bash", {"command": "ls"})
        # Codex counts only events, and Google's SDKs take only replies or empty lines.
        assert len(events_in(early)) >= 2 if api != "gemini" else not early.strip()
        if api == "responses":
            events = events_in(early + late)
            assert [event["sequence_number"] for event in events] == list(range(len(events)))
            assert [event["type"] for event in events].count("response.created") == 1
            assert len({event["response"]["id"] for event in events if "response" in event}) == 1


def test_a_failure_after_the_head_is_the_formats_own_event_even_in_a_second_ask(cage):
    steps = [bash("rm a"), fail(429, "Slow down.", code="rate_limit_exceeded")]
    heard = play(cage, steps, "listen(1); go_on()")
    assert len(heard) == len(PATHS)
    for api, _, late in heard:
        if api == "gemini":
            error = json.loads(late)["error"]
            assert (error["code"], error["status"]) == (429, "RESOURCE_EXHAUSTED")
        else:
            [error] = [event["error"] for event in events_in(late) if event.get("type") == "error"]
            assert ("event: error\n" in late) == (api != "chat") and "[DONE]" not in late
        if api == "responses":
            assert events_in(late)[-1]["response"]["error"]["code"] == "rate_limit_exceeded"
        assert error["message"] == "Slow down."


@pytest.mark.slow
def test_the_rest_of_a_stream_whose_client_left_goes_to_no_other_request(cage):
    code = """
link = begin(api)
answer, _ = hear(link, 1)
answer.close(), link.close()
answer, early = hear(begin(api), 3)
go_on()
tell(text_of(items_of(api, True, early + answer.read().decode())[0]["content"]))
"""
    assert play(cage, [say("First."), say("Second.")], code) == ["Second."]


def test_a_slow_failure_keeps_its_status(cage):
    slow = Raw({"error": {"message": "Busy."}}, 529, pause=lambda: time.sleep(1.3))
    with MockProvider([slow, say("Fine.")]) as mock:
        run = run_talk(cage, mock, "tell([one.send()[0], one.send()[0]])", "messages", True)
    assert told(run) == [[529, 200]]
