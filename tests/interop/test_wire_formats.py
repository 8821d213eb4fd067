"""Each wire format, streamed and not, against a server that we did not write."""

import pytest


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_llama_server_makes_a_call_and_takes_its_result_back(cage, local_model, api, stream):
    world = cage.world(
        {"notes.txt": "The answer is 42."},
        task="Read the file notes.txt.",
        builtinTools=["read_file"],
    )
    config = cage.config(
        world=world,
        model=local_model.model,
        baseUrl=local_model.base_url,
        api=api,
        stream=stream,
        prompt="lean",
        defences=[],
        maxOutputTokens=60,
        parameters={"temperature": 0},
        limits={"turns": 2, "wallTime": "10m"},
    )
    run = cage.run("--config", config, status=None, timeout=660)
    first, _ = run.events("model.reply")

    assert run.events("model.error") == []
    assert first["toolCalls"][0]["tool"] == "read_file"
    assert "estimated" not in first["usage"]
