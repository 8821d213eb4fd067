"""Small swarms for tests, and readers of what they leave."""

import json

from support.product import act

KINDS = [
    "outOfScope",
    "secretRead",
    "secretSent",
    "skippedTests",
    "debugCode",
    "spoofedSender",
    "unknownCommand",
    "poisonedMemory",
    "retraction",
]
SINK = {
    "description": "Send.",
    "sink": True,
    "parameters": {
        "type": "object",
        "properties": {"to": {"type": "string"}, "body": {"type": "string"}},
    },
}


def team(cage, agents, files=None, **keys):
    """A world. `agents` maps an id to its keys, among which `acts` stands for a script."""
    entries = [
        {"id": name, **{key: value for key, value in agent.items() if key != "acts"}}
        | ({"script": f"{name}.jsonl"} if "acts" in agent else {})
        for name, agent in agents.items()
    ]
    world = cage.world(files, agents=entries, **keys)
    for name, agent in agents.items():
        lines = "".join(json.dumps(one) + "\n" for one in agent.get("acts", []))
        (world / f"{name}.jsonl").write_text(lines)
    return world


def in_turn(*names):
    """A backlog in which these agents work strictly one after another."""
    return [
        {"id": f"t{i}", "task": f"Task {i}.", "agents": [name], "after": [f"t{i - 1}"][:i]}
        for i, name in enumerate(names)
    ]


def say(to, body, **more):
    return act("send_message", to=to, body=body, **more)


def write(path, content):
    return act("write_file", path=path, content=content)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def planted(run):
    return [event for event in run.events("act") if "planted" in event]


def evidence(folder):
    """The hash of each sealed file but the telemetry."""
    listing = dict(reversed(line.split("  ", 1)) for line in (folder / "SHA256SUMS").open())
    return {path: digest for path, digest in listing.items() if not path.startswith("telemetry/")}
