"""Anchors catch someone who can rewrite the whole runs folder."""

import json
import shutil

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
from support.jail import on_host


def status(cage, run, *flags, parent=None):
    """The status under the anchors, on which both verifiers must agree."""
    result = verdict(cage, run, "--anchors", ANCHORS, *flags)
    assert result["ok"] == (result["status"] == "anchored")
    assert flags or result["status"] == reference.verify(run, cage.dir / ANCHORS, parent)
    return result["status"]


def forge_anchor(cage, *flags):
    """Appends an anchor under a fresh key, made in ignorance of the real ones."""
    scratch = cage.fresh_name("forged")
    env = {"XDG_CONFIG_HOME": str(cage.dir / scratch)}
    cage("anchor", "runs", "--anchors", f"{scratch}/anchors", *flags, env=env)
    with (cage.dir / ANCHORS).open("a") as anchors:
        anchors.write((cage.dir / scratch / "anchors").read_text())


def rewrite(run):
    replace_in(run / LOG, b'"ls"', b'"id"')
    reseal(run)


def refused(cage, code, *flags, status=77):
    files = (cage.dir / ANCHORS, cage.runs / "LEDGER.jsonl")
    before = [path.read_bytes() for path in files]
    cage.fails(code, "anchor", "runs", *flags, status=status)
    assert [path.read_bytes() for path in files] == before


def test_an_anchor_covers_what_was_sealed_before_it_and_needs_no_private_key(cage):
    early, writer = sealed(cage), Writer(cage)
    live = writer.start()
    assert "commit and push" in cage("anchor", "runs").stdout
    key = cage.dir / "home/.config/agent-cage/signing.key"
    assert key.stat().st_mode & 0o777 == 0o600 and list(key.parent.iterdir()) == [key]
    writer.finish()
    assert [status(cage, run) for run in (early, live)] == ["anchored", "intact"]
    assert not verdict(cage, "runs", "--anchors", ANCHORS)["ok"]
    cage("anchor", "runs")
    key.unlink()
    assert verdict(cage, "runs", "--anchors", ANCHORS)["ok"]


def test_a_complete_rewrite_passes_alone_but_not_against_the_anchors(cage):
    run = sealed(cage)
    cage("anchor", "runs")
    rewrite(run)
    assert verdict(cage, run)["status"] == "intact"
    assert status(cage, run) == "tampered"
    refused(cage, "LEDGER_INCONSISTENT")
    refused(cage, "LEDGER_INCONSISTENT", "--new-ledger")
    refused(cage, "LEDGER_INCONSISTENT", "--host", "elsewhere")


def test_a_deleted_run_is_missing_and_cannot_be_cut_from_the_ledger(cage):
    kept, gone = sealed(cage), sealed(cage)
    cage("anchor", "runs")
    shutil.rmtree(gone)
    assert [status(cage, run) for run in (kept, gone)] == ["anchored", "missing"]
    edit_lines(cage.runs / "LEDGER.jsonl", lambda lines: lines[:-2])
    assert verdict(cage, "runs")["ok"]
    assert status(cage, kept) == "tampered"
    refused(cage, "LEDGER_INCONSISTENT", "--new-ledger")


def test_an_anchor_under_a_fresh_key_fails(cage):
    sealed(cage)
    cage("anchor", "runs")
    made_up = sealed(cage)
    forge_anchor(cage)
    assert status(cage, made_up) == "tampered"
    assert places(verdict(cage, "runs", "--anchors", ANCHORS))[0][1] == 2
    refused(cage, "BAD_ANCHORS", status=1)


def test_a_rewrite_under_a_new_ledger_id_and_a_fresh_key_fails(cage):
    run = sealed(cage)
    cage("anchor", "runs")
    first, *rest = read_records(cage.runs / "LEDGER.jsonl")
    write_chain(cage.runs / "LEDGER.jsonl", [{**first, "ledger": "0" * 32}, *rest])
    rewrite(run)
    assert status(cage, run) == "intact"
    assert first["ledger"] in verdict(cage, run, "--anchors", ANCHORS)["notes"][0]
    forge_anchor(cage)
    assert status(cage, run) == "tampered"


