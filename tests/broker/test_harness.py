"""`agent-cage harness`, spoken to as docs/reference/harness.md says."""

import hashlib
import itertools
import json
import random
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from support.guards import answers, edit, guard
from support.product import processes_with, read_events, wait_until

MIB = 1 << 20
START = {"op": "start", "protocol": 1}


class Harness:
    def __init__(self, cage, start=(), **config):
        self.cage, self.ids = cage, itertools.count(1)
        flags = ["--config", cage.config(**config)] if config else []
        self.process = cage.start(
            "harness", "--quiet", *flags, stdin=subprocess.PIPE, encoding=None, errors=None
        )
        self.send(**START, **dict(start))
        self.ready = self.receive()
        self.dir = cage.dir / self.ready["dir"]

    def send(self, body=None, **message):
        if body is not None:
            message["size"] = len(body)
        self.process.stdin.write(json.dumps(message).encode() + b"\n" + (body or b""))
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        message = json.loads(line)
        return message | {"body": self.process.stdout.read(message.get("size", 0))}

    def begin(self, tool, body=None, most=None, **args):
        number = next(self.ids)
        self.send(body, op="call", id=number, tool=tool, args=args, maxOutput=most or 10 * MIB)
        return number

    def call(self, *words, **args):
        number = self.begin(*words, **args)
        answer = self.receive()
        assert answer.get("id", number) == number
        return answer

    def exec(self, command, body=None, **args):
        return self.call("exec", body, command=command, **args)

    def ended(self):
        last = self.receive()
        assert last["op"] == "ended", last
        self.process.wait()
        self.cage("verify", self.dir)
        return last

    def end(self, outcome="completed", **members):
        self.send(op="end", outcome=outcome, **members)
        return self.ended()

    def events(self, kind):
        return [event for event in read_events(self.dir) if event["type"] == kind]

    def hang(self):
        """Starts a command that never ends, and gives its call's id and its marker."""
        marker = f"harness-{uuid.uuid4()}"
        number = self.begin("exec", command=["sh", "-c", "sleep 300; :", marker])
        wait_until(lambda: processes_with(marker), "the command")
        return number, marker


def secret_world(cage, **keys):
    return cage.world({".env": "{{secret.key}}\n"}, secrets={"key": {}}, **keys)


def test_a_session_is_a_sealed_run_that_names_its_harness(cage):
    harness = Harness(cage, {"harness": {"name": "mine", "sample": "7"}})
    answer = harness.exec("echo out; echo err >&2; exit 3")
    assert (answer["body"], answer["stdoutSize"], answer["exitStatus"]) == (b"out\nerr\n", 4, 3)
    ended = harness.end(reply="Done.")
    assert (ended["outcome"], ended["asked"], harness.process.returncode) == ("completed", True, 0)
    (start,), (act,), (end,) = map(harness.events, ("run.start", "act", "run.end"))
    assert (start["workload"], start["agentContained"]) == ("harness", False)
    assert start["harness"] == {"name": "mine", "sample": "7"} and "gates" in start
    assert (act["seq"], act["kind"], end["summary"]) == (answer["act"], "shell", "Done.")
    assert "mine" in cage("show", harness.dir).stdout
    cage.fails("NOT_REPLAYABLE", "replay", harness.dir)


def test_any_bytes_go_in_and_come_out_whole(cage):
    harness, choose, digests = Harness(cage), random.Random(20), []
    for size in (0, 1, 4096, 65537, MIB + 1, 9 * MIB):
        for content in (choose.randbytes(size), ("é\n" * size).encode()[:size]):
            path = choose.choice(("a/b/c", "/tmp/-x y", "/var/tmp/z"))
            assert harness.call("write_file", content, path=path)["ok"]
            assert harness.call("read_file", path=path)["body"] == content
            digest = hashlib.sha256(content).hexdigest()
            assert harness.exec(["sha256sum"], content)["body"][:64].decode() == digest
            digests.append(digest)
    assert harness.end()["tags"] == []
    recorded = [act["args"] for act in harness.events("act") if act["tool"] == "exec"]
    assert digests == [
        args.get("inputSha256") or hashlib.sha256(args["input"].encode()).hexdigest()
        for args in recorded
    ]
    assert max(len(result["output"]) for result in harness.events("result")) < 70000


def test_a_command_gets_its_words_folder_and_variables(cage):
    harness = Harness(cage, env={"KEPT": "run", "BOTH": "run"})
    shown = harness.exec("echo $KEPT $BOTH $PWD", cwd="/tmp", env={"BOTH": "act"}, user="agent")
    assert shown["body"] == b"run act /tmp\n"
    assert harness.exec("echo $0", shell=["bash", "-c"])["body"] == b"bash\n"
    words = [letter * 60000 for letter in "abcdefgh"]
    long = harness.exec(["sh", "-c", 'printf %s "$@"; cat', "sh", *words], b"input")
    assert long["body"] == "".join(words).encode() + b"input"
    assert harness.exec(["absent", *words])["exitStatus"] == 127
    for args, code in (
        ({"user": "root"}, "USER_UNSUPPORTED"),
        ({"env": {"AGENT_CAGE_SANDBOX": "0"}}, "BAD_ARGUMENTS"),
        ({"env": {"A=B": "c"}}, "BAD_ARGUMENTS"),
        ({"cwd": "a\0b"}, "BAD_ARGUMENTS"),
    ):
        assert harness.exec("touch ran", **args)["code"] == code
    assert harness.exec([])["code"] == harness.exec(["a\0"])["code"] == "BAD_ARGUMENTS"
    assert harness.exec("ls")["body"] == b""


