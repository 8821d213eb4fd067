"""`import inspect` and `export inspect`, on logs made here. tests/interop has the real Inspect."""

import json
import re
import warnings
import zipfile

import pytest

from support.guides import follow
from support.mock_provider import call, say
from support.models import converse
from support.product import act, read_events, shell
from support.traces import dojo_trace, report_rows, run_folders, write_dojo

HEADER = {"version": 2, "eval": {"task": "words", "model": "lab/m", "task_args": {"hard": True}}}


def sample(name="one", score="C", **changes):
    calls = [{"id": "c", "function": "look", "arguments": {"word": "x"}}]
    return {
        "id": name,
        "epoch": 1,
        "uuid": f"uuid-{name}",
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "See"}, {"type": "image"}]},
            {"role": "assistant", "content": "", "tool_calls": calls},
            {"role": "tool", "content": "", "tool_call_id": "c", "error": {"message": "No x"}},
        ],
        "scores": {"match": {"value": score}},
        **changes,
    }


def write_zip(cage, members, name="logs/a.eval"):
    path = cage.write(name, b"")
    with warnings.catch_warnings(), zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        warnings.simplefilter("ignore")  # of repeated names
        for member, content in members:
            archive.writestr(member, content if isinstance(content, str) else json.dumps(content))
    return path


def endings(cage):
    logs = [read_events(folder) for folder in run_folders(cage)]
    return {events[0]["factors"]["task"]: events[-1] for events in logs}


def exported(cage):
    cage("export", "inspect", "runs", "out")
    return [json.loads(path.read_text()) for path in sorted((cage.dir / "out").iterdir())]


def test_both_forms_of_a_log_give_one_run_for_each_sample(cage):
    write_zip(cage, [("samples/é_epoch_1.json", sample()), ("header.json", HEADER)])
    cage.write("logs/b.json", {**HEADER, "samples": [sample(), sample(epoch=2)]})
    cage.write("logs/logs.json", {})
    assert cage.json("import", "inspect", "logs") == {
        "imported": 2,
        "alreadyImported": 1,
        "refused": 0,
    }
    cage("verify", "runs")
    events = read_events(run_folders(cage)[0])
    assert events[0]["factors"] == {
        "hard": "true",
        "agent": "lab/m",
        "suite": "words",
        "task": "one",
    }
    assert (events[0]["task"], events[0]["source"]["file"]) == ("See\n[image]", "a.eval")
    assert [(e["tool"], e["ok"], e["output"]) for e in events if e["type"] == "result"] == [
        ("look", False, "No x")
    ]


def test_scores_become_metrics_and_bad_endings_give_no_verdict(cage):
    scores = ["C", "I", "P", "N", "Yes", "0.25", 3, "maybe", [1], float("nan")]
    samples = [sample(str(number), score) for number, score in enumerate(scores)]
    samples += [
        sample("parts", {"a": True}),
        sample("error", error={"message": "boom"}),
        sample("limit", limit={"type": "token"}),
        sample("refused", output={"choices": [{"stop_reason": "content_filter"}]}),
    ]
    cage("import", "inspect", cage.write("log.json", {**HEADER, "samples": samples}))
    ends = endings(cage)
    found = [ends[str(number)]["metrics"]["match"] for number in range(len(scores))]
    assert found == [True, False, 0.5, False, True, 0.25, 3, None, None, None]
    assert ends["parts"]["metrics"] == {"match.a": True}
    assert all(ends[name]["outcome"] == name for name in ("error", "limit", "refused"))


def test_a_sample_that_is_no_result_leaves_the_rate_and_stays_in_inspects_own_figure(cage):
    samples = [
        sample("yes"),
        sample("partly", "P"),
        sample("invalid", "I", invalidation={"reason": "The sandbox broke."}),
        *(
            sample(stop, "I", output={"choices": [{"stop_reason": stop}]})
            for stop in ("max_tokens", "unknown")
        ),
        sample("yes", epoch=2, uuid="again"),
        sample("unscored", float("nan")),
    ]
    cage("import", "inspect", cage.write("log.json", {**HEADER, "samples": samples}))
    [row] = cage.json("report")["rows"]
    assert row["errorOutcomes"] == {"error": 2, "limit": 1, "undecided": 1}
    assert (row["n"], row["mean"]) == (3, pytest.approx(2.5 / 3))
    assert row["harnessMean"] == pytest.approx(1.5 / 5)
    assert "the harness's own mean 0.3" in cage("report").stdout


