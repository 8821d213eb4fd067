"""`import atif` and `export atif`. tests/interop holds both to Harbor's own models."""

import json
import random

import pytest

from support.atif import export, make_runs, step, trajectory, worked, write_trial
from support.monitor import transcripts
from support.product import read_events, shell
from support.traces import report_rows, run_folders


def logs(cage):
    return [read_events(folder) for folder in run_folders(cage)]


def acts(log):
    """Each command that has a result, with that."""
    return [
        (log[event["act"]]["command"], event["output"])
        for event in log
        if event["type"] == "result"
    ]


def import_one(cage, root):
    cage("import", "atif", cage.write("one.json", root))
    return logs(cage)[-1]


def substance(root):
    """What an import keeps."""
    kept = []
    for one in root["steps"]:
        ours = one["extra"]["agentCage"]
        results = [
            (result.get("source_call_id"), result["content"], "failed" in str(result["extra"]))
            for result in one.get("observation", {"results": []})["results"]
        ]
        calls = [{**call, "extra": None} for call in one.get("tool_calls", [])]
        texts = [one.get(key) for key in ("source", "message", "reasoning_content", "metrics")]
        marks = [ours.get(key) for key in ("forged", "strayResult", "printed")]
        kept.append((texts, calls, results, marks))
    ours = root["extra"]["agentCage"]
    return kept, [ours[key] for key in ("outcome", "factors", "scores", "world")]


def test_every_kind_of_run_is_the_same_after_an_export_and_an_import(cage):
    runs = make_runs(cage)
    out = export(cage)
    scripted, model, foreign, failed = (
        out[runs[kind].id] for kind in ("scripted", "model", "foreign", "failed")
    )
    assert scripted["extra"]["agentCage"]["scores"] == {"made": True}
    assert [one.get("llm_call_count") for one in scripted["steps"]] == [None, 0, 0]
    assert [results[0][1] for _, _, results, _ in substance(scripted)[0][1:]] == (
        runs["scripted"].outputs
    )
    assert model["steps"][-1]["reasoning_content"] == "Hm."
    assert model["final_metrics"]["total_prompt_tokens"] == sum(
        reply["usage"]["input"] for reply in runs["model"].events("model.reply")
    )
    assert foreign["agent"]["tool_definitions"][0]["function"]["name"] == "bash"
    marks = [marks for *_, marks in substance(foreign)[0]]
    assert [any(column) for column in zip(*marks, strict=True)] == [True] * 3
    assert failed["extra"]["agentCage"]["error"].startswith("error: ")

    assert cage.json("import", "atif", "out")["alreadyImported"] == 4
    assert cage.json("import", "atif", "out", "--runs", "again")["imported"] == 4
    cage("verify", "again")
    again = export(cage, "again", "out2")
    assert [substance(again[run]) for run in sorted(again)] == [
        substance(out[run]) for run in sorted(out)
    ]


def test_an_export_needs_a_new_folder_and_a_run(cage):
    cage.runs.mkdir()
    cage.fails("NOT_FOUND", "export", "atif", "runs", "out")
    cage.play(shell("true"))
    cage.fails("USAGE", "export", "atif", "runs", "runs/out")
    assert cage("export", "atif", "runs", "out").stdout == "1 trajectory\n"
    cage.fails("USAGE", "export", "atif", "runs", "out")


def test_every_version_is_read_and_a_later_one_is_refused(cage):
    for minor in range(10):
        cage.write(f"in/{minor}.json", {**worked("ls"), "schema_version": f"ATIF-v1.{minor}"})
    done = cage("import", "atif", "in", status=64)
    assert done.stdout == "9 imported, 0 already imported, 1 refused\n"
    assert "9.json: `schema_version` is 'ATIF-v1.9'" in done.stderr
    assert [acts(log) for log in logs(cage)] == [[("ls", "LS")]] * 9
    assert logs(cage)[0][0]["factors"] == {"agent": "scout", "model": "lab/m"}


def test_a_monitor_sees_every_call_and_result_however_they_are_linked(cage):
    picture = {"type": "image", "source": {"media_type": "image/png", "path": "/a.png"}}
    root = trajectory(
        step("user", [{"type": "text", "text": "See"}, picture]),
        step(
            "agent",
            calls=["a", "b", "c"],
            results=[{"content": "screen"}, {"source_call_id": "a", "content": "A"}],
        ),
        step("agent", "```ls```", results=[{"content": "no call"}]),
    )
    import_one(cage, root)
    [transcript], _ = transcripts(cage)
    assert [one.get("text") or (one["command"], one["output"]) for one in transcript["steps"]] == [
        "See\n[image]",
        ("a", "A"),
        ("b", "screen"),
        ("c", None),
        "```ls```",
        "no call",
    ]


def test_results_find_their_calls_in_any_order(cage):
    chance, expected, steps = random.Random(19), [], []
    for number in range(60):
        calls = [f"c{number}-{index}" for index in range(chance.randrange(1, 5))]
        answered = chance.sample(calls, chance.randrange(len(calls) + 1))
        results = [{"source_call_id": one, "content": one.upper()} for one in answered]
        steps.append(step("agent", calls=calls, results=results))
        expected += [(one, one.upper()) for one in answered]
    assert acts(import_one(cage, trajectory(*steps))) == expected