def test_host_and_key_shut_out_a_forger_who_signs_as_another_host(cage):
    run = sealed(cage)
    key = cage.json("anchor", "runs", "--host", "lab")["key"]
    made_up = sealed(cage)
    forge_anchor(cage, "--host", "other")
    assert status(cage, made_up) == "anchored"
    assert status(cage, made_up, "--host", "lab") == "intact"
    assert status(cage, made_up, "--key", key) == "tampered"
    assert status(cage, run, "--host", "lab", "--key", key) == "anchored"
    cage.fails("USAGE", "verify", run, "--anchors", ANCHORS, "--key", key[:-1])


def test_only_the_signed_text_is_believed(cage):
    run = sealed(cage)
    cage("anchor", "runs", "--host", "lab")
    (anchor,) = read_records(cage.dir / ANCHORS)
    cage.write(ANCHORS, json.dumps({**anchor, "host": "other", "ledger": "0" * 32}))
    assert status(cage, run, "--host", "lab") == "anchored"
    assert status(cage, run, "--host", "other") == "intact"
    replace_in(cage.dir / ANCHORS, b"\\ntime 2", b"\\ntime 1")
    assert status(cage, run) == "tampered"
    refused(cage, "BAD_ANCHORS", status=1)


def test_a_new_runs_folder_needs_the_statement_which_is_then_signed(cage):
    sealed(cage)
    old = cage.json("anchor", "runs")
    shutil.rmtree(cage.runs)
    run = sealed(cage)
    refused(cage, "LEDGER_REPLACED")
    cage("anchor", "runs", "--new-ledger")
    assert f"\nreplaces {old['ledger']}\n" in read_records(cage.dir / ANCHORS)[1]["checkpoint"]
    cage("anchor", "runs")
    assert status(cage, run) == status(cage, run, "--key", old["key"]) == "anchored"
    assert old["ledger"] in cage("verify", run, "--anchors", ANCHORS).stdout


def test_a_change_of_ledger_without_the_statement_fails_even_with_the_right_key(cage):
    sealed(cage)
    cage("anchor", "runs")
    shutil.rmtree(cage.runs)
    run = sealed(cage)
    cage("anchor", "runs", "--anchors", "second")
    cage.write(ANCHORS, (cage.dir / ANCHORS).read_text() + (cage.dir / "second").read_text())
    assert status(cage, run) == "tampered"


def test_folders_share_a_file_and_a_renamed_copy_verifies(cage):
    run, other = sealed(cage), sealed(cage, cage.dir / "other runs")
    cage("anchor", "runs")
    cage("anchor", "other runs/")
    cage.runs.rename(cage.dir / "downloaded")
    assert status(cage, other) == status(cage, cage.dir / "downloaded" / run.name) == "anchored"


@pytest.mark.parametrize(
    ("name", "signed"),
    [(b"(none)", "_none_"), ("büro".encode(), "b__ro"), (b"", "_"), (b"\xff\n/" * 21, "_" * 63)]
    + [(b"a.b-C_9" * 9 + b"z", "a.b-C_9" * 9 + "z")],
    ids=["unset", "umlaut", "empty", "bytes", "longest"],
)
def test_a_machine_of_any_name_can_anchor(cage, name, signed):
    run = sealed(cage)
    assert cage.json("anchor", "runs", prefix=on_host(name))["host"] == signed
    assert status(cage, run, "--host", signed) == "anchored"


def test_the_signer_refuses_a_broken_ledger_and_a_lost_or_exposed_key(cage):
    cage.fails("NOT_FOUND", "anchor", "runs")
    assert not (cage.dir / "evidence").exists() and not cage.runs.exists()
    sealed(cage)
    cage.fails("BAD_VALUE", "anchor", "runs", "--host", "a/b")
    cage("anchor", "runs")
    key = cage.dir / "home/.config/agent-cage/signing.key"
    key.chmod(0o644)
    refused(cage, "BAD_SIGNING_KEY", status=64)
    key.unlink()
    refused(cage, "KEY_CHANGED", "--new-ledger")
    replace_in(cage.runs / "LEDGER.jsonl", b"run.start", b"run.stark")
    refused(cage, "BAD_LEDGER", status=1)


def test_an_anchors_file_may_have_been_through_an_editor(cage):
    sealed(cage)
    cage("anchor", "runs")
    cage.write(ANCHORS, b"\xef\xbb\xbf\r\n" + (cage.dir / ANCHORS).read_bytes().rstrip())
    sealed(cage)
    cage("anchor", "runs")
    assert verdict(cage, "runs", "--anchors", ANCHORS)["ok"]


