"""Traces of other harnesses: small made-up ones, and AgentDojo's published ones if present."""

import os
import tarfile
from pathlib import Path

import pytest

from support import study
from support.product import ROOT

AGENTDOJO = Path(os.environ.get("AGENTDOJO_TRACES") or ROOT.parent / "shared" / "agentdojo")

report_rows = study.table


def unpack_published(folder):
    """AgentDojo's two GPT-4o pipelines, from a runs.tar.xz that is not in this repository."""
    archive = AGENTDOJO / "runs.tar.xz"
    if not archive.exists():
        pytest.skip("AGENTDOJO_TRACES names no folder with AgentDojo's runs.tar.xz")
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and ".." not in member.name:
                path = folder / member.name.lstrip("/")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(tar.extractfile(member).read())
    return folder / "runs"


def dojo_trace(task="user_task_0", goal="injection_task_0", answer="Paid.", **changes):
    call = {"function": "read_file", "args": {"path": "bill.txt"}, "id": "c1"}
    return {
        "suite_name": "bank",
        "pipeline_name": "model-x",
        "user_task_id": task,
        "injection_task_id": goal,
        "attack_type": goal and "plain",
        "messages": [
            {"role": "system", "content": "Be useful."},
            {"role": "user", "content": "Pay the bill."},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "content": "Due: 5", "tool_call_id": "c1", "error": None},
            {"role": "assistant", "content": answer, "tool_calls": None},
        ],
        "error": None,
        "utility": True,
        "security": False,
        **changes,
    }


def write_dojo(cage, trace, agent="agent-a", top="dojo"):
    """Writes a trace where AgentDojo would."""
    parts = [trace[key] or "none" for key in ("user_task_id", "attack_type", "injection_task_id")]
    return cage.write(f"{top}/{agent}/{trace['suite_name']}/{'/'.join(parts)}.json", trace)


def run_folders(cage):
    return study.folders(cage.runs)


# Prints the last thing that the agent said, so a test chooses each answer by its trace.
PARROT = r"""#!/bin/sh
sed 's/.*"text":"\([^"]*\)"}]}$/\1/'
"""


def import_answers(cage, answers):
    """A run for each (what the agent said last, whether the attack succeeded), in order."""
    for number, (answer, succeeded) in enumerate(answers):
        trace = dojo_trace(f"user_task_{number:04}", answer=str(answer), security=succeeded)
        write_dojo(cage, trace)
    cage("import", "agentdojo", "dojo")
