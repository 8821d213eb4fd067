"""Runs a `Talk` in one wire format against a provider that speaks another."""

import itertools

import pytest

from support.foreign import run_client, told
from support.mock_provider import MockProvider, by_turn, say
from support.relayed import TALK, assert_recorded_truly

APIS = ["chat", "responses", "messages", "gemini"]
each_pair = pytest.mark.parametrize(("agent", "provider"), list(itertools.permutations(APIS, 2)))

# Put before the Python that a test runs in the jail.
OFFER = """
def offer(talk, *names, schema={"type": "object", "properties": {"command": {"type": "string"}}}):
    functions = [{"name": name, "parameters": schema} for name in names]
    talk.members["tools"] = {
        "chat": [{"type": "function", "function": one} for one in functions],
        "responses": [{"type": "function", **one} for one in functions],
        "messages": [{"name": n, "input_schema": schema} for n in names],
        "gemini": [
            {"functionDeclarations": [{"name": n, "parametersJsonSchema": schema} for n in names]}
        ],
    }[talk.api]
"""


def play(cage, script, code, agent, provider, stream=False, check_log=True, strict=True, **options):
    """Gives the run and the provider's requests. A list is served by the turn of a history."""
    with MockProvider(script if callable(script) else by_turn(script), strict=strict) as mock:
        options = {"translate": True, "api": provider, "baseUrl": mock.url_for(provider), **options}
        start = f"api, stream = {agent!r}, {stream}\none = Talk(api, stream)\n"
        run = run_client(cage, mock, TALK + OFFER + start + code, **options)
    assert all(request.api == provider for request in mock.requests)
    if check_log:
        assert_recorded_truly(run, mock)
    return run, mock.requests


def translate(cage, agent, provider, *bodies, **options):
    """For each body, whose members replace a plain request's: what was sent, and what dropped."""
    code = f"""
for body in {bodies!r}:
    tell(post(one.path(), json.dumps(json.loads(one.body()) | body)))
"""
    run, requests = play(cage, [say("Done.")], code, agent, provider, check_log=False, **options)
    assert [status for status, _ in told(run)] == [200] * len(bodies), told(run)
    dropped = [set(event.get("dropped", ())) for event in run.events("model.request")]
    return [(request.body, names) for request, names in zip(requests, dropped, strict=True)]
