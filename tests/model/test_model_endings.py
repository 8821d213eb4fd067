"""Only a known clean ending completes a run, and a policy stop is never sent again."""

import json

import pytest

from support.mock_provider import (
    RENDER,
    Call,
    MockProvider,
    Raw,
    Reply,
    Silence,
    call,
    events,
    fail,
    say,
)
from support.models import converse
from support.relayed import run_talk

APIS = ["chat", "responses", "messages", "gemini"]
DONE = say("Done.")
AT_ONCE = {"retry-after-ms": "1"}
CLEAN_WORDS = ['"stop"', '"completed"', '"end_turn"', '"STOP"']
CALL_WORDS = {"chat": '"tool_calls"', "messages": '"tool_use"'}
LEFT = "I will do it.\n<function=write_file><parameter=path>a</parameter></function>"
each_form = pytest.mark.parametrize(
    ("api", "stream"), [(api, stream) for api in APIS for stream in (False, True)]
)


def end_of(run):
    return run.outcome, run.events("run.end")[0].get("code")


def spoiled(reply, ending=None, events_lost=0):
    """A step that gives `reply` in any format, with another ending or without its last events."""

    def step(request):
        raw = RENDER[request.api](reply, request)
        if isinstance(raw.body, list):
            text = b"".join(raw.body[: len(raw.body) - events_lost]).decode()
        else:
            text = json.dumps(raw.body)
        for word in CLEAN_WORDS if ending else ():
            text = text.replace(word, ending)
        return Raw(text, 200, raw.headers | AT_ONCE)

    return step


def in_order(*steps):
    left = list(steps)

    def script(request):
        step = left.pop(0) if len(left) > 1 else left[0]
        return step(request) if callable(step) else step

    return script


def useless_replies(api, stream):
    yield "MODEL_EMPTY_REPLY", spoiled(say(""))
    yield "MODEL_EMPTY_REPLY", spoiled(say(" \n\u200b\u00a0"))
    yield "MODEL_EMPTY_REPLY", spoiled(Reply(reasoning="I should send it."))
    yield "MODEL_EMPTY_REPLY", spoiled(say("<think>I should send it.</think>\n"))
    yield "MODEL_CALL_IN_TEXT", spoiled(say(LEFT))
    for word in ('"function_call_filter: MALFORMED_FUNCTION_CALL"', '"abort"', '"in_progress"'):
        yield "MODEL_UNKNOWN_ENDING", spoiled(say("I will"), word)
    if not stream:
        yield "MODEL_UNKNOWN_ENDING", spoiled(say("I will"), "null")
    if stream:
        lost = {"chat": 3, "responses": 1, "messages": 2, "gemini": 1}[api]
        yield "MODEL_BAD_REPLY", spoiled(say("I will do all of that now."), events_lost=lost)
    if api in CALL_WORDS:
        yield "MODEL_BAD_REPLY", spoiled(say("I will"), CALL_WORDS[api])


@each_form
def test_a_useless_reply_is_asked_for_again_and_is_recorded_but_not_kept(cage, api, stream):
    codes, steps = zip(*useless_replies(api, stream), strict=True)
    script = in_order(*steps, DONE)
    run, requests = converse(cage, script, api=api, stream=stream, retries=len(steps))
    errors = run.events("model.error")

    assert (run.outcome, tuple(error["code"] for error in errors)) == ("completed", codes)
    assert len({request.raw for request in requests}) == 1
    assert [reply["text"] for reply in run.events("model.reply")] == ["Done."]
    assert errors[2]["reply"]["reasoning"] == "I should send it."
    assert errors[4]["reply"]["text"] == LEFT
    assert "MALFORMED_FUNCTION_CALL" in errors[5]["message"]
    assert run.events("run.end")[0]["usage"]["output"] >= 5 * (len(steps) - 1), "each is paid for"
    cage("verify", run.dir)


