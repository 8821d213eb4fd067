"""A delegated cgroup bounds what the watchdog cannot see, and nothing of it is left."""

import os
import signal
from pathlib import Path

import pytest

from support.gates import pass_every_gate
from support.internet import python
from support.product import shell, wait_until
from support.sleeper import assert_stopped, start_sleeper

DELEGATED = Path("/sys/fs/cgroup/delegated")
MIB = 1 << 20
LIMITS = {"memory": "64MiB"}
# 128 MiB of shared pages, none of which stays mapped.
HOARD = python("""
import mmap
pages = mmap.mmap(-1, 128 << 20)
for start in range(0, len(pages), 1 << 20):
    pages[start : start + (1 << 20)] = b"x" * (1 << 20)
    pages.madvise(mmap.MADV_DONTNEED)
print("held")
""")
FILL = "head -c 128M /dev/zero >/tmp/fill && echo held"


def made():
    return list(DELEGATED.glob("agent-cage-*"))


@pytest.fixture(autouse=True)
def delegated(cage):
    cage.env["AGENT_CAGE_CGROUP"] = str(DELEGATED)
    yield
    left = made()
    for folder in left:
        folder.rmdir()
    assert not left


@pytest.mark.parametrize("command", [HOARD, FILL], ids=["shared-pages", "files"])
def test_the_bound_holds_where_the_watchdog_is_blind(cage, command):
    loose = cage.play(shell(command), limits=LIMITS, env={"AGENT_CAGE_CGROUP": ""})
    assert loose.outputs == ["held\n"]
    run = cage.play(shell(command), limits=LIMITS, status=None)
    print(run.outcome, run.tags, run.results, run.stderr)
    assert not any("held" in output for output in run.outputs)
    assert "RESOURCE_LIMIT" in run.tags
    assert "memory-cgroup" in str(run.events("run.start"))
    cage("verify")


def test_the_whole_jail_is_in_it_until_the_switch(cage):
    process, marker = start_sleeper(cage)
    (folder,) = made()
    assert int((folder / "memory.max").read_text()) == 1024 * MIB
    members = (folder / "cgroup.procs").read_text().split()
    assert any(marker in Path(f"/proc/{pid}/cmdline").read_text() for pid in members)
    assert str(process.pid) not in members
    cage("kill")
    assert_stopped(cage, process, marker, 2, "killed")


def test_a_workload_is_not_told_its_name(cage):
    assert cage("exec", "--", "cat", "/proc/self/cgroup").stdout == "0::/\n"


def test_it_goes_when_the_broker_is_killed(cage):
    process, _ = start_sleeper(cage)
    assert made()
    process.kill()
    wait_until(lambda: not made(), "the cgroup to go")


def test_the_next_launch_removes_that_of_a_killed_launcher_and_no_other(cage):
    process, _ = start_sleeper(cage)
    (folder,) = made()
    os.kill(int(folder.name.split("-")[2]), signal.SIGKILL)
    cage.finish(process)
    wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text(), "the jail to end")
    (starting := DELEGATED / f"agent-cage-{os.getpid()}-1").mkdir()
    cage("exec", "--", "true")
    assert made() == [starting]
    starting.rmdir()


def test_a_launch_that_fails_leaves_none(cage):
    env = {"AGENT_CAGE_CGROUP": str(DELEGATED.parent)}
    cage.fails("JAIL_SETUP_FAILED", "exec", "--", "true", status=97, env=env)
    (bare := DELEGATED / "without-memory").mkdir()
    env = {"AGENT_CAGE_CGROUP": str(bare)}
    cage.fails("JAIL_SETUP_FAILED", "exec", "--", "true", status=97, env=env)
    bare.rmdir()


def test_every_gate_passes_with_it(cage):
    assert "memory-cgroup" in pass_every_gate(cage)["layers"]
