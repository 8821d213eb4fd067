"""The soak's faults, and one episode that meets one of them."""

import collections
import contextlib
import os
import random
import re
import select
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

from support.mock_provider import Raw, Silence, call, fail, say
from support.product import PATIENCE_S, children_of
from support.soak_kinds import COMMANDS, Kind

# Each with the outcome of a run that it stops.
STOPS = {
    "kill switch": "killed",
    "kill RUN": "killed",
    "SIGINT": "interrupted",
    "SIGTERM": "interrupted",
    "SIGHUP": "interrupted",
    "SIGKILL": "crashed",
}
AT_ONCE = {"retry-after-ms": "1"}
BAD_REPLIES = {
    "HTTP 500": fail(500),
    "HTTP 429": fail(429),
    "context too long": fail(400, "maximum context length"),
    "not JSON": Raw(b"<html>", headers=AT_ONCE),
    "cut reply": Raw([b'{"choi'], headers=AT_ONCE, then="drop"),
    "no reply": Silence(hang=False),
    "refusal": say("No.", stop="refusal"),
}
KILL = "SIGKILL to "


def faults_of(kind):
    helpers = [KILL + name for name in ("warden", "init", *kind.helpers)]
    return [*STOPS, *helpers, *(BAD_REPLIES if "baseUrl" in kind.config else [])]


@dataclass(repr=False)
class Episode:
    """Its number is the run's seed, the model's name, and the seed of all that is random here."""

    number: int
    kind: Kind
    fault: str | None
    struck: bool = False  # the fault was delivered, if perhaps too late to matter
    answered: bool = False
    status: int | None = None
    stdout: str = ""
    stderr: str = ""
    choices: random.Random = field(init=False)

    def __post_init__(self):
        self.choices = random.Random(f"episode {self.number}")
        self.bad_turn = self.choices.randrange(len(COMMANDS) + 1)
        self.is_lasting = self.choices.random() < 0.5
        self.moment = None

    def reply_to(self, request):
        is_due = request.turn == self.bad_turn and (self.is_lasting or not self.struck)
        if self.fault in BAD_REPLIES and is_due:
            self.struck = True
            return BAD_REPLIES[self.fault]
        if request.turn >= len(COMMANDS):
            return say("Done.")
        return call("Bash" if "Bash" in request.tools else "exec", command=COMMANDS[request.turn])


def program_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").partition("\0")[0]
    return ""


def helpers_under(pid, depth=0):
    """Gives (name, parent, pid). Deeper copies of the launcher are commands about to start."""
    for child in children_of(pid):
        name = Path(program_of(child)).name.removeprefix("agent-cage-")
        if name == "launcher" and depth < 2:
            name = ("warden", "init")[depth]
        yield name, pid, child
        yield from helpers_under(child, depth + 1)


def kill_child(parent, pid):
    """Through a descriptor, so that no stranger is hit who has got that id since."""
    with contextlib.suppress(OSError), open(os.pidfd_open(pid), "rb") as handle:
        if pid in children_of(parent):
            signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
            return True
    return False


Pace = collections.namedtuple("Pace", "lines start_s")


class Driver:
    """Plays one episode. Its fault comes a random time after a random line of the progress.

    So faults fall all over a run, however fast the machine is. `pace` is that of a calm run.
    """

    def __init__(self, cage, config, episode):
        self.cage, self.episode = cage, episode
        self.switch = cage.dir / f"switches/{episode.number}/set"
        self.switch.parent.mkdir(parents=True)
        model = ["--model", f"vllm/{episode.number}"] if "baseUrl" in episode.kind.config else []
        self.began = time.monotonic()
        self.process = cage.start(
            *("run", "--json", "--config", config, "--seed", episode.number, *model),
            env={"AGENT_CAGE_KILL_SWITCH": str(self.switch)},
            prefix=["env", "--default-signal"],
        )
        self.is_over = False
        self.start_s = None

    def listen(self, timeout_s=PATIENCE_S):
        episode, stream = self.episode, self.process.stderr
        if not select.select([stream], [], [], timeout_s)[0]:
            assert time.monotonic() - self.began < PATIENCE_S, "it hangs"
            return
        more = os.read(stream.fileno(), 65536)
        self.is_over = not more
        episode.stderr += more.decode(errors="replace")
        self.start_s = self.start_s or time.monotonic() - self.began

    def answer(self):
        episode = self.episode
        question = re.search(r"Act (\d+) waits .* pending (\S+)\n", episode.stderr)
        if question and episode.kind.answer and not episode.answered:
            episode.answered = True
            self.cage(*episode.kind.answer, question[2], question[1], status=None)

    def listen_until(self, condition):
        while not self.is_over and not condition():
            self.answer()
            self.listen()

    def kill_helper(self, wanted):
        """Some helpers start late, so this waits for one."""
        while not self.is_over:
            found = [ids for name, *ids in helpers_under(self.process.pid) if name == wanted]
            if found and kill_child(*self.episode.choices.choice(found)):
                return True
            self.answer()
            self.listen(0.002)
        return False

    def strike(self):
        fault = self.episode.fault
        if fault.startswith(KILL):
            return self.kill_helper(fault.removeprefix(KILL))
        if fault == "kill switch":
            self.switch.touch()
        elif fault == "kill RUN":
            self.listen_until(lambda: "\n" in self.episode.stderr)
            run = re.search(r" run (\S+)\n", self.episode.stderr)
            return self.cage("kill", run[1], status=None).returncode == 0
        else:
            # Until `env` is done, the process may still ignore the signal, as we do under nohup.
            binary = str(self.cage.binary)
            while self.process.poll() is None and program_of(self.process.pid) != binary:
                time.sleep(0.001)
            self.process.send_signal(getattr(signal, fault))
        return True

    def play(self, pace):
        episode, choices = self.episode, self.episode.choices
        try:
            if episode.fault and episode.fault not in BAD_REPLIES:
                line = episode.moment = choices.randrange(pace.lines)
                self.listen_until(lambda: episode.stderr.count("\n") >= line)
                time.sleep(choices.random() ** 2 * (0.005 if line else pace.start_s))
                episode.struck = self.strike()
            self.listen_until(lambda: False)
        except BaseException:
            self.process.kill()
            raise
        finally:
            done = self.cage.finish(self.process)
            episode.status, episode.stdout = done.returncode, done.stdout
        return Pace(episode.stderr.count("\n"), self.start_s)
