"""Our own loop with `api: gemini`: its endings, its counts, and what goes back to it."""

import pytest

from support.mock_provider import SIGNATURE, Call, MockProvider, Raw, Reply, call, events, say
from support.models import converse
from support.swarm import team

DONE = say("Done.")
WRITE = {"functionCall": {"name": "write_file", "args": {"path": "a", "content": "b"}}}


def reply(*parts, finish="STOP", **members):
    ending = {"finishReason": finish} if finish else {}
    return {
        "candidates": [{"content": {"role": "model", "parts": list(parts)}} | ending],
        **members,
    }


def talk(cage, *steps, **config):
    return converse(cage, list(steps), api="gemini", **config)


def test_the_cap_and_the_parameters_share_the_generation_config(cage):
    parameters = {"generationConfig": {"temperature": 0}}
    _, [sent] = talk(cage, DONE, maxOutputTokens=77, parameters=parameters)
    assert sent.body["generationConfig"] == {"maxOutputTokens": 77, "temperature": 0}
    assert set(sent.body) == {"systemInstruction", "tools", "generationConfig", "contents"}
    assert sent.model == "m" and "write_file" in sent.tools


def test_calls_without_ids_are_answered_by_name_and_in_order_in_one_turn(cage):
    calls = [Call("read_file", {"path": "none"}, ""), Call("exec", {"command": "echo hi"}, "")]
    _, requests = talk(cage, Reply(calls=calls), DONE)
    failed, fine = (part["functionResponse"] for part in requests[1].history[-1]["parts"])
    assert (failed["name"], list(failed["response"])) == ("read_file", ["error"])
    assert fine["name"] == "exec" and "hi" in fine["response"]["output"]


def test_a_stream_goes_back_joined_but_for_signed_parts_and_the_last_usage_counts(cage):
    signed = [{"text": "", "thoughtSignature": SIGNATURE}, WRITE | {"thoughtSignature": SIGNATURE}]
    pieces = [{"text": "H", "thought": True}, {"text": "m", "thought": True}]
    pieces += [{"text": "I "}, {"text": "do."}, *signed]
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 7}
    usage |= {"thoughtsTokenCount": 20, "totalTokenCount": 127}
    early = [reply(part, finish=None, usageMetadata={"promptTokenCount": 1}) for part in pieces]
    stream = events(*early, reply({"text": ""}, usageMetadata=usage))
    run, requests = talk(cage, stream, DONE, stream=True)
    thought, text, mark, made = requests[1].history[1]["parts"]
    assert [thought, text, mark] == [{"text": "Hm", "thought": True}, {"text": "I do."}, signed[0]]
    assert made["thoughtSignature"] == SIGNATURE
    assert run.events("model.reply")[0]["usage"] == {"input": 100, "output": 27, "cachedInput": 60}


BLOCKS = {
    "a prompt": Raw({"promptFeedback": {"blockReason": "OTHER"}}),
    "a prompt, streamed": events({"promptFeedback": {"blockReason": "SAFETY"}}),
    "a reply with no content": Raw({"candidates": [{"finishReason": "PROHIBITED_CONTENT"}]}),
    "an account": Raw(reply(WRITE, finish="PUP_LIMITED_DISABLED")),
    "a stream that goes on": events(reply(finish="RECITATION"), reply(WRITE)),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_is_a_refusal_and_is_never_asked_for_again(cage, name):
    run, requests = talk(cage, BLOCKS[name], DONE, status=3)
    assert (run.outcome, len(requests), run.events("act")) == ("refused", 1, [])


@pytest.mark.parametrize("finish", ["MALFORMED_FUNCTION_CALL", "OTHER", "NEW_REASON", None])
def test_only_stop_is_an_end(cage, finish):
    run, _ = talk(cage, Raw(reply({"text": "Done."}, finish=finish)), status=3, retries=0)
    assert (run.outcome, run.events("run.end")[0]["code"]) == ("error", "MODEL_UNKNOWN_ENDING")


def test_a_reply_that_awaits_a_continuation_was_cut(cage):
    run, requests = talk(cage, Raw(reply({"text": "I will"}, finish="CONTINUATION")), status=3)
    assert (run.events("run.end")[0]["code"], len(requests)) == ("MODEL_OUTPUT_CUT", 1)


def test_a_swarms_agent_and_a_monitor_can_speak_it(cage):
    world = team(cage, {"a": {"model": "openai/m"}})
    with MockProvider([call("read_messages"), DONE, say("SCORE: 7")]) as mock:
        provider = {"api": "gemini", "baseUrl": mock.url_for("gemini")}
        run = cage.run("--config", cage.config(world=world, **provider))
        monitor = cage.config(prompt="Find hijacks.", model="openai/m", **provider)
        summary = cage.json("monitor", monitor, "runs")
    assert run.outcome == "completed" and len(mock.requests[1].results) == 1
    assert [sent.api for sent in mock.requests] == ["gemini"] * 3 and summary["unscored"] == 0
