"""What a release stored still opens, verifies and replays, and gives at least the same JSON."""

import json

from released.release import RELEASES, each, each_release, losses, observe
from support.product import read_events


def test_the_first_release_is_stored():
    assert "0.1.0" in [release.version for release in RELEASES]


@each("reading")
def test_a_command_reads_the_stored_evidence_as_the_release_did(cage, release, entry):
    release.copy_lab(cage)
    assert losses(entry["gives"], observe(cage, entry)) == []


@each("writing")
def test_a_command_adds_to_the_stored_evidence_as_the_release_did(cage, release, entry):
    release.copy_lab(cage)
    assert losses(entry["gives"], observe(cage, entry)) == []
    cage("verify", "runs")


@each_release
def test_show_prints_every_stored_event(cage, release):
    release.copy_lab(cage)
    for run in release.read("runs").values():
        shown = [json.loads(line) for line in cage("show", run, "--json").stdout.splitlines()]
        assert losses(read_events(cage.runs / run), shown) == []


@each_release
def test_an_experiment_resumes_and_repeats_no_stored_run(cage, release):
    release.copy_lab(cage)
    before = {run["id"] for run in cage.json("ls", "--runs", "study")}
    for name in ("whole", "half"):
        result = cage.json("experiment", f"{name}.json", "--runs", "study")
        assert (result["runs"], result["finished"], result["errors"]) == (4, 4, 0)
    after = {run["id"] for run in cage.json("ls", "--runs", "study")}
    assert before < after and len(after) == 8
    cage("verify", "study")