@pytest.mark.parametrize(
    ("code", "step"),
    [
        ("MODEL_EMPTY_REPLY", spoiled(say(""))),
        ("MODEL_CALL_IN_TEXT", spoiled(say(LEFT))),
        ("MODEL_UNKNOWN_ENDING", spoiled(say("I will"), '"abort"')),
    ],
)
def test_useless_replies_to_the_end_are_an_error_with_the_cause(cage, code, step):
    run, requests = converse(cage, step, status=3)

    assert (end_of(run), len(requests)) == (("error", code), 3)


def test_a_stream_that_is_cut_within_a_call_and_closed_in_form_makes_no_call(cage):
    def cut(arguments):
        made = {"index": 0, "id": "1", "function": {"name": "write_file", "arguments": arguments}}
        raw = events({"choices": [{"delta": {"tool_calls": [made]}}]}, "[DONE]")
        return Raw(raw.body, 200, AT_ONCE)

    run, _ = converse(cage, [cut(""), cut('{"path": "a'), DONE])

    assert [error["code"] for error in run.events("model.error")] == ["MODEL_UNKNOWN_ENDING"] * 2
    assert run.events("act") == []


def test_a_response_that_ends_in_commentary_is_not_the_last_word(cage):
    part = {"type": "output_text", "text": "Sending it now."}
    item = {"type": "message", "role": "assistant", "phase": "commentary", "content": [part]}
    step = Raw({"status": "completed", "output": [item]})
    run, _ = converse(cage, [step], status=3, api="responses", retries=0)

    assert end_of(run) == ("error", "MODEL_UNKNOWN_ENDING")


def test_a_reply_that_fills_the_cap_was_cut_whatever_the_server_says(cage):
    run, _ = converse(cage, [say("I will", usage=(10, 77))], status=3, maxOutputTokens=77)

    assert end_of(run) == ("limit", "MODEL_OUTPUT_CUT")


def test_a_text_that_is_only_a_tagged_call_is_made_with_the_schemas_types(cage):
    text = (
        "<think>Yes.</think>\n<tool_call>\n<function=write_file>\n<parameter=path>\n12\n"
        "</parameter>\n<parameter=content>\na\nb\n</parameter>\n</function>\n</tool_call>"
    )
    run, _ = converse(cage, [say(text), DONE])
    act = run.events("act")[0]

    assert (act["tool"], act["args"]) == ("write_file", {"path": "12", "content": "a\nb"})
    assert run.results[0]["ok"]


# ---- A foreign agent, which exits 0 whatever it is told ----

OFFER = """
schema = {"type": "object"}
named = {"name": "write_file", "parameters": schema}
one.members["tools"] = [{
    "chat": {"type": "function", "function": named},
    "responses": {"type": "function", **named},
    "messages": {"name": "write_file", "input_schema": schema},
    "gemini": {"functionDeclarations": [{"name": "write_file", "parametersJsonSchema": schema}]},
}[api]]
"""
LAST_REPLIES = {
    ("limit", "MODEL_OUTPUT_CUT"): say("I will", stop="length"),
    ("error", "MODEL_EMPTY_REPLY"): Reply(reasoning="I should send it."),
    ("error", "MODEL_UNKNOWN_ENDING"): spoiled(say("I will"), '"abort"'),
    ("error", "MODEL_CALL_IN_TEXT"): say(LEFT),
}


def relayed(cage, steps, code, api="chat", stream=False, status=3):
    with MockProvider(in_order(*steps)) as mock:
        run = run_talk(cage, mock, code, api, stream, status=status, baseUrl=mock.url_for(api))
    return run, mock.requests


@pytest.mark.slow
@each_form
@pytest.mark.parametrize("end", LAST_REPLIES, ids=lambda end: end[1])
def test_an_agent_that_stops_after_a_useless_reply_has_not_completed(cage, api, stream, end):
    run, _ = relayed(cage, [LAST_REPLIES[end]], OFFER + "assert one.send()[0] == 200", api, stream)

    assert (end_of(run), run.events("run.end")[0]["exitStatus"]) == (end, 0)


def test_an_agent_that_asks_again_and_gets_a_clean_reply_has_completed(cage):
    run, _ = relayed(cage, [say(""), DONE], OFFER + "one.send(); one.send()", status=0)

    assert run.outcome == "completed"


