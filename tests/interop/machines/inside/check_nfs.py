"""A runs folder on NFS. `here` and `there` are two mounts, which share no cache."""

import tempfile
import time
from pathlib import Path

import pytest

from support.approvals import Asking, created
from support.product import Cage, shell
from support.sleeper import assert_stopped, start_sleeper

# A client that asks nothing of the server believes what it has cached for 30 s at the least.
PROMPT_S = 5


@pytest.fixture(params=["3", "4"])
def clients(request):
    mounts = Path("/mnt/nfs", request.param)
    name = Path(tempfile.mkdtemp(dir=mounts / "here")).name
    (mounts / "here" / name).chmod(0o755)
    pair = [Cage(mounts / side / name, Path.home() / ".cache") for side in ("here", "there")]
    yield pair
    for client in pair:
        client.close()


def await_end(process, what):
    start = time.monotonic()
    process.wait(PROMPT_S)
    print(f"\n{what} ended the run after {time.monotonic() - start:.2f} s")


def test_one_client_is_slow_to_see_what_the_other_made(clients):
    here, there = clients
    assert not (here.dir / "new").exists()
    (there.dir / "new").touch()
    assert not (here.dir / "new").exists()


@pytest.mark.parametrize("place", ["runs/KILL_SWITCH", "KILL_SWITCH"])
def test_a_switch_that_another_client_sets_stops_a_run(clients, place):
    here, there = clients
    process, marker = start_sleeper(here)
    there.write(place, "")
    await_end(process, "the switch")
    assert_stopped(here, process, marker, 2, "killed")
    there("verify")


def test_a_start_heeds_what_another_client_has_just_set_or_released(clients):
    here, there = clients
    here.play(shell("true"))
    here("exec", "--", "true")
    there("kill")
    here.fails("KILL_SWITCH_ACTIVE", "exec", "--", "true", status=2)
    there("release")
    here("exec", "--", "true")


def test_another_client_stops_one_run_and_then_another(clients):
    here, there = clients
    for _ in range(2):  # The first request makes the folder for requests.
        process, marker = start_sleeper(here)
        (live,) = [run for run in there.json("ls") if run["outcome"] == "running"]
        asking = there.start("kill", live["id"])
        await_end(process, "the request")
        there.finish(asking, 0)
        assert_stopped(here, process, marker, 2, "killed")


def test_another_client_approves_an_act(clients):
    here, there = clients
    asking = Asking(here, shell("touch risky"))
    asking.question()
    (question,) = there.json("pending")
    there("approve", question["run"], question["seq"])
    await_end(asking.process, "the approval")
    assert created(asking.finish()) == {"risky"}


def test_runs_from_both_clients_at_once_share_one_ledger(clients):
    world, script = clients[0].world().name, clients[0].script(shell("echo a >b")).name
    started = [(one, one.start("run", world, "--script", script)) for one in clients * 3]
    for client, process in started:
        client.finish(process, 0)
    for client in clients:
        assert [run["outcome"] for run in client.json("ls")] == ["completed"] * 6
        client("verify")
