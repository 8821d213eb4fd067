"""A solver that gives the model the task and the tools of the run's world."""

from typing import Any

from inspect_ai.model import ChatMessageSystem
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef, ToolError, ToolParams
from inspect_ai.util import sandbox

from .client import Message, Run
from .sandbox import AgentCageSandbox


def as_tool(run: Run, offered: Message) -> Tool:
    async def execute(**arguments: Any) -> str:
        result = await run.call(offered["name"], arguments)
        if not result.members.get("ok"):
            raise ToolError(result.text)
        return result.text

    parameters = ToolParams.model_validate(offered["parameters"])
    for name, parameter in parameters.properties.items():
        parameter.description = parameter.description or name  # Inspect insists on one
    description = offered["description"] or offered["name"]
    return ToolDef(execute, offered["name"], description, parameters).as_tool()


@solver  # type: ignore[untyped-decorator]
def use_world() -> Solver:
    """Puts the world's task in place of the sample's input, and adds the world's own tools."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        run = sandbox().as_type(AgentCageSandbox).run
        state.user_prompt.text = run.ready["task"]
        if instructions := run.ready["instructions"].strip():
            state.messages.insert(0, ChatMessageSystem(content=instructions))
        state.tools = [*state.tools, *(as_tool(run, offered) for offered in await run.tools())]
        return state

    return solve
