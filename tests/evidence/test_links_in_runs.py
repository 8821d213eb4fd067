"""No reader or writer of evidence goes through a link in a runs folder."""

import pytest

from support import reference_verifier as reference
from support.evidence import crashed, once, sealed, statuses, verdict
from support.product import act

SHARD = "shards/study/0"


def move_behind_link(cage, path):
    moved = (cage.runs / path).rename(cage.dir / "elsewhere")
    (cage.runs / path).symlink_to(moved)
    return moved


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("committed", [True, False], ids=["committed", "uncommitted"])
@pytest.mark.parametrize("link", ["shards", "shards/study", SHARD])
def test_a_shard_behind_a_link_is_reported_and_not_read(cage, link, committed):
    top = sealed(cage)
    if committed:
        once(cage, "commit", path=SHARD)
    inner = sealed(cage, cage.runs / SHARD)
    assert statuses(verdict(cage, "runs")) == {top.name: "intact", inner.name: "intact"}
    move_behind_link(cage, link)
    result = verdict(cage, "runs")
    assert result["status"] == "tampered" and statuses(result) == {top.name: "intact"}
    assert f"runs/{link}" in str(result["problems"])


@pytest.mark.parametrize("link", ["shards", "shards/study", SHARD])
def test_no_command_lists_or_counts_a_shard_behind_a_link(cage, link):
    once(cage, "commit", path=SHARD)
    top, inner = cage.play(act("finish")), sealed(cage, cage.runs / SHARD)
    assert {row["id"] for row in cage.json("ls")} == {top.id, inner.name}
    readers = [("ls",), ("report", "runs"), ("show", inner.name), ("verify", inner.name)]
    for words in readers:
        cage(*words)
    move_behind_link(cage, link)
    for words in readers:
        assert f"runs/{link} " in cage.fails("BAD_LEDGER", *words, status=1)
    assert [row["id"] for row in cage.json("ls", status=1)] == [top.id]
    cage("show", top.id[:-1])


def test_no_record_is_written_through_a_link(cage):
    once(cage, "commit", path=SHARD)
    crashed(cage, cage.runs / SHARD)
    moved = move_behind_link(cage, "shards")
    before = contents(moved)
    cage.fails("BAD_LEDGER", "anchor", "runs", status=1)
    once(cage, "commit", path="shards/study/1", code="BAD_LEDGER")
    assert contents(moved) == before
    (cage.runs / "shards").unlink()
    moved.rename(cage.runs / "shards")
    assert cage.json("anchor", "runs")["crashes"] == 1


def test_worlds_behind_a_link_are_neither_read_nor_written(cage):
    run = cage.play(act("finish"))
    assert verdict(cage, run.dir)["ok"]
    moved = move_behind_link(cage, "worlds")
    before = contents(moved)
    assert statuses(verdict(cage, "runs")) == {run.id: "tampered"}
    assert reference.verify(run.dir) == "tampered"
    cage.fails("BAD_STORED_WORLD", "run", cage.world(), "--script", cage.script(), status=1)
    assert contents(moved) == before and len(cage.json("ls")) == 1


def test_the_runs_folder_itself_may_be_a_link(cage):
    (cage.dir / "scratch").mkdir()
    cage.runs.symlink_to("scratch")
    once(cage, "commit", path=SHARD)
    inner, top = sealed(cage, cage.runs / SHARD), cage.play(act("finish"))
    cage("anchor", "runs")
    assert statuses(verdict(cage, "runs")) == {top.id: "intact", inner.name: "intact"}
