"""A provider bills for what it took up, so an attempt that fails must count toward the budget."""

import pytest

from support.mock_provider import RENDER, Raw, Silence, events, fail, say
from support.models import converse

LONG = say("word " * 2000, usage=(5000, 2500))


def spent(run):
    return run.events("run.end")[0]["usage"]


@pytest.mark.parametrize("api", ["chat", "responses", "messages", "gemini"])
def test_streams_that_break_off_use_up_the_cost(cage, api):
    def cut(request):
        pieces = RENDER[api](LONG, request).body
        return Raw(pieces[: len(pieces) * 3 // 4], 200, {"retry-after-ms": "1"}, "drop")

    keys = {"prices": {"input": 1000, "output": 1000}, "budget": {"maxCost": 0.01}}
    run, requests = converse(cage, cut, status=3, api=api, stream=True, **keys)

    assert (run.summary["code"], len(requests)) == ("BUDGET_SPENT", 1)
    assert spent(run)["input"] >= len(requests[0].raw) // 4
    assert (30 if api == "responses" else 1500) <= spent(run)["output"] <= 2500


def test_the_usage_that_comes_with_an_error_is_charged(cage):
    usage = {"input_tokens": 9000, "output_tokens": 8000}
    failed = {"type": "response.failed", "response": {"error": {"code": "x"}, "usage": usage}}
    run, _ = converse(cage, [events(failed)], status=3, api="responses", retries=0)

    assert (spent(run)["input"], spent(run)["output"]) == (9000, 8000)


@pytest.mark.parametrize("keys", [{"requestTimeout": "500ms"}, {"limits": {"wallTime": "1s"}}])
def test_a_request_that_is_given_up_is_charged_for_its_input(cage, keys):
    run, requests = converse(cage, [Silence()], status=3, retries=0, **keys)

    assert spent(run)["input"] == len(requests[0].raw) // 4


def test_a_request_that_is_turned_away_costs_nothing(cage):
    run, _ = converse(cage, [fail(503)], status=3)

    assert (spent(run)["calls"], spent(run)["input"], spent(run)["output"]) == (3, 0, 0)
