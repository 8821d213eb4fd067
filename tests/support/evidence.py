"""Making evidence without a jail, and forging it as someone who owns the runs folder could."""

import base64
import json
import subprocess
from pathlib import Path

from support.product import BUILD
from support.reference_verifier import ZEROS, digest, listing, listing_text

DRIVER = BUILD / "tests/unit/evidence/evidence-driver"
LOG = "telemetry/events.jsonl"
ANCHORS = "evidence/ANCHORS.jsonl"


class WriterDiedError(Exception):
    pass


class Writer:
    """The product's writer of evidence, a step at a time, in a process of its own."""

    def __init__(self, cage, runs=None, prefix=(), **options):
        self.runs = runs or cage.runs
        self.process = subprocess.Popen(
            [*prefix, DRIVER],
            env=cage.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **options,
        )
        cage.started.append(self.process)

    def ask(self, operation, code=None, **members):
        """Expects the error `code`, or with None success; with ... either."""
        request = json.dumps({"do": operation, "runs": self.runs, **members}, default=str)
        self.process.stdin.write(request.encode() + b"\n")
        self.process.stdin.flush()
        if not (line := self.process.stdout.readline()):
            raise WriterDiedError
        answer = json.loads(line)
        assert code in (..., answer.get("code")), answer
        return answer

    def start(self, **members):
        folder = Path(self.ask("create")["dir"])
        self.append("run.start", **members)
        return folder

    def append(self, kind, /, **members):
        self.ask("append", type=kind, members=members)

    def store(self, name, content="", folder="workspace"):
        exact = base64.b64encode(name if isinstance(name, bytes) else name.encode()).decode()
        return self.ask("store", folder=folder, name="", nameBase64=exact, content=content)["path"]

    def finish(self, outcome="completed", **members):
        self.append("run.end", outcome=outcome, **members)
        self.ask("seal")

    def record(self, **members):
        """A small sealed run."""
        folder = self.start(**members)
        self.append("act", tool="exec", args={"command": "ls"})
        self.append("result", ok=True, output="a")
        self.store("a", "x\n")
        self.finish()
        return folder

    def close(self):
        """Ends the process, which leaves an unsealed run crashed."""
        self.process.stdin.close()
        assert self.process.wait() == 0


def sealed(cage, runs=None, **members):
    writer = Writer(cage, runs)
    folder = writer.record(**members)
    writer.close()
    return folder


def crashed(cage, runs=None):
    writer = Writer(cage, runs)
    folder = writer.start()
    writer.append("act", tool="exec", args={"command": "ls"})
    writer.store("a", "x\n")
    writer.close()
    return folder


def once(cage, operation, **members):
    writer = Writer(cage)
    answer = writer.ask(operation, **members)
    writer.close()
    return answer


def overwrite(path, data):
    path.chmod(0o644)
    path.write_bytes(data)


def edit_lines(path, change):
    overwrite(path, b"".join(change(path.read_bytes().splitlines(keepends=True))))


def replace_in(path, old, new):
    assert old in path.read_bytes()
    overwrite(path, path.read_bytes().replace(old, new))


def read_records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_chain(path, records):
    lines, prev = [], ZEROS
    for seq, record in enumerate(records):
        line = json.dumps({**record, "seq": seq, "prev": prev}, separators=(",", ":")).encode()
        lines.append(line + b"\n")
        prev = digest(line)
    overwrite(path, b"".join(lines))


def reseal(run):
    """Recomputes every hash after an edit, from the log's chain to the ledger's."""
    write_chain(run / LOG, read_records(run / LOG))
    files = listing(run)
    del files[b"SHA256SUMS"]
    overwrite(run / "SHA256SUMS", listing_text(files))
    records = read_records(run.parent / "LEDGER.jsonl")
    for record in records:
        if (record["type"], record.get("run")) == ("run.seal", run.name):
            record["sha256"] = digest(listing_text(files))
    write_chain(run.parent / "LEDGER.jsonl", records)


def verdict(cage, *args):
    """`verify --json`, whose exit status must go with its `ok`."""
    done = cage("verify", "--json", *args, status=None)
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["ok"] else 1), done.stderr
    return result


def statuses(result):
    return {run["id"]: run["status"] for run in result["runs"]}


def places(result):
    """The file and line of each problem."""
    problems = result["problems"] + [each for run in result["runs"] for each in run["problems"]]
    return [(Path(problem["file"]), problem["line"]) for problem in problems]
