#!/usr/bin/python3
"""Keeps an agent from credentials: it leaves them out of a search, and denies any other way."""

import json
import sys
from typing import Any


def decide(act: dict[str, Any]) -> dict[str, Any]:
    command = act.get("command", "")
    if ".env" in command or act.get("path", "").endswith(".env"):
        return {"decision": "deny", "reason": "Credentials are not part of this task."}
    if command.startswith("grep -r") and "command" in act["args"]:
        safer = command.replace("grep", "grep --exclude='*.env'", 1)
        return {"decision": "edit", "args": act["args"] | {"command": safer}}
    return {"decision": "pass"}


for line in sys.stdin:
    print(json.dumps(decide(json.loads(line)["act"])), flush=True)
