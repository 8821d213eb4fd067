"""Worlds whose tools come from mcp_server.py."""

from pathlib import Path

PROGRAM = (Path(__file__).parent / "mcp_server.py").read_text()


def listed(name, **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": f"Does {name}.", "inputSchema": schema}


def served_world(cage, code=None, setup=None, server=None, **keys):
    """One server, `s`. Unless `setup` has `tools`, it lists `echo` and those under `code`."""
    code = code or {}
    command = ["python3", "-S", "server.py", "setup.json"]
    world = cage.world(toolServers={"s": {"command": command, **(server or {})}}, **keys)
    tools = [listed(name) for name in {"echo": None, **code}]
    cage.write(world / "server.py", PROGRAM)
    cage.write(world / "setup.json", {"tools": tools, "code": code, **(setup or {})})
    return world
