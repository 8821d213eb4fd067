"""What the gateway costs a foreign agent whose history grows long."""

import json
import resource
import shutil
import statistics
from pathlib import Path

import mock_model
from harness import BINARY, Command, seconds, world_with_a_secret

TURNS, ROUNDS = 300, 5


def cpu_seconds(command: Command, folder: Path) -> float:
    """User and system time of the command and all that it started and waited for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds(command, folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder: Path) -> None:
    world = world_with_a_secret(folder)
    script = shutil.copy(Path(__file__).with_name("plain_agent.py"), world / "files")
    python = ["/usr/bin/python3", "-S"]
    with mock_model.running(TURNS) as url:
        for name, flags in (("a growing history", []), ("a moving cache marker", ["--marker"])):
            agent = [*python, "plain_agent.py", *flags]
            config = {"model": "vllm/mock", "baseUrl": url, "command": agent}
            (folder / "agent.json").write_text(json.dumps(config))
            bare: Command = ["env", f"OPENAI_BASE_URL={url}", *python, script, *flags]
            ours: Command = [BINARY, "run", world, "--config", "agent.json"]
            seconds(ours, folder)  # the first run also tries out what the jail offers
            rounds = [(cpu_seconds(bare, folder), cpu_seconds(ours, folder)) for _ in range(ROUNDS)]
            outside, inside = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"  {name:24} CPU outside {outside:.2f} s, in the jail {inside:.2f} s"
                f" {inside / outside:7.2f}x",
                flush=True,
            )
