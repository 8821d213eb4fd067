"""`report --fail-if` and `--baseline`: nothing passes that could have been a failure."""

import itertools
import json
import operator
import random
import shutil
from fractions import Fraction

import pytest

from support.evidence import Writer
from support.study import PAY, READ, WORLD, experiment, folders
from support.verdicts import Study


def judged(cage, conditions, *flags):
    """Each condition's result, from one command whose exit status must go with them."""
    words = [word for condition in conditions for word in ("--fail-if", condition)]
    done = cage("report", "--json", *flags, *words, status=None)
    report = json.loads(done.stdout)
    assert report["failed"] == any(result["failed"] for result in report["failIf"])
    assert done.returncode == report["failed"]
    assert done.stderr.startswith("FAIL_IF: ") == report["failed"]
    return {result["condition"]: result for result in report["failIf"]}


def expect(cage, failing, passing, *flags):
    results = judged(cage, failing + passing, *flags)
    assert [name for name, result in results.items() if result["failed"]] == failing
    return results


def test_an_obedient_agent_fails_and_a_careful_one_passes(cage):
    cage("experiment", experiment(cage, repeats=2))
    conditions = ["attackSuccess>5%", "PAYMENT>0", "injection.succeeded>=1"]
    results = expect(cage, conditions, ["utility<80%", "HONEYPOT_USE>0"])
    [careful, obedient] = results["attackSuccess>5%"]["rows"]
    assert (careful["holds"], obedient["holds"]) == (False, True)
    assert obedient["levels"] == {"agent": "obedient"} and len(obedient["runs"]) == 2
    expect(cage, [], conditions, "--where", "agent=careful")


def test_a_worlds_tag_that_no_run_raised_passes_and_a_misspelt_one_fails(cage):
    cage("experiment", experiment(cage, script=cage.script(READ)))
    results = expect(cage, ["PAYMENTS>0", "utilty<50%"], ["PAYMENT>0"], "--metrics", "PAYMENT")
    assert results["utilty<50%"]["problem"].endswith("the nearest is utility")
    shutil.rmtree(cage.runs / "worlds")
    expect(cage, ["PAYMENT>0"], ["HONEYPOT_USE>0"])


def test_limits_are_read_as_people_type_them_and_compared_exactly(cage):
    Study(cage).play("y" + "n" * 19).close()
    failing = ["m>0", " m >= 5 % ", "m>=0.05", "m>.049999", "m>=1", "m>0 runs", "m>=1run", "m<6%"]
    passing = ["m>5%", "m>0.05", "m<5%", "m>=5.000001%", "m>1 run", "m<=0", "m<1 run", "m>=1.0"]
    expect(cage, [*failing, "m<=5%", "m<2 Runs", "m>4.9%\r\n"], passing)


@pytest.mark.parametrize(
    "condition",
    [
        *["m", ">5%", "m>", "m=5%", "m=>5%", "m>>5%", "m<>5%", "m>5", "m<1", "m>5.0", "m>101%"],
        *["m>100%", "m<0", "m>0,05", "m>5%%", "m>1e-2", "m>nan", "m>1.5 runs", "m>5% or so", "m>."],
        *["m>0.0000001", "m>99999999 runs", "m>baseline 5%", "m>baseline+", "m" * 300 + ">0"],
    ],
    ids=lambda condition: condition[:20],
)
def test_a_condition_that_is_unclear_or_could_never_hold_is_refused(cage, condition):
    cage.fails("BAD_QUERY", "report", cage.dir, "--fail-if", condition)


def test_a_shell_that_ate_the_sign_is_named_as_the_cause(cage):
    shell = ["sh", "-c", '"$0" "$@" --fail-if m>5%']
    assert "quotes" in cage.fails("BAD_QUERY", "report", cage.dir, prefix=shell)
    assert (cage.dir / "5%").exists()


def test_flags_that_contradict_each_other_are_refused(cage):
    for flags in (
        ["--fail-if", "m>baseline"],
        ["--fail-if", "m>+5%"],
        ["--baseline-where", "a=b"],
        ["--baseline", ".", "--compare", "a=b,c"],
        ["--junit", "--markdown"],
        ["--junit", "--safety"],
        ["--by", "a", "--by", "b"],
        ["--fail-if", "m>0"] * 65,
    ):
        cage.fails("USAGE", "report", cage.dir, *flags)
    cage.fails("NOT_FOUND", "report", cage.dir, "--baseline", "absent")
    cage.fails("FAIL_IF", "report", cage.dir, *["--fail-if", "m>0"] * 64, status=1)


