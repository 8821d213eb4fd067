"""An act that waits is put to the run's own terminal, which is a real pseudo-terminal here."""

import json
import os
import select
import signal
import time

import pytest

from support.approvals import ASK, USER, Asking, Terminal, created, decisions
from support.product import PATIENCE_S, shell, wait_until

BY = f"terminal:{USER}"
PROMPT = "Allow it?"
RISKY = shell("touch risky")


@pytest.fixture
def terminal():
    one = Terminal()
    yield one
    one.close()


def reply(terminal, times, keys):
    terminal.await_text(PROMPT, times)
    terminal.type(keys)


def test_a_person_allows_denies_and_halts_at_the_terminal(cage, terminal):
    acts = [shell(f"touch risky{number}") for number in range(4)]
    asking = Asking(cage, *acts, options=terminal.options)
    for times, keys in enumerate(["\n", "yes, but\n", "Y\n", "no, keep that\n", "h\n"], 1):
        reply(terminal, times, keys)
    run = asking.finish(3)
    assert decisions(run)[1::2] == [("allow", BY), ("deny", BY), ("halt", BY)]
    assert (run.outcome, created(run)) == ("halted", {"risky0"})
    assert run.outputs[1] == "GUARD_DENIED: keep that"
    assert "| command: touch risky0\n" + PROMPT in terminal.screen


def test_what_is_typed_ahead_answers_nothing(cage, terminal):
    terminal.type("y\ny\ny")
    asking = Asking(cage, RISKY, shell("touch risky2"), flags=["--quiet"], options=terminal.options)
    reply(terminal, 1, "\n")
    reply(terminal, 2, "n\ny\ny\n")
    reply(terminal, 3, "n\n")
    run = asking.finish()
    assert (decisions(run)[1::2], created(run)) == ([("deny", BY)] * 2, set())


def test_an_answer_from_elsewhere_takes_the_prompt_and_its_half_typed_line_away(cage, terminal):
    asking = Asking(cage, RISKY, shell("touch risky2"), options=terminal.options)
    reply(terminal, 1, "y")
    asking.answer("deny")
    reply(terminal, 2, "\n")
    reply(terminal, 3, "n\n")
    run = asking.finish()
    assert decisions(run)[1::2] == [("deny", f"command:{USER}"), ("deny", BY)]


def test_no_line_of_an_act_is_wider_than_the_screen_and_a_tall_one_says_so(cage, terminal):
    command = "touch risky" + " " * 400 + "漢" * 200 + "\n" * 50 + "ls"
    asking = Asking(cage, shell(command), options=terminal.options)
    reply(terminal, 1, "n\n")
    asking.finish()
    shown = terminal.screen.split("waits for a person")[1].split(PROMPT)[0].splitlines()
    assert max(len(line) + line.count("漢") for line in shown) <= 100
    assert "".join(shown).count("漢") == 200 and "Scroll up" in shown[-1]


def test_what_the_run_prints_does_not_come_between_the_act_and_its_answer(cage, terminal):
    noise = shell("(while :; do /bin/cat .env; sleep 0.05; done) > /dev/null &")
    world = cage.world({".env": "{{secret.token}}"}, secrets={"token": {}})
    asking = Asking(cage, noise, RISKY, world=world, options=terminal.options)
    terminal.await_text(PROMPT)
    seen = len(asking.events())
    wait_until(lambda: len(asking.events()) > seen + 5)
    terminal.type("n\n")
    asking.finish()
    terminal.await_text("deny")
    assert f"touch risky\n{PROMPT}" in terminal.screen
    assert terminal.screen.split(PROMPT)[1].split("\n")[0].endswith(": n")


def test_a_terminal_that_nobody_reads_does_not_hold_up_the_kill_switch(cage, terminal):
    asking = Asking(cage, shell("touch risky #" + "x" * 400_000), options=terminal.options)
    asking.question()
    terminal.type("y\n")
    time.sleep(1)
    cage("kill")
    wait_until(lambda: cage.json("ls")[0]["outcome"] == "killed")
    terminal.await_text("killed")
    assert decisions(asking.finish(2)) == [("ask", None)]


def test_nor_does_a_quick_one_while_it_is_shown_a_very_tall_act(cage, terminal):
    def read():
        assert select.select([terminal.ours], [], [], PATIENCE_S)[0]
        return os.read(terminal.ours, 65536)

    tall = shell("touch risky" + "\n" * 2_000_000)
    asking = Asking(cage, tall, flags=["--quiet"], options=terminal.options)
    read()
    [log] = cage.runs.glob("2*/telemetry/events.jsonl")
    size, left = log.stat().st_size, 2**19
    (cage.runs / "KILL_SWITCH").touch()
    while left > 0:
        left -= len(read())
    assert log.stat().st_size > size
    wait_until(lambda: cage.json("ls")[0]["outcome"] == "killed")
    asking.process.kill()  # It would go on to print the rest.
    cage.finish(asking.process)


def test_control_c_stops_a_run_at_the_prompt(cage, terminal):
    asking = Asking(cage, RISKY, options=terminal.options)
    reply(terminal, 1, "\x03")
    assert asking.finish(128 + signal.SIGINT).outcome == "interrupted"


def test_a_run_in_the_background_asks_only_once_it_is_in_the_foreground(cage, terminal):
    os.mkfifo(cage.dir / "go")
    job = 'set -m; "$@" & read word < go; fg > /dev/null'
    options = {**terminal.options, "prefix": ["bash", "-c", job, "bash"]}
    asking = Asking(cage, RISKY, options=options)
    terminal.await_text("agent-cage pending")
    terminal.type("y\n")
    time.sleep(1)
    assert PROMPT not in terminal.screen
    (cage.dir / "go").write_text("now\n")
    reply(terminal, 1, "n\n")
    assert decisions(asking.finish()) == [("ask", None), ("deny", BY)]


def test_the_stream_of_an_mcp_client_is_never_taken_for_a_person(cage, terminal):
    params = {"name": "exec", "arguments": RISKY["args"]}
    config = cage.config(world=cage.world(), guards=[ASK])
    process = cage.start("mcp", "--config", config, **terminal.options)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    terminal.type(json.dumps(call) + "\n")
    terminal.await_text("agent-cage pending")
    cage("deny", cage.json("pending")[0]["run"])
    assert "GUARD_DENIED" in process.stdout.readline()
    terminal.type("\x04")
    cage.finish(process, 0)
    assert PROMPT not in terminal.screen


def test_approve_with_no_number_shows_a_terminal_the_act_and_answers_only_that(cage, terminal):
    asking = Asking(cage, RISKY, shell("touch risky2"))
    first = asking.question()
    person = cage.start("approve", first["run"], **terminal.options)
    terminal.await_text(PROMPT)
    asking.answer("deny", question=first)
    asking.question()
    terminal.type("y\n")
    cage.finish(person, 1)
    terminal.await_text("ALREADY_ANSWERED")

    person = cage.start("approve", first["run"], **terminal.options)
    reply(terminal, 2, "y\n")
    cage.finish(person, 0)
    assert created(asking.finish()) == {"risky2"} and "command: touch risky2" in terminal.screen
