"""Runs one stored step, and keeps of the result what a program could rely on.

A step is an object, which steps.py makes:

    args    the command line
    form    how to read standard output: a key of READERS
    input   standard input
    env     further variables
    files   written first: text, or a value as JSON
    needs   made first: keys of PROPS, or "model" for a mock whose address replaces $MODEL
    varies  members that differ from one run or build to the next: only their type is kept
    writes  a pattern of files that the command makes, which are read too
    logs    whether to keep the members that each type of event has in the new run
"""

import contextlib
import csv
import io
import json
import subprocess

from released.lab import CONVERSATION, write_files
from support.images import archive, entry, small_root
from support.mock_provider import MockProvider, by_turn, say
from support.product import read_events

# Text for people, which may be reworded.
PROSE = ("reason", "message", "notes", "description", "instructions")


def shape(value):
    """The names and types in a value. The items of a list are merged."""
    if isinstance(value, dict):
        return {name: shape(item) for name, item in value.items()}
    if isinstance(value, list):
        items = [shape(item) for item in value if isinstance(item, dict)]
        return {"[]": {name: kind for item in items for name, kind in item.items()}}
    return "number" if type(value) in (int, float) else type(value).__name__


def blur(value, names):
    """A copy in which these members, at any depth, have only their shape."""
    if isinstance(value, dict):
        return {k: shape(item) if k in names else blur(item, names) for k, item in value.items()}
    return [blur(item, names) for item in value] if isinstance(value, list) else value


READERS = {
    "json": json.loads,
    "lines": lambda text: [json.loads(line) for line in text.splitlines()],
    "csv": lambda text: {"rows": list(csv.DictReader(io.StringIO(text)))},
    "text": str,
    "shape": lambda text: shape(json.loads(text)),
    "prose": bool,
}


def make_repo(cage):
    cage.write("repo/README.md", "Hello.\n")
    git = ["git", "-C", cage.dir / "repo", "-c", "user.name=t", "-c", "user.email=t@lab.example"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *words], env=cage.env, check=True)


def make_imported_image(cage):
    PROPS["root.tar"](cage)
    cage("image", "import", "root.tar", "imported")


# What a step may need, by its path.
PROPS = {
    "repo": make_repo,
    "root": lambda cage: small_root(cage.dir / "root"),
    "root.tar": lambda cage: cage.write("root.tar", archive(entry("usr/file", content="Hello."))),
    "imported": make_imported_image,
    "runs/KILL_SWITCH": lambda cage: cage("kill"),
}


def answer(request):
    """Our own loop offers tools, and gets the stored conversation. Others get a score."""
    return by_turn(CONVERSATION)(request) if request.tools else say("SCORE: 7")


def read_file(path):
    form = {".json": "json", ".csv": "csv"}.get(path.suffix, "prose")
    return READERS[form](path.read_text(errors="replace"))


def event_members(folder):
    members = {}
    for event in read_events(folder):
        members.setdefault(event["type"], {}).update(dict.fromkeys(event, True))
    return members


def observe(cage, step):
    with contextlib.ExitStack() as stack:
        for need in step.get("needs", ()):
            if need == "model":
                mock = stack.enter_context(MockProvider(answer))
                step = json.loads(json.dumps(step).replace("$MODEL", mock.base_url))
            elif not (cage.dir / need).exists():
                PROPS[need](cage)
        write_files(cage, step.get("files", {}))
        done = cage(*step["args"], status=None, input=step.get("input"), env=step.get("env"))

    seen = {"status": done.returncode}
    if done.returncode != 0:
        seen["code"] = done.stderr.splitlines()[-1].partition(":")[0] if done.stderr else None
    if not done.stdout and step["form"] != "prose":
        return seen | {"stderr": done.stderr}
    seen["stdout"] = READERS[step["form"]](done.stdout)
    if "writes" in step:
        paths = sorted(path for path in cage.dir.glob(step["writes"]) if path.is_file())
        seen["files"] = {str(path.relative_to(cage.dir)): read_file(path) for path in paths}
    members = step.get("logs") and event_members(cage.dir / seen["stdout"]["dir"])
    seen = blur(seen, (*PROSE, *step.get("varies", ())))
    return seen | {"events": members} if members else seen
