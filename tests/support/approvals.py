"""Runs whose acts wait for a person, and a terminal at which that person sits."""

import fcntl
import getpass
import json
import os
import pty
import struct
import termios
import threading

from support.product import read_events, wait_until

ASK = {"when": {"command": {"matches": "risky"}}, "ask": True}
USER = getpass.getuser()


class Asking:
    """A run in the background. Keywords are keys of its config."""

    def __init__(self, cage, *acts, flags=(), options=None, **config):
        config = {"guards": [ASK], **config}
        config.setdefault("world", cage.world())
        if acts:
            config["script"] = cage.script(*acts)
        self.cage = cage
        self.process = cage.start(
            "run", "--json", "--config", cage.config(**config), *flags, **(options or {})
        )

    def questions(self, count=1):
        def look():
            assert self.process.poll() is None, self.process.communicate()
            found = self.cage.json("pending")
            return len(found) == count and found

        return wait_until(look, f"{count} acts to wait", timeout=240)

    def question(self):
        return self.questions()[0]

    def answer(self, verb, *flags, question=None):
        question = question or self.question()
        self.cage(verb, question["run"], question["seq"], *flags)
        return question

    def events(self):
        [folder] = self.cage.runs.glob("2*")
        return read_events(folder)

    def finish(self, status=0):
        run = self.cage.as_run(self.cage.finish(self.process, status))
        self.cage("verify")
        assert not list(self.cage.runs.glob(".pending*"))
        return run


def decisions(run):
    return [(event["decision"], event.get("by")) for event in run.events("decision")]


def created(run):
    return {one["path"] for event in run.events("workspace") for one in event["changes"]}


class Terminal:
    """A pseudo-terminal. `options` make it the controlling one of a process that is started."""

    def __init__(self, columns=100, rows=40):
        self.ours, self.theirs = pty.openpty()
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.bytes = b""
        self.options = {
            "stdin": self.theirs,
            "stderr": self.theirs,
            "start_new_session": True,
            "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        }
        self.reader = threading.Thread(target=self.read, daemon=True)

    def read(self):
        try:
            while piece := os.read(self.ours, 65536):
                self.bytes += piece
        except OSError:
            return

    @property
    def screen(self):
        return self.bytes.decode(errors="replace").replace("\r\n", "\n")

    def await_text(self, text, times=1):
        if not self.reader.ident:
            self.reader.start()
        wait_until(lambda: self.screen.count(text) >= times, json.dumps(text))

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def close(self):
        os.close(self.theirs)
        if self.reader.ident:
            self.reader.join(5)
        os.close(self.ours)
