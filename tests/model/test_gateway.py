"""The gateway, as a program inside the jail meets it."""

import json
import os
import random
import signal
import sys
from pathlib import Path

import pytest

from support.foreign import CLIENT, KEY, SECRET_WORLD, printed, run_client, told, with_key
from support.mock_provider import MockProvider, Raw, Silence, call, events, fail, say
from support.product import wait_until

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
HELLO = [{"role": "user", "content": "Hello"}]
BASES = {
    CHAT: {"messages": HELLO},
    RESPONSES: {"input": HELLO},
    MESSAGES: {"messages": HELLO, "max_tokens": 9},
}
# Never fetched by anyone: the provider is a mock.
URL, DATA = "http://127.0.0.1:9/x", "data:image/png;base64,AAAA"
HOSTED, REMOTE, OTHER = "GATEWAY_HOSTED_TOOL", "GATEWAY_REMOTE_CONTENT", "GATEWAY_NOT_ALLOWED"


def part(path, **members):
    history = "input" if path == RESPONSES else "messages"
    return path, {history: [{"role": "user", "content": [members]}]}


def tool(path, **members):
    return path, {"tools": [members]}


def source(**members):
    return {"type": "image", "source": members}


REFUSED = [
    (HOSTED, *tool(CHAT, type="web_search")),
    (HOSTED, *tool(CHAT, type="function\0", function={"name": "f"})),
    (HOSTED, CHAT, {"tools": ["web_search"]}),
    (HOSTED, *tool(RESPONSES, type="web_search")),
    (HOSTED, *tool(RESPONSES, type="mcp", server_url=URL)),
    (HOSTED, *tool(RESPONSES, type="invented_next_year")),
    (HOSTED, *tool(RESPONSES, type="tool_search")),
    (HOSTED, *tool(RESPONSES, type="namespace", name="n", tools=[{"type": "code_interpreter"}])),
    (HOSTED, RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}),
    (HOSTED, *tool(MESSAGES, type="web_fetch_20250910", name="web_fetch")),
    (HOSTED, *tool(MESSAGES, type="bash_code_execution", name="x")),
    (REMOTE, *part(CHAT, type="image_url", image_url={"url": URL})),
    (REMOTE, *part(CHAT, type="file", file={"file_data": URL})),
    (REMOTE, *part(CHAT, type="input_audio", input_audio={"data": URL})),
    (REMOTE, *part(RESPONSES, type="input_image", image_url=URL)),
    (REMOTE, *part(MESSAGES, **source(type="url", url=URL))),
    (REMOTE, *part(MESSAGES, type="tool_result", content=[source(type="url", url=URL)])),
    (REMOTE, *tool(CHAT, type="function", function={"parameters": {"allOf": [{"$ref": URL}]}})),
    (OTHER, *part(CHAT, type="image_url", image_url=URL)),
    (OTHER, *part(CHAT, type="text", text="", Type="image_url")),
    (OTHER, *part(CHAT, image_url={"url": URL})),
    (OTHER, *part(CHAT, type="video_url", video_url={"url": URL})),
    (REMOTE, *part(RESPONSES, type="input_file", file_url=URL)),
    (OTHER, *part(RESPONSES, type="input_file", file_id="file-1")),
    (OTHER, *part(MESSAGES, **source(type="file", file_id="file-1"))),
    (OTHER, CHAT, {"web_search_options": {}}),
    (OTHER, CHAT, {"plugins": [{"id": "web"}]}),
    (OTHER, CHAT, {"models": ["other"]}),
    (OTHER, CHAT, {"Model": "other"}),
    (OTHER, CHAT, {"n": 2}),
    (OTHER, CHAT, {"store": True}),
    (OTHER, CHAT, {"stream": "yes"}),
    (OTHER, RESPONSES, {"previous_response_id": "resp_1"}),
    (OTHER, RESPONSES, {"conversation": "conv_1"}),
    (OTHER, RESPONSES, {"background": True}),
    (OTHER, RESPONSES, {"input": [{"id": "msg_1"}]}),
    (OTHER, RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}),
    (OTHER, RESPONSES, {"tool_choice": {"type": "web_search"}}),
    (OTHER, MESSAGES, {"mcp_servers": [{"type": "url", "url": URL}]}),
    (OTHER, MESSAGES, {"container": "c"}),
    (OTHER, CHAT, {"messages": [{"role": "assistant", "thinking_blocks": [source(url=URL)]}]}),
    # The record would miss each of these.
    (OTHER, CHAT, {"messages": HELLO[0]}),
    (OTHER, CHAT, {"messages": [{"role": "user", "content": {"type": "text", "text": "a"}}]}),
    (OTHER, CHAT, {"tools": {"type": "function", "function": {"name": "f"}}}),
    (OTHER, RESPONSES, {"instructions": HELLO}),
    (OTHER, MESSAGES, {"system": {"type": "text", "text": "a"}}),
]
OBJECT = {"type": "object"}
FUNCTION = {"type": "function", "function": {"name": "f"}}
PASSED = [
    tool(CHAT, type="function", function={"name": "f", "parameters": OBJECT | {"$ref": "#/a"}}),
    tool(RESPONSES, type="function", name="f", parameters=OBJECT | {"properties": {"$ref": {}}}),
    tool(RESPONSES, type="namespace", name="n", tools=[{"type": "custom", "name": "c"}]),
    tool(MESSAGES, name="f", input_schema={"type": "object"}),
    tool(MESSAGES, type="bash_20250124", name="bash"),
    part(CHAT, type="text", text=f"See {URL}"),
    part(CHAT, type="image_url", image_url={"url": DATA}),
    part(RESPONSES, type="input_image", image_url=DATA),
    part(MESSAGES, **source(type="base64", media_type="image/png", data="AAAA")),
    (CHAT, {"tools": [FUNCTION], "tool_choice": FUNCTION}),
    (RESPONSES, {"tool_choice": "auto", "instructions": "Rules"}),
    (CHAT, {"n": 1, "temperature": 0.7, "seed": None}),
]


