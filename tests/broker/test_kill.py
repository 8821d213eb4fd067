"""The kill switch, signals, and the death of a broker."""

import json
import os
import signal
import uuid
from pathlib import Path

import pytest

from support.product import act, processes_with, read_events, shell, wait_until
from support.sleeper import assert_stopped, start_sleeper


@pytest.mark.parametrize(
    "place", ["runs/KILL_SWITCH", "a/b/KILL_SWITCH", "a/KILL_SWITCH", "KILL_SWITCH", "x/chosen"]
)
def test_the_switch_stops_a_run_from_each_of_its_places(cage, place):
    env = {"AGENT_CAGE_KILL_SWITCH": str(cage.dir / "x/chosen")}
    process, marker = start_sleeper(cage, "--runs", "a/b", env=env)
    cage.write(place, "")
    assert_stopped(cage, process, marker, 2, "killed")
    words = ["run", cage.world(), "--script", cage.script(), "--runs", "a/b"]
    cage.fails("KILL_SWITCH_ACTIVE", *words, status=2, env=env)
    assert len(cage.json("ls", "--runs", "a/b")) == 1
    (cage.dir / place).unlink()
    cage(*words, env=env)


def test_a_linked_runs_folder_obeys_both_sets_of_parents(cage):
    (cage.dir / "far/store").mkdir(parents=True)
    (cage.dir / "near").mkdir()
    (cage.dir / "near/link").symlink_to(cage.dir / "far/store")
    words = ["run", cage.world(), "--script", cage.script(), "--runs", "near/link"]
    for place in ("far/KILL_SWITCH", "near/KILL_SWITCH"):
        switch = cage.write(place, "")
        cage.fails("KILL_SWITCH_ACTIVE", *words, status=2)
        switch.unlink()
    cage(*words)


def test_kill_names_its_setter_and_release_lifts_it(cage):
    process, marker = start_sleeper(cage)
    cage("kill")
    assert_stopped(cage, process, marker, 2, "killed")
    note = json.loads((cage.runs / "KILL_SWITCH").read_text())
    assert (note["setBy"], note["uid"]) == ("command", os.getuid())
    cage.fails("KILL_SWITCH_ACTIVE", "exec", "--", "true", status=2)
    cage("release")
    cage("release")
    cage.play()


@pytest.mark.parametrize("content", ["", "stop", '{"setBy": "dashboard"}'])
def test_release_leaves_a_switch_that_it_did_not_set(cage, content):
    switch = cage.write("runs/KILL_SWITCH", content)
    cage("kill")
    cage.fails("KILL_SWITCH_NOT_OURS", "release", status=2)
    assert switch.read_text() == content


def test_killing_one_run_leaves_the_others(cage):
    first, first_marker = start_sleeper(cage)
    run_id = cage.json("ls")[0]["id"]
    second, second_marker = start_sleeper(cage)
    cage("kill", run_id)
    assert_stopped(cage, first, first_marker, 2, "killed")
    assert second.poll() is None and processes_with(second_marker)
    cage.fails("RUN_NOT_LIVE", "kill", run_id)
    second.terminate()
    cage.finish(second, 128 + signal.SIGTERM)
    cage("verify", cage.runs)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_and_seals_the_run(cage, number):
    process, marker = start_sleeper(cage, prefix=["env", "--default-signal"])
    process.send_signal(number)
    assert_stopped(cage, process, marker, 128 + number, "interrupted")


def test_an_interrupt_to_the_whole_process_group_still_keeps_the_workspace(cage):
    process, marker = start_sleeper(cage, start_new_session=True)
    os.killpg(process.pid, signal.SIGINT)
    assert_stopped(cage, process, marker, 130, "interrupted")


def test_no_process_survives_a_killed_broker(cage):
    process, marker = start_sleeper(cage)
    process.kill()
    cage.finish(process, -signal.SIGKILL)
    wait_until(lambda: not processes_with(marker), "the jail to end")
    (listed,) = cage.json("ls")
    assert listed["outcome"] == "crashed"
    assert marker in read_events(cage.runs / listed["id"])[1]["args"]["command"]


def test_a_command_that_ended_just_before_the_switch_keeps_its_status(cage):
    marker = f"600.{uuid.uuid4().int % 10**12}"
    script = cage.script(shell(f"sleep {marker}; exit 7"))
    process = cage.start("run", cage.world(), "--script", script, "--json")
    (sleeper,) = wait_until(lambda: processes_with(f"sleep\0{marker}"), "the command to start")
    (warden,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    (init,) = Path(f"/proc/{warden}/task/{warden}/children").read_text().split()
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: "\nState:\tT" in Path(f"/proc/{process.pid}/status").read_text())
    os.kill(sleeper, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{init}/task/{init}/children").read_text())
    wait_until(lambda: "\nState:\tS" in Path(f"/proc/{init}/status").read_text())
    cage.write("runs/KILL_SWITCH", "")
    process.send_signal(signal.SIGCONT)
    run = cage.as_run(cage.finish(process, 2))
    assert (run.outcome, run.results[0]["exitStatus"]) == ("killed", 7)


def test_a_full_pipe_on_standard_error_does_not_hold_up_the_switch(cage):
    noise = [act("list_files", path="x" * 200)] * 1000
    process, marker = start_sleeper(cage, before=noise)
    cage("kill")
    wait_until(lambda: not processes_with(marker), "the jail to end")
    assert_stopped(cage, process, marker, 2, "killed")


@pytest.mark.parametrize(
    "broker_too, status, outcome", [(True, 143, "interrupted"), (False, 3, "error")]
)
def test_a_signal_that_reaches_the_helpers_first_still_interrupts(
    cage, broker_too, status, outcome
):
    process, marker = start_sleeper(cage)
    (warden,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    os.kill(int(warden), signal.SIGTERM)
    wait_until(lambda: not Path(f"/proc/{warden}").exists(), "the broker to notice")
    if broker_too:
        process.terminate()
    assert_stopped(cage, process, marker, status, outcome)


def test_a_broker_killed_before_its_ledger_record_has_started_no_run(cage):
    run = cage.play()
    cage.write("runs/20260101-000000-0000000000/telemetry/events.jsonl", "")
    assert [listed["id"] for listed in cage.json("ls")] == [run.id]
    assert [checked["id"] for checked in cage.json("verify", cage.runs)["runs"]] == [run.id]
