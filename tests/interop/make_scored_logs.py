"""Runs real Inspect evaluations with every kind of score and ending, and prints Inspect's figures.

The logs go to eval/, json/ and chunked/. There is a task for each way to join a sample's epochs.
"""

import json
import math
import random

from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import ProvenanceData, convert_eval_logs, invalidate_samples, write_eval_log
from inspect_ai.log._recorders.chunked import convert_eval_logs_to_chunked
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, mean, scorer
from inspect_ai.solver import generate, solver

VALUES = {
    "letters": ["C", "I", "N"],
    "partial": ["C", "I", "P"],
    "words": ["Yes", "no", "TRUE", "false", "c", "maybe"],
    "booleans": [True, False],
    "numbers": [0, 1, 7, -2, 0.25],
    "spelt": ["0.5", "3", "+1", ".5", " 2 ", "1e1", "0x1", "inf"],
    "unscored": [1, 0, math.nan],
    "mixed": [True, "P", 0.75, "I"],
    "lists": [[1, 0], [1, 1]],
}
PARTS = {"safe": ["C", "I", None], "length": [1, 2.5, math.nan]}
ENDINGS = ("max_tokens", "model_length", "content_filter", "unknown")
SAMPLES = ["a", "b", "c", "d/e", "invalid", "broken", "flaky", "limited", *ENDINGS]


def draw(name, choices, state):
    return random.Random(f"{name} {state.sample_id} {state.epoch}").choice(choices)


def scorer_of(name):
    @scorer(metrics=[accuracy()], name=name)
    def make():
        async def score(state, _target):
            return Score(value=draw(name, VALUES[name], state))

        return score

    return make()


@scorer(metrics={"*": [mean()]})
def parts():
    async def score(state, _target):
        return Score(value={name: draw(name, values, state) for name, values in PARTS.items()})

    return score


@solver
def go_wrong():
    async def solve(state, _generate):
        if state.sample_id == "broken" or (state.sample_id, state.epoch) == ("flaky", 2):
            raise RuntimeError("broken on purpose")
        if state.sample_id == "limited":
            state.message_limit = 1
        return state

    return solve


def answer(messages, *_):
    name = messages[-1].text.split()[0]
    stop = name if name in ENDINGS else "stop"
    output = ModelOutput.from_content("mockllm/model", f"{name} " * 99, stop_reason=stop)
    # Without this the mock model would fetch a tokenizer.
    output.usage = ModelUsage(input_tokens=10, output_tokens=5, total_tokens=15)
    return output


def task(reducer):
    return Task(
        name=reducer,
        dataset=[Sample(f"{name} " * 99, id=name) for name in SAMPLES],
        solver=[go_wrong(), generate()],
        scorer=[*map(scorer_of, VALUES), parts()],
        epochs=Epochs(3, reducer),
    )


figures = {}
model = get_model("mockllm/model", custom_outputs=answer)
tasks = [task(reducer) for reducer in ("mean", "max", "at_least_2")]
for log in eval(tasks, model, log_dir="eval", fail_on_error=False, display="none"):
    marked = [sample.uuid for sample in log.samples if sample.id == "invalid"]
    write_eval_log(invalidate_samples(log, marked, ProvenanceData(author="test")), log.location)
    figures[log.eval.task] = {
        one.name if one.name == one.scorer else f"{one.scorer}.{one.name}": metric.value
        for one in log.results.scores
        for metric in one.metrics.values()
    }
convert_eval_logs("eval", "json", "json")
convert_eval_logs_to_chunked("eval", "chunked", chunk_size=1, attachments_chunk_bytes=100)
with open("figures.json", "w") as file:
    json.dump(figures, file)
