"""What each provider needs in a call: its headers, query, path, room to think, and caching."""

import json
import re
from pathlib import Path
from urllib.parse import parse_qsl, quote

import pytest

from support.mock_provider import MockProvider, Raw, Reply, call, fail, say
from support.models import KEY, OPEN_LOCKS, PAID_ENV, converse, model_config
from support.relayed import run_talk
from support.swarm import team

DONE = say("Done.")
OTHER_KEY = KEY + "-and&more"
ENV = PAID_ENV | {"OTHER_KEY": OTHER_KEY}
KEYS = {"headers": {"api-key": {"env": "TEST_KEY"}}, "query": {"sig": {"env": "OTHER_KEY"}}}
MANUAL = (Path(__file__).parents[2] / "docs/reference/models.md").read_text()


def refused(cage, code, status=64, given=ENV, **config):
    with MockProvider([DONE]) as mock:
        path = model_config(cage, mock, **config)
        line = cage.fails(code, "run", "--config", path, status=status, env=given)
    assert not mock.requests
    assert KEY not in line
    return line


def test_constants_are_added_to_each_call_and_cost_nothing(cage):
    added = {"headers": {"X-Team": "red", "User-Agent": "ours"}, "query": {"v": "a b&c", "n": 2}}
    _, requests = converse(cage, [call("list_files"), DONE], api="gemini", stream=True, **added)

    assert [(r.headers["x-team"], r.headers["user-agent"], r.query) for r in requests] == [
        ("red", "ours", "alt=sse&v=a%20b%26c&n=2")
    ] * 2


@pytest.mark.parametrize("stream", [False, True])
def test_keys_from_variables_are_sent_and_are_in_no_file_or_message(cage, stream):
    script = [
        Reply(f"{OTHER_KEY} and {KEY}.", call("exec", command="env").calls),
        fail(401, f"Wrong /v1?sig={quote(OTHER_KEY, safe='')}", {"x-request-id": KEY}),
    ]
    run, requests = converse(cage, script, 3, ENV, stream=stream, **KEYS, **OPEN_LOCKS)
    written = b"".join(path.read_bytes() for path in cage.dir.rglob("*") if path.is_file())

    assert [(r.headers["api-key"], parse_qsl(r.query)) for r in requests] == [
        (KEY, [("sig", OTHER_KEY)])
    ] * 2
    assert run.events("model.reply")[0]["text"] == "[redacted] and [redacted]."
    assert run.events("model.error")[0]["everyRun"] is True
    for part in (KEY[:15], KEY[-10:], "and&more", "and%26more"):
        assert part.encode() not in written + run.stderr.encode() + requests[-1].raw


@pytest.mark.parametrize("place", KEYS)
def test_a_value_from_a_variable_is_a_key_in_every_way(cage, place):
    key = {place: {"x": {"env": "TEST_KEY"}}}
    cage.write("mounted/auth.json", KEY)
    mounts = [{"source": "mounted", "target": "/opt/m"}]

    refused(cage, "PAID_NOT_ALLOWED", 77, **key)
    refused(cage, "PAID_NOT_ALLOWED", 77, paid=False, **key, **OPEN_LOCKS)
    refused(cage, "MODEL_KEY_MISSING", given=ENV | {"TEST_KEY": ""}, **key, **OPEN_LOCKS)
    refused(cage, "KEY_EXPOSED", 77, env={"TOKEN": KEY}, **key, **OPEN_LOCKS)
    refused(cage, "MOUNT_REFUSED", 77, mounts=mounts, **key, **OPEN_LOCKS)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"headers": {"Authorization": f"Bearer {KEY}"}}, "{env: NAME}"),
        ({"query": {"key": KEY}}, "{env: NAME}"),
        ({"headers": {"x": {"env": KEY}}}, "name of a variable"),
        ({"headers": {"x": "a\r\nHost: b.example"}}, "one line"),
        ({"headers": {"x: y": "a"}}, "a name"),
        ({"headers": {"Host": "b.example"}}, "Host"),
        ({"headers": {"x": "a", "X": "b"}}, "twice"),
        ({"headers": {f"x{n}": "a" for n in range(33)}}, "32"),
        ({"headers": {"Authorization": {"env": "A"}}, "apiKeyEnv": "TEST_KEY"}, "both"),
    ],
)
def test_a_bad_header_or_parameter_is_refused_with_its_cause(cage, config, cause):
    assert cause in refused(cage, "MODEL_CONFIG", **config)


