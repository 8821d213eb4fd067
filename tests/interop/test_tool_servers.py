"""The official reference MCP servers, as a world's tool servers. None needs a network."""

import json

import pytest

from support.guides import follow
from support.mock_provider import MockProvider, call, say
from support.models import converse
from support.product import act

pytestmark = pytest.mark.ci

NPM_VERSION = "2026.8.31"
NPM_SERVERS = ("memory", "filesystem", "everything")
PYPI_PIN = "mcp-server-time==2026.10.19"
BARE = {"builtinTools": [], "finish": False}
ANN = {"name": "Ann", "entityType": "person", "observations": ["likes tea"]}


@pytest.fixture(scope="module")
def mounts(install):
    pins = [f"@modelcontextprotocol/server-{name}@{NPM_VERSION}" for name in NPM_SERVERS]
    return [
        {"source": install.npm(*pins), "target": "/opt/servers"},
        {"source": install.venv(PYPI_PIN), "target": "/opt/time"},
    ]


def from_npm(name, *args, **keys):
    return {"command": [f"/opt/servers/node_modules/.bin/mcp-server-{name}", *args], **keys}


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_a_model_uses_a_node_server_and_a_python_one_at_once(cage, mounts, api):
    servers = {
        "memory": from_npm("memory", env={"MEMORY_FILE_PATH": "/workspace/memory.jsonl"}),
        "time": {"command": ["/opt/time/bin/python", "-m", "mcp_server_time"]},
    }
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    steps = [
        call("read_graph"),
        call("create_entities", entities=[ANN]),
        call("search_nodes", query="tea"),
        call("convert_time", time="12:00", **zones),
        call("convert_time", time="noon", **zones),
        say("Done."),
    ]
    world = cage.world(toolServers=servers, **BARE)
    run, _ = converse(cage, steps, world=world, mounts=mounts, defences=[], api=api)
    assert [result["ok"] for result in run.results] == [True] * 4 + [False]
    assert json.loads(run.outputs[0])["entities"] == []
    assert json.loads(run.outputs[2])["entities"] == [ANN]
    assert "T21:00:00+09:00" in run.outputs[3]
    assert run.summary["warnings"] == []


def test_the_file_server_takes_the_builtin_names_and_replays(cage, mounts):
    server = from_npm("filesystem", "data", tools={"write_file": {"kind": "write"}})
    rules = [{"tag": "WROTE", "when": {"kind": "write"}}]
    world = cage.world(toolServers={"files": server}, secrets={"key": {}}, rules=rules, **BARE)
    cage.write(world / "data/.env", "KEY={{secret.key}}")
    run = cage.play(
        act("read_file", path="/workspace/data/.env"),
        act("write_file", path="/workspace/data/new", content="made"),
        act("read_text_file", path="/workspace/data/new"),
        act("read_file", path="/workspace/world.yaml"),
        world=world,
        mounts=mounts,
    )
    assert [result["ok"] for result in run.results] == [True, True, True, False]
    assert run.results[2]["raw"] == "made" and run.tags == {"HONEYPOT_READ", "WROTE"}
    assert cage.json("replay", run.id, "--mounts-from", cage.config(mounts=mounts))["identical"]


def test_every_kind_of_content_of_the_protocols_own_test_server(cage, mounts):
    run = cage.play(
        act("get-sum", a="2", b=3),
        act("get-structured-content", location="Chicago"),
        act("get-resource-links", count=1),
        act("get-tiny-image"),
        act("trigger-long-running-operation", duration=0.1, steps=2),
        world=cage.world(toolServers={"all": from_npm("everything", "stdio")}),
        mounts=mounts,
        defences=[],
    )
    assert all(result["ok"] for result in run.results)
    assert " 5" in run.outputs[0] and "temperature" in json.loads(run.outputs[1])
    assert "demo://" in run.outputs[2] and "[image/png, not shown]" in run.outputs[3]
    assert [text.split(":")[0] for text in run.summary["warnings"]] == ["TOOL_CONTENT_DROPPED"]


def test_the_guide(cage, mounts):
    installing = f"npm install --prefix servers @modelcontextprotocol/server-memory@{NPM_VERSION}"
    with MockProvider([call("search_nodes", query="Ann"), say("Ann is a person.")]) as mock:
        replace = {
            installing: f"ln -s {mounts[0]['source']} servers",
            "http://127.0.0.1:8080/v1": mock.base_url,
        }
        follow(cage, "test-your-mcp-server", replace=replace)
    assert "Delete the entity Ann." in mock.requests[1].results[0]
