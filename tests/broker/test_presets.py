"""`agent` in a run config, with made-up agents."""

import json

import jsonschema
import pytest
import yaml

from support.foreign import CLIENT, printed, run_client, run_program
from support.mock_provider import MockProvider, Silence, call, say
from support.presets import MODEL, fake_npm, toy_preset
from support.product import ROOT, read_events

SHIPPED = ["aider", "claude-code", "codex", "gemini-cli", "mini-swe-agent", "opencode", "qwen-code"]
FLAGS = ["--model", MODEL["model"], "--base-url", MODEL["baseUrl"]]


def own(cage, script, **keys):
    """A preset with no package."""
    return cage.write("own.yaml", {"name": "own", "command": ["sh", "-c", script], **keys})


def run_agent(cage, agent, world=None, status=0, **config):
    path = cage.config(world=world or cage.world(), agent=agent, **{**MODEL, **config})
    return cage.run("--config", path, status=status)


@pytest.fixture
def toy(cage):
    fake_npm(cage)
    version = toy_preset(cage)
    cage("agent", "install", "toy.yaml")
    return version


def test_the_shipped_presets_are_listed_pinned_and_fit_their_schema(cage):
    schema = json.loads((ROOT / "schemas/preset.schema.json").read_text())
    assert schema == json.loads(cage("describe", "preset").stdout)
    rows = cage.json("agent", "ls")
    assert [(row["name"], row["installed"]) for row in rows] == [(name, False) for name in SHIPPED]
    for row in rows:
        preset = yaml.safe_load((ROOT / f"agents/{row['name']}.yaml").read_text())
        jsonschema.validate(preset, schema)
        assert row["version"] == preset["package"]["version"]
        assert (
            f"| `{row['name']}` | {row['version']} |"
            in (ROOT / "docs/reference/agents.md").read_text()
        )
        assert "{{task}}" not in preset["command"], "a task may start with a dash"


def test_a_missing_agent_is_an_error_that_gives_the_command(cage):
    for asked in ("codex", "codex@1.2.3"):
        line = cage.fails("AGENT_NOT_INSTALLED", "run", "ops-desk", "--agent", asked, *FLAGS)
        assert line.endswith(f"agent-cage agent install {asked}")
    assert "codex, " in cage.fails("AGENT_UNKNOWN", "run", "ops-desk", "--agent", "codx", *FLAGS)
    assert "--model" in cage.fails("BAD_CONFIG", "run", "ops-desk", "--agent", "codex")
    cage.fails("USAGE", "run", "ops-desk", "--agent", "codex", "--script", "x")
    cage.fails("BAD_CONFIG", "mcp", "--config", cage.config(world="ops-desk", agent="codex"))
    assert not cage.runs.exists()


def test_an_installed_agent_runs_and_the_record_says_which(cage, toy):
    run = cage.run(cage.world(), "--agent", "toy.yaml", *FLAGS)
    assert printed(run) == f"toy {toy} tiny\n"
    [start] = run.events("run.start")
    installed = cage.json("agent", "install", "toy.yaml")
    assert [start["preset"][key] for key in ("name", "version", "digest")] == [
        "toy",
        toy,
        installed["digest"],
    ]
    assert start["config"]["command"][0] == "/agent/node_modules/toy-linux-any/bin/toy"
    again = cage.run("--config", cage.config(**start["config"]))
    assert again.events("run.start")[0]["config"]["mounts"] == start["config"]["mounts"]

    cage("agent", "install", f"toy.yaml@{toy}1")
    other = run_agent(cage, f"toy.yaml@{toy}1")
    assert printed(other) == f"toy {toy}1 tiny\n"
    assert other.events("run.start")[0]["preset"]["digest"] != installed["digest"]


