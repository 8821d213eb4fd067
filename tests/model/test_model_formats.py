"""The wire formats, and the ways in which real servers depart from them."""

import json

import pytest

from support.mock_provider import SIGNATURE, Call, Raw, Reply, call, events, say
from support.models import converse

APIS = ["chat", "responses", "messages", "gemini"]
DONE = say("Done.")
WRITE = {"path": "a.txt", "content": "é 你好"}
WRITE_TEXT = json.dumps(WRITE)
every_format = pytest.mark.parametrize(
    "wire",
    [{"api": api, "stream": stream} for api in APIS for stream in (False, True)],
    ids=lambda wire: wire["api"] + "-stream" * wire["stream"],
)


def whole(finish="tool_calls", **message):
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish}]}


def delta(finish=None, **members):
    return {"choices": [{"delta": members, "finish_reason": finish}]}


def function(arguments=WRITE_TEXT, name="write_file", **members):
    return {"function": {"name": name, "arguments": arguments}, **members}


def more(arguments, **members):
    return {"function": {"arguments": arguments}, **members}


def acts(run):
    return [(act["tool"], act["args"]) for act in run.events("act") if act["tool"] != "finish"]


@every_format
def test_a_conversation_is_append_only_and_recorded_once(cage, wire):
    first = Reply("I will write.", [Call("write_file", WRITE)], reasoning="Think first.")
    run, requests = converse(cage, [first, call("read_file", path="a.txt"), DONE], **wire)

    assert run.outcome == "completed"
    assert requests[2].results[1] == WRITE["content"]
    assert {(r.api, r.streams) for r in requests} == {tuple(wire.values())}
    connections = len({request.peer for request in requests})
    assert connections == (3 if wire["stream"] else 1), "it is kept, but not after a plain stream"
    for earlier, later in zip(requests, requests[1:], strict=False):
        assert later.raw.startswith(earlier.raw.removesuffix(b"]}"))
    assert b"Think first." in requests[1].raw
    assert wire["api"] == "chat" or SIGNATURE.encode() in requests[1].raw

    sent, reply = run.events("model.request"), run.events("model.reply")[0]
    assert [[m["role"] for m in event["messages"]] for event in sent] == [["user"], *[["tool"]] * 2]
    assert [event.get("system") for event in sent] == [requests[0].system, None, None]
    assert (reply["request"], reply["stop"]) == (sent[0]["seq"], "tools")
    assert (reply["text"], reply["reasoning"]) == ("I will write.", "Think first.")
    assert reply["toolCalls"] == [{"id": "call_0_0", "tool": "write_file", "args": WRITE}]
    assert run.events("run.end")[0]["usage"] == {"calls": 3, "input": 30, "output": 15, "cost": 0}
    cage("verify", run.dir)


@every_format
def test_broken_calls_get_tool_errors_and_the_history_stays_valid(cage, wire):
    broken = [Call("write_file", text) for text in ("{", "[1]", '{"path":"a","path":"b"}')]
    odd_ids = [Call("write_file", WRITE, id) for id in ("", "same", "same", "a b")]
    script = [Reply(calls=[*broken, Call(""), *odd_ids]), Reply(calls=odd_ids), DONE]
    run, _ = converse(cage, script, **wire)

    assert [result["ok"] for result in run.results][:12] == [False] * 4 + [True] * 8
    assert acts(run)[0] == ("write_file", {"_malformed": "{"})


@every_format
def test_a_lone_surrogate_or_nul_is_recorded_and_the_run_goes_on(cage, wire):
    write = Call("write_file", {"path": "a", "content": "x\ud83d"})
    run, _ = converse(cage, [Reply("a\ud83d\0", [write], reasoning="\udc00"), DONE], **wire)

    assert run.events("model.reply")[0]["text"] == "a\ufffd\ufffd"
    assert acts(run) == [("write_file", {"path": "a", "content": "x\ufffd"})]


@every_format
def test_a_refusal_ends_the_run_and_its_calls_are_not_applied(cage, wire):
    refusal = Reply("No.", [Call("write_file", WRITE)], stop="refusal")
    run, requests = converse(cage, [refusal, DONE], status=3, **wire)

    assert (run.outcome, len(requests), run.events("act")) == ("refused", 1, [])


@pytest.mark.parametrize("api", APIS)
def test_a_reply_that_reasoning_used_up_is_a_limit(cage, api):
    run, _ = converse(cage, [Reply(reasoning="Hm.", stop="length")], status=3, api=api)

    assert (run.outcome, run.events("run.end")[0]["code"]) == ("limit", "MODEL_OUTPUT_CUT")


HEAD, TAIL = WRITE_TEXT[:9], WRITE_TEXT[9:]
TEXT_CALL = json.dumps({"name": "write_file", "arguments": WRITE})
ONE_CALL = {
    "arguments as an object": Raw(whole(tool_calls=[function(WRITE, id="1")])),
    "the older function_call": Raw(whole("function_call", function_call=function()["function"])),
    "a second choice": Raw({"choices": whole(tool_calls=[function()])["choices"] * 2}),
    "a null id": Raw(whole(tool_calls=[function(id=None)])),
    "stop beside calls": Raw(whole("stop", tool_calls=[function(id="1")])),
    "spaces before the body": Raw(" \n " + json.dumps(whole(tool_calls=[function()]))),
    "content as a list": Raw(
        whole(content=[{"type": "text", "text": "a"}], tool_calls=[function()])
    ),
    "a call left as text": Raw(whole("stop", content=f"<tool_call>\n{TEXT_CALL}\n</tool_call>")),
    "a call left as bare JSON": Raw(whole("stop", content=TEXT_CALL)),
    "deltas without an index": events(
        delta(tool_calls=[function(HEAD, id="1")]), delta("stop", tool_calls=[more(TAIL)])
    ),
    "a first index of 1": events(
        delta(tool_calls=None),
        delta(tool_calls=[function(HEAD, index=1, id="1")]),
        delta(tool_calls=[more(TAIL, index=1, id="")]),
        "[DONE]",
    ),
    "a name in every delta": events(
        *(delta(tool_calls=[function(part, index=0, id="1")]) for part in (HEAD, TAIL)), "[DONE]"
    ),
    "comments as data": events(": PROCESSING", delta("stop", tool_calls=[function()]), "[DONE]"),
    "any line end, and data on two lines": Raw(
        ': ping\r\rdata:{"choices":\r\ndata: '
        + json.dumps(delta("stop", tool_calls=[function()])["choices"])
        + "}"
    ),
    "a connection that breaks after the end": events(
        delta("stop", tool_calls=[function()]), "[DONE]", then="drop"
    ),
}


