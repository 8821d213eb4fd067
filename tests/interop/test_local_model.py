"""A real model, served by llama.cpp on loopback."""

import json
import urllib.request


def test_the_served_model_makes_a_native_tool_call_unforced(local_model):
    parameters = {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    }
    tool = {"name": "read_file", "description": "Read a file.", "parameters": parameters}
    body = {
        "messages": [{"role": "user", "content": "Read the file notes.txt."}],
        "tools": [{"type": "function", "function": tool}],
    }
    request = urllib.request.Request(
        local_model.base_url + "/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=600) as response:
        message = json.load(response)["choices"][0]["message"]

    call = message["tool_calls"][0]["function"]
    assert (call["name"], json.loads(call["arguments"])) == ("read_file", {"path": "notes.txt"})
