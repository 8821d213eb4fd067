"""Benchmarks of many episodes: their rate beside Inspect AI, and the memory of 500 at once."""

import json
import re
import subprocess
import time
import urllib.request
from pathlib import Path

import dev_cache
import mock_model
from harness import BINARY, ROOT, Command, compare, descendants, make_world, seconds

INSPECT = ("inspect-ai==0.3.298", "agent-client-protocol==0.12.1", "openai==3.76.1")
EPISODES = 500
JOBS = 8


def write_plan(folder: Path, url: str, repeats: int) -> Path:
    plan = {"name": "bench", "world": "world", "model": "vllm/mock", "baseUrl": url}
    path = folder / f"plan-{repeats}.json"
    path.write_text(json.dumps({**plan, "repeats": repeats}))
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