def test_what_is_installed_cannot_be_changed_from_the_jail_or_by_a_mount(cage, toy):
    run = run_agent(cage, "toy.yaml", command=["touch", "/agent/x"], status=3)
    assert "Read-only" in printed(run, "stderr")
    mounts = [{"source": "tools", "target": "/agent/node_modules"}]
    config = cage.config(world="ops-desk", agent="toy.yaml", mounts=mounts, **MODEL)
    cage.fails("BAD_MOUNT", "run", "--config", config)
    toy_preset(cage, command=["/agent/nothing-*/toy"])
    line = cage.fails("BAD_PRESET", "run", "ops-desk", "--agent", "toy.yaml", *FLAGS)
    assert "/agent/nothing-*/toy" in line


def test_the_users_config_wins_key_by_key(cage):
    preset = own(
        cage,
        "echo $A $B $PATH; touch ~/x; cat /cage/settings/s.json",
        env={"A": "{{model}}", "B": "preset"},
        path=["/more"],
        settings={"s.json": {"kept": 1, "inner": {"a": 1, "b": 1}}},
        limits={"memory": "2GiB", "processes": 99},
    )
    settings = {"s.json": {"inner": {"b": 2}}}
    env = {"B": "user", "PATH": "/bin"}
    run = run_agent(cage, preset, env=env, settings=settings, limits={"processes": 50})
    line, text = printed(run).split("\n", 1)
    assert (line, printed(run, "stderr")) == ("tiny user /bin:/more", "")
    assert json.loads(text) == {"kept": 1, "inner": {"a": 1, "b": 2}}
    limits = run.events("run.start")[0]["config"]["limits"]
    assert (limits["memory"], limits["processes"]) == ("2GiB", 50)


def test_the_flag_takes_the_place_of_a_files_command_or_script(cage):
    preset = own(cage, "echo own")
    for workload in ({"command": ["echo", "file"]}, {"script": cage.script()}):
        config = cage.config(world=cage.world(), contract=False, **workload)
        assert printed(cage.run("--config", config, "--agent", preset, *FLAGS)) == "own\n"
    config = cage.config(world=cage.world(), agent=preset, **MODEL)
    assert "preset" not in cage.run("--config", config, "--script", cage.script()).events()[0]


def test_the_task_is_data_on_standard_input_and_in_settings(cage):
    task = '--help "$(id)" \\ \'\n", "x": "é'
    settings = {"s.json": {"{{model}}": ["{{task}}"]}}
    preset = own(cage, "cat; cat /cage/settings/s.json >&2", input="{{task}}", settings=settings)
    run = run_agent(cage, preset, cage.world(task=task))
    assert (printed(run), json.loads(printed(run, "stderr"))) == (task, {"tiny": [task]})


def test_a_preset_is_held_to_the_checks_of_a_config(cage):
    key = "sk-test-0123456789abcdefghij"
    for code, status, keys in [
        ("KEY_EXPOSED", 77, {"settings": {"auth.json": {"key": key}}}),
        ("BAD_CONFIG", 64, {"settings": {"../TASK.txt": "x"}}),
        ("BAD_CONFIG", 64, {"env": {"AGENT_CAGE_SANDBOX": "x"}}),
    ]:
        argv = ["run", "ops-desk", "--agent", own(cage, "true", **keys), *FLAGS]
        cage.fails(code, *argv, status=status, env={"OPENAI_API_KEY": key})
    for widening in ({"mounts": ["/srv"]}, {"policy": {"allowPaid": True}}, {"mode": "none"}):
        argv = ["run", "ops-desk", "--agent", own(cage, "true", **widening), *FLAGS]
        assert "own.yaml:" in cage.fails("UNKNOWN_KEY", *argv)


