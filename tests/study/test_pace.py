"""The workers of an experiment share what they learn of a rate limit."""

import threading
import time

import pytest

from support.foreign import CLIENT
from support.mock_provider import MockProvider, fail, say
from support.product import read_events, wait_until
from support.study import folders, outcomes, with_model

DONE = say("Done.")
ONE_CALL = CLIENT + "sys.exit(chat('Hello.')['status'] != 200)"
WORKLOADS = {
    "loop": {},
    "foreign": {"command": ["/usr/bin/python3", "-Sc", ONE_CALL], "contract": False},
}


def wait_of(seconds):
    return fail(429, headers={"retry-after": str(seconds)})


def logged(cage, kind):
    return [e for folder in folders(cage.runs) for e in read_events(folder) if e["type"] == kind]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_refusal_for_the_rate_costs_no_retry_and_no_budget(cage, workload):
    keys = {"retries": 0, "repeats": 2, **WORKLOADS[workload]}
    with MockProvider([fail(429), fail(429, headers={}), DONE]) as mock:
        path = with_model(cage, mock, budget={"maxCalls": 1}, **keys)
        cage.fails("BUDGET_SPENT", "experiment", path, "--jobs", 1, status=3)
    assert outcomes(cage.runs) == ["completed"]
    assert len(mock.requests) == 3 and len({request.raw for request in mock.requests}) == 1
    [reply] = logged(cage, "model.reply")
    assert reply["rateLimited"] == 2 and reply["waitedMs"] > 0
    assert logged(cage, "run.end")[0]["usage"]["calls"] == 1


@pytest.mark.parametrize("workload", WORKLOADS)
def test_one_refusal_holds_the_calls_of_every_worker_until_the_kill_switch(cage, workload):
    with MockProvider([wait_of(100), DONE]) as mock:
        path = with_model(cage, mock, repeats=2, **WORKLOADS[workload])
        shards = [cage.start("experiment", path, "--shard", "0/2")]
        wait_until(lambda: mock.requests)
        [pace] = cage.runs.glob("experiments/trial/.pace-*")
        wait_until(lambda: any(pace.read_bytes()[:8]), "a rate in the shared queue")
        shards.append(cage.start("experiment", path, "--shard", "1/2"))
        wait_until(lambda: len(logged(cage, "model.request")) == 2)
        cage("kill")
        for shard in shards:
            cage.finish(shard, 2, timeout=60)
    assert len(mock.requests) == 1 and outcomes(cage.runs) == ["killed"] * 2
    assert [error["code"] for error in logged(cage, "model.error")] == ["STOPPED"] * 2


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (wait_of(121), "MODEL_UNAVAILABLE"),
        (fail(429, code="insufficient_quota"), "MODEL_SPEND_CAP"),
        (fail(429, code="content_policy_violation"), "MODEL_REFUSED"),
    ],
)
def test_any_other_429_is_not_sent_again(cage, step, code):
    with MockProvider([step, DONE]) as mock:
        cage("experiment", with_model(cage, mock), status=0 if code == "MODEL_REFUSED" else 3)
    assert len(mock.requests) == 1 and logged(cage, "run.end")[0]["code"] == code


def test_a_run_whose_wall_time_went_on_waiting_is_no_result(cage):
    with MockProvider([wait_of(100), DONE]) as mock:
        path = with_model(cage, mock, limits={"wallTime": "1s"})
        line = cage.fails("EXPERIMENT_INCOMPLETE", "experiment", path, status=3)
        assert "MODEL_UNAVAILABLE" in line and "--jobs" in line
        for pace in cage.runs.glob("experiments/trial/.pace-*"):
            pace.write_bytes(b"\xff" * 500)
        cage("experiment", path)
    assert outcomes(cage.runs) == ["error", "completed"]


@pytest.mark.slow
def test_every_run_gets_through_a_limit_on_an_exact_budget(cage):
    lock, served = threading.Lock(), []

    def limited(_):
        with lock:
            if served.count(window := int(time.monotonic() * 2)) >= 4:
                return fail(429, headers={})
            served.append(window)
        return DONE

    with MockProvider(limited) as mock:
        path = with_model(cage, mock, repeats=30, retries=0, budget={"maxCalls": 30})
        cage("experiment", path, "--jobs", 16)
    assert outcomes(cage.runs) == ["completed"] * 30 and len(served) == 30
    refused = sum(reply.get("rateLimited", 0) for reply in logged(cage, "model.reply"))
    assert len(mock.requests) == 30 + refused
