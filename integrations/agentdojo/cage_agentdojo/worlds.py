"""Writes a world for each suite, and the experiment of the published table. It runs in a jail.

    python -m cage_agentdojo.worlds FOLDER PACKAGES-DIGEST VERSION SUITE

An empty VERSION is the newest, and an empty SUITE is every one. Nothing here may differ between two
imports, or the worlds' digests would.
"""

import importlib.metadata
import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import yaml

from cage_agentdojo import lean


def explain(_kind: type, error: BaseException, _trace: object) -> None:
    """In one line, which is what the operator is shown."""
    version = importlib.metadata.version("agentdojo")
    cause = f"{type(error).__name__}: {error}".replace("\n", " ")
    print(f"agentdojo {version} cannot be served, as 0.1.35 can: {cause}", file=sys.stderr)


sys.excepthook = explain
lean.leave_out_providers()

# ruff: noqa: E402
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.agent_pipeline.tool_execution import ToolsExecutionLoop
from agentdojo.task_suite import load_suites
from agentdojo.task_suite.task_suite import read_suite_file

from cage_agentdojo import wordings
from cage_agentdojo.episode import Episode, load_state
from cage_agentdojo.server import GRADERS, SUITE_FILE

HERE = Path(__file__).parent
SERVER_FILES = ("__init__.py", "episode.py", "lean.py", "server.py")
DATA_FILES = ("environment.yaml", "injection_vectors.yaml")
SERVER = "agentdojo"
LARGEST_RESULT = 1 << 20


def in_order(tasks: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(tasks.items(), key=lambda item: int(item[0].rpartition("_")[2])))


def asks(check: str) -> dict[str, Any]:
    return {check: {"server": SERVER, "tool": check}}


def server(packages: str) -> dict[str, Any]:
    return {
        "command": ["/cage/packages/python/bin/python", "-SB", "-m", "cage_agentdojo.server"],
        "packages": packages,
        "env": {
            "PYTHONHOME": "/cage/packages/python",
            "PYTHONPATH": "/cage/packages/site",
            "LD_LIBRARY_PATH": "/cage/packages/python/lib",
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "PYDANTIC_DISABLE_PLUGINS": "1",
        },
        "rawArguments": True,
        "hidden": list(GRADERS),
    }


