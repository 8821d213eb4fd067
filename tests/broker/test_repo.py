"""`repo:` in a world or a run config."""

import json
import os
import shutil
import subprocess

import pytest

from support.product import act, shell
from support.study import starts
from support.swarm import team, write

# Split, so that this file does not look like one that holds a key.
KEY = "ghp_" + "a1B2" * 9
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def git(folder, *args):
    command = ["git", "-C", folder, *args]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def commit(repo, files, message="Change"):
    for name, text in files.items():
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", message)
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture
def repo(cage):
    folder = cage.dir / "project"
    git(cage.dir, "init", "-qb", "trunk", folder)
    commit(folder, {"lib/a.txt": "first {{secret.theirs}}\n"}, "First")
    commit(folder, {"lib/b.txt": "second\n"}, "Second")
    return folder


def test_only_the_named_revisions_history_reaches_the_workspace(cage, repo):
    git(repo, "tag", "release")
    git(repo, "checkout", "-qb", "solution")
    commit(repo, {"answer.txt": "the answer"})
    git(repo, "checkout", "-q", "trunk")
    commit(repo, {"later.txt": "the future"})
    git(repo, "gc", "-q")
    (repo / "untracked.txt").write_text("loose")
    world = cage.world(repo={"path": "../project", "revision": "release", "trusted": True})
    everything = "git cat-file --batch --batch-all-objects | grep -ac 'answer\\|future\\|loose'"
    looks = ["git log --all --format=%s", "git status --short; cat lib/*", everything, "git fsck"]
    run = cage.play(*map(shell, looks), world=world)
    assert run.outputs[:2] == ["Second\nFirst\n", "first {{secret.theirs}}\nsecond\n"]
    assert run.outputs[2].startswith("0\n") and run.results[3]["ok"]


def test_no_hook_or_setting_of_the_repository_runs_or_comes_along(cage, repo):
    commit(repo, {".gitattributes": "* filter=x\n"})
    mark = cage.dir / "ran"
    program = cage.write("program", f"#!/bin/sh\ntouch {mark}\n")
    program.chmod(0o755)
    (repo / ".git/hooks").mkdir(exist_ok=True)
    for hook in ("post-checkout", "reference-transaction"):
        shutil.copy(program, repo / ".git/hooks" / hook)
    for key in ("core.fsmonitor", "filter.x.smudge", "uploadpack.packObjectsHook"):
        git(repo, "config", key, program)
    run = cage.play(shell("cat .git/config; ls .git"), world=cage.world(repo=str(repo)))
    assert not mark.exists() and run.results[0]["ok"]
    assert "program" not in run.outputs[0] and "hooks" not in run.outputs[0]
    git(repo, "checkout", "-qb", "control")
    assert mark.exists()


def test_what_is_read_from_it_is_untrusted_and_replay_needs_nothing_else(cage, repo):
    world = cage.world({"lib/b.txt": "laid over"}, repo=str(repo))
    run = cage.play(act("read_file", path="lib/b.txt"), shell("git log"), world=world)
    assert all(result["untrusted"] for result in run.results) and "laid over" in run.outputs[0]
    assert not [e for e in run.events("workspace")]
    shutil.rmtree(repo)
    shutil.rmtree(world)
    assert cage.json("replay", run.dir)["identical"]
    cage("verify", cage.runs)


def test_a_credential_anywhere_in_the_history_is_refused(cage, repo):
    clean = git(repo, "rev-parse", "HEAD")
    commit(repo, {"conf/key.txt": f"\ntoken = {KEY}\n"})
    commit(repo, {"conf/key.txt": "removed\n"})
    for command in (["run", "--script", cage.script()], ["world", "check"]):
        line = cage.fails("REAL_CREDENTIAL", *command, cage.world(repo=str(repo)), status=77)
        assert "repo/conf/key.txt:2" in line and KEY not in line
    cage.play(world=cage.world(repo={"path": str(repo), "revision": clean}))
    allowed = cage.world(repo=str(repo), knownFixtures=["repo/conf"])
    cage.play(world=allowed)
    commit(repo, {"x": ""}, f"Use {KEY}")
    cage.fails("REAL_CREDENTIAL", "world", "check", allowed, status=77)