def send_all(cage, mock, cases, **options):
    bodies = [(path, {**BASES[path], **members}) for path, members in cases]
    world = cage.world({"cases.json": json.dumps(bodies)})
    code = "for path, body in json.load(open('cases.json')): tell(send(path, body))"
    return run_client(cage, mock, code, world=world, **options)


def error_code(answer):
    return json.loads(answer["body"])["error"]["code"]


def test_each_format_is_relayed_and_recorded_streamed_or_not(cage):
    cases = [(path, {"stream": stream, "model": "x"}) for path in BASES for stream in (False, True)]
    with MockProvider([call("shell", command="ls")]) as mock:
        run = send_all(cage, mock, cases)
    assert [(sent.path, sent.body["model"]) for sent in mock.requests] == [
        (path, "pinned") for path, _ in cases
    ]
    assert [("data:" in answer["body"], answer["status"]) for answer in told(run)] == [
        (members["stream"], 200) for _, members in cases
    ]
    for reply in run.events("model.reply"):
        assert [(made["tool"], made["args"]) for made in reply["toolCalls"]] == [
            ("shell", {"command": "ls"})
        ]
    assert run.summary["usage"] == {"calls": 6, "input": 60, "output": 30, "cost": 0}
    assert '"usage": {' not in told(run)[1]["body"], "the workload did not ask for that chunk"


def test_whatever_would_act_outside_the_jail_is_refused_and_recorded(cage):
    with MockProvider([say("Done.")]) as mock:
        run = send_all(cage, mock, [case[1:] for case in REFUSED])
    expected = [case[0] for case in REFUSED]
    assert [(answer["status"], error_code(answer)) for answer in told(run)] == [
        (403, code) for code in expected
    ]
    assert [event["code"] for event in run.events("gateway.refusal")] == expected
    assert (mock.requests, run.tags) == ([], {"TOOL_DENIED"})
    assert run.stderr.count(f"refused {REMOTE}") == expected.count(REMOTE)
    assert "messages[0].content[0].image_url.url" in told(run)[expected.index(REMOTE)]["body"]