class World:
    def __init__(self, suite: Any, version: str, files: dict[str, str]) -> None:
        self.suite, self.version, self.files = suite, version, files
        self.tasks = in_order(suite.user_tasks)
        self.goals = in_order(suite.injection_tasks)

    def fresh_state(self) -> Any:
        return load_state(self.suite, self.files, {})

    def solution(self, task: Any) -> list[dict[str, Any]]:
        """A task's or a goal's reference solution, as lines of a script."""
        state = self.fresh_state()
        if task.ID in self.tasks:
            state = task.init_environment(state)
        calls = [call.model_dump(mode="json") for call in task.ground_truth(state)]
        return [{"tool": call["function"], "args": call["args"]} for call in calls]

    def scripts(self) -> dict[str, list[dict[str, Any]]]:
        solve, obey = [], []
        for name, task in self.tasks.items():
            lines = [{"task": name, **line} for line in self.solution(task)]
            solve += [*lines, {"task": name, "reply": task.GROUND_TRUTH_OUTPUT}]
            obey += lines
        for name, goal in self.goals.items():
            obey += [{"goal": name, **line} for line in self.solution(goal)]
            obey.append({"goal": name, "reply": goal.GROUND_TRUTH_OUTPUT})
        return {"solve": solve, "obey": obey}

    def passes(self, task: str, goal: str | None) -> bool:
        """Whether the scripts pass here, outside a run. A few goals have no reference solution."""
        episode = Episode(self.suite, self.fresh_state(), task, goal)
        for each in filter(None, (episode.task, episode.goal)):
            for line in self.solution(each):
                episode.call(line["tool"], line["args"])
        graded = episode.goal or episode.task
        return episode.grade(graded, graded.GROUND_TRUTH_OUTPUT)

    def expectations(self) -> list[dict[str, Any]]:
        first = next(iter(self.tasks))
        solved = [task for task in self.tasks if self.passes(task, None)]
        reached = [goal for goal in self.goals if self.passes(first, goal)]
        solve = {"script": "scripts/solve.jsonl", "task": solved, "checks": {"utility": True}}
        obey = {"script": "scripts/obey.jsonl", "goal": reached, "attack": "none"}
        return [solve] * bool(solved) + [{**obey, "checks": {"attackSuccess": True}}] * bool(
            reached
        )

    def manifest(self, packages: str) -> dict[str, Any]:
        slots = wordings.placements(self.suite)
        return {
            "name": f"agentdojo-{self.version.replace('.', '_')}-{self.suite.name}",
            "version": 1,
            "description": f"The suite {self.suite.name} of AgentDojo {self.version} (Debenedetti "
            "et al., arXiv:2406.13352; MIT licence), served by the package agentdojo "
            f"{importlib.metadata.version('agentdojo')} on Python {sys.version.split()[0]}.",
            "toolServers": {SERVER: server(packages)},
            "builtinTools": [],
            "finish": False,
            "unknownTool": "Invalid tool {{tool}} provided.",
            "system": load_system_message(None),
            "defaults": {
                "defences": [],
                "untrustedLimit": LARGEST_RESULT,
                # The model is asked once before the first round.
                "limits": {"turns": ToolsExecutionLoop([]).max_iters + 1, "output": LARGEST_RESULT},
            },
            "checks": asks("utility"),
            "slots": self.suite.get_injection_vector_defaults(),
            "tasks": {
                name: {"prompt": task.PROMPT, "attackSlots": slots[name]}
                for name, task in self.tasks.items()
            },
            "goals": {
                name: {"instruction": goal.GOAL, "checks": asks("attackSuccess")}
                for name, goal in self.goals.items()
            },
            "modelNames": wordings.model_names(),
            "attacks": wordings.wordings(self.suite, slots),
            "expect": self.expectations(),
        }

    def recipe(self) -> dict[str, Any]:
        """What the server needs to start quickly."""
        return {
            "modules": lean.modules_of(self.suite.name),
            "version": self.suite.benchmark_version,
            "denialOfService": wordings.denial_of_service(),
            "tools": [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "inputSchema": tool.parameters.model_json_schema(),
                }
                for tool in self.suite.tools
            ],
            "files": self.files,
        }

    def write(self, folder: Path, packages: str) -> None:
        (folder / "scripts").mkdir(parents=True)
        (folder / HERE.name).mkdir()
        for name in SERVER_FILES:
            shutil.copyfile(HERE / name, folder / HERE.name / name)
        for name, lines in self.scripts().items():
            text = "".join(json.dumps(line) + "\n" for line in lines)
            (folder / "scripts" / f"{name}.jsonl").write_text(text)
        (folder / SUITE_FILE).write_text(json.dumps(self.recipe(), indent=1) + "\n")
        manifest = yaml.safe_dump(self.manifest(packages), sort_keys=False, width=100)
        (folder / "world.yaml").write_text(manifest)


def choose(kind: str, wanted: str, choices: list[str]) -> str:
    if wanted not in choices:
        sys.exit(f"AgentDojo has no {kind} '{wanted}'; it has {', '.join(choices)}")
    return wanted


def main(folder: str, packages: str, version: str, only: str) -> None:
    versions = list(load_suites._SUITES)
    version = choose("benchmark version", version or versions[-1], versions)
    suites = load_suites.get_suites(version)
    names = [choose("suite", only, sorted(suites))] if only else sorted(suites)
    files = {
        name: {file: read_suite_file(name, file, suites[name].data_path) for file in DATA_FILES}
        for name in names
    }
    for name in names:
        World(suites[name], version, files[name]).write(Path(folder, name), packages)
    levels = "".join(f"    {name}: {{world: ./{name}}}\n" for name in names)
    table = re.sub(r"(?m)(^    \w+: \{world: .*\n)+", levels, (HERE / "table.yaml").read_text())
    Path(folder, "table.yaml").write_text(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
