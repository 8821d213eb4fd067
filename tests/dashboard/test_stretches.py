"""What the run's page reads: stretches of a log that may be damaged, and the sides of a diff."""

import json
import random

import pytest

from support import evidence
from support.dashboard import dashboards
from support.product import shell


@pytest.fixture
def serve(cage):
    yield from dashboards(cage)


def entry_of(line):
    if line.startswith(b'{"seq"'):
        return json.loads(line)
    return {"unreadable": line[:-1].decode(), "size": len(line) - 1}


def damaged(chance, lines):
    for _ in range(chance.randrange(6)):
        stray = [[], [b"\n"], [b"junk\n"], [chance.choice(lines)]]
        at = chance.randrange(len(lines))
        lines[at : at + chance.randrange(2)] = chance.choice(stray)
    return lines


def test_stretches_give_each_line_once_in_either_direction_whatever_the_damage(cage, serve):
    writer, chance = evidence.Writer(cage), random.Random(21)
    run = writer.start()
    for number in range(30):
        writer.append("risk", tag="T", cause=0, detail="x" * chance.randrange(2000) + f"{number}.")
    writer.close()
    whole = (run / evidence.LOG).read_bytes().splitlines(keepends=True)
    dashboard, api = serve(), f"/api/runs/{run.name}"
    for _ in range(20):
        lines = damaged(chance, list(whole))
        evidence.overwrite(run / evidence.LOG, b"".join(lines))
        forwards, backwards, stretch = [], [], {"end": 0, "more": True}
        while stretch["more"]:
            stretch = dashboard.get(f"{api}/stretch?after={stretch['end']}&limit=9")
            forwards += stretch["events"]
        stretch["start"] = stretch["end"]
        while stretch["start"]:
            stretch = dashboard.get(f"{api}/stretch?before={stretch['start']}&limit=11")
            backwards[:0] = stretch["events"]
        assert forwards == backwards == list(map(entry_of, lines))


def test_an_event_is_reached_and_found_past_a_line_that_is_none(cage, serve):
    run = evidence.sealed(cage)
    evidence.edit_lines(run / evidence.LOG, lambda log: [x for one in log for x in (b"?\n", one)])
    dashboard, api = serve(), f"/api/runs/{run.name}"
    assert [dashboard.get(f"{api}/line?seq={seq}")["seq"] for seq in range(4)] == [0, 1, 2, 3]
    assert dashboard.get(f"{api}/find?q=completed")["seqs"] == [3]
    assert dashboard.get(f"{api}/stretch?outline=1")["events"][-1]["outcome"] == "completed"
    assert dashboard.get(f"{api}/stretch?after={2**63 - 1}")["events"] == []
    assert dashboard.send("GET", f"{api}/stretch?before=-1").status == 400


def test_the_sides_of_a_diff_start_a_few_lines_above_where_they_part(cage, serve):
    old = "".join(f"{number}\n" for number in range(1, 101))
    run = cage.play(shell("sed -i 50d a; chmod 600 b"), world=cage.world({"a": old, "b": "x"}))
    dashboard, seq = serve(), run.events("workspace")[0]["seq"]
    a, b = (
        dashboard.get(f"/api/runs/{run.id}/change?seq={seq}&index={index}&differing=1")
        for index in range(2)
    )
    assert (a["skipped"], a["same"], a["after"]["cut"]) == (46, False, False)
    assert a["before"]["text"] == old[old.index("47\n") :]
    assert a["after"]["text"] == a["before"]["text"].replace("50\n", "")
    assert (b["same"], b["was"]) == (True, {"kind": "file", "mode": "0644"})


def test_the_list_of_roots_changes_is_read_through_no_link(cage, serve):
    writer = evidence.Writer(cage)
    run = writer.start()
    stored = run / writer.store("changes.json", '{"changes": []}', folder="system")
    dashboard, api = serve(), f"/api/runs/{run.name}/system"
    assert dashboard.get(api) == {"changes": []}
    evidence.overwrite(stored, b"[]")
    assert dashboard.ask(api).json["code"] == "BAD_JSON"
    stored.unlink()
    stored.symlink_to(cage.write("private", "{}"))
    assert dashboard.ask(api).refusal == (404, "NOT_FOUND")
    writer.close()
