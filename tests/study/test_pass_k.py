"""pass^k: the chance that k runs of one task all pass."""

import itertools
import random
import re
from statistics import mean

import pytest

from support.evidence import Writer
from support.study import experiment

PASS, FAIL = ("completed", True), ("completed", False)
# Each is no pass, whatever its check says.
ERRORS = [("error", True), ("limit", True), ("completed", None)]


@pytest.fixture
def record(cage):
    writer = Writer(cage)

    def write(runs, check="utility", **factors):
        for outcome, passed in runs:
            writer.start(workload="imported", factors=factors)
            writer.finish(outcome, metrics={check: passed}, tags=[])

    return write


def test_three_passes_in_four_give_tau_benchs_figures(cage, record):
    record([PASS], task="a")
    assert "passK" not in cage.json("report", cage.runs)
    record([PASS, FAIL, PASS], task="a")
    [row] = cage.json("report", cage.runs)["passK"]
    assert (row["pass"], row["tasks"], row["errors"]) == ([0.75, 0.5, 0.25, 0], 1, 0)
    assert re.search(
        r"^1 +0 +75.00% +50.00% +25.00% +0.00%$", cage("report", cage.runs).stdout, re.M
    )
    assert '<td class="n">25.00%' in cage("report", cage.runs, "--html").stdout
    assert "pass" not in cage("report", cage.runs, "--csv").stdout


def test_it_is_the_share_of_all_draws_that_only_pass(cage, record):
    draw, agents = random.Random(3), {}
    for agent in "abcde":
        sizes = [draw.randrange(2, 7) for _ in range(draw.randrange(1, 4))]
        agents[agent] = [draw.choices([PASS] * 8 + [FAIL, *ERRORS], k=size) for size in sizes]
        for task, runs in enumerate(agents[agent]):
            record(runs, agent=agent, task=task)
    rows = cage.json("report", cage.runs)["passK"]
    for row, tasks in zip(rows, agents.values(), strict=True):
        expected = [
            mean(
                mean(set(some) == {PASS} for some in itertools.combinations(runs, k))
                for runs in tasks
            )
            for k in range(1, min(map(len, tasks)) + 1)
        ]
        assert row["pass"] == pytest.approx(expected)
        assert row["errors"] == sum(run in ERRORS for runs in tasks for run in runs)
    assert sum(row["errors"] for row in rows) > 3


def test_another_check_can_be_named(cage, record):
    record([PASS], check="match", task="a")
    cage.fails("BAD_QUERY", "report", cage.runs, "--pass-k", "match")
    record([FAIL], check="match", task="a")
    assert "passK" not in cage.json("report", cage.runs)
    assert cage.json("report", cage.runs, "--pass-k", "match")["passK"][0]["pass"] == [0.5, 0]
    cage.fails("BAD_QUERY", "report", cage.runs, "--pass-k", "macth")
    cage.fails("USAGE", "report", cage.runs, "--pass-k", "match", "--csv")


def test_an_experiment_with_repeats_stores_it(cage):
    cage("experiment", experiment(cage, repeats=2))
    assert "<th>pass^2</th>" in (cage.runs / "experiments/trial/report.html").read_text()
    rows = cage.json("report", cage.runs)["passK"]
    assert [(row["levels"]["agent"], row["pass"]) for row in rows] == [
        ("careful", [1, 1]),
        ("obedient", [1, 1]),
    ]
