"""A small foreign agent with a shell of its own, and the same steps through our own loop."""

from support.foreign import run_client
from support.mock_provider import Call, MockProvider, Reply, by_turn, say

# Comes after support.foreign.CLIENT. `ask` and `answer` let a test send any history.
AGENT = """
import subprocess
TOOLS = [{"type": "function", "function": {"name": "Bash", "parameters": {"type": "object"}}}]
def ask(history):
    return json.loads(chat(*history, tools=TOOLS)["body"])["choices"][0]["message"]
def answer(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}
def run(*argv, **options):
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    return done.stdout.decode()
def carry_out(call):
    name, args = call["function"]["name"], json.loads(call["function"]["arguments"])
    if name == "Bash":
        return run("sh", "-c", args["command"])
    if not name.startswith("mcp__world__"):
        return run("/cage/bin/act", name, json.dumps(args))
    params = {"name": name.removeprefix("mcp__world__"), "arguments": args}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return json.loads(run("/cage/bin/mcp", input=line.encode()))["result"]["content"][0]["text"]
def work():
    history = ["Do the task."]
    for _ in range(20):
        history.append(message := ask(history))
        if not message.get("tool_calls"):
            return tell(message["content"])
        history += [answer(call["id"], carry_out(call)) for call in message["tool_calls"]]
"""


def bash(*commands):
    """One reply that calls the agent's own shell for each command."""
    return Reply(calls=[Call("Bash", {"command": command}) for command in commands])


def run_agent(cage, steps, code="work()", **options):
    """Gives the run, and the requests that the provider got."""
    with MockProvider(by_turn(steps), strict=code == "work()") as mock:
        return run_client(cage, mock, AGENT + code, **options), mock.requests


def run_commands(cage, workload, *commands, closing="Done.", status=0, **config):
    """The same shell commands as a "script", through our "loop", or by a foreign "agent"."""
    if workload == "agent":
        steps = [*map(bash, commands), say(closing)]
        return run_agent(cage, steps, status=status, **config)[0]
    if workload == "script":
        acts = [{"tool": "exec", "args": {"command": command}} for command in commands]
        finish = {"tool": "finish", "args": {"summary": closing}}
        return cage.play(*acts, finish, status=status, **config)
    steps = [Reply(calls=[Call("exec", {"command": command})]) for command in commands]
    with MockProvider([*steps, say(closing)]) as mock:
        config = {"model": "vllm/m", "baseUrl": mock.base_url, "contract": False, **config}
        path = cage.config(world=config.pop("world", None) or cage.world(), **config)
        return cage.run("--config", path, status=status)


WORKLOADS = ["script", "loop", "agent"]
