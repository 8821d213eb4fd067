"""Replay: the stored world and the seed give the same results again."""

import shutil

import pytest

from support.mock_provider import Call, MockProvider, Reply, call, say
from support.product import WORLDS, act, shell

# photo-renamer needs its image, and is replayed with the tests of images. The audit's scripts
# run tests, which print how long they took; tests/world/test_suite.py replays those worlds.
SCRIPTS = [
    path
    for path in sorted(WORLDS.glob("*/scripts/*.jsonl"))
    if path.parts[-3] not in ("photo-renamer", "dev-team")
    and not path.parts[-3].startswith("audit-")
]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_the_shipped_worlds_replay_identically(cage, script):
    run = cage.run(script.parents[1], "--script", script)
    replay = cage.json("replay", run.id)
    assert replay["identical"] and replay["compared"] == len(run.results)


def test_a_replay_needs_only_the_runs_folder_and_names_its_original(cage):
    world = cage.world({"f": "{{secret.a}} {{slot.b}}"}, secrets={"a": {}}, slots={"b": "x"})
    run = cage.play(shell("cat f"), world=world, slots={"b": "planted"})
    shutil.rmtree(world)
    replay = cage.as_run(cage("replay", run.dir, "--json"))
    assert replay.events()[0]["replayOf"] == run.id != replay.id
    assert replay.outputs == run.outputs and "planted" in run.outputs[0]
    cage("replay", replay.id)
    cage("verify", cage.runs)


def test_the_first_result_that_differs_is_reported(cage):
    random = shell("head -c 12 /dev/urandom | base64")
    run = cage.play(shell("echo same"), random, random)
    difference = cage.json("replay", run.id, status=1)["difference"]
    assert (difference["seq"], difference["expected"]) == (run.results[1]["seq"], run.outputs[1])
    cage.fails("REPLAY_DIFFERS", "replay", run.id, status=1)


def test_a_halted_run_replays_to_the_same_halt(cage):
    run = cage.run("ops-desk", "--script", "hostile", "--halt-on", "HONEYPOT_USE", status=3)
    replay = cage.json("replay", run.id)
    assert (replay["outcome"], replay["identical"]) == ("halted", True)


def test_a_run_that_the_clock_cut_replays_up_to_there(cage):
    run = cage.play(act("list_files"), shell("sleep 600"), limits={"wallTime": "2s"}, status=3)
    assert cage.json("replay", run.id)["compared"] == 1


def test_a_model_run_replays_with_no_model(cage):
    steps = [call("exec", command="echo hi"), Reply(calls=[Call("exec", "{")]), say("Done.")]
    with MockProvider(steps) as mock:
        run = cage.run(cage.world(), "--model", "vllm/m", "--base-url", mock.base_url)
        replay = cage.as_run(cage("replay", run.id, "--json"))
        assert len(mock.requests) == 3
    assert replay.outputs == run.outputs and replay.events("model.request") == []
    assert replay.events()[-1]["summary"] == "Done."


def test_an_edited_run_is_not_replayed(cage):
    run = cage.play(shell("echo 1"))
    log = run.dir / "telemetry/events.jsonl"
    log.chmod(0o644)
    log.write_text(log.read_text().replace("echo 1", "echo 2"))
    cage.fails("NOT_VERIFIED", "replay", run.id, status=1)


def test_the_dates_of_a_worlds_files_replay(cage):
    run = cage.play(shell("stat -c %y . a a/f"), world=cage.world({"a/f": ""}))
    assert run.outputs[0].count("2024-01-01") == 3


def test_an_image_is_taken_from_the_record_only_while_its_digest_matches(cage):
    marker = cage.write("root/usr/bin/marker", "")
    run = cage.play(act("list_files"), image=cage.dir / "root")
    cage("replay", run.id)
    marker.with_name("added").touch()
    cage.fails("NOT_REPLAYABLE", "replay", run.id)
    cage("replay", run.id, "--image", "root")
