"""The boundary `gvisor` beside bare runsc: a launch, and one more act."""

import json
import os
import shutil
import statistics
from pathlib import Path

from harness import BINARY, Command, compare, make_script, seconds, world_with_a_secret
from runs import repeated

ACTS = 300
ROUNDS = 9


def bare_runsc(folder: Path, name: str, command: Command) -> Command:
    """A guest with no jail around it, no trace points, and a read-only root of only /usr."""
    runsc = os.environ.get("AGENT_CAGE_RUNSC") or shutil.which("runsc")
    if not runsc:
        raise SystemExit("these rows need runsc; see docs/reference/gvisor.md")
    bundle = folder / name
    (bundle / "root/usr").mkdir(parents=True)
    for link in ("bin", "lib", "lib64"):
        (bundle / "root" / link).symlink_to(f"usr/{link}")
    config = {
        "ociVersion": "1.0.0",
        "root": {"path": "root", "readonly": True},
        "process": {"args": list(map(str, command)), "cwd": "/", "env": ["PATH=/usr/bin"]},
        "mounts": [{"type": "bind", "source": "/usr", "destination": "/usr", "options": ["ro"]}],
        "linux": {},
    }
    (bundle / "config.json").write_text(json.dumps(config))
    flags = ["--rootless", "--ignore-cgroups", "--network=none", "--overlay2=none"]
    return [runsc, f"--root={bundle}/state", *flags, "run", f"--bundle={bundle}", name]


def sealed_run(world: Path, count: int) -> Command:
    script = make_script(world.parent, f"{count}.jsonl", ["true"] * count)
    return [BINARY, "run", world, "--boundary", "gvisor", "--script", script]


def launch(folder: Path) -> None:
    ours: Command = [BINARY, "exec", "--boundary", "gvisor", "--", "/bin/true"]
    rows = {
        "bare runsc": bare_runsc(folder, "true", ["/bin/true"]),
        "agent-cage exec --boundary gvisor -- /bin/true": ours,
        "a sealed, witnessed run of one act": sealed_run(world_with_a_secret(folder), 1),
    }
    compare(rows, folder, 41)


def acts(folder: Path) -> None:
    """Each side's launch is taken out, as the time of the same work with one act."""
    world = world_with_a_secret(folder)
    counts = (1, ACTS + 1)
    spawn = ["/bin/sh", "-c", "true"]
    sides = {
        "sh -c true, in a bare guest": [
            bare_runsc(folder, f"loop-{count}", repeated(spawn, count)) for count in counts
        ],
        "an act, witnessed and recorded": [sealed_run(world, count) for count in counts],
    }
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, (few, many) in sides.items():
            times[name].append((seconds(many, folder) - seconds(few, folder)) / ACTS)
    medians = [statistics.median(each) for each in times.values()]
    for name, median in zip(times, medians, strict=True):
        print(f"  {name:52} {median * 1000:10.2f} ms {median / medians[0]:7.2f}x", flush=True)
