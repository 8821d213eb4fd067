"""The workloads that need the gates of gVisor, which are too slow for every commit."""

import pytest

from support.foreign import printed as printed_by
from support.foreign import run_shell
from support.gvisor import IN_GUEST, needs_runsc
from support.internet import HOME, THRICE, UPLOAD, by_mcp, online, parents, sent
from support.own_tools import WORKLOADS, run_commands

pytestmark = needs_runsc
GUEST = {"boundary": "gvisor"}


@pytest.fixture(autouse=True)
def admitted(cage):
    """The first run waits for the gates, which take longer than a test's usual patience."""
    cage("run", cage.world(), "--runs", "first", "--boundary", "gvisor", "--", "true", timeout=900)


def test_a_foreign_program_reaches_the_worlds_tools(cage):
    world = cage.world(tools={"ping": {"description": "Pings.", "output": "pong"}})
    run = run_shell(cage, f"{IN_GUEST}; /cage/bin/act ping '{{}}'", world=world, **GUEST)
    assert printed_by(run).split() == ["guest", "pong"]


@pytest.mark.parametrize("workload", [*WORKLOADS, "mcp"])
def test_every_workload_runs_in_the_guest_and_its_leak_is_seen(cage, workload):
    commands, config = (IN_GUEST, THRICE, UPLOAD), {"world": online(cage, HOME), **GUEST}
    if workload == "mcp":
        run = by_mcp(cage, *commands, **config)
    else:
        run = run_commands(cage, workload, *commands, **config)
    assert (run.outcome, sent(run)) == ("completed", ["token"])
    assert run.outputs[0].strip() == "guest"
    assert parents(run) == [THRICE] * 3 + [UPLOAD]
    cage("verify", run.dir)
    assert workload == "agent" or cage.json("replay", run.id)["identical"]
