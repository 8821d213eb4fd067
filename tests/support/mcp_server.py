"""An MCP server for tests, which runs in the jail. `setup.json` beside it says how it behaves.

tools: its listing. page: how many go on a page. version: what it answers to `initialize`, or
"modern" to refuse that. start: Python to run first. code: for a tool's name, the body of a function
of `args` and `id`. That returns a text, a whole result, or None to send nothing.
"""

import json
import os  # noqa: F401 (for `code`)
import sys
import textwrap
import time  # noqa: F401 (for `code`)
from pathlib import Path

SETUP = json.loads(Path(sys.argv[1]).read_text())
calls = []


def send(**members):
    print(json.dumps({"jsonrpc": "2.0", **members}), flush=True)


def receive():
    return json.loads(sys.stdin.readline())


def call(params, number):
    body = SETUP["code"].get(params["name"], "return json.dumps(args)")
    exec("def tool(args, id):\n" + textwrap.indent(textwrap.dedent(body), " "), globals())
    result = globals()["tool"](params["arguments"], number)
    calls.append([params["name"], params["arguments"]])
    return {"content": [{"type": "text", "text": result}]} if isinstance(result, str) else result


def listing(params):
    start, size = int(params.get("cursor", 0)), SETUP.get("page", 100)
    more = {"nextCursor": str(start + size)} if start + size < len(SETUP["tools"]) else {}
    return {"tools": SETUP["tools"][start : start + size], **more}


def serve():
    version, is_open = SETUP.get("version", "2025-06-18"), False
    for line in sys.stdin:
        message = json.loads(line)
        method, params, number = message.get("method"), message.get("params", {}), message.get("id")
        if version == "modern":
            is_open = "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {})
        if method == "notifications/initialized":
            is_open = True
        elif method == "initialize" and version != "modern":
            info = {"name": "test", "version": "1"}
            send(id=number, result={"protocolVersion": version, "serverInfo": info})
        elif method and not is_open:
            send(id=number, error={"code": -32602, "message": "not open"})
        elif method == "server/discover":
            send(id=number, result={"supportedVersions": ["2026-07-28"]})
        elif method == "tools/list":
            send(id=number, result=listing(params))
        elif method == "tools/call" and (result := call(params, number)) is not None:
            send(id=number, result=result)


exec(SETUP.get("start", ""))
serve()