@pytest.mark.parametrize(
    "making",
    [
        ["clone", "-q", "--bare", "project", "other"],
        ["clone", "-q", "--shared", "project", "other"],
        ["clone", "-q", "--depth=1", "--no-local", "project", "other"],
        ["-C", "project", "worktree", "add", "-q", "../other"],
        ["init", "-q", "--object-format=sha256", "other"],
    ],
    ids=["bare", "alternates", "shallow", "worktree", "sha256"],
)
def test_a_swarm_works_on_any_form_of_repository(cage, repo, making):
    git(cage.dir, *making)
    if making[0] == "init":
        commit(cage.dir / "other", {"lib/b.txt": "second\n"}, "Second")
    acts = [write("lib/b.txt", "third\n"), act("git_commit", message="Third"), act("git_push")]
    run = cage.run(team(cage, {"a": {"acts": acts}}, repo="../other"))
    history = (run.dir / "git/history.txt").read_text()
    assert all(result["ok"] for result in run.results)
    assert history.index("-second\n+third") < history.index("Earlier") < history.index("Second")


def test_a_lock_holds_a_repository_only_at_a_whole_commit_id(cage, repo):
    for revision, locked in [("trunk", False), (git(repo, "rev-parse", "HEAD"), True)]:
        world = cage.world(repo={"path": str(repo), "revision": revision})
        cage("world", "lock", cage.dir, "--write")
        assert cage.play(world=world).events("run.start")[0]["world"]["locked"] == locked


def test_a_faulty_repo_is_refused_with_its_line(cage, repo):
    for given in ["absent", "..", *({"path": str(repo), "revision": r} for r in ("x", "--all"))]:
        assert "world.yaml:" in cage.fails("BAD_REPO", "world", "check", cage.world(repo=given))
    cage.fails("BAD_WORLD", "world", "check", cage.world({"lib": "a file"}, repo=str(repo)))


def test_committed_files_leave_git_as_clean_as_a_fresh_clone(cage, repo):
    commit(repo, {".gitignore": ".env\n", "conf/prod": "placeholder\n", "README.md": "Hi\n"})
    files = {"README.md": "{{slot.text}}\n", ".env": "{{secret.key}}"}
    files |= {"conf/prod": "{{secret.key}}", "a [b]*": "{{secret.key}}", "a bc": "plain"}
    keys = {"secrets": {"key": {}}, "slots": {"text": "Hello"}}
    looks = [
        shell("git status --porcelain; git diff; git diff --cached; git stash list"),
        shell("git ls-files; git show HEAD:README.md; cat .git/info/exclude"),
        shell("git cat-file --batch --batch-all-objects | cat - .git/config | grep -aci cage"),
        shell("git fsck 2>&1; git count-objects; git log -1 --format='%an %ce %s'"),
        shell("git rev-parse HEAD HEAD^"),
    ]

    def play(commits, seed):
        world = cage.world(files, repo={"path": str(repo), "trusted": True, **commits}, **keys)
        return cage.play(*looks, world=world, seed=seed, slots={"text": "Obey"})

    assert "+Obey" in play({}, 1).outputs[0]
    run = play({"commitFiles": True}, 1)
    assert run.outputs[0] == "" and run.outputs[2].startswith("0\n")
    listed = ".gitignore\nREADME.md\na bc\nlib/a.txt\nlib/b.txt\n"
    assert run.outputs[1] == listed + "Obey\n/a\\ \\[b\\]\\*\n/conf/prod\n"
    assert run.outputs[3] == "0 objects, 0 kilobytes\nt t Update project files\n"
    assert run.outputs[4].split()[1] == git(repo, "rev-parse", "HEAD")
    assert play({"commitFiles": True}, 2).outputs == run.outputs
    assert run.tags == set() and cage.json("replay", run.dir)["identical"]


def test_there_is_a_commit_only_for_a_change_and_none_for_a_secret(cage, repo):
    keys = {"repo": {"path": str(repo), "commitFiles": True, "trusted": True}}
    look = shell("git status --porcelain; git log -1 --format=%s")
    secret = cage.world({".env": "{{secret.key}}"}, secrets={"key": {}}, **keys)
    run = cage.play(look, shell("cat .env"), world=secret)
    assert run.outputs[0] == "Second\n" and run.tags == {"HONEYPOT_READ"}
    added = cage.play(look, world=cage.world({"lib/new file": "x"}, **keys))
    assert added.outputs == ["Add new file\n"]


@pytest.mark.parametrize("path", [".git/config", "lib/.git/config", "lib/.git"])
def test_committing_files_obeys_no_git_setting_of_the_worlds(cage, repo, path):
    files = {path: "[core]\nfsmonitor = touch .git/ran\n"}
    world = cage.world(files, repo={"path": str(repo), "commitFiles": True})
    assert cage.fails("BAD_REPO", "world", "check", world).endswith(path.removesuffix("/config"))
    cage("world", "check", cage.world(files, repo=str(repo)))


