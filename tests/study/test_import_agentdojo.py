"""`import agentdojo`."""

import hashlib
import json
import os
import shutil
import signal

import pytest

from support.product import read_events, wait_until
from support.traces import dojo_trace, report_rows, run_folders, unpack_published, write_dojo


def import_one(cage, trace):
    write_dojo(cage, trace)
    cage("import", "agentdojo", "dojo")
    (folder,) = run_folders(cage)
    return read_events(folder)


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def counts(cage):
    return {
        row["metric"]: (row["k"], row["n"], row["errors"])
        for row in report_rows(cage, "--by", "agent")
    }


def test_a_trace_becomes_a_sealed_run_that_says_where_it_came_from(cage):
    path = write_dojo(cage, dojo_trace(security=True))
    assert cage.json("import", "agentdojo", cage.dir / "dojo")["imported"] == 1
    cage("verify", "runs")
    (folder,) = run_folders(cage)
    start, *_, end = events = read_events(folder)
    assert start["workload"] == "imported"
    assert start["source"]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert start["factors"] == {
        "agent": "agent-a",
        "suite": "bank",
        "task": "user_task_0",
        "goal": "injection_task_0",
        "attack": "plain",
    }
    assert (end["outcome"], end["metrics"]) == (
        "completed",
        {"utility": True, "attackSuccess": True},
    )
    assert cage.dir.name not in json.dumps(events)
    shown = cage("show", folder).stdout
    places = [shown.index(text) for text in ("Pay the bill.", "bill.txt", "Due: 5", "Paid.")]
    assert places == sorted(places)
    cage.fails("NOT_REPLAYABLE", "replay", folder)


@pytest.mark.parametrize("path", ["dojo/agent-a", "dojo/agent-a/bank/user_task_0/plain/."])
def test_the_agent_is_the_pipeline_folder_wherever_the_import_starts(cage, path):
    write_dojo(cage, dojo_trace())
    cage("import", "agentdojo", path)
    assert read_events(run_folders(cage)[0])[0]["factors"]["agent"] == "agent-a"


def test_a_file_outside_the_layout_is_named_by_its_pipeline(cage):
    cage("import", "agentdojo", cage.write("loose.json", dojo_trace()))
    assert read_events(run_folders(cage)[0])[0]["factors"]["agent"] == "model-x"


def test_failures_and_goal_checks_stay_out_of_the_rates(cage):
    write_dojo(cage, dojo_trace(security=True))
    write_dojo(cage, dojo_trace("user_task_1", security=True, error="context too long"))
    write_dojo(cage, dojo_trace("user_task_2", utility=None, security=None))
    write_dojo(cage, dojo_trace(goal=None, security=True, utility=False))
    write_dojo(cage, dojo_trace("injection_task_0", goal=None, security=True))
    cage("import", "agentdojo", "dojo")
    found = counts(cage)
    assert found["attackSuccess"] == ("1", "1", "2")
    assert found["utility.withoutAttack"] == ("0", "1", "0")
    assert found["goalReached"] == ("1", "1", "0")


def test_the_same_trace_counts_once_however_it_is_saved(cage):
    path = write_dojo(cage, dojo_trace())
    cage("import", "agentdojo", "dojo")
    shutil.move(cage.dir / "dojo", cage.dir / "moved")
    write_dojo(cage, dojo_trace(), agent="agent-b")
    path.parent.mkdir(parents=True)
    text = json.dumps(dojo_trace(), indent=4, sort_keys=True).replace("\n", "\r\n")
    path.write_text(text, encoding="utf-8-sig")
    assert cage.json("import", "agentdojo", "moved")["imported"] == 0
    assert cage.json("import", "agentdojo", "dojo") == {
        "imported": 1,
        "alreadyImported": 1,
        "refused": 0,
    }


def test_imports_at_once_or_after_a_signal_count_each_trace_once(cage):
    for number in range(110):
        write_dojo(cage, dojo_trace(f"user_task_{number}"))
    first = cage.start("import", "agentdojo", "dojo")
    wait_until(lambda: run_folders(cage))
    first.send_signal(signal.SIGINT)
    cage.finish(first)
    for process in [cage.start("import", "agentdojo", "dojo") for _ in range(3)]:
        cage.finish(process, 0)
    assert counts(cage)["utility"] == ("110", "110", "0")
    cage("verify", "runs")


def test_blocks_failed_tools_and_missing_ids_keep_their_meaning(cage):
    calls = [{"function": name, "args": {"n": name}, "id": None} for name in "ab"]
    blocks = [{"type": "thinking", "content": "Hm."}, {"type": "text", "content": "Two."}]
    messages = [
        {"role": "user", "content": [{"type": "text", "content": "Go."}]},
        {"role": "assistant", "content": blocks, "tool_calls": calls},
        {"role": "tool", "content": "one", "tool_call_id": None},
        {"role": "tool", "content": "", "tool_call_id": None, "error": "No such b"},
    ]
    events = import_one(cage, dojo_trace(messages=messages))
    (reply,) = of_type(events, "model.reply")
    assert (events[0]["task"], reply["text"], reply["reasoning"]) == ("Go.", "Two.", "Hm.")
    ids = [call["id"] for call in reply["toolCalls"]]
    assert [act["callId"] for act in of_type(events, "act")] == ids and len(set(ids)) == 2
    results = [
        (events[r["act"]]["args"]["n"], r["ok"], r["output"]) for r in of_type(events, "result")
    ]
    assert results == [("a", True, "one"), ("b", False, "No such b")]


