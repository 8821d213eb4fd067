"""What the gateway's allow-lists let through, and what they say of the rest."""

import json

from support.foreign import run_client, told
from support.mock_provider import MockProvider, say

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
HELLO = {"role": "user", "content": "Hello"}
BASES = {
    CHAT: {"messages": [HELLO]},
    RESPONSES: {"input": [HELLO]},
    MESSAGES: {"messages": [HELLO], "max_tokens": 9},
}


def send_all(cage, mock, cases, **options):
    bodies = [(path, {**BASES[path], **members}) for path, members in cases]
    world = cage.world({"cases.json": json.dumps(bodies)})
    code = "for path, body in json.load(open('cases.json')): tell(send(path, body))"
    return run_client(cage, mock, code, world=world, **options)


def items(*more):
    return RESPONSES, {"input": [HELLO, *more]}


def messages(*more):
    return MESSAGES, {"messages": [HELLO, *more]}


def words(text):
    return [{"type": "input_text", "text": text}]


PASSED = [
    messages({"role": "system", "content": "Rules", "output_config": {"effort": "high"}}),
    messages({"role": "system", "output_config": {"effort": "low"}}),
    (MESSAGES, {"tools": [{"name": "f", "input_schema": {}, "defer_loading": True}]}),
    (MESSAGES, {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}),
    items({"type": "compaction", "encrypted_content": "AAAA"}, {"type": "compaction_trigger"}),
    items({"type": "configuration_update", "reasoning": {"effort": "low"}}),
    items({"type": "agent_message", "author": "/a", "recipient": "/b", "content": words("Psst")}),
]


def test_what_current_agents_send_is_passed_on_unchanged_and_recorded(cage):
    with MockProvider([say("")], strict=False) as mock:
        run = send_all(cage, mock, PASSED)
    assert [answer["status"] for answer in told(run)] == [200] * len(PASSED)
    for sent, (_, members) in zip(mock.requests, PASSED, strict=True):
        assert {name: sent.body[name] for name in members} == members
    assert "Psst" in json.dumps(run.events("model.request"))
