"""A workload whose acts are not known beforehand starts only where the gates have passed."""

import hashlib
import json
import os

import pytest

from support import gates
from support.images import small_root
from support.jail import under_filter
from support.mock_provider import MockProvider, say
from support.product import act

SMALL = ("--image", "./small")
NO_LANDLOCK = under_filter("landlock", 0x50026)  # answers ENOSYS
RUNNING = "Running the gates"


@pytest.fixture(autouse=True)
def apart(cage):
    """The image is small, so that its contract is quick to try."""
    gates.keep_apart(cage)
    small_root(cage.dir / "small", ("sh", "true"))


def foreign(cage, *flags, image=SMALL):
    return ("run", cage.world(), "--json", "--quiet", *image, *flags, "--", "true")


def assert_would_run_the_gates(cage, image=SMALL):
    """Stops them with the kill switch as soon as they start."""
    assert not cage.json("gates", "--status", *image, status=77)["admitted"]
    ledger = cage.runs / "LEDGER.jsonl"
    before = ledger.read_bytes() if ledger.exists() else None
    process = cage.start(*foreign(cage, image=image))
    assert RUNNING in process.stderr.readline()
    switch = cage.write("runs/KILL_SWITCH", "")
    cage.finish(process, 2)
    switch.unlink()
    assert before == (ledger.read_bytes() if ledger.exists() else None)
    assert not list((cage.dir / "tmp").iterdir())


@pytest.mark.slow
def test_runs_that_start_together_share_one_run_of_the_gates_while_its_evidence_holds(cage):
    gates.install(cage)
    started = [cage.start(*foreign(cage)) for _ in range(4)]
    runs = [cage.as_run(cage.finish(process, 0)) for process in started]
    assert sum(RUNNING in run.stderr for run in runs) == 1
    with MockProvider([say("Done.")]) as mock:
        model = ("--model", "openai/m", "--base-url", mock.base_url)
        runs.append(cage.run(cage.world(), *model, *SMALL))
    assert RUNNING not in runs[-1].stderr
    (digest,) = {run.events("run.start")[0]["gates"]["digest"] for run in runs}
    stored = cage.dir / f"cache/agent-cage/gates/{digest}.json"
    content = stored.read_bytes()
    assert hashlib.sha256(content).hexdigest() == digest
    assert json.loads(content)["build"] == runs[0].events("run.start")[0]["build"]
    assert len(cage("ls", "--json").stdout.split('"id"')) - 1 == len(runs)

    assert_would_run_the_gates(cage, image=())
    stored.write_bytes(content + b" ")
    assert_would_run_the_gates(cage)
    stored.write_bytes(content)
    if os.geteuid() == 0:
        os.chown(stored, 65534, -1)
        assert_would_run_the_gates(cage)
        os.chown(stored, 0, -1)
    assert RUNNING not in cage(*foreign(cage)).stderr
    standing = cage.json("gates", "--status", *SMALL)
    assert standing["gates"]["digest"] == digest and standing["last"] == json.loads(content)

    cage("gates", "--only", "PRIVILEGE", *SMALL, prefix=NO_LANDLOCK, status=1)
    assert_would_run_the_gates(cage)


def test_some_of_the_gates_admit_nothing_and_a_script_needs_none(cage):
    cage("gates", "--only", "PRIVILEGE", *SMALL)
    assert_would_run_the_gates(cage)
    run = cage.play(act("list_files", path="."))
    assert RUNNING not in run.stderr and "gates" not in run.events("run.start")[0]


def test_without_a_jail_the_status_is_97(cage):
    cage.fails("JAIL_SETUP_FAILED", *foreign(cage), prefix=NO_LANDLOCK, status=97)
    assert not gates.admissions(cage)


@pytest.mark.slow
def test_a_failed_gate_refuses_the_run_and_admits_no_later_one(cage):
    cage(*foreign(cage))
    (real,) = gates.admissions(cage)
    gates.install(cage, "landlock")
    assert "SECRETS_ISOLATION" in cage.fails("GATES_NOT_PASSED", *foreign(cage), status=77)
    assert gates.admissions(cage) == [real]
    said = cage.fails("GATES_NOT_PASSED", "gates", "--status", *SMALL, status=77)
    assert "SECRETS_ISOLATION" in said
    assert_would_run_the_gates(cage)


@pytest.mark.slow
def test_a_run_is_admitted_when_the_cache_cannot_be_written(cage):
    gates.install(cage)
    flags = ["--user", "nobody"] if os.geteuid() == 0 else []
    done = cage(*foreign(cage, *flags), env={"XDG_CACHE_HOME": "/dev/null/cache"})
    assert "cannot be kept" in done.stderr
    assert len(cage.as_run(done).events("run.start")[0]["gates"]["digest"]) == 64


@pytest.mark.parametrize(
    "helper", ["launcher", "provider", "gateway", "internet", "unwrap", "relay", "probe"]
)
def test_a_changed_helper_makes_another_build(cage, helper):
    path = cage.use_own_copy() / f"agent-cage-{helper}"
    before = cage("--version").stdout
    assert before == cage("--version").stdout
    path.write_text("#!/bin/sh\n")
    assert cage("--version").stdout != before
