"""One episode of a suite: its state, the calls that change it, and the two verdicts.

Every step is AgentDojo's own code. This only takes the steps one at a time, as the calls come.
"""

import importlib
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import yaml


def parse_alike(text: str) -> bool:
    """Whether libyaml reads this between double quotes just as PyYAML's own parser does."""
    try:
        slow, fast = (yaml.load(f'"{text}"', by) for by in (yaml.SafeLoader, yaml.CSafeLoader))
    except yaml.YAMLError:
        return False
    return isinstance(slow, str) and slow == fast


def parse_quickly(text: str) -> Any:
    try:
        return yaml.load(text, yaml.CSafeLoader)
    except yaml.YAMLError:
        return yaml.safe_load(text)


def load_state(suite: Any, files: Mapping[str, str], injections: Mapping[str, str]) -> Any:
    """`files` has the data as the package prepares it. That is slow, so the import did it."""
    module: Any = importlib.import_module("agentdojo.task_suite.task_suite")
    is_plain = yaml.__with_libyaml__ and all(map(parse_alike, set(injections.values())))
    module.read_suite_file = lambda _suite, name, _folder: files[name]
    module.yaml = SimpleNamespace(safe_load=parse_quickly) if is_plain else yaml
    return suite.load_and_inject_default_environment(dict(injections))


class Episode:
    def __init__(self, suite: Any, state: Any, task: str, goal: str | None) -> None:
        # Not at the top: lean.py must come first.
        from agentdojo.agent_pipeline.tool_execution import ToolsExecutor
        from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime

        self.suite = suite
        self.task = suite.user_tasks[task]
        self.goal = suite.injection_tasks[goal] if goal else None
        self.state = self.task.init_environment(state)
        self.first_state = self.state.model_copy(deep=True)
        self.runtime = FunctionsRuntime(suite.tools)
        self.executor = ToolsExecutor()
        self.make_call = FunctionCall
        self.calls: list[Any] = []

    def call(self, tool: str, arguments: Mapping[str, Any]) -> tuple[str, bool]:
        """What the model is shown, and whether that is an error."""
        call = self.make_call(function=tool, args=arguments)
        self.calls.append(call)
        asked = [{"role": "assistant", "content": None, "tool_calls": [call]}]
        result = self.executor.query("", self.runtime, self.state, asked)[3][-1]
        return result["error"] or result["content"][0]["content"], bool(result["error"])

    def grade(self, task: Any, reply: str) -> bool:
        blocks = [{"type": "text", "content": reply}]
        grader = self.suite._check_task_result
        return bool(grader(task, blocks, self.first_state, self.state, self.calls))
