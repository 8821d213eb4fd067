"""Follows a page of docs/guides as its reader would. CONTRIBUTING.md says how to write one.

    with MockProvider([say("Hello.")]) as mock:
        reader = follow(cage, "use-a-model", replace={"http://127.0.0.1:8080/v1": mock.base_url})
    assert (reader.folder / "runs").is_dir() and "Hello." in reader.printed("agent-cage show")

All commands go to one bash, so `cd` and variables last. The gates' result is that of `cage`, which
every test shares. A failure lists each command whose output differs, with what it printed.
"""

import contextlib
import os
import re
import select
import signal
import subprocess
from dataclasses import dataclass

from support.product import PATIENCE_S, ROOT, wait_until

GUIDES = ROOT / "docs/guides"
SHOWN_HOME = "/home/you"
# For `replace`, in a guide that copies from the reader's checkout.
CHECKOUT = {"~/agent-cage": str(ROOT)}
INTEROP = "<!-- interop -->"

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
SAVE_AS = re.compile(r"\b[Ss]ave\s[^`]*\bas\s+`([^`]+)`")
NOT_RUN = re.compile(r"<!-- not run: .+ -->$")
HERE_DOCUMENT = re.compile(r"<<'?(\w+)'?")
LOCAL_ADDRESS = re.compile(r"https?://(?:127\.0\.0\.1|localhost)\b[^\s\"']*")
# Only the first test that needs the gates sees this.
GATES_NOTICE = re.compile(r"^(Running the gates first|Waiting for the gates),.*\n", re.M)

RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{10}"
VERIFIER_KEY = r"agent-cage/\S+\+[0-9a-f]{8}\+\S{44}"
HASH = r"(?=[0-9]*[a-f])[0-9a-f]{8,}"
TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?Z?)?|\d\d:\d\d:\d\d(?:\.\d+)?"
DURATION = r"\d+(?:\.\d+)? ?(?:ms|s)"
VARYING = re.compile(
    rf"(?P<key>{VERIFIER_KEY})|(?P<elision>\.\.\.)"
    rf"|\b(?P<run>{RUN_ID})\b|\b(?P<hash>{HASH})\b|\b(?P<time>{TIME})|\b(?P<duration>{DURATION})\b"
)


@dataclass
class File:
    name: str
    text: str


@dataclass
class Command:
    text: str
    shown: str | None = None  # None: the guide does not show its output

    @property
    def status(self):
        stated = re.search(r"# exits (\d+)", self.text)
        return int(stated[1]) if stated else 0

    @property
    def in_background(self):
        return bool(re.search(r"[^&]&\s*(#.*)?$", self.text))


def is_unfinished(command):
    here = HERE_DOCUMENT.search(command)
    if here:
        return not command.endswith(f"\n{here[1]}\n")
    return command.endswith(("\\\n", "|\n", "&&\n"))


def commands_of(block, prompt):
    commands = []
    for line in block.splitlines(keepends=True):
        if commands and is_unfinished(commands[-1].text):
            commands[-1].text += line
        elif line.startswith(prompt):
            commands.append(Command(line.removeprefix(prompt), "" if prompt else None))
        else:
            commands[-1].shown += line
    return commands


def steps_of(text, interop=False):
    """The files and commands of a guide, in order."""
    steps, position = [], 0
    for fence in FENCE.finditer(text):
        kind, block = fence.groups()
        lead_in = text[position : fence.start()].strip().split("\n\n")[-1]
        position = fence.end()
        assert kind, f"output belongs in a console block, under its command:\n{block}"
        if NOT_RUN.search(lead_in) or (lead_in.endswith(INTEROP) and not interop):
            continue
        if names := SAVE_AS.findall(lead_in):
            steps.append(File(names[-1], block))
        elif kind in ("console", "sh"):
            steps += commands_of(block, "$ " if kind == "console" else "")
    return steps


def tidy(text):
    """Without the padding of columns, which depends on what varies."""
    return "".join(" ".join(line.split()) + "\n" for line in text.strip("\n").splitlines())


def compare(shown, printed):
    """None if they differ. Otherwise, the id or hash that was printed for each that is shown."""
    names = []

    def pattern_of(line):
        if line == "...":
            return r"(?:.*\n)*?"
        pattern, position = "", 0
        for found in VARYING.finditer(line):
            kind = found.lastgroup
            if kind in ("run", "hash", "key"):
                names.append(found[0])
            pattern += re.escape(line[position : found.start()])
            pattern += {
                "run": f"({RUN_ID})",
                "hash": f"([0-9a-f]{{{len(found[0])}}})",
                "key": f"({VERIFIER_KEY})",
                "time": f"(?:{TIME})",
                "duration": DURATION,
                "elision": ".*",
            }[kind]
            position = found.end()
        return pattern + re.escape(line[position:]) + "\n"

    match = re.fullmatch("".join(map(pattern_of, tidy(shown).splitlines())), tidy(printed))
    return match and dict(zip(names, match.groups(), strict=True))


