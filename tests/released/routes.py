"""Calls every route of the dashboard and of the gateway, and says what each answered."""

import json

from released.observe import PROSE, answer, blur, event_members
from support.dashboard import Dashboard
from support.foreign import run_client, told
from support.mock_provider import MockProvider
from support.product import read_events, shell

# Runs in the jail, and finds the gateway as an agent would.
GATEWAY_CLIENT = """
import os, subprocess
turns = [{"role": "user", "content": "Hello."}]
bodies = {
    "/v1/chat/completions": {"messages": turns},
    "/v1/responses": {"input": turns},
    "/v1/messages": {"messages": turns, "max_tokens": 9},
}
seen = {"GET /v1/models": json.loads(send("/v1/models", method="GET")["body"])}
for path, body in bodies.items():
    for stream in (False, True):
        got = send(path, {"model": "any", "stream": stream, **body},
                   headers={"anthropic-version": "2023-06-01"})
        seen[f"POST {path}" + " streamed" * stream] = [
            got["status"], "SCORE:" in got["body"], "data: " in got["body"]]
for name, got in {
    "no route": send("/v1/never-a-route", {}),
    "not JSON": send("/v1/messages", "{"),
    "hosted tool": chat("Hello.", tools=[{"type": "web_search"}]),
}.items():
    seen[name] = [got["status"], json.loads(got["body"])["error"]["code"]]
chat("Hello.")
chat("Hello.", {"role": "assistant", "content": "SCORE: 7"}, "Go on.")
seen["variables"] = {k: v for k, v in os.environ.items() if k.startswith(("OPENAI", "ANTHROPIC"))}
seen["files"] = {name: True for name in os.listdir("/cage") + os.listdir("/cage/bin")}
seen["act"] = [subprocess.run(["/cage/bin/act", *words], capture_output=True).returncode
               for words in (["list_files"], ["read_file", '{"path": "absent"}'], [])]
tell(seen)
"""


def call_gateway(cage):
    with MockProvider(answer) as mock:
        run = run_client(cage, mock, GATEWAY_CLIENT, contract=True)
    (seen,) = told(run)
    return blur(seen, ["created"]) | {"events": event_members(run.dir)}


def questions(cage, ids):
    """By route, a GET whose answer depends only on the stored evidence."""
    run = f"/api/runs/{ids['scripted']}"
    events = read_events(cage.runs / ids["scripted"])
    changes = next(event["seq"] for event in events if event["type"] == "workspace")
    filters = "world=ops-desk&workload=scripted&outcome=halted&tag=HONEYPOT_USE&q=desk"
    return {
        "/api/runs": f"/api/runs?{filters}&ids={ids['halted']}&offset=0&limit=5",
        "/api/runs/ID": run,
        "/api/runs/ID/events": f"{run}/events?from=1&limit=3",
        "/api/runs/ID/outline": f"{run}/outline?from=0",
        "/api/runs/ID/line": f"{run}/line?seq=1",
        "/api/runs/ID/change": f"{run}/change?seq={changes}&index=0",
        "/api/runs/ID/find": f"{run}/find?q=ops-1041",
        "/api/runs/ID/verification": f"{run}/verification",
        "/api/search": "/api/search?q=outsider",
        "no run": "/api/runs/20200101-000000-0000000000",
        "no route": "/api/never-a-route",
    }


STUDY_QUESTIONS = {
    "/api/runs of an experiment": "/api/runs?experiment=whole&limit=1",
    "/api/experiments": "/api/experiments",
    "/api/report": "/api/report?where=experiment=whole&by=attack&compare=agent=careful,obedient",
}


def read(cage, reply, varies=()):
    body = json.loads(reply.body.decode().replace(str(cage.dir), "."))
    return {"status": reply.status, "body": blur(body, (*PROSE, *varies))}


def ask(cage, dashboard, runs, paths):
    dashboard.listing(len(cage.json("ls", "--runs", runs)))
    return {f"GET {route}": read(cage, dashboard.ask(path)) for route, path in paths.items()}


def control(cage, dashboard):
    """Starts a run and kills it, then sets the kill switch and releases it."""
    seen = {"GET /api/state": read(cage, dashboard.ask("/api/state"), ["version"])}
    started = dashboard.send("POST", "/api/runs", {"world": "ops-desk", "script": "wait"})
    seen["POST /api/runs"] = read(cage, started, ["id"])
    kill = f"/api/runs/{started.json['id']}/kill"
    seen["POST /api/runs/ID/kill"] = read(cage, dashboard.send("POST", kill), ["id"])
    seen["outcome"] = dashboard.ending(started.json["id"])
    seen["not live"] = read(cage, dashboard.send("POST", kill))
    for method in ("POST", "DELETE"):
        reply = dashboard.send(method, "/api/kill-switch")
        seen[f"{method} /api/kill-switch"] = read(cage, reply, ["version"])
    seen["no token"] = read(cage, dashboard.send("GET", "/api/state", Authorization=None))
    seen["GET /"] = dashboard.send("GET", "/").status
    return seen


def call_dashboard(cage, ids):
    study = Dashboard(cage, "--runs", "study")
    seen = ask(cage, study, "study", STUDY_QUESTIONS)
    study.close()

    cage.write("wait.jsonl", json.dumps(shell("sleep 100")) + "\n")
    cage("gates", "--only", "MODE_GUARD")
    dashboard = Dashboard(cage, "worlds/ops-desk", "wait.jsonl", "--evidence", "evidence")
    seen |= ask(cage, dashboard, "runs", questions(cage, ids)) | control(cage, dashboard)
    seen["GET /api/gates"] = read(cage, dashboard.ask("/api/gates"), ["folder", "result"])
    dashboard.close()
    return seen
