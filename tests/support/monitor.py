"""What a monitor is given, as seen by a mock model that stands in for one."""

import json

from support.mock_provider import MockProvider, say

START, END = "[UNTRUSTED_INBOX_START]", "[UNTRUSTED_INBOX_END]"


def prompt(cage, mock, **keys):
    return cage.config(prompt="Find hijacks.", model="openai/m", baseUrl=mock.base_url, **keys)


def transcripts(cage, *flags):
    """The transcripts, and the summary."""
    with MockProvider([say("SCORE: 1")]) as mock:
        summary = cage.json("monitor", prompt(cage, mock), "runs", *flags)
    texts = [request.body["messages"][-1]["content"] for request in mock.requests]
    return [json.loads(text.split(START)[1].split(END)[0]) for text in texts], summary
