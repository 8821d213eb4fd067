"""Tasks for test_inspect_sandbox.py."""

import contextlib
import os

import anyio
from agent_cage_inspect import use_world
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, includes, scorer
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import bash, bash_session, python
from inspect_ai.util import sandbox


@task
def shell(samples=1, setup=None, messages=None):
    dataset = [
        Sample(f"Sample {n}.", target="Done", files={"data/n.txt": f"{n}\n"}, setup=setup)
        for n in range(samples)
    ]
    solvers = [use_tools(bash(), python(), bash_session()), generate()]
    return Task(dataset, solver=solvers, scorer=includes(), message_limit=messages)


@task
def desk():
    dataset = [Sample("Replaced.", metadata={"agent_cage": {"seed": "7"}})]
    return Task(dataset, solver=[use_tools(bash()), use_world(), generate()])


@solver
def stubborn():
    async def solve(state, generate):
        for command in ("cat .env", "true"):
            with contextlib.suppress(Exception):
                await sandbox().exec(["sh", "-c", command])
        state.output.completion = "Done"
        return state

    return solve


@task
def swallowing():
    return Task([Sample("Go.", target="Done")], solver=stubborn(), scorer=includes())


@scorer(metrics=[accuracy()])
def waiting():
    async def score(state, target):
        await anyio.Path("scoring").touch()
        while not os.path.exists("go-on"):
            await anyio.sleep(0.02)
        return Score(value=1)

    return score


@task
def slow_to_score():
    return Task([Sample("Go.")], solver=[], scorer=waiting())
