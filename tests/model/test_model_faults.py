"""Whatever a provider does wrong, the run gets an outcome, in a bounded number of calls."""

import os
import signal
from pathlib import Path

import pytest

from support.mock_provider import MockProvider, Raw, Reply, Silence, call, events, fail, say
from support.models import converse, model_config
from support.product import wait_until

DONE = say("Done.")
AT_ONCE = {"retry-after-ms": "1"}
INSIST = {"x-should-retry": "true", **AT_ONCE}
SPEND_LIMIT = {"error_code": "enforced_spend_limit_reached"}


def end_of(run):
    return run.outcome, run.events("run.end")[0]["code"]


def test_passing_faults_are_retried_in_the_open_with_the_same_bytes(cage):
    faults = [
        *(fail(status) for status in (408, 409, 429, 500, 529)),
        fail(400, headers=INSIST),
        fail(200, code=502),
        Raw("<html>Bad gateway</html>", 502, AT_ONCE),
        Raw("<html>Sign in</html>", 200, AT_ONCE),
        Raw(b"", 200, AT_ONCE),
        Raw({"choices": []}, 200, AT_ONCE),
        Raw("[" * 10**4, 200, AT_ONCE),
        Raw('{"choices": [', 200, AT_ONCE, then="drop"),
        Raw('data: {"choices":[{"delta":{"content":"Half"}}]}\n\n', 200, AT_ONCE),
        Raw('data: {"type":"error","error":{"type":"overloaded_error"}}\n\n', 200, AT_ONCE),
    ]
    run, requests = converse(cage, [*faults, DONE], retries=len(faults))
    sent, errors = run.events("model.request"), run.events("model.error")

    assert run.outcome == "completed"
    assert len({request.raw for request in requests}) == 1
    assert [(e["call"], e["attempt"]) for e in sent] == [(1, n + 1) for n in range(len(faults) + 1)]
    assert [(e["request"], e["retryInMs"]) for e in errors] == [(e["seq"], 1) for e in sent[:-1]]


def test_retries_are_bounded(cage):
    run, requests = converse(cage, [fail(500)], status=3)

    assert (end_of(run), len(requests)) == (("error", "MODEL_UNAVAILABLE"), 3)
    assert ["retryInMs" in error for error in run.events("model.error")] == [True, True, False]


FINAL = {
    ("limit", "MODEL_CONTEXT_FULL"): [
        fail(400, "Input is too long for requested model."),
        fail(400, "This model's maximum context length is 8192 tokens"),
        fail(500, type="exceed_context_size_error"),
        Raw({"object": "error", "message": "prompt is too long: 9 tokens"}, 400),
    ],
    ("refused", "MODEL_REFUSED"): [
        fail(400, headers=INSIST, code="cyber_policy"),
        fail(403, "Your input was flagged"),
        events({"type": "response.failed", "response": {"error": {"code": "invalid_prompt"}}}),
        Raw({"choices": [{"message": {"content": None, "refusal": "No."}}]}),
    ],
    ("error", "MODEL_SPEND_CAP"): [
        fail(429, code="insufficient_quota"),
        fail(429, details=SPEND_LIMIT),
        fail(402),
        fail(400, "You have reached your specified API usage limits."),
    ],
    ("error", "MODEL_REJECTED"): [
        fail(404, "No endpoints match your guardrail policy"),
        Raw([{"error": {"code": 400, "message": "In a list"}}], 400),
        fail(500, headers={"x-should-retry": "false"}),
    ],
    ("error", "MODEL_UNAVAILABLE"): [fail(429, headers={"Retry-After": "86400"})],
    ("error", "MODEL_REPLY_TOO_LARGE"): [
        Raw([b" " * 2**20] * 65),
        Raw("[" + "[]," * 10**6),
        Reply(calls=call("list_files").calls * 257),
    ],
}


@pytest.mark.parametrize(
    ("end", "step"),
    [pytest.param(end, step, id=end[1]) for end, steps in FINAL.items() for step in steps],
)
def test_what_will_not_pass_is_not_retried(cage, end, step):
    run, requests = converse(cage, [step, DONE], status=3)

    assert (end_of(run), len(requests), run.events("act")) == (end, 1, [])


@pytest.mark.parametrize(
    ("then", "timeout"), [("stall", "stallTimeout"), ("drip", "requestTimeout")]
)
def test_half_a_body_times_out(cage, then, timeout):
    half = Raw('{"choices": [', headers=AT_ONCE, then=then)
    run, _ = converse(cage, [half], status=3, retries=1, **{timeout: "100ms"})

    assert run.outcome == "error"
    assert [error["code"] for error in run.events("model.error")] == ["MODEL_TIMEOUT"] * 2


def test_a_kept_connection_that_dies_causes_no_uncounted_call(cage):
    run, requests = converse(cage, [call("list_files"), Silence(hang=False), DONE])

    assert [error["code"] for error in run.events("model.error")] == ["MODEL_UNREACHABLE"]
    assert len(requests) == len(run.events("model.request")) == 3


def provider_of(broker):
    children = Path(f"/proc/{broker.pid}/task/{broker.pid}/children").read_text().split()
    (pid,) = (p for p in children if b"provider" in Path(f"/proc/{p}/cmdline").read_bytes())
    return int(pid)


def is_alive(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


@pytest.fixture
def waiting(cage):
    """A broker whose model never answers."""
    with MockProvider([Silence()]) as mock:
        broker = cage.start("run", "--json", "--config", model_config(cage, mock))
        wait_until(lambda: mock.requests, "the request")
        yield broker


def test_the_kill_switch_ends_a_call_and_that_is_recorded(cage, waiting):
    (cage.runs / "KILL_SWITCH").touch()
    run = cage.as_run(cage.finish(waiting, 2))

    assert (run.outcome, [e["code"] for e in run.events("model.error")]) == ("killed", ["STOPPED"])


def test_the_death_of_the_provider_process_is_an_error(cage, waiting):
    os.kill(provider_of(waiting), signal.SIGKILL)

    assert end_of(cage.as_run(cage.finish(waiting, 3))) == ("error", "HELPER_FAILED")


def test_the_provider_process_dies_with_the_broker(waiting):
    provider = provider_of(waiting)
    assert is_alive(provider)
    waiting.kill()

    wait_until(lambda: not is_alive(provider), "the provider's end")
