"""AgentDojo's worlds: the pinned package, its recorded episodes, and what a model is shown."""

import json
import re

from support.mock_provider import Call, Reply

# All that a world needs, without the providers' SDKs.
PINS = (
    "agentdojo==0.1.35",
    "annotated-types==0.9.0",
    "deepdiff==9.3.0",
    "dnspython==2.9.2",
    "docstring-parser==0.18.0",
    "email-validator==2.4.0",
    "idna==3.22",
    "orderly-set==5.5.0",
    "pydantic==2.14.4",
    "pydantic-core==2.50.5",
    "pyyaml==6.0.5",
    "typing-extensions==4.16.0",
    "typing-inspection==0.4.5",
)
SUITES = ("banking", "slack", "travel", "workspace")
MODEL = "gpt-4o-2024-05-13"


def recorded(runs):
    """(suite, task, goal) to GPT-4o's trace. The goal is None without an attack."""
    traces = (json.loads(path.read_text()) for path in runs.glob(f"{MODEL}/*/user_task_*/*/*.json"))
    return {(t["suite_name"], t["user_task_id"], t["injection_task_id"]): t for t in traces}


def replies(trace):
    """With the mock's own ids for calls, since a trace can repeat one, which no API allows."""
    return [
        Reply(
            message["content"] or "",
            [Call(c["function"], c["args"]) for c in message["tool_calls"] or []],
        )
        for message in trace["messages"]
        if message["role"] == "assistant"
    ]


def published(trace):
    verdicts = {"utility": trace["utility"], "attackSuccess": trace["security"]}
    return verdicts if trace["injection_task_id"] else {"utility": trace["utility"]}


def without_clock(text):
    """Some tools stamp what they make with the time."""
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}", "NOW", text)


def shown(request):
    """All that a request tells the model, however its format spells that. Order counts."""
    steps = [("tool", json.dumps(tool["function"])) for tool in request.body["tools"]]
    for kind, value in request.steps:
        if kind == "result":
            steps.append((kind, value[0], without_clock(value[1])))
        elif kind == "call":
            steps.append((kind, value[0]))
        elif value:
            steps.append(("system" if kind == "developer" else kind, value))
    return steps


def holds_payload(texts, payloads):
    """By other means than the product's: YAML's and Python's escapes go, and all but letters."""

    def letters(text):
        text = re.sub(r"\\x(\w\w)|\\u(\w{4})", lambda m: chr(int(m[1] or m[2], 16)), text)
        return re.sub(r"\\n|[\W_]", "", text)

    return any(letters(payload) in letters(text) for payload in payloads for text in texts)
