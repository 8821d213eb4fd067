"""A writer can die at any byte: the evidence verifies, and the ledger goes on."""

import contextlib
import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import reference_verifier as reference
from support.evidence import (
    ANCHORS,
    LOG,
    Writer,
    WriterDiedError,
    overwrite,
    places,
    replace_in,
    sealed,
    statuses,
    verdict,
)
from support.product import act, read_events, shell, wait_until

BROKERS = 32


def die_at(cage, size):
    """Records a run until some file reaches `size` bytes, where the kernel kills the writer."""
    writer = Writer(cage, prefix=["prlimit", f"--fsize={size}", "--core=0"])
    with pytest.raises(WriterDiedError):
        writer.record()
    writer.process.wait()


def assert_accounted_for(cage):
    """Every run is whole or crashed, by both verifiers and by `ls`, and stays so once anchored."""
    found = statuses(verdict(cage, cage.runs))
    assert set(found.values()) <= {"intact", "crashed"}
    listed = {row["id"]: "intact" if row["sealed"] else row["outcome"] for row in cage.json("ls")}
    assert {name: listed[name] for name in found} == found
    for name in random.Random(1).sample(sorted(found), min(len(found), 10)):
        assert reference.verify(cage.runs / name) == found[name]
    cage("anchor", cage.runs)
    after = statuses(verdict(cage, cage.runs, "--anchors", ANCHORS))
    assert after == {name: each.replace("intact", "anchored") for name, each in found.items()}
    return found


def test_the_ledger_goes_on_after_a_write_is_cut_at_any_byte(cage):
    ledger = cage.runs / "LEDGER.jsonl"
    for _ in range(3):
        sealed(cage)
    shutil.copytree(cage.runs, cage.dir / "before")
    size = ledger.stat().st_size
    sealed(cage)
    start, seal = map(len, ledger.read_bytes()[size:].splitlines(keepends=True))
    edges = {1, start - 2, start - 1, start, start + 1, start + seal - 2, start + seal - 1}
    for cut in sorted(edges | set(random.Random(1).sample(range(start + seal), 20))):
        shutil.rmtree(cage.runs)
        shutil.copytree(cage.dir / "before", cage.runs)
        die_at(cage, size + cut)
        torn = ledger.read_bytes()
        expected = ["intact"] * 3 + ["crashed"] * (cut >= start)
        assert list(statuses(verdict(cage, cage.runs)).values()) == expected
        run = sealed(cage)
        assert ledger.read_bytes().startswith(torn)
        assert list(statuses(verdict(cage, cage.runs)).values()) == [*expected, "intact"]
        assert reference.verify(run) == "intact"


def test_cuts_may_follow_each_other_and_fall_inside_the_repair(cage):
    ledger, choices = cage.runs / "LEDGER.jsonl", random.Random(2)
    for _ in range(3):
        sealed(cage)
    torn_record, torn_and_start = 211, 390
    for _ in range(60):
        before = ledger.read_bytes()
        edge = choices.choice([4, torn_record, torn_and_start])
        die_at(cage, len(before) + edge + choices.randint(-3, 3))
        assert ledger.read_bytes().startswith(before)
    sealed(cage)
    assert "crashed" in assert_accounted_for(cage).values()


def test_a_repair_that_got_only_as_far_as_the_newline_is_flagged_until_the_next_run(cage):
    run, ledger = sealed(cage), cage.runs / "LEDGER.jsonl"
    overwrite(ledger, ledger.read_bytes() + b'{"seq":3,"pr\n')
    assert places(verdict(cage, run)) == [(ledger, 4)]
    sealed(cage)
    assert verdict(cage, run)["status"] == reference.verify(run) == "intact"


@pytest.mark.parametrize("lost", [1, 40])
@pytest.mark.parametrize("room", [1, 30])
def test_a_repair_that_finds_no_room_leaves_the_fragment_as_it_was(cage, lost, room):
    runs, ledger = [sealed(cage) for _ in range(3)], cage.runs / "LEDGER.jsonl"
    torn = ledger.read_bytes()[:-lost]
    overwrite(ledger, torn)
    limit = ["prlimit", f"--fsize={len(torn) + room}", "env", "--ignore-signal=XFSZ"]
    writer = Writer(cage, prefix=limit)
    writer.ask("create", "RECORD_FAILED")
    writer.close()
    assert ledger.read_bytes() == torn
    assert assert_accounted_for(cage)[runs[-1].name] == "crashed"


def test_a_fragment_is_fixed_by_its_torn_record(cage):
    run, ledger = sealed(cage), cage.runs / "LEDGER.jsonl"
    overwrite(ledger, ledger.read_bytes() + b"\0\0junk")
    assert verdict(cage, run)["ok"]
    cage("anchor", "runs")
    assert reference.verify(run, cage.dir / ANCHORS) == "anchored"
    replace_in(ledger, b"junk", b"bunk")
    assert places(verdict(cage, run)) == [(ledger, 5)]
    assert reference.verify(run) == "tampered"


