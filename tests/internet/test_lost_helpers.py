"""When a process that answers for a host is killed, the agent's bad luck is not its result."""

import os
import signal

import pytest

from support.approvals import Asking
from support.internet import online, python, requests_of
from support.product import shell, wait_until
from support.soak_faults import helpers_under, kill_child

# It reads all that comes, and never answers.
SILENT = """
import socket
listener = socket.create_server(("127.0.0.1", 8000))
while client := listener.accept()[0]:
    while client.recv(999):
        print("heard", flush=True)
"""
REQUEST = "curl -s http://app.example/"
STREAM = "bash -c 'exec 3<>/dev/tcp/app.example/8000; echo hello >&3; cat <&3'"


def helpers(process, wanted):
    """Each as (parent, pid), the elder first."""
    return [ids for name, *ids in helpers_under(process.pid) if name == wanted]


@pytest.mark.parametrize(
    "command, protocol, which",
    [(REQUEST, "http", 0), (STREAM, "tcp", 0), (STREAM, "tcp", 1)],
    ids=["request", "stream", "stream's sender"],
)
def test_a_run_whose_relay_was_killed_is_an_error(cage, command, protocol, which):
    service = {"command": ["python3", "-ISc", SILENT], "port": 8000, "protocol": protocol}
    world = online(cage, {"app.example": {"service": "app"}}, services={"app": service})
    asking = Asking(cage, shell(command), shell("touch risky"), world=world)
    logs = cage.runs.glob
    wait_until(lambda: any('"heard' in log.read_text() for log in logs("2*/telemetry/*")))
    assert kill_child(*helpers(asking.process, "relay")[which])
    asking.answer("approve")
    run = asking.finish(3)
    assert (run.outcome, run.summary["code"]) == ("error", "HELPER_FAILED")


def test_a_service_whose_watcher_was_killed_is_not_waited_for(cage):
    service = {"command": ["sleep", "600"], "port": 8000, "readyTimeout": "4m"}
    world = online(cage, {"app.example": {"service": "app"}}, services={"app": service})
    process = cage.start("run", world, "--script", cage.script(), "--json")
    assert kill_child(*wait_until(lambda: helpers(process, "relay"))[0])
    assert cage.as_run(cage.finish(process, 3)).summary["code"] == "SERVICE_FAILED"


@pytest.mark.parametrize("is_killed, outcome", [(False, "completed"), (True, "error")])
def test_a_run_whose_git_host_lost_its_jail_is_an_error(cage, is_killed, outcome):
    world = online(cage, {"git.example": {"git": {"new": None}}})
    listing = "git ls-remote http://git.example/new"
    asking = Asking(cage, shell(listing), shell(f"{listing} # risky"), world=world)
    asking.question()
    _, gits = helpers(asking.process, "init")
    if is_killed:
        assert kill_child(*gits)
        wait_until(lambda: len(helpers(asking.process, "warden")) == 1)
    asking.answer("approve")
    assert asking.finish(3 * is_killed).outcome == outcome


def test_requests_on_a_services_port_wait_for_a_helper_that_is_behind(cage):
    source = r"""
import socket
address = (socket.gethostbyname("app.example"), 8000)
links = [socket.create_connection(address) for _ in range(250)]
for link in links:
    link.sendall(b"GET / HTTP/1.0\r\n\r\n")
"""
    host = {"service": "app", "routes": [{"path": "/", "redirect": "/new"}]}
    service = {"command": ["python3", "-ISc", SILENT], "port": 8000}
    world = online(cage, {"app.example": host}, services={"app": service})
    asking = Asking(cage, shell(f"# risky\n{python(source)}"), shell("# risky"), world=world)
    first = asking.question()
    [(_, helper)] = helpers(asking.process, "internet")
    os.kill(helper, signal.SIGSTOP)
    asking.answer("approve", question=first)
    wait_until(lambda: any(event["type"] == "result" for event in asking.events()))
    second = asking.question()
    os.kill(helper, signal.SIGCONT)
    asking.answer("approve", question=second)
    assert len(requests_of(asking.finish())) == 250