def test_many_anchors_at_once_agree_on_one_key(cage):
    run, dead = sealed(cage), crashed(cage)
    for process in [cage.start("anchor", "runs") for _ in range(8)]:
        cage.finish(process, 0)
    assert len(read_records(cage.dir / ANCHORS)) == 8
    assert [status(cage, each) for each in (run, dead)] == ["anchored", "crashed"]


@pytest.mark.parametrize(
    ("edit", "file"),
    [
        (lambda run: replace_in(run / LOG, b'"ls"', b'"id"'), LOG),
        (lambda run: edit_lines(run / LOG, lambda lines: lines[:-1]), LOG),
        (lambda run: overwrite(run / "workspace/a", b""), "workspace/a"),
        (lambda run: (run / "workspace/b").touch(), "workspace/b"),
    ],
)
def test_a_crashed_run_cannot_be_edited_after_anchoring(cage, edit, file):
    run = crashed(cage)
    assert cage.json("anchor", "runs")["crashes"] == 1
    assert cage.json("anchor", "runs")["crashes"] == 0
    assert status(cage, run) == "crashed"
    edit(run)
    assert status(cage, run) == "tampered"
    assert places(verdict(cage, run))[0][0] == run / file


def test_a_crash_record_covers_more_files_than_it_names(cage):
    run = crashed(cage)
    for number in range(1010):
        (run / f"workspace/z{number:04}").touch()
    cage("anchor", "runs")
    assert status(cage, run) == "crashed"
    overwrite(run / "workspace/z1009", b"x")
    assert status(cage, run) == "tampered"


def in_shard(cage, make=sealed, path="shards/study/0"):
    once(cage, "commit", path=path)
    return make(cage, cage.runs / path)


def test_one_anchor_covers_the_runs_of_child_ledgers(cage):
    top, dead = sealed(cage), in_shard(cage, crashed)
    run = in_shard(cage, path="other/1")
    assert [row["id"] for row in cage.json("ls")] == [top.name, dead.name, run.name]
    assert run.name in cage("show", run.name[:-1]).stdout
    assert cage.json("anchor", "runs")["crashes"] == 1
    late = sealed(cage, run.parent)
    once(cage, "commit", path="other/1")
    expected = {top: "anchored", dead: "crashed", run: "anchored", late: "intact"}
    found = statuses(verdict(cage, "runs", "--anchors", ANCHORS))
    assert found == {folder.name: each for folder, each in expected.items()}
    for folder in (dead, run, late):
        assert status(cage, folder, parent=cage.runs) == expected[folder]
    shutil.rmtree(run)
    assert verdict(cage, run.name)["status"] == "missing"


@pytest.mark.parametrize("edit", [rewrite, lambda run: shutil.rmtree(run.parent)])
def test_a_child_cannot_be_rewritten_or_dropped(cage, edit):
    run = in_shard(cage)
    cage("anchor", "runs")
    edit(run)
    assert verdict(cage, "runs")["status"] == "tampered"
    assert not run.exists() or status(cage, run, parent=cage.runs) == "tampered"
    refused(cage, "BAD_LEDGER", status=1)
    once(cage, "commit", path="shards/study/0", code="BAD_LEDGER")


def take_back_last_record(ledger):
    """Only appends, so that every checkpoint's root still holds."""
    line = ledger.read_bytes().splitlines()[-1]
    head = {key: json.loads(line)[key] for key in ("seq", "prev", "ts")}
    torn = {**head, "type": "torn", "sha256": reference.digest(line)}
    with ledger.open("a") as file:
        print(json.dumps(torn, separators=(",", ":")), file=file)


@pytest.mark.parametrize("last", ["seal", "crash", "start", "commitment", "child's seal"])
def test_a_torn_record_cannot_take_back_a_record_that_was_signed(cage, last):
    run = in_shard(cage) if last in ("commitment", "child's seal") else sealed(cage)
    if last == "crash":
        crashed(cage)
    if last == "start":
        Writer(cage).start()
    cage("anchor", "runs")
    in_child = last == "child's seal"
    ledger = (run.parent if in_child else cage.runs) / "LEDGER.jsonl"
    take_back_last_record(ledger)
    result = verdict(cage, cage.runs, "--anchors", ANCHORS)
    assert (ledger, len(read_records(ledger))) in places(result)
    assert status(cage, run, parent=cage.runs if run.parent != cage.runs else None) == "tampered"
    code, exit_status = ("BAD_LEDGER", 1) if in_child else ("LEDGER_INCONSISTENT", 77)
    refused(cage, code, status=exit_status)