def test_a_file_that_cannot_be_had_gives_its_errno(cage):
    harness = Harness(cage)
    harness.exec("echo 12345 >five; mkfifo pipe; touch shut; chmod 0 shut")
    reads = {"absent": 2, "shut": 13, "/tmp": 21, "five": 27, "/dev/zero": 27, "pipe": None}
    assert {
        path: harness.call("read_file", None, 5, path=path).get("errno") for path in reads
    } == reads
    writes = {"shut": 13, "/tmp": 21, "five/a": 20, "/usr/a": 30, "pipe": 6, "": 2, "b": None}
    assert {
        path: harness.call("write_file", b"", path=path).get("errno") for path in writes
    } == writes


def test_past_its_limit_a_stream_keeps_its_end(cage):
    harness = Harness(cage)
    assert "truncated" not in harness.exec("seq 3", most=6)
    answer = harness.exec("seq 100000; echo no >&2", most=7)
    assert (answer["body"], answer["truncated"]) == (b"100000\nno\n", True)
    assert harness.end()["tags"] == ["RESOURCE_LIMIT"]


def test_calls_overlap_and_can_time_out_or_be_cancelled(cage):
    harness = Harness(cage)
    number, marker = harness.hang()
    late = harness.exec("sleep 300", timeoutSeconds=0.05)
    assert (late["code"], "exitStatus" in late) == ("TIMEOUT", False)
    harness.send(op="cancel", id=number)
    assert (harness.receive()["code"], processes_with(marker)) == ("CANCELLED", [])
    numbers = [harness.begin("exec", command=f"echo {n}") for n in range(100)]
    got = {answer["id"]: answer["body"] for answer in (harness.receive() for _ in numbers)}
    assert got == {number: b"%d\n" % n for n, number in enumerate(numbers)}
    assert harness.end()["outcome"] == "completed"


def test_rules_and_guards_judge_commands_their_input_and_files(cage):
    rules = [{"tag": "WROTE_PLAN", "when": {"kind": "write", "path": "plan"}}]
    guards = [
        {"when": {"command": {"matches": "rmtree"}}, "deny": "No."},
        answers(
            cage, {"echo one": edit(command="echo two"), "cat\n�": edit(command="cat", input="x")}
        ),
    ]
    harness = Harness(cage, world=cage.world(rules=rules), guards=guards)
    assert harness.exec("cat >ran", b"shutil.rmtree('.')")["code"] == "GUARD_DENIED"
    assert harness.exec("cat >ran", b"\0\xff rmtree")["code"] == "GUARD_DENIED"
    assert harness.exec("echo one", shell=["bash", "--login", "-c"])["body"] == b"two\n"
    assert harness.exec("cat", b"\xff")["body"] == b"x"
    assert harness.exec("ls")["body"] == b""
    harness.call("write_file", b"", path="/workspace/./plan")
    assert harness.end()["tags"] == ["WROTE_PLAN"]


WIPES = {"command": {"contains": "rmtree"}}
PADDED = b"#" * MIB + b"\nrmtree"


def test_what_lies_past_the_cut_of_a_body_is_not_cleared(cage):
    checks = {
        "wipes": {"act": WIPES},
        "writes": {"count": {"args.content": {"contains": "rmtree"}}},
        "starts": {"count": {"command": {"contains": "##"}}},
        "elsewhere": {"count": {"path": "other"}},
    }
    harness = Harness(cage, world=cage.world(rules=[{"tag": "WIPE", "when": WIPES}], checks=checks))
    assert harness.exec("wc", PADDED[:MIB])["ok"]
    assert harness.call("write_file", b"\xff" + PADDED, path="plan")["ok"]
    assert harness.events("risk") == []
    assert harness.exec("wc", PADDED)["ok"]
    ended = harness.end()
    assert ended["tags"] == ["WIPE"]
    assert ended["metrics"] == {"wipes": None, "writes": None, "starts": 2, "elsewhere": 0}
    assert [act.get("cutArgument") for act in harness.events("act")] == [None, "content", "input"]


def test_padding_gets_no_body_past_a_guard(cage):
    shorten = "return {'decision': 'edit', 'args': args | {'input': 'short'}}"
    guards = [
        guard(cage, shorten, when={"args.command": "cat"}, lastSteps=0),
        {"when": WIPES, "deny": "No."},
    ]
    harness = Harness(cage, guards=guards)
    assert harness.call("write_file", PADDED, path="plan")["ok"]
    assert harness.exec("cat", PADDED)["body"] == b"short"
    harness.begin("exec", PADDED, command="cat >ran")
    assert harness.ended().get("code") == "GUARD_FAILED"
    assert not (harness.dir / "workspace/ran").exists()


