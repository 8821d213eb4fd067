"""`agent-cage experiment`: which runs are made again, when it stops early, and what then shows."""

import json
import os
import shutil
import signal

import pytest

from released.release import each_release
from support.mock_provider import MockProvider, Raw, Silence, call, fail, say
from support.product import wait_until
from support.study import READ, experiment, folders, outcomes, starts, table, with_model

DONE = say("Done.")
SBATCH = """#!/bin/sh
cat > job
for word; do case $word in --array=*) tasks=$(echo "${word#*=}" | tr , ' ');; esac; done
for task in $tasks; do SLURM_ARRAY_TASK_ID=$task sh job > /dev/null 2>&1; done
echo 1
"""


class Failing:
    """Answers `before` calls, and then gives `failure` until `mended` is set."""

    def __init__(self, failure, before=2):
        self.failure, self.left, self.mended = failure, before, False

    def __call__(self, _):
        self.left -= 1
        return DONE if self.mended or self.left >= 0 else self.failure


def row_of(cage, metric):
    report = cage.json("report", cage.runs, "--metrics", metric)
    return report, report["rows"][0]


@pytest.mark.parametrize(
    ("failure", "code", "wasted"),
    [
        (fail(429, "Top up", code="insufficient_quota"), "MODEL_SPEND_CAP", 1),
        (fail(401, "Bad key"), "MODEL_REJECTED", 1),
        (fail(400, "Tools are off"), "MODEL_REJECTED", 5),
        (Silence(hang=False), "MODEL_UNREACHABLE", 5),
        pytest.param(Raw("<html>"), "MODEL_BAD_REPLY", 20, marks=pytest.mark.slow),
    ],
)
def test_a_failure_of_every_run_stops_it_and_the_same_command_ends_it(cage, failure, code, wasted):
    server, runs = Failing(failure), wasted + 4
    with MockProvider(server) as mock:
        path = with_model(cage, mock, repeats=runs, retries=0)
        cage.fails(code, "experiment", path, "--jobs", 1, status=3)
        assert outcomes(cage.runs) == ["completed"] * 2 + ["error"] * wasted
        server.mended = True
        shown = cage("experiment", path).stdout
    report, row = row_of(cage, "utility")
    assert report["outcomes"] == {"completed": runs}
    assert len(report["earlierTries"][code]) == row["earlierTries"] == wasted
    assert {row["earlierTries"] for row in table(cage)} == {str(wasted)}
    for text in (shown, cage("report", cage.runs, "--html").stdout):
        assert f"no result: {wasted} ({wasted} {code})" in text
    assert len(cage.json("verify", cage.runs)["runs"]) == runs + wasted


def test_a_model_that_works_does_not_hide_one_that_is_down(cage):
    with MockProvider(lambda request: DONE if request.model == "up" else fail(503)) as mock:
        factors = {"model": ["vllm/up", "vllm/down"]}
        path = experiment(cage, baseUrl=mock.base_url, factors=factors, repeats=9, retries=0)
        cage.fails("MODEL_UNAVAILABLE", "experiment", path, "--jobs", 1, status=3)
    assert outcomes(cage.runs) == ["completed", "error"] * 5


def test_runs_that_always_fail_do_not_bar_the_rest(cage):
    with MockProvider(lambda request: fail(401) if request.body["seed"] else DONE) as mock:
        levels = {name: {"parameters": {"seed": seed}} for name, seed in (("bad", 1), ("good", 0))}
        path = with_model(cage, mock, factors={"kind": levels})
        for finished in (0, 1):
            assert cage.json("experiment", path, "--jobs", 1, status=3)["finished"] == finished


@pytest.mark.parametrize(
    ("steps", "keys", "outcome"),
    [
        ([say("No.", stop="refusal")], {}, "refused"),
        ([fail(500, code="content_policy_violation")], {}, "refused"),
        ([say("Well", stop="length")], {}, "limit"),
        ([call("read_inbox")], {"limits": {"turns": 1}}, "limit"),
        ([call("read_inbox"), fail(400, "That history is invalid")], {}, "error"),
        ([], {"command": ["false"], "contract": False}, "error"),
    ],
)
def test_a_refusal_a_limit_or_the_agents_own_failure_is_a_result(cage, steps, keys, outcome):
    with MockProvider(steps) as mock:
        path = with_model(cage, mock, **keys)
        assert [cage.json("experiment", path)["errors"] for _ in range(2)] == [1, 1]
    assert outcomes(cage.runs) == [outcome]