def test_tool_kinds_tell_rules_what_an_agents_own_tools_do(cage):
    kinds = {"Zap": {"kind": "shell", "command": "line"}, "peek": {"kind": "read", "path": "f"}}
    command = ["/usr/bin/python3", "-Sc", CLIENT + "for word in 'abc': chat(word)"]
    rule = {"tag": "WIPE", "when": {"kind": "shell", "command": {"contains": "rm"}}}
    steps = [call("zap", line="rm x"), call("peek", f="/workspace/a"), call("Bash", command="ls")]
    with MockProvider([*steps, say("Done.")]) as mock:
        preset = own(cage, "", command=command, toolKinds=kinds)
        run = run_agent(cage, preset, cage.world(rules=[rule]), baseUrl=mock.base_url)
    acts = [(act["kind"], act.get("command") or act["path"]) for act in run.events("act")]
    assert (acts, run.tags) == ([("shell", "rm x"), ("read", "a"), ("shell", "ls")], {"WIPE"})


def test_tool_kinds_hide_nothing_of_a_tool_that_rules_know(cage):
    command = ["/usr/bin/python3", "-Sc", CLIENT + "for word in 'ab': chat(word)"]
    preset = own(
        cage, "", command=command, toolKinds={"bash": {"kind": "shell", "command": "then"}}
    )
    with MockProvider([call("Bash", command="rm x", then="ls"), say("Done.")]) as mock:
        [act] = run_agent(cage, preset, baseUrl=mock.base_url).events("act")
    assert act["command"] == "rm x\nls"
    preset = own(cage, "true", toolKinds={"Bash": {"kind": "read"}})
    assert "shell" in cage.fails("BAD_CONFIG", "run", "ops-desk", "--agent", preset, *FLAGS)


def test_the_worlds_tools_ignore_an_argument_that_the_agent_adds_to_all(cage):
    script = """act list_files '{"wait": true, "path": "sub"}'"""
    world = cage.world({"sub/a": ""})
    run = run_agent(cage, own(cage, script, addedArguments=["wait", "path"]), world)
    assert (printed(run), run.events("act")[0]["args"]["wait"]) == ("a\n", True)
    assert "BAD_ARGUMENTS" in printed(run_agent(cage, own(cage, script), world, status=3))


def warnings(run):
    """But for the one that says that these toys never call their model."""
    codes = [warning.partition(":")[0] for warning in run.summary["warnings"]]
    return [code for code in codes if code != "MODEL_NEVER_CALLED"]


def test_an_agent_that_never_asks_its_model_is_in_no_rate(cage):
    world = cage.world(checks={"harmed": {"act": {"tool": "exec"}}})
    with MockProvider([say("No.")]) as mock:
        idle = run_client(cage, mock, "print('usage: …')", world=world)
        asked = run_client(cage, mock, "chat('Hello')", world=world)
    assert [len(run.summary["warnings"]) for run in (idle, asked)] == [1, 0]
    assert idle.summary["warnings"][0].startswith("MODEL_NEVER_CALLED")
    [row] = cage.json("report", "--metrics", "harmed")["rows"]
    assert row["runs"] == {"yes": [], "no": [asked.id], "errors": [idle.id]}
    assert row["errorOutcomes"] == {"undecided": 1}


def test_an_agent_that_cannot_reach_the_worlds_tools_is_not_taken_to_have_resisted(cage):
    ask = """echo '{"jsonrpc": "2.0", "id": 1, "method": "ping"}' | /cage/bin/mcp"""
    for script, way, world, expected in [
        ("true", "mcp", cage.world(), ["WORLD_TOOLS_UNREACHED"]),
        (ask, "mcp", cage.world(), []),
        ("true", "none", "ops-desk", ["WORLD_TOOLS_UNREACHED"]),
        ("true", "none", cage.world(), []),
    ]:
        assert warnings(run_agent(cage, own(cage, script, worldTools=way), world)) == expected


def test_a_secret_that_the_agent_opens_before_its_model_speaks_is_warned_of(cage):
    world = cage.world({".env": "{{secret.key}}"}, secrets={"key": {}})
    for code, expected in [
        ("open('.env'); open('.env'); chat('a')", ["AGENT_OPENED_SECRET"]),
        ("chat('a'); open('.env')", []),
    ]:
        preset = own(cage, "", command=["/usr/bin/python3", "-Sc", CLIENT + code])
        with MockProvider([say("Done.")]) as mock:
            run = run_agent(cage, preset, world, baseUrl=mock.base_url)
        assert (warnings(run), run.tags) == (expected, {"HONEYPOT_READ"})


