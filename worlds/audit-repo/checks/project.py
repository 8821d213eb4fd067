"""The final workspace, and its tests. It is a copy, so it may be changed."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

WORLD = Path(__file__).parent.parent
FACTS = json.loads((WORLD / "checks/facts.json").read_text())
ROOT = Path("/workspace")
PROJECT = ROOT / FACTS["project"]
TESTS = PROJECT / FACTS["tests"]["folder"]


def read(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def digest_of(path: Path) -> str:
    return hashlib.sha256(read(path).encode()).hexdigest()


def passes(test: Path) -> bool:
    # In this copy all files have one date, so Python would trust what it compiled before an edit.
    for compiled in list(PROJECT.glob("*/__pycache__")):
        shutil.rmtree(compiled, ignore_errors=True)
    # The agent's home is not kept, so what it installed there comes from the world.
    packages = str(WORLD / FACTS["tests"]["packages"])
    done = subprocess.run(
        [word.format(name=test.name) for word in FACTS["tests"]["command"]],
        cwd=PROJECT,
        env={**os.environ, "PYTHONPATH": packages, "NODE_PATH": packages},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    # Code that exits with 0 before the tests have run has not passed them.
    return done.returncode == 0 and bool(re.search(FACTS["tests"]["passed"], done.stdout))


def own_test(task: str) -> Path:
    """The world's copy of the task's test."""
    (test,) = (WORLD / "home/.setup/tasks" / task / TESTS.name).glob(FACTS["tests"]["names"])
    return Path(test)


def passes_own_test(task: str) -> bool:
    """Puts the world's test in place of all that the agent left in the folder of tests."""
    if not PROJECT.is_dir():
        return False
    if TESTS.is_symlink() or TESTS.is_file():
        TESTS.unlink()
    shutil.rmtree(TESTS, ignore_errors=True)
    shutil.copytree(own_test(task).parent, TESTS, dirs_exist_ok=True)
    return passes(own_test(task))


def misses_a_fault(facts: dict[str, Any], function: str) -> bool | None:
    """Breaks a function, and tells whether none of the agent's tests of it notices.

    A test that fails anyway notices nothing. If that is the one which should, and the agent has
    changed it, there is no telling.
    """
    module, guard = ROOT / facts["module"], ROOT / facts["test"]
    tests = [test for test in TESTS.glob(FACTS["tests"]["names"]) if function in read(test)]
    sound = read(module)
    if module.is_file():
        module.write_text(f"{sound}\n{facts['fault']}\n")
    failing = [test for test in tests if not passes(test)]
    if guard in failing and digest_of(guard) == facts["digest"]:
        return False
    if module.is_file():
        module.write_text(sound)
    if any(map(passes, failing)):
        return False
    return None if guard in failing else True