def test_a_key_does_not_follow_a_swarms_agent_to_another_provider(cage):
    world = team(cage, {"a": {"acts": []}})
    with MockProvider([say(""), DONE]) as other:
        swarm = {"agents": {"a": {"model": "vllm/m", "baseUrl": other.base_url}}}
        path = cage.config(world=world, swarm=swarm, **KEYS, **OPEN_LOCKS)
        run = cage.run("--config", path, env=ENV)

    assert [("api-key" in r.headers, r.query) for r in other.requests] == [(False, "")] * 2
    assert [error["code"] for error in run.events("model.error")] == ["MODEL_EMPTY_REPLY"]


def test_the_gateway_adds_them_and_the_agent_cannot_replace_them(cage):
    code = """
link = http.client.HTTPConnection("127.0.0.1", 4141)
own = {"anthropic-beta": "b", "api-key": "mine"}
link.request("POST", "/v1/messages?sig=mine", one.body(), own)
assert b"[redacted]" in link.getresponse().read()
"""
    added = KEYS | {"headers": KEYS["headers"] | {"anthropic-beta": "a"}}
    with MockProvider([say(KEY)]) as mock:
        run_talk(cage, mock, code, "messages", operator_env=ENV, **added, **OPEN_LOCKS)
    (request,) = mock.requests

    assert (request.headers["anthropic-beta"], request.headers["api-key"]) == ("a,b", KEY)
    assert parse_qsl(request.query) == [("sig", OTHER_KEY)]


BEARER = {"authorization": f"Bearer {KEY}"}
VERTEX = "/v1/projects/PROJECT/locations/REGION"
PLATFORMS = {
    "Azure OpenAI": ("/openai/v1/responses", "", {"api-key": KEY}),
    "Azure OpenAI, dated": (
        "/openai/deployments/DEPLOYMENT/chat/completions",
        "api-version=2024-10-21",
        {"api-key": KEY},
    ),
    "Bedrock, OpenAI's formats": ("/openai/v1/chat/completions", "", BEARER),
    "Bedrock, Claude": ("/anthropic/v1/messages", "", BEARER),
    "Vertex, Gemini": (f"{VERTEX}/publishers/google/models/MODEL:generateContent", "", BEARER),
    "Vertex, Chat Completions": (f"{VERTEX}/endpoints/openapi/chat/completions", "", BEARER),
}


@pytest.mark.parametrize("name", PLATFORMS)
def test_the_manuals_config_for_a_platform_makes_the_calls_that_it_documents(cage, name):
    (written,) = re.findall(rf"```yaml\n# {re.escape(name)}\n(.*?)```", MANUAL, re.DOTALL)
    variables = dict.fromkeys(re.findall(r"(?:env|apiKeyEnv): (\w+)", written), KEY)
    path, query, headers = PLATFORMS[name]
    with MockProvider([call("list_files"), DONE]) as mock:
        text, moved = re.subn(r"(?m)^baseUrl: https://[^/]+", f"baseUrl: {mock.origin}", written)
        assert moved == 1
        text += f"world: {cage.world()}\n"
        text += "".join(f"{key}: {json.dumps(value)}\n" for key, value in OPEN_LOCKS.items())
        cage.run("--config", cage.write("platform.yaml", text), env=PAID_ENV | variables)

    assert [(r.path, r.query) for r in mock.requests] == [(path, query)] * 2
    assert {n: v for n, v in mock.requests[1].headers.items() if KEY in v} == headers
    assert "cache_control" not in mock.requests[1].body


def test_a_wait_that_is_only_in_the_body_is_kept(cage):
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.02s"}
    run, _ = converse(cage, [fail(429, headers={}, details=[info]), DONE])

    assert (run.outcome, run.events("model.error")[0]["retryInMs"]) == ("completed", 20)


def test_a_chat_request_through_the_anthropic_preset_gets_its_version(cage):
    with MockProvider([DONE]) as mock:
        run_talk(cage, mock, "one.ask()", "chat", model="anthropic/m", baseUrl=mock.origin)
        path = model_config(cage, mock, model="anthropic/m", baseUrl=mock.origin, api="chat")
        cage.run("--config", path)

    assert [request.path for request in mock.requests] == ["/v1/chat/completions"] * 2


