"""Acts that wait for a person, through the dashboard's API."""

import pytest

from support.approvals import USER, Asking, created, decisions
from support.dashboard import dashboards
from support.product import act, shell, wait_until


@pytest.fixture
def serve(cage):
    yield from dashboards(cage)


def test_an_answer_needs_the_token_itself(cage, serve):
    asking, dashboard = Asking(cage, shell("touch risky"), shell("touch risky2")), serve()
    question = asking.question()
    run, seq = question["run"], question["seq"]
    page = dashboard.send("GET", f"/?token={dashboard.token}", Authorization=None)
    cookie = {"Authorization": None, "Cookie": page.headers["Set-Cookie"].split(";")[0]}
    assert (
        dashboard.send("GET", f"/api/runs/{run}/pending", **cookie).json["pending"][0]["seq"] == seq
    )
    assert wait_until(lambda: dashboard.get("/api/state")["pending"]) == [{"run": run, "seq": seq}]
    assert dashboard.get(f"/api/runs/{run}")["pending"] == [seq]
    assert dashboard.listing(1)["runs"][0]["pending"] == [seq]

    def answer(body, **headers):
        return dashboard.send("POST", f"/api/runs/{run}/answer", body, **headers)

    allow = {"seq": seq, "decision": "allow"}
    assert answer(allow, **cookie).refusal == (401, "TOKEN_REQUIRED")
    assert answer(allow, Authorization=None).refusal == (401, "TOKEN_REQUIRED")
    assert answer(allow, Origin="http://127.0.0.1:1").refusal == (403, "FOREIGN_ORIGIN")
    assert answer({**allow, "seq": seq + 4}).refusal == (409, "NOT_PENDING")
    for bad in (
        {"decision": "allow"},
        {"seq": seq},
        {**allow, "decision": "edit"},
        "[]",
        "null",
        "",
    ):
        assert answer(bad).status == 400, bad
    assert answer({"seq": seq, "decision": "deny", "reason": "Not now."}).status == 200
    second = asking.question()
    assert answer(allow).refusal == (409, "ALREADY_ANSWERED")
    assert answer({**allow, "seq": second["seq"]}).json["decision"] == "allow"

    done = asking.finish()
    assert decisions(done)[1::2] == [("deny", f"dashboard:{USER}"), ("allow", f"dashboard:{USER}")]
    assert (done.outputs[0], created(done)) == ("GUARD_DENIED: Not now.", {"risky2"})
    assert answer(allow).refusal == (409, "RUN_NOT_LIVE")
    assert dashboard.get("/api/state")["pending"] == []


def test_a_long_number_reaches_the_page_as_text(cage, serve):
    world = cage.world(tools={"pay": {"description": "Pay.", "output": "Paid."}})
    guards = [{"when": {"tool": "pay"}, "ask": True}]
    asking = Asking(cage, act("pay", account=9007199254740993, to="a"), world=world, guards=guards)
    [question] = serve().get(f"/api/runs/{asking.question()['run']}/pending")["pending"]
    assert question["shown"] == [["account", "9007199254740993"], ["to", "a"]]
    asking.answer("deny")
    asking.finish()
