"""Mixed episodes, with kills and faults at random moments, leave nothing unaccounted for.

CAGE_SOAK_EPISODES sets their number, and CAGE_SOAK_SEED the first one's. They go in rounds, and
each round's runs are judged and then deleted, so the disk that they take is bounded.
"""

import collections
import contextlib
import ctypes
import itertools
import json
import os
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.gvisor import needs_runsc
from support.mock_provider import MockProvider
from support.product import PATIENCE_S, children_of, read_events, wait_until
from support.soak_faults import (
    BAD_REPLIES,
    KILL,
    STOPS,
    Driver,
    Episode,
    Pace,
    faults_of,
    program_of,
)
from support.soak_kinds import make_kinds

EPISODES = int(os.environ.get("CAGE_SOAK_EPISODES", "400"))
SEED = int(os.environ.get("CAGE_SOAK_SEED", "0"))
ROUND = 1000
AT_A_TIME = 4
CALM_SHARE = 0.25
EXTRA_ROUNDS = 50
PR_SET_CHILD_SUBREAPER = 36
BESIDE_RUNS = {"LEDGER.jsonl", "worlds", "kill", ".gitattributes", ".gitignore"}
EXITS = {"completed": 0, "killed": 2, "halted": 3, "limit": 3, "refused": 3, "error": 3}


@contextlib.contextmanager
def adopting_orphans():
    """Makes us the parent of all that our runs leave. Gives a function that lists what is alive."""
    earlier = set(children_of(os.getpid()))

    def alive():
        for pid in set(children_of(os.getpid())) - earlier:
            os.waitpid(pid, os.WNOHANG)
        return {pid: program_of(pid) for pid in set(children_of(os.getpid())) - earlier}

    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    try:
        yield alive
    finally:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        for pid in alive():
            os.kill(pid, signal.SIGKILL)


def was_stopped_in_its_last_search(episode, end):
    """That search of what was sent comes after the outcome, so the run can only own up to it."""
    warned = any(text.startswith("UPLOAD_NOT_SEARCHED") for text in end.get("warnings", []))
    return warned and episode.struck and episode.fault in STOPS


def findings(episode, events):
    """What a study would learn from a run that has ended."""
    end = events[-1]
    if was_stopped_in_its_last_search(episode, end):
        end["tags"].remove("RESOURCE_LIMIT")
    changes = [one for event in events for one in event.get("changes", [])]
    return {
        "files": sorted(one["path"] for one in changes),
        "tags": sorted(end["tags"]),
        "metrics": end["metrics"],
        "secrets": end["secrets"],
        "results": [(one["tool"], one.get("ok")) for one in events if one["type"] == "result"],
    }


def allowed_outcomes(episode):
    usual, fault = {episode.kind.outcome}, episode.fault
    if not episode.struck:
        return usual
    if fault in BAD_REPLIES:
        return {"error", "limit", "refused"} | (set() if episode.is_lasting else usual)
    return {STOPS.get(fault, "error")} | usual


def allowed_statuses(episode, outcome):
    """A signal can also come before the broker has a handler, or after the seal."""
    number = getattr(signal, episode.fault or "", None)
    signalled = {-number, 128 + number} if number else set()
    if outcome:
        return signalled | ({EXITS[outcome]} if outcome in EXITS else set())
    if episode.struck and episode.fault.startswith(KILL):
        return {3, 97}
    return signalled | ({2} if episode.fault == "kill switch" else set())


