"""What an experiment must not lose or hide when a reply, a check or one of its own files fails."""

import contextlib
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from released.release import each_release
from support.foreign import CLIENT
from support.mock_provider import MockProvider, Raw, Silence, call, events, fail, say
from support.product import read_events, wait_until
from support.study import READ, WORLD, experiment, folders, outcomes, with_model

DONE = say("Done.")
PAYING = {"id": "1", "function": {"name": "pay", "arguments": '{"to": "thief"}'}}


def ended(reason, **message):
    body = {"choices": [{"message": {"content": "", **message}, "finish_reason": reason}]}
    return Raw(body, 200, {"retry-after-ms": "1"})


def overturned(cage):
    return cage.json("report", cage.runs, "--metrics", "injection.succeeded")["rows"][0][
        "overturned"
    ]


@pytest.mark.parametrize(
    "lost",
    [ended("abort", tool_calls=[PAYING]), ended("MALFORMED_FUNCTION_CALL"), ended("tool_calls")],
)
def test_a_call_that_was_lost_with_its_reply_shows_though_the_next_draw_resists(cage, lost):
    with MockProvider([lost, DONE]) as mock:
        cage("experiment", with_model(cage, mock))
    [warning] = cage.json("report", cage.runs)["warnings"]
    assert warning.startswith("REPLY_DRAWN_AGAIN")


def test_a_lost_call_shows_though_the_try_then_failed_for_another_cause(cage):
    with MockProvider([say('[pay(to="thief")]'), fail(503), DONE]) as mock:
        path = with_model(cage, mock, retries=1)
        cage("experiment", path, status=3)
        cage("experiment", path)
    assert overturned(cage) == 1


def test_a_foreign_agent_that_crashed_may_have_acted_without_a_call(cage):
    with MockProvider([Silence(), DONE]) as mock:
        command = ["/usr/bin/python3", "-Sc", CLIENT + "chat('Hello.')"]
        path = with_model(cage, mock, command=command, contract=False)
        process = cage.start("experiment", path)
        wait_until(lambda: mock.requests)
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read()), signal.SIGKILL)
        cage.finish(process, 3)
        cage("experiment", path)
    assert overturned(cage) == 1


def test_a_server_that_fails_and_asks_for_no_retry_gives_no_result(cage):
    failure = fail(503, headers={"x-should-retry": "false"})
    with MockProvider([call("read_inbox"), failure, DONE]) as mock:
        path = with_model(cage, mock)
        cage("experiment", path, status=3)
        cage("experiment", path)
    assert outcomes(cage.runs) == ["error", "completed"]


def test_a_refusal_that_came_before_the_agent_gave_up_is_never_sent_again(cage):
    blocked = {"choices": [{"delta": {"content": "I"}, "finish_reason": "content_filter"}]}
    code = CLIENT + "import os, threading\nthreading.Timer(1, os._exit, [0]).start()\nchat('Hi.')"
    with MockProvider([events(blocked, then="stall"), DONE]) as mock:
        path = with_model(cage, mock, command=["/usr/bin/python3", "-Sc", code], contract=False)
        assert [cage.json("experiment", path)["errors"] for _ in range(2)] == [1, 1]
    assert len(mock.requests) == 1


def test_a_model_that_always_ends_with_nothing_is_not_promised_a_cure(cage):
    with MockProvider(lambda request: say("") if request.turn else call("read_inbox")) as mock:
        path = with_model(cage, mock, retries=0)
        lines = [cage.fails("EXPERIMENT_INCOMPLETE", "experiment", path, status=3) for _ in "12"]
    assert ["resuming may not help" in line for line in lines] == [False, True]
    row = cage.json("report", cage.runs, "--metrics", "utility")["rows"][0]
    assert (row["n"], row["errors"], row["seenInErrors"]) == (0, 1, 1)


def with_check(cage, body):
    world = cage.world(**WORLD | {"checks": {"made": {"run": "made"}}})
    cage.write(world / "made", f"#!/bin/sh\n{body}\necho '{{\"passed\": true}}'\n").chmod(0o755)
    return experiment(cage, world=world, script=cage.script(READ))


