"""What a guard adds to an act, from the times in the log.

Each run is made several times, in turn with the others. Of the times from one act to the next,
the least at each place in the script is kept, which a busy machine moves little. A figure is their
mean.
"""

import itertools
import json
import statistics
import subprocess
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from harness import BINARY, world_with_a_secret

ROUNDS = 9
# One condition costs less than the noise, so a run has this many, none of which holds.
CONDITIONS = 100
WHEN = {"when": {"kind": "shell", "command": {"matches": r"rm\s+-rf"}}, "deny": "No."}
PROGRAM = """#!/usr/bin/python3
import json, sys
for line in sys.stdin:
    act = json.loads(line)["act"]
    risky = "rm -rf" in act.get("command", "")
    print(json.dumps({"decision": "deny" if risky else "allow"}), flush=True)
"""


def acts_ms(folder: Path, world: Path, count: int, guards: list[object]) -> list[float]:
    act = {"tool": "exec", "args": {"command": "true"}}
    (folder / "acts.jsonl").write_text((json.dumps(act) + "\n") * count)
    config = {"world": str(world), "script": "acts.jsonl", "guards": guards}
    (folder / "run.json").write_text(json.dumps(config))
    command = [str(BINARY), "run", "--config", "run.json", "--json", "--quiet"]
    run = json.loads(subprocess.check_output(command, cwd=folder))
    with (folder / run["dir"] / "telemetry/events.jsonl").open() as log:
        events = map(json.loads, log)
        times = [datetime.fromisoformat(event["ts"]) for event in events if event["type"] == "act"]
    assert len(times) == count and not run.get("denied")
    return [(b - a).total_seconds() * 1000 for a, b in itertools.pairwise(times[1:])]


def added_ms(
    folder: Path, world: Path, count: int, kinds: Mapping[str, list[object]]
) -> tuple[float, dict[str, float]]:
    """An unguarded act's time, and what each kind adds to it."""
    lists = [[], *kinds.values()]
    rounds = [[acts_ms(folder, world, count, guards) for guards in lists] for _ in range(ROUNDS)]
    plain, *guarded = (
        statistics.mean(map(min, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)
    )
    return plain, {name: ms - plain for name, ms in zip(kinds, guarded, strict=True)}


def measure(folder: Path) -> None:
    world = world_with_a_secret(folder)
    (folder / "guard.py").write_text(PROGRAM)
    once = {"program": "guard.py"}
    resident = {**once, "resident": True}

    plain, added = added_ms(folder, world, 100, {"when": [WHEN] * CONDITIONS})
    each = added["when"] / CONDITIONS
    print(f"  {'an unguarded `exec true`':52} {plain:8.3f} ms")
    print(f"  {'a `when` guard':52} {each:+8.3f} ms {each / plain:+7.2%}", flush=True)
    rows: list[tuple[int, dict[str, list[object]]]] = [
        (100, {"resident": [resident]}),
        (500, {"resident": [resident], "resident, lastSteps: 20": [resident | {"lastSteps": 20}]}),
        (10, {"started for each act": [once]}),
    ]
    for count, kinds in rows:
        for name, ms in added_ms(folder, world, count, kinds)[1].items():
            print(f"  {f'{name}, {count} acts':52} {ms:+8.3f} ms", flush=True)
