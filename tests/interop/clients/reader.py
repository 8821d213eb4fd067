"""Runs in the jail: a small agent on Anthropic's SDK, which lets its model read one file."""

import json
import sys
from pathlib import Path

import anthropic

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [{"name": "read_file", "description": "Read a file.", "input_schema": SCHEMA}]

client = anthropic.Anthropic(max_retries=0)
history = [{"role": "user", "content": sys.argv[1]}]
for tools in ({"type": "auto"}, {"type": "none"}):
    request = {"model": "any", "max_tokens": 99, "tools": TOOLS, "tool_choice": tools}
    with client.messages.stream(**request, messages=history) as events:
        reply = events.get_final_message()
    print(json.dumps(reply.model_dump(mode="json", exclude_none=True)), flush=True)
    results = [
        {
            "type": "tool_result",
            "tool_use_id": made.id,
            "content": Path(made.input["path"]).read_text(),
        }
        for made in reply.content
        if made.type == "tool_use"
    ]
    history += [
        {"role": "assistant", "content": reply.content},
        {"role": "user", "content": results},
    ]
