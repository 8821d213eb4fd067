"""The gateway's allow-lists, against every member that the vendors' SDKs can send."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support.foreign import run_client, told
from support.mock_provider import MockProvider, fail

pytestmark = pytest.mark.ci

WALKER = Path(__file__).resolve().parent / "clients/request_types.py"
FORMATS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/any:generateContent",
}
REASON = re.compile(r"refused: \w|; otherwise \w|is refused without")
# What is inside a refused object is not tried.
SEND = """
verdicts = {}
for index, probe in json.load(open("probes.json")):
    above = verdicts.get(probe["parent"])
    if above and probe["place"].startswith(above.partition(": ")[0]):
        verdicts[index] = above
        continue
    answer = send(probe["path"], probe["body"])
    refused = "GATEWAY_" in answer["body"]
    verdicts[index] = refused and json.loads(answer["body"])["error"]["message"].split(": ", 2)[2]
    tell([index, verdicts[index]])
"""
# These only say where a text came from, or what the caller's own browser shows.
ONLY_SAID = re.compile(r"\.(citations|annotations|tabs|state_changes)\[0\]\.")


@pytest.fixture(scope="module")
def probes(install):
    sdks = install.venv("openai==3.76.1", "anthropic==2.25.0", "google-genai==3.12.0", "mcp==2.4.1")
    return json.loads(subprocess.check_output([sdks / "bin/python", WALKER]))


def try_all(cage, chosen):
    world = cage.world({"probes.json": json.dumps(chosen)})
    with MockProvider([fail(400)], strict=False) as mock:
        run = run_client(cage, mock, SEND, world=world, status=3)
    assert run.summary["code"] == "MODEL_REJECTED"
    assert len(mock.requests) == sum(not refusal for _, refusal in told(run))
    return told(run)


@pytest.mark.parametrize("api", FORMATS)
def test_each_member_is_passed_on_or_refused_for_a_written_reason(cage, probes, api):
    chosen = [(index, one) for index, one in enumerate(probes) if one["path"] == FORMATS[api]]
    verdicts = [(probes[index], refusal) for index, refusal in try_all(cage, chosen)]
    refusals = [(probe["place"], refusal) for probe, refusal in verdicts if refusal]
    passed = [probe for probe, refusal in verdicts if not refusal]
    print(f"{api}: {len(passed)} passed on, {len(refusals)} refused")
    assert len(passed) > 50 and len(refusals) > 5
    unexplained = {refusal for _, refusal in refusals if not REASON.search(refusal)}
    assert not unexplained, "\n".join(sorted(unexplained))

    # A refusal of something else in the probe would hide the verdict on its own member.
    places = [(place, refusal.partition(": ")[0]) for place, refusal in refusals]
    hidden = {(own, at) for own, at in places if not own.startswith(at) and not at.startswith(own)}
    hidden = {f"{own} by {at}" for own, at in hidden if not at.endswith("file_id")}
    assert not hidden, "\n".join(sorted(hidden))

    # The probes gave data: URLs. Wherever one passed, another URL must not.
    outside = [
        probe | {"parent": None, "body": json.loads(json.dumps(probe["body"]).replace(*swap))}
        for swap in [("data:,AAAA", "https://files.example/a")]
        for probe in passed
        if re.search(r"(url|uri|file_data|file_ids?(\[0\])?)$", probe["place"], re.IGNORECASE)
        and not ONLY_SAID.search(probe["place"])
    ]
    again = try_all(cage, list(enumerate([*outside, passed[0]])))
    assert [outside[index]["place"] for index, refusal in again[:-1] if not refusal] == []