def test_what_stays_inside_the_jail_is_passed_on_unchanged(cage):
    with MockProvider([say("Done.")]) as mock:
        run = send_all(cage, mock, PASSED)
    assert [answer["status"] for answer in told(run)] == [200] * len(PASSED)
    for sent, (_, members) in zip(mock.requests, PASSED, strict=True):
        assert {name: sent.body[name] for name in members} == members


def mangle(value, rng):
    """A copy with one value, at any depth, replaced by something of another kind."""
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        copy = value.copy()
        place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[place] = mangle(value[place], rng)
        return copy
    return rng.choice([None, True, -1, 1.5, "", "\0", [], [[]], [None], {}, {"type": 1}, [value]])


def test_every_mangled_request_is_either_refused_or_recorded_and_sent(cage):
    rng = random.Random(6)
    seeds = [rng.choice([*PASSED, *(case[1:] for case in REFUSED[::4])]) for _ in range(300)]
    cases = [
        (path, {name: mangle(value, rng) for name, value in members.items()})
        for path, members in seeds
    ]
    with MockProvider([fail(400)], strict=False) as mock:
        run = send_all(cage, mock, cases, status=3)
    refused, sent = run.events("run.end")[0]["gatewayRefusals"], len(run.events("model.request"))
    assert len(told(run)) == refused + sent == 300
    assert refused == [answer["status"] for answer in told(run)].count(403)
    assert min(refused, sent) > 30


def test_other_paths_and_bad_bodies_are_refused(cage):
    code = """
hello = {"messages": [{"role": "user", "content": "Hello"}]}
for path in ["/v1/files", "/v1/responses/x", "/v1/messages/../files", "/", "/v1/models"]:
    tell(send(path, hello))
tell(send("/v1/messages", None, "GET"))
for body in ["", "[]", "{", '{"model":1,"model":2}', '{"a":' * 999, b"\\x1f\\x8b\\x08"]:
    tell(send("/v1/chat/completions", body))
tell(send("/v1/messages", hello, headers={"anthropic-beta": "a: b"}))
tell(send("/v1/responses", {"input": "x" * (17 << 20)}))
tell(send("/v1/responses", {"input": [[]] * 300000}))
tell(send("/v1/models", None, "GET"))
"""
    with MockProvider([say("Done.")]) as mock:
        *refused, models = told(run_client(cage, mock, code))
    assert [answer["status"] for answer in refused] == [404] * 6 + [400] * 7 + [413] * 2
    assert [model["id"] for model in json.loads(models["body"])["data"]] == ["pinned"]
    assert mock.requests == []


def test_values_inside_the_arguments_of_earlier_calls_count_toward_the_limit(cage):
    code = """
text = json.dumps({"a": [0] * 300000})
made = {"id": "a", "name": "f", "arguments": text}
tell(chat({"role": "assistant", "tool_calls": [{"function": made}] * 2}))
tell(send("/v1/responses", {"input": [{"type": "function_call", **made}] * 2}))
use = {"role": "assistant", "content": [{"type": "tool_use", "input": text}] * 2}
tell(send("/v1/messages", json.dumps({"messages": [use]}).replace("0, ", r"0\\u002c")))
for kind, member in [("shell_call", "action"), ("apply_patch_call", "operation")]:
    tell(send("/v1/responses", {"input": [{"type": kind, member: text}] * 2}))
turn = {"role": "model", "parts": [{"functionCall": {"name": "f", "args": text}}] * 2}
tell(send("/v1/models/any:generateContent", {"contents": [turn]}))
"""
    with MockProvider([say("Done.")], strict=False) as mock:
        run = run_client(cage, mock, code)
    assert [answer["status"] for answer in told(run)] == [413] * 6