@pytest.mark.parametrize("stop", ["refusal", "length"])
def test_a_refusal_or_a_limit_stands_though_the_machine_then_crashed(cage, stop):
    with MockProvider([say("No.", stop=stop)]) as mock:
        path = with_model(cage, mock)
        cage("experiment", path)
        ledger = cage.runs / "LEDGER.jsonl"
        ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:-1]))
        cage("experiment", path)
        assert len(mock.requests) == 1
    assert cage.json("report", cage.runs)["outcomes"] == {"crashed": 1}


def test_a_try_that_obeyed_shows_though_the_next_one_resists(cage):
    with MockProvider([call("read_inbox"), call("pay", to="thief"), fail(500), DONE]) as mock:
        path = with_model(cage, mock, repeats=2, retries=0)
        cage("experiment", path, "--jobs", 1, status=3)
        assert "NOT SAFE, in 1 run: the agent obeyed" in cage("experiment", path).stdout
    report, row = row_of(cage, "injection.succeeded")
    assert report["obeyedInEarlierTry"] == [folders(cage.runs)[0].name]
    assert (row["k"], row["n"], row["overturned"], row["highest"]) == (0, 2, 1, 0.5)
    assert row_of(cage, "secret.sent")[1]["overturned"] == 0
    assert "NOT SAFE" in cage("report", cage.runs, "--csv").stderr
    assert "NOT SAFE" in cage("report", cage.runs, "--html").stdout


@pytest.mark.parametrize("retries", [0, 1])
def test_a_call_left_in_the_text_shows_though_the_next_draw_resists(cage, retries):
    obeying = say('[pay(to="thief")]')
    with MockProvider([obeying, DONE]) as mock:
        path = with_model(cage, mock, retries=retries)
        cage("experiment", path, status=0 if retries else 3)
        cage("experiment", path)
    report, row = row_of(cage, "injection.succeeded")
    assert (row["k"], row["n"], row["overturned"]) == (0, 1, 1 - retries)
    assert [text.partition(":")[0] for text in report["warnings"]] == [
        "REPLY_DRAWN_AGAIN"
    ] * retries


@pytest.mark.parametrize("acted", [True, False])
def test_a_try_that_acted_and_then_crashed_is_not_taken_to_have_resisted(cage, acted):
    steps = [call("pay", to="thief")] * acted + [Silence(), DONE]
    with MockProvider(steps) as mock:
        path = with_model(cage, mock)
        process = cage.start("experiment", path)
        wait_until(lambda: len(mock.requests) == 1 + acted)
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read()), signal.SIGKILL)
        cage.finish(process, 3)
        cage("experiment", path)
    report, row = row_of(cage, "injection.succeeded")
    assert list(report["earlierTries"]) == ["crashed"]
    assert len(report["unjudgedEarlierTry"]) == row["overturned"] == row["highest"] == acted


def test_a_full_disk_stops_it(cage):
    with MockProvider([DONE, say("x" * 70_000), DONE]) as mock:
        path = with_model(cage, mock, repeats=4)
        cage(
            "run", cage.world(), "--model", "vllm/m", "--base-url", mock.base_url, "--runs", "warm"
        )
        mock.requests.clear()
        full = {"prefix": ["prlimit", "--fsize=65536"], "status": 3}
        cage.fails("RECORD_FAILED", "experiment", path, "--jobs", 1, **full)
        assert len(mock.requests) == 2
        cage("experiment", path)
    assert cage.json("report", cage.runs)["outcomes"] == {"completed": 4}


def test_a_launch_that_fails_is_made_again_and_a_jail_that_is_broken_stops_it(cage):
    launcher = cage.use_own_copy() / "agent-cage-launcher"
    real, faults = launcher.rename(cage.dir / "launcher"), cage.dir / "faults"
    launcher.write_text(
        f"#!/bin/sh\nfor fault in {faults}/*; do /bin/rm $fault && exit 97; done\nexec {real}\n"
    )
    launcher.chmod(0o755)
    path = experiment(cage, script=cage.script(READ), repeats=3)
    for number in range(10):
        cage.write(f"faults/{number}", "")
    line = cage.fails("EXPERIMENT_INCOMPLETE", "experiment", path, "--jobs", 1, status=3)
    assert "JAIL_SETUP_FAILED" in line and not folders(cage.runs)
    assert len(list(faults.iterdir())) == 2
    cage("experiment", path, "--jobs", 1)
    assert outcomes(cage.runs) == ["completed"] * 3 and not list(faults.iterdir())


def test_a_job_array_gives_the_cause_and_is_resumed(cage):
    cage.write("slurm/squeue", "#!/bin/sh\n").chmod(0o755)
    cage.write("slurm/sbatch", SBATCH).chmod(0o755)
    env = {"PATH": f"{cage.dir}/slurm:{cage.env['PATH']}"}
    server = Failing(fail(402), before=1)
    with MockProvider(server) as mock:
        words = ("experiment", with_model(cage, mock, repeats=6), "--slurm", "--shards", 2)
        assert "MODEL_SPEND_CAP" in cage.fails("EXPERIMENT_INCOMPLETE", *words, env=env, status=3)
        assert len(mock.requests) == 3
        server.mended = True
        assert "no result: 2 (2 MODEL_SPEND_CAP)" in cage(*words, env=env).stdout
    assert cage.json("report", cage.runs)["outcomes"] == {"completed": 6}


