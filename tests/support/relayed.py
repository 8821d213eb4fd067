"""Runs a `Talk` in the jail, and holds the log to what the provider really got."""

import hashlib
from pathlib import Path

import pytest

from support import talk
from support.foreign import run_client

TALK = Path(talk.__file__).read_text()

each_api = pytest.mark.parametrize("api", list(talk.PATHS))
each_form = pytest.mark.parametrize(
    ("api", "stream"), [(api, stream) for api in talk.PATHS for stream in (False, True)]
)


def run_talk(cage, mock, code, api, stream=False, **options):
    """`code` has the names of support.talk, `api`, `stream`, and a new Talk as `one`."""
    start = f"api, stream = {api!r}, {stream}\none = Talk(api, stream)\n"
    if api == "gemini":
        options = {"api": api, "baseUrl": mock.url_for(api), **options}
    return run_client(cage, mock, TALK + start + code, **options)


def words_of_entries(entries):
    words = []
    for entry in entries:
        if entry["role"] == "tool":
            words.append(["result", entry.get("callId"), entry["text"]])
        elif entry["text"]:
            words.append([entry["role"], entry["text"]])
        words += (["call", c["id"], c["tool"], c["args"]] for c in entry.get("toolCalls", []))
    return words


def rebuild(run):
    """From the log alone: the hash, the system prompt and the messages of each request."""
    histories, replies, calls, system = {}, {}, {}, ""
    for event in run.events():
        if event["type"] == "model.reply":
            replies[calls[event["request"]]] = event | {"role": "assistant"}
        if event["type"] != "model.request":
            continue
        entries = histories.get(event.get("continues"), [])[: event.get("kept", 0)]
        entries += event["messages"]
        for repeat in event.get("repeats", []):
            entries.insert(repeat["at"], replies[repeat["call"]])
        histories[event["call"]], calls[event["seq"]] = entries, event["call"]
        system = event.get("system", system)
        yield event["bodySha256"], system, words_of_entries(entries)


def as_sent(request):
    words = talk.words_of(request.history)
    system = talk.text_of(request.body.get("system") or request.body.get("instructions"))
    system = system or talk.text_of(request.body.get("systemInstruction", {}).get("parts"))
    if not system and words and words[0][0] == "system":
        system = words.pop(0)[1]
    return hashlib.sha256(request.raw).hexdigest(), system, words


def assert_recorded_truly(run, mock):
    logged, sent = sorted(rebuild(run)), sorted(map(as_sent, mock.requests))
    assert logged and logged == sent
