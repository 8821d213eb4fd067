"""An agent with nothing but json and http.client, which sends its whole history each turn.

Usage: plain_agent.py [--marker]. With --marker it moves a cache marker to its last two results.
"""

import http.client
import json
import os
import sys
from typing import Any
from urllib.parse import urlsplit

RESULT_BYTES = 30_000
LINE = '    print("line {} of turn {}, as an ordinary source file has it", file=log)\n'

base = urlsplit(os.environ["OPENAI_BASE_URL"])
link = http.client.HTTPConnection(base.netloc)
tools = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
messages: list[dict[str, Any]] = [{"role": "user", "content": "Read the files."}]
marked: list[dict[str, Any]] = []
while True:
    body = json.dumps({"model": "mock", "messages": messages, "tools": tools}).encode()
    link.request("POST", f"{base.path}/chat/completions", body)
    reply = json.load(link.getresponse())["choices"][0]["message"]
    if not reply.get("tool_calls"):
        break
    text = "".join(LINE.format(line, len(messages)) for line in range(400))[:RESULT_BYTES]
    result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": text}
    messages += [reply, result]
    if "--marker" in sys.argv:
        result["cache_control"] = {"type": "ephemeral"}
        marked.append(result)
        if len(marked) > 2:
            del marked.pop(0)["cache_control"]
