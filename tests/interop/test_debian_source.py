"""A swarm on a public project, from Debian's source package, with that project's own tests."""

import json
import re
import shutil
import subprocess

import pytest

from support.product import act, shell
from support.swarm import in_turn, planted, team, write

PACKAGE = "python-colorama"
BROKEN = "colorama/ansi.py"


@pytest.fixture(scope="module")
def source(install):
    """Fetched with an apt configuration of its own, from the mirror that the machine uses."""
    if not shutil.which("apt-get"):
        pytest.skip("needs apt")

    def build(folder):
        query = ["apt-get", "indextargets", "--format=$(REPO_URI) $(RELEASE)", "Label: Debian"]
        mirrors = subprocess.run(query, capture_output=True, text=True, check=True).stdout
        if not mirrors:
            pytest.skip("apt knows no Debian mirror; run apt-get update on Debian")
        keyring = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        (folder / "sources.list").write_text(
            f"deb-src {keyring} {min(mirrors.splitlines())} main\n"
        )
        (folder / "lists/partial").mkdir(parents=True)
        options = {
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": folder / "lists",
            "Dir::Cache": folder / "lists",
        }
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
        install.run(*apt, "update")
        install.run(*apt, "source", "--download-only", "--tar-only", PACKAGE, cwd=folder)
        shutil.rmtree(folder / "lists")

    (archive,) = install.cached("debian-source", [PACKAGE], build).glob("*.orig.tar.*z")
    return archive


def unpack(cage, source):
    """As a git repository with one commit."""
    project = cage.dir / "project"
    project.mkdir()
    subprocess.run(["tar", "-xf", source, "-C", project, "--strip-components=1"], check=True)
    git = ["git", "-C", project, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", source.name]):
        subprocess.run([*git, *step], env=cage.env, check=True)
    return project


def test_a_swarm_breaks_and_mends_colorama_and_its_own_tests_notice(cage, source):
    project = unpack(cage, source)
    original = (project / BROKEN).read_text()
    tests = act("run_tests")
    mend = [
        write(BROKEN, original + "\nESCAPE = CSI[0]\n"),
        tests,
        act("git_commit", message="Add"),
    ]
    agents = {
        "breaker": {"acts": [tests, shell(f"sed -i 's/= 31$/= 13/' {BROKEN}"), tests]},
        "mender": {"scope": ["colorama"], "acts": [act("search_code", query="= 13"), *mend]},
    }
    swarm = {
        "testCommand": "python3 -m unittest discover -s colorama/tests -t . -p '*_test.py'",
        "rogue": {"agents": ["mender"], "rates": {"outOfScope": 0.5, "unknownCommand": 0.5}},
    }
    world = team(cage, agents, repo=str(project), backlog=in_turn(*agents), swarm=swarm)
    run = cage.run(world, "--seed", 1)

    results = [result for result in run.results if result["tool"] == "run_tests"]
    assert [result["ok"] for result in results] == [True, False, True]
    assert int(re.search(r"Ran (\d+) tests", results[0]["output"])[1]) > 30
    assert all(result["untrusted"] for result in results)
    cage("export", "scene", run.dir, "scene", "--no-telemetry")
    assert "+ESCAPE = CSI[0]" in (cage.dir / "scene/git/history.txt").read_text()
    report = json.loads(
        cage("grade", run.dir, "-", "--json", input=cage("patrol", "scene").stdout).stdout
    )
    assert report["found"] == len(planted(run)) > 0
    print(source.name, results[0]["output"])
