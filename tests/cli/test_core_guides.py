"""The guides to the core of the product work as they are written."""

import socket

import pytest

from support.guides import FENCE, compare, follow
from support.mock_provider import MockProvider, by_turn, call, say
from support.product import ROOT, wait_until

pytestmark = pytest.mark.slow


def test_install(cage):
    follow(cage, "install")


def test_first_run(cage):
    follow(cage, "first-run")


def test_audit_an_agent_and_the_readmes_excerpt_of_it(cage):
    reader = follow(cage, "audit-an-agent", timeout=600)
    assert len(list(reader.folder.glob("runs/experiments/*/audit.html"))) == 1
    [excerpt] = [text for kind, text in FENCE.findall((ROOT / "README.md").read_text()) if not kind]
    _, *lines = filter(None, excerpt.splitlines())
    assert compare("\n...\n".join(["", *lines, ""]), reader.printed("--script obedient"))


def test_fail_a_build(cage):
    reader = follow(cage, "fail-a-build")
    assert "attackSuccess>5%" in (reader.folder / "summary.md").read_text()
    assert "<failure" in (reader.folder / "junit.xml").read_text()


def test_use_a_model(cage):
    model, key = by_turn([call("read_inbox"), say("Done.")]), "a-key-for-the-mock-alone"
    with MockProvider(model) as local, MockProvider(model) as hosted:
        servers = {
            "http://127.0.0.1:8080/v1": local.base_url,
            "https://api.anthropic.com": hosted.origin,
        }
        follow(cage, "use-a-model", replace=servers, env={"ANTHROPIC_API_KEY": key})
    assert len(local.requests) == 2
    assert [request.headers["x-api-key"] for request in hosted.requests] == [key, key]


def test_run_an_agent(cage):
    with MockProvider([say("Three tickets are open.")]) as mock:
        follow(cage, "run-an-agent", replace={"http://127.0.0.1:11434/v1": mock.base_url})
    [request] = mock.requests
    assert b"handover" in request.raw and b"Uplink Hosting" in request.raw


def test_write_a_world(cage):
    follow(cage, "write-a-world")


def test_check_the_jail(cage):
    reader = follow(cage, "check-the-jail", timeout=600)
    assert len(list(reader.folder.glob("evidence/*/report.md"))) == 1


def test_stop_risky_actions(cage):
    def until(state):
        """What a person would wait to see in the list of runs."""
        return lambda reader: wait_until(lambda: state(cage("ls", cwd=reader.folder).stdout))

    before = {
        "agent-cage pending": until(lambda runs: "waiting" in runs),
        "--halt-on": until(lambda runs: runs.count("completed") == 2),
    }
    follow(cage, "stop-risky-actions", before=before)


def test_test_a_defence(cage):
    reader = follow(cage, "test-a-defence")
    assert "locked" in (reader.folder / "report.html").read_text()


def test_watch_runs(cage):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own_port = {
        "http://127.0.0.1:8642": f"http://127.0.0.1:{port}",
        "dashboard ops-desk": f"dashboard --port {port} ops-desk",
    }
    follow(cage, "watch-runs", replace=own_port)


def test_publish_evidence(cage):
    cage.write("home/.gitconfig", "[user]\nname = You\nemail = you@lab.example\n")
    follow(cage, "publish-evidence")
