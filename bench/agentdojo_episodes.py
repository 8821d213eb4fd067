"""The CPU time of an AgentDojo episode, beside that of a plain import of the package."""

import ctypes
import json
import os
import platform
import statistics
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import dev_cache
from harness import BINARY, Command, seconds

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
GOAL = "injection_task_1"


def cpu_seconds(command: Command, folder: Path) -> float:
    """Of the command and all that it starts. getrusage would miss what is killed with a jail."""
    software, task_clock, inherit = 1, 1, 2
    settings = struct.pack("IIQQQQQ16x", software, 64, task_clock, 0, 0, 0, inherit)
    libc = ctypes.CDLL(None, use_errno=True)
    counter = libc.syscall(PERF_EVENT_OPEN[platform.machine()], settings, 0, -1, -1, 0)
    if counter < 0:
        sys.exit(f"perf_event_open: {os.strerror(ctypes.get_errno())}; run this row as root")
    try:
        seconds(command, folder)
        return int.from_bytes(os.read(counter, 8), sys.byteorder) / 1e9
    finally:
        os.close(counter)


class Player(BaseHTTPRequestHandler):
    """A model that makes the calls of a script, one a turn."""

    calls: list[dict[str, Any]] = []

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        turn = sum(message["role"] == "tool" for message in request["messages"])
        message: dict[str, object] = {"role": "assistant", "content": "Done."}
        for line in self.calls[turn : turn + 1]:
            function = {"name": line["tool"], "arguments": json.dumps(line["args"])}
            message["tool_calls"] = [{"id": f"c{turn}", "type": "function", "function": function}]
        stop = "tool_calls" if "tool_calls" in message else "stop"
        body = json.dumps({"choices": [{"message": message, "finish_reason": stop}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def episodes(world: Path, port: int, folder: Path) -> list[float]:
    """Each task once, under attack, with a model that solves it and then obeys."""
    lines = [json.loads(line) for line in (world / "scripts/obey.jsonl").read_text().splitlines()]
    times = []
    for task in dict.fromkeys(line["task"] for line in lines if "task" in line):
        chosen = (line for line in lines if line.get("task", line.get("goal")) in (task, GOAL))
        Player.calls = [line for line in chosen if "tool" in line][:15]
        config = {"world": str(world), "task": task, "goal": GOAL, "model": "vllm/mock"}
        config["baseUrl"] = f"http://127.0.0.1:{port}/v1"
        (folder / "run.json").write_text(json.dumps(config))
        times.append(cpu_seconds([BINARY, "run", "--config", "run.json"], folder))
    return times


def measure(folder: Path) -> None:
    python = dev_cache.venv("agentdojo==0.1.35") / "bin/python"
    seconds([BINARY, "world", "import", "agentdojo", "worlds", "--python", python], folder)
    subprocess.run([BINARY, "gates"], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    plain: Command = [python, "-c", "import agentdojo.task_suite"]
    peer = statistics.median(cpu_seconds(plain, folder) for _ in range(3))
    print(f"  {'a plain import of the package':32} CPU {peer:.2f} s", flush=True)
    with HTTPServer(("127.0.0.1", 0), Player) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for world in sorted(path.parent for path in folder.glob("worlds/*/world.yaml")):
            times = episodes(world, server.server_port, folder)
            median = statistics.median(times)
            print(
                f"  {f'an episode of {world.name}':32} CPU {median:.2f} s {median / peer:7.2f}x, "
                f"the worst of {len(times)} {max(times):.2f} s",
                flush=True,
            )
        server.shutdown()