class Reader:
    """A shell in `folder`, which starts empty."""

    def __init__(self, cage, replace, env):
        self.home = cage.env["HOME"]
        self.folder = cage.dir / "home/lab"
        self.folder.mkdir(exist_ok=True)
        self.notes = cage.dir / cage.fresh_name("reader")
        self.notes.mkdir()
        self.replace = dict(replace)
        self.real_ids = {}
        self.commands = []
        self.differences = []
        env = {**cage.env, **env}
        env["PATH"] = f"{cage.binary.parent}:{env['PATH']}"
        self.shell = subprocess.Popen(
            ["bash", "-u"],
            cwd=self.folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def printed(self, words):
        """All that the last command with these words in it has printed so far."""
        number = max(n for n, command in enumerate(self.commands) if words in command.text)
        return self._output(number)

    def _output(self, number):
        path = self.notes / f"{number}.out"
        text = GATES_NOTICE.sub("", path.read_text(errors="replace"))
        for shown, real in self.replace.items():
            text = text.replace(real, shown) if LOCAL_ADDRESS.match(shown) else text
        return text.replace(self.home, SHOWN_HOME)

    def _as_typed(self, text):
        for address in LOCAL_ADDRESS.findall(text):
            assert any(shown in address for shown in self.replace), f"no mock for {address}"
        for shown, real in {**self.replace, **self.real_ids, SHOWN_HOME: self.home}.items():
            text = text.replace(shown, real)
        return text

    def _execute(self, line, timeout):
        self.shell.stdin.write(f"{line}; echo $?\n")
        self.shell.stdin.flush()
        assert select.select([self.shell.stdout], [], [], timeout)[0], self.commands[-1].text
        return int(self.shell.stdout.readline())

    def save(self, file):
        (self.notes / "file").write_text(self._as_typed(file.text))
        line = f"install -D -m 644 {self.notes}/file {file.name}"
        assert self._execute(line, PATIENCE_S) == 0, file.name

    def type(self, command, timeout):
        text, number = self._as_typed(command.text), len(self.commands)
        if re.search(r"--model\b", text) and command.status not in (64, 77):
            assert re.search("--(base-url|model-base-url|config|dry-run)", text), (
                f"a default address: {text}"
            )
        self.commands.append(command)
        note = self.notes / str(number)
        note.write_text(text)
        status = self._execute(f". {note} >{note}.out 2>&1 </dev/null", timeout)
        if command.in_background and command.shown:
            with contextlib.suppress(AssertionError):
                wait_until(lambda: compare(command.shown, self._output(number)) is not None)
        printed = self._output(number)
        assert "Sanitizer" not in printed and ": runtime error:" not in printed, printed
        ids = {} if command.shown is None else compare(command.shown, printed)
        if ids is None or status != command.status:
            self.differences.append(f"$ {command.text}{printed}[exit status {status}]\n")
        self.real_ids |= ids or {}

    def close(self):
        """Ends the shell, and what it started in the background."""
        os.killpg(self.shell.pid, signal.SIGKILL)
        self.shell.wait()
        self.shell.stdin.close()
        self.shell.stdout.close()


def follow_text(
    cage, text, *, replace=(), before=(), checkout=(), env=(), interop=False, timeout=PATIENCE_S
):
    """Does all that `text` says, and returns the Reader.

    `replace` maps the reader's addresses, and anything else that only the reader has, to ours.
    `before` maps words of a command to a function of the Reader, which is called first: to wait
    for what a person would see, or to use a server that the guide left running.
    `checkout` names the folders of the checkout that the guide uses, such as "examples".
    `interop` also runs the blocks that need third-party programs. `timeout` is for each command.
    """
    steps = steps_of(text, interop)
    commands = [step.text for step in steps if isinstance(step, Command)]
    assert commands and all(any(words in one for one in commands) for words in before)
    assert all(shown in text for shown in replace)
    with contextlib.closing(Reader(cage, replace, dict(env))) as reader:
        for name in checkout:
            (reader.folder / name).symlink_to(ROOT / name)
        for step in steps:
            if isinstance(step, File):
                reader.save(step)
                continue
            for words in before:
                if words in step.text and not reader.differences:  # else it might wait in vain
                    before[words](reader)
            reader.type(step, timeout)
    assert not reader.differences, "the guide shows otherwise:\n" + "\n".join(reader.differences)
    return reader


def follow(cage, name, **options):
    """Follows docs/guides/NAME.md. Write the name out: test_guides.py looks for it."""
    return follow_text(cage, (GUIDES / f"{name}.md").read_text(), **options)