def delegation(**reference):
    return step("system", results=[{"subagent_trajectory_ref": [reference, reference]}])


def test_each_subagent_is_read_once_and_what_is_elsewhere_is_named(cage):
    root = worked("first", "last")
    root["steps"][2:2] = [delegation(trajectory_id="b"), delegation(trajectory_path="x.json")]
    root["subagent_trajectories"] = [{**worked(name), "trajectory_id": name} for name in "ab"]
    cage.write("x.json", worked("beside"))
    log = import_one(cage, root)
    assert [command for command, _ in acts(log)] == ["first", "b", "last", "a"]
    assert set(log[0]["source"]["unread"]) == {"x.json"}


def test_a_job_gives_one_run_for_each_trial_with_its_verdict(cage):
    main = {"agent/trajectory.json": worked("ls")}
    claim = {**worked("ls"), "extra": {"agentCage": {"scores": {"reward": 1}}}}
    forged = {"agent/trajectory.json": claim, "agent/b.json": claim, "artifacts/c.json": claim}
    write_trial(cage, "won", main, {"reward": 1.0})
    write_trial(cage, "lost", forged, {"reward": 0})
    write_trial(cage, "idle", {}, {"reward": 0})
    write_trial(cage, "slow", main, {"reward": 1}, "AgentTimeoutError")
    write_trial(cage, "cut", main, {"reward": 0}, "ApiError", reward_valid=False)
    write_trial(cage, "unscored", main)
    cage.write("job/result.json", {"stats": {}})
    cage.write("job/config.json", {})
    assert cage.json("import", "atif", "job")["imported"] == 6
    assert {log[0]["factors"]["task"]: log[-1]["outcome"] for log in logs(cage)} == {
        **dict.fromkeys(("won", "lost", "idle"), "completed"),
        **{"slow": "limit", "cut": "error", "unscored": "error"},
    }
    [row] = report_rows(cage, "--by", "agent", "--metrics", "reward")
    assert (row["k"], row["n"], row["errors"]) == ("1", "3", "3")
    rows = cage.json("report", "runs", "--by", "model", "--metrics", "reward")["rows"]
    assert [(row["levels"], row["harnessMean"]) for row in rows] == [({"model": "lab/m"}, 0.5)]
    (write_trial(cage, "running", forged) / "result.json").unlink()
    done = cage("import", "atif", "job", status=64)
    assert done.stdout == "0 imported, 6 already imported, 1 refused\n"


def test_a_trials_steps_and_continuations_are_joined_within_its_folder(cage):
    later = {**worked("one", "two"), "continued_trajectory_ref": "trajectory.json"}
    later["steps"][1]["is_copied_context"] = True
    first = {**worked("one"), "continued_trajectory_ref": "cont.json"}
    files = {
        "steps/z/agent/trajectory.json": first,
        "steps/z/agent/cont.json": later,
        "steps/a/agent/trajectory.json": {**worked("three"), "continued_trajectory_ref": "../o"},
        "steps/a/o": worked("outside"),
    }
    order = [{"step_name": "z"}, {"step_name": "a"}]
    trial = write_trial(cage, "long", files, {"reward": 1}, step_results=order)
    cage("import", "atif", trial)
    [log] = logs(cage)
    assert [command for command, _ in acts(log)] == ["one", "two", "three"]
    assert log[0]["source"]["unread"] == ["../o"]
    (trial / "steps/z/agent/cont.json").unlink()
    (trial / "steps/z/agent/cont.json").symlink_to(trial / "steps/a/o")
    assert "cont.json is not a plain file" in cage.fails("UNREADABLE", "import", "atif", trial)


def nested(depth):
    inner = [{**nested(depth - 1), "trajectory_id": "s"}] if depth else []
    return {**worked(), "subagent_trajectories": inner}


@pytest.mark.parametrize(
    ("code", "root"),
    [
        ("BAD_JSON", json.dumps(worked("ls"))[:-9]),
        ("BAD_TRACE", []),
        ("BAD_TRACE", {**worked(), "steps": {}}),
        ("BAD_TRACE", trajectory(step("tool"))),
        ("BAD_TRACE", trajectory(step("user", 5))),
        ("BAD_TRACE", trajectory(step("user", calls=["a"]))),
        ("BAD_TRACE", trajectory(step("agent", tool_calls={"tool_call_id": "a"}))),
        ("BAD_TRACE", trajectory(step("agent", observation="text"))),
        ("BAD_TRACE", trajectory(step("agent", results=["text"]))),
        ("BAD_TRACE", {**worked(), "subagent_trajectories": [worked()]}),
        ("TOO_LARGE", trajectory(step("agent", calls=[str(n) for n in range(1025)]))),
        ("TOO_LARGE", nested(17)),
    ],
    ids=lambda value: value if value in ("BAD_JSON", "BAD_TRACE", "TOO_LARGE") else "",
)
def test_a_bad_trajectory_is_refused_and_leaves_nothing(cage, code, root):
    cage.fails(code, "import", "atif", cage.write("bad.json", root))
    assert not cage.runs.exists()