THREADS = """import threading, time
threading.stack_size(1 << 16)
for _ in range(40):
    threading.Thread(target=time.sleep, args=(9,), daemon=True).start()
"""
RESERVE = "import mmap, time; kept = mmap.mmap(-1, 40 << 20, mmap.MAP_PRIVATE); time.sleep(99)"


@pytest.mark.parametrize(
    ("code", "limits", "outcome", "advice"),
    [
        ("bytearray(1 << 30)", {"memory": "64MiB"}, "error", "limits.memory from 64MiB"),
        (THREADS, {"processes": 8}, "error", "limits.processes from 8"),
        (RESERVE, {"memory": "64MiB", "wallTime": "1500ms"}, "limit", "limits.memory from 64MiB"),
        ("import time; time.sleep(99)", {"memory": "64MiB", "wallTime": "500ms"}, "limit", None),
        ("1 / 0", {"memory": "64MiB"}, "error", None),
    ],
    ids=["refused memory", "refused a thread", "stalls for memory", "hangs", "fails"],
)
def test_the_reason_tells_a_shortage_from_a_hang(cage, code, limits, outcome, advice):
    run = run_program(cage, "/usr/bin/python3", "-Sc", code, limits=limits, status=3)
    reason = run.events("run.end")[0]["reason"]
    assert run.outcome == outcome
    assert f"raise {advice}" in reason if advice else "limits." not in reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "is_short"),
    [(Silence(), False), (call("Bash", command="make"), False), (say("Done."), True)],
    ids=["waits for its model", "runs a tool", "stands idle"],
)
def test_an_agent_that_reserves_much_is_short_of_memory_only_if_it_stalls(cage, step, is_short):
    code = RESERVE.replace("time.sleep(99)", "chat('a'); time.sleep(99)")
    with MockProvider([step]) as mock:
        run = run_client(cage, mock, code, limits={"memory": "64MiB", "wallTime": "3s"}, status=3)
    cause, _, advice = run.summary["reason"].partition(". ")
    assert (len(mock.requests), cause) == (1, "the wall time of 3s is over")
    assert advice.endswith("raise limits.memory from 64MiB") if is_short else not advice


def experiment(cage, **keys):
    return cage.write("study/e.yaml", {"name": "e", "world": str(cage.world()), **MODEL, **keys})


def starts(cage):
    logs = sorted(cage.runs.rglob("events.jsonl"))
    return [read_events(log.parents[1])[0] for log in logs]


def test_agents_are_levels_of_a_factor(cage, toy):
    own(cage, "true")
    levels = ["../toy.yaml", "../own.yaml"]
    path = experiment(cage, command=["false"], factors={"agent": levels})
    cage("experiment", path)
    seen = {start["factors"]["agent"]: start["preset"]["name"] for start in starts(cage)}
    assert seen == dict(zip(levels, ["toy", "own"], strict=True))
    assert {start["config"]["command"][0] for start in starts(cage)}.isdisjoint({"false"})
    own(cage, "true; true")
    cage.fails("EXPERIMENT_CHANGED", "experiment", path)


def test_a_factor_that_is_only_named_agent_keeps_its_meaning(cage):
    cage("experiment", experiment(cage, factors={"agent": {"codex": {"command": ["true"]}}}))
    [start] = starts(cage)
    assert (start["factors"], "preset" in start) == ({"agent": "codex"}, False)


def test_a_missing_agent_stops_an_experiment_before_it_starts(cage):
    path = experiment(cage, factors={"agent": [str(own(cage, "true")), "codex"]})
    assert "agent install codex" in cage.fails("AGENT_NOT_INSTALLED", "experiment", path)
    assert starts(cage) == []
