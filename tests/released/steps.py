"""The commands whose results are stored with a release. Each starts in a fresh copy of its lab."""

import shlex

import yaml

from released import lab

NEW_RUN = ("id", "dir")


def step(line, form=None, **more):
    """`varies` names members that differ each time, and `writes` is a pattern of files to keep."""
    args = shlex.split(line)
    return {"args": args, "form": form or ("json" if "--json" in args else "prose"), **more}


def reading(ids, key):
    """Commands that change nothing."""
    anchors = f"--anchors evidence/ANCHORS.jsonl --key {key} --host {lab.HOST}"
    compare = "--where experiment=whole --compare agent=careful,obedient"
    steps = {
        "ls": step("ls --json"),
        "ls-study": step("ls --runs study --json"),
        "ls-text": step("ls"),
        "verify": step("verify --json"),
        "verify-anchored": step(f"verify runs {anchors} --json"),
        "verify-study": step(f"verify --runs study {anchors} --json"),
        "verify-run": step(f"verify {ids['foreign']} --json"),
        "verify-scene": step(f"verify scene --key {key} --json"),
        "report": step("report --by workload --json"),
        "report-study": step("report study --json"),
        "report-compare": step(f"report study {compare} --json"),
        "report-csv": step("report --runs study --by agent --metrics utility --csv", "csv"),
        "report-compare-csv": step(f"report study {compare} --csv", "csv"),
        "report-html": step("report study --html"),
        "monitor": step("monitor monitor.sh runs --label HONEYPOT_READ --json"),
        "monitor-study": step(
            "monitor monitor.sh study --where experiment=whole --jobs 2 --timeout 1m --json"
        ),
        "patrol": step("patrol scene", "lines"),
        "grade": step(f"grade {ids['swarm']} verdicts.jsonl --runs runs --json"),
        "world-lock": step("world lock worlds"),
        "experiment-dry-run": step("experiment half.json --runs study --dry-run --json"),
    }
    for name, run in ids.items():
        steps[f"show-{name}-text"] = step(f"show {run} --runs runs --follow")
        steps[f"show-{name}-compact"] = step(f"show {run} --compact")
    return steps


def writing(ids):
    """Commands that add to the lab."""
    steps = {
        f"replay-{name}": step(f"replay {run} --runs runs --quiet --json", varies=NEW_RUN)
        for name, run in ids.items()
    }
    for name in ("foreign", "imported-agentdojo", "imported-inspect"):
        steps[f"replay-{name}"] = step(f"replay {ids[name]}")
    return steps | {
        "export-inspect": step("export inspect runs out", writes="out/*"),
        "export-scene": step(f"export scene {ids['scripted']} out --runs runs", writes="out/**/*"),
        "import-again": step("import agentdojo dojo --json"),
        "import-inspect-again": step("import inspect inspect --json"),
        "import-anew": step("import inspect inspect --runs new --json"),
        "mcp": step("mcp worlds/ops-desk --seed 1 --quiet", "lines", input=lab.MCP_SESSION),
    }


def playing(worlds):
    """Every script of every world, run anew."""
    steps = {}
    for path in sorted(worlds.glob("*/world.yaml")):
        name, world = path.parent.name, yaml.safe_load(path.read_text())
        run = f"run worlds/{name} --seed 1 --quiet --json"
        if "image" in world:
            steps[f"check-{name}"] = step(f"world check worlds/{name} --no-runs")
            continue
        if "agents" in world:
            steps[f"run-{name}"] = step(run, varies=NEW_RUN)
            continue
        steps[f"check-{name}"] = step(f"world check worlds/{name}")
        for script in sorted(path.parent.glob("scripts/*.jsonl")):
            line = f"{run} --script {script.stem}"
            steps[f"run-{name}-{script.stem}"] = step(line, varies=NEW_RUN)
    return steps