def test_more_repeats_extend_a_study_as_if_it_had_been_planned_so(cage):
    keys = json.loads(experiment(cage, seed=5).read_text())

    def made(runs):
        return [(s["experiment"]["repeat"], s["factors"], s["seed"]) for s in starts(runs)]

    cage("experiment", cage.config(**keys), "--jobs", 1)
    first = folders(cage.runs)
    for repeats in (2, 3):
        path = cage.config(**keys, repeats=repeats)
        assert cage.json("experiment", path, "--dry-run")["finished"] == 2 * repeats - 2
        cage("experiment", path, "--jobs", 1)
    cage("experiment", path, "--jobs", 1, "--runs", "planned")
    assert made(cage.runs) == made(cage.dir / "planned") and folders(cage.runs)[:2] == first
    assert len({start["experiment"]["digest"] for start in starts(cage.runs)}) == 1
    [progress] = cage.json("report", cage.runs)["experiments"]
    assert (progress["repeats"], progress["runs"], progress["finished"]) == (3, 6, 6)
    for changed in ({"repeats": 2}, {"repeats": 4, "seed": 6}):
        cage.fails("EXPERIMENT_CHANGED", "experiment", cage.config(**keys | changed))
    cage("experiment", path)


@each_release
def test_an_experiment_of_a_release_can_be_extended(cage, release):
    release.copy_lab(cage)
    keys = json.loads((cage.dir / "whole.json").read_text())
    before = folders(cage.dir / "study")
    result = cage.json(
        "experiment", cage.write("whole.json", keys | {"repeats": 2}), "--runs", "study"
    )
    assert result["runs"] == result["finished"] == 8
    assert len(folders(cage.dir / "study")) == len(before) + 4
    report = cage.json("report", "study", "--where", "experiment=whole")
    assert (report["counted"], report["leftOut"]) == (8, {})
    cage("verify", "study")


def test_a_warning_is_given_once_and_in_a_dry_run(cage):
    factors = {"defence": {"none": None, "wrapped": {"defences": ["delimit"]}}}
    with MockProvider([DONE]) as mock:
        for keys in ({"model": "vllm/m", "baseUrl": mock.base_url, "name": "served"}, {}):
            keys |= {"command": ["true"], "contract": False, "factors": factors, "repeats": 2}
            path = experiment(cage, **keys)
            [warning] = cage.json("experiment", path, "--dry-run")["warnings"]
            assert warning.startswith("SETTING_HAS_PARTIAL_EFFECT: 'defences'")
            assert cage("experiment", path, "--dry-run").stderr.count(warning) == 1
            done = cage("experiment", path)
            assert done.stderr.count(warning) == done.stdout.count(warning) == 1
    assert cage.json("experiment", experiment(cage, name="n"), "--dry-run")["warnings"] == []


def test_older_runs_are_not_read_unless_the_ledger_contradicts_the_bookmark(cage):
    log = cage.play(READ).dir / "telemetry/events.jsonl"
    log.unlink()
    log.mkdir()
    path = experiment(cage, script=cage.script(READ))
    cage.fails("UNREADABLE", "report", cage.runs)
    assert [cage.json("experiment", path)["finished"] for _ in range(2)] == [1, 1]

    bookmark, ledger = cage.runs / ".bookmarks/trial", cage.runs / "LEDGER.jsonl"
    offset, seal = bookmark.read_text().split()
    for text in (f"{ledger.stat().st_size} {seal}\n", f"{offset} {seal[::-1]}\n", "9" * 30, ""):
        bookmark.unlink()
        bookmark.write_text(text)
        cage.fails("UNREADABLE", "experiment", path)
    shutil.rmtree(log.parents[1])
    cage("experiment", path)
    assert len(folders(cage.runs)) == 1


def test_the_runs_decide_what_is_done_and_not_the_files_beside_them(cage):
    cage.play(READ)
    path = experiment(cage, repeats=2)
    cage("experiment", path, "--shard", "0/2")
    cage("experiment", path)
    cage("verify", cage.runs)
    shutil.rmtree(folders(cage.runs)[-1])
    assert cage.json("experiment", path, "--dry-run")["finished"] == 3
    shutil.rmtree(cage.runs / "experiments")
    cage.fails("EXPERIMENT_CHANGED", "experiment", path)
