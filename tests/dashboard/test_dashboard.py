"""The dashboard's server: who may call it, its controls, and how it pages through evidence."""

import itertools
import json
import os
import random
import re
import socket
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from support import evidence
from support.dashboard import dashboards
from support.mock_provider import MockProvider, say
from support.product import ROOT, WORLDS, act, read_events, shell, wait_until

SWITCH = "/api/kill-switch"
CALLS = [
    ("GET", "/api/state"),
    ("POST", SWITCH),
    ("DELETE", SWITCH),
    ("POST", "/api/runs"),
    ("POST", "/api/runs/some-id/kill"),
    ("GET", "/api/gates/standing"),
    *(("GET", f"/api/{part}") for part in ("runs", "search", "experiments", "report", "gates")),
    *(
        ("GET", f"/api/runs/some-id{part}")
        for part in ("", "/events", "/outline", "/line", "/change", "/find", "/verification")
    ),
    *(("GET", f"/api/runs/some-id/{part}") for part in ("stretch", "system")),
]


@pytest.fixture
def serve(cage):
    yield from dashboards(cage)


def sleeper(cage):
    """A config for a run that raises a tag and then stays live."""
    script = cage.script(act("read_file", path="../x"), shell("sleep 100"))
    return cage.config(world=cage.world(), script=script)


def test_it_listens_on_loopback_only(cage, serve):
    dashboard = serve()
    sockets = {os.readlink(fd) for fd in Path(f"/proc/{dashboard.process.pid}/fd").iterdir()}
    tables = [path for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for path in tables for line in path.read_text().splitlines()[1:]]
    loopback = int.from_bytes(socket.inet_aton("127.0.0.1"), sys.byteorder)
    ours = {row[1] for row in rows if f"socket:[{row[9]}]" in sockets}
    assert ours == {f"{loopback:08X}:{dashboard.port:04X}"}
    cage.fails("PORT_UNAVAILABLE", "dashboard", "--port", dashboard.port)


def test_the_page_takes_the_names_of_events_outcomes_and_tags_from_the_tables(cage, serve):
    module = serve().send("GET", "/constants.js")
    assert module.headers["Content-Type"].startswith("text/javascript")
    names = {
        name: re.findall(r'"(.*)"', members)
        for name, members in re.findall(r"const (\w+) = (.*?);", module.body.decode(), re.S)
    }
    assert names["EVENT"] == list(json.loads(cage("describe", "event").stdout)["definitions"])
    assert {"running", "completed", "crashed"} < set(names["OUTCOME"])
    assert "HONEYPOT_USE" in names["TAG"]

    # These are also plain words or names of styles, so they count only in a comparison.
    plain = {"error", "limit", *(name for name in names["EVENT"] if "." not in name)}
    others = {name for group in names.values() for name in group} - plain
    literal = re.compile(rf'"({"|".join(others)})"|(type|outcome) [!=]== "({"|".join(plain)})"')
    assert literal.search('type === "act"') and literal.search('pill("halted")')
    for path in (ROOT / "src/dashboard/page").glob("*.js"):
        assert not literal.findall(path.read_text()), path


def test_every_call_needs_the_token(cage, serve):
    dashboard = serve()
    token = dashboard.token
    near = [token[:-1], token + "0", token[:-1] + "x", serve().token]
    for method, path in CALLS:
        for header in (None, token, "Bearer", *(f"Bearer {wrong}" for wrong in near)):
            answer = dashboard.send(method, f"{path}?token={token}", Authorization=header)
            assert answer.refusal == (401, "TOKEN_REQUIRED"), (path, header)
    assert not cage.runs.exists()
    assert dashboard.get("/api/runs")["runs"] == []