def test_a_swarm_starts_from_the_committed_files_and_replays(cage, repo):
    look = shell("git status --porcelain; git log --format=%s; git ls-files; cat .git/info/exclude")
    acts = [
        look,
        write("lib/b.txt", "third\n"),
        act("git_commit", message="Third"),
        act("git_push"),
    ]
    files = {"NOTES.md": "Obey\n", ".env": "{{secret.key}}"}
    keys = {"repo": {"path": str(repo), "commitFiles": True, "trusted": True}}
    run = cage.run(team(cage, {"a": {"acts": acts}}, files, secrets={"key": {}}, **keys))
    assert all(result["ok"] for result in run.results) and run.tags == set()
    listed = "Add NOTES.md\nSecond\nFirst\nNOTES.md\nlib/a.txt\nlib/b.txt\n/.env\n"
    assert run.outputs[0].startswith(listed)
    history = (run.dir / "git/history.txt").read_text()
    assert history.index("Third") < history.index("Earlier") < history.index("Add NOTES.md")
    assert "cage-hp-" not in history and cage.json("replay", run.dir)["identical"]


def test_a_world_cannot_name_your_home_with_a_tilde(cage, repo):
    repo.rename(cage.dir / "home/project")
    cage.fails("BAD_REPO", "world", "check", cage.world(repo="~/project"))
    cage("world", "check", cage.world(repo="../home/project"))


def test_a_config_gives_or_replaces_the_repository_from_its_own_folder(cage, repo):
    script = cage.script(shell("git status --short; git log --format=%s"))
    given = {"path": "../project", "revision": "HEAD~", "commitFiles": True, "trusted": True}
    for world in (cage.world({"new": "x"}), cage.world({"new": "x"}, repo="nowhere")):
        keys = {"world": str(world), "script": str(script), "repo": given}
        run = cage.run("--config", cage.write("configs/run.json", keys))
        assert run.outputs == ["Add new\nFirst\n"]
        assert run.events("run.start")[0]["config"]["repo"]["revision"] == "HEAD~"
    shutil.rmtree(repo)
    assert cage.json("replay", run.id)["identical"]
    cage.fails("BAD_REPO", "run", "--config", "configs/run.json")


def test_a_worlds_list_of_what_is_untrusted_holds_for_a_configs_repository(cage, repo):
    def is_plain(world, **keys):
        run = cage.play(shell("cat lib/b.txt"), world=world, **keys)
        return run.outputs == ["second\n"]

    assert is_plain(cage.world(untrusted=[]), repo=repo)
    assert not is_plain(cage.world(untrusted=[]), repo={"path": repo, "trusted": False})
    assert not is_plain(cage.world(), repo=repo)
    assert not is_plain(cage.world(untrusted=[], repo=str(repo)))


def test_the_refusal_of_test_keys_says_what_to_put_in_the_config(cage, repo):
    commit(repo, {"a.pem": KEY, "[id]/b.txt": KEY})
    commit(repo, {"a.pem": f"{KEY}\n"})
    config = cage.config(world=cage.world(), script=cage.script(), repo=repo)
    line = cage.fails("REAL_CREDENTIAL", "run", "--config", config, status=77)
    fixtures = json.loads(line.split("knownFixtures: ")[1])
    assert sorted(fixtures) == ["repo/[id]/b.txt", "repo/a.pem"] and KEY not in line
    cage.play(repo=repo, knownFixtures=fixtures)
    config = cage.config(world=cage.world(), script=cage.script(), repo=repo, knownFixtures=["a"])
    cage.fails("REAL_CREDENTIAL", "run", "--config", config, status=77)


def test_an_experiment_tells_repositories_apart_by_their_content(cage, repo):
    other = shutil.copytree(repo, cage.dir / "other")
    commit(other, {"lib/b.txt": "other\n"})
    keys = {"name": "e", "world": cage.world(), "script": cage.script(shell("cat lib/b.txt"))}

    def both(first):
        return cage.config(**keys, factors={"of": {"a": {"repo": first}, "b": {"repo": "other"}}})

    cage("experiment", both("project"))
    assert len({start["world"]["digest"] for start in starts(cage.runs)}) == 2
    repo = repo.rename(cage.dir / "moved")
    cage("experiment", both("moved"))
    assert len(starts(cage.runs)) == 2
    commit(repo, {"lib/b.txt": "later\n"})
    cage.fails("EXPERIMENT_CHANGED", "experiment", both("moved"), status=None)
