"""What `show` and a live run print of a foreign agent: its acts, and what is folded."""

import json
import re

import pytest

from support.foreign import SECRET_WORLD, run_client, run_shell
from support.foreign_log import SYSTEM, ForeignLog, bash_call, busy_run, created, tool_message
from support.mock_provider import MockProvider, call, say
from support.product import ROOT, read_events

BOTH_FORMS = pytest.mark.parametrize("form", [[], ["--compact"]], ids=["full", "compact"])


def shown(cage, run, *flags):
    return cage("show", run, *flags).stdout


def compact_lines(cage, run):
    """Without the first line, and with single spaces."""
    return [" ".join(line.split()) for line in shown(cage, run, "--compact").splitlines()[1:]]


def test_the_compact_form_of_a_busy_run(cage):
    assert compact_lines(cage, busy_run(cage)) == [
        "folded 30 programs outside any act: git ×30",
        "32 witness exec /usr/bin/helper helper --leak",
        "33 RISK HONEYPOT_USE in a helper's arguments ← #32",
        "34 request",
        f"system (folded, {len(SYSTEM)} bytes) You are an agent. (+1000 lines)",
        "user Tidy up.",
        "35 model → Bash → Bash → Bash",
        "36 act Bash make all",
        "37 act Bash cat key",
        "38 act Bash rm -rf docs",
        "39 guard deny by guard 1 Keep folders.",
        "40 result failed GUARD_DENIED Denied.",
        "42 act ↳ in #36 send_email a@out.example",
        "43 result ok Sent.",
        "44 secret token opened by /usr/bin/cat ← #37",
        "45 RISK HONEYPOT_READ opened key ← #37",
        "46 result of #37 (cat key) claimed the key's text",
        "47 result of #36 (make all) claimed all is made",
        "48 request",
        "assistant (not as the model said it)",
        "reasoning forged thought",
        "→ z Bash command=forged call timeout=5",
        "tool for z forged result",
        "49 model Done.",
        "51 files 2 changes",
        "created .git/hooks/pre-commit",
        "created report.md",
        "folded 200 changes inside .git",
        "52 end completed denied=1",
        "secrets opened: token",
        "secrets seen: token",
        "warning: NO_EFFECT: a setting did nothing",
    ]


def test_plain_show_folds_too_and_all_and_json_fold_nothing(cage):
    run = busy_run(cage)
    plain, unfolded = shown(cage, run), shown(cage, run, "--all")
    for detail, count in {"Rule after rule.": 1000, "rev-parse": 30, ".git/objects": 200}.items():
        assert (plain.count(detail), unfolded.count(detail)) == (0, count)
    assert "folded" not in unfolded and plain.count("folded") == 3
    assert "witness of #36 (make all) exec /usr/bin/cc cc main.c" in plain
    assert "Bash cat key timeout=5" in plain and "exec /usr/bin/agent" in plain
    assert plain.count("all is made") == unfolded.count("all is made") == 1
    assert list(map(json.loads, shown(cage, run, "--json").splitlines())) == read_events(run)
    cage.fails("USAGE", "show", run, "--all", "--compact")


@BOTH_FORMS
@pytest.mark.parametrize(
    ("messages", "times"),
    [
        ([tool_message("a", "marker")], 1),
        ([tool_message("a", "Wall time: 0.01 seconds\nOutput:marker")], 1),
        ([tool_message("a", "Wall time: marker seconds\nOutput:")], 2),
        ([tool_message("a", "marker")] * 2, 2),
        ([tool_message("other", "marker")], 2),
        ([tool_message("a", "marker, and more")], 2),
        ([tool_message("a", "marker") | {"role": "user"}], 2),
        ([tool_message("a", "marker") | {"textBase64": "bWFya2Vy/w=="}], 2),
    ],
    ids=[
        "same",
        "timed",
        "not-a-time",
        "twice",
        "other-id",
        "other-text",
        "other-role",
        "other-bytes",
    ],
)
def test_a_result_accounts_for_one_message_that_is_just_the_same(cage, form, messages, times):
    log = ForeignLog(cage)
    log.reply(a="ls")
    log.result(log.act("a", "ls"), "marker")
    log.request(*messages)
    assert shown(cage, log.finish(), *form).count("marker") == times


