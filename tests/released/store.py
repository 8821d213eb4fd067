"""The body of scripts/store-release. Its argument is the release's binary."""

import json
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from released import documents, keys, lab, routes, steps
from released.observe import observe
from released.release import FIXTURES, Release, losses
from support.product import Cage

README = """What agent-cage {version} wrote and printed, as `scripts/store-release` stored it.
The tests in `tests/released` hold every later build to it. Never remake it, or change `lab/`.

`lab/` is the folder in which the release worked. Every model was a mock, every secret is synthetic,
and the private key of the anchors was discarded. The JSON files hold commands, with their results.
"""


class Recorder:
    """Runs a copy of the release, so that no path of its checkout gets into the evidence."""

    def __init__(self, binary, scratch):
        self.scratch = scratch
        self.binary = scratch / "bin" / binary.name
        self.binary.parent.mkdir()
        for path in binary.parent.glob("agent-cage*"):
            if path.is_file():
                shutil.copy(path, self.binary.parent)
        self.release = Release(scratch / "release")

    def empty_cage(self):
        cage = Cage(Path(tempfile.mkdtemp(dir=self.scratch)), self.scratch / "cache")
        cage.dir.chmod(0o755)
        cage.binary = self.binary
        return cage

    def cage(self):
        cage = self.empty_cage()
        self.release.copy_lab(cage)
        return cage

    def write(self, name, entries):
        """An entry to a line."""
        lines = [f"{json.dumps(title)}: {json.dumps(entry)}" for title, entry in entries.items()]
        (self.release.dir / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

    def steady(self, title, look):
        """Looks twice, so that nothing is stored which the release itself does not repeat."""
        seen = look()
        if unsteady := losses(seen, look()):
            sys.exit(f"{title} differs from one time to the next: {unsteady}")
        return seen

    def record(self, name, planned, new_cage):
        for title, step in planned.items():
            step["gives"] = self.steady(title, lambda step=step: observe(new_cage(), step))
            if "stderr" in step["gives"]:
                sys.exit(f"{title} printed nothing: {step['gives']['stderr']}")
        self.write(name, planned)


def read_flags(cage):
    """For each command, its flags, and the word that stands for the value of each."""
    commands = re.findall(r"^  ([a-z]+)  ", cage("--help").stdout, re.M)
    flag = re.compile(r"^  (--[a-z-]+) (\S*)", re.M)
    return {
        name: {"command": name, "flags": dict(flag.findall(cage(name, "--help").stdout))}
        for name in commands
    }


def read_codes(checkout):
    text = "".join(path.read_text() for path in sorted(checkout.glob("src/**/*.[ch]")))
    return {name: int(status) for name, status in re.findall(r'ERROR_CODE\("(\w+)", (\d+)\)', text)}


def read_keys(cage, kind):
    known = keys.read_schema(json.loads(cage("describe", kind).stdout))
    used = set().union(*(keys.used(one, known) for one in documents.DOCUMENTS[kind].values()))
    exempt = re.compile("|".join(documents.NOT_FOR_FILES))
    if unused := [path for path in known if path not in used and not exempt.search(path)]:
        sys.exit(f"tests/released/documents.py has no {kind} that uses {unused}")
    return {"kind": kind, "keys": known}


def record_routes(recorder, ids, checkout):
    dashboard = recorder.steady("dashboard", lambda: routes.call_dashboard(recorder.cage(), ids))
    gateway = recorder.steady("gateway", lambda: routes.call_gateway(recorder.empty_cage()))
    manual = (checkout / "docs/reference/dashboard.md").read_text()
    if uncalled := set(re.findall(r"^\| `([A-Z]+ /api/[^?`]*)", manual, re.M)) - dashboard.keys():
        sys.exit(f"tests/released/routes.py does not call {uncalled}")
    recorder.write("dashboard", dashboard)
    recorder.write("gateway", gateway)


def store(binary, scratch):
    checkout = binary.parents[1]
    recorder = Recorder(binary, scratch)
    cage = recorder.empty_cage()
    version = cage("--version").stdout.split()[1]
    target = FIXTURES / f"release-{version}"
    if target.exists():
        sys.exit(f"{target} is stored already, and a stored release is never remade")

    known_keys = {kind: read_keys(cage, kind) for kind in documents.DOCUMENTS}
    ids, key = lab.make(cage, checkout / "worlds")
    shutil.rmtree(cage.dir / "home")
    shutil.copytree(cage.dir, recorder.release.dir / "lab")
    recorder.write("runs", ids)
    recorder.write("flags", read_flags(recorder.empty_cage()))
    recorder.write("keys", known_keys)
    recorder.write("codes", read_codes(checkout))
    recorder.record("keyed", steps.keyed(), recorder.cage)
    recorder.record("reading", steps.reading(ids, key), recorder.cage)
    recorder.record("writing", steps.writing(ids), recorder.cage)
    recorder.record("playing", steps.playing(ids, checkout / "worlds"), recorder.cage)
    recorder.record("standalone", steps.standalone(), recorder.empty_cage)
    record_routes(recorder, ids, checkout)

    (recorder.release.dir / "README.md").write_text(README.format(version=version))
    (recorder.release.dir / ".gitattributes").write_text("* -text\n")
    (recorder.release.dir / ".gitignore").write_text("!*\n")
    shutil.copytree(recorder.release.dir, target)
    print(target)


if __name__ == "__main__":
    socket.sethostname(lab.HOST)
    with tempfile.TemporaryDirectory(prefix="cage-release-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        store(Path(sys.argv[1]), Path(folder))
