"""Drives the jail's C interface through tests/unit/cage/driver.c."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from support.product import BUILD, PATIENCE_S, ROOT

MIB = 1 << 20
CALLS, OPENS, FILES = 1, 2, 3
ORDINARY_ID = 54321
# Tests that name an address run in this: a network of their own, with no way out of it.
OWN_NETWORK = ["unshare", "--net"]
OTHER_KERNEL = ["/usr/bin/python3", "-I", "-S", ROOT / "tests/support/other_kernel.py"]

either_user = pytest.mark.parametrize("ordinary", [False, True], ids=["as-is", "ordinary"])


def run(*argv, **options):
    return {"do": "run", "argv": argv, "env": ["PATH=/usr/bin:/bin"], **options}


def sh(script, **options):
    return run("sh", "-c", script, **options)


def python(source, **options):
    return run("python3", "-S", "-c", source, **options)


def step(do, path=None, **options):
    return {"do": do, "path": path, **options}


@dataclass
class Outcome:
    lines: list
    stderr: str

    def __getitem__(self, index):
        """What the step at this index gave."""
        return next(line for line in self.lines if line.get("step") == index)

    @property
    def opening(self):
        return self.lines[0]

    def saw(self, kind, *members):
        found = [line for line in self.lines if line.get("saw") == kind]
        return [tuple(line[name] for name in members) for line in found]

    @property
    def limits(self):
        return [(line["limit"], line["label"]) for line in self.lines if "limit" in line]


class Driver:
    """A copy of the driver and the launcher, which any user can reach."""

    def __init__(self, cage, ordinary=False):
        self.cage = cage
        self.ordinary = ordinary
        if ordinary and os.geteuid() != 0:
            pytest.skip("the tests already run as an ordinary user")
        self.binary = cage.dir / "jail-driver"
        shutil.copy(BUILD / "tests/unit/cage/jail-driver", self.binary)
        for helper in ("agent-cage-launcher", "agent-cage-guest"):
            shutil.copy(BUILD / helper, cage.dir)

    def start(self, *steps, prefix=(), own_network=False, env=None, **spec):
        labelled = [{**one, "label": index} for index, one in enumerate(steps)]
        request = self.cage.write(
            self.cage.fresh_name("request"), json.dumps({**spec, "steps": labelled}, default=str)
        )
        if self.ordinary:
            ids = [f"--reuid={ORDINARY_ID}", f"--regid={ORDINARY_ID}", "--clear-groups"]
            prefix = ["setpriv", *ids, *prefix]
        if own_network:
            unprivileged = [] if os.geteuid() == 0 else ["--map-current-user"]
            prefix = [*OWN_NETWORK, *unprivileged, *prefix]
        with request.open() as stdin:
            process = subprocess.Popen(
                [*prefix, self.binary],
                cwd=self.cage.dir,
                env={**self.cage.env, **(env or {})},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        self.cage.started.append(process)
        return process

    def finish(self, process, status=0):
        done = self.cage.finish(process, status, timeout=PATIENCE_S)
        return Outcome([json.loads(line) for line in done.stdout.splitlines()], done.stderr)

    def __call__(self, *steps, status=0, **spec):
        return self.finish(self.start(*steps, **spec), status)

    def refuses(self, code, status, **spec):
        outcome = self(sh("true"), status=status, **spec)
        assert outcome.stderr.startswith(f"{code}: ") and not outcome.lines
        return outcome.stderr


def under_filter(call, action, listener=False):
    """A prefix that runs a command under a seccomp filter, as a container or WSL2 would."""
    source = f"""
import ctypes, os, platform, struct, sys
seccomp, landlock = {{"x86_64": 317, "aarch64": 277}}[platform.machine()], 444
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, {call}), (6, 0, 0, {action}), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
fd = libc.syscall(seccomp, 1, {8 * listener}, struct.pack("HP", 4, ctypes.addressof(code)))
assert fd >= 0
os.set_inheritable(fd, True)
os.execv(sys.argv[1], sys.argv[1:])
"""
    return ["/usr/bin/python3", "-S", "-c", source]


def on_host(name):
    """A prefix that runs a command in a UTS namespace of its own, which has this host name."""
    source = f"""
import os, socket, sys
socket.sethostname({name!r})
os.execv(sys.argv[1], sys.argv[1:])
"""
    as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    shed = ["/usr/bin/setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
    return ["unshare", "--uts", *as_user, "/usr/bin/python3", "-S", "-c", source, *shed]