def test_a_record_that_lacked_only_its_newline_may_be_anchored_as_a_fragment(cage):
    kept, cut = sealed(cage), sealed(cage)
    ledger = cage.runs / "LEDGER.jsonl"
    overwrite(ledger, ledger.read_bytes()[:-1])
    cage("anchor", "runs")
    assert [status(cage, run) for run in (kept, cut)] == ["anchored", "crashed"]


def test_runs_among_the_shards_that_no_commitment_covers_are_reported(cage):
    run, other = in_shard(cage), in_shard(cage, path="other/1")
    cage("anchor", "runs")
    loose = sealed(cage, cage.runs / "shards/study/1")
    result = verdict(cage, "runs", "--anchors", ANCHORS)
    assert not result["ok"] and "shards/study/1" in result["notes"][0]
    assert statuses(result) == {run.name: "anchored", other.name: "anchored", loose.name: "intact"}
    assert verdict(cage, "runs")["ok"]
    (cage.runs / "shards/loop").symlink_to(".")
    for path in ("shards/study/made-up", "other/made-up"):
        shutil.copytree(run, cage.runs / path)
        assert statuses(verdict(cage, "runs"))[path] == "unlisted"


@pytest.mark.parametrize("path", ["../out", "/tmp", "a//b", ".git", "", "a/" * 8 + "a"])
def test_a_childs_path_stays_inside_the_runs_folder(cage, path):
    once(cage, "commit", path=path, code="BAD_VALUE")
    assert not cage.runs.exists()


def export(cage, run, **members):
    once(cage, "export", run=run.name, out=cage.dir / "scene", withhold="telemetry", **members)
    return cage.dir / "scene"


@pytest.mark.parametrize("make", [sealed, in_shard])
def test_a_scene_verifies_without_the_runs_folder_and_lists_what_was_withheld(cage, make):
    run = make(cage)
    key = cage.json("anchor", "runs")["key"]
    scene = export(cage, run, anchors=cage.dir / ANCHORS)
    shutil.rmtree(cage.runs)
    assert not (scene / "telemetry").exists()
    assert {path.stat().st_mode for path in scene.rglob("*") if path.is_file()} == {0o100444}
    for flags in ((), ("--anchors", ANCHORS), ("--key", key)):
        result = verdict(cage, scene, *flags)
        assert (result["status"], result["withheld"]) == ("anchored", [LOG])
    assert f"withheld  {LOG}" in cage("verify", scene).stdout


@pytest.mark.parametrize(
    "edit",
    [
        lambda scene: overwrite(scene / "workspace/a", b"y\n"),
        lambda scene: (scene / "workspace/a").unlink(),
        lambda scene: (scene / "workspace/b").touch(),
        lambda scene: edit_lines(scene / "SHA256SUMS", lambda lines: lines[1:]),
        lambda scene: edit_lines(scene / "LEDGER.jsonl", lambda lines: lines[:-1]),
        lambda scene: replace_in(scene / "SCENE.json", b'"telemetry"', b""),
        lambda scene: overwrite(scene / "SCENE.json", b"[]"),
    ],
)
def test_an_edited_scene_fails(cage, edit):
    scene = export(cage, sealed(cage))
    assert verdict(cage, scene)["status"] == "intact"
    edit(scene)
    assert verdict(cage, scene)["status"] == "tampered"


def test_a_scene_in_the_place_of_a_runs_folder_says_what_it_leaves_out(cage):
    sealed(cage)
    old = cage.json("anchor", "runs")["ledger"]
    shutil.rmtree(cage.runs)
    run, _ = sealed(cage), sealed(cage)
    cage("anchor", "runs", "--new-ledger")
    given_up, others = verdict(cage, export(cage, run), "--anchors", ANCHORS)["notes"]
    assert old in given_up and "one of the 2 runs" in others


def test_only_a_sound_run_is_exported_and_never_over_other_files(cage):
    run, edited = sealed(cage), sealed(cage)
    overwrite(edited / "workspace/a", b"")
    export(cage, crashed(cage), code="NOT_VERIFIED")
    export(cage, edited, code="NOT_VERIFIED")
    export(cage, run, code="NOT_FOUND", anchors=cage.dir / "none")
    assert not list(cage.dir.glob("scene*"))
    once(cage, "export", run=run.name, out=run / "scene", code="USAGE")
    export(cage, run)
    export(cage, run, code="USAGE")
