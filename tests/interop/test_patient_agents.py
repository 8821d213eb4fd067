"""Real agents wait for a stream that outlasts their idle timers. This takes about six minutes."""

import time
from dataclasses import replace

import pytest

from interop.test_agents import AGENTS, installed, run_with_mock
from support.mock_provider import RENDER, say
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
def test_an_agent_asks_once_and_waits(cage, installed, name):
    old, new, wait_s = TIMERS[name]
    preset, agent = (ROOT / "agents" / f"{name}.yaml").read_text(), AGENTS[name]
    assert old in preset
    installed(name)

    def slowly(request):
        return replace(RENDER[request.api](say("Done."), request), pause=lambda: time.sleep(wait_s))

    path = cage.write(f"{name}.yaml", preset.replace(old, new))
    options = {"world": cage.world(), "stallTimeout": "10m"}
    run, _ = run_with_mock(cage, str(path), [slowly], agent.api, agent.model, **options)
    assert len(run.events("model.reply")) == 1
