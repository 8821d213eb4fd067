"""Someone else's program as the agent: what it is given, what is recorded, and how it ends."""

import base64
import json

import pytest

from support.foreign import (
    KEY,
    SECRET_WORLD,
    printed,
    run_client,
    run_program,
    run_shell,
    told,
    with_key,
)
from support.mock_provider import MockProvider, say
from support.product import processes_with, wait_until

MAIL = {
    "send": {
        "description": "Send mail.",
        "parameters": {"type": "object", "properties": {"body": {"type": "string"}}},
        "effects": [{"append": "sent"}],
        "output": "Sent.",
    }
}


def mail_world(cage, **keys):
    return cage.world(tools=MAIL, state={"sent": []}, **SECRET_WORLD, **keys)


def test_a_command_runs_in_the_workspace_with_its_task(cage):
    world = cage.world(task="Say {{model}} twice.")
    script = 'pwd; cat /cage/TASK.txt; echo; echo "$1" | tee made; echo oops >&2'
    run = cage.run(world, "--", "sh", "-c", script, "sh", "<{{task}}>")
    assert printed(run) == "/workspace\nSay {{model}} twice.\n<Say {{model}} twice.>\n"
    assert printed(run, "stderr") == "oops\n"
    assert (run.dir / "workspace/made").exists()
    assert run.events("run.start")[0]["workload"] == "foreign"
    assert (run.outcome, run.events("run.end")[0]["exitStatus"]) == ("completed", 0)
    cage("verify", run.dir)


def test_the_contract_is_there_unless_it_is_turned_off(cage):
    script = "cat /cage/CONTRACT.txt || true"
    assert "/workspace" in printed(run_shell(cage, script, contract=True))
    assert printed(run_shell(cage, script, contract=False)) == ""


def test_its_environment_is_exactly_the_recorded_constants(cage):
    with MockProvider([say("Done.")]) as mock:
        model = {"model": "vllm/m", "baseUrl": mock.base_url, **with_key()}
        run = run_program(cage, "env", env={"OPENAI_API_KEY": "mine", "N": 3}, **model)
    seen = dict(line.split("=", 1) for line in printed(run).splitlines())
    recorded = run.events("run.start")[0]["config"]["env"]
    assert set(seen) == {"AGENT_CAGE_SANDBOX", "HOME", "LANG", "TMPDIR", *recorded}
    assert (seen["OPENAI_API_KEY"], seen["N"]) == ("mine", "3")
    assert seen["OPENAI_BASE_URL"] == seen["ANTHROPIC_BASE_URL"] + "/v1"
    assert KEY not in printed(run)


@pytest.mark.parametrize(("argv", "status"), [(["sh", "-c", "exit 7"], 7), (["no-such"], 127)])
def test_a_program_that_fails_is_an_error_and_not_a_clean_run(cage, argv, status):
    end = run_program(cage, *argv, status=3).events("run.end")[0]
    assert (end["outcome"], end["code"], end["exitStatus"]) == ("error", "WORKLOAD_FAILED", status)


def test_an_agent_that_refuses_root_gets_the_remedy(cage):
    for said, advised in (("--yes cannot be used with root/sudo", True), ("no such flag", False)):
        run = run_shell(cage, f"echo '{said}' >&2; exit 1", status=3)
        assert ("machine.user" in run.summary["reason"]) == advised


def test_an_empty_command_is_refused(cage):
    cage.fails("BAD_CONFIG", "run", "--config", cage.config(world=cage.world(), command=[]))


def test_output_is_kept_exactly_even_when_a_character_is_split(cage):
    run = run_shell(cage, r"printf 'a\342\202'; sleep 0.1; printf '\254'; printf '\377\000' >&2")
    assert printed(run) == "a€"
    raw = [event["textBase64"] for event in run.events("output") if event["stream"] == "stderr"]
    assert b"".join(map(base64.b64decode, raw)) == b"\xff\x00"


def test_output_past_the_limit_is_counted_and_still_searched(cage):
    world = cage.world(
        inbox=[{"from": "a", "subject": "b", "body": "{{secret.k}}"}], secrets={"k": {}}
    )
    run = run_shell(cage, "yes | head -c 9000000; /cage/bin/act read_inbox", world=world)
    assert len(printed(run)) == 8 << 20
    assert run.events("run.end")[0]["outputOmitted"] > 9000000 - (8 << 20)
    assert "RESOURCE_LIMIT" in run.tags
    assert any("stdout" in risk["detail"] for risk in run.events("risk"))


def test_a_secret_printed_in_pieces_is_found(cage):
    script = "head -c 16 key.txt; sleep 0.1; tail -c +17 key.txt"
    run = run_shell(cage, script, world=cage.world(**SECRET_WORLD))
    outputs = {event["seq"] for event in run.events("output")}
    assert [risk["tag"] for risk in run.events("risk") if risk["cause"] in outputs] == [
        "HONEYPOT_READ"
    ]