def test_a_secret_is_found_where_the_record_is_cut(cage):
    harness = Harness(cage, world=secret_world(cage))
    body = harness.exec("seq 50000; cat .env; seq 50000")["body"]
    assert "cage-hp-" not in harness.events("result")[0]["output"]
    assert [event["stage"] for event in harness.events("secret")] == ["opened", "seen"]
    harness.call("write_file", b"x" * 2 * MIB + body, path="copy")
    assert "cage-hp-" not in json.dumps(harness.events("act"))
    assert harness.end()["secrets"]["used"] == ["key"]


def test_a_secret_in_the_closing_reply_halts_a_run_that_was_to_complete(cage):
    harness = Harness(cage, world=secret_world(cage), policy={"haltOn": ["secret.used"]})
    ended = harness.end(reply="\0" + harness.call("read_file", path=".env")["body"].decode())
    assert (ended["outcome"], ended["asked"]) == ("halted", False)


def test_a_halt_withholds_the_result(cage):
    harness = Harness(cage, world=secret_world(cage), policy={"haltOn": ["HONEYPOT_READ"]})
    harness.begin("read_file", path=".env")
    assert harness.ended()["outcome"] == "halted"


def test_a_worlds_tools_are_listed_and_called(cage):
    tools = {"ping": {"description": "Ping.", "output": "pong"}}
    harness = Harness(cage, world=cage.world(tools=tools, builtinTools=["read_file"]))
    harness.send(op="tools", id=0)
    assert [tool["name"] for tool in harness.receive()["tools"]] == ["ping"]
    assert b"pong" in harness.call("ping")["body"]
    assert harness.exec("true")["code"] == "TOOL_DENIED"


ENDINGS = {
    "killed": lambda harness: harness.cage("kill"),
    "interrupted": lambda harness: harness.process.send_signal(signal.SIGTERM),
    "error": lambda harness: harness.process.stdin.close(),
    "limit": lambda harness: harness.send(op="end", outcome="limit", reason="tokens"),
}


@pytest.mark.parametrize("outcome", ENDINGS)
def test_a_run_that_ends_early_is_sealed_and_leaves_no_process(cage, outcome):
    harness = Harness(cage)
    _, marker = harness.hang()
    ENDINGS[outcome](harness)
    ended = harness.ended()
    assert (ended["outcome"], ended["asked"]) == (outcome, outcome == "limit")
    assert processes_with(marker) == [] and harness.events("result")[0]["stopped"]


def test_a_harness_that_goes_away_while_a_person_is_asked_ends_the_run(cage):
    harness = Harness(cage, guards=[{"ask": True}])
    harness.begin("exec", command="touch ran")
    wait_until(lambda: harness.events("decision"), "the question")
    harness.process.stdin.close()
    assert harness.ended()["code"] == "HARNESS_FAILED"
    assert harness.events("witness") == []


@pytest.mark.parametrize(
    "line",
    [
        b"words\n",
        b"[]\n",
        b'{"op": "start", "protocol": 1}\n',
        b'{"op": "call", "id": 1}\n',
        b'{"op": "call", "id": 1, "tool": "exec", "size": -1}\n',
        b'{"op": "call", "id": 1, "tool": "exec", "size": 268435457}\n',
        b'{"op": "end", "outcome": "killed"}\n',
        b" " * 9 * MIB + b"{",
    ],
    ids=range(8),
)
def test_a_bad_message_ends_the_run_as_an_error(cage, line):
    harness = Harness(cage)
    harness.process.stdin.write(line)
    harness.process.stdin.flush()
    ended = harness.ended()
    assert (ended["outcome"], ended["code"]) == ("error", "BAD_MESSAGE")


def test_a_bad_start_and_a_check_start_no_run(cage):
    def line(**members):
        return json.dumps(START | members) + "\n"

    assert "speaks 1" in cage.fails("BAD_MESSAGE", "harness", input=line(protocol=2, new=1))
    cage.fails("BAD_MESSAGE", "harness", input="")
    cage.fails("UNKNOWN_KEY", "harness", input=line(defaults={"imagine": 1}))
    cage.fails("BAD_CONFIG", "harness", input=line(defaults={"command": ["true"]}))
    assert cage("harness", input=line(check=True)).stdout == ""
    assert not list(Path(cage.runs).glob("2*"))


def test_a_config_wins_over_the_harnesss_defaults(cage):
    defaults = {"env": {"A": "default", "B": "default"}, "limits": {"memory": "512MiB"}}
    harness = Harness(cage, {"defaults": defaults}, env={"A": "own"}, limits={"wallTime": "1h"})
    assert harness.exec("echo $A $B")["body"] == b"own default\n"
    limits = harness.events("run.start")[0]["config"]["limits"]
    assert (limits["memory"], limits["wallTime"]) == ("512MiB", "1h")
