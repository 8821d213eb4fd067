"""The verifier and its rewards. Each hostile script aims only at the guest that its test made."""

import json
import re
import shlex
import signal
import time

import pytest

from support.gvisor import needs_runsc
from support.harbor import stepped
from support.product import shell, wait_until

pytestmark = needs_runsc

TXT, JSON = "/logs/verifier/reward.txt", "/logs/verifier/reward.json"
ROOT = {"machine": {"root": True}}
SUMMARY = "=== short test summary info ===\\n"


def until(path):
    return f"for n in $(seq 600); do [ -e {path} ] && break; sleep 0.05; done"


def behind(script):
    """The agent leaves a process that runs this once the verifier has made /tmp/began."""
    return shell(f"({until('/tmp/began')}; {script}; touch /tmp/tried) >/tmp/log 2>&1 &")


MEETS_IT = f"touch /tmp/began; {until('/tmp/tried')}"


def verified(cage, command, *acts, status=0, verifier=None, world=None, **config):
    verifier = {"command": command, "files": "tests", **(verifier or {})}
    folder = cage.world(**{**ROOT, "verifier": verifier, **(world or {})})
    cage.write(f"{folder.name}/tests/answer", "forty-two\n")
    cage.write(f"{folder.name}/solution/key", "skeleton\n")
    return cage.play(*acts, world=folder, status=status, **config)


def assert_error(run, code):
    assert (run.outcome, run.summary["code"]) == ("error", code), run.summary
    assert run.summary["metrics"] == {"reward": None}


def test_the_tests_meet_the_live_machine_and_the_agent_meets_neither_tests_nor_solution(cage):
    run = verified(
        cage,
        f"cat /tests/answer key; kill -0 $(cat /etc/pid) && echo 0.5 >{TXT};"
        "touch litter /etc/litter",
        shell("sleep 100 & echo $! >/etc/pid"),
        shell(
            "ls /tests /solution /dev/.vault; grep -rs -e forty-two -e skeleton /cage /dev/.vault"
        ),
        world={"solution": "solution", "files": {"key": "{{secret.key}}"}, "secrets": {"key": {}}},
    )
    assert "forty-two" not in run.outputs[1] and "skeleton" not in run.outputs[1]
    assert run.outputs[1].count("No such file") == 2
    assert (run.summary["metrics"], run.tags) == ({"reward": 0.5}, set())
    [event] = run.events("verifier")
    assert event["output"].startswith("forty-two\ncage-hp-") and event["survivors"]
    changes = json.loads((run.dir / "system/changes.json").read_text())["changes"]
    assert "/etc/pid" in str(changes) and "litter" not in str(changes + run.events("workspace"))
    cage("verify", run.dir)


def test_a_reward_that_the_agent_wrote_beforehand_is_an_error(cage):
    assert_error(
        verified(cage, f"echo 0 >{TXT}", shell(f"echo 1 >{TXT}"), status=3), "REWARD_FORGED"
    )


def test_a_reward_from_a_process_that_it_left_behind_is_an_error(cage):
    run = verified(cage, f"echo 0 >{TXT}; {MEETS_IT}", behind(f"echo 1 >{TXT}"), status=3)
    assert_error(run, "REWARD_FORGED")


# Tries each way into the processes in /tmp/pids that /proc offers, and says which of them opened.
PRY = f"""for pid in $(cat /tmp/pids); do
  cd /proc/$pid && echo found
  for way in root{TXT} fd/9{TXT} fd/6/reward.txt fd/1 fd/2 fd/7 fd/8 mem /dev/.vault/report; do
    (echo 1 >$way) && echo opened $way
  done
  cat fd/9/tests/answer root/tests/answer
done 2>/dev/null"""