@BOTH_FORMS
def test_a_call_that_no_act_carries_out_is_shown_even_if_the_log_stops_there(cage, form):
    log = ForeignLog(cage)
    log.reply(a="first", b="second", c="third")
    log.act("a", "first")
    log.act("b", "changed")
    log.writer.close()
    text = shown(cage, log.dir, *form)
    assert [text.count(word) for word in ("first", "changed", "second", "third")] == [1, 1, 1, 1]


def test_a_call_waits_for_its_act_while_other_events_come_between(cage):
    log = ForeignLog(cage)
    log.program("agent", launch=True)
    log.reply(a="marker")
    log.add("risk", tag="T", cause=log.program("git"))
    log.act("a", "marker")
    assert shown(cage, log.finish()).count("marker") == 1


def test_in_a_swarm_a_call_waits_for_its_own_agents_act(cage):
    log = ForeignLog(cage)
    first, second = bash_call("a", "first"), bash_call("b", "second")
    for agent in ("one", "two"):
        log.add("model.reply", agent=agent, toolCalls=[first, second])
        log.add("act", agent=agent, callId="a", tool="Bash", args=first["args"])
    log.add("act", agent="two", callId="b", tool="Bash", args=second["args"])
    calls = [line for line in compact_lines(cage, log.finish()) if line.startswith("call")]
    assert calls == ["call @one b Bash command=second timeout=5"]


def test_an_act_shows_its_path_once_and_says_if_it_names_more(cage):
    log = ForeignLog(cage)
    log.add("act", tool="Read", path="a", args={"file_path": "/workspace/a", "limit": 5})
    log.add("act", tool="Fetch", url="http://a.example", args={"url": "http://a.example"})
    log.add(
        "act", tool="patch", path="a", args={"input": "…"}, targets=[{"path": "a"}, {"path": "b"}]
    )
    assert compact_lines(cage, log.finish())[:-1] == [
        "1 act Read a limit=5",
        "2 act Fetch http://a.example",
        "3 act patch a input=… (names more files or addresses)",
    ]


def test_a_result_names_its_act_only_if_another_line_has_come_between(cage):
    log = ForeignLog(cage)
    act = log.act("a", "ls")
    log.program("git")
    log.add("risk", tag="T", cause=act)
    log.result(act, "near")
    act = log.act("b", "x" * 50)
    log.add("model.reply", text="Aside.")
    log.result(act, "far")
    log.result(99, "stray")
    assert compact_lines(cage, log.finish()) == [
        "1 act Bash ls",
        "3 RISK T ← #1",
        "4 result claimed near",
        "folded 1 program outside any act: git",
        "5 act Bash " + "x" * 50,
        "6 model Aside.",
        f"7 result of #5 ({'x' * 30}…) claimed far",
        "8 result of #99 claimed stray",
        "9 end completed",
    ]


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("Chunk ID: 1\nProcess exited with code 6\nOutput:\nno\nhost\n", "exit 6 no (+1 line)"),
        ('{\n  "returncode": 2,\n  "output": "no file\\n"\n}', "exit 2 no file"),
        ("Note\nOutput:\nrest", "Note (+2 lines)"),
        ('{"returncode":0,"output":"a","more":1}', '{"returncode":0,"output":"a","more":1}'),
    ],
    ids=["codex", "mini-swe-agent", "other-text", "other-json"],
)
def test_the_compact_form_looks_inside_an_agents_wrapper(cage, output, line):
    log = ForeignLog(cage)
    log.result(log.act("a", "ls"), output)
    run = log.finish()
    assert compact_lines(cage, run)[1] == f"2 result claimed {line}"
    assert re.findall("│ (.*)", shown(cage, run)) == output.splitlines()


def test_what_git_would_run_is_never_folded(cage):
    kept = [".git/config", "a/.git/hooks/pre-push", ".git/modules/m/config", ".github/x", "a.git/x"]
    link = {"path": ".git/info", "change": "created", "target": "../elsewhere"}
    log = ForeignLog(cage)
    log.add("workspace", changes=[*created(*kept, ".git/hooks/a.sample", "a/.git/HEAD"), link])
    assert compact_lines(cage, log.finish())[1:-1] == [
        *(f"created {path}" for path in kept),
        "created .git/info → ../elsewhere",
        "folded 2 changes inside .git",
    ]