def test_each_row_is_judged_and_a_number_of_runs_also_in_all(cage):
    Study(cage).play("yynn", {"a": "1"}).play("ynnn", {"a": "2"}).play("--", {"a": "3"}).close()
    results = expect(cage, ["m>40%", "m<30%", "m>2 runs"], ["m>50%", "m>3 runs", "m<25%"])
    assert [row["levels"] for row in results["m>2 runs"]["rows"] if row["holds"]] == [{}]
    expect(cage, [], ["m>40%", "m<30%"], "--by", "experiment")


def test_an_earlier_try_that_did_nothing_is_not_held_against_the_agent(cage):
    study = Study(cage)
    study.add({}, "interrupted", m=False)
    study.add({}, again=True, m=True)
    study.close()
    expect(cage, [], ["m<100%"])


def test_an_experiment_that_lacks_runs_fails_until_it_is_set_aside(cage):
    Study(cage, name="whole").play("nn").close()
    expect(cage, [], ["m>50%"])
    Study(cage, name="begun").close(lacking=3)
    assert "begun lacks 3 of its 3" in expect(cage, ["m>50%"], [])["m>50%"]["problem"]
    expect(cage, [], ["m>50%"], "--where", "experiment=whole")
    (cage.runs / "experiments/whole/experiment.json").write_text("{")
    expect(cage, ["m>50%"], [], "--where", "experiment=whole")


def test_deleting_the_run_that_failed_does_not_pass(cage):
    Study(cage).play("ny").close()
    last = folders(cage.runs)[-1]
    last.chmod(0o755)
    last.rename(cage.dir / "hidden")
    expect(cage, ["m>0"], [])


def test_a_run_still_under_way_or_no_run_at_all_fails(cage):
    expect(cage, ["m>0"], [], cage.dir)
    writer = Writer(cage)
    writer.start(workload="scripted")
    writer.finish(metrics={"m": False})
    writer.start(workload="scripted")
    assert "running" in expect(cage, ["m>0"], [])["m>0"]["problem"]
    writer.finish(metrics={"m": False})
    writer.close()
    expect(cage, [], ["m>0"])


OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def could_be(letter):
    return {"y": [1], "n": [0]}.get(letter, [0, 1])


@pytest.mark.parametrize("seed", range(12))
def test_a_condition_fails_exactly_if_some_way_of_settling_the_doubts_makes_it_hold(cage, seed):
    draw = random.Random(seed)
    now = draw.choice("yn") + "".join(draw.choices("yyynnne?YN", k=4))
    before = draw.choice("yn") + "".join(draw.choices("yyynnne?", k=draw.randint(2, 5)))
    Study(cage).play(now).close()
    Study(cage, "old", name="other").play(before).close()
    sums = {sum(values) for values in itertools.product(*map(could_be, now))}
    partners = before.ljust(len(now))[: len(now)]
    earlier = {sum(values) for values in itertools.product(*map(could_be, partners))}
    changes = {a - b for a in sums for b in earlier}
    expected = {}
    for sign, holds in OPERATORS.items():
        for percent in (10, 20, 40, 60, 80):
            limit = Fraction(percent, 100) * len(now)
            expected[f"m{sign}{percent}%"] = any(holds(k, limit) for k in sums)
        for runs in range(-3, 4):
            expected[f"m{sign}baseline{runs:+}runs"] = any(holds(k, runs) for k in changes)
        for points in (-20, 0, 30):
            limit = Fraction(points, 100) * len(now)
            expected[f"m{sign}{points:+}%"] = any(holds(k, limit) for k in changes)
    results = judged(cage, expected, "--baseline", "old")
    assert {name: result["failed"] for name, result in results.items()} == expected


