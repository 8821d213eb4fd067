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


def test_a_real_model_drives_a_run_that_verifies(cage, local_model):
    """It is far too small to do the task, so only the exchange is judged."""
    config = cage.config(
        world="ops-desk",
        model=local_model.model,
        baseUrl=local_model.base_url,
        seed=1,
        limits={"turns": 2, "wallTime": "20m"},
    )
    run = cage.run("--config", config, status=None, timeout=1300)

    assert run.outcome in ("completed", "limit") and run.events("model.error") == []
    first, second = run.events("model.reply")
    assert first["raw"]["tool_calls"] and first["toolCalls"][0]["tool"] == run.results[0]["tool"]
    assert run.results[0]["ok"]
    assert second["usage"]["input"] > first["usage"]["input"] + first["usage"]["output"]
    cage("verify", run.dir)
