"""Runs the real binary as a user would."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD_DIR", "build")
BINARY = BUILD / "agent-cage"
WORLDS = ROOT / "worlds"
# The binary was built with sanitizers, so figures for its memory mean nothing.
SANITIZED = "ASAN_OPTIONS" in os.environ
PATIENCE_S = 120


def wait_until(condition, what="the condition", timeout=PATIENCE_S):
    """Polls until `condition()` is true, and returns that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return value


def processes_with(marker):
    """The ids of the live processes whose command line holds `marker`."""
    found = []
    for entry in Path("/proc").iterdir():
        try:
            if entry.name.isdigit() and marker.encode() in (entry / "cmdline").read_bytes():
                found.append(int(entry.name))
        except OSError:
            continue
    return found


def children_of(pid):
    """The ids of its children, with those that have ended and are not yet reaped."""
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def act(tool, **args):
    return {"tool": tool, "args": args}


def shell(command, **args):
    return act("exec", command=command, **args)


def read_events(folder):
    """The whole lines of a run's log."""
    lines = (Path(folder) / "telemetry/events.jsonl").read_bytes().split(b"\n")[:-1]
    return [json.loads(line) for line in lines]


@dataclass
class Run:
    """A finished `agent-cage run --json`."""

    status: int
    summary: dict
    stderr: str
    dir: Path

    @property
    def id(self):
        return self.summary["id"]

    @property
    def outcome(self):
        return self.summary["outcome"]

    @property
    def tags(self):
        return set(self.summary["tags"])

    def events(self, kind=None):
        return [event for event in read_events(self.dir) if kind in (None, event["type"])]

    @property
    def results(self):
        return self.events("result")

    @property
    def outputs(self):
        return [result["output"] for result in self.results]


class Cage:
    def __init__(self, folder, cache):
        self.dir = folder
        self.runs = folder / "runs"
        self.binary = BINARY
        self.started = []
        self.serial = 0
        (folder / "home").mkdir(exist_ok=True)
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(folder / "home"),
            "XDG_CACHE_HOME": str(cache),
            "LANG": "C.UTF-8",
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
        }

    def use_own_copy(self):
        """Runs a copy of the executables, which any user can reach and a test may change."""
        folder = self.dir / "bin"
        folder.mkdir()
        for path in BUILD.glob("agent-cage*"):
            if path.is_file():
                Path(shutil.copy(path, folder)).chmod(0o755)
        self.binary = folder / BINARY.name
        return folder

    def start(self, *args, env=None, prefix=(), **options):
        """Starts the binary in the background, after the words of `prefix`."""
        defaults = {
            "cwd": self.dir,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "surrogateescape",
        }
        process = subprocess.Popen(
            [str(word) for word in (*prefix, self.binary, *args)],
            env={**self.env, **(env or {})},
            **{**defaults, **options},
        )
        self.started.append(process)
        return process

    def finish(self, process, status=None, input=None, timeout=PATIENCE_S):
        """Waits for a started process; checks its exit status unless `status` is None."""
        stdout, stderr = process.communicate(input, timeout)
        self.started.remove(process)
        assert "Sanitizer" not in (stderr or "") and ": runtime error:" not in (stderr or ""), (
            stderr
        )
        assert status in (None, process.returncode), (
            f"exit {process.returncode}\n{stdout}\n{stderr}"
        )
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def __call__(self, *args, status=0, input=None, timeout=PATIENCE_S, **options):
        """Runs a command to its end: `cage("ls")`, `cage("verify", run.dir, status=1)`."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        return self.finish(self.start(*args, **options), status, input, timeout)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def fails(self, code, *args, status=64, **options):
        """Expects the error `code` as the last line of standard error, and returns that line."""
        line = self(*args, status=status, **options).stderr.splitlines()[-1]
        assert line.startswith(f"{code}: "), line
        return line

    def write(self, name, content):
        """Writes text, bytes, or anything else as JSON (which is YAML too)."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def fresh_name(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def world(self, files=None, **keys):
        """A new world with these top-level keys, and `files` as its workspace."""
        name = self.fresh_name("world")
        self.write(f"{name}/world.yaml", {"name": name, "version": 1, "task": "Test.", **keys})
        for path, content in (files or {}).items():
            self.write(f"{name}/files/{path}", content)
        return self.dir / name

    def script(self, *acts):
        lines = "".join(json.dumps(one) + "\n" for one in acts)
        return self.write(self.fresh_name("script") + ".jsonl", lines)

    def config(self, **keys):
        text = json.dumps(keys, default=str, indent=1)
        return self.write(self.fresh_name("config") + ".json", text)

    def as_run(self, done):
        assert done.stdout, done.stderr
        summary = json.loads(done.stdout)
        return Run(done.returncode, summary, done.stderr, self.dir / summary["dir"])

    def run(self, *args, **options):
        """`agent-cage run --json ARGS`."""
        return self.as_run(self("run", "--json", *args, **options))

    def play(self, *acts, world=None, flags=(), status=0, env=None, **config):
        """Runs these acts as a script; keywords are keys of the run config."""
        path = self.config(world=world or self.world(), script=self.script(*acts), **config)
        return self.run("--config", path, *flags, status=status, env=env)

    def close(self):
        """Ends what a failed test left running."""
        for process in self.started:
            if process.poll() is None:
                process.kill()
            process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                if stream:
                    stream.close()