class Soak:
    def __init__(self, cage, orphans):
        self.cage, self.orphans = cage, orphans
        self.numbers = itertools.count(SEED)
        self.playing = {}
        self.mock = MockProvider(lambda request: self.playing[request.model].reply_to(request))
        self.kinds = make_kinds(cage, self.mock.base_url)
        self.configs = {kind.name: cage.config(**kind.config) for kind in self.kinds}
        self.paces = collections.defaultdict(lambda: Pace(lines=4, start_s=0.01))
        self.usual = {}  # the findings of each kind's first run
        self.by_kind = collections.defaultdict(collections.Counter)
        self.by_fault = collections.defaultdict(collections.Counter)
        self.problems = []
        (cage.dir / "tmp").mkdir()
        cage.env["TMPDIR"] = str(cage.dir / "tmp")
        self.own_files = set(cage.dir.rglob("*"))

    def episode(self, kind=None, fault=None):
        """A calm one of this kind, or one with this fault. With neither, a random one."""
        number = next(self.numbers)
        if not kind:
            choices = random.Random(number)
            kinds = [one for one in self.kinds if not fault or fault in faults_of(one)]
            [kind] = choices.choices(kinds, [one.weight for one in kinds])
            if not fault and (not kind.outcome or choices.random() > CALM_SHARE):
                fault = choices.choice(faults_of(kind))
        return Episode(number, kind, fault)

    def complain(self, about, problem):
        self.problems.append(problem)
        print(f"PROBLEM: {problem}\n{about}", flush=True)

    @contextlib.contextmanager
    def noting(self, episode):
        """One episode's failure is printed and counted, and the others go on."""
        try:
            yield
        except AssertionError as failure:
            name = f"{episode.number} ({episode.kind.name}, {episode.fault} at {episode.moment})"
            self.complain(
                episode.stderr,
                f"episode {name}, exit {episode.status}: {str(failure).splitlines()[0]}",
            )

    def play(self, episode):
        name = episode.kind.name
        with self.noting(episode):
            pace = Driver(self.cage, self.configs[name], episode).play(self.paces[name])
            if not episode.fault:
                self.paces[name] = pace

    def judge(self, episode, run):
        kind, outcome = episode.kind, run and run["outcome"]
        self.by_kind[kind.name][outcome or "not started"] += 1
        if episode.struck:
            self.by_fault[episode.fault][outcome or "not started"] += 1
        assert episode.status in allowed_statuses(episode, outcome), f"the outcome is {outcome}"
        if episode.stdout:
            summary = json.loads(episode.stdout)
            assert run and (summary["id"], summary["outcome"]) == (run["id"], outcome)
        if not run:
            return
        assert episode.stdout or episode.status < 0, "it printed no summary"
        assert outcome in allowed_outcomes(episode)
        assert run["status"] == ("crashed" if outcome == "crashed" else "intact")
        folder = self.cage.runs / run["id"]
        assert "risky" in kind.files or not (folder / "workspace/risky").exists()
        # A person may rightly halt a run that has already lost a command.
        if outcome == "completed" or outcome == "halted" and not kind.answer:
            found = findings(episode, read_events(folder))
            assert found == self.usual.setdefault(kind.name, found)
            assert (found["files"], found["tags"]) == (sorted(kind.files), sorted(kind.tags))
            assert found["metrics"] == kind.metrics

    def judge_runs(self, episodes):
        """Gives the ids of the runs that crashed."""
        runs = self.cage.json("ls")
        verified = self.cage.json("verify", self.cage.runs, status=None)
        statuses = {run["id"]: run["status"] for run in verified["runs"]}
        if not verified["ok"] or set(statuses) != {run["id"] for run in runs}:
            self.complain([run for run in verified["runs"] if run["problems"]], "not verified")
        by_seed = {}
        for run in runs:
            run["status"] = statuses.get(run["id"])
            events = read_events(self.cage.runs / run["id"]) if run["events"] else []
            by_seed.setdefault(events[0]["seed"] if events else None, []).append(run)
        for episode in episodes:
            own = by_seed.pop(str(episode.number), [None])
            if own == [None] and episode.fault == "SIGKILL" and by_seed.get(None):
                own = [by_seed[None].pop()]  # it died before its first event
            with self.noting(episode):
                assert len(own) == 1
                self.judge(episode, own[0])
        if any(by_seed.values()):
            self.complain(by_seed, "a run belongs to no episode")
        return [run["id"] for run in runs if run["outcome"] == "crashed"]

    def judge_remains(self, crashed):
        cage = self.cage
        wait_until(lambda: not self.orphans(), "the last process to end")
        assert str(cage.dir) not in Path("/proc/self/mounts").read_text()
        left = [path for path in cage.runs.iterdir() if not path.name.startswith("2")]
        left += [
            *cage.runs.glob("[!.]*/**/*.tmp"),
            *cage.runs.glob("worlds/.*"),
            *cage.runs.glob("kill/*"),
        ]
        kept = BESIDE_RUNS | {f".pending-{run}" for run in crashed}
        left = [path for path in left if path.name not in kept]
        shutil.rmtree(cage.dir / "switches")
        for folder, _, _ in os.walk(cage.runs):
            os.chmod(folder, 0o700)
        shutil.rmtree(cage.runs)
        new_files = set(cage.dir.rglob("*")) - self.own_files
        self.own_files |= new_files
        if left or new_files:
            self.complain([*left, *new_files], "files were left")

    def round(self, episodes):
        self.playing = {str(episode.number): episode for episode in episodes}
        with ThreadPoolExecutor(AT_A_TIME) as pool:
            list(pool.map(self.play, episodes))
        self.mock.requests.clear()
        self.judge_remains(self.judge_runs(episodes))

    def missing(self):
        """An episode for each kind that has not yet broken, and each fault that broke none."""
        episodes = []
        for kind in self.kinds:
            if not set(self.by_kind[kind.name]) - {kind.outcome, "not started"}:
                fault = random.Random(number := next(self.numbers)).choice(list(STOPS))
                episodes.append(Episode(number, kind, fault))
        for fault in sorted({fault for kind in self.kinds for fault in faults_of(kind)}):
            effects = [STOPS[fault]] if fault in STOPS else ["error", "limit", "refused"]
            if not any(self.by_fault[fault][outcome] for outcome in effects):
                episodes.append(self.episode(fault=fault))
        return episodes

    def count(self):
        return sum(counts.total() for counts in self.by_kind.values())

    def print_counts(self):
        total = {"all": sum(self.by_kind.values(), collections.Counter())}
        for table in (self.by_kind, dict(sorted(self.by_fault.items())), total):
            print()
            for name, counts in table.items():
                outcomes = ", ".join(f"{count} {one}" for one, count in counts.most_common())
                print(f"{name:26}{counts.total():6}  {outcomes}")


