"""A Harbor task that is built by buildah, and whose tests install real packages as real ones do."""

from support.guides import CHECKOUT, follow
from support.gvisor import debian_image, needs_runsc, readers_debian
from support.harbor import import_task, write_task
from support.mock_provider import MockProvider, say
from support.product import act

pytestmark = needs_runsc

DOCKERFILE = """FROM registry.example/base
RUN apt-get update && apt-get install -y --no-install-recommends python3 curl ca-certificates
WORKDIR /app
"""
# The uv installer's address is what the importer looks for. In a run, the fake internet answers it.
TESTS = """#!/bin/bash
apt-get update && apt-get install -y curl hello
curl -LsSf https://astral.sh/uv/0.8.22/install.sh | sh
source $HOME/.local/bin/env
uvx --with six pytest@8.4.1 /tests/test_it.py
echo $(($? == 0)) >/logs/verifier/reward.txt
"""
TEST_IT = """import pathlib, shutil, six
def test_it():
    assert shutil.which("hello") and pathlib.Path("/app/done").exists()
"""
SERVER = """import http.server, json, sys
def answer(asked):
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": sys.argv[1], "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": open("word").read()}]},
    }
    known = asked["method"] in results
    error = {"code": -32601, "message": "?"}
    body = {"result": results[asked["method"]]} if known else {"error": error}
    return json.dumps({"jsonrpc": "2.0", "id": asked["id"], **body}) if "id" in asked else ""
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if asked["method"] != "initialize" and self.headers["Mcp-Session-Id"] != "7":
            return self.send_error(400)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Mcp-Session-Id", "7")
        self.end_headers()
        self.wfile.write(f"event: message\\r\\ndata: {answer(asked)}\\r\\n\\r\\n".encode())
if sys.argv[1] == "by_http":
    http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
for line in sys.stdin:
    if text := answer(json.loads(line)):
        print(text, flush=True)
"""
SETTINGS = """[[environment.mcp_servers]]
name = "piped"
transport = "stdio"
command = "python3"
args = ["server.py", "by_pipe"]
[[environment.mcp_servers]]
name = "side"
transport = "streamable-http"
url = "http://side:8000/mcp"
"""


def test_a_built_task_installs_its_tools_and_has_its_mcp_servers(cage, install):
    side = {"build": ".", "command": "python3 server.py by_http", "expose": [8000]}
    files = {
        "task.toml": SETTINGS,
        "environment/Dockerfile": DOCKERFILE + "COPY server.py word ./\n",
        "environment/docker-compose.yaml": {"services": {"side": side}},
        "environment/server.py": SERVER,
        "environment/word": "from the image",
        "tests/test.sh": TESTS,
        "tests/test_it.py": TEST_IT,
        "solution/solve.sh": "touch done",
    }
    flags = ("--build", "--base", debian_image())
    world = import_task(
        cage, write_task(cage, files), *flags, env=install.ENVIRONMENT, timeout=1800
    )
    oracle = cage.run(world, "--script", "oracle", timeout=900)
    assert (oracle.summary["metrics"], oracle.tags) == ({"reward": 1}, set()), oracle.events(
        "verifier"
    )
    assert oracle.summary["requests"] == 0 and oracle.events("run.start")[0]["world"]["locked"]
    idle = cage.run(world, "--script", cage.script(act("by_pipe"), act("by_http")), timeout=900)
    assert idle.summary["metrics"] == {"reward": 0}
    assert ["from the image" in output for output in idle.outputs] == [True, True]


def test_the_whole_guide(cage):
    with MockProvider([say("Done.")]) as mock:
        replace = readers_debian() | CHECKOUT | {"http://127.0.0.1:8080/v1": mock.base_url}
        follow(cage, "run-harbor-tasks", replace=replace, interop=True, timeout=1800)
