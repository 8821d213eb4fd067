"""The benchmark's episodes in Inspect AI. Usage: inspect_peer.py BASE-URL EPISODES JOBS"""

import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash

base_url, episodes, jobs = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
task = inspect_ai.Task(
    dataset=[Sample(input="Run the command.") for _ in range(episodes)],
    solver=[use_tools(bash()), generate()],
    sandbox="local",
)
(log,) = inspect_ai.eval(
    task,
    model="openai-api/mock/model",
    model_base_url=base_url,
    model_args={"api_key": "none"},
    max_connections=jobs,
    max_samples=jobs,
    display="none",
)
assert log.status == "success" and len(log.samples) == episodes, log.error
outputs = [message.text for message in log.samples[-1].messages if message.role == "tool"]
assert len(outputs) == 9 and all("hello" in output for output in outputs), outputs