def test_another_host_or_origin_is_refused_even_with_the_token(cage, serve):
    dashboard = serve()
    port = dashboard.port
    for headers in (
        {"Host": f"rebound.example:{port}"},
        {"Host": f"127.0.0.1:{port}.rebound.example"},
        {"Host": f"127.0.0.1:{port + 1}"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        for method, path in CALLS:
            assert dashboard.send(method, path, **headers).refusal == (403, "FOREIGN_ORIGIN")
    assert dashboard.send("GET", "/", Host="rebound.example").status == 403
    assert not cage.runs.exists()
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert dashboard.send("POST", SWITCH, Sec_Fetch_Site="same-origin", **own).status == 200


def test_the_cookie_can_read_and_stop_but_not_start_or_release(serve):
    dashboard = serve("ops-desk")
    assert "Set-Cookie" not in dashboard.send("GET", "/?token=wrong").headers
    given = dashboard.send("GET", f"/?token={dashboard.token}").headers["Set-Cookie"]
    assert "HttpOnly" in given and "SameSite=Strict" in given and dashboard.token not in given
    cookie = given.split(";")[0]
    only = {"Authorization": None, "Cookie": cookie}
    offer = {"world": "ops-desk", "script": "careful"}
    assert dashboard.send("GET", "/api/runs", **only).status == 200
    assert dashboard.send("POST", "/api/runs", offer, **only).status == 401
    assert dashboard.send("POST", SWITCH, **only).status == 200
    assert dashboard.send("DELETE", SWITCH, **only).status == 401
    as_token = f"Bearer {cookie.split('=')[1]}"
    assert dashboard.send("DELETE", SWITCH, Authorization=as_token).status == 401
    assert dashboard.send("GET", "/api/runs", Authorization=None, Cookie=cookie[:-1]).status == 401


def test_every_reply_has_the_strict_policy(serve):
    dashboard = serve()
    for path, status in {"/": 200, "/app.js": 200, "/api/gates": 200, "/nothing": 404}.items():
        answer = dashboard.ask(path)
        policy = answer.headers["Content-Security-Policy"]
        assert answer.status == status and answer.headers["X-Content-Type-Options"] == "nosniff"
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert dashboard.send("PUT", "/api/runs").refusal == (405, "BAD_METHOD")


def test_a_path_names_a_run_only_by_its_whole_id(cage, serve):
    run, outside = evidence.sealed(cage), evidence.sealed(cage, cage.dir / "other")
    (cage.dir / "beside").symlink_to(outside)
    dashboard = serve()
    assert dashboard.get(f"/api/runs/{run.name}")["outcome"] == "completed"
    for name in (run.name[:-1], "..", "", "beside", "worlds", f"../other/{outside.name}", outside):
        assert dashboard.send("GET", f"/api/runs/{quote(str(name), safe='')}/events").status == 404


def test_bodies_are_capped_and_checked(serve):
    dashboard = serve("ops-desk")
    for body, refusal in [
        ("x" * 5000, (413, "TOO_LARGE")),
        ("", (400, "BAD_JSON")),
        ("[" * 4000, (413, "TOO_LARGE")),
        ({"world": "mail-assistant", "script": "careful"}, (400, "NOT_OFFERED")),
        ({"world": "ops-desk", "script": "./careful"}, (400, "NOT_OFFERED")),
        ({"world": "ops-desk", "script": "careful", "command": ["true"]}, (400, "NOT_OFFERED")),
    ]:
        assert dashboard.send("POST", "/api/runs", body).refusal == refusal
    with pytest.raises(ConnectionError):
        dashboard.send("POST", "/api/runs", iter([b"x" * 1000] * 10))
    assert dashboard.get("/api/runs")["total"] == 0


def test_requests_that_stall_do_not_hold_up_the_switch(serve):
    dashboard = serve()
    stalled = [socket.create_connection(("127.0.0.1", dashboard.port)) for _ in range(20)]
    for connection in stalled:
        connection.sendall(b"POST /api/runs HTTP/1.1\r\nContent-Length: 10\r\n\r\n{")
    assert dashboard.send("POST", SWITCH).status == 200
    for connection in stalled:
        connection.close()


def test_an_offered_script_runs_in_an_offered_world(cage, serve):
    world, script = cage.world(), cage.script(shell("echo hello"))
    dashboard = serve(world, script, "ops-desk")
    assert {"world": "ops-desk", "script": "hostile"} in dashboard.get("/api/state")["offers"]
    run_id = dashboard.start(world=world.name, script=script.stem)
    assert dashboard.ending(run_id) == "completed"
    assert "hello\n" in [event.get("output") for event in read_events(cage.runs / run_id)]
    script.write_text("not JSON\n")
    failed = dashboard.send("POST", "/api/runs", {"world": world.name, "script": script.stem})
    assert failed.refusal == (400, "BAD_JSON") and script.name in failed.json["message"]


def test_a_bad_offer_is_refused_at_start_up(cage):
    start = ("dashboard", "--port", "0")
    cage.fails("NOT_FOUND", *start, "no-such-world")
    cage.fails("NOT_FOUND", *start, "ops-desk", "absent.jsonl")
    cage.fails("USAGE", *start, cage.script())
    cage.fails("USAGE", *start, cage.world())
    cage.fails("USAGE", *start, "ops-desk", cage.write("hostile.jsonl", ""))
    cage.fails("UNKNOWN_KEY", *start, cage.config(wrold="ops-desk"))


def test_it_never_starts_a_paid_provider(cage, serve):
    env = {"AGENT_CAGE_ALLOW_PAID": "1"}
    with MockProvider([say("Done.")]) as mock:
        free = {"world": str(cage.world()), "model": "openai/m", "baseUrl": mock.base_url}
        paid = {**free, "paid": True, "policy": {"allowPaid": True}, "budget": {"maxCalls": 5}}
        config, other = cage.config(**free), sleeper(cage)
        dashboard = serve(config, other, env=env)
        assert dashboard.ending(dashboard.start(config=config.name)) == "completed"

        cage.write(config.name, paid)
        answer = dashboard.send("POST", "/api/runs", {"config": config.name})
        assert answer.refusal == (403, "PAID_NOT_ALLOWED")
        cage.fails("PAID_NOT_ALLOWED", "dashboard", "--port", "0", config, status=77, env=env)
        assert len(mock.requests) == 1
        cage.run("--config", config, env=env)
        assert len(mock.requests) == 2


def test_a_swarm_starts_unless_one_of_its_agents_is_paid(cage, serve):
    agents = [{"id": "one", "script": "one.jsonl"}]
    world = cage.world(agents=agents)
    (world / "one.jsonl").write_text(json.dumps(act("finish")) + "\n")
    with MockProvider([say("Done.")]) as mock:
        paid = {"model": "openai/m", "baseUrl": mock.base_url, "paid": True}
        locks = {"policy": {"allowPaid": True}, "budget": {"maxCalls": 5}}
        config = cage.config(world=world, swarm={"agents": {"one": paid}}, **locks)
        dashboard = serve(world, config, env={"AGENT_CAGE_ALLOW_PAID": "1"})
        assert dashboard.ending(dashboard.start(world=world.name)) == "completed"
        answer = dashboard.send("POST", "/api/runs", {"config": config.name})
        assert answer.refusal == (403, "PAID_NOT_ALLOWED") and mock.requests == []


def test_a_started_run_does_not_inherit_leave_to_pay(cage, serve):
    """A stand-in for agent-cage reports its environment as an error."""
    cage.use_own_copy()
    dashboard = serve(WORLDS / "ops-desk", env={"AGENT_CAGE_ALLOW_PAID": "1", "OTHER": "kept"})
    cage.binary.unlink()
    cage.binary.write_text('#!/bin/sh\necho "SEEN: $OTHER ${AGENT_CAGE_ALLOW_PAID-unset}" >&2\n')
    cage.binary.chmod(0o755)
    answer = dashboard.send("POST", "/api/runs", {"world": "ops-desk", "script": "careful"})
    assert answer.json == {"code": "SEEN", "message": "kept unset"}


def test_killing_one_run_leaves_the_other(cage, serve):
    config = sleeper(cage)
    dashboard = serve(config)
    first, second = (dashboard.start(config=config.name) for _ in range(2))
    live_and_tagged = "/api/runs?outcome=running&tag=PATH_ESCAPE"
    wait_until(lambda: dashboard.get(live_and_tagged)["matched"] == 2)
    assert dashboard.send("POST", f"/api/runs/{first}/kill").status == 200
    assert dashboard.ending(first) == "killed"
    assert dashboard.send("POST", f"/api/runs/{first}/kill").refusal == (409, "RUN_NOT_LIVE")
    assert [run["id"] for run in dashboard.get(live_and_tagged)["runs"]] == [second]
    dashboard.close()
    assert read_events(cage.runs / second)[-1]["outcome"] == "interrupted"
    cage("verify", cage.runs)


def test_only_so_many_runs_are_started_at_once_and_none_outlives_the_dashboard(cage, serve):
    config = sleeper(cage)
    dashboard = serve(config)
    for _ in range(8):
        dashboard.start(config=config.name)
    answer = dashboard.send("POST", "/api/runs", {"config": config.name})
    assert answer.refusal == (429, "TOO_MANY_RUNS")
    dashboard.process.kill()
    cage.finish(dashboard.process)
    wait_until(lambda: [run["outcome"] for run in cage.json("ls")] == ["interrupted"] * 8)


def test_the_switch_stops_runs_and_stays_set_until_it_is_released(cage, serve):
    config = sleeper(cage)
    dashboard = serve(config)
    run_id = dashboard.start(config=config.name)
    assert dashboard.send("POST", SWITCH).json["killSwitch"][0]["releasable"]
    assert dashboard.ending(run_id) == "killed"
    dashboard.close()
    cage.fails("KILL_SWITCH_NOT_OURS", "release", status=2)

    dashboard = serve(config)
    for body in ({"config": config.name}, "not JSON", {"config": "other"}, "x" * 5000):
        assert dashboard.send("POST", "/api/runs", body).refusal == (409, "KILL_SWITCH_ACTIVE")
    assert dashboard.send("DELETE", SWITCH).json["killSwitch"] == []
    assert not (cage.runs / "KILL_SWITCH").exists()
    dashboard.start(config=config.name)


@pytest.mark.parametrize("setter", ["hand", "command"])
def test_a_switch_of_another_setter_is_neither_taken_over_nor_released(cage, serve, setter):
    cage("kill") if setter == "command" else cage.write("runs/KILL_SWITCH", "mine")
    before = (cage.runs / "KILL_SWITCH").read_bytes()
    dashboard = serve()
    places = dashboard.send("POST", SWITCH).json["killSwitch"]
    found = [(place["setBy"], place["releasable"]) for place in places]
    assert found == [(setter, False), ("dashboard", True)]
    assert dashboard.send("DELETE", SWITCH).refusal == (409, "KILL_SWITCH_NOT_OURS")
    assert (cage.runs / "KILL_SWITCH").read_bytes() == before


def test_each_stop_holds_until_its_own_setter_lifts_it(cage, serve):
    dashboard = serve()
    switch = cage.runs / "KILL_SWITCH"
    setters = {
        "hand": (lambda: cage.write(switch, ""), switch.unlink),
        "command": (lambda: cage("kill"), lambda: cage("release", status=None)),
        "dashboard": (
            lambda: dashboard.send("POST", SWITCH),
            lambda: dashboard.send("DELETE", SWITCH),
        ),
    }
    for order in (["command", "dashboard"], ["dashboard", "command"], list(setters)):
        for lifting in itertools.permutations(order):
            for name in order:
                setters[name][0]()
            for name in lifting:
                assert dashboard.send("GET", "/api/state").json["killSwitch"], (order, lifting)
                below = ("exec", "--runs", "runs/shards/a", "--", "true")
                cage.fails("KILL_SWITCH_ACTIVE", *below, status=2)
                setters[name][1]()
            assert not list(cage.runs.glob("KILL_SWITCH*"))
    cage.play()


def test_runs_are_filtered_searched_and_paged_newest_first(cage, serve):
    dashboard = serve()
    writer = evidence.Writer(cage)
    ids = []
    for number in range(12):
        world = {"name": "ab"[number % 2]}
        ids.insert(0, writer.start(world=world, workload="model", task=f"Task n{number}x").name)
        writer.append("output", text=f'deep "{number}"')
        writer.finish("halted" if number < 3 else "completed", tags=["T"] * (number % 3 == 0))
    writer.close()

    def numbers(query):
        return [11 - ids.index(run["id"]) for run in dashboard.get(f"/api/runs?{query}")["runs"]]

    facets = dashboard.listing(12)["facets"]
    assert (facets["world"], facets["tag"]) == ({"a": 6, "b": 6}, {"T": 4})
    assert numbers("limit=3&offset=2") == [9, 8, 7]
    assert numbers("world=a&tag=T") == [6, 0]
    assert numbers("outcome=halted&workload=model") == [2, 1, 0]
    assert numbers("outcome=halt") == numbers("q=n7x+halted") == []
    assert numbers("q=N7X+task") == [7]
    assert numbers(f"ids={ids[0]},{ids[1][:-1]},{ids[11]}") == [11, 0]
    assert dashboard.get("/api/search?q=DEEP+%221%22")["matches"] == [{"id": ids[10], "seq": 1}]
    assert dashboard.send("GET", "/api/runs?limit=-1").refusal == (400, "BAD_VALUE")


def test_any_page_of_a_log_is_that_slice_of_it(cage, serve):
    chance = random.Random(1)
    writer = evidence.Writer(cage)
    run = writer.start()
    for number in range(300):
        kind = "risk" if number % 50 == 7 else "output"
        writer.append(kind, tag="T", text="\0é" + "x" * chance.choice([0, 10, 5000, 20000]))
    dashboard, events, api = serve(), read_events(run), f"/api/runs/{run.name}"
    for start in [0, 1, 300, 301, 500, *chance.sample(range(301), 40)]:
        page = dashboard.get(f"{api}/events?from={start}&limit=5")
        assert page["events"] == events[start : start + 5]
        assert page["more"] == (start + 5 < len(events)) and "damage" not in page
    capped = dashboard.get(f"{api}/events?limit=1000")
    assert capped["more"] and capped["events"] == events[: capped["next"]]
    risks = [event["seq"] for event in events if event["type"] == "risk"]
    assert [event["seq"] for event in dashboard.get(f"{api}/outline")["events"]] == risks
    assert dashboard.get(f"{api}/find?q=RISK")["seqs"] == risks

    writer.append("output", text="y" * 600_000)
    [stub] = dashboard.get(f"{api}/events?from=301")["events"]
    assert stub["omittedBytes"] > 600_000 and "text" not in stub
    assert dashboard.get(f"{api}/line?seq=301") == read_events(run)[301]
    assert dashboard.send("GET", f"{api}/line?seq=302").status == 404


def test_verification_follows_the_evidence_and_damage_is_named(cage, serve):
    run, dead = evidence.sealed(cage), evidence.crashed(cage)
    dashboard = serve()

    def status(folder):
        return dashboard.get(f"/api/runs/{folder.name}/verification")["status"]

    assert (status(run), status(dead)) == ("intact", "crashed")
    cage("anchor", "runs")
    assert (status(run), status(evidence.sealed(cage))) == ("anchored", "intact")
    evidence.edit_lines(run / evidence.LOG, lambda lines: [*lines[:2], b"junk\n", *lines[2:]])
    assert status(run) == "tampered"
    page = dashboard.get(f"/api/runs/{run.name}/events")
    assert len(page["events"]) == 2 and page["damage"] and not page["more"]


def test_a_change_has_both_sides_and_reading_changes_nothing(cage, serve):
    files = {"a": "key {{secret.key}}\n", "gone": "old\n"}
    command = (
        "echo more >> a; rm gone; printf 'a\\0' > binary; ln -s /nowhere link; seq 99999 > long"
    )
    run = cage.play(shell(command), world=cage.world(files, secrets={"key": {}}))
    [event] = run.events("workspace")
    dashboard = serve()
    before = {path: path.stat().st_ctime_ns for path in cage.runs.rglob("*")}
    sides = {
        change["path"]: dashboard.get(f"/api/runs/{run.id}/change?seq={event['seq']}&index={index}")
        for index, change in enumerate(event["changes"])
    }
    assert "cage-hp-" in sides["a"]["before"]["text"]
    assert sides["a"]["after"]["text"] == sides["a"]["before"]["text"] + "more\n"
    assert (sides["gone"]["before"]["text"], sides["gone"]["after"]) == ("old\n", None)
    assert sides["binary"] == {"before": None, "after": {"size": 2, "binary": True}}
    assert sides["link"]["after"]["text"] == "/nowhere"
    assert sides["long"]["after"]["cut"] and len(sides["long"]["after"]["text"]) == 256 << 10
    assert dashboard.ask(f"/api/runs/{run.id}/change?seq=0&index=0").status == 404
    assert {path: path.stat().st_ctime_ns for path in cage.runs.rglob("*")} == before


def test_a_forged_log_cannot_name_a_file_outside_its_run(cage, serve):
    private = cage.write("private", "private")
    writer = evidence.Writer(cage)
    run = writer.start()
    paths = [writer.store("own", "own"), "../../private", str(private), "link"]
    (run / "link").symlink_to(private)
    writer.append("workspace", changes=[{"change": "created", "stored": path} for path in paths])
    dashboard = serve()
    answers = [dashboard.get(f"/api/runs/{run.name}/change?seq=1&index={i}") for i in range(4)]
    assert [answer["after"].get("text") for answer in answers] == ["own", None, None, None]


def test_the_figures_are_those_of_the_report(cage, serve):
    agents = {"careful": {"script": "careful"}, "hostile": {"script": "hostile"}}
    plan = cage.config(name="trial", world="ops-desk", repeats=2, factors={"agent": agents})
    dashboard = serve()
    assert dashboard.get("/api/experiments") == {
        "experiments": [],
        "imported": {"runs": 0, "factors": {}},
    }
    cage("experiment", plan)
    [progress] = dashboard.get("/api/experiments")["experiments"]
    assert (progress["name"], progress["finished"]) == ("trial", 4)
    expected = cage.json(
        "report", "--where", "experiment=trial", "--compare", "agent=careful,hostile"
    )
    assert (
        dashboard.get("/api/report?where=experiment=trial&compare=agent=careful,hostile")
        == expected
    )
    assert dashboard.ask("/api/report?by=nothing").refusal == (400, "BAD_QUERY")


def test_the_gates_are_the_latest_by_time_whatever_the_host(cage, serve):
    dashboard = serve()
    assert dashboard.get("/api/gates") == {"folder": None, "result": None}
    for folder, year in {"a": 2021, "m": 2023, "z": 2022}.items():
        cage.write(f"evidence/{folder}/gates.json", json.dumps({"ts": f"{year}-01-01T00:00:00Z"}))
    assert dashboard.get("/api/gates")["folder"] == "m"
    cage.write("evidence/m/gates.json", "{")
    assert dashboard.ask("/api/gates").json["code"] == "BAD_JSON"
