"""`agent-cage mcp`, spoken to line by line."""

import json
import signal
import subprocess

import pytest

from support.foreign import SECRET_WORLD
from support.product import processes_with, read_events, wait_until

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
    assert [answer.get("id", "none") for answer in errors[:6]] == ["none"] * 5 + [1]


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_an_error_with_no_id_is_sent_only_where_the_schema_allows_one(cage, version):
    opening = request("initialize", protocolVersion=version)
    _, *errors, last = talk(cage, opening, "{", "[]", request("ping", None), request("ping", 2))
    assert last["id"] == 2 and len(errors) == (3 if version == "2025-11-25" else 0)
    assert all(set(error) == {"jsonrpc", "error"} for error in errors)


def batch(*messages):
    return f"[{','.join(messages)}]"


def test_a_batch_is_served_in_the_version_that_has_them(cage):
    opening = request("initialize", protocolVersion="2025-03-26")
    note = '{"jsonrpc":"2.0","method":"notifications/initialized"}'
    echo = request("tools/call", "a", name="exec", arguments={"command": "echo hi"})
    _, mixed, long, last = talk(
        cage,
        opening,
        batch(note),
        batch(echo, note, "7", request("nothing", "b"), opening, request("ping", "c")),
        batch(*(request("ping", number) for number in range(258))),
        batch(call("finish", summary="Done."), call("exec", command="true")),
    )
    codes = [(one["id"], one.get("error", {}).get("code")) for one in mixed]
    assert codes == [("a", None), ("b", -32601), (1, -32600), ("c", None)]
    assert mixed[0]["result"]["content"][0]["text"] == "hi\n"
    assert ["result" in one for one in long] == [True] * 256 + [False] * 2
    assert len(last) == 1 and [act["tool"] for act in recorded(cage, "act")] == ["exec", "finish"]


def test_a_batch_does_not_get_past_the_limit_on_turns(cage):
    config = cage.config(world=cage.world(), limits={"turns": 2})
    lines = request("initialize", protocolVersion="2025-03-26"), batch(*[call("read_inbox")] * 3)
    done = cage("mcp", "--config", config, input="\n".join(lines), status=None)
    assert len(json.loads(done.stdout.splitlines()[1])) == len(recorded(cage, "act")) == 2


def cancel(number):
    params = {"requestId": number}
    return json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})


@pytest.mark.parametrize("meta", [{}, MODERN], ids=["legacy", "modern"])
def test_a_cancelled_request_is_recorded_and_stopped_and_gets_no_answer(cage, meta):
    def command(number, text):
        return request("tools/call", number, name="exec", arguments={"command": text}, **meta)

    process, marker = start_idle(cage), f"cancel-{cage.dir.name}"
    print(command(2, f"sleep 600; : {marker}"), file=process.stdin, flush=True)
    wait_until(lambda: processes_with(marker), "the command")
    # One that waits its turn, one that runs, another id, and one that is cancelled too early.
    lines = [command(3, "touch made"), cancel(3), cancel(5), cancel(2), command(4, "ls")]
    lines += [cancel("4"), command(5, "echo five"), ""]
    answers = map(json.loads, cage.finish(process, 0, "\n".join(lines)).stdout.splitlines())
    texts = [(one["id"], one["result"]["content"][0]["text"]) for one in answers]
    assert texts == [(4, ""), (5, "five\n")]
    codes = [result.get("code") for result in recorded(cage, "result")]
    assert codes == ["CANCELLED", "CANCELLED", None, None]
    cage("replay", cage.json("ls")[0]["id"], "--runs", "runs")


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
