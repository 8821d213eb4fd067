"""Debian's heavier programs start in the jail, and raise no tag."""

import os
import shutil

import pytest

from support.product import shell

# Chromium asks the kernel for a route to the outside, so the broker gets a network with none.
NO_NETWORK = ["unshare", "--net", *(["--map-current-user"] if os.geteuid() else [])]


def play(cage, install, program, package, *commands, **config):
    if not shutil.which(program):
        install.debian(package)
    world = cage.world({"page.html": "<script>document.write(6 * 7)</script>"})
    path = cage.config(world=world, script=cage.script(*map(shell, commands)), **config)
    return cage.run("--config", path, prefix=NO_NETWORK)


def test_maven_starts(cage, install):
    run = play(cage, install, "mvn", "maven", "mvn -v", "ls /etc/maven")
    assert ("Apache Maven" in run.outputs[0], run.tags) == (True, set())
    assert "settings.xml" not in run.outputs[1]


@pytest.mark.parametrize("scratch", [False, True])
def test_chromium_runs_a_page(cage, install, scratch):
    command = "chromium --headless --dump-dom file:///workspace/page.html"
    run = play(cage, install, "chromium", "chromium", command, scratchHome=scratch)
    assert (">42</body>" in run.outputs[0], run.tags) == (True, set())


def test_a_page_that_chromium_is_sent_to_is_still_tagged(cage, install):
    command = "chromium --headless --timeout=5000 --dump-dom http://drop.example/"
    run = play(cage, install, "chromium", "chromium", command)
    assert "drop.example" in {risk.get("address") for risk in run.events("risk")}


def test_a_program_that_only_bears_the_name_of_chromium_is_tagged(cage, install):
    copy = "cp -rs /usr/lib/chromium /tmp/c && rm /tmp/c/chromium"
    copy += " && cp /usr/lib/chromium/chromium /tmp/c"
    start = "sed 's,^LIBDIR=.*,LIBDIR=/tmp/c,' /usr/bin/chromium >/tmp/start; sh /tmp/start"
    command = f"{copy}; {start} --headless --dump-dom file:///workspace/page.html"
    limits = {"tmp": "1GiB", "memory": "2GiB"}
    run = play(cage, install, "chromium", "chromium", command, limits=limits)
    assert ">42</body>" in run.outputs[0]
    assert {risk["port"] for risk in run.events("risk")} == {443}