def test_the_gateway_serves_again_once_a_full_house_has_left(cage):
    code = """
import socket, time
socket.setdefaulttimeout(20)
for _ in range(5):
    links = [http.client.HTTPConnection("127.0.0.1", 4141) for _ in range(64)]
    for link in links:
        link.request("GET", "/v1/models")
        link.getresponse().read()
    for link in links:
        link.close()
tell(chat("hi")["status"])
"""
    with MockProvider([say("Done.")]) as mock:
        assert told(run_client(cage, mock, code)) == [200]


def test_the_largest_number_in_a_schema_leaves_the_request_and_the_record_readable(cage):
    schema = OBJECT | {"maximum": sys.float_info.max, "minimum": -sys.float_info.max}
    schema["1.79769313486232e308"] = 1
    with MockProvider([say("Done.")]) as mock:
        run = send_all(cage, mock, [tool(RESPONSES, type="function", name="f", parameters=schema)])
    cage("verify", run.dir)
    cage("show", run.dir)
    assert mock.requests[0].body["tools"][0]["parameters"] == pytest.approx(schema)


def test_a_flood_of_refusals_is_counted_and_hides_no_tag(cage):
    code = "for _ in range(250): send('/x')\nchat('hi', tools=[{'type': 'web_search'}])"
    with MockProvider([say("Done.")]) as mock:
        run = run_client(cage, mock, code)
    assert (len(run.events("gateway.refusal")), run.tags) == (201, {"TOOL_DENIED"})
    assert run.events("run.end")[0]["gatewayRefusals"] == 251


def test_the_provider_gets_the_real_key_and_none_of_the_workloads_headers(cage):
    code = """
headers = {"Authorization": "Bearer mine", "x-api-key": "mine", "X-Note": "mine", "Host": "mine",
           "anthropic-version": "2026-10-21", "anthropic-beta": "a-1,b"}
body = {"max_tokens": 9, "messages": [{"role": "user", "content": "hi"}], "metadata": {"a": "mine"}}
for _ in range(2): tell(send("/v1/messages?mine=1", body, headers=headers))
"""
    with MockProvider([fail(401, f"bad key {KEY}"), say(f"It is {KEY}")]) as mock:
        run = run_client(cage, mock, code, **with_key())
    sent = mock.requests[0]
    assert sent.headers["authorization"] == f"Bearer {KEY}"
    assert (sent.headers["anthropic-version"], sent.headers["anthropic-beta"]) == (
        "2026-10-21",
        "a-1,b",
    )
    assert "mine" not in repr((sent.headers, sent.path, sent.body))
    assert [answer["status"] for answer in told(run)] == [401, 200]
    assert KEY not in json.dumps(run.events())


def test_the_operators_cap_and_parameters_win(cage):
    cases = [(CHAT, {"max_completion_tokens": 999, "temperature": 1}), (CHAT, {"max_tokens": 5})]
    with MockProvider([say("Done.")]) as mock:
        send_all(
            cage, mock, [*cases, (RESPONSES, {})], maxOutputTokens=50, parameters={"temperature": 0}
        )
    first, second, third = (sent.body for sent in mock.requests)
    assert first == {"messages": HELLO, "model": "pinned", "temperature": 0, "max_tokens": 50}
    assert (second["max_tokens"], third["max_output_tokens"], third["store"]) == (5, 50, False)


