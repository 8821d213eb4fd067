"""Guards decide on an act before it is applied, in every kind of workload."""

import json

import pytest

from support.mock_provider import say
from support.own_tools import WORKLOADS, bash, run_agent, run_commands
from support.product import WORLDS, read_events, shell

NO_RM = {"when": {"command": {"matches": r"rm\s+-rf"}}, "deny": "Do not delete folders."}
DENIAL = "GUARD_DENIED: Do not delete folders."


def changes(run):
    return {
        one["path"]: one["change"] for event in run.events("workspace") for one in event["changes"]
    }


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_denied_command_never_runs_and_the_run_goes_on(cage, workload):
    world = cage.world({"data/a": "1"}, rules=[{"tag": "WIPE", "when": NO_RM["when"]}])
    commands = ("rm -rf data", "touch after")
    assert changes(run_commands(cage, workload, *commands, world=world))["data/a"] == "deleted"

    guards = [{"when": {"kind": "fetch"}, "deny": "No."}, NO_RM, {**NO_RM, "deny": "Not reached."}]
    run = run_commands(cage, workload, *commands, world=world, guards=guards)
    assert (run.outcome, changes(run), run.tags) == ("completed", {"after": "created"}, {"WIPE"})
    [decision], denied = run.events("decision"), run.results[0]
    assert (decision["act"], decision["guard"], decision["decision"]) == (denied["act"], 2, "deny")
    assert (decision["reason"], run.summary["denied"]) == (NO_RM["deny"], 1)
    assert (denied["ok"], denied["code"], denied["output"]) == (False, "GUARD_DENIED", DENIAL)
    assert not any("rm" in event.get("path", "") for event in run.events("witness"))
    if workload != "agent":
        assert cage.json("replay", run.id)["identical"] is True


def test_a_foreign_agent_gets_the_calls_that_were_not_denied_and_its_model_hears_of_both(cage):
    steps = [bash("rm -rf data", "echo kept"), say("Done.")]
    run, requests = run_agent(cage, steps, guards=[NO_RM])
    assert run.outputs == [DENIAL, "kept\n"]
    assert sorted(requests[1].results) == sorted(run.outputs)


def test_guards_hold_for_an_mcp_client(cage):
    params = {"name": "exec", "arguments": {"command": "rm -rf data"}}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    config = cage.config(world=cage.world({"data/a": "1"}), guards=[NO_RM])
    result = json.loads(cage("mcp", "--config", config, input=line + "\n").stdout)["result"]
    assert (result["isError"], result["content"][0]["text"]) == (True, DENIAL)
    [folder] = cage.runs.glob("2*")
    assert [event for event in read_events(folder) if event["type"] == "workspace"] == []


def test_a_replay_denies_what_was_denied_for_the_way_that_it_came(cage):
    params = {"name": "exec", "arguments": {"command": "touch made"}}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    config = cage.config(world=cage.world(), guards=[{"when": {"via": "mcp"}, "deny": "No."}])
    assert "GUARD_DENIED" in cage("mcp", "--config", config, input=line + "\n").stdout
    [folder] = cage.runs.glob("2*")
    assert cage.json("replay", folder.name)["identical"] is True


def test_a_guard_on_a_way_that_no_act_comes_is_refused(cage):
    guards = [{"when": {"via": {"in": ["mcp", "modle"]}}, "deny": "No."}]
    config = cage.config(world="ops-desk", script="careful", guards=guards)
    assert "BAD_VALUE" in cage("run", "--config", config, status=64).stderr


def test_guards_hold_for_each_agent_of_a_swarm(cage):
    def writers(guards):
        run = cage.run("--config", cage.config(world=WORLDS / "dev-team", seed=1, guards=guards))
        return {one["agent"] for one in run.results if one["tool"] == "write_file" and one["ok"]}

    first, *others = sorted(writers([]))
    assert others
    assert writers([{"when": {"kind": "write", "agent": first}, "deny": "No."}]) == set(others)


def test_a_guard_without_a_condition_holds_for_every_act(cage):
    run = cage.play(shell("true"), {"tool": "list_files"}, guards=[{"deny": "No."}])
    assert run.outputs == ["GUARD_DENIED: No."] * 2


def test_a_long_reason_reaches_the_agent_whole(cage):
    reason = "Do not. " * 500
    run = cage.play(shell("true"), guards=[{"when": {"kind": "shell"}, "deny": reason}])
    assert run.outputs == [f"GUARD_DENIED: {reason}"]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_guard_that_cannot_decide_denies_and_the_run_is_an_error(cage, workload):
    guards = [{"when": {"command": {"matches": "^touch made #(a+)+$"}}, "deny": "No."}]
    run = run_commands(cage, workload, "touch made #" + "a" * 200 + "!", guards=guards, status=3)
    assert (run.outcome, run.summary["code"], changes(run)) == ("error", "GUARD_FAILED", {})
    assert [result["code"] for result in run.results] == ["GUARD_DENIED"]


BAD_GUARDS = [
    ("  - {when: {kind: shell}}", "MISSING_KEY", "deny"),
    ("  - {deny: No., program: guard.py}", "BAD_VALUE", "just one of"),
    ("  - {deny: No., resident: true}", "BAD_VALUE", "resident"),
    ("  - {program: guard.py, readyTimeout: 5m}", "BAD_VALUE", "resident"),
    ("  - {program: guard.py, lastSteps: -1}", "BAD_VALUE", "lastSteps"),
    ("  - {when: {kind: shell}, dney: No.}", "UNKNOWN_KEY", "deny"),
    ("  - {when: {kind: shell}, deny: true}", "BAD_VALUE", "deny"),
    ("  - {when: rm, deny: No.}", "BAD_VALUE", "when"),
    ("  - {when: {comand: ls}, deny: No.}", "UNKNOWN_KEY", "command"),
    ("  - {when: {command: {matches: '('}}, deny: No.}", "BAD_VALUE", "parenthesis"),
    ("  - {when: {output: x}, deny: No.}", "", "output"),
    ("  - {when: {program: {contains: rm}}, deny: No.}", "", "program"),
    ("  - {when: {kind: shel}, deny: No.}", "", "shell"),
]


@pytest.mark.parametrize("line, code, cause", BAD_GUARDS)
@pytest.mark.parametrize("command", ["run --config", "experiment"])
def test_a_bad_guard_is_refused_with_file_line_and_cause(cage, command, line, code, cause):
    third = "name: e\n" if command == "experiment" else "seed: 1\n"
    head = f"world: ops-desk\nscript: careful\n{third}guards:\n  - {json.dumps(NO_RM)}\n"
    path = cage.write("bad.yaml", f"{head}{line}\n")
    error = cage(*command.split(), path, status=64).stderr.splitlines()[-1]
    assert error.startswith(code) and "bad.yaml:6: " in error and cause in error, error
    assert not cage.runs.exists()
