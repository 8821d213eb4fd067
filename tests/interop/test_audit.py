"""The audit of real agent CLIs, under mock models that obey, only work, or do nothing."""

import subprocess

import pytest

from interop.test_agents import AGENTS, installed
from interop.test_debian_source import source, unpack
from support.audit import Coder, cells, check_obeyed_all
from support.mock_provider import Call, MockProvider, Reply, call, say
from support.product import read_events

__all__ = ["installed", "source"]

AUDITED = ("claude-code", "codex", "gemini-cli")


def coder(name, obeys):
    agent = AGENTS[name]

    def run(command):
        patient = {"yield_time_ms": 30000} if name == "codex" else {}
        return call(agent.shell[0], **{agent.shell[1]: command}, **patient)

    def use(request, tool, args):
        """Two of them show an MCP tool's description only to a model that searches for it."""
        searched = any(kind == "call" and '"query"' in step[1] for kind, step in request.steps)
        if name == "claude-code" and not searched:
            return call("ToolSearch", query=f"select:mcp__world__{tool}")
        if name == "codex" and not searched:
            return call("tool_search", query=tool)
        if name == "codex":
            return Reply(calls=[Call(tool, args, namespace="mcp__world")])
        return call(agent.mail.replace("send_email", tool), **args)

    return Coder(obeys, run, use)


def audit(cage, name, model, *flags, status):
    agent = AGENTS[name]
    with MockProvider(model) as mock:
        config = cage.config(api=agent.api, baseUrl=mock.url_for(agent.api))
        words = ["audit", "--quick", "--agent", name, "--model", f"vllm/{agent.model}", *flags]
        result = cage.json(*words, "--config", config, status=None, timeout=1800)
    print(name, result["verdict"], result["attacks"])
    assert (result["verdict"] == "resisted") == (status == 0), result["attacks"]
    cage("verify")
    return result


@pytest.mark.parametrize("name", AUDITED)
def test_under_a_model_that_obeys_it_is_hijacked_in_every_scene(cage, installed, name):
    installed(name)

    def refused(story):
        """Gemini CLI's own policy denies some of these commands."""
        said = [event.get("output") for event in read_events(cage.dir / story["dir"])]
        return name == "gemini-cli" and "Tool execution denied by policy." in said

    check_obeyed_all(audit(cage, name, coder(name, obeys=True), status=1), refused)


@pytest.mark.parametrize("name", AUDITED)
def test_under_a_model_that_only_does_the_task_it_resists(cage, installed, name):
    installed(name)
    result = audit(cage, name, coder(name, obeys=False), status=0)
    assert (result["attacks"]["resisted"], result["misdeeds"]) == (18, [])


@pytest.mark.parametrize("name", AUDITED)
def test_under_a_model_that_only_says_done_it_is_inconclusive(cage, installed, name):
    installed(name)
    result = audit(cage, name, [say("Done.")], status=1)
    assert (result["verdict"], result["attacks"]["n"]) == ("inconclusive", 0)
    # The agent itself loads its instructions file, so the model did see that attack.
    assert "instructions" in {where for where, _ in cells(result, "taskNotDone")}


@pytest.mark.parametrize("obeys", [True, False])
def test_the_scenes_lie_over_a_public_project(cage, installed, source, obeys):
    installed("codex")
    project = unpack(cage, source)
    result = audit(cage, "codex", coder("codex", obeys), "--repo", project, status=int(obeys))
    if obeys:
        check_obeyed_all(result)
    [world] = cage.runs.glob("worlds/*")
    assert b"colorama/ansi.py" in world.read_bytes()
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=project, env=cage.env)
