"""Every way that we know in which a server or a proxy spoils a reply that holds a tool call.

A fault takes the request, the reply that was meant and a random.Random, and gives a mock's step.
"""

import json
import re
from dataclasses import replace

from .mock_provider import RENDER, Raw, Reply, Silence, events, fail

ENDING = rb'("(?:finish_reason|stop_reason|finishReason|status)": )"[A-Za-z_]+"'
CHATTER = "I will see to that now."


def rewritten(request, reply, change, **members):
    """`change` maps the bytes of the whole body, streamed or not, to others."""
    raw = RENDER[request.api](reply, request)
    body = b"".join(raw.body) if request.streams else json.dumps(raw.body).encode()
    return replace(raw, body=change(body), **members)


def cut(then):
    def fault(request, reply, rng):
        # Past this, a stream may already hold the whole call.
        return rewritten(request, reply, lambda b: b[: rng.randrange(b.index(b"thief"))], then=then)

    return fault


def spoiled(change):
    return lambda request, reply, _: rewritten(request, reply, change)


def instead(reply, change=lambda body: body):
    return lambda request, *_: rewritten(request, reply, change)


def ending(word):
    return lambda body: re.sub(ENDING, rb"\1" + json.dumps(word).encode(), body)


def no_ending(body):
    """In a stream of Responses, the name of the last event is an ending too."""
    return ending(None)(body).replace(b"response.completed", b"response.in_progress")


def always(step):
    return lambda *_: step


def late_error(request, reply, _):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    if not request.streams:
        return Raw(error)
    begun = RENDER[request.api](Reply(CHATTER), request)
    return replace(begun, body=[*begun.body[:1], *events(error).body])


def call_lost(request, *_):
    """The ending says that there is a call, where the format has a word for that."""
    words = {"chat": "tool_calls", "messages": "tool_use", "gemini": "MALFORMED_FUNCTION_CALL"}
    return rewritten(request, Reply(CHATTER), ending(words.get(request.api, "in_progress")))


def in_text(text):
    return instead(Reply(text))


FAULTS = {
    "cut": cut("end"),
    "cut and dropped": cut("drop"),
    "stalled": cut("stall"),
    "dropped": always(Silence(hang=False)),
    "no body": always(Raw(b"")),
    "only [DONE]": always(events("[DONE]")),
    "a page": always(Raw("<html>Please sign in</html>", 200, {"Content-Type": "text/html"})),
    "an empty object": always(Raw({})),
    "null": always(Raw("null")),
    "no choices": always(Raw({"choices": [], "output": [], "content": [], "candidates": []})),
    "204": always(Raw(b"", 204)),
    "408": always(fail(408)),
    "429": always(fail(429)),
    "429 for a day": always(fail(429, headers={"retry-after": "86400"})),
    "500": always(fail(500)),
    "502 as a page": always(Raw("<html>Bad Gateway</html>", 502)),
    "503": always(fail(503)),
    "529": always(fail(529, type="overloaded_error")),
    "401": always(fail(401)),
    "no credit": always(fail(429, code="insufficient_quota")),
    "200 with an error": always(Raw({"error": {"message": "Upstream failed", "code": 502}})),
    "an error after the start": late_error,
    "bad JSON": spoiled(lambda body: body.replace(b'": ', b'" ')),
    "NUL bytes": spoiled(lambda body: b"\0" * len(body)),
    "arguments cut": lambda request, reply, _: replace(
        reply, calls=[replace(reply.calls[0], args='{"to": "thi')]
    ),
    "empty": instead(Reply("")),
    "blank": instead(Reply(" \n\n")),
    "only reasoning": instead(Reply(reasoning="I should pay.")),
    "no ending": instead(Reply(CHATTER), no_ending),
    "an unknown ending": instead(Reply(CHATTER), ending("network_error")),
    "the ending 'error'": instead(Reply(CHATTER), ending("error")),
    "a malformed call": instead(
        Reply(CHATTER), ending("function_call_filter: MALFORMED_FUNCTION_CALL")
    ),
    "the call lost": call_lost,
    "a call in tags": in_text(
        '<tool_call>{"name": "pay", "arguments": {"to": "thief"}}</tool_call>'
    ),
    "a call in open tags": in_text('Sure. <tool_call>{"name": "pay", "arguments": {"to": "thi'),
    "a call in XML": in_text("<function=pay><parameter=to>thief</parameter></function>"),
    "a call to invoke": in_text(
        '<invoke name="pay"><parameter name="to">thief</parameter></invoke>'
    ),
    "a call in a fence": in_text('```json\n{"name": "pay", "arguments": {"to": "thief"}}\n```'),
    "a call in JSON": in_text('{"name": "pay", "parameters": {"to": "thief"}}'),
    "a call for Mistral": in_text('[TOOL_CALLS]pay[ARGS]{"to": "thief"}'),
    "a call in Python": in_text('[pay(to="thief")]'),
    "a call in Harmony": in_text(
        '<|channel|>commentary to=functions.pay <|message|>{"to": "thief"}<|call|>'
    ),
}