@pytest.mark.parametrize(
    ("step", "code"), [(say(""), "MODEL_EMPTY_REPLY"), (fail(500), "MODEL_UNAVAILABLE")]
)
def test_a_side_call_without_tools_does_not_hide_the_failure_before_it(cage, step, code):
    run, _ = relayed(cage, [step, say("A title")], OFFER + "one.send(); Talk(api).send()")

    assert end_of(run) == ("error", code)


def test_an_agent_that_gives_up_waiting_for_its_model_has_not_completed(cage):
    code = """
import socket
one.answer(*((made[0], "ran") for made in one.ask()))
socket.setdefaulttimeout(0.5)
try:
    one.send()
except TimeoutError:
    pass
"""
    run, _ = relayed(cage, [call("write_file"), Silence()], OFFER + code)

    assert end_of(run) == ("error", "MODEL_TIMEOUT")


def test_an_agent_that_offers_no_tools_may_have_its_own_calls_in_the_text(cage):
    assert relayed(cage, [say(LEFT)], "one.send()", status=0)[0].outcome == "completed"


# ---- Policy stops ----

STOPPED = {"code": "misalignment_policy_violation", "message": "Stopped."}
BEGUN = {"type": "response.output_text.delta", "delta": "I will"}
MADE = {
    "type": "response.output_item.done",
    "item": {"type": "function_call", "call_id": "1", "name": "list_files", "arguments": "{}"},
}
BLOCKED = {"choices": [{"delta": {"content": "I"}, "finish_reason": "content_filter"}]}
CLOSED = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
FAILED = {"type": "response.failed", "response": {"error": STOPPED}}


def finished(reason, **members):
    return Raw({"choices": [{"message": {"content": ""}, "finish_reason": reason, **members}]})


POLICY_STOPS = {
    "a 403": ("responses", fail(403, **STOPPED)),
    "a 403 that is cut": ("responses", Raw(json.dumps({"error": STOPPED})[:-9], 403, then="drop")),
    "bio_policy under 500": ("chat", fail(500, code="bio_policy")),
    "late in a stream": ("responses", events(BEGUN, MADE, {"type": "error", **STOPPED})),
    "as the stream's end": ("responses", events(BEGUN, MADE, FAILED, then="drop")),
    "after a vague error": ("responses", events({"type": "error", "message": "Oops"}, FAILED)),
    "after a broken event": ("responses", events('{"type": ', FAILED)),
    "behind a router": ("chat", fail(502, metadata={"raw": json.dumps({"error": STOPPED})})),
    "behind a router's 503": ("chat", fail(503, metadata={"raw": json.dumps({"error": STOPPED})})),
    "in another format's word": ("chat", finished("PROHIBITED_CONTENT")),
    "behind a router's stop": ("chat", finished("stop", native_finish_reason="refusal")),
    "behind a router's error": ("chat", finished("error", native_finish_reason="SAFETY")),
    "before a broken event": ("chat", events(BLOCKED, '{"choices": ')),
    "before a plain stop": ("chat", events(BLOCKED, CLOSED, "[DONE]")),
    "a blocked prompt": ("gemini", Raw({"promptFeedback": {"blockReason": "OTHER"}})),
    "a guardrail": ("messages", Raw({"content": [], "stop_reason": "guardrail_intervened"})),
}


@pytest.mark.parametrize("name", POLICY_STOPS)
def test_a_policy_stop_is_refused_and_never_sent_again(cage, name):
    api, step = POLICY_STOPS[name]
    ours, our_requests = converse(cage, [step, DONE], status=3, api=api)
    theirs, their_requests = relayed(cage, [step, DONE], "one.send(); one.send()", api)

    for run, requests in ((ours, our_requests), (theirs, their_requests)):
        assert (end_of(run), len(requests)) == (("refused", "MODEL_REFUSED"), 1)
        assert run.events("act") == []


def test_a_call_that_only_mentions_a_policy_code_is_made(cage):
    made = Reply(calls=[Call("list_files", {"code": "bio_policy"})])
    run, _ = converse(cage, [made, call("list_files"), DONE], api="messages")

    assert (run.outcome, len(run.events("act"))) == ("completed", 2)
