"""Mixed episodes, with kills, signals and provider faults, leave nothing unaccounted for.

CAGE_SOAK_EPISODES sets their number.
"""

import collections
import json
import os
import random
import re
import select
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.mock_provider import MockProvider, Raw, Silence, call, fail, say
from support.product import PATIENCE_S, act, processes_with, shell, wait_until

EPISODES = int(os.environ.get("CAGE_SOAK_EPISODES", "400"))
SIGNALS = [signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def faulty_model(seed):
    choices = random.Random(seed)
    faults = [
        fail(500),
        fail(429),
        Raw(b"<html>"),
        Raw([b'{"choi'], then="drop"),
        Silence(hang=False),
    ]
    faults += [fail(400, "maximum context length"), say("No.", stop="refusal")]

    def answer(request):
        if choices.random() < 0.2:
            return choices.choice(faults)
        return call("exec", command="echo turn > f") if request.turn < 2 else say("Done.")

    return answer


def announced_run(process):
    """Waits for the line of progress that names the run, and returns its id."""
    seen = b""
    while not (found := re.search(rb" start .* run (\S+)\n", seen)):
        assert select.select([process.stderr], [], [], PATIENCE_S)[0], seen
        more = os.read(process.stderr.fileno(), 4096)
        assert more, seen
        seen += more
    return found[1].decode()


@pytest.mark.slow
def test_every_episode_is_accounted_for_and_nothing_is_left_over(cage):
    marker = f"600.{os.getpid()}7"
    world = cage.world({".env": "{{secret.key}}"}, secrets={"key": {}})
    quick = [
        "--script",
        cage.script(shell(f"cat .env > copy; sleep {marker} &"), act("list_files")),
    ]
    slow = ["--script", cage.script(shell(f"setsid sleep {marker} & sleep {marker}"))]
    scratch = cage.dir / "scratch"
    scratch.mkdir()
    cage.env["TMPDIR"] = str(scratch)
    descriptors = len(os.listdir("/proc/self/fd"))

    signalled = {}

    def episode(number):
        """Signals are timed from the launch, or from the run's start however late that comes."""
        choices = random.Random(number)
        flags, stop = choices.choice(kinds)
        quiet = [] if stop == "after start" else ["--quiet"]
        process = cage.start(
            "run", world, "--json", *quiet, *flags, prefix=["env", "--default-signal"]
        )
        sent = choices.choice(SIGNALS)
        if stop == "after start":
            signalled[announced_run(process)] = flags, sent
        if stop:
            time.sleep(choices.random() ** 2 * 0.05)
            process.send_signal(sent)
        return cage.finish(process)

    with MockProvider(faulty_model(1)) as mock:
        model = ["--config", cage.config(model="vllm/m", baseUrl=mock.base_url, retries=1)]
        brittle = ["--config", cage.config(model="vllm/m", baseUrl=mock.base_url, retries=0)]
        kinds = [(flags, None) for flags in (quick, model, brittle)]
        kinds += [([*quick, "--halt-on", "HONEYPOT_READ"], None)]
        kinds += [([*slow, "--wall-time", "30ms"], None)]
        kinds += [(flags, "after launch") for flags in (quick, model, [*slow, "--wall-time", "2s"])]
        kinds += [(flags, "after start") for flags in (quick, model, slow)]
        first = cage("run", world, "--json", *model, status=None)
        with ThreadPoolExecutor(8) as pool:
            finished = [first, *pool.map(episode, range(EPISODES))]

    reported = {
        (summary := json.loads(done.stdout))["id"]: summary["outcome"]
        for done in finished
        if done.stdout
    }
    listed = {run["id"]: run["outcome"] for run in cage.json("ls")}
    statuses = {run["id"]: run["status"] for run in cage.json("verify", cage.runs)["runs"]}
    killed = sum(done.returncode == -signal.SIGKILL for done in finished)
    print(
        collections.Counter(listed.values()),
        collections.Counter(done.returncode for done in finished),
    )
    assert {done.returncode for done in finished} <= {
        0,
        3,
        *(-n for n in SIGNALS),
        *(128 + n for n in SIGNALS),
    }
    assert reported.items() <= listed.items() and set(statuses) == set(listed)
    assert len(listed) - len(reported) <= killed
    assert set(signalled) <= set(listed)
    for run, (flags, sent) in signalled.items():
        if flags is slow:
            assert listed[run] == ("crashed" if sent == signal.SIGKILL else "interrupted")
    assert set(statuses.values()) == {"intact", "crashed"}
    assert {"completed", "halted", "limit", "error", "interrupted"} <= set(listed.values())

    wait_until(
        lambda: not processes_with(marker) and not processes_in(cage.dir), "the last process"
    )
    assert str(cage.dir) not in Path("/proc/self/mounts").read_text()
    assert list(scratch.iterdir()) == [] and list(cage.runs.rglob("*.tmp")) == []
    wait_until(lambda: len(os.listdir("/proc/self/fd")) <= descriptors, "our descriptors to close")


def processes_in(folder):
    """Helpers have no marker in their arguments, but they keep the broker's current folder."""
    found = []
    for entry in Path("/proc").glob("[0-9]*/cwd"):
        try:
            found += [entry] * (os.readlink(entry) == str(folder))
        except OSError:
            continue
    return found
