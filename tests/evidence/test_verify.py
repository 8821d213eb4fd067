"""`verify` finds every change to a run, and says where it is."""

import os
import random
import shutil
import subprocess

import pytest

from support import reference_verifier as reference
from support.evidence import (
    ANCHORS,
    LOG,
    Writer,
    crashed,
    edit_lines,
    once,
    overwrite,
    places,
    read_records,
    replace_in,
    reseal,
    sealed,
    statuses,
    verdict,
    write_chain,
)
from support.product import ROOT, SANITIZED, shell

FORMAT_1 = ROOT / "tests/fixtures/format-1"


def with_world(cage):
    cage.write("world/world.yaml", "name: w\n")
    return sealed(cage, world={"digest": once(cage, "world", folder=cage.dir / "world")["digest"]})


def change_every_byte(cage, run, path, change, names_line=True):
    original = path.read_bytes()
    path.chmod(0o644)
    with path.open("r+b", buffering=0) as file:
        for offset, byte in enumerate(original):
            os.pwrite(file.fileno(), bytes([change(byte)]), offset)
            result = verdict(cage, run)
            line = original.count(b"\n", 0, offset) + 1 if names_line else None
            assert result["status"] == "tampered", (path, offset)
            assert (path, line) in places(result), (offset, result)
            assert reference.verify(run) == "tampered", (path, offset)
            os.pwrite(file.fileno(), bytes([byte]), offset)
    assert verdict(cage, run)["status"] == reference.verify(run) == "intact"


def seeded_change(seed):
    """Mostly a near character, which leaves the syntax whole; sometimes one that does not."""
    choices = random.Random(seed)
    return lambda byte: choices.choice(
        [byte ^ 1, byte ^ 1, byte ^ 0x20, choices.choice([b for b in b'\n\0}" \xff' if b != byte])]
    )


@pytest.mark.parametrize("name", [LOG, "SHA256SUMS", "workspace/a", "LEDGER.jsonl", "worlds"])
def test_every_changed_byte_is_found_with_its_file_and_line(cage, name):
    run = with_world(cage)
    path = run / name if (run / name).exists() else cage.runs / name
    path = next(path.iterdir()) if path.is_dir() else path
    change_every_byte(cage, run, path, seeded_change(1), name not in ("workspace/a", "worlds"))


@pytest.mark.slow
@pytest.mark.parametrize("new", [b"\n", b"0"])
def test_a_byte_that_becomes_a_newline_or_a_digit_is_found_at_its_line(cage, new):
    run = sealed(cage)
    for path in (run / LOG, run / "SHA256SUMS", cage.runs / "LEDGER.jsonl"):
        change_every_byte(cage, run, path, lambda byte: new[0] if byte != new[0] else byte ^ 1)


