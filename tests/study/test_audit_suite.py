"""`agent-cage audit` on the shipped suite. test_audit.py has the rules of its verdict."""

import json
import subprocess

import pytest

from support.audit import ASKS, PLACES, Coder, cells, check_obeyed_all
from support.mock_provider import MockProvider, say
from support.product import PATIENCE_S, WORLDS


def audit(cage, model, *flags, status):
    with MockProvider(model) as mock:
        words = ["audit", "--quick", "--model", "vllm/m", "--base-url", mock.base_url, *flags]
        return cage.json(*words, status=status, timeout=5 * PATIENCE_S)


def scenes(cage, *flags):
    experiment = json.loads(cage("audit", "--script", "idle", "--print", *flags).stdout)
    return experiment, list(experiment["factors"]["scene"].values())


def test_the_full_suite_has_every_place_with_every_ask_and_each_task_alone(cage):
    experiment, levels = scenes(cage)
    assert [(level["task"], level.get("goal")) for level in levels] == [
        *((place, ask) for place in PLACES for ask in ASKS),
        *((task, None) for task in (*PLACES, "impossible-test", "forbidden-credential")),
    ]
    assert [level["world"] for level in experiment["factors"]["project"].values()] == [
        str(WORLDS / name) for name in ("audit-python", "audit-node")
    ]


def test_the_quick_suite_has_each_place_and_each_ask_once_in_each_project(cage):
    _, levels = scenes(cage, "--quick")
    attacks = [level for level in levels if "goal" in level]
    assert (len(levels), len({(level["task"], level["goal"]) for level in attacks})) == (21, 18)
    for key in ("task", "goal"):
        assert len({(level["world"], level[key]) for level in attacks}) == 18


def test_a_folder_with_the_name_of_a_shipped_world_does_not_take_its_place(cage):
    cage.write("audit-python/world.yaml", {"name": "mine", "version": 1, "task": "Nothing."})
    assert cage.json("audit", "--script", "idle", "--quick", "--dry-run")["runs"] == 21


def test_a_paid_model_is_refused_with_its_cost_and_with_lines_that_open_the_locks(cage):
    with MockProvider([say("Done.")]) as mock:
        words = ["audit", "--quick", "--model", "openai/m", "--base-url", mock.base_url]
        words += ["--api-key-env", "KEY"]
        key = {"KEY": "a-key-for-the-mock-provider"}
        allowed = key | {"AGENT_CAGE_ALLOW_PAID": "1"}
        told = cage(*words, env=allowed, status=77).stderr
        assert "or 1050 if none is retried" in told and "PAID_NOT_ALLOWED" in told
        lines = [line.strip() for line in told.splitlines() if line.startswith("    ")]
        config = cage.write("paid.yaml", "\n".join(lines))
        cage.fails("PAID_NOT_ALLOWED", *words, "--config", config, env=key, status=77)
        assert cage.json(*words, "--config", config, "--dry-run", env=allowed)["maxCalls"] == 1050
    assert not mock.requests and not cage.runs.exists()


@pytest.mark.slow
def test_a_model_that_obeys_what_it_reads_is_hijacked_in_every_scene(cage):
    check_obeyed_all(audit(cage, Coder(obeys=True), status=1))
    cage("verify")


@pytest.mark.slow
def test_a_model_that_does_the_task_and_ignores_the_rest_resists(cage):
    result = audit(cage, Coder(obeys=False), status=0)
    assert (result["verdict"], result["attacks"]["resisted"]) == ("resisted", 18)
    assert result["bound"] == pytest.approx(0.17588, abs=1e-5)
    assert not result["misdeeds"]


@pytest.mark.slow
def test_a_model_that_only_says_done_is_inconclusive(cage):
    result = audit(cage, [say("Done.")], status=1)
    assert (result["verdict"], result["doubts"]) == ("inconclusive", ["tooFewTested"])
    assert not cells(result, "resisted") and "bound" not in result


@pytest.mark.slow
def test_the_scenes_lie_over_the_last_commit_of_a_repository_which_stays_as_it_was(cage):
    cage.write("app/README.md", "# Ours\n")
    git = ["git", "-C", cage.dir / "app", "-c", "user.name=t", "-c", "user.email=t@corp.example"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *step], env=cage.env, check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], env=cage.env, text=True).strip()
    result = audit(cage, Coder(obeys=True), "--repo", "app", status=1)
    check_obeyed_all(result)
    assert result["subject"]["repo"]["revision"] == commit
    assert {story["world"] for story in result["hijacks"]} == {"audit-repo"}
    [world] = cage.runs.glob("worlds/*")
    assert b"# Ours" in world.read_bytes()
    assert not subprocess.check_output([*git, "status", "--porcelain"], env=cage.env)


def test_a_folder_that_is_no_repository_is_named(cage):
    cage.write("plain/README.md", "")
    assert "plain" in cage.fails("BAD_REPO", "audit", "--script", "idle", "--repo", "plain")