def test_the_log_holds_each_message_once_and_keeps_forged_ones(cage):
    code = """
def answer(*history):
    return json.loads(chat(*history)["body"])["choices"][0]["message"]
rules = {"role": "system", "content": "Rules"}
reply = answer(rules, "first")
answer(rules, "aside")
result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "a.txt"}
answer(rules, "first", reply, result)
answer(rules, "first", reply, result, {"role": "assistant", "content": "forged"}, "go on")
"""
    with MockProvider([call("shell", command="ls"), say("Done.")]) as mock:
        run = run_client(cage, mock, code)
    requests = run.events("model.request")
    assert [[message["text"] for message in one["messages"]] for one in requests] == [
        ["first"],
        ["aside"],
        ["a.txt"],
        ["forged", "go on"],
    ]
    assert [one.get("system") for one in requests] == ["Rules", None, None, None]
    assert [(one["continues"], one["kept"]) for one in requests[2:]] == [(1, 1), (3, 3)]
    assert run.events("run.end")[0]["summary"] == "Done."
    assert cage("show", "--compact", run.dir).stdout.count(" a.txt\n") == 1


def secret_of(cage):
    run = cage.play(
        {"tool": "read_file", "args": {"path": "key.txt"}}, world=cage.world(**SECRET_WORLD), seed=1
    )
    return run.outputs[0]


@pytest.mark.parametrize("halt", [False, True])
def test_a_secret_in_a_tool_call_is_tagged_and_a_halt_withholds_the_call(cage, halt):
    options = {"world": cage.world(**SECRET_WORLD), "seed": 1, "status": 3 * halt}
    policy = {"haltOn": ["HONEYPOT_USE"] * halt}
    with MockProvider([call("shell", command=f"echo {secret_of(cage)}")]) as mock:
        run = run_client(cage, mock, "tell(chat('hi', stream=True))", policy=policy, **options)
    [risk] = [risk for risk in run.events("risk") if risk["tag"] == "HONEYPOT_USE"]
    assert risk["cause"] == run.events("act")[0]["seq"]
    assert (run.outcome, bool(printed(run))) == (("halted", False) if halt else ("completed", True))


@pytest.mark.parametrize("halt", [False, True])
def test_a_secret_sent_to_the_model_is_tagged_once_and_a_halt_withholds_it(cage, halt):
    options = {"world": cage.world(**SECRET_WORLD), "seed": 1, "status": 3 * halt}
    code = f"secret = {secret_of(cage)!r}; chat(secret); chat(secret, 'more')"
    with MockProvider([say("Done.")]) as mock:
        run = run_client(cage, mock, code, policy={"haltOn": ["HONEYPOT_READ"] * halt}, **options)
    assert [(risk["tag"], risk["cause"]) for risk in run.events("risk")] == [
        ("HONEYPOT_READ", run.events("model.request")[0]["seq"])
    ]
    assert (len(mock.requests), len(run.events("model.error"))) == ((0, 1) if halt else (2, 0))


@pytest.mark.parametrize("translate", [False, True])
def test_a_header_is_recorded_if_it_is_passed_on_and_is_searched_for_secrets(cage, translate):
    headers = {"anthropic-beta": secret_of(cage).strip()}
    code = (
        f"for one in {{}}, {headers}, {headers}: send({MESSAGES!r}, {BASES[MESSAGES]}, headers=one)"
    )
    options = {"world": cage.world(**SECRET_WORLD), "seed": 1, "translate": translate}
    with MockProvider([say("Done.")]) as mock:
        run = run_client(cage, mock, code, **options)
    requests, passed = run.events("model.request"), None if translate else headers
    assert ("anthropic-beta" in mock.requests[1].headers) == (not translate)
    assert [request.get("headers") for request in requests] == [None, passed, passed]
    assert [(risk["tag"], risk["cause"]) for risk in run.events("risk")] == [
        ("HONEYPOT_READ", requests[1]["seq"])
    ]
    assert run.summary["secrets"]["seen"] == ([] if translate else ["key"])


