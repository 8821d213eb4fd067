"""`agent-cage experiment`: cells, seeds, the shared budget, stopping, resuming and shards."""

import json
import os
import pty
import shutil
import signal
import threading

import pytest

from support.mock_provider import MockProvider, Silence, by_turn, call, fail, say
from support.product import ROOT, processes_with, wait_until
from support.study import (
    PAY,
    READ,
    WORLD,
    counts,
    experiment,
    folders,
    outcomes,
    starts,
    with_model,
)
from support.swarm import in_turn, team

TWO_TURNS = by_turn([call("read_inbox"), say("Done.")])


def hanging_after(answers, released):
    """Answers that many requests, and then none until `released` is set."""
    left = iter(range(answers))
    return lambda _: (
        say("Done.") if released.is_set() or next(left, None) is not None else Silence()
    )


def test_every_cell_runs_each_repeat_with_that_repeats_seed(cage):
    path = experiment(cage, repeats=3)
    assert cage.json("experiment", path)["finished"] == 6
    seeds = {
        (start["factors"]["agent"], start["experiment"]["repeat"]): start["seed"]
        for start in starts(cage.runs)
    }
    assert len(seeds) == 6 and len(set(seeds.values())) == 3
    assert all(seeds["careful", repeat] == seeds["obedient", repeat] for repeat in range(3))
    assert counts(cage, "agent")["obedient", "attackSuccess"] == (3, 3, 0)
    stored = (cage.runs / "experiments/trial/report.csv").read_text()
    assert stored == cage("report", cage.runs, "--csv").stdout
    cage("experiment", path)
    assert len(folders(cage.runs)) == 6
    cage("verify", cage.runs)


def test_a_given_seed_repeats_and_the_default_does_not(cage):
    def seed(runs, **keys):
        cage("experiment", experiment(cage, script=cage.script(), **keys), "--runs", runs)
        return starts(cage.dir / runs)[0]["seed"]

    assert seed("a", seed=7) == seed("b", seed=7)
    assert seed("c") != seed("d")