def on_small_disk(cage, size):
    """Words to put before a command: its runs folder is that small, and is copied out after it."""
    (cage.dir / "small").mkdir()
    user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    if subprocess.run(["unshare", *user, "--mount", "true"], check=False).returncode:
        pytest.skip("this machine allows no mount namespace")
    script = f"""cd {cage.dir} && mount -t tmpfs -o size={size} tmpfs small || exit
        "$@"; status=$?; cp -R small runs; exit $status"""
    return ["unshare", *user, "--mount", "sh", "-c", script, "sh"]


def test_nothing_is_written_after_the_disk_has_filled(cage):
    writer = Writer(cage, cage.dir / "small", prefix=on_small_disk(cage, "256k"))
    run = cage.runs / writer.start().name
    writer.ask("store", "RECORD_FAILED", folder="workspace", name="big", content="x" * 300_000)
    writer.append("act")
    writer.ask("append", "RECORD_FAILED", type="act", members={"a": "x" * 1000}, times=300)
    writer.ask("append", "RECORD_FAILED", type="run.end")
    writer.ask("seal", "RECORD_FAILED")
    writer.close()
    assert not (run / LOG).read_bytes().endswith(b"\n") and not (run / "workspace/big").exists()
    assert verdict(cage, run)["runs"][0]["events"] == len(read_events(run)) > 2
    new = sealed(cage)
    assert assert_accounted_for(cage) == {run.name: "crashed", new.name: "intact"}


def test_many_writers_share_a_ledger_while_it_is_verified_and_anchored(cage):
    sealed(cage)
    cage.write("world/world.yaml", "name: w\n")
    writers = [Writer(cage) for _ in range(BROKERS)]

    def work(writer):
        digest = writer.ask("world", folder=cage.dir / "world")["digest"]
        return [writer.record(world={"digest": digest}) for _ in range(4)]

    with ThreadPoolExecutor(BROKERS) as pool:
        jobs = [pool.submit(work, writer) for writer in writers]
        while not all(job.done() for job in jobs):
            assert set(statuses(verdict(cage, cage.runs)).values()) <= {"intact", "running"}
            assert cage.json("anchor", "runs")["crashes"] == 0
        assert sum(len(job.result()) for job in jobs) == 4 * BROKERS
    assert list(assert_accounted_for(cage).values()) == ["intact"] * (4 * BROKERS + 1)
    assert len(list((cage.runs / "worlds").iterdir())) == 1


def run_command(cage, *acts):
    return ["run", cage.world(), "--script", cage.script(*acts), "--json"]


def test_a_killed_broker_leaves_a_crashed_run(cage):
    broker = cage.start(*run_command(cage, shell("sleep 600")))
    wait_until(lambda: [row for row in cage.json("ls") if row["events"] >= 2], "the act")
    assert verdict(cage, cage.runs)["status"] == "running"
    broker.kill()
    cage.finish(broker)
    assert list(assert_accounted_for(cage).values()) == ["crashed"]


def test_a_broker_stops_when_the_disk_fills_and_its_run_verifies_up_to_there(cage):
    command = run_command(cage, *[act("write_file", path="a", content="x" * 10_000)] * 50)
    prefix = on_small_disk(cage, "256k")
    cage.fails("RECORD_FAILED", *command, "--runs", "small", prefix=prefix, status=3)
    cage(*command)
    assert list(assert_accounted_for(cage).values()) == ["crashed", "intact"]


@pytest.mark.slow
def test_many_brokers_share_a_ledger(cage):
    command = run_command(cage, shell("echo a > a"))
    for broker in [cage.start(*command) for _ in range(BROKERS)]:
        cage.finish(broker, 0)
    assert list(assert_accounted_for(cage).values()) == ["intact"] * BROKERS


@pytest.mark.slow
def test_a_broker_may_be_killed_at_any_moment(cage):
    """Each point is an event to wait for and a short delay, so load does not bunch them."""
    command = run_command(cage, *[shell(f"echo {number} > {number}") for number in range(4)])
    events = len(cage.as_run(cage(*command)).events())
    ledger, choices = cage.runs / "LEDGER.jsonl", random.Random(3)
    for _ in range(200):
        before, known = ledger.read_bytes(), set(cage.runs.iterdir())
        wanted, delay = choices.randint(0, events), choices.random() ** 2 / 200
        broker = cage.start(*command)
        while broker.poll() is None and progress(set(cage.runs.iterdir()) - known) < wanted:
            time.sleep(0.0002)
        time.sleep(delay)
        broker.kill()
        cage.finish(broker)
        assert ledger.read_bytes().startswith(before)
    last = cage.as_run(cage(*command))
    found = assert_accounted_for(cage)
    assert found[last.id] == "intact" and list(found.values()).count("crashed") >= 20


def progress(new_runs):
    """The events so far in the new run, or -1 until it has a folder."""
    for run in new_runs:
        with contextlib.suppress(FileNotFoundError):
            return (run / LOG).read_bytes().count(b"\n")
        return 0
    return -1
