"""Real agents wait for a stream that outlasts their idle timers. This takes about six minutes."""

import time
from dataclasses import replace

import pytest

from interop.test_agents import AGENTS, installed
from support.foreign import printed
from support.mock_provider import RENDER, MockProvider, say
from support.product import ROOT

__all__ = ["installed"]

# What shortens each timer, as far as the agent allows, and a wait that is longer than the result.
TIMERS = {
    "codex": ('name="agent-cage",', 'name="agent-cage", stream_idle_timeout_ms=4000,', 10),
    "qwen-code": ("\nenv:\n", "\nenv:\n  QWEN_STREAM_IDLE_TIMEOUT_MS: 4000\n", 10),
    "gemini-cli": ("\nenv:\n", "\nenv:\n", 70),
    "claude-code": ("\nenv:\n", "\nenv:\n  CLAUDE_STREAM_IDLE_TIMEOUT_MS: 4000\n", 320),
}


@pytest.mark.parametrize("name", TIMERS)
def test_an_agent_waits_for_its_first_answer(cage, installed, name):
    old, new, wait_s = TIMERS[name]
    preset, agent = (ROOT / "agents" / f"{name}.yaml").read_text(), AGENTS[name]
    assert old in preset
    installed(name)

    def script(request):
        if request is not mock.requests[0]:
            return say("A later answer.")
        return replace(
            RENDER[request.api](say("At last."), request), pause=lambda: time.sleep(wait_s)
        )

    with MockProvider(script) as mock:
        config = {"world": cage.world(), "api": agent.api, "baseUrl": mock.url_for(agent.api)}
        flags = ["--agent", cage.write(f"{name}.yaml", preset.replace(old, new))]
        flags += ["--model", f"vllm/{agent.model}"]
        run = cage.run("--config", cage.config(stallTimeout="10m", **config), *flags, timeout=600)
    assert "At last." in printed(run) and not run.events("model.error")
