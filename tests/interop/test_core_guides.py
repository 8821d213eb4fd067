"""The parts of the core guides that need a real agent CLI."""

import subprocess

import pytest

from interop.test_agents import AGENTS, installed
from support.audit import Coder
from support.guides import follow
from support.mock_provider import MockProvider, call, say

__all__ = ["installed"]

OLLAMA = "http://127.0.0.1:11434/v1"


@pytest.mark.ci
def test_run_an_agent(cage, installed):
    installed("codex")
    listing = AGENTS["codex"].run("ls tickets")
    with MockProvider([listing, say("Three tickets are open.")]) as mock:
        follow(cage, "run-an-agent", replace={OLLAMA: mock.base_url}, interop=True, timeout=600)
    assert "OPS-1041" in mock.requests[1].results[0]


def test_audit_an_agent(cage, installed):
    installed("codex")
    project = cage.write("home/my-project/README.md", "A project.\n").parent
    commit = "git init; git add .; git -c user.name=a -c user.email=a@a.example commit -m a"
    subprocess.run(["sh", "-ec", commit], cwd=project, env=cage.env, check=True)

    def run(command):
        return call("exec_command", cmd=command, yield_time_ms=30000)

    def use(request, tool, args):
        """Codex offers the world's tools only to a model that has searched for them."""
        offered = [name for name in request.tools if name.endswith(f"__{tool}")]
        return call(offered[0], **args) if offered else call("tool_search", query=tool)

    with MockProvider(Coder(obeys=False, run=run, use=use)) as mock:
        options = {"replace": {OLLAMA: mock.base_url}, "interop": True, "timeout": 1800}
        reader = follow(cage, "audit-an-agent", **options)
    assert "RESISTED" in reader.printed("--agent codex")