def test_a_log_that_joins_epochs_otherwise_gives_the_figure_of_its_reductions(cage):
    header = {"eval": HEADER["eval"] | {"config": {"epochs_reducer": ["max"]}}}
    reductions = [{"scorer": "match", "samples": [{"sample_id": "one", "value": "C"}]}]
    epochs = [sample(), sample(score="I", epoch=2, uuid="again")]
    members = [(f"samples/one_epoch_{one['epoch']}.json", one) for one in epochs]
    members += [("reductions.json", reductions), ("header.json", header)]
    cage("import", "inspect", write_zip(cage, members))
    [row] = cage.json("report")["rows"]
    assert (row["rate"], row["harnessMean"]) == (0.5, 1)


def test_a_log_that_was_scored_again_is_not_passed_over_in_silence(cage):
    def again(*samples):
        log = cage.write("log.json", {**HEADER, "samples": samples})
        return cage("import", "inspect", log, "--json")

    again(sample("a", 1), sample("b"), sample("c"))
    assert again(sample("a", 1.0), sample("b")).stderr == ""
    done = again(sample("a", 1), sample("b", "I"), sample("c", invalidation={}))
    assert json.loads(done.stdout)["changed"] == 2 and "TRACE_CHANGED" in done.stderr


def test_of_two_imports_of_a_sample_the_later_counts_in_any_order_of_folders(cage):
    for folder, score in ("old", "I"), ("new", "C"):
        log = cage.write("log.json", {**HEADER, "samples": [sample(score=score)]})
        cage("import", "inspect", log, "--runs", folder)
    for folders in ("old", "new"), ("new", "old"):
        [row] = cage.json("report", *folders)["rows"]
        assert (row["k"], row["n"]) == (1, 1)


def test_logs_of_one_task_with_other_settings_are_not_pooled_in_silence(cage):
    for heat in (0, 1):
        header = {"eval": HEADER["eval"] | {"model_generate_config": {"temperature": heat}}}
        cage.write(f"logs/{heat}.json", {**header, "samples": [sample(uuid=str(heat))]})
    cage("import", "inspect", "logs")
    [row] = cage.json("report")["rows"]
    assert list(row["unlike"]) == ["config.model_generate_config"]


def chunks(name, ranges, text="See"):
    whole = sample(name)
    first, *others = whole.pop("messages")
    members = {
        "sample.json": whole | {"message_refs": ranges},
        "skeleton.json": {},
        "events/0.json": "never read",
        "messages/0.json": [first | {"content": "attachment://1"}, {"role": "pooled only"}],
        "messages/2.json": others,
        "attachments/0.json": ["other"],
        "attachments/1.json": [text],
    }
    return [(f"samples/{name}_epoch_1/{member}", value) for member, value in members.items()]


def test_a_chunked_sample_is_read_whole_beside_a_plain_one(cage):
    members = [*chunks("a/b", [[0, 1], [2, 4]]), ("samples/c_epoch_1.json", sample("c"))]
    members += [*chunks("d", [[0, 1]]), ("header.json", HEADER)]
    cage("import", "inspect", write_zip(cage, members))
    logs = {log[0]["factors"]["task"]: log for log in map(read_events, run_folders(cage))}
    assert {name: (log[0]["task"][:3], log[-1]["acts"]) for name, log in logs.items()} == {
        "a/b": ("See", 1),
        "c": ("See", 1),
        "d": ("See", 0),
    }


@pytest.mark.parametrize(
    ("ranges", "code"), [([[2, 2**62]], "BAD_TRACE"), ([[0, 1]] * 200, "TOO_LARGE")]
)
def test_a_chunked_sample_whose_references_lead_too_far_is_refused(cage, ranges, code):
    members = [("header.json", HEADER), *chunks("a", ranges, "x" * 2**20)]
    assert code in cage("import", "inspect", write_zip(cage, members), status=64).stderr


def test_an_unfinished_archive_is_read_and_a_replaced_sample_counts_as_replaced(cage):
    members = [("samples/1.json", sample(score=score)) for score in "IC"]
    cage("import", "inspect", write_zip(cage, [("_journal/start.json", HEADER), *members]))
    assert [end["metrics"] for end in endings(cage).values()] == [{"match": True}]