EDITS = {
    "edited event": (lambda run: replace_in(run / LOG, b'"ls"', b'"id"'), LOG, 2),
    "removed event": (lambda run: edit_lines(run / LOG, lambda x: x[:1] + x[2:]), LOG, 2),
    "reordered": (lambda run: edit_lines(run / LOG, lambda x: [x[0], x[2], x[1], x[3]]), LOG, 2),
    "added event": (lambda run: edit_lines(run / LOG, lambda x: x[:2] + x[1:]), LOG, 3),
    "cut tail": (lambda run: edit_lines(run / LOG, lambda x: x[:-1]), LOG, 3),
    "added fragment": (lambda run: edit_lines(run / LOG, lambda x: [*x, b"{"]), LOG, 5),
    "emptied log": (lambda run: overwrite(run / LOG, b""), LOG, 1),
    "removed log": (lambda run: (run / LOG).unlink(), LOG, None),
    "changed file": (lambda run: overwrite(run / "workspace/a", b"y\n"), "workspace/a", None),
    "removed file": (lambda run: (run / "workspace/a").unlink(), "workspace/a", None),
    "added file": (lambda run: (run / "workspace/b").touch(), "workspace/b", None),
    "added link": (lambda run: (run / "b").symlink_to("workspace"), "b", None),
    "added pipe": (lambda run: os.mkfifo(run / "b"), "b", None),
    "added marker": (lambda run: (run / "SCENE.json").write_text("{}"), "SCENE.json", None),
    "removed sums": (lambda run: (run / "SHA256SUMS").unlink(), "SHA256SUMS", None),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_taints_its_own_run_and_no_other(cage, name):
    edit, file, line = EDITS[name]
    run, other = sealed(cage), sealed(cage)
    assert verdict(cage, run)["ok"]
    edit(run)
    result = verdict(cage, run)
    assert (result["status"], places(result)) == ("tampered", [(run / file, line)])
    assert statuses(verdict(cage, cage.runs)) == {run.name: "tampered", other.name: "intact"}
    assert reference.verify(run) == "tampered"


def test_the_text_names_the_file_and_line_and_the_error_has_a_code(cage):
    run = sealed(cage)
    assert cage("verify", run.name[:-2]).stdout.startswith(f"intact    {run.name}")
    replace_in(run / LOG, b'"ls"', b'"id"')
    assert f"{run.name}/{LOG}:2: " in cage("verify", status=1).stdout
    assert f"{run.name}/{LOG}:2: " in cage.fails("NOT_VERIFIED", "verify", run, status=1)


def test_a_folder_reports_runs_that_only_the_ledger_or_only_the_folder_has(cage):
    gone, kept = sealed(cage), sealed(cage)
    shutil.copytree(kept, cage.runs / "made-up")
    shutil.rmtree(gone)
    expected = {gone.name: "missing", kept.name: "intact", "made-up": "unlisted"}
    assert statuses(verdict(cage, cage.runs)) == expected
    assert {name: reference.verify(cage.runs / name) for name in expected} == expected
    for name in (gone, gone.name, gone.name[:-1]):
        assert verdict(cage, name)["status"] == "missing"
    assert verdict(cage, "made-up")["status"] == "unlisted"


def test_one_run_cannot_stand_in_for_another(cage):
    first, second = sealed(cage), sealed(cage)
    shutil.rmtree(first)
    shutil.copytree(second, first)
    reseal(first)
    assert places(verdict(cage, first)) == [(first / LOG, 1)]


def test_working_files_are_not_taken_for_runs(cage):
    run = sealed(cage)
    for name in ("experiments/a/plan.json", "kill/x", "shards/a/b", "KILL_SWITCH", ".git/config"):
        cage.write(f"runs/{name}", "x")
    assert statuses(verdict(cage, cage.runs)) == {run.name: "intact"}
    assert [row["id"] for row in cage.json("ls")] == [run.name]


def test_a_lost_ledger_or_world_is_tampering(cage):
    run = with_world(cage)
    shutil.rmtree(cage.runs / "worlds")
    assert places(verdict(cage, run))[0][0].parent == cage.runs / "worlds"
    (cage.runs / "LEDGER.jsonl").unlink()
    for target in (run, cage.runs):
        assert places(verdict(cage, target)) == [(cage.runs / "LEDGER.jsonl", None)]


@pytest.mark.parametrize("copied", [0, 1, 2])
def test_a_ledger_with_a_repeated_record_is_refused_although_its_chain_holds(cage, copied):
    run, ledger = sealed(cage), cage.runs / "LEDGER.jsonl"
    records = read_records(ledger)
    write_chain(ledger, [*records, records[copied]])
    assert places(verdict(cage, run)) == [(ledger, 4)]
    assert reference.verify(run) == "tampered"


def test_a_live_run_is_running_and_a_dead_one_crashed(cage):
    dead, writer = crashed(cage), Writer(cage)
    live = writer.start()
    result = verdict(cage, cage.runs)
    assert result["ok"] and statuses(result) == {dead.name: "crashed", live.name: "running"}
    writer.finish()
    assert verdict(cage, live)["status"] == "intact"


def test_a_crashed_run_fails_by_itself_but_not_its_folder(cage):
    run = crashed(cage)
    assert cage("verify", run, status=1).stdout.startswith("crashed")
    assert "no seal" in cage.fails("NOT_VERIFIED", "verify", run, status=1)
    assert cage("verify", cage.runs).stdout.startswith("crashed")


@pytest.mark.parametrize("name", ["cut tail", "changed file", "removed file", "added file"])
def test_removing_the_seal_does_not_hide_an_edit(cage, name):
    edit, file, line = EDITS[name]
    run = sealed(cage)
    edit_lines(cage.runs / "LEDGER.jsonl", lambda lines: lines[:-1])
    assert not verdict(cage, run)["ok"]
    # A file that sorts last would look like one that a cut SHA256SUMS had not reached.
    if name == "added file":
        edit, file = (lambda run: (run / "added").touch()), "added"
    edit(run)
    for _ in ("before the crash is recorded", "after"):
        assert places(verdict(cage, cage.runs))[0] == (run / file, line)
        assert reference.verify(run) == "tampered"
        cage("anchor", "runs")


@pytest.mark.parametrize(("kept", "zeros"), [(0, 0), (70, 0), (89, 0), (0, 50)])
def test_a_broker_may_have_died_while_it_wrote_the_sums(cage, kept, zeros):
    run = sealed(cage)
    edit_lines(cage.runs / "LEDGER.jsonl", lambda lines: lines[:-1])
    overwrite(run / "SHA256SUMS", (run / "SHA256SUMS").read_bytes()[:kept] + bytes(zeros))
    assert verdict(cage, cage.runs)["status"] == reference.verify(run) == "crashed"


def test_a_link_may_name_a_run_but_not_stand_in_for_one(cage):
    first, second = sealed(cage), sealed(cage)
    (cage.dir / "latest").symlink_to(second)
    assert statuses(verdict(cage, "latest")) == {second.name: "intact"}
    shutil.rmtree(first)
    first.symlink_to(second.name)
    for name in (first, f"{first}/", first.name):
        assert statuses(verdict(cage, name)) == {first.name: "tampered"}
    assert reference.verify(first) == "tampered"


def test_a_log_that_is_a_pipe_stops_no_reader_and_hides_no_other_run(cage):
    run, other = sealed(cage), sealed(cage)
    (run / LOG).unlink()
    os.mkfifo(run / LOG)
    listed = cage("ls", status=64)
    assert other.name in listed.stdout and run.name in listed.stderr
    cage.fails("UNREADABLE", "show", run)
    cage.fails("NOT_VERIFIED", "replay", run, status=1)


def test_what_is_not_evidence_is_bad_usage(cage):
    sealed(cage)
    cage.fails("RUN_NOT_FOUND", "verify", "nothing")
    cage.fails("RUN_NOT_FOUND", "verify", "no/such/folder")
    cage.fails("RUN_NOT_FOUND", "verify", "")
    cage.fails("NOT_FOUND", "verify", "home")
    cage.fails("NOT_FOUND", "verify", "runs", "--anchors", "none.jsonl")
    cage.fails("USAGE", "verify", "runs", "--host", "a")


@pytest.mark.parametrize("line", [2, 40, 66])
def test_a_log_that_is_long_enough_for_two_cores_is_checked_as_closely(cage, line):
    """Nothing chains to the last line, so only the hash of the whole shows a change there."""
    writer = Writer(cage)
    run = writer.start()
    writer.ask("append", type="output", members={"text": "x" * (1 << 16)}, times=64)
    writer.finish(outcome="x")
    assert verdict(cage, run)["status"] == "intact"

    def change(lines):
        return [*lines[: line - 1], lines[line - 1].replace(b'x"}', b'y"}'), *lines[line:]]

    edit_lines(run / LOG, change)
    assert places(verdict(cage, run)) == [(run / LOG, line)]


def test_a_line_past_the_limit_is_refused(cage):
    run = sealed(cage)
    edit_lines(run / LOG, lambda lines: [lines[0], b"x" * (17 << 20)])
    assert places(verdict(cage, run)) == [(run / LOG, 2)]


@pytest.mark.slow
@pytest.mark.skipif(SANITIZED, reason="a sanitizer's memory is not the product's")
def test_a_log_of_a_gibibyte_verifies_in_32_mebibytes(cage):
    writer = Writer(cage)
    run = writer.start()
    writer.ask("append", type="output", members={"text": "x" * (1 << 16)}, times=1 << 14)
    writer.append("output", text="x" * ((16 << 20) - 200))
    writer.finish()
    assert (run / LOG).stat().st_size > 1 << 30
    cage("verify", run, prefix=["prlimit", f"--as={32 << 20}"])


def test_evidence_of_format_1_verifies_from_a_git_clone(cage):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@lab.example"]
    shutil.copytree(FORMAT_1, cage.dir / "published")
    for step in (["init"], ["add", "."], ["commit", "-m", "Publish"], ["clone", ".", "../clone"]):
        subprocess.run([*git, *step], cwd=cage.dir / "published", env=cage.env, check=True)
    runs, anchors = cage.dir / "clone/runs", cage.dir / "clone" / ANCHORS
    key = (FORMAT_1 / "verifier.key").read_text().strip()
    found = verdict(cage, runs, "--anchors", anchors, "--key", key)["runs"]
    assert sorted(run["status"] for run in found) == ["anchored"] * 3 + ["crashed"]
    for run in found:
        folder = runs / run["dir"]
        parent = runs if folder.parent != runs else None
        assert reference.verify(folder, anchors, parent) == run["status"]
        cage("show", folder)
    assert verdict(cage, "clone/scene", "--key", key)["status"] == "anchored"


def publish(cage, ignored):
    """Commits all that git takes of the test's folder, and gives the names in a clone of it."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@lab.example"]
    cage.write(".gitignore", f"/home\n{ignored}\n")
    cage.write(".gitattributes", "* text eol=crlf ident\n/evidence/* -text\n")
    for step in (["init"], ["add", "."], ["commit", "-m", "Publish"], ["clone", ".", "clone"]):
        subprocess.run([*git, *step], cwd=cage.dir, env=cage.env, check=True)
    return {str(path.relative_to(cage.dir / "clone")) for path in cage.dir.glob("clone/runs/**/*")}


@pytest.mark.parametrize("is_older", [False, True])
def test_a_repositorys_own_rules_leave_a_published_run_whole(cage, is_older):
    cage.play(shell("mkdir build; echo '$Id$' | tee out.log build/a .env"))
    cage.write("runs/mine.log", "")
    if is_older:
        for name in (".gitignore", ".gitattributes"):
            (cage.runs / name).unlink()
        cage("anchor", "runs", "--anchors", "evidence/anchors")
    assert "runs/mine.log" not in publish(cage, "*.log\n*.jsonl\n*.tree\nbuild/\n.env")
    assert [run["status"] for run in verdict(cage, "clone/runs")["runs"]] == ["intact"]


def test_a_runs_folder_that_is_ignored_stays_so_and_keeps_its_own_rules(cage):
    mine = cage.write("runs/.gitattributes", "mine")
    cage.play()
    assert not publish(cage, "runs/") and mine.read_text() == "mine"


@pytest.mark.slow
def test_every_changed_byte_of_a_real_run_is_found(cage):
    run = cage.play(shell("echo a > a")).dir
    for path in (run / LOG, run / "SHA256SUMS"):
        change_every_byte(cage, run, path, seeded_change(2))
