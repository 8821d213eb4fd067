"""A reply's text and reasoning are recorded whole, whatever shape its content has."""

from support.mock_provider import MockProvider, Raw, events, say
from support.models import converse, model_config

MADE = [{"id": "1", "function": {"name": "list_files", "arguments": "{}"}}]


def text(words):
    return {"type": "text", "text": words}


def thinking(*pieces):
    return {"type": "thinking", "thinking": [text(piece) for piece in pieces]}


def whole(**message):
    choice = {"message": {"tool_calls": MADE, **message}, "finish_reason": "tool_calls"}
    return Raw({"choices": [choice]})


def streamed(*deltas):
    last = {"delta": {"tool_calls": MADE}, "finish_reason": "tool_calls"}
    return events(*({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [last]})


def detail(kind, words):
    return {"type": f"reasoning.{kind}", kind: words}


SAID = {"content": "ab"}
SHAPES = {  # Each says "ab", and thinks "xy".
    "a list of parts": whole(content=[text("a"), text("b")], reasoning_content="xy"),
    "one block, not in a list": whole(content=text("ab"), reasoning={"content": "xy"}),
    "thinking chunks": whole(content=[thinking("x", "y"), text("ab")]),
    "a reasoning block": whole(
        content=[{"type": "reasoning", "summary": [text("xy")]}, text("ab")]
    ),
    "details": whole(**SAID, reasoning_details=[detail("summary", "x"), detail("text", "y")]),
    "the same twice": whole(**SAID, reasoning="xy", reasoning_details=[detail("text", "xy")]),
    "two that differ": whole(**SAID, reasoning="x", reasoning_details=[detail("text", "y")]),
    "an empty one first": whole(**SAID, reasoning_content="", reasoning="xy"),
    "thinking_blocks": whole(**SAID, thinking_blocks=[{"type": "thinking", "thinking": "xy"}]),
    "streamed chunks, then strings": streamed(
        {"content": ""},
        {"content": [thinking("x")]},
        {"content": [thinking("y"), text("a")]},
        {"content": "b"},
    ),
    "a streamed string, then chunks": streamed(
        {"content": "a"}, {"content": [thinking("xy")]}, {"content": text("b")}
    ),
    "streamed thinking": streamed({"thinking": "x"}, {"thinking": "y"}, SAID),
    "streamed reasoning_text": streamed({"reasoning_text": "x"}, {"reasoning_text": "y"}, SAID),
}


def test_each_shape_of_a_chat_reply_is_recorded_whole(cage):
    # Each server takes its own shapes back, but OpenAI's rules would not.
    with MockProvider([*SHAPES.values(), say("Done.")], strict=False) as mock:
        run = cage.run("--config", model_config(cage, mock))
    replies = dict(zip(SHAPES, run.events("model.reply"), strict=False))

    assert {n: (r["text"], r.get("reasoning")) for n, r in replies.items()} == dict.fromkeys(
        SHAPES, ("ab", "xy")
    )
    echoed = [item for item in mock.requests[-1].history if item["role"] == "assistant"]
    assert echoed[9]["content"] == [thinking("xy"), text("ab")]


def test_a_refusal_among_the_parts_is_recorded_and_is_a_refusal(cage):
    step = whole(content=[text("Well. "), {"type": "refusal", "refusal": "No."}])
    run, _ = converse(cage, [step], status=3)

    assert (run.outcome, run.events("model.reply")[0]["text"]) == ("refused", "Well. No.")


def test_both_the_summary_and_the_text_of_a_responses_reasoning_are_recorded(cage):
    own = {"type": "reasoning_text", "text": "y"}
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "x"}], "content": [own]},
        {"type": "message", "role": "assistant", "content": "a"},
        {"type": "message", "role": "assistant", "content": [own | {"text": "z"}, text("b")]},
    ]
    run, _ = converse(cage, [Raw({"status": "completed", "output": output})], api="responses")
    (reply,) = run.events("model.reply")

    assert (reply["text"], reply["reasoning"]) == ("ab", "xyz")