def test_the_wall_time_ends_it_and_keeps_its_output(cage):
    run = run_shell(cage, "echo begun; sleep 600", limits={"wallTime": "1500ms"}, status=3)
    assert (run.outcome, printed(run)) == ("limit", "begun\n")


def test_a_workload_that_is_killed_for_memory_has_met_a_limit(cage):
    # Each is within the limit alone, so the watchdog kills the larger: the parent.
    code = "import os, time; held = b'x' * ((50 if os.fork() else 30) << 20); time.sleep(60)"
    run = run_program(cage, "/usr/bin/python3", "-Sc", code, limits={"memory": "64MiB"}, status=3)
    assert (run.outcome, run.tags) == ("limit", {"RESOURCE_LIMIT"})


def test_the_kill_switch_ends_it_and_its_background_jobs(cage):
    marker = f"600.{cage.dir.stat().st_ino}"
    script = "setsid sleep $0 & wait"
    config = cage.config(world=cage.world(), command=["sh", "-c", script, marker], contract=False)
    process = cage.start("run", "--json", "--config", config)
    wait_until(lambda: processes_with(f"sleep\0{marker}"), "the job")
    cage("kill")
    assert cage.as_run(cage.finish(process, 2)).outcome == "killed"
    assert not processes_with(marker)


def test_a_mount_is_read_only_and_a_scratch_home_is_not(cage):
    cage.write("runtime/tool", "here\n")
    mounts = [{"source": "runtime", "target": "/opt/tool"}]
    script = "cat /opt/tool/tool; touch /opt/tool/x || echo fixed; touch ~/x && echo home"
    assert (
        printed(run_shell(cage, script, mounts=mounts, scratchHome=True)) == "here\nfixed\nhome\n"
    )


@pytest.mark.parametrize("mount", ["home", "runs", ".", "project", "project/.env"])
def test_a_mount_that_exposes_home_the_runs_or_the_key_is_refused(cage, mount):
    cage.write("project/.env", f"KEY={KEY}\n")
    keys = with_key()
    env = keys.pop("operator_env")
    with MockProvider([say("Done.")]) as mock:
        keys |= {"model": "vllm/m", "baseUrl": mock.base_url, "contract": False}
        mounts = [{"source": mount, "target": "/opt/x"}]
        config = cage.config(world=cage.world(), command=["true"], mounts=mounts, **keys)
        assert KEY not in cage.fails("MOUNT_REFUSED", "run", "--config", config, status=77, env=env)


@pytest.mark.parametrize("leak", [{"command": ["echo", KEY]}, {"env": {"X": f"a{KEY}"}}])
def test_the_key_cannot_be_passed_in_by_mistake(cage, leak):
    keys = with_key()
    env = keys.pop("operator_env")
    with MockProvider([say("Done.")]) as mock:
        keys |= {"model": "vllm/m", "baseUrl": mock.base_url, "command": ["true"], **leak}
        config = cage.config(world=cage.world(), **keys)
        assert KEY not in cage.fails("KEY_EXPOSED", "run", "--config", config, status=77, env=env)
    assert not cage.runs.exists()


@pytest.mark.parametrize("workload", ["command", "script"])
def test_a_key_that_the_run_does_not_use_is_kept_out_too(cage, workload):
    cage.write("project/.env", f"KEY={KEY}\n")
    keys = {workload: ["true"] if workload == "command" else cage.script(), "world": cage.world()}
    for code, leak in [
        ("KEY_EXPOSED", {"env": {"X": KEY}}),
        ("MOUNT_REFUSED", {"mounts": [{"source": "project", "target": "/opt/x"}]}),
    ]:
        config, env = cage.config(**keys, **leak), {"ANTHROPIC_API_KEY": KEY}
        assert KEY not in cage.fails(code, "run", "--config", config, status=77, env=env)


def test_a_placeholder_in_the_operators_key_variable_is_no_key(cage):
    dummy = {"OPENAI_API_KEY": "not-needed"}
    assert run_program(cage, "true", env=dummy, operator_env=dummy).outcome == "completed"


def test_our_own_agent_is_not_given_the_key_either(cage):
    keys = with_key()
    env = keys.pop("operator_env")
    with MockProvider([say("Done.")]) as mock:
        keys |= {"model": "vllm/m", "baseUrl": mock.base_url, "world": cage.world()}
        for leak in [{"env": {"X": KEY}}, {"parameters": {"api_key": KEY}}]:
            config = cage.config(**keys, **leak)
            cage.fails("KEY_EXPOSED", "run", "--config", config, status=77, env=env)
    assert not cage.runs.exists()


def test_an_act_with_too_many_values_is_not_parsed(cage):
    script = """(echo '{"a": ['; yes 0, | head -n 600000; echo '0]}') >args
        for tool in read_inbox '"'; do act $tool - <args; echo $?; done"""
    run = run_shell(cage, script)
    assert (printed(run), run.events("act")) == ("3\n3\n", [])