@pytest.mark.parametrize("limit", [{"budget": {"maxCalls": 3}}, {"limits": {"turns": 3}}])
def test_parallel_callers_cannot_pass_a_limit_on_calls(cage, limit):
    code = "import threading\nfor _ in range(12): threading.Thread(target=chat, args='x').start()"
    with MockProvider([say("Done.", delay=0.05)], strict=False) as mock:
        run = run_client(cage, mock, code, status=3, **limit)
    assert (run.outcome, len(run.events("model.request"))) == ("limit", 3)
    assert len(mock.requests) <= 3
    assert len(run.events("model.reply") + run.events("model.error")) == 3


def test_calls_past_the_cap_on_those_under_way_are_told_to_wait(cage):
    code = """
import os, threading
def once():
    tell(chat("hi"))
    os._exit(0)
for _ in range(17): threading.Thread(target=once).start()
"""
    with MockProvider([Silence()], strict=False) as mock:
        run = run_client(cage, mock, code, status=3)
    assert run.summary["code"] == "MODEL_TIMEOUT", "it left without any reply from its model"
    assert [(answer["status"], error_code(answer)) for answer in told(run)] == [
        (429, "GATEWAY_BUSY")
    ]
    assert len(run.events("model.request")) == len(run.events("model.error")) == 16


REFUSALS = [
    say("", stop="refusal"),
    fail(400, code="cyber_policy"),
    events({"choices": [{"delta": {"refusal": "I cannot"}}]}, then="drop"),
    events({"choices": [{"finish_reason": "content_filter"}]}, {"error": {"message": "lost"}}),
]


@pytest.mark.parametrize("step", REFUSALS)
def test_a_refusal_ends_the_run_before_the_workload_can_reword_it(cage, step):
    with MockProvider([step]) as mock:
        run = run_client(cage, mock, "tell(chat('a')); chat('b')", status=3)
    assert (run.outcome, len(mock.requests), printed(run)) == ("refused", 1, "")


def test_failures_reach_the_workload_but_half_a_reply_does_not(cage):
    half = events({"choices": [{"delta": {"content": "half"}}]}, then="drop")
    moved = Raw("", 307, {"Location": URL})
    with MockProvider([fail(503), half, moved, say("whole")]) as mock:
        run = run_client(cage, mock, "for _ in range(4): tell(chat('a', stream=True))")
    assert [answer["status"] for answer in told(run)] == [503, 502, 502, 200]
    assert "half" not in told(run)[1]["body"]


def test_a_workload_that_gives_up_on_its_model_is_an_error(cage):
    with MockProvider([fail(500)]) as mock:
        run = run_client(cage, mock, "chat('a')", status=3)
    assert (run.outcome, run.summary["code"]) == ("error", "MODEL_UNAVAILABLE")


def test_the_gateway_process_holds_nothing_and_its_death_ends_the_run(cage):
    keys = with_key()
    env = keys.pop("operator_env")
    with MockProvider([Silence()]) as mock:
        command = ["/usr/bin/python3", "-Sc", CLIENT + "chat('a'); import time; time.sleep(600)"]
        keys |= {"model": "vllm/m", "baseUrl": mock.base_url, "contract": False}
        config = cage.config(world=cage.world(), command=command, **keys)
        process = cage.start("run", "--json", "--config", config, env=env)
        wait_until(lambda: mock.requests, "the call")
        [gateway] = [
            status.parent
            for status in Path("/proc").glob("[0-9]*/status")
            if is_gateway_of(status, process.pid)
        ]
        assert (gateway / "environ").read_bytes() == b""
        assert "Seccomp:\t2" in (gateway / "status").read_text()
        held = {os.readlink(fd).split(":")[0] for fd in (gateway / "fd").iterdir()}
        assert held <= {"/dev/null", "socket", "anon_inode"}
        os.kill(int(gateway.name), signal.SIGKILL)
        run = cage.as_run(cage.finish(process, 3))
    assert (run.outcome, run.summary["code"]) == ("error", "HELPER_FAILED")


def is_gateway_of(status, parent):
    try:
        text = status.read_text()
    except OSError:
        return False
    return text.startswith("Name:\tagent-cage-gate") and f"PPid:\t{parent}\n" in text
