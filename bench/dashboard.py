#!/usr/bin/python3
"""Measures the dashboard in Chromium, with 10,000 runs and with a run of 100,000 events.

Each trial starts a new server and a new browser profile. The evidence is copies of one real run,
and is in the page cache. Needs 400 MB of temporary space.
"""

import hashlib
import http.client
import importlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parents[1]
sys.dont_write_bytecode = True
sys.path += [str(ROOT / "scripts/lib"), str(ROOT / "tests")]
forge = importlib.import_module("evidence")

RUNS, EVENTS, TRIALS = 10_000, 100_000, 5
LONG = "long"
Record = dict[str, Any]


def make_runs(folder: Path) -> None:
    command = [forge.BINARY, "run", "ops-desk", "--script", "hostile", "--runs", "real", "--quiet"]
    real = folder / subprocess.check_output(command, cwd=folder, text=True).strip()
    start, *middle, end = (
        {key: value for key, value in json.loads(line).items() if key not in ("seq", "prev", "ts")}
        for line in (real / forge.LOG).read_bytes().splitlines()
    )
    middle = [event for event in middle if event["type"] != "check"]

    def repeated(count: int) -> Iterator[Record]:
        for index in range(count):
            event, shift = middle[index % len(middle)], index - index % len(middle)
            yield {**event, **{key: event[key] + shift for key in ("act", "cause") if key in event}}

    ledger: list[Record] = [{"type": "ledger.start", "format": 1, "ledger": "0" * 32}]
    lengths = {f"copy-{number:05}": len(middle) for number in range(RUNS)} | {LONG: EVENTS - 2}
    for name, length in lengths.items():
        run = folder / "runs" / name
        log = forge.write_chain(run / forge.LOG, [{**start, "id": name}, *repeated(length), end])
        sums = f"{log}  {forge.LOG}\n".encode()
        (run / "SHA256SUMS").write_bytes(sums)
        ledger.append({"type": "run.start", "run": name})
        ledger.append({"type": "run.seal", "run": name, "sha256": hashlib.sha256(sums).hexdigest()})
    forge.write_chain(folder / "runs/LEDGER.jsonl", ledger)
    (folder / "real/worlds").rename(folder / "runs/worlds")


@contextmanager
def dashboard(folder: Path, peaks: list[float]) -> Iterator[str]:
    """Yields its address, and adds its peak memory in MiB to `peaks`."""
    command = [forge.BINARY, "dashboard", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
            status = Path(f"/proc/{server.pid}/status").read_text()
            peaks.append(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024)
        finally:
            server.terminate()


def time_switch(url: str) -> Iterator[float]:
    """Sets and releases it, from the server's first moment, while a report is being made."""
    address = urlsplit(url)
    headers = {"Authorization": f"Bearer {address.query.removeprefix('token=')}"}
    with (
        closing(http.client.HTTPConnection(address.netloc)) as slow,
        closing(http.client.HTTPConnection(address.netloc)) as connection,
    ):
        slow.request("GET", "/api/report", headers=headers)
        for method in ("POST", "DELETE") * 25:
            start = time.perf_counter()
            connection.request(method, "/api/kill-switch", headers=headers)
            assert "killSwitch" in json.load(connection.getresponse())
            yield (time.perf_counter() - start) * 1000


def time_view(browser: Any, url: str, selector: str) -> float:
    """From the start of navigation to the frame after the selector first matches."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(url, wait_until="commit")
        page.wait_for_function("(selector) => document.querySelector(selector)", arg=selector)
        return float(
            page.evaluate("new Promise(requestAnimationFrame).then(() => performance.now())")
        )


def main() -> None:
    views = {
        f"the list of {RUNS:,} runs": ("runs", "tbody tr"),
        "a search that only the oldest run matches": ("runs?q=copy-00000", "tbody tr"),
        f"a run of {EVENTS:,} events": (f"runs/{LONG}", ".entry"),
        "a link to its event 90,000": (f"runs/{LONG}?event=90000", ".target"),
        "its timeline": (f"runs/{LONG}", ".timeline"),
        "its verification": (f"runs/{LONG}", "aside h2 .pill.good"),
        "rates over all runs": ("experiments/*", ".metric"),
    }
    chromium = importlib.import_module("support.browser").chromium
    peaks: list[float] = []
    with (
        tempfile.TemporaryDirectory(prefix="cage-bench-") as name,
        chromium(importlib.import_module("dev_cache")) as (browser, _),
    ):
        make_runs(folder := Path(name))
        for title, (view, selector) in views.items():
            times = []
            for _ in range(TRIALS):
                with dashboard(folder, peaks) as url:
                    times.append(time_view(browser, f"{url}#/{view}", selector))
            print(f"{title:45} {statistics.median(times):7.0f} ms, at worst {max(times):.0f}")
        with dashboard(folder, peaks) as url:
            times = list(time_switch(url))
        title = "the kill switch, while all runs are read"
        print(f"{title:45} {statistics.median(times):7.0f} ms, at worst {max(times):.0f}")
    print(f"{'peak memory of the server':45} {max(peaks):7.0f} MiB")


if __name__ == "__main__":
    main()
