"""What `experiment --slurm` asks of Slurm's commands, and makes of their answers.

tests/interop/test_slurm.py has the real ones, but they have no database, and so one cluster.
"""

import signal

import pytest

from support.product import wait_until
from support.study import experiment

# Each notes its arguments and its environment. squeue prints the file `queue`, until a scancel.
COMMAND = """#!/bin/sh
name=${0##*/}
env > $name.env
case $name in
squeue) cat queue ;;
scancel) : > queue ;;
sbatch) exit 1 ;;
esac
echo "$name $*" >> calls
"""


def slurm(cage, queue="", **env):
    for name in ("squeue", "scancel", "sbatch"):
        cage.write(f"slurm/{name}", COMMAND).chmod(0o755)
    cage.write("queue", queue)
    cage.write("calls", "")
    return {"PATH": f"{cage.dir}/slurm:{cage.env['PATH']}", **env}


def calls(cage, name):
    lines = map(str.split, (cage.dir / "calls").read_text().splitlines())
    return [words for words in lines if words[0] == name and words[1] != "--version"]


@pytest.mark.parametrize(
    ("options", "variables", "clusters"),
    [
        ([], {}, [None]),
        (["--clusters=a,b"], {"SBATCH_CLUSTERS": "c"}, ["a", "b"]),
        (["-Ma", "--clusters", "b"], {}, ["b"]),
        (["-M", "a"], {}, ["a"]),
        ([], {"SBATCH_CLUSTERS": "a", "SLURM_CLUSTERS": "b"}, ["a", "b"]),
    ],
)
def test_jobs_are_looked_for_wherever_they_may_be_sent(cage, options, variables, clusters):
    env = slurm(cage, "CLUSTER: a\n7|COMPLETED|0|None\n7|CANCELLED|0|JobHeldUser\n", **variables)
    words = ("experiment", experiment(cage, slurm={"options": options}), "--slurm")
    assert "sbatch" in cage.fails("SLURM_FAILED", *words, env=env, status=3)
    asked = [dict(word.partition("=")[::2] for word in call) for call in calls(cage, "squeue")]
    assert [call.get("--clusters") for call in asked] == clusters


@pytest.mark.parametrize("options", [[], ["--export=MINE"]])
def test_sbatch_gets_its_own_settings_and_others_only_for_the_operators_export(cage, options):
    env = slurm(cage, SBATCH_ACCOUNT="lab", MINE="1")
    path = experiment(cage, slurm={"options": options})
    cage("experiment", path, "--slurm", env=env, status=3)
    given = (cage.dir / "sbatch.env").read_text().splitlines()
    assert "SBATCH_ACCOUNT=lab" in given and ("MINE=1" in given) == bool(options)


@pytest.mark.parametrize(
    "job", ["PENDING|0|launch failed requeued held", "PENDING|9|DependencyNeverSatisfied"]
)
def test_an_array_that_cannot_start_is_named_and_left(cage, job):
    env = slurm(cage, f"7|COMPLETED|9|None\n7|{job}\n")
    line = cage.fails("SLURM_FAILED", "experiment", experiment(cage), "--slurm", env=env, status=3)
    assert f"7 ({job.split('|')[2]})" in line
    assert not calls(cage, "sbatch") and not calls(cage, "scancel")


def test_a_live_job_is_waited_for_and_cancelled_whatever_the_variables_say(cage):
    narrowing = {"SQUEUE_PARTITION": "other", "SCANCEL_STATE": "PENDING"}
    env = slurm(cage, "7|PENDING|0|JobHeldUser\n7|SUSPENDED|0|None\n", **narrowing)
    process = cage.start(
        "experiment", experiment(cage, slurm={"options": ["-Ma"]}), "--slurm", env=env
    )
    wait_until(lambda: len(calls(cage, "squeue")) > 1, "a second look at the queue")
    process.send_signal(signal.SIGINT)
    cage.finish(process, 130)
    [cancelled] = calls(cage, "scancel")
    assert "--clusters=a" in cancelled and not calls(cage, "sbatch")
    for name in ("squeue", "scancel"):
        assert not any(one in (cage.dir / f"{name}.env").read_text() for one in narrowing)
