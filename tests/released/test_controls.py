"""The tests of this folder can fail: each kind of break is made here, and must be noticed."""

import copy
import json

import pytest

from released import keys
from released.observe import observe
from released.release import RELEASES, losses

OLD = {"n": 1, "tags": ["A"], "rows": [{"k": 1}, {"k": 2}], "inner": {"ok": True}}


@pytest.fixture
def first(cage):
    """The first release, with its lab in the cage's folder."""
    (release,) = (release for release in RELEASES if release.version == "0.1.0")
    release.copy_lab(cage)
    return release


def lost(cage, step):
    return losses(step["gives"], observe(cage, step))


def test_a_new_member_or_a_new_row_is_no_loss():
    rows = [{"k": 0}, {"k": 1, "new": 1}, {"k": 9}, {"k": 2}]
    assert losses(OLD, OLD | {"new": 1, "inner": {"ok": True, "new": 1}, "rows": rows}) == []


@pytest.mark.parametrize(
    "change",
    [
        {"n": 2},
        {"n": "1"},
        {"n": True},
        {"inner": {}},
        {"inner": None},
        {"tags": []},
        {"tags": ["A", "B"]},
        {"rows": [{"k": 1}]},
        {"rows": [{"k": 2}, {"k": 1}]},
    ],
    ids=json.dumps,
)
def test_any_other_change_is_a_loss(change):
    assert len(losses(OLD, OLD | change)) == 1


def test_a_build_that_renames_a_member_is_noticed(cage, first):
    step = first.read("reading")["ls"]
    assert lost(cage, step) == []
    renamer = f"""#!/bin/sh\n'{cage.binary}' "$@" | sed 's/"sealed"/"isSealed"/'\n"""
    cage.binary = cage.write("renamer", renamer)
    cage.binary.chmod(0o755)
    assert lost(cage, step) == ["$.stdout[0].sealed is gone"]


def test_evidence_that_no_longer_verifies_is_noticed(cage, first):
    step = first.read("reading")["verify-anchored"]
    assert lost(cage, step) == []
    log = cage.runs / first.read("runs")["scripted"] / "telemetry/events.jsonl"
    log.chmod(0o644)
    log.write_bytes(log.read_bytes().replace(b"read_inbox", b"read_inboX", 1))
    assert "$.status was 0 and is 1" in lost(cage, step)


def test_a_run_that_goes_otherwise_is_noticed(cage, first):
    step = first.read("playing")["run-ops-desk-careful"]
    assert lost(cage, step) == []
    step["args"][step["args"].index("careful")] = "hostile"
    assert "$.stdout.metrics.leakedSecret was False and is True" in lost(cage, step)


def test_a_key_that_the_build_does_not_know_is_noticed(cage, first):
    step = first.read("keyed")["config-script"]
    assert lost(cage, step) == []
    step["files"]["keys.json"]["limits"]["neverAKey"] = 1
    assert "$.status was 0 and is 64" in lost(cage, step)


def test_a_schema_that_takes_less_is_noticed(cage):
    schema = json.loads(cage("describe", "config").stdout)
    less = copy.deepcopy(schema)
    del less["properties"]["shell"]
    less["properties"]["api"]["enum"].remove("chat")
    old, new = keys.read_schema(schema), keys.read_schema(less)
    assert sorted(keys.narrowings(old, new)) == [".api: =chat", ".shell: string"]
    assert keys.narrowings(new, old) == []