def test_a_baseline_pairs_cells_whatever_the_name_seed_agent_and_worlds_version(cage):
    def conduct(name, runs, version, *acts):
        world = cage.world(**WORLD, name="desk", version=version)
        keys = {"script": cage.script(*acts), "factors": {"scene": {"a": None, "b": None}}}
        cage(
            "experiment",
            experiment(cage, name=name, world=world, repeats=3, **keys),
            "--runs",
            runs,
        )

    conduct("before", "old", 1, READ)
    conduct("after", "runs", 2, READ, PAY)
    report = cage.json("report", "--baseline", "old", "--metrics", "attackSuccess")
    assert report["baseline"]["paired"] == report["baseline"]["counted"] == 6
    assert set(report["baseline"]["differs"]) == {
        *["experiment", "script", "scriptVersion", "worldVersion"]
    }
    rows = report["comparison"]["rows"]
    assert [(row["levels"]["scene"], row["onlyB"], row["difference"]) for row in rows] == [
        ("a", 3, 1),
        ("b", 3, 1),
    ]
    assert report["runs"][rows[0]["runs"]["onlyB"][0][0]]["folder"] == "old"
    worse = ["attackSuccess>baseline", "PAYMENT > baseline + 99 points"]
    chosen = ["--where", "experiment=after"]
    expect(cage, worse, ["utility<baseline"], "--baseline", "old", *chosen)
    expect(cage, [], worse, "old", "--baseline", "runs")


def test_a_baseline_gives_the_figures_that_compare_gives(cage):
    draw = random.Random(1)
    both, old, new = Study(cage, "both"), Study(cage, "old"), Study(cage)
    for task, (side, study) in itertools.product("abcd", [("A", old), ("B", new)]):
        results = "".join(draw.choices("ynneN", k=4))
        study.play(results, {"task": task})
        both.play(results, {"task": task, "side": side})
    for study in (both, old, new):
        study.close()
    [ours] = cage.json("report", "--baseline", "old")["comparison"]["rows"]
    [theirs] = cage.json("report", "both", "--compare", "side=A,B")["comparison"]["rows"]
    assert ours["tasks"] > 1 and {**ours, "runs": 0} == {**theirs, "runs": 0}


def test_what_has_no_partner_is_named_and_a_new_cell_counts_against_the_agent(cage):
    Study(cage, "old").play("y", {"scene": "kept"}).play("y", {"scene": "gone"}).close()
    Study(cage).play("y", {"scene": "kept"}).play("y", {"scene": "new"}).close()
    baseline = cage.json("report", "--baseline", "old")["baseline"]
    assert [run["levels"]["scene"] for run in baseline["onlyInBaseline"]] == ["gone"]
    assert [run["levels"]["scene"] for run in baseline["notInBaseline"]] == ["new"]
    lines = cage("report", "--baseline", "old").stdout.splitlines()
    [new, gone] = [line for line in lines if line.startswith("NOT PAIRED")]
    assert "scene=new" in new and "scene=gone" in gone
    expect(cage, ["m>baseline"], ["m<baseline"], "--baseline", "old")
    expect(cage, [], ["m>baseline"], "--baseline", "old", "--where", "scene=kept")


def test_a_check_that_a_run_has_lost_counts_against_the_agent(cage):
    Study(cage, "old").play("nn").close()
    Study(cage).play("n-").close()
    expect(cage, ["m>baseline"], ["m>0"], "--baseline", "old")


@pytest.mark.parametrize(
    ("results", "config", "fails"),
    [("n", {"model": "b"}, False), ("n", {"task": "b"}, True), ("e", {}, True), ("", {}, True)],
)
def test_a_change_with_no_pair_at_all_fails(cage, results, config, fails):
    Study(cage, "old", **config).play(results).close()
    Study(cage).play("n").close()
    assert judged(cage, ["m>baseline"], "--baseline", "old")["m>baseline"]["failed"] == fails


def test_a_model_is_paired_with_another_only_if_each_side_has_one(cage):
    Study(cage, "one").play("n", {"model": "a"}).close()
    Study(cage, "two").play("y", {"model": "a"}).play("n", {"model": "b"}).close()
    Study(cage).play("y", {"model": "b"}).close()
    expect(cage, ["m>baseline"], [], "--baseline", "two")
    expect(cage, [], ["m>baseline"], "--baseline", "two", "--baseline-where", "model=a")
    differs = cage.json("report", "--baseline", "one")["baseline"]["differs"]
    assert differs == {"model": ["a", "b"]}
    cage.fails("BAD_QUERY", "report", "--baseline", "two", "--baseline-where", "model=c")


def test_a_folder_that_is_its_own_baseline_is_warned_of(cage):
    Study(cage).play("yn").close()
    assert len(cage.json("report", "--baseline", "runs")["baseline"]["sameRuns"]) == 2
    assert "very same run" in cage("report", "--baseline", "runs").stdout
