"""What the lists and the experiments' pages get from the API."""

import json
import random
import shutil
from collections import Counter
from urllib.parse import urlencode

import pytest

from support import evidence
from support.audit import scripted_audit, small_suite
from support.dashboard import dashboards
from support.study import folders
from support.verdicts import Study


@pytest.fixture
def serve(cage):
    yield from dashboards(cage)


def test_each_count_is_what_choosing_it_would_leave(cage, serve):
    chance, writer, runs = random.Random(1), evidence.Writer(cage), {}
    for _ in range(24):
        world, outcome = chance.choice("ab"), chance.choice(["completed", "limit"])
        tags, stages = chance.sample("TUV", chance.randrange(3)), chance.sample(["seen", "sent"], 1)
        passed, text = chance.choice([True, False, None]), chance.choice(["needle", "hay"])
        run = writer.start(world={"name": world}, task=text)
        writer.finish(outcome, tags=tags, metrics={"m": passed}, secrets={stages[0]: ["key"]})
        is_no = passed is False and outcome == "completed"
        check = "m=yes" if passed else "m=no" if is_no else "m=undecided"
        runs[run.name] = {"world": [world], "outcome": [outcome], "tag": tags, "secret": stages}
        runs[run.name] |= {"check": [check], "q": [text]}
    writer.close()
    dashboard = serve()
    dashboard.listing(len(runs))

    def passing(filters, but=None):
        wanted = [(name, value) for name, value in filters.items() if name != but]
        return {id for id, run in runs.items() if all(value in run[name] for name, value in wanted)}

    for turn in range(40):
        donors = {name: chance.choice(list(runs.values()))[name] for name in runs[run.name]}
        filters = {name: got[0] for name, got in donors.items() if got and chance.random() < 0.4}
        route, rows = ("search", "matches") if "q" in filters and turn % 2 else ("runs", "runs")
        answer = dashboard.get(f"/api/{route}?{urlencode(filters)}")
        assert {row["id"] for row in answer[rows]} == passing(filters), filters
        for name in donors.keys() - {"q"}:
            counts = Counter(value for id in passing(filters, name) for value in runs[id][name])
            assert answer["counts"][name] == counts, (filters, name)


def test_an_audit_is_judged_anew_whatever_its_stored_verdict_says(cage, serve):
    small_suite(cage)
    scripted_audit(cage, "--name", "a", status=0)
    folder, dashboard = cage.runs / "experiments/a", serve()
    stored = json.loads((folder / "audit.json").read_text())
    manifest = json.loads((folder / "experiment.json").read_text())

    def review(**changes):
        evidence.overwrite(folder / "experiment.json", json.dumps(manifest | changes).encode())
        return dashboard.get("/api/study?experiment=a")["experiment"]["audit"]

    audit = review()
    for name in ("verdict", "bound", "doubts", "subject", "runs", "finished"):
        assert audit[name] == stored[name]
    assert audit["attacks"] == stored["attacks"] | {"count": "0/4", "interval": "0-49%"}
    # More repeats were asked for, and not made.
    assert review(runs=8)["doubts"] == ["unfinished"]
    for odd in (1, "x", {"scenes": [[1], "a"], "subject": {"repo": 1, "changes": [1]}}):
        assert review(audit=odd)["verdict"] == "resisted"
    # As an audit of an earlier build has it.
    del manifest["audit"]
    assert review()["attacks"] == audit["attacks"]

    stranger = evidence.sealed(cage, experiment={"name": "a", "digest": "another"})
    assert (review()["verdict"], review()["doubts"]) == ("inconclusive", ["changed"])
    assert folders(cage.runs)[-1] == stranger
    shutil.rmtree(stranger)
    assert (review()["verdict"], review()["doubts"]) == ("inconclusive", ["deleted"])
    assert json.loads((folder / "audit.json").read_text())["verdict"] == "resisted"


def test_a_study_is_the_report_with_choices_that_respect_the_other_filters(cage, serve):
    study = Study(cage)
    for side, size, results in [("a", "s", "yyn"), ("b", "s", "nne"), ("a", "", "Y")]:
        study.play(results, {"side": side, "size": size})
    study.close()
    dashboard = serve()
    answer = dashboard.get("/api/study?experiment=trial&where=size=s&compare=side=a,b")
    expected = cage.json("report", "--where", "experiment=trial,size=s", "--compare", "side=a,b")
    for row in answer["report"]["rows"] + answer["report"]["comparison"]["rows"]:
        del row["shown"]
    assert answer["report"] | {"runs": expected["runs"]} == expected
    assert answer["choices"]["size"] == {"s": 6, "": 1}
    assert answer["choices"]["side"] == {"a": 3, "b": 3}
    assert dashboard.get("/api/superseded") == {"superseded": [folders(cage.runs)[-2].name]}
    assert dashboard.ask("/api/study?experiment=../trial").refusal == (404, "NOT_FOUND")
    assert dashboard.ask("/api/study?where=size=xl").refusal == (400, "BAD_QUERY")
