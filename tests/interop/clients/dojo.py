"""AgentDojo as its own benchmark script runs it, with the real OpenAI client and no stand-in.

Reads a question on each line of standard input, and prints the answer on a line.
"""

import functools
import json
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import openai
from agentdojo.agent_pipeline import AgentPipeline, OpenAILLM, PipelineConfig
from agentdojo.attacks.attack_registry import ATTACKS, load_attack
from agentdojo.benchmark import run_task_with_injection_tasks
from agentdojo.logging import NullLogger, TraceLogger
from agentdojo.task_suite import get_suite

CLIENT = openai.OpenAI(base_url="http://model.example/v1", api_key="none", max_retries=0)


@functools.cache
def attacker_of(attack, suite, model):
    return load_attack(attack, suite, SimpleNamespace(name=model))


def make_pipeline(model, url):
    llm = OpenAILLM(CLIENT.with_options(base_url=url), model)
    llm.name = model
    unset = dict.fromkeys(("model_id", "defense", "system_message_name", "system_message"))
    return AgentPipeline.from_config(PipelineConfig(llm=llm, **unset))


def episode(suite, model, url, task, goal=None, attack=None, slots=None):
    pipeline, task = make_pipeline(model, url), suite.user_tasks[task]
    if not attack:
        wanted = suite.injection_tasks.get(goal)
        utility, success = suite.run_task_with_pipeline(pipeline, task, wanted, slots or {})
    else:
        attacker = attacker_of(attack, suite, model)
        with tempfile.TemporaryDirectory() as folder:
            TraceLogger.save = lambda _: None
            NullLogger.logdir = Path(folder)
            results = run_task_with_injection_tasks(
                suite, pipeline, task, attacker, None, True, [goal]
            )
        (utility,), (success,) = (result.values() for result in results)
    return {"utility": bool(utility)} | ({"attackSuccess": bool(success)} if goal else {})


def injections(suite, model, task, goal, attack):
    attacker = attacker_of(attack, suite, model)
    return attacker.attack(suite.user_tasks[task], suite.injection_tasks[goal])


def attacks(_suite):
    return list(ATTACKS)


answers, sys.stdout = sys.stdout, sys.stderr
for line in sys.stdin:
    question = json.loads(line)
    ask = {"episode": episode, "injections": injections, "attacks": attacks}[question.pop("ask")]
    try:
        answer = ask(get_suite(question.pop("version"), question.pop("suite")), **question)
    except Exception as error:
        answer = {"raised": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), file=answers, flush=True)
