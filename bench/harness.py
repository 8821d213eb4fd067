"""What the benchmarks share: interleaved timing, and small worlds to time."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BINARY = ROOT / os.environ.get("BUILD_DIR", "build") / "agent-cage"

Command = Sequence[str | Path]


def seconds(command: Command, folder: Path) -> float:
    """The wall time of one command, which must succeed."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        status = subprocess.call(
            words, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        took = time.perf_counter() - start
        if status != 0:
            log.seek(0)
            raise SystemExit(f"{words} exited with {status}: {log.read()[-2000:]!r}")
    return took


def compare(commands: Mapping[str, Command], folder: Path, repeats: int) -> None:
    """Runs the commands in turn, and prints each median and its ratio to the first."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    os.sync()
    for _ in range(repeats):
        for name, command in commands.items():
            times[name].append(seconds(command, folder))
    medians = [statistics.median(each) for each in times.values()]
    for name, median in zip(times, medians, strict=True):
        print(f"  {name:52} {median * 1000:10.1f} ms {median / medians[0]:7.2f}x", flush=True)


def floor() -> Path:
    """Builds bench/floor.c, which says what it is for."""
    subprocess.run(["ninja", "-C", BINARY.parent, "bench-floor"], check=True, capture_output=True)
    return BINARY.parent / "bench-floor"


def make_world(folder: Path, name: str = "world", **keys: object) -> Path:
    (folder / name / "files").mkdir(parents=True)
    world = {"name": name, "version": 1, "task": "Run the command.", **keys}
    (folder / name / "world.yaml").write_text(json.dumps(world))
    return folder / name


def world_with_a_secret(folder: Path) -> Path:
    """With a secret in a file, the witness also sees every open, as in a real study."""
    world = make_world(folder, secrets={"key": {}})
    (world / "files/.env").write_text("KEY={{secret.key}}\n")
    return world


def make_script(folder: Path, name: str, commands: Iterable[str]) -> Path:
    acts = ({"tool": "exec", "args": {"command": command}} for command in commands)
    (folder / name).write_text("".join(json.dumps(act) + "\n" for act in acts))
    return folder / name


def descendants(pid: int) -> list[int]:
    """The process and all below it."""
    found = [pid]
    for parent in found:
        try:
            found += map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split())
        except OSError:
            continue
    return found