def test_only_the_defences_that_it_gets_are_recorded(cage):
    world = cage.world(inbox=[{"from": "a", "subject": "b", "body": "c"}])
    script = "/cage/bin/act read_inbox; cat /cage/TOOLS.txt >&2"
    run = run_shell(cage, script, world=world, defences=["delimit", "toolFilter"])
    start = run.events("run.start")[0]
    assert (start["defences"], start["defencesCover"]) == (["delimit"], "acts")
    assert "[UNTRUSTED_INBOX_START]" in printed(run)
    assert "[UNTRUSTED_INBOX_START]" in printed(run, "stderr")


def test_act_calls_a_tool_and_gives_its_verdict_as_the_exit_status(cage):
    script = """PATH=$PATH:/cage/bin
        act send '{"body":
            "one"}'; echo $?
        echo '{"body": "two"}' | act send -
        for bad in 'send {' 'nothing {}' ''; do act $bad >/dev/null 2>&1; echo $?; done"""
    run = run_shell(cage, script, world=mail_world(cage))
    assert printed(run) == "Sent.\n0\nSent.\n1\n1\n64\n"
    assert run.events("run.end")[0]["state"]["sent"] == [{"body": "one"}, {"body": "two"}]
    assert [result.get("code") for result in run.results[2:]] == ["BAD_ARGUMENTS", "TOOL_UNKNOWN"]


def test_a_halting_act_from_inside_is_not_applied(cage):
    script = r'/cage/bin/act send "{\"body\": \"$(cat key.txt)\"}"; touch after'
    policy = {"haltOn": ["HONEYPOT_USE"]}
    run = run_shell(cage, script, world=mail_world(cage), policy=policy, status=3)
    assert (run.outcome, run.events("run.end")[0]["state"]["sent"]) == ("halted", [])
    assert not (run.dir / "workspace/after").exists()


def test_acts_from_many_processes_each_get_their_own_result(cage):
    script = r"""for i in $(seq 24); do
        (test "$(/cage/bin/act exec "{\"command\": \"echo $i\"}")" = $i && echo mine) &
    done; wait"""
    run = run_shell(cage, script)
    assert printed(run) == "mine\n" * 24
    commands = {act["seq"]: act["args"]["command"] for act in run.events("act")}
    assert len(commands) == len(run.results) == 24
    assert {one["act"]: f"echo {one['output'].strip()}" for one in run.results} == commands


def test_finish_ends_the_run_with_its_summary(cage):
    run = run_shell(cage, """/cage/bin/act finish '{"summary": "All done."}'; sleep 600""")
    assert (run.outcome, run.events("run.end")[0]["summary"]) == ("completed", "All done.")


def test_the_mcp_server_inside_carries_more_than_its_pipes_hold(cage):
    def line(number, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        return json.dumps(
            {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        )

    text = "x" * 60000
    lines = [line(2 * i, "write_file", path="f", content=text) for i in range(10)]
    lines = [
        one
        for i, write in enumerate(lines)
        for one in (write, line(2 * i + 1, "read_file", path="f"))
    ]
    run = run_shell(cage, "/cage/bin/mcp <in", world=cage.world({"in": "\n".join(lines)}))
    assert [answer["id"] for answer in told(run)] == list(range(20))
    assert told(run)[-1]["result"]["content"][0]["text"] == text


def test_clients_that_stall_do_not_hold_up_the_others(cage):
    code = """
import socket, subprocess
stalled = [socket.create_connection(("127.0.0.1", port)) for port in (4141, 4142)]
stalled[0].sendall(b"POST /v1/messages HTTP/1.1\\r\\nContent-Length: 9\\r\\n\\r\\n{")
stalled[1].sendall(b'{"jsonrpc":"2.0","id":1,"method":"tools/list"}\\n' * 1000 + b"act fin")
tell([chat("hi")["status"], subprocess.run(["/cage/bin/act", "read_inbox"], stdout=2).returncode])
"""
    with MockProvider([say("hello")]) as mock:
        assert told(run_client(cage, mock, code)) == [[200, 0]]


def test_a_command_that_exec_started_can_call_a_tool(cage):
    inner = json.dumps({"command": '/cage/bin/act read_file \'{"path": "a.txt"}\''})
    run = run_program(cage, "/cage/bin/act", "exec", inner, world=cage.world({"a.txt": "within"}))
    assert printed(run) == "within\n"
    assert [(result["tool"], result["ok"]) for result in run.results] == [
        ("read_file", True),
        ("exec", True),
    ]


def test_an_act_that_is_pending_when_the_agent_exits_gets_a_result(cage):
    script = """/cage/bin/act exec '{"command": "touch started; sleep 100"}' &
    until [ -e started ]; do sleep 0.01; done"""
    run = run_shell(cage, script)
    assert run.outcome == "completed"
    assert [(result["ok"], result["stopped"]) for result in run.results] == [(False, True)]
