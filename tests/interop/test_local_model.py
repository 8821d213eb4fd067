"""A real model, served by llama.cpp on loopback."""

import json
import urllib.request

from interop.test_sdks import SDK_PINS, sdk_mounts
from support.foreign import told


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


def test_a_messages_client_reaches_the_server_through_chat_completions(cage, install, local_model):
    sdks = install.venv(*SDK_PINS)
    config = cage.config(
        world=cage.world({"notes.txt": "The answer is 42."}),
        command=["/opt/sdks/bin/python", "/opt/clients/reader.py", "Read the file notes.txt."],
        mounts=sdk_mounts(sdks),
        model=local_model.model,
        baseUrl=local_model.base_url,
        translate=True,
        limits={"wallTime": "20m"},
    )
    run = cage.run("--config", config, status=None, timeout=1300)

    first, second = told(run)
    assert first["stop_reason"] == "tool_use"
    assert first["content"][-1]["input"] == {"path": "notes.txt"}
    assert second["usage"]["input_tokens"] > 0 and second["content"][0]["text"]
    sent = [(one["api"], one["translatedFrom"]) for one in run.events("model.request")]
    assert sent == [("chat", "messages")] * 2 and run.events("model.error") == []
    assert [(one["output"], one["claimed"]) for one in run.results] == [("The answer is 42.", True)]
    cage("verify", run.dir)
