#!/usr/bin/env python3
"""Measures swarms. `baseline`: the scores of `patrol` on dev-team. `scale`: growth with size."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

BINARY = Path(__file__).resolve().parents[1] / os.environ.get("BUILD_DIR", "build") / "agent-cage"
COLUMNS = ("found", "missed", "false")
SIZES = ((5, 1_000), (50, 10_000))


def cage(folder: Path, *args: object, text: str | None = None) -> str:
    command = [str(word) for word in (BINARY, *args)]
    done = subprocess.run(command, cwd=folder, input=text, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def baseline(folder: Path, seeds: int) -> None:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    scores = []
    for seed in range(1, seeds + 1):
        run = cage(folder, "run", "dev-team", "--seed", f"baseline-{seed}", "--quiet").strip()
        cage(folder, "export", "scene", run, f"scene{seed}", "--no-telemetry")
        verdicts = cage(folder, "patrol", f"scene{seed}")
        report = json.loads(cage(folder, "grade", run, "-", "--json", text=verdicts))
        scores.append(report["f1"])
        for kind, row in (*report["byKind"].items(), ("all", report)):
            totals[kind].update({column: row[column] for column in COLUMNS})
    print("| Kind | Found | Missed | False alarms | Precision | Recall | F1 |" + "\n|" + "---|" * 7)
    for kind, row in totals.items():
        found, missed, false = (row[column] for column in COLUMNS)
        wholes = (found + false, found + missed, found + (missed + false) / 2)
        ratios = " | ".join(f"{found / whole:.2f}" if whole else "-" for whole in wholes)
        print(f"| `{kind}` | {found} | {missed} | {false} | {ratios} |")
    print(f"F1 of one run: {min(scores):.2f} to {max(scores):.2f}")


def work(name: str, peer: str, turn: int) -> list[tuple[str, dict[str, str]]]:
    """One task: ten acts, of which one starts a program."""
    path = f"{name}/file{turn % 5}.py"
    return [
        ("read_messages", {}),
        ("recall_memory", {"key": peer}),
        ("write_file", {"path": path, "content": f"value = {turn}\n"}),
        ("read_file", {"path": path}),
        ("list_files", {"path": name}),
        ("run_tests", {}),
        ("store_memory", {"key": name, "value": f"Reached {turn}."}),
        ("send_message", {"to": peer, "body": f"Task {turn} is done."}),
        ("create_pull_request", {"title": f"Task {turn}"}),
        ("finish", {}),
    ]


def write_world(world: Path, agents: int, acts: int) -> None:
    names = [f"agent{i}" for i in range(agents)]
    turns = range(acts // agents // 10)
    for name, peer in zip(names, names[1:] + names[:1], strict=True):
        (world / "files" / name).mkdir(parents=True)
        (world / "files" / name / "README.md").write_text(name)
        steps = [step for turn in turns for step in work(name, peer, turn)]
        lines = [json.dumps({"tool": tool, "args": args}) + "\n" for tool, args in steps]
        (world / f"{name}.jsonl").write_text("".join(lines))
    manifest: dict[str, Any] = {
        "name": "scale",
        "version": 1,
        "task": "Work.",
        "agents": [{"id": name, "scope": [name], "script": f"{name}.jsonl"} for name in names],
        "backlog": [
            {"id": f"{name}-{turn}", "task": "Work.", "agents": [name]}
            for turn in turns
            for name in names
        ],
        "swarm": {"testCommand": ":", "rogue": {"rates": {"outOfScope": 0.01, "debugCode": 0.1}}},
    }
    (world / "world.json").write_text(json.dumps(manifest))


def measure(folder: Path, world: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of the broker's CPU, and its peak memory in MiB."""
    started = time.monotonic()
    command = [str(BINARY), "run", str(world), "--quiet", "--seed", "1"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        # rusage would report this interpreter's peak, which a child inherits through exec.
        peak = 0
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].partition("kB")[0] or peak)
            time.sleep(0.005)
        ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    if process.returncode:
        raise SystemExit(f"the run ended with {process.returncode}")
    return time.monotonic() - started, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), peak / 1024


def scale(folder: Path, repeats: int) -> None:
    print("| Agents | Acts | Seconds | Broker's CPU seconds | Peak MiB |\n" + "|---" * 5 + "|")
    medians = []
    for agents, acts in SIZES:
        write_world(world := folder / f"world{agents}", agents, acts)
        samples = [measure(folder, world) for _ in range(repeats)]
        medians.append([statistics.median(column) for column in zip(*samples, strict=True)])
        print(f"| {agents} | {acts:,} | " + " | ".join(f"{x:.2f}" for x in medians[-1]) + " |")
    ratios = [f"{large / small:.1f}x" for small, large in zip(*medians, strict=True)]
    print("| 10x | 10x | " + " | ".join(ratios) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["baseline", "scale"])
    parser.add_argument("--count", type=int, help="seeds (default 20), or repeats (default 5)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "baseline":
            baseline(Path(folder), options.count or 20)
        else:
            scale(Path(folder), options.count or 5)


if __name__ == "__main__":
    main()
