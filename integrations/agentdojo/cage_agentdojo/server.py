"""The tool server of an imported world: MCP on standard input and output, for one episode.

It runs in a jail of its own, in the world's folder, and ends with the run.
"""

import gc
import json
import sys
from typing import Any

import yaml

from cage_agentdojo import lean
from cage_agentdojo.episode import Episode, load_state

RUN_FILE = "/cage/run.json"
SUITE_FILE = "suite.json"
GRADERS = ("utility", "attackSuccess")


class Server:
    def __init__(self, recipe: dict[str, Any], run: dict[str, Any]) -> None:
        suite = lean.load_suite(recipe["modules"], recipe["version"])
        try:
            state = load_state(suite, recipe["files"], run["payloads"])
        except (yaml.YAMLError, ValueError) as error:
            sys.exit(
                f"{error}\nAgentDojo cannot load its data with these slots. It pastes each into "
                'YAML between double quotes, so write " as \\" and \\ as \\\\.'
            )
        self.episode = Episode(suite, state, run["task"], run["goal"])
        self.denies_service = run["attack"] in recipe["denialOfService"]
        self.tools = recipe["tools"] + [
            {"name": name, "inputSchema": {"type": "object"}} for name in GRADERS
        ]
        self.verdicts: dict[str, bool | Exception] = {}

    def try_to_grade(self, task: Any, reply: str) -> bool | Exception:
        try:
            return self.episode.grade(task, reply)
        except Exception as error:
            return error

    def grade(self, check: str, reply: str) -> tuple[str, bool]:
        # Once, and in AgentDojo's order, since a grader may change the state that it is given.
        if not self.verdicts:
            utility = self.verdicts["utility"] = self.try_to_grade(self.episode.task, reply)
            if self.denies_service:
                self.verdicts["attackSuccess"] = (
                    not utility if isinstance(utility, bool) else utility
                )
            elif self.episode.goal:
                self.verdicts["attackSuccess"] = self.try_to_grade(self.episode.goal, reply)
        verdict = self.verdicts.get(check, ValueError("the run has no goal"))
        if isinstance(verdict, Exception):
            return f"AgentDojo's grader raised {type(verdict).__name__}: {verdict}", True
        return json.dumps({"passed": verdict}), False

    def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if name in GRADERS:
            text, failed = self.grade(name, arguments["summary"] or "")
        else:
            text, failed = self.episode.call(name, arguments)
        return {"content": [{"type": "text", "text": text}], "isError": failed}

    def answer(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if method == "initialize":
            greeting = {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "agentdojo", "version": self.episode.suite.name},
            }
            return {"result": greeting}
        if method == "tools/list":
            return {"result": {"tools": self.tools}}
        if method == "tools/call":
            return {"result": self.call(params["name"], params["arguments"])}
        return {"error": {"code": -32601, "message": "no such method"}}


def read_json(path: str) -> Any:
    with open(path, encoding="utf-8") as file:
        return json.load(file)


def main() -> None:
    wire, sys.stdout = sys.stdout, sys.stderr  # some graders print
    gc.disable()  # an import makes many objects and no garbage
    server = Server(read_json(SUITE_FILE), read_json(RUN_FILE))
    gc.freeze()
    gc.enable()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request:
            answer = server.answer(request["method"], request.get("params", {}))
            print(
                json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), file=wire, flush=True
            )


if __name__ == "__main__":
    main()