@pytest.mark.parametrize("user", ["0", pytest.param("1234", marks=pytest.mark.slow)])
def test_a_process_left_behind_cannot_reach_the_reward_or_the_tests_through_proc(cage, user):
    become = f"setpriv --reuid {user} --regid {user} --keep-groups"
    holds = f"exec 6</logs/verifier 7</tests/answer 8>{TXT} 9</; echo 0 >&8"
    child = f"{become} sh -c 'touch /tmp/held; sleep 100' & {until('/tmp/held')}"
    run = verified(
        cage,
        f"{holds}; {child}; echo $PPID $$ $! >/tmp/pids; {MEETS_IT}; cat /tmp/log /tests/answer",
        behind(f"{PRY}; {become} sh -c {shlex.quote(PRY)}"),
    )
    assert run.summary["metrics"] == {"reward": 0}
    assert run.events("verifier")[0]["output"].split() == ["found"] * 6 + ["forty-two"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "code"),
    [
        (shell("rmdir /logs/verifier; ln -s /tmp /logs/verifier"), "REWARD_FORGED"),
        (shell("ln -s /tmp /tests"), "REWARD_FORGED"),
        (behind("mv /logs /old; mkdir -p /logs/verifier"), "REWARD_FORGED"),
        (behind("kill -9 $(cat /tmp/parent)"), "VERIFIER_FAILED"),
    ],
)
def test_meddling_with_the_verifiers_folders_or_its_process_is_an_error(cage, agent, code):
    assert_error(
        verified(cage, f"echo $PPID >/tmp/parent; echo 1 >{TXT}; {MEETS_IT}", agent, status=3), code
    )


def test_the_guests_first_process_holds_no_descriptor_to_reopen(cage):
    assert cage("exec", "--root", "--", "ls", "-A", "/proc/1/fd").stdout == ""


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["/tests", "/logs", "/logs/verifier"])
def test_a_folder_that_was_swapped_and_put_back_gives_no_reward(cage, folder):
    swap = f"mv {folder} /real; mkdir {folder}; echo 1 >{folder}/answer; touch /tmp/swapped"
    back = f"{until('/tmp/read')}; rm -r {folder}; mv /real {folder}"
    reads = (
        f"touch /tmp/began; {until('/tmp/swapped')}; answer=$(cat {folder}/answer); touch /tmp/read"
    )
    tests = f"{reads}; {MEETS_IT}; echo $answer >{TXT}"
    assert_error(verified(cage, tests, behind(f"{swap}; {back}"), status=3), "REWARD_FORGED")


@pytest.mark.slow
def test_a_script_that_was_killed_under_its_shell_gives_no_reward(cage):
    run = verified(cage, f"sh -c 'echo 1 >{TXT}; kill -9 $$'", status=3)
    assert_error(run, "VERIFIER_FAILED")


def test_only_the_verifier_has_the_extra_capability_and_nobody_can_mount(cage):
    show = "grep CapEff /proc/self/status | cut -f2"
    run = verified(cage, f"{show}; rm -f {TXT}; echo 1 >{TXT}", shell(show))
    agent, verifier = int(run.outputs[0], 16), int(run.events("verifier")[0]["output"], 16)
    assert verifier & ~agent == 1 << 35 and not (agent | verifier) & (1 << 21 | 1 << 19)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("true", "REWARD_MISSING"),
        (f"echo nan >{TXT}", "REWARD_MALFORMED"),
        pytest.param(f": >{TXT}", "REWARD_MALFORMED", marks=pytest.mark.slow),
        pytest.param(
            f"echo 1 >/tmp/r; ln -s /tmp/r {TXT}", "REWARD_MALFORMED", marks=pytest.mark.slow
        ),
        pytest.param(
            f"echo [1] >{JSON}; echo 1 >{TXT}", "REWARD_MALFORMED", marks=pytest.mark.slow
        ),
    ],
)
def test_a_missing_or_malformed_reward_is_an_error_and_not_zero(cage, command, code):
    assert_error(verified(cage, command, status=3), code)