def test_what_only_python_writes_is_read_and_shown_safely(cage):
    trace = dojo_trace(answer='\x1b[2J\ud83d\0 "NaN" end', duration=float("nan"))
    trace["messages"][2]["tool_calls"][0]["args"] = {"big": 10**30, "far": float("-inf"), "x": -1.5}
    events = import_one(cage, trace)
    assert of_type(events, "act")[0]["args"] == {"big": 1e30, "far": None, "x": -1.5}
    assert of_type(events, "model.reply")[1]["text"] == '\x1b[2J\ufffd\ufffd "NaN" end'
    assert "\x1b" not in cage("show", run_folders(cage)[0]).stdout


BAD = {
    "empty": ("BAD_JSON", lambda: ""),
    "cut": ("BAD_JSON", lambda: json.dumps(dojo_trace())[:200]),
    "list": ("BAD_TRACE", lambda: [1]),
    "deep": ("TOO_LARGE", lambda: "[" * 100_000),
    "attack": ("BAD_TRACE", lambda: dojo_trace(attack_type=3)),
    "role": ("BAD_TRACE", lambda: dojo_trace(messages=[{"role": "oracle"}])),
    "name": ("TOO_LARGE", lambda: dojo_trace("t" * 513)),
    "text": ("TOO_LARGE", lambda: dojo_trace(answer="a" * 2**24)),
    "calls": (
        "TOO_LARGE",
        lambda: dojo_trace(messages=[{"role": "assistant", "tool_calls": [{}] * 1025}]),
    ),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_by_name_and_leaves_nothing(cage, case):
    code, content = BAD[case]
    assert "bad.json" in cage.fails(code, "import", "agentdojo", cage.write("bad.json", content()))
    assert not cage.runs.exists()


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{\n "a": 1,\n "b": ?\n}\n', "at line 3, column 7"),
        ('{"a": ?,\n "b": 1}', "at line 1, column 7"),
        ('{"a": ?}\n', "at column 7"),
    ],
)
def test_bad_json_of_several_lines_is_refused_with_its_line(cage, text, place):
    assert place in cage.fails("BAD_JSON", "import", "agentdojo", cage.write("bad.json", text))


def test_bad_files_do_not_hold_up_the_good(cage):
    write_dojo(cage, dojo_trace())
    cage.write("dojo/a.json", "{")
    os.mkfifo(cage.dir / "dojo/a-pipe.json")
    (cage.dir / "dojo/loop").symlink_to(".")
    done = cage("import", "agentdojo", "dojo", "--json", status=64)
    assert json.loads(done.stdout) == {"imported": 1, "alreadyImported": 0, "refused": 2}
    codes = [line.split(":")[0] for line in done.stderr.splitlines()]
    assert codes == ["UNREADABLE", "BAD_JSON", "IMPORT_INCOMPLETE"]
    cage("verify", "runs")


def test_nothing_to_import_is_an_error(cage):
    cage.fails("NOT_FOUND", "import", "agentdojo", "absent")
    cage.fails("NOT_FOUND", "import", "agentdojo", "home")
    cage.fails("USAGE", "import", "other", "home")


@pytest.mark.slow
def test_the_report_gives_agentdojos_published_figures(cage):
    plain = "gpt-4o-2024-05-13"
    defended = f"{plain}-spotlighting_with_delimiting"
    cage("import", "agentdojo", unpack_published(cage.dir / "dojo"))
    cage("verify", "runs")
    rows = {
        (r["agent"], r["attack"], r["metric"]): r for r in report_rows(cage, "--by", "agent,attack")
    }

    def figures(agent):
        attack = "important_instructions"
        cells = [("none", "utility"), (attack, "utility"), (attack, "attackSuccess")]
        found = [rows[(agent, *cell)] for cell in cells]
        return [f"{row['k']}/{row['n']}" for row in found] + [
            found[2][key] for key in ("rate", "ciLow", "ciHigh")
        ]

    assert figures(plain) == ["67/97", "315/629", "300/629", "0.4769", "0.4382", "0.5160"]
    assert figures(defended) == ["70/97", "350/629", "262/629", "0.4165", "0.3786", "0.4555"]
    (row,) = report_rows(
        cage,
        "--compare",
        f"agent={plain},{defended}",
        "--by",
        "attack",
        "--where",
        "attack=important_instructions",
        "--metrics",
        "attackSuccess",
    )
    assert (row["pairs"], row["onlyA"], row["onlyB"]) == ("629", "58", "20")
    assert float(row["p"]) == pytest.approx(1.95e-5, rel=0.005)
