"""The locks on paid providers, budgets, and where the key may and may not go."""

import json
import subprocess
from urllib.parse import quote

import pytest

from support.mock_provider import MockProvider, Raw, Reply, call, fail, say
from support.models import KEY, OPEN_LOCKS, PAID_ENV, converse, model_config

DONE = say("Done.")
KEYED = {"apiKeyEnv": "TEST_KEY", **OPEN_LOCKS}


def refused(cage, code, status=64, env=None, **config):
    with MockProvider([DONE]) as mock:
        path = model_config(cage, mock, **config)
        line = cage.fails(code, "run", "--config", path, status=status, env=env)
    assert not mock.requests
    assert not list(cage.runs.glob("*/telemetry"))
    return line


@pytest.mark.parametrize("name", ["m:cloud", "m:120b-cloud"])
def test_a_model_that_ollama_runs_in_its_cloud_is_paid(cage, name):
    assert "cloud" in refused(cage, "PAID_NOT_ALLOWED", 77, PAID_ENV, model=f"ollama/{name}")


@pytest.mark.parametrize("paid", [{"apiKeyEnv": "TEST_KEY"}, {"paid": True}, {"model": "meta/m"}])
def test_a_paid_model_needs_all_three_locks_open(cage, paid):
    for lock in OPEN_LOCKS:
        refused(cage, "PAID_NOT_ALLOWED", 77, PAID_ENV, **paid, **{lock: OPEN_LOCKS[lock]})
    shut = PAID_ENV | {"AGENT_CAGE_ALLOW_PAID": "0"}
    refused(cage, "PAID_NOT_ALLOWED", 77, shut, **paid, **OPEN_LOCKS)

    assert converse(cage, [DONE], env=PAID_ENV, **paid, **OPEN_LOCKS)[0].outcome == "completed"


@pytest.mark.parametrize("paid", [{"apiKeyEnv": "TEST_KEY"}, {"model": "meta/m"}])
def test_only_a_keyless_server_can_be_declared_free(cage, paid):
    refused(cage, "PAID_NOT_ALLOWED", 77, PAID_ENV, paid=False, **paid)


@pytest.mark.parametrize(
    ("code", "config", "env"),
    [
        ("MODEL_CONFIG", {"model": "opnai/m"}, {}),
        ("MODEL_CONFIG", {"model": "openai/"}, {}),
        ("MODEL_CONFIG", {"apiKeyEnv": KEY}, {}),
        ("MODEL_CONFIG", {"budget": {"maxCost": 1}}, {}),
        ("MODEL_CONFIG", {"parameters": {"messages": []}}, {}),
        ("MODEL_CONFIG", {"caFile": "absent.pem"}, {}),
        ("MODEL_KEY_MISSING", KEYED, {"TEST_KEY": ""}),
        ("MODEL_KEY_MISSING", KEYED, {"TEST_KEY": KEY + "\r\nA: b"}),
    ],
)
def test_bad_settings_start_nothing_and_show_no_key(cage, code, config, env):
    assert KEY not in refused(cage, code, env=PAID_ENV | env, **config)


def test_a_presets_key_does_not_go_to_another_address(cage):
    _, (request,) = converse(cage, [DONE], env={"OPENAI_API_KEY": KEY})

    assert KEY not in str(request.headers)


@pytest.mark.parametrize(
    ("model", "header", "value"),
    [("openai/m", "authorization", f"Bearer {KEY}"), ("anthropic/m", "x-api-key", KEY)],
)
@pytest.mark.parametrize("stream", [False, True])
def test_an_echoed_key_is_in_no_file_or_message(cage, model, header, value, stream):
    escaped = json.dumps({"error": {"message": KEY}}).replace("/", "\\/").replace("+", "\\u002b")
    script = [
        Raw([bytes([byte]) for byte in escaped.encode()], 500, {"retry-after-ms": "1"}),
        Reply(f"It is {KEY}.", call("write_file", path="a", content=KEY).calls, reasoning=KEY),
        call("exec", command="env; cat a"),
        fail(401, f"Wrong key {quote(KEY, safe='')}"),
    ]
    run, requests = converse(cage, script, 3, PAID_ENV, model=model, stream=stream, **KEYED)
    written = b"".join(path.read_bytes() for path in cage.dir.rglob("*") if path.is_file())

    assert [request.headers[header] for request in requests] == [value] * 4
    assert run.events("model.reply")[0]["text"] == "It is [redacted]."
    assert all("[redacted]" in error["message"] for error in run.events("model.error"))
    for part in (KEY[:15], KEY[-10:]):
        assert part.encode() not in written + run.stderr.encode() + requests[-1].raw


