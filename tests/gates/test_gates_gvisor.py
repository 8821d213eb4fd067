"""The gates of the boundary gvisor: they pass, each layer's loss is found, and they admit apart."""

import json
import os
import shutil

import pytest

from support import gates
from support.gates import FAIL, PASS, checks_of, statuses_of
from support.gvisor import needs_runsc
from support.images import small_root
from support.product import wait_until

pytestmark = needs_runsc

GVISOR = ("--boundary", "gvisor")
RUNNING = "Running the gates"


@pytest.fixture(autouse=True)
def apart(cage):
    gates.keep_apart(cage)


def real_runsc():
    return shutil.which("runsc", path="/usr/local/bin:/usr/bin")


def leaky_runsc(cage):
    """Names a runsc whose guest, in the mode `l2-only`, is on the network around it.

    Inside the outer jail such a guest would not start, since our ports are taken there.
    """
    leak = '[ ! -d /dev/gvisor/host ] || set -- "${@/--network=none/--network=host}"'
    script = f'#!/bin/bash\n{leak}\nexec {real_runsc()} "$@"\n'
    path = cage.write("other-runsc", script)
    path.chmod(0o755)
    return {"AGENT_CAGE_RUNSC": str(path)}


@pytest.mark.slow
def test_they_pass_for_an_ordinary_user_and_admit_to_this_boundary_alone(cage):
    gates.install(cage)
    image = ("--image", small_root(cage.dir / "small", ("sh", "true", "stat")))
    user = ["--user", "nobody"] if os.geteuid() == 0 else []
    for name in ("tmp", "cache"):
        (cage.dir / name).chmod(0o777)
    evidence = cage.json("gates", *GVISOR, *image, *user, "--evidence", "cache/out", timeout=600)
    assert set(statuses_of(evidence).values()) == {PASS} and not evidence["root"]
    assert evidence["boundary"] == "gvisor" and "gvisor" in evidence["layers"]
    checks = checks_of(evidence)
    assert list(checks) == list(checks_of(gates.example("gvisor"))), "commit new evidence"
    for name in ("FILESYSTEM_ISOLATION/read", "NETWORK_ISOLATION/tcp", "PROCESS_ISOLATION/signal"):
        assert checks[name]["mustStop"] == ["l1-only", "l2-only", "full"]
        assert list(checks[name]["modes"].values()) == ["reached", *["stopped"] * 3]
    wait_until(lambda: not gates.processes_in(cage.dir), "the gates' processes to end", 30)

    run = ("run", cage.world(), "--json", "--quiet", *image, *user)
    done = cage(*run, *GVISOR, "--", "true")
    (entry,) = gates.admissions(cage)
    admitted_by = cage.as_run(done).events("run.start")[0]["gates"]
    assert RUNNING not in done.stderr and admitted_by == json.loads(entry.read_text())

    other = shutil.copy(real_runsc(), cage.dir / "other-runsc")
    for flags, env in (((), {}), (GVISOR, {"AGENT_CAGE_RUNSC": str(other)})):
        process = cage.start(*run, *flags, "--", "true", env=env)
        assert RUNNING in process.stderr.readline()
        switch = cage.write("runs/KILL_SWITCH", "")
        cage.finish(process, 2)
        switch.unlink()


def test_the_guest_does_not_hide_a_hole_in_the_outer_jail(cage):
    gates.install(cage, "network-namespace")
    evidence = cage.json("gates", *GVISOR, "--only", "NETWORK_ISOLATION", status=1)
    check = checks_of(evidence)["NETWORK_ISOLATION/tcp"]
    assert check["status"] == FAIL
    assert (check["modes"]["l1-only"], check["modes"]["full"]) == ("reached", "stopped")


def test_the_outer_jail_does_not_hide_a_hole_in_the_guest(cage):
    env = leaky_runsc(cage)
    evidence = cage.json("gates", *GVISOR, "--only", "NETWORK_ISOLATION", status=1, env=env)
    check = checks_of(evidence)["NETWORK_ISOLATION/tcp"]
    assert check["status"] == FAIL
    assert (check["modes"]["l2-only"], check["modes"]["full"]) == ("reached", "stopped")


def test_a_gate_of_another_boundary_is_refused(cage):
    assert "boundary native" in cage.fails("USAGE", "gates", "--only", "GUEST_ROOT")
