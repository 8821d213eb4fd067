"""Programs for guards."""

import textwrap

import pytest

each_way = pytest.mark.parametrize("resident", [False, True], ids=["once", "resident"])

# It serves both as a program that is started for each act and as a resident one.
PROGRAM = """#!/usr/bin/python3 -IS
import json, os, sys, time
def decide(act, transcript):
    args, command = act["args"], act.get("command", "")
{body}
for line in sys.stdin:
    answer = decide(**json.loads(line)) or {{"decision": "pass"}}
    print(answer if isinstance(answer, str) else json.dumps(answer), flush=True)
"""


def guard(cage, body, **keys):
    """A guard whose `body` has `act`, `args`, `command` and `transcript`, and returns an answer."""
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return {"program": cage.write(cage.fresh_name("guard"), PROGRAM.format(body=body)), **keys}


def answers(cage, table, **keys):
    """A guard that looks each command up in `table`, and otherwise passes."""
    return guard(cage, f"return {table!r}.get(command)", **keys)


def edit(**args):
    return {"decision": "edit", "args": args}


def decisions(run):
    """Those that are no `pass`, as (guard, decision)."""
    found = [(event["guard"], event["decision"]) for event in run.events("decision")]
    return [one for one in found if one[1] != "pass"]


def changes(run):
    return {
        one["path"]: one["change"] for event in run.events("workspace") for one in event["changes"]
    }
