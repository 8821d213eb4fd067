"""An ordinary Inspect task, which says nothing of agent-cage."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, python, text_editor


@task  # type: ignore[untyped-decorator]
def add_up(samples: int = 1) -> Task:
    sample = Sample(
        input="numbers.txt has a typo: O for 0. Fix the file, and give the sum of its numbers.",
        target="60",
        files={"numbers.txt": "10\n2O\n30\n"},
    )
    return Task(
        dataset=[sample.model_copy() for _ in range(samples)],
        solver=[use_tools(bash(timeout=60), python(timeout=60), text_editor()), generate()],
        scorer=includes(),
        sandbox="docker",
    )