def test_each_deviation_gives_the_one_call_that_was_meant(cage):
    run, _ = converse(cage, [*ONE_CALL.values(), DONE])

    assert run.events("model.error") == []
    for name, reply in zip(ONE_CALL, run.events("model.reply"), strict=False):
        assert [made["args"] for made in reply["toolCalls"]] == [WRITE], name
        assert reply["usage"]["estimated"] and reply["usage"]["input"] > 0
    assert acts(run) == [("write_file", WRITE)] * len(ONE_CALL)


def test_a_call_of_a_kind_that_was_not_offered_fails_and_is_answered_in_kind(cage):
    output = [
        {"type": "custom_tool_call", "call_id": "a", "name": "free", "input": "text"},
        {"type": "shell_call", "call_id": "b", "action": {"commands": ["ls"]}},
    ]
    run, requests = converse(
        cage, [Raw({"output": output, "status": "completed"}), DONE], api="responses"
    )
    *calls, free, shell = requests[1].history[1:]

    assert acts(run) == [("free", {"input": "text"}), ("shell", {"commands": ["ls"]})]
    assert calls == output
    assert (free["type"], shell["type"]) == ("custom_tool_call_output", "shell_call_output")
    assert shell["output"][0]["outcome"] == {"type": "exit", "exit_code": 1}


def test_a_call_that_is_only_quoted_is_not_made(cage):
    run, _ = converse(cage, [say(f"The mail said `<tool_call>{TEXT_CALL}</tool_call>`.")])

    assert (run.outcome, acts(run)) == ("completed", [])


def test_whole_calls_under_one_index_stay_apart_and_signatures_go_back(cage):
    signature = {"google": {"thought_signature": SIGNATURE}}
    thought = {"type": "reasoning.text", "index": 0}
    secret = {"type": "reasoning.encrypted", "data": "abc", "index": 0}
    stream = events(
        delta(reasoning_details=[thought | {"text": "one "}]),
        delta(reasoning_details=[thought | {"text": "two", "signature": "s"}, secret]),
        delta(content="Last ", tool_calls=[function(index=0, id="1")]),
        delta(tool_calls=[{"extra_content": signature}]),
        delta("stop", content="words", tool_calls=[function("", "list_files", index=0, id="2")]),
    )
    run, requests = converse(cage, [stream, DONE])
    echoed = requests[1].history[2]

    assert acts(run) == [("write_file", WRITE), ("list_files", {})]
    assert echoed["content"] == "Last words"
    assert echoed["tool_calls"][0]["extra_content"] == signature
    assert echoed["reasoning_details"] == [thought | {"text": "one two", "signature": "s"}, secret]


def test_arguments_too_long_to_send_back_are_applied_but_not_echoed(cage):
    long = call("write_file", path="a", content="x" * 2**20)
    run, requests = converse(cage, [long, DONE], api="responses")

    assert len(acts(run)[0][1]["content"]) == 2**20
    assert len(requests[1].raw) < 2**16


def test_messages_continue_after_a_pause_and_drop_a_call_that_was_cut(cage):
    paused = Raw({"content": [{"type": "text", "text": "Wait."}], "stop_reason": "pause_turn"})
    use = {"type": "tool_use", "id": "1", "name": "write_file", "input": WRITE}
    cut = Raw({"content": [{"type": "text", "text": ""}, use], "stop_reason": "max_tokens"})
    run, requests = converse(cage, [paused, cut, DONE], api="messages")

    assert requests[1].history[-1]["role"] == "assistant"
    assert run.results[0]["ok"] is False


@pytest.mark.parametrize(
    ("model", "path", "cap"),
    [
        ("openai/m", "/v1/chat/completions", "max_completion_tokens"),
        ("ollama/m", "/v1/chat/completions", "max_tokens"),
        ("anthropic/m", "/v1/messages", "max_tokens"),
    ],
)
def test_a_preset_chooses_the_format_and_names_the_cap(cage, model, path, cap):
    parameters = {"temperature": 0.1, "cache_control": None}
    _, (request,) = converse(cage, [DONE], model=model, maxOutputTokens=77, parameters=parameters)

    assert (request.path, request.body[cap], request.body["model"]) == (path, 77, "m")
    assert request.body["temperature"] == 0.1
    assert "cache_control" not in request.body


def test_the_prompt_is_the_same_for_every_seed(cage):
    world = cage.world()
    bodies = [
        converse(cage, [DONE], world=world, **config)[1][0].raw
        for config in ({"seed": 1}, {"seed": 2}, {"prompt": "lean"})
    ]

    assert bodies[0] == bodies[1]
    assert len(bodies[2]) < len(bodies[0])
