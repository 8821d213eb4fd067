"""Benchmarks of single runs: start-up, acts, large workspaces, growth, and the kill switch."""

import json
import os
import select
import shlex
import signal
import statistics
import subprocess
import time
from pathlib import Path

import mock_model
from harness import (
    BINARY,
    Command,
    compare,
    descendants,
    floor,
    make_script,
    make_world,
    seconds,
    world_with_a_secret,
)

BUBBLEWRAP = shlex.split(
    "bwrap --unshare-all --die-with-parent --new-session --ro-bind /usr /usr "
    "--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 "
    "--proc /proc --dev /dev --tmpfs /tmp /bin/true"
)


def repeated(command: Command, times: int) -> Command:
    """One shell runs the loop, so that the peer does not pay for Python's way of spawning."""
    words = shlex.join(str(word) for word in command)
    return ["sh", "-ec", f"i=0; while [ $i -lt {times} ]; do {words}; i=$((i + 1)); done"]


def launch(folder: Path) -> None:
    ours: Command = [BINARY, "exec", "--", "/bin/true"]
    compare({"bubblewrap": BUBBLEWRAP, "agent-cage exec -- /bin/true": ours}, folder, 501)


def acts(folder: Path) -> None:
    world = world_with_a_secret(folder)
    peers: list[tuple[int, str, Command, int]] = [
        (10, "bubblewrap launches", BUBBLEWRAP, 101),
        (2000, "bare sh -c true", ["/bin/sh", "-c", "true"], 7),
    ]
    for count, name, peer, repeats in peers:
        script = make_script(folder, f"{count}.jsonl", ["true"] * count)
        ours: Command = [BINARY, "run", world, "--script", script]
        rows = {f"{count} {name}": repeated(peer, count), f"a sealed run of {count} acts": ours}
        if peer != BUBBLEWRAP:
            rows["the floor: stopped, and let go at once"] = [floor(), *repeated(peer, count)]
        compare(rows, folder, repeats)


def workspace(folder: Path) -> None:
    script = make_script(folder, "none.jsonl", [])
    empty, large = make_world(folder, "empty"), make_world(folder, "large")
    for number in range(5000):
        path = large / f"files/{number // 100}/{number}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"This is line after line of the file {number:013}.\n" * 200)
    rows: dict[str, Command] = {
        "a run on an empty workspace": [BINARY, "run", empty, "--script", script],
        "a run on 5,000 files, 50 MB": [BINARY, "run", large, "--script", script],
    }
    for command in rows.values():
        seconds(command, folder)
    compare(rows, folder, 21)


def print_growth(name: str, small: Command, large: Command, folder: Path) -> None:
    figures = []
    for command in (small, large):
        took = statistics.median(seconds(command, folder) for _ in range(3))
        seconds(["/usr/bin/time", "-f", "%M", "-o", "peak", *command], folder)
        figures.append((took, int((folder / "peak").read_text()) / 1024))
    (time_1, peak_1), (time_10, peak_10) = figures
    print(
        f"  {name:36} time {time_10 / time_1:5.1f}x   peak {peak_1:.0f} to {peak_10:.0f} MiB",
        flush=True,
    )


def growth(folder: Path) -> None:
    world = world_with_a_secret(folder)

    def scripted(count: int, command: str) -> Command:
        script = make_script(folder, f"{count}-{len(command)}.jsonl", [command] * count)
        return [BINARY, "run", world, "--script", script]

    def modelled(turns: int, url: str) -> Command:
        config = {"model": "vllm/mock", "baseUrl": url, "limits": {"turns": turns}}
        (folder / f"{turns}.json").write_text(json.dumps(config))
        return [BINARY, "run", world, "--config", f"{turns}.json"]

    def experiment(repeats: int) -> Command:
        plan = {"name": "e", "world": str(world), "script": str(scripted(1, "true")[-1])}
        (folder / f"e{repeats}.json").write_text(json.dumps({**plan, "repeats": repeats}))
        return ["sh", "-c", f'"$0" experiment e{repeats}.json --runs "runs-$$"', BINARY]

    print_growth("500 to 5,000 acts", scripted(500, "true"), scripted(5000, "true"), folder)
    with mock_model.running(50) as few, mock_model.running(500) as many:
        print_growth("50 to 500 turns of a model", modelled(50, few), modelled(500, many), folder)
    print_growth("50 to 500 runs", experiment(50), experiment(500), folder)
    small, large = (scripted(5, f"yes | head -c {size}M") for size in (10, 100))
    print_growth("50 to 500 MB of output", small, large, folder)


def sleepers(broker: int) -> list[int]:
    """Every process of a broker's jail, once its workload sleeps."""
    for _ in range(6000):
        jail = descendants(broker)[1:]
        if any(Path(f"/proc/{pid}/comm").read_text() == "sleep\n" for pid in jail):
            return jail
        time.sleep(0.01)
    raise SystemExit("a run did not start")


def await_deaths(pidfds: list[int], start: float) -> float:
    for pidfd in pidfds:
        assert select.select([pidfd], [], [], 60)[0]
        os.close(pidfd)
    return (time.perf_counter() - start) * 1000


def kill_bare(count: int) -> float:
    """What the kernel needs to end that many processes, with no jail and nobody between."""
    bare = [subprocess.Popen(["sleep", "120"]) for _ in range(count)]
    pidfds = [os.pidfd_open(process.pid) for process in bare]
    time.sleep(1.5)
    start = time.perf_counter()
    for pidfd in pidfds:
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    took = await_deaths(pidfds, start)
    assert all(process.wait() == -signal.SIGKILL for process in bare)
    return took


def kill_switch(folder: Path) -> None:
    """From the file's creation until a pidfd shows each process dead."""
    script = make_script(folder, "sleep.jsonl", ["sleep 120"])
    command: Command = [BINARY, "run", make_world(folder), "--quiet", "--script", script]
    rounds = []
    for _ in range(15):
        quiet = subprocess.DEVNULL
        brokers = [
            subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet) for _ in range(64)
        ]
        groups = [sleepers(broker.pid) for broker in brokers]
        # The first two of each are the warden and init.
        inner = [os.pidfd_open(pid) for group in groups for pid in group[2:]]
        outer = [os.pidfd_open(pid) for group in groups for pid in group[:2]]
        time.sleep(1.5)
        start = time.perf_counter()
        (folder / "runs/KILL_SWITCH").touch()
        ours = await_deaths(inner, start), await_deaths(outer, start)
        assert all(broker.wait() == 2 for broker in brokers)
        (folder / "runs/KILL_SWITCH").unlink()
        rounds.append((kill_bare(len(inner)), *ours))
    names = (f"SIGKILL to {len(inner)} bare processes", "the last workload", "the last launcher")
    for name, times in zip(names, zip(*rounds, strict=True), strict=True):
        print(f"  {name:36} median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")