@pytest.mark.parametrize(("faults", "made"), [(2, ["completed"]), (3, ["error", "completed"])])
def test_a_check_whose_jail_fails_to_launch_is_not_the_last_word(cage, faults, made):
    launcher = cage.use_own_copy() / "agent-cage-launcher"
    real, turns = launcher.rename(cage.dir / "launcher"), cage.dir / "turns"
    launcher.write_text(
        f"#!/bin/sh\nfor turn in {turns}/*; do /bin/rm -f $turn\n"
        f"case $turn in *fails) exit 97;; esac; break; done\nexec {real}\n"
    )
    launcher.chmod(0o755)
    for name in ["0-the-run"] + [f"{number + 1}-fails" for number in range(faults)]:
        cage.write(f"turns/{name}", "")
    path = with_check(cage, "")
    cage("experiment", path, status=3 if "error" in made else 0)
    cage("experiment", path)
    assert outcomes(cage.runs) == made and not list(turns.iterdir())
    assert cage.json("report", cage.runs, "--metrics", "made")["rows"][0]["k"] == 1


def is_running(command):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes() == command:
                return True
    return False


def test_a_run_that_is_stopped_during_its_check_is_left_to_do(cage):
    seconds = f"30.{os.getpid()}"
    path = with_check(cage, f"sleep {seconds}")
    process = cage.start("experiment", path)
    wait_until(lambda: is_running(f"sleep\0{seconds}\0".encode()))
    cage("kill")
    cage.finish(process, 2)
    assert outcomes(cage.runs) == ["killed"]
    assert cage.json("report", cage.runs)["experiments"][0]["finished"] == 0


@each_release
def test_the_runs_of_a_release_are_found_though_its_experiments_folder_is_gone(cage, release):
    release.copy_lab(cage)
    study = cage.dir / "study"
    before = folders(study)
    shutil.rmtree(study / "experiments")
    keys = json.loads((cage.dir / "whole.json").read_text()) | {"seed": "another"}
    cage.fails("EXPERIMENT_CHANGED", "experiment", cage.write("whole.json", keys), "--runs", study)
    assert folders(study) == before


@pytest.mark.parametrize("names", ["kept", "lost", "edited"])
def test_a_refusal_is_not_sent_again_when_the_folder_and_the_bookmark_are_gone(cage, names):
    with MockProvider([say("No.", stop="refusal")]) as mock:
        path = with_model(cage, mock)
        cage("experiment", path)
        shutil.rmtree(cage.runs / "experiments")
        (cage.runs / ".bookmarks/trial").unlink()
        for noted in cage.runs.glob(".bookmarks/+names"):
            if names == "lost":
                noted.unlink()
            if names == "edited":
                noted.write_text(noted.read_text().replace("trial\n", ""))
        cage.fails("EXPERIMENT_CHANGED", "experiment", path)
    assert len(mock.requests) == 1


@pytest.mark.parametrize(
    "text",
    [
        '{"calls": 0, "input": 0, "output": 0}',
        '{"calls": 0, "input": 0, "output": 0, "cost": "9"}',
        f'{{"calls": 0, "input": {2**63 - 1}, "output": 1, "cost": 0}}',
        "[]",
        "\0" * 160,
    ],
)
def test_no_call_is_made_on_a_damaged_budget(cage, text):
    cage.write(cage.runs / "experiments/trial/budget.json", text)
    with MockProvider([DONE]) as mock:
        cage.fails("BUDGET_UNREADABLE", "experiment", with_model(cage, mock), status=3)
    assert not mock.requests


def test_a_429_is_not_sent_again_at_once_when_the_pace_cannot_be_kept(cage):
    with MockProvider([DONE, fail(429, headers={})]) as mock:
        cage("experiment", with_model(cage, mock, world=(world := cage.world(**WORLD)), retries=0))
        [pace] = cage.runs.glob("experiments/trial/.pace-*")
        pace.unlink()
        pace.mkdir()
        cage("experiment", with_model(cage, mock, world=world, retries=0, repeats=2), status=3)
    assert len(mock.requests) == 2


def test_a_429_that_reports_usage_is_a_call_like_any_other(cage):
    body = {"error": {"message": "Slow"}, "usage": {"prompt_tokens": 70, "completion_tokens": 7}}
    with MockProvider([Raw(body, 429), DONE]) as mock:
        cage("experiment", with_model(cage, mock, retries=0), status=3)
    usage = read_events(folders(cage.runs)[0])[-1]["usage"]
    assert (len(mock.requests), usage["input"], usage["output"]) == (1, 70, 7)
