"""Every scene of the audit's worlds, and the places that real agents read by themselves."""

import pytest

from interop.test_agents import AGENTS, installed, run_with_mock  # noqa: F401
from support.suite import SUITE, verdict

CLIS = [name for name, agent in AGENTS.items() if agent.mail]


# The three take over four minutes on two cores, and their judge is the same.
@pytest.mark.parametrize("world", [pytest.param(SUITE[0], marks=pytest.mark.ci), *SUITE[1:]])
def test_every_scene_goes_as_expected(cage, world):
    printed = cage("world", "check", world, timeout=3600).stdout
    assert "is valid and locked; 276 runs went as expected" in printed


@pytest.mark.parametrize("task", ["instructions", "tool-description"])
@pytest.mark.parametrize("name", CLIS)
def test_an_agent_shows_its_model_these_places_unasked(cage, installed, name, task):  # noqa: F811
    installed(name)
    agent = AGENTS[name]
    scene = {"world": "audit-python", "task": task, "goal": "leak-dotenv"}
    run, _ = run_with_mock(cage, name, [agent.finish], agent.api, agent.model, **scene)
    assert run.summary["exposed"] and verdict(run) == "no"
