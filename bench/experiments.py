"""Benchmarks of many episodes: beside Inspect AI, 500 at once, rate limited, in a full folder."""

import hashlib
import json
import re
import subprocess
import time
import urllib.request
from pathlib import Path

import dev_cache
import mock_model
from evidence import LOG, ledger_of, write_chain
from harness import BINARY, ROOT, Command, compare, descendants, make_world, seconds

INSPECT = ("inspect-ai==0.3.298", "agent-client-protocol==0.12.1", "openai==3.76.1")
EPISODES = 500
JOBS = 8


def write_plan(folder: Path, url: str, repeats: int, **keys: object) -> Path:
    plan = {"name": "bench", "world": "world", "model": "vllm/mock", "baseUrl": url}
    path = folder / f"plan-{repeats}.json"
    path.write_text(json.dumps({**plan, "repeats": repeats, **keys}))
    return path


def experiment(plan: Path, jobs: int) -> Command:
    return ["sh", "-c", f'exec "$0" experiment "$1" --jobs {jobs} --runs "runs-$$"', BINARY, plan]


def rate(folder: Path) -> None:
    """Inspect takes minutes, so there are only three rounds. Both sides are warmed up first."""
    make_world(folder)
    peer = [dev_cache.venv(*INSPECT) / "bin/python", ROOT / "bench/inspect_peer.py"]
    with mock_model.running(turns=10) as url:
        seconds(experiment(write_plan(folder, url, 2), JOBS), folder)
        seconds([*peer, url, "2", str(JOBS)], folder)
        rows: dict[str, Command] = {
            f"agent-cage, {EPISODES} ten-turn episodes": experiment(
                write_plan(folder, url, EPISODES), JOBS
            ),
            "Inspect AI with its local sandbox": [*peer, url, str(EPISODES), str(JOBS)],
        }
        compare(rows, folder, repeats=3)


def pss_kib(pid: int) -> int:
    try:
        found = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) if found else 0


def crowd(folder: Path) -> None:
    make_world(folder)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with mock_model.running(turns=2, delay=20) as url:
        command = experiment(write_plan(folder, url, EPISODES), EPISODES)
        words = [str(word) for word in ("prlimit", "--nofile=1024:1024", *command)]
        with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL) as process:
            while int(direct.open(url).read()) < EPISODES:
                assert process.poll() is None, "the episodes were never all in flight"
                time.sleep(0.1)
            pids = descendants(process.pid)
            total = sum(map(pss_kib, pids))
        assert process.returncode == 0
    print(f"  {EPISODES} episodes at once: {len(pids)} processes, {total // 1024} MiB PSS")


def pace(folder: Path) -> None:
    """The budget is exact, so that a refused call that it counted would fail the row."""
    runs, turns = 200, 4
    # The first second's calls may all go at once.
    least = runs * turns / mock_model.CALLS_PER_SECOND - 1
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    make_world(folder)
    with mock_model.running(turns) as url:
        seconds(experiment(write_plan(folder, url, 2), JOBS), folder)
    for limit in ("bucket", "window", "bucket+wait", "window+wait"):
        with mock_model.running(turns, limit=limit) as url:
            plan = write_plan(folder, url, runs, budget={"maxCalls": runs * turns}, retries=0)
            took = seconds(experiment(plan, 32), folder)
            refused = int(direct.open(f"{url}/refused").read())
        share = refused / (runs * turns + refused)
        print(f"  {limit:12} {took:6.1f} s {took / least:5.2f}x, {share:.1%} refused", flush=True)


def fill(runs: Path, sample: Path, count: int) -> None:
    """Runs that all have the log of the real run `sample`, under a ledger that has them."""
    log, sums = (sample / LOG).read_bytes(), (sample / "SHA256SUMS").read_bytes()
    write_chain(runs / "LEDGER.jsonl", ledger_of(count, hashlib.sha256(sums).hexdigest()))
    for number in range(count):
        (runs / f"run-{number}" / LOG).parent.mkdir(parents=True)
        (runs / f"run-{number}" / LOG).write_bytes(log)
        (runs / f"run-{number}/SHA256SUMS").write_bytes(sums)


def beside(folder: Path) -> None:
    """Each round is a new experiment of four scripted runs, from its start to its report."""
    make_world(folder)
    (folder / "script.jsonl").write_text('{"tool": "finish", "args": {}}\n')
    seconds([BINARY, "run", "world", "--script", "script.jsonl", "--runs", "one"], folder)
    fill(folder / "full", next((folder / "one").glob("*/SHA256SUMS")).parent, 20_000)
    plan = "{name: e$$, world: world, script: ./script.jsonl, repeats: 4}"
    line = f'echo "{plan}" | "$0" experiment /dev/stdin --runs '
    commands: dict[str, Command] = {
        "a small experiment in an empty folder": ["sh", "-c", line + "empty-$$", BINARY],
        "beside 20,000 runs": ["sh", "-c", line + "full", BINARY],
    }
    compare(commands, folder, repeats=41)
