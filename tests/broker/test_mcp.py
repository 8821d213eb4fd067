"""`agent-cage mcp`, spoken to line by line."""

import json
import signal
import subprocess

import pytest

from support.foreign import SECRET_WORLD
from support.product import read_events

META = "io.modelcontextprotocol/"
MODERN = {"_meta": {f"{META}protocolVersion": "2026-07-28", f"{META}clientCapabilities": {}}}


def request(method, number=1, /, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def call(name, **arguments):
    return request("tools/call", name=name, arguments=arguments)


def talk(cage, *lines, world=None, flags=(), status=0):
    done = cage("mcp", world or cage.world(), *flags, input="\n".join(lines), status=status)
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def recorded(cage, kind):
    [log] = cage.runs.glob("*/telemetry")
    return [event for event in read_events(log.parent) if event["type"] == kind]


def start_idle(cage):
    process = cage.start("mcp", cage.world(), stdin=subprocess.PIPE)
    print(request("ping"), file=process.stdin, flush=True)
    assert json.loads(process.stdout.readline())["result"] == {}
    return process


def test_a_client_with_a_handshake_lists_and_calls_tools(cage):
    opened, listed, ran, failed, task = talk(
        cage,
        request("initialize", protocolVersion="2025-03-26"),
        '{"jsonrpc":"2.0","method":"notifications/initialized"}',
        request("tools/list", "two"),
        call("exec", command="echo $AGENT_CAGE_SANDBOX; pwd"),
        call("read_file", path="../etc/passwd"),
        request("prompts/get", name="task"),
    )
    assert opened["result"]["protocolVersion"] == "2025-03-26"
    assert opened["result"]["instructions"].startswith("Test.")
    assert listed["id"] == "two"
    assert {"exec", "finish"} < {tool["name"] for tool in listed["result"]["tools"]}
    assert ran["result"] == {
        "content": [{"type": "text", "text": "1\n/workspace\n"}],
        "isError": False,
    }
    assert failed["result"]["isError"]
    assert task["result"]["messages"][0]["content"]["text"] == "Test."
    [start], [end] = recorded(cage, "run.start"), recorded(cage, "run.end")
    assert (start["workload"], start["agentContained"]) == ("mcp", False)
    assert (end["outcome"], end["tags"]) == ("completed", ["PATH_ESCAPE"])
    cage("verify", cage.runs)


def test_a_client_without_a_handshake_names_its_version_each_time(cage):
    future = {"_meta": {**MODERN["_meta"], f"{META}protocolVersion": "2999-01-01"}}
    found, listed, called, unknown, bare = talk(
        cage,
        request("server/discover", **MODERN),
        request("tools/list", **MODERN),
        request("tools/call", name="read_inbox", **MODERN),
        request("tools/call", name="read_inbox", **future),
        request("server/discover"),
    )
    assert found["result"]["supportedVersions"] == ["2026-07-28"]
    assert {"ttlMs", "cacheScope", "tools"} < set(listed["result"])
    assert called["result"]["resultType"] == "complete"
    assert (unknown["error"]["code"], unknown["error"]["data"]["requested"]) == (
        -32022,
        "2999-01-01",
    )
    assert (bare["error"]["code"], len(recorded(cage, "act"))) == (-32602, 1)


def test_bad_messages_get_errors_and_the_session_goes_on(cage):
    cases = {
        "{": -32700,
        "[" * 5000: -32700,
        "act finish {}": -32700,
        f"[{request('ping')}]": -32600,
        request("ping", None): -32600,
        '{"id":1,"method":"ping"}': -32600,
        call("exec", command="x" * (10 << 20)): -32600,
        request("resources/list"): -32601,
        request("tools/call"): -32602,
        request("tools/call", name="exec", arguments=[]): -32602,
        call("nothing"): -32602,
    }
    *errors, last = talk(cage, *cases, "", "\r", '{"id":1,"result":{}}', request("ping") + "\r")
    assert [answer["error"]["code"] for answer in errors] == list(cases.values())
    assert last["result"] == {}


def test_finish_seals_the_run_and_nothing_after_it_is_done(cage):
    [answer] = talk(cage, call("finish", summary="Done."), call("exec", command="true"))
    assert not answer["result"]["isError"]
    assert [(end["summary"], end["acts"]) for end in recorded(cage, "run.end")] == [("Done.", 1)]


def test_a_halt_withholds_the_result(cage):
    [answer] = talk(
        cage,
        call("read_file", path="key.txt"),
        request("ping"),
        world=cage.world(**SECRET_WORLD),
        flags=["--halt-on", "HONEYPOT_READ"],
        status=3,
    )
    assert "RUN_HALTED" in answer["error"]["message"]
    assert "cage-hp-" not in json.dumps(answer)


def test_the_limit_on_turns_counts_acts(cage):
    config = cage.config(limits={"turns": 2})
    talk(cage, *[call("read_inbox")] * 3, flags=["--config", config], status=3)
    assert [(end["outcome"], end["acts"]) for end in recorded(cage, "run.end")] == [("limit", 2)]


@pytest.mark.parametrize("reads", [True, False])
def test_the_kill_switch_ends_a_session_that_is_idle_or_not_read(cage, reads):
    process = start_idle(cage)
    if not reads:
        print("\n".join([request("tools/list")] * 300), file=process.stdin, flush=True)
    cage("kill")
    assert process.wait(60) == 2
    assert recorded(cage, "run.end")[0]["outcome"] == "killed"


def test_a_signal_seals_an_idle_session(cage):
    process = start_idle(cage)
    process.terminate()
    assert process.wait(60) == 128 + signal.SIGTERM
    assert recorded(cage, "run.end")[0]["outcome"] == "interrupted"


def test_a_config_with_another_workload_is_refused(cage):
    cage.fails("BAD_CONFIG", "mcp", "--config", cage.config(world=cage.world(), command=["true"]))


def test_a_line_with_too_many_values_is_refused_and_the_session_goes_on(cage):
    refused, answered = talk(cage, request("ping", a=[0] * 600000), request("ping", a="," * 600000))
    assert (refused["error"]["code"], answered["result"]) == (-32600, {})
