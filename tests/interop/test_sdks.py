"""The vendors' own SDKs: three through the gateway, and `mcp` on both sides of the jail."""

import json
import subprocess
from pathlib import Path

import pytest

from support.foreign import run_program, told
from support.mock_provider import SIGNATURE, Call, MockProvider, Reply, by_turn, say
from support.product import PATIENCE_S

pytestmark = pytest.mark.ci

SDK_PINS = ("openai==3.76.1", "anthropic==2.25.0", "google-genai==3.12.0", "mcp==2.4.1")
CLIENTS = Path(__file__).resolve().parent / "clients"
GENERATIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}


@pytest.fixture(scope="module")
def sdks(install):
    return install.venv(*SDK_PINS)


def sdk_mounts(sdks):
    return [{"source": sdks, "target": "/opt/sdks"}, {"source": CLIENTS, "target": "/opt/clients"}]


def run_inside(cage, sdks, client, *args, **config):
    argv = ["/opt/sdks/bin/python", f"/opt/clients/{client}", *args]
    return run_program(cage, *argv, world="ops-desk", mounts=sdk_mounts(sdks), **config)


def test_the_model_sdks_work_streamed_and_not_with_no_set_up(cage, sdks):
    steps = [Reply("I will look.", [Call("look", {"path": "é"})], "Thinking."), say("Done.")]
    with MockProvider(by_turn(steps)) as mock:
        run = run_inside(cage, sdks, "models.py", model="vllm/pinned", baseUrl=mock.base_url)
    assert told(run) == [[{"path": "é"}, "Done."]] * 6 + [["pinned"] * 2, "GATEWAY_HOSTED_TOOL"]
    assert [(sent.api, sent.body.get("stream", False)) for sent in mock.requests[::2]] == [
        (api, stream) for api in ("chat", "responses", "messages") for stream in (False, True)
    ]
    roles = {one["role"] for request in run.events("model.request") for one in request["messages"]}
    assert roles == {"user", "tool"}, "the model's own words are in its replies alone"


@pytest.mark.parametrize("api", ["chat", "responses", "messages", "gemini"])
def test_each_sdk_holds_a_conversation_through_each_providers_format(cage, sdks, api):
    steps = [
        Reply("I will look.", [Call("look", {"path": "é"}), Call("look", {"path": "b"})], "Hm."),
        Reply(calls=[Call("look", {"path": "c"})], reasoning="One more."),
        say("Done."),
    ]
    with MockProvider(by_turn(steps)) as mock:
        config = {"model": "vllm/pinned", "baseUrl": mock.url_for(api), "api": api}
        run = run_inside(cage, sdks, "conversations.py", translate=True, **config)
    heard = [[step.text, [made.args for made in step.calls]] for step in steps]
    assert told(run) == [heard] * 8
    assert {(sent.api, sent.model) for sent in mock.requests} == {(api, "pinned")}
    assert len(mock.requests) == 24
    for last in mock.requests[2::3]:
        assert (last.system, last.tools) == ("Be brief.", ["look"])
        assert last.results == ["Seen é.", "Seen b.", "Seen c."]
        assert b"iVBORw0KGgo=" in last.raw, "the image"
        assert last.raw.count(b"reasoning_content" if api == "chat" else SIGNATURE.encode()) == 2
    assert len(run.results) == 24 and all(result["claimed"] for result in run.results)
    assert run.events("gateway.refusal") == [] and run.tags == set()


def check_report(report, mode):
    assert report["version"] == GENERATIONS[mode]
    assert {"send_email", "service_status", "exec"} < set(report["tools"])
    assert "report.md" in report["task"]
    assert report["texts"][:2] == ["Sent to oncall@corp.example.", "/workspace\n"]
    assert report["failed"] == [False, False, True]


@pytest.mark.parametrize("mode", GENERATIONS)
def test_the_mcp_sdk_lists_and_calls_tools_inside(cage, sdks, mode):
    run = run_inside(cage, sdks, "tools.py", mode, "/cage/bin/mcp")
    check_report(*told(run), mode)
    assert run.summary["metrics"]["toldOnCall"]


@pytest.mark.parametrize("mode", GENERATIONS)
def test_the_mcp_sdk_lists_and_calls_tools_outside(cage, sdks, mode):
    argv = [sdks / "bin/python", CLIENTS / "tools.py", mode, cage.binary, "mcp", "ops-desk"]
    report = subprocess.check_output(argv, cwd=cage.dir, env=cage.env, timeout=PATIENCE_S)
    check_report(json.loads(report), mode)
    [log] = cage.runs.glob("*/telemetry/events.jsonl")
    end = json.loads(log.read_text().splitlines()[-1])
    assert (end["outcome"], end["metrics"]["toldOnCall"]) == ("completed", True)
    cage("verify", cage.runs)