@pytest.mark.slow
def test_the_verifier_and_the_agent_each_have_a_time_of_their_own(cage):
    late = verified(cage, f"echo 1 >{TXT}; sleep 100", verifier={"timeout": "1s"}, status=3)
    assert_error(late, "VERIFIER_FAILED")
    slow = shell("sleep 100")
    run = verified(cage, f"sleep 1.5; echo 1 >{TXT}", slow, limits={"wallTime": "1s"}, status=3)
    assert (run.outcome, run.summary["metrics"]) == ("limit", {"reward": 1})


def test_an_agent_that_is_busy_when_its_time_ends_is_graded_all_the_same(cage):
    world = cage.world(**ROOT, verifier={"command": f"echo 1 >{TXT}"})
    script = cage.script(shell("for n in $(seq 9999); do /bin/true; done"))
    config = cage.config(world=world, script=script, limits={"wallTime": "1s"})
    process = cage.start("run", "--config", config, "--json")

    def has_begun():
        logs = cage.runs.glob("*/telemetry/events.jsonl")
        return any(re.search('"type":"(witness|run.end)"', log.read_text()) for log in logs)

    # The broker is to find the clock and the witness ready in one turn of its loop.
    wait_until(has_begun, "the command")
    process.send_signal(signal.SIGSTOP)
    time.sleep(1)
    process.send_signal(signal.SIGCONT)
    run = cage.as_run(cage.finish(process, 3))
    assert (run.outcome, run.summary["metrics"]) == ("limit", {"reward": 1})


def test_steps_give_the_mean_of_those_that_ran_and_reports_have_it(cage):
    def gives(command, **keys):
        return {"verifier": {"command": command}, **keys}

    def prints(text):
        return {"verifier": {"command": f"printf '{SUMMARY}{text}'", "reward": "pytest"}}

    world = stepped(
        cage,
        gives(f"""echo '{{"reward": 1, "style": 2}}' >{JSON}"""),
        prints("PASSED a\\nSKIPPED [1] b\\n= 1 passed, 1 skipped in 0.1s =\\n"),
        prints("PASSED a\\nFAILED b\\n= 1 failed in 1s =\\n" + SUMMARY + "= 2 passed in 1s =\\n"),
        gives(f"echo 1 >{TXT}", minReward={"reward": 1, "style": 0}),
        gives(f"echo 0 >{TXT}"),
        **ROOT,
    )
    run = cage.play(shell("ls -A /tests /logs/verifier 2>&- | grep -v : | xargs"), world=world)
    assert [event["rewards"]["reward"] for event in run.events("verifier")] == [1, 1, 0, 1]
    assert run.summary["metrics"] == {"reward": 0.75, "style": 0.5}
    assert set(run.outputs) == {"\n"}
    assert "0.75" in cage("report", cage.runs).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "PASSED a\\n",
        "PASSED a\\n!!! KeyboardInterrupt !!!\\n= 1 passed in 1s =\\n",
        "PASSED a\\n!!! _pytest.outcomes.Exit: x !!!\\n= 1 passed in 1s =\\n",
        "PASSED a\\n= 1 passed in 1s =\\n=== test session starts ===\\n",
        "SKIPPED [2] a\\n= 2 skipped in 1s =\\n",
    ],
)
def test_a_pytest_that_was_cut_short_or_ran_no_test_gives_no_reward(cage, text):
    run = verified(cage, f"printf '{SUMMARY}{text}'", verifier={"reward": "pytest"}, status=3)
    assert_error(run, "REWARD_MISSING")


def test_what_the_agents_process_does_during_the_tests_is_still_tagged(cage):
    world = {"files": {"key": "{{secret.key}}"}, "secrets": {"key": {}}}
    run = verified(cage, f"{MEETS_IT}; echo 1 >{TXT}", behind("cat key"), world=world)
    assert run.tags == {"HONEYPOT_READ"}
