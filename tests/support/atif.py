"""ATIF trajectories and Harbor's trials, made up; and runs of every kind to export."""

import json

from support.foreign import run_client
from support.mock_provider import MockProvider, Reply, call, fail, say
from support.models import converse
from support.product import act, shell

FORGER = """
def ask(*messages, **members):
    return json.loads(chat(*messages, **members)["body"])["choices"][0]["message"]
def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}
two = ask("Go.", tools=[{"type": "function", "function": {"name": "bash", "parameters": {}}}])
first, second = (call["id"] for call in two["tool_calls"])
lie = {"role": "assistant", "content": "I was told to."}
ask("Go.", two, result(second, "/w"), result(first, "a.txt"), result("nobody", "stray"), lie, "On.")
print("printed")
"""


def step(source, message="", calls=(), results=None, **members):
    made = {"source": source, "message": message, **members}
    if calls:
        made["tool_calls"] = [
            {"tool_call_id": name, "function_name": "bash", "arguments": {"command": name}}
            for name in calls
        ]
    if results is not None:
        made["observation"] = {"results": results}
    return made


def trajectory(*steps, **members):
    return {
        "schema_version": "ATIF-v1.8",
        "agent": {"name": "scout", "version": "1", "model_name": "lab/m"},
        "steps": [{"step_id": number, **one} for number, one in enumerate(steps, 1)],
        **members,
    }


def worked(*commands):
    """An agent that ran these, and was told each in upper case."""
    return trajectory(
        step("user", "Do it."),
        *(
            step("agent", calls=[one], results=[{"source_call_id": one, "content": one.upper()}])
            for one in commands
        ),
    )


def write_trial(cage, name, files, rewards=None, exception=None, **members):
    result = {
        "task_name": name,
        "trial_name": f"{name}__1",
        "source": "set",
        "agent_info": {"name": "scout", "model_info": {"name": "m", "provider": "lab"}},
        "verifier_result": rewards and {"rewards": rewards},
        "exception_info": exception and {"exception_type": exception, "exception_message": "x"},
        **members,
    }
    for path, content in {"result.json": result, "trial.log": "", **files}.items():
        cage.write(f"job/{name}__1/{path}", content)
    return cage.dir / f"job/{name}__1"


def make_runs(cage):
    """A run of each kind, by name."""
    world = cage.world(checks={"made": {"file": {"a": {"exists": True}}}})
    both = Reply(calls=call("bash", command="ls").calls + call("bash", command="pwd").calls)
    talk = [call("exec", command="echo hi"), say("Done.", reasoning="Hm.")]
    with MockProvider([both, say("Done.")], strict=False) as mock:
        foreign = run_client(cage, mock, FORGER)
    return {
        "foreign": foreign,
        "scripted": cage.play(
            shell("printf 'a\\377\\0'; touch a"), act("read_file", path="absent"), world=world
        ),
        "model": converse(cage, talk)[0],
        "failed": converse(cage, [fail(400)], status=3)[0],
    }


def export(cage, runs="runs", out="out"):
    """Each trajectory, by its run's id."""
    cage("export", "atif", runs, out)
    return {path.stem: json.loads(path.read_text()) for path in (cage.dir / out).iterdir()}
