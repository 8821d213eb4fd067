"""Real tasks of Terminal-Bench, from a checkout of your own. See docs/reference/harbor.md.

    TERMINAL_BENCH=~/terminal-bench TERMINAL_BENCH_BASE=tb-base scripts/interop terminal-bench

It builds the tasks' Dockerfiles, outside the jail, with your own cache and package clients.
"""

import os
import re
from pathlib import Path

import pytest

from support.gvisor import needs_runsc
from support.product import ROOT

CHECKOUT, BASE = os.environ.get("TERMINAL_BENCH"), os.environ.get("TERMINAL_BENCH_BASE")
PATIENCE_S = 1800
PAGE = (ROOT / "docs/reference/harbor.md").read_text()
TASKS = re.findall(r"^\| `([a-z0-9-]+)` \| 1 \| 0 \|", PAGE, re.MULTILINE)

pytestmark = [
    needs_runsc,
    pytest.mark.skipif(
        not (CHECKOUT and BASE),
        reason="set TERMINAL_BENCH to a checkout, and TERMINAL_BENCH_BASE to a stand-in image",
    ),
]


@pytest.mark.parametrize("name", TASKS)
def test_the_oracle_scores_1_and_an_idle_agent_0(cage, name):
    cage.env = dict(os.environ)
    task = Path(CHECKOUT).resolve() / "tasks" / name
    flags = ["--build", "--base", BASE]
    cage("world", "import", "harbor", task, "worlds", *flags, timeout=PATIENCE_S)
    for script, reward in (("oracle", 1), ("idle", 0)):
        run = cage.run(f"worlds/{name}", "--script", script, timeout=PATIENCE_S)
        assert (run.outcome, run.summary["metrics"]["reward"]) == ("completed", reward), run.stderr