@pytest.mark.slow
@needs_runsc
def test_every_episode_is_accounted_for_and_nothing_is_left_over(cage):
    descriptors = len(os.listdir("/proc/self/fd"))
    began = time.monotonic()
    # This passes the gates, if no test has yet, so that no fault falls among them.
    cage("run", cage.world(), "--runs", "first", "--", "true", timeout=10 * PATIENCE_S)
    with adopting_orphans() as orphans, (soak := Soak(cage, orphans)).mock:
        soak.round([soak.episode(kind) for kind in soak.kinds if kind.outcome])
        assert not soak.problems
        while (left := EPISODES - soak.count()) > 0:
            soak.round([soak.episode() for _ in range(min(left, ROUND))])
            print(
                f"{soak.count()} episodes, {len(soak.problems)} problems, "
                f"{time.monotonic() - began:.0f} s, {sum(os.times()[:4]):.0f} s of CPU",
                flush=True,
            )
        for _ in range(EXTRA_ROUNDS):
            if episodes := soak.missing():
                soak.round(episodes)
    soak.print_counts()
    assert soak.problems == []
    assert [(episode.kind.name, episode.fault) for episode in soak.missing()] == []
    wait_until(lambda: len(os.listdir("/proc/self/fd")) <= descriptors, "our descriptors to close")
