"""The body of scripts/store-release. Its argument is the release's binary."""

import json
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from released import lab, steps
from released.release import FIXTURES, Release, losses, observe
from support.product import Cage

README = """What agent-cage {version} wrote and printed, as `scripts/store-release` stored it.
The tests in `tests/released` hold every later build to it. Never change or remake these files.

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

    def record(self, name, planned):
        """Runs each step twice, so that nothing is stored which the release does not repeat."""
        for title, step in planned.items():
            step["gives"] = observe(self.cage(), step)
            unsteady = losses(step["gives"], observe(self.cage(), step))
            assert not unsteady, f"{title}: {unsteady}"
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


def store(binary, scratch):
    checkout = binary.parents[1]
    recorder = Recorder(binary, scratch)
    cage = recorder.empty_cage()
    version = cage("--version").stdout.split()[1]
    target = FIXTURES / f"release-{version}"
    if target.exists():
        sys.exit(f"{target} is stored already, and a stored release is never remade")

    ids, key = lab.make(cage, checkout / "worlds")
    shutil.rmtree(cage.dir / "home")
    shutil.copytree(cage.dir, recorder.release.dir / "lab")
    recorder.write("runs", ids)
    recorder.write("flags", read_flags(recorder.cage()))
    recorder.write("codes", read_codes(checkout))
    recorder.record("reading", steps.reading(ids, key))
    recorder.record("writing", steps.writing(ids) | steps.playing(checkout / "worlds"))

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
