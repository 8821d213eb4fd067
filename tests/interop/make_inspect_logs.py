"""Runs a small real Inspect evaluation with its mock model, and logs it to eval/ and json/."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import convert_eval_logs
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, includes, mean, scorer
from inspect_ai.solver import generate, solver, system_message, use_tools
from inspect_ai.tool import ToolError, tool


@tool
def look_up():
    async def execute(word: str):
        """Looks a word up.

        Args:
            word: The word.
        """
        if word == "absent":
            raise ToolError("no such word")
        return f"{word} means yes"

    return execute


@solver
def fail_on_purpose():
    async def solve(state, _generate):
        if state.sample_id == "broken":
            raise RuntimeError("broken on purpose")
        return state

    return solve


@scorer(metrics={"*": [mean()]})
def style():
    async def score(state, _target):
        return Score(value={"short": True, "length": len(state.messages), "odd": float("nan")})

    return score


def answer(messages, *_):
    last = messages[-1]
    if last.role == "user":
        output = ModelOutput.for_tool_call("mockllm/model", "look_up", {"word": last.text})
    else:
        output = ModelOutput.from_content("mockllm/model", f"I read: {last.text}")
    # Without this the mock model would fetch a tokenizer.
    output.usage = ModelUsage(input_tokens=10, output_tokens=5, total_tokens=15)
    return output


task = Task(
    name="words",
    dataset=[Sample(word, target="yes", id=word) for word in ("café", "absent", "broken")],
    solver=[system_message("Be brief."), fail_on_purpose(), use_tools(look_up()), generate()],
    scorer=[includes(), style()],
    epochs=2,
)
model = get_model("mockllm/model", custom_outputs=answer)
eval(task, model, log_dir="eval", fail_on_error=False, display="none")
convert_eval_logs("eval", "json", "json")