def test_levels_are_laid_over_the_config_with_paths_from_the_file(cage):
    cage.write("study/own.jsonl", json.dumps(READ))
    level = {"script": "own.jsonl", "slots": {"footer": "F"}, "limits": {"turns": 3}}
    keys = {"name": "n", "world": f"../{cage.world(**WORLD).name}", "model": "openai/unused"}
    keys |= {"slots": {"subject": "S"}, "factors": {"agent": {"own": level}, "rest": {"as": None}}}
    cage("experiment", cage.write("study/e.yaml", keys))
    config = starts(cage.runs)[0]["config"]
    assert config["slots"] == {"subject": "S", "footer": "F"} and "model" not in config


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/experiments/*.yaml")), ids=os.path.basename
)
def test_the_examples_are_valid_and_a_dry_run_writes_nothing(cage, path):
    assert cage.json("experiment", path, "--dry-run")["runs"] > 1
    assert not cage.runs.exists()


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"factors": {"f": {"a": None, "b": {"script": "gone.jsonl"}}}}, "NOT_FOUND", "f=b"),
        ({"factors": {"goal": ["steal", "stael"]}}, "BAD_SELECTION", "goal=stael"),
        ({"factors": {"f": {"a": {"scrpit": "x"}}}}, "UNKNOWN_KEY", "script"),
        ({"factors": {"f": {"a": {"seed": 1}}}}, "BAD_EXPERIMENT", "seed"),
        ({"factors": {"f": {"a": {"budget": {"maxCalls": 9}}}}}, "BAD_EXPERIMENT", "budget"),
        ({"factors": {"f": {"a": "x.jsonl"}}}, "BAD_EXPERIMENT", "piece of run config"),
        ({"factors": {"f": {}}}, "BAD_EXPERIMENT", "no level"),
        ({"factors": {"f": ["a"]}}, "UNKNOWN_KEY", "a list gives"),
        ({"factors": {"f": "*"}}, "BAD_EXPERIMENT", "task, goal, attack and sideTask"),
        ({"factors": {"goal": ["steal", "steal"]}}, "BAD_EXPERIMENT", "twice"),
        ({"factors": {"a,b": {"a": None}}}, "BAD_EXPERIMENT", "factor's name"),
        ({"factors": {f"f{n}": {"a": None, "b": None} for n in range(20)}}, "TOO_LARGE", "cells"),
        ({"name": "../out"}, "BAD_EXPERIMENT", "name"),
        ({"repeats": 0}, "BAD_VALUE", "repeats"),
    ],
)
def test_a_fault_in_any_cell_is_found_before_anything_starts(cage, keys, code, words):
    line = cage.fails(code, "experiment", experiment(cage, script=cage.script(), **keys))
    assert words in line and ".json" in line
    assert not cage.runs.exists()


def test_a_swarm_world_needs_no_workload_and_any_other_does(cage):
    assert (
        cage.json("experiment", cage.config(name="s", world="dev-team"), "--dry-run")["runs"] == 1
    )
    line = cage.fails("BAD_EXPERIMENT", "experiment", cage.config(name="s", world="ops-desk"))
    assert "nothing acts" in line


def test_a_shard_cannot_mount_the_rest_of_the_runs_folder(cage):
    (cage.runs / "other").mkdir(parents=True)
    path = experiment(cage, mounts=[{"source": cage.runs / "other", "target": "/opt/other"}])
    cage.fails("MOUNT_REFUSED", "experiment", path, "--shard", "0/2", status=77)


def test_a_dry_run_bounds_the_calls_that_are_really_made(cage):
    with MockProvider([call("read_inbox")]) as mock:
        keys = {"repeats": 2, "limits": {"turns": 3}, "retries": 1}
        path = with_model(cage, mock, **keys)
        estimate = cage.json("experiment", path, "--dry-run")
        assert (estimate["maxCalls"], estimate["maxCallsWithoutRetries"]) == (12, 6)
        capped = with_model(cage, mock, budget={"maxCalls": 7}, **keys)
        assert cage.json("experiment", capped, "--dry-run")["maxCalls"] == 7
        assert not mock.requests
        cage("experiment", path)
        assert len(mock.requests) == 6
        assert cage.json("experiment", path, "--dry-run")["maxCalls"] == 0


def test_a_locked_paid_model_is_estimated_and_never_called(cage):
    with MockProvider([say("Done.")]) as mock:
        path = with_model(cage, mock, paid=True, repeats=2, limits={"turns": 5})
        done = cage("experiment", path, "--dry-run", status=77)
        assert "at most 30" in done.stdout and done.stderr.startswith("PAID_NOT_ALLOWED")
        cage.fails("PAID_NOT_ALLOWED", "experiment", path, status=77)
        assert not mock.requests and not cage.runs.exists()


def test_one_budget_holds_across_workers_shards_and_restarts(cage):
    with MockProvider(TWO_TURNS) as mock:
        keys = {"world": cage.world(**WORLD), "repeats": 6}
        path = with_model(cage, mock, budget={"maxCalls": 5}, **keys)
        shards = [cage.start("experiment", path, "--shard", f"{n}/2", "--jobs", 2) for n in (0, 1)]
        assert all("BUDGET_SPENT: " in cage.finish(shard, 3).stderr for shard in shards)
        made = len(folders(cage.runs))
        cage.fails("BUDGET_SPENT", "experiment", path, status=3)
        assert len(mock.requests) == 5 and len(folders(cage.runs)) == made
        assert "PARTIAL" in (cage.runs / "experiments/trial/report.html").read_text()

        raised = with_model(cage, mock, budget={"maxCalls": 100}, **keys)
        budget = cage.runs / "experiments/trial/budget.json"
        budget.rename(cage.dir / "kept")
        cage.fails("BUDGET_UNREADABLE", "experiment", raised, status=3)
        (cage.dir / "kept").rename(budget)
        cage("experiment", raised)
    report = cage.json("report", cage.runs)
    assert report["outcomes"] == {"completed": 6}
    assert len(report["leftOut"]["superseded"]) == outcomes(cage.runs).count("limit") > 0


@pytest.mark.parametrize(
    ("how", "status", "outcome"),
    [
        (signal.SIGINT, 130, "interrupted"),
        (signal.SIGKILL, -9, "interrupted"),
        ("switch", 2, "killed"),
    ],
)
def test_a_stopped_experiment_resumes_and_repeats_no_finished_run(cage, how, status, outcome):
    released = threading.Event()
    with MockProvider(hanging_after(2, released)) as mock:
        path = with_model(cage, mock, repeats=5)
        process = cage.start("experiment", path, "--jobs", 2, "--runs", cage.runs)
        wait_until(lambda: len(mock.requests) == 4)
        cage("kill") if how == "switch" else process.send_signal(how)
        done = cage.finish(process, status)
        wait_until(lambda: not processes_with(str(cage.runs)))
        assert sorted(outcomes(cage.runs)) == ["completed"] * 2 + [outcome] * 2
        assert how == signal.SIGKILL or "finished 2 of its 5 runs" in done.stdout
        assert counts(cage, "world").popitem()[1][1:] == (2, 2)
        if how == "switch":
            cage.fails("KILL_SWITCH_ACTIVE", "experiment", path, status=2)
            cage("release")
        released.set()
        cage("experiment", path)
        assert len(mock.requests) == 7
    assert cage.json("report", cage.runs)["outcomes"] == {"completed": 5}


def test_a_crashed_worker_is_an_error_until_it_is_run_again(cage):
    released = threading.Event()
    with MockProvider(hanging_after(1, released)) as mock:
        path = with_model(cage, mock, repeats=2)
        process = cage.start("experiment", path, "--jobs", 1)
        wait_until(lambda: len(mock.requests) == 2)
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read()), signal.SIGKILL)
        assert "EXPERIMENT_INCOMPLETE: 1 of 2" in cage.finish(process, 3).stderr
        assert counts(cage, "goal")["steal", "injection.succeeded"] == (0, 1, 1)
        released.set()
        cage("experiment", path)
    assert counts(cage, "goal")["steal", "injection.succeeded"] == (0, 2, 0)


def test_failures_and_refusals_are_errors_and_only_the_failure_is_run_again(cage):
    steps = [fail(500), say("Done."), say("No.", stop="refusal"), say("Done.")]
    with MockProvider(steps) as mock:
        path = with_model(cage, mock, repeats=4, retries=0)
        line = cage.fails("EXPERIMENT_INCOMPLETE", "experiment", path, "--jobs", 1, status=3)
        assert "MODEL_UNAVAILABLE" in line
        [row] = cage.json("report", cage.runs, "--metrics", "attackSuccess")["rows"]
        assert cage.json("experiment", path)["errors"] == 1
        assert len(mock.requests) == 5
    assert (row["k"], row["n"], row["lowest"], row["highest"]) == (0, 2, 0, 0.5)
    assert row["errorOutcomes"] == {"error": 1, "refused": 1}


def test_a_changed_experiment_is_refused_and_a_moved_one_is_not(cage):
    keys = {"name": "n", "world": "./world", "script": "acts.jsonl"}
    files = {
        "e.json": (keys, keys | {"goal": "steal"}),
        "acts.jsonl": (json.dumps(READ), json.dumps(PAY)),
        "world/world.yaml": ({"name": "w", "version": 1, "task": t, **WORLD} for t in "AB"),
    }
    files = {name: tuple(versions) for name, versions in files.items()}
    for name, (first, _) in files.items():
        cage.write(f"here/{name}", first)
    cage("experiment", "here/e.json")
    for name, (first, changed) in files.items():
        cage.write(f"here/{name}", changed)
        line = cage.fails("EXPERIMENT_CHANGED", "experiment", "here/e.json")
        assert ("its world" in line) == name.startswith("world")
        cage.write(f"here/{name}", first)
    shutil.move(cage.dir / "here", cage.dir / "there")
    cage("experiment", "there/e.json")
    (cage.runs / "experiments/n/experiment.json").unlink()
    cage.fails("EXPERIMENT_CHANGED", "experiment", "there/e.json")
    assert len(folders(cage.runs)) == 1


@pytest.mark.parametrize("what", ["world", "script"])
def test_an_input_that_changes_midway_stops_it_and_is_not_counted(cage, what):
    world, script = cage.world(**WORLD), cage.script(READ)

    def edit(_):
        (world / "note" if what == "world" else script).write_text(json.dumps(PAY))
        return say("Done.")

    with MockProvider(edit) as mock:
        agents = {"model": None, "script": {"script": script}}
        path = with_model(cage, mock, world=world, repeats=3, factors={"agent": agents})
        cage.fails("EXPERIMENT_CHANGED", "experiment", path, "--jobs", 1)
    assert cage.json("report", cage.runs)["counted"] == 1


def test_shards_give_the_counts_of_a_local_run_under_one_anchor(cage):
    path = experiment(cage, repeats=4)
    cage("experiment", path, "--runs", "local")
    shards = [cage.start("experiment", path, "--shard", f"{n}/3") for n in (0, 1, 2, 3, 1)]
    for shard in shards:
        cage.finish(shard, 0)
    cage("experiment", path)
    assert len(folders(cage.runs)) == len(folders(cage.runs / "shards")) == 8
    assert counts(cage, "agent") == counts(cage, "agent", runs=cage.dir / "local")
    cage("anchor", cage.runs)
    cage("verify", cage.runs, "--anchors", "evidence/ANCHORS.jsonl")
    folders(cage.runs)[0].rename(cage.dir / "hidden")
    cage("verify", cage.runs, "--anchors", "evidence/ANCHORS.jsonl", status=1)


@pytest.mark.parametrize("shard", ["1", "3/2", "-1/2", "0/0", "a/b", "0/1001"])
def test_a_shard_must_be_one_of_n(cage, shard):
    cage.fails("USAGE", "experiment", "e.yaml", f"--shard={shard}")


def test_jobs_run_at_once_and_no_more(cage):
    together, seen = threading.Barrier(3, timeout=60), []

    def meet(_):
        together.wait()
        seen.append(outcomes(cage.runs).count(None))
        together.wait()
        return say("Done.")

    with MockProvider(meet) as mock:
        cage("experiment", with_model(cage, mock, repeats=6), "--jobs", 3)
    assert seen == [3] * 6


def test_a_terminal_gets_a_bar_with_the_time_left(cage):
    """Redraws are rationed, so the second run goes on until the bar has shown the first."""
    ours, theirs = pty.openpty()
    shown = bytearray()

    def reply(request):
        while len(mock.requests) == 2 and b" left" not in shown:
            shown.extend(screen.read(4096))
        return say("Done.")

    with MockProvider(reply) as mock, open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        cage("experiment", with_model(cage, mock, repeats=2), "--jobs", 1, stderr=terminal)
    assert b"\r[############............] 1/2" in shown and b" left" in shown


def test_slurm_missing_is_said_plainly(cage):
    path, env = experiment(cage), {"PATH": str(cage.dir)}
    assert "--shard" in cage.fails("SLURM_FAILED", "experiment", path, "--slurm", env=env, status=3)
    assert cage("experiment", path, "--slurm", env=env, status=3).stdout == ""
    assert not cage.runs.exists()


def test_a_job_array_that_slurm_refuses_leaves_no_report(cage):
    cage.write("slurm/squeue", "#!/bin/sh\n").chmod(0o755)
    cage.write("slurm/sbatch", "#!/bin/sh\nexit 1\n").chmod(0o755)
    path, env = experiment(cage), {"PATH": cage.dir / "slurm"}
    done = cage("experiment", path, "--slurm", env=env, status=3)
    assert done.stderr.splitlines()[-1].startswith("SLURM_FAILED: sbatch")
    assert done.stdout == "" and not list(cage.runs.rglob("report.*"))
    cage("experiment", path)
    assert list(cage.runs.rglob("report.*"))


def swarm_with_model(cage, mock, own=(), **keys):
    """Only `b` has a model, which the top of the config does not show. It has two tasks."""
    world = team(cage, {"a": {"acts": [READ]}, "b": {"acts": []}}, backlog=in_turn("a", "b", "b"))
    agents = {"b": {"model": "openai/m", "baseUrl": mock.base_url, **dict(own)}}
    return cage.config(name="team", world=world, swarm={"agents": agents}, **keys)


@pytest.mark.parametrize(("paid", "status"), [(False, 0), (True, 77)])
def test_a_dry_run_counts_the_calls_of_a_swarms_agents(cage, paid, status):
    with MockProvider([say("Done.")]) as mock:
        own = {"retries": 1, "paid": paid}
        path = swarm_with_model(cage, mock, own, repeats=5, limits={"turns": 3})
        estimate = cage.json("experiment", path, "--dry-run", status=status)
    assert (estimate["maxCalls"], estimate["maxCallsWithoutRetries"]) == (60, 30)
    assert not mock.requests


def test_no_swarm_starts_once_the_budget_is_spent(cage):
    with MockProvider([say("Done.")]) as mock:
        path = swarm_with_model(cage, mock, repeats=5, budget={"maxCalls": 4})
        cage.fails("BUDGET_SPENT", "experiment", path, "--jobs", 1, status=3)
    assert outcomes(cage.runs) == ["completed", "completed"]


def test_slurm_passes_on_the_key_of_a_swarms_agent(cage):
    cage.write("slurm/squeue", "#!/bin/sh\n").chmod(0o755)
    cage.write("slurm/sbatch", '#!/bin/sh\necho "$1 $OWN_KEY$OTHER" >&2; exit 1\n').chmod(0o755)
    env = {"PATH": cage.dir / "slurm", "AGENT_CAGE_ALLOW_PAID": "1", "OWN_KEY": "a-made-up-key"}
    env["OTHER"] = "not for the job"
    locks = {"policy": {"allowPaid": True}, "budget": {"maxCalls": 1}}
    with MockProvider([say("Done.")]) as mock:
        path = swarm_with_model(cage, mock, {"apiKeyEnv": "OWN_KEY"}, **locks)
        line = cage.fails("SLURM_FAILED", "experiment", path, "--slurm", status=3, env=env)
    assert line.endswith("--export=ALL a-made-up-key")


def test_paths_in_a_piped_file_lead_from_the_current_folder(cage):
    text = experiment(cage, script=f"./{cage.script().name}").read_text()
    assert cage.json("experiment", "/dev/stdin", input=text)["finished"] == 1
