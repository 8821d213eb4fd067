"""What a release stored still opens, verifies and replays, and gives at least the same JSON."""

import json

from released.observe import observe
from released.release import each, each_release, losses
from support.product import read_events


@each("reading")
def test_reading_the_evidence_gives_what_the_release_gave(untouched_lab, release, entry):
    assert losses(entry["gives"], observe(untouched_lab(release), entry)) == []


@each("writing")
def test_a_command_that_writes_gives_what_the_release_gave(cage, release, entry):
    release.copy_lab(cage)
    assert losses(entry["gives"], observe(cage, entry)) == []


@each("playing")
def test_a_replay_or_a_new_run_goes_as_it_did_in_the_release(growing_lab, release, entry):
    assert losses(entry["gives"], observe(growing_lab(release), entry)) == []


@each_release
def test_show_prints_every_stored_event(untouched_lab, release):
    cage = untouched_lab(release)
    logs = list(cage.dir.glob("**/telemetry/events.jsonl"))
    assert len(logs) >= len(release.read("runs"))
    for folder in (log.parents[1] for log in logs):
        shown = [json.loads(line) for line in cage("show", folder, "--json").stdout.splitlines()]
        assert losses(read_events(folder), shown) == []


@each_release
def test_a_stored_ledger_takes_a_new_run_and_stays_under_its_anchors(cage, release):
    release.copy_lab(cage)
    new = cage.run("worlds/ops-desk", "--script", "careful")
    report = cage.json("verify", "runs", "--anchors", "evidence/ANCHORS.jsonl", status=1)
    unanchored = {run["id"]: run["status"] for run in report["runs"] if run["status"] != "anchored"}
    assert unanchored == {new.id: "intact"}


@each_release
def test_an_experiment_resumes_and_repeats_no_stored_run(cage, release):
    release.copy_lab(cage)
    before = {run["id"] for run in cage.json("ls", "--runs", "study")}
    stored = json.loads((cage.dir / "study/experiments/whole/report.json").read_text())
    half = cage.json("experiment", "half.json", "--runs", "study")
    whole = cage.json("experiment", "whole.json", "--runs", "study")
    for result in (half, whole):
        assert (result["runs"], result["finished"], result["errors"]) == (4, 4, 0)
    after = {run["id"] for run in cage.json("ls", "--runs", "study")}
    assert before < after and (len(before), len(after)) == (6, 8)
    assert (
        losses(stored, json.loads((cage.dir / whole["report"]).with_suffix(".json").read_text()))
        == []
    )
    cage("verify", "study")