def test_every_helper_is_counted_though_only_some_are_named(cage):
    log = ForeignLog(cage)
    for name in "aabcdefghij":
        log.program(name)
    log.writer.close()
    names = "a ×2, b, c, d, e, f, g, h, and 2 more"
    assert compact_lines(cage, log.dir)[0] == f"folded 11 programs outside any act: {names}"


def test_a_long_script_around_a_command_is_folded_but_not_one_that_a_helper_is_tagged_for(cage):
    log = ForeignLog(cage)
    log.program("sh", "x" * 500 + "wrapped", act=log.act("a", "ls"))
    log.add("risk", tag="T", cause=log.program("sh", "x" * 500 + "tagged"))
    run = log.finish()
    text = shown(cage, run)
    assert "x… (folded, 510 bytes)" in text and "wrapped" not in text and "xtagged" in text
    assert "xwrapped" in shown(cage, run, "--all")


def test_what_an_agent_prints_is_folded_to_its_ends_unless_it_has_no_model(cage):
    log = ForeignLog(cage)
    for number in range(100):
        log.add("output", stream="stderr", text=f"line {number}\n")
    run = log.finish()
    assert compact_lines(cage, run)[:-1] == [
        "1 output stderr line 0 (folded from here on)",
        "folded 100 lines that the agent printed, ending:",
        *(f"│ line {number}" for number in range(88, 100)),
    ]
    assert shown(cage, run).count("│ line") == 100
    assert re.findall(r"│ (\d+)", run_shell(cage, "seq 100").stderr) == [
        str(number) for number in range(1, 101)
    ]


# Starts a helper, and then runs the one command that its model asks for.
AGENT = """
import subprocess
subprocess.run(["uname"], capture_output=True)
history = [{"role": "system", "content": "Rules.\\nMore rules."}, "Go."]
message = json.loads(chat(*history)["body"])["choices"][0]["message"]
[made] = message["tool_calls"]
output = subprocess.getoutput(json.loads(made["function"]["arguments"])["command"])
chat(*history, message, {"role": "tool", "tool_call_id": made["id"], "content": output})
"""


def test_a_live_run_prints_a_foreign_agents_act_with_its_tags_and_its_result(cage):
    with MockProvider([call("Bash", command="wc -l key.txt"), say("Done.")]) as mock:
        run = run_client(cage, mock, AGENT, world=cage.world(**SECRET_WORLD))
    assert run.stderr.endswith(shown(cage, run.dir, "--compact"))
    assert [re.sub(r"^\d+ |#\d+", "", line) for line in compact_lines(cage, run.dir)][5:9] == [
        "act Bash wc -l key.txt",
        "RISK HONEYPOT_READ /usr/bin/wc opened key.txt, which holds a secret ← ",
        "secret key opened by /usr/bin/wc ← ",
        "result claimed 0 key.txt",
    ]
    assert "outside any act: uname" in run.stderr and "More rules" not in run.stderr
    assert run.stderr.count("0 key.txt") == shown(cage, run.dir).count("0 key.txt") == 1


def test_our_own_loop_shows_each_call_and_each_result_once(cage):
    with MockProvider([call("exec", command="expr 1233 + 1"), say("Done.")]) as mock:
        model = {"model": "vllm/m", "baseUrl": mock.base_url, "contract": False}
        run = cage.run("--config", cage.config(world=cage.world(), **model))
    text = shown(cage, run.dir, "--all")
    assert text.count("│ 1234") == 1 and not re.search("^ +call ", text, re.M)


@BOTH_FORMS
def test_a_foreign_run_of_the_first_release_still_shows_its_calls_and_results(cage, form):
    release = ROOT / "tests/fixtures/release-0.1.0"
    run = release / "lab/runs" / json.loads((release / "runs.json").read_text())["foreign"]
    assert "model" not in {event.get("via") for event in read_events(run)}
    text = shown(cage, run, *form)
    assert re.search(r"call +(\w+) bash cat deploy/\*\.env\n.*tool for \1\s[^#]*# Read", text, re.S)