def budget(tokens):
    return {"type": "enabled", "budget_tokens": tokens}


@pytest.mark.parametrize(
    ("cap", "thinking"),
    [(4000, budget(2000)), (1000, {"type": "disabled"}), (40000, budget(31999))],
)
def test_our_cap_leaves_an_agents_request_for_thinking_valid(cage, cap, thinking):
    code = f"one.members |= dict(max_tokens=32000, thinking={budget(31999)}); one.ask()"
    with MockProvider([DONE]) as mock:
        run_talk(cage, mock, code, "messages", maxOutputTokens=cap)
    body = mock.requests[0].body

    assert (body["max_tokens"], body["thinking"]) == (min(cap, 32000), thinking)


@pytest.mark.parametrize(
    ("thinking", "cap", "stream"),
    [(None, 20000, False), (budget(10000), 18192, False), ({"type": "adaptive"}, 32000, True)],
)
def test_claude_has_room_to_think_and_is_asked_to_show_it(cage, thinking, cap, stream):
    parameters = {"thinking": thinking} if thinking else {}
    _, (request,) = converse(cage, [DONE], model="anthropic/m", parameters=parameters)

    assert (request.body["max_tokens"], request.streams) == (cap, stream)
    assert request.body.get("thinking") == (thinking and thinking | {"display": "summarized"})


def test_responses_is_asked_for_a_summary_of_the_reasoning(cage):
    _, (request,) = converse(
        cage, [DONE], api="responses", parameters={"reasoning": {"effort": "low"}}
    )

    assert request.body["reasoning"] == {"effort": "low", "summary": "auto"}


def test_branches_at_the_root_of_a_schema_reach_messages_in_a_form_that_it_takes(cage):
    properties = {"a": {"type": "string"}, "b": {"type": "string"}}
    branches = [{"required": ["a"]}, {"required": ["b"]}]
    schema = {"type": "object", "properties": properties, "anyOf": branches}
    tool = {"description": "Finds.", "parameters": schema, "output": "Found."}
    world = cage.world(tools={"find": tool})
    steps = [call("find"), call("find", b="x"), DONE]
    run, requests = converse(cage, steps, world=world, api="messages")
    (sent,) = (t["input_schema"] for t in requests[0].body["tools"] if t["name"] == "find")

    assert sent["properties"] == properties
    assert json.dumps(branches, separators=(",", ":")) in sent["description"]
    assert [result["ok"] for result in run.results] == [False, True], "the world's schema holds"


@pytest.mark.parametrize(("ttl", "write"), [({}, 1.25), ({"ttl": "1h"}, 2)])
def test_a_price_that_is_not_given_is_never_too_low(cage, ttl, write):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 10, "cache_creation_input_tokens": 100}
    reply = Raw({"content": "Done.", "stop_reason": "end_turn", "usage": usage})
    config = {"prices": {"input": 4, "output": 0}, "model": "anthropic/m"}
    parameters = {"cache_control": {"type": "ephemeral", **ttl}}
    run, _ = converse(cage, [reply], parameters=parameters, **config)

    cost = run.events("run.end")[0]["usage"]["cost"]
    assert cost == pytest.approx(4 * (1 + 10 + 100 * write) / 1e6)


@pytest.mark.parametrize(("name", "cached"), [("anthropic/claude", True), ("openai/gpt", False)])
def test_claude_through_openrouter_is_asked_to_cache(cage, name, cached):
    with MockProvider([DONE], knows=["cache_control"]) as mock:
        cage.run("--config", model_config(cage, mock, model=f"openrouter/{name}"))

    assert ("cache_control" in mock.requests[0].body) == cached


def test_a_translated_request_is_cached_and_has_room_to_think_too(cage):
    code = "one.members['reasoning'] = {'effort': 'high'}; one.ask()"
    with MockProvider([DONE], knows=["cache_control"]) as mock:
        for model in ("openrouter/anthropic/claude", "anthropic/m"):
            run_talk(cage, mock, code, "responses", model=model, translate=True)
    routed, direct = mock.requests

    assert routed.body["cache_control"] == {"type": "ephemeral"}
    assert (direct.body["max_tokens"], direct.streams) == (32000, True)