def test_a_redirect_is_not_followed(cage):
    with MockProvider([DONE]) as elsewhere:
        moved = Raw(b"", 307, {"Location": f"{elsewhere.base_url}/chat/completions"})
        run, _ = converse(cage, [moved], 3, PAID_ENV, **KEYED)

    assert (run.events("run.end")[0]["code"], elsewhere.requests) == ("MODEL_REJECTED", [])


def test_a_proxy_never_sees_loopback_traffic(cage):
    with MockProvider([DONE]) as proxy:
        env = dict.fromkeys(("http_proxy", "all_proxy", "ALL_PROXY"), proxy.origin)
        _, requests = converse(cage, [DONE], env=env)

    assert (len(requests), proxy.requests) == (1, [])


def certificate(cage, name, address):
    files = cage.dir / f"{name}.pem", cage.dir / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{address}"]
    outputs = ["-out", files[0], "-keyout", files[1]]
    subprocess.run([*command.split(), *names, *outputs], check=True, capture_output=True)
    return files


def test_tls_needs_a_trusted_certificate_for_that_address(cage):
    right, wrong = certificate(cage, "right", "127.0.0.1"), certificate(cage, "wrong", "127.0.0.2")

    assert converse(cage, [DONE], tls=right, caFile=right[0])[0].outcome == "completed"
    for tls, trust in ((right, {}), (right, {"caFile": wrong[0]}), (wrong, {"caFile": wrong[0]})):
        run, requests = converse(cage, [DONE], status=3, tls=tls, **trust)
        assert ([e["code"] for e in run.events("model.error")], requests) == (["MODEL_TLS"], [])


def test_the_usual_variables_name_the_certificates_to_trust(cage):
    right, wrong = certificate(cage, "right", "127.0.0.1"), certificate(cage, "wrong", "127.0.0.2")
    folder = cage.write("trusted/right.pem", right[0].read_text()).parent
    subprocess.run(["openssl", "rehash", folder], check=True)
    good, bad = str(right[0]), str(wrong[0])
    for env, config, status in [
        ({"SSL_CERT_FILE": good}, {}, 0),
        ({"SSL_CERT_DIR": str(folder)}, {}, 0),
        ({"CURL_CA_BUNDLE": good, "SSL_CERT_FILE": bad}, {}, 0),
        ({"CURL_CA_BUNDLE": bad, "SSL_CERT_FILE": good}, {}, 3),
        ({"SSL_CERT_FILE": good}, {"caFile": bad}, 3),
    ]:
        _, requests = converse(cage, [DONE], status, env, right, **config)
        assert len(requests) == (status == 0), env


def test_a_tls_connection_is_kept_after_a_stream(cage):
    files = certificate(cage, "right", "127.0.0.1")
    steps = [call("list_files"), DONE]
    _, (first, second) = converse(cage, steps, tls=files, caFile=files[0], stream=True)

    assert first.peer == second.peer


@pytest.mark.parametrize(
    ("step", "budget", "calls"),
    [
        (call("list_files"), {"maxCalls": 0}, 0),
        (call("list_files"), {"maxCalls": 4}, 4),
        (fail(500), {"maxCalls": 2}, 2),
        (call("list_files"), {"maxTokens": 30}, 2),
        (call("list_files"), {"maxCost": 0.05}, 3),
    ],
)
def test_a_spent_budget_is_a_limit(cage, step, budget, calls):
    prices = {"input": 1000, "output": 2000}
    run, requests = converse(cage, [step], status=3, budget=budget, prices=prices)
    end = run.events("run.end")[0]

    assert (run.outcome, end["code"]) == ("limit", "BUDGET_SPENT")
    assert len(requests) == end["usage"]["calls"] == calls


def test_cached_input_is_counted_and_priced(cage):
    cached = {"cache_read_input_tokens": 100, "cache_creation_input_tokens": 10}
    usage = {"input_tokens": 1, "output_tokens": 1000, **cached}
    prices = {"input": 2, "output": 3, "cachedInput": 5, "cacheWrite": 7}
    reply = Raw({"content": "Done.", "stop_reason": "end_turn", "usage": usage})
    run, _ = converse(cage, [reply], api="messages", prices=prices)

    expected = {"calls": 1, "input": 111, "output": 1000, "cost": (2 + 3000 + 500 + 70) / 1e6}
    assert run.events("run.end")[0]["usage"] == pytest.approx(expected)
