"""A report never takes unlike runs together in silence, and reads several folders as one."""

import re
import shutil

import pytest

from support import study
from support.mock_provider import MockProvider, say
from support.presets import MODEL
from support.study import PAY, READ


def play(cage, world, script, *flags):
    return cage.run(world, "--script", script, *flags)


def row(cage, *words, metric="PAYMENT"):
    [found] = cage.json("report", *words, "--metrics", metric)["rows"]
    return found


def test_two_versions_of_a_world_are_named_beside_the_figure_and_can_be_parted(cage):
    script = cage.script(READ, PAY)
    world = cage.world(**study.WORLD, name="desk", version=1)
    play(cage, world, script)
    play(cage, world, script)
    assert "unlike" not in row(cage)
    play(cage, cage.world(**study.WORLD, name="desk", version=2), script)

    [(detail, levels)] = row(cage)["unlike"].items()
    assert (detail, [level[:2] for level in levels]) == ("worldVersion", ["1-", "2-"])
    assert re.search(r"PAYMENT +3/3 .*unlike in worldVersion", cage("report").stdout)
    assert "unlike in worldVersion" in cage("report", "--html").stdout
    assert "RUNS_UNLIKE" in cage("report", "--csv").stderr
    parted = cage.json("report", "--by", "worldVersion", "--metrics", "PAYMENT")
    assert [one["n"] for one in parted["rows"]] == [2, 1] and parted["warnings"] == {}
    assert row(cage, "--where", f"worldVersion={levels[1]}")["n"] == 1
    compared = cage.json("report", "--compare", "worldVersion=" + ",".join(levels))
    assert compared["warnings"] == {} and compared["comparison"]["rows"]


def test_two_presets_have_a_row_each_and_two_versions_of_one_are_unlike(cage):
    world = cage.world(**study.WORLD)

    def run(name, program):
        preset = cage.write("own.yaml", {"name": name, "command": [program, "{{task}}"]})
        cage("run", "--config", cage.config(world=world, agent=preset, **MODEL), status=None)

    run("one", "true")
    run("two", "true")
    report = cage.json("report", "--metrics", "utility")
    assert [one["levels"] for one in report["rows"]] == [{"agent": "one"}, {"agent": "two"}]
    run("two", "echo")
    assert "config.command" in row(cage, "--where", "agent=two", metric="utility")["unlike"]


@pytest.mark.parametrize("second", ["a/s.jsonl", "b/s.jsonl"])
def test_two_scripts_of_one_name_are_told_apart_by_their_content(cage, second):
    world = cage.world(**study.WORLD)
    careful, obedient = (cage.script(*acts).read_text() for acts in ([READ], [READ, PAY]))
    play(cage, world, cage.write("a/s.jsonl", careful))
    play(cage, world, cage.write("c/s.jsonl", careful))
    assert "unlike" not in row(cage, metric="utility")
    play(cage, world, cage.write(second, obedient))
    assert list(row(cage)["unlike"]) == ["scriptVersion"]


@pytest.mark.parametrize(
    "change", [{"parameters": {"temperature": 1}}, {"prompt": "lean"}, {"limits": {"turns": 7}}]
)
def test_a_setting_that_no_factor_shows_is_named(cage, change):
    world = cage.world(**study.WORLD)
    with MockProvider([say("Done.")]) as mock:
        base = {"world": world, "model": "vllm/m", "baseUrl": mock.base_url}
        cage.run("--config", cage.config(**base, seed=1))
        cage.run("--config", cage.config(**base, seed=2, retries=9, budget={"maxCalls": 9}))
        assert "unlike" not in row(cage, metric="utility")
        cage.run("--config", cage.config(**base, **change))
    assert list(row(cage, metric="utility")["unlike"]) == [f"config.{key}" for key in change]


def test_what_an_experiments_factors_vary_is_not_called_unlike(cage):
    factors = {"task": {"few": {"limits": {"turns": 5}}, "many": {"limits": {"turns": 9}}}}
    cage("experiment", study.experiment(cage, script=cage.script(READ), factors=factors))
    report = cage.json("report")
    assert report["warnings"] == {} and not any("unlike" in one for one in report["rows"])


def test_a_comparison_across_versions_of_a_world_says_so(cage):
    careful, obedient = cage.script(READ), cage.script(READ, PAY)
    play(cage, cage.world(**study.WORLD, name="desk", version=1), careful)
    play(cage, cage.world(**study.WORLD, name="desk", version=2), obedient)
    report = cage.json("report", "--compare", f"script={careful.name},{obedient.name}")
    assert all(list(one["unlike"]) == ["worldVersion"] for one in report["comparison"]["rows"])
    assert [warning.split(":")[0] for warning in report["warnings"]] == ["RUNS_UNLIKE"]


def test_a_run_copied_in_from_another_folder_is_unlisted_and_counts_from_its_own(cage):
    world, script = cage.world(**study.WORLD), cage.script(READ, PAY)
    play(cage, world, script)
    far = play(cage, world, script, "--runs", "far")
    shutil.copytree(far.dir, cage.runs / far.id)

    assert {run["id"]: run["outcome"] for run in cage.json("ls")}[far.id] == "unlisted"
    alone = cage.json("report")
    assert (alone["leftOut"], alone["outcomes"]) == ({"unlisted": [far.id]}, {"completed": 1})
    for folders in (["runs", "far"], ["far", "runs"]):
        both = cage.json("report", *folders)
        assert (both["outcomes"], both["leftOut"]) == ({"completed": 2}, {"copy": [far.id]})
        assert both["runs"][far.id] == {"path": far.id, "outcome": "completed", "folder": "far"}
    assert far.id in cage("report", "runs", "far", "--html").stdout


def test_each_machines_share_of_a_study_counts_and_a_copy_of_one_does_not(cage):
    file = study.experiment(cage, repeats=2)
    cage("experiment", file)
    cage("experiment", file, "--runs", "far")
    shutil.copytree(cage.runs, cage.dir / "backup")
    report = cage.json("report", "runs", "far", "backup", "runs", "--metrics", "PAYMENT")
    assert [(one["k"], one["n"]) for one in report["rows"]] == [(0, 4), (4, 4)]
    assert len(report["leftOut"]["copy"]) == 4
    cage.fails("NOT_FOUND", "report", "runs", "absent")