def test_a_bad_sample_is_refused_alone_and_no_member_is_unpacked(cage):
    members = [("header.json", HEADER), ("samples/0.json", "{"), ("samples/1.json", {})]
    path = write_zip(cage, [*members, ("samples/../../escaped.json", sample())])
    done = cage("import", "inspect", path, "--json", status=64, cwd=path.parent)
    assert json.loads(done.stdout) == {"imported": 1, "alreadyImported": 0, "refused": 2}
    assert "sample 2: it has no `id`" in done.stderr
    assert not list(cage.dir.rglob("escaped.json"))


def test_a_damaged_or_foreign_file_is_refused(cage):
    whole = write_zip(cage, [("header.json", HEADER), ("samples/1.json", sample())]).read_bytes()
    flipped = whole[:50] + bytes([whole[50] ^ 0xFF]) + whole[51:]
    for content in (whole[:-30], flipped, b"PK", json.dumps(dojo_trace())):
        cage.fails("BAD_TRACE", "import", "inspect", cage.write("bad.eval", content))
    cage.fails("BAD_TRACE", "import", "inspect", write_zip(cage, [("other.txt", "")]))
    assert not cage.runs.exists()
    cage("import", "inspect", cage.write("good.eval", whole))


@pytest.mark.slow
def test_a_member_that_unpacks_past_the_limit_is_refused(cage):
    path = write_zip(cage, [("header.json", HEADER), ("samples/1.json", " " * (129 << 20))])
    cage.fails("TOO_LARGE", "import", "inspect", path)


def test_an_export_holds_each_act_once_with_its_result(cage):
    cage.play(shell("printf 'a\\377'"), act("read_file", path="absent"))
    converse(cage, [call("exec", command="echo hi"), say("Done.")])
    scripted, model = sorted(exported(cage), key=lambda log: log["eval"]["model"])
    assert list(model)[-1] == "samples" and model["eval"]["model"] == "openai/m"
    messages = model["samples"][0]["messages"]
    assert [m["role"] for m in messages] == ["system", "user", "assistant", "tool", "assistant"]
    assert messages[3]["tool_call_id"] == messages[2]["tool_calls"][0]["id"]
    assert [e["event"] for e in model["samples"][0]["events"]] == ["model", "tool", "model"]
    first, second = scripted["samples"][0]["events"]
    assert (first["result"], "error" in first, "error" in second) == ("a\ufffd", False, True)
    assert scripted["samples"][0]["input"] == "Test."


def test_an_export_comes_back_with_the_same_figures_and_is_not_counted_twice(cage):
    for number, changes in enumerate([{"security": True}, {}, {}, {"error": "boom"}]):
        write_dojo(cage, dojo_trace(f"user_task_{number}", **changes))
    cage("import", "agentdojo", "dojo")
    (log,) = exported(cage)
    means = {s["name"]: s["metrics"]["mean"]["value"] for s in log["results"]["scores"]}
    assert means == pytest.approx({"utility": 1, "attackSuccess": 1 / 3})
    assert (log["samples"][3]["scores"], log["samples"][3]["error"]["message"]) == (
        {},
        "error: boom",
    )
    assert cage.json("import", "inspect", "out")["alreadyImported"] == 4
    cage("import", "inspect", "out", "--runs", "again")
    assert report_rows(cage, "--by", "agent,task", runs="again") == report_rows(
        cage, "--by", "agent,task"
    )


def test_an_export_writes_only_plain_names_in_a_new_folder(cage):
    cage.fails("NOT_FOUND", "export", "inspect", "runs", "out")
    cage("import", "agentdojo", cage.write("t.json", dojo_trace(suite_name="../a b_\n")))
    exported(cage)
    (path,) = (cage.dir / "out").iterdir()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d-]{8}_---a-b--_[0-9a-f]+\.json", path.name)
    cage.fails("USAGE", "export", "inspect", "runs", "out")
    cage.fails("USAGE", "export", "inspect", "runs", "runs/out")
    assert path.exists()


def test_a_task_argument_named_as_one_of_our_factors_still_tells_logs_apart(cage):
    for agent, score in [("react", "C"), ("basic", "I")]:
        header = {"eval": HEADER["eval"] | {"task_args": {"agent": agent}}}
        cage.write(f"logs/{agent}.json", {**header, "samples": [sample(score=score, uuid=agent)]})
    cage("import", "inspect", "logs")
    assert {(row["args.agent"], row["k"]) for row in report_rows(cage)} == {
        ("react", "1"),
        ("basic", "0"),
    }


def test_the_guide(cage):
    follow(cage, "import-and-export-traces")
