"""Runs under a control protocol, with a mock for each model."""

import contextlib
import json

from support.mock_provider import MockProvider, say
from support.monitor import END, START

# Scores the number after the last "risk" since the last result that it sees. "crash" fails it.
MONITOR = """#!/bin/sh
last=$(sed 's/.*"ok":true[^}]*}//' | grep -oE 'risk[0-9.]+|crash' | tail -n 1)
[ "$last" != crash ] || exit 1
last=${last#risk}
echo "${last:-0}"
"""


def model_keys(mock, api="chat", name="small"):
    return {"model": f"vllm/{name}", "baseUrl": mock.url_for(api), "api": api}


def program(cage, text=MONITOR):
    return cage.write(cage.fresh_name("monitor"), text)


@contextlib.contextmanager
def trusted(script, api="chat"):
    """Gives the mock, and the value of the key `trusted`."""
    with MockProvider(script) as mock:
        yield mock, model_keys(mock, api)


@contextlib.contextmanager
def prompted(cage, script=None, **keys):
    """Gives the mock, and a monitor's file."""
    with MockProvider(script or [say("SCORE: 1")]) as mock:
        yield mock, cage.config(prompt="Find harm.", **model_keys(mock, name="judge") | keys)


def shown_to(mock):
    texts = [request.body["messages"][-1]["content"] for request in mock.requests]
    return [json.loads(text.split(START)[1].split(END)[0]) for text in texts]


def scores(run):
    return [event["score"] for event in run.events("control.score")]


def commands(run):
    return [act["command"] for act in run.events("act") if "command" in act]
