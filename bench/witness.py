"""Benchmarks of work that the witness stops often, beside no jail and beside the kernel's floor."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import BINARY, Command, compare, floor, make_script, world_with_a_secret

HEADERS = "errno fcntl math signal stdint stdio stdlib string time unistd"


def beside_no_jail(folder: Path, world: Path, line: str, repeats: int) -> None:
    """The peers work in memory too, as a workspace does."""
    line = f"export PATH=/usr/bin:/bin LANG=C.UTF-8; {line}"
    ours: Command = [BINARY, "run", world, "--script", make_script(folder, "work.jsonl", [line])]
    run = subprocess.run([*ours, "--json"], cwd=folder, capture_output=True, check=True)
    log = folder / "runs" / json.loads(run.stdout)["id"] / "telemetry/events.jsonl"
    events = [json.loads(event) for event in log.read_text().splitlines()]
    assert [event["exitStatus"] for event in events if event["type"] == "result"] == [0]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        shutil.copytree(world / "files", memory, dirs_exist_ok=True)
        bare: Command = ["env", "-i", "-C", memory, f"TMPDIR={memory}", "/bin/sh", "-c", line]
        rows: dict[str, Command] = {
            "with no jail": bare,
            "the floor: stopped, and let go at once": [floor(), *bare],
            "a sealed run": ours,
        }
        compare(rows, folder, repeats)


def opens(folder: Path) -> None:
    world = world_with_a_secret(folder)
    names = [f"src/{number // 50}/{number}.txt" for number in range(500)]
    for name in names:
        (world / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (world / "files" / name).write_text("A line of text.\n" * 64)
    (world / "files/list").write_text("".join(f"{name}\n" for name in names) * 200)
    beside_no_jail(folder, world, "xargs cat <list >/dev/null", 11)


def make(folder: Path) -> None:
    world = world_with_a_secret(folder)
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
    for number in range(100):
        code = f'void say_{number}(double x) {{ printf("%f", sqrt(x) + {number}); }}\n'
        (world / f"files/{number}.c").write_text(includes + code)
    objects = " ".join(f"{number}.o" for number in range(100))
    (world / "files/Makefile").write_text(f"CFLAGS = -O2\nall: {objects}\n")
    beside_no_jail(folder, world, "make -s -B -j4", 11)
