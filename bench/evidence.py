"""Benchmarks of the record: a run's time against the ledger's length, and verify's speed."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness import BINARY, Command, compare

TS = "2026-01-01T00:00:00.000000Z"
LOG = "telemetry/events.jsonl"

Record = dict[str, object]


def write_chain(path: Path, records: Iterable[Record]) -> str:
    """Writes chained lines, and returns the file's hash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    whole, prev = hashlib.sha256(), "0" * 64
    with path.open("wb") as file:
        for seq, record in enumerate(records):
            members = {"seq": seq, "prev": prev, "ts": TS, **record}
            line = json.dumps(members, separators=(",", ":")).encode()
            prev = hashlib.sha256(line).hexdigest()
            whole.update(line + b"\n")
            file.write(line + b"\n")
    return whole.hexdigest()


def ledger_of(runs: int, seal: str) -> Iterator[Record]:
    yield {"type": "ledger.start", "format": 1, "ledger": "0" * 32}
    for number in range(runs):
        yield {"type": "run.start", "run": f"run-{number}"}
        yield {"type": "run.seal", "run": f"run-{number}", "sha256": seal}


def measure_ledger(folder: Path) -> None:
    """The runs' folders are there too, empty, since a long directory could also slow a start."""
    (folder / "world").mkdir()
    (folder / "world/world.yaml").write_text("name: empty\nversion: 1\ntask: Nothing.\n")
    (folder / "script.jsonl").write_text('{"tool": "finish", "args": {}}\n')
    commands: dict[str, Command] = {}
    for count in (1_000, 100_000):
        runs = folder / f"runs-{count}"
        write_chain(runs / "LEDGER.jsonl", ledger_of(count, "0" * 64))
        for number in range(count):
            (runs / f"run-{number}").mkdir()
        command: Command = [BINARY, "run", "world", "--script", "script.jsonl", "--runs", runs]
        commands[f"a sealed run after {count:,} others"] = command
    compare(commands, folder, repeats=41)


def measure_verify(folder: Path) -> None:
    run = folder / "runs/run-0"
    result: Record = {"type": "result", "ok": True, "output": "x" * 840}
    start: Record = {"type": "run.start", "format": 1, "id": run.name}
    end: Record = {"type": "run.end", "outcome": "completed"}
    sums = f"{write_chain(run / LOG, [start, *[result] * 500_000, end])}  {LOG}\n".encode()
    (run / "SHA256SUMS").write_bytes(sums)
    write_chain(run.parent / "LEDGER.jsonl", ledger_of(1, hashlib.sha256(sums).hexdigest()))
    commands: dict[str, Command] = {
        "openssl dgst -sha256, 500 MB in 500,000 events": ["openssl", "dgst", "-sha256", LOG],
        "verify": [BINARY, "verify", run],
    }
    compare(commands, run, repeats=5)
