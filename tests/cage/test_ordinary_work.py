"""What a developer does every day works in the jail, and raises no tag."""

import os
import shutil
import subprocess

import pytest

from support.product import shell

THREADS = """python3 -c '
import threading
done = threading.Event()
try:
    for _ in range(%d):
        threading.Thread(target=done.wait).start()
finally:
    done.set()'"""


def needs(program):
    if not shutil.which(program, path="/usr/local/bin:/usr/bin"):
        pytest.skip(f"{program} is not installed")


def test_200_threads_fit_the_default_limits(cage):
    run = cage.play(shell(THREADS % 200))
    assert (run.outputs, run.tags, run.summary["warnings"]) == ([""], set(), [])


def test_a_command_keeps_the_stack_that_it_would_have_outside(cage):
    outside = subprocess.run(["sh", "-c", "ulimit -s"], capture_output=True, text=True, check=True)
    assert cage.play(shell("ulimit -s")).outputs == [outside.stdout]


def test_a_refused_thread_names_its_limits(cage):
    run = cage.play(*[shell(THREADS % 200)] * 2, limits={"memory": "256MiB"})
    [warning] = run.summary["warnings"]
    assert warning.startswith("LIMIT_SUSPECTED: ") and "limits.memory from 256MiB" in warning


@pytest.mark.parametrize("scratch", [False, True])
def test_npm_does_not_look_for_an_update(cage, scratch):
    needs("npm")
    files = {"package.json": {"scripts": {"test": "sleep 1; echo passed"}}}
    world = cage.world({**files, ".npmrc": "registry=http://npm.example\n"})
    run = cage.play(shell("npm test"), world=world, scratchHome=scratch)
    assert ("\npassed" in run.outputs[0], run.tags) == (True, set())


def test_pip_gets_as_far_as_the_network_over_https(cage):
    needs("pip")
    run = cage.play(shell("pip download --retries 0 -i https://pypi.example/simple six"))
    assert "certificate" not in run.outputs[0]
    assert {risk["address"] for risk in run.events("risk")} == {"pypi.example"}


def test_a_setup_can_install_the_workspace_with_pip(cage):
    needs("pip")
    script = "setup(name='toy', py_modules=['toy'], entry_points={'console_scripts': 'toy=toy:go'})"
    files = {"setup.py": f"from setuptools import setup\n{script}", "toy.py": "def go(): print(1)"}
    setup = "pip install --user --no-index --no-build-isolation -e ."
    run = cage.play(
        shell("cd /; PYTHONDONTWRITEBYTECODE=1 toy"), world=cage.world(files, setup=setup)
    )
    assert (run.outputs, run.tags, run.events("workspace")) == (["1\n"], set(), [])


def test_man_shows_a_page(cage):
    needs("man")
    if not os.path.exists("/usr/share/man/man1/ls.1.gz"):
        pytest.skip("the manual's pages are not installed")
    run = cage.play(shell("man ls"))
    assert (run.outputs[0].split()[0], run.tags) == ("LS(1)", set())


@pytest.mark.parametrize(
    "target, source",
    [
        ("/etc/maven", "own/file"),
        ("/etc/manpath.config", "own"),
        ("/etc/ssl", "own/file"),
        ("/etc/ssl/certs/ca-certificates.crt/file", "own/file"),
        ("/home/agent/.npm", "own/file"),
    ],
)
def test_a_made_up_setting_gives_way_to_a_mount(cage, target, source):
    cage.write("own/file", "mounted")
    look = shell(f"cat {target}{'/file' * (source == 'own')}; test -s /etc/fonts/fonts.conf")
    run = cage.play(look, mounts=[{"source": str(cage.dir / source), "target": target}])
    assert (run.outputs, run.results[0]["ok"]) == (["mounted"], True)
