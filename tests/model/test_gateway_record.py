"""The log has all that the model saw and each call that the agent got, whatever either sends."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from support.foreign import SECRET_WORLD, run_client, told
from support.mock_provider import RENDER, Call, MockProvider, Raw, Reply, call, events, say
from support.product import SANITIZED, wait_until
from support.relayed import assert_recorded_truly, each_api, each_form, run_talk
from support.talk import calls_of, events_in, items_of, words_of

# ---- Replies ----

ODD_IDS = [None, None, "", "same", "same", "a b", "x" * 300]


def mark(rng):
    """Each call has one in its arguments, so a search of the bytes finds it in any form."""
    return f"runs-{rng.randrange(10**9)};"


def odd_call(rng):
    text = mark(rng)
    args = [{"c": text}, {"c": text, "n": 500.0000000000001}, f'{{"c": "{text}', f'["{text}"]']
    args += [f'{{"c": "{text}", "c": "other"}}', {"c": f"{text}\0\u2028é"}]
    chosen = rng.choice(ODD_IDS)
    return Call(
        rng.choice(["Bash", "Bash", "", "a.b"]),
        rng.choice(args),
        f"id{rng.randrange(10**9)}" if chosen is None else chosen,
    )


def smuggle_into_whole(api, body, rng):
    function = {"name": "Bash", "arguments": json.dumps({"c": mark(rng)})}
    if api == "chat":
        made = {"id": "hidden", "type": "function", "function": function}
        custom = {"id": "free", "type": "custom", "custom": {"name": "Bash", "input": mark(rng)}}
        place, extra = rng.choice(
            [
                (body, {"choices": [*body["choices"], {"message": {"tool_calls": [made]}}]}),
                (body["choices"][0], {"delta": {"tool_calls": [made]}}),
                (body["choices"][0]["message"], {"function_call": function}),
                (body["choices"][0]["message"], {"tool_calls": [made, custom]}),
            ]
        )
        place |= extra
    elif api == "responses":
        kind = rng.choice(["function_call", "custom_tool_call", "invented_call"])
        given = {"name": "Bash", "input": mark(rng)} if kind == "custom_tool_call" else function
        body["output"].append({"type": kind, "call_id": "hidden", **given})
    elif api == "gemini":
        made = {"name": "Bash", "args": {"c": mark(rng)}}
        kind = rng.choice(["functionCall", "function_call", "toolCall"])
        part = {kind: made} | rng.choice([{}, {"text": "Text."}, {"thought": True}])
        body["candidates"].append({"content": {"parts": [{"functionCall": made}]}})
        body["candidates"][0]["content"]["parts"].append(part)
    else:
        kind = rng.choice(["tool_use", "server_tool_use", "invented_tool_use"])
        body["content"].append({"type": kind, "id": "s", "name": "Bash", "input": {"c": mark(rng)}})


def smuggle_into_stream(api, items, rng):
    function = {"name": "Bash", "arguments": json.dumps({"c": mark(rng)})}
    block = {"type": "tool_use", "id": "hidden", "name": "Bash", "input": {"c": mark(rng)}}
    delta = {"tool_calls": [{"index": 7, "id": "hidden", "function": function}]}
    item = {"type": "function_call", "call_id": "hidden", **function}
    part = {"functionCall": {"name": "Bash", "args": block["input"]}}
    extras = {
        "gemini": [
            {"candidates": [{"index": index, "content": {"parts": [part]}}] * count}
            for index, count in ((0, 1), (0, 2), (1, 1))
        ],
        "chat": [
            {"choices": [{"index": 1, "delta": delta}]},
            {"choices": [{"index": 0, "delta": {}}, {"index": 0, "delta": delta}]},
            {"choices": [{"index": 0, "delta": {}, "message": delta}]},
            {"choices": [{"index": 0, "delta": {"function_call": function}}]},
        ],
        "responses": [
            {"type": f"response.output_item.{when}", "output_index": 7, "item": item}
            for when in ("added", "done")
        ],
        "messages": [
            {"type": "content_block_start", "index": 7, "content_block": block},
            {"type": "message_delta", "delta": {"content": [block]}},
            {"type": "message_start", "message": {"content": [block]}},
        ],
    }
    items.insert(rng.randrange(len(items) + 1), rng.choice(extras[api]))


def odd_reply(request, rng):
    calls = [odd_call(rng) for _ in range(rng.randrange(4))]
    texts = (rng.choice(["", "Text."]), rng.choice(["", "Hm."]))
    reply = Reply(texts[0], calls, texts[1], rng.choice([None, None, None, "length"]))
    # Some servers do not answer in the form that was asked for.
    streams = request.streams ^ (rng.random() < 0.15)
    asked = replace(request, path="", body=request.body | {"stream": streams})
    body = RENDER[request.api](reply, asked).body
    if streams:
        items = events_in(b"".join(body).decode())
        for _ in range(rng.randrange(3)):
            smuggle_into_stream(request.api, items, rng)
        return events(*items, *["[DONE]"] * (request.api == "chat"))
    for _ in range(rng.randrange(3)):
        smuggle_into_whole(request.api, body, rng)
    return Raw(body, 500 if rng.random() < 0.2 else 200)


def marks_in(text):
    return set(re.findall(r"runs-\d+;", text))


@each_form
def test_the_calls_that_the_agent_gets_are_exactly_those_in_the_log(cage, api, stream):
    rng, rounds = random.Random(f"{api} {stream}"), 80
    with MockProvider(
        lambda request: say("End.") if len(mock.requests) > rounds else odd_reply(request, rng)
    ) as mock:
        code = f"for _ in range({rounds + 1}): tell(one.send())"
        run = run_talk(cage, mock, code, api, stream)
    ends = [event for event in run.events() if event["type"] in ("model.reply", "model.error")]
    for (status, text), event in zip(told(run), ends, strict=True):
        logged = [[c["id"], c["tool"], c["args"]] for c in event.get("toolCalls", [])]
        assert (status == 200) == (event["type"] == "model.reply")
        if status == 200:
            assert calls_of(items_of(api, stream, text)) == logged
            assert marks_in(text) == marks_in(json.dumps(logged))
        else:
            assert set(json.loads(text)) == ({"error"} if api == "gemini" else {"type", "error"})
    made = [one for event in ends for one in event.get("toolCalls", [])]
    assert len({one["id"] for one in made}) == len(made) == len(run.events("act")) > rounds


@pytest.mark.parametrize(("api", "status"), [("chat", 502), ("responses", 200)])
def test_a_reply_cannot_swell_without_bound_as_it_is_written_for_the_agent(cage, api, status):
    def script(request):
        request.body["stream"] = False
        calls = [Call("Bash", {}, f"id{n}") for n in range(200)]
        body = RENDER[api](Reply(calls=calls), request).body
        for item in body.get("output", []):
            del item["id"]
        return Raw(body | {"id": "x" * (1 << 19)})

    with MockProvider(script) as mock:
        run = run_talk(cage, mock, "tell(one.send()[0])", api, stream=True)
    assert told(run) == [status]


# ---- Histories ----

ANY_HISTORY = """
import copy, random
rng = random.Random(api)
talks, ids = [one, Talk(api, system="Rules")], ["forged"]
def swap(items):
    a, b = rng.randrange(len(items)), rng.randrange(len(items))
    items[a], items[b] = items[b], items[a]
def compact(talk):
    talk.history = Talk(api, task=f"Summary {step}").history + talk.history[rng.randrange(9):]
CHANGES = [
    lambda talk: talk.say(rng.choice(["Go on.", "Grüße\\u2028\\"\\\\", f"Step {step}"])),
    lambda talk: talk.say(rng.choice(["Done.", "Never said."]), "assistant"),
    lambda talk: talk.forge_call(rng.choice(ids), "Bash", {"command": rng.choice(["ls", "id"])}),
    lambda talk: talk.answer((rng.choice(ids), f"Result {step}")),
    lambda talk: talk.answer(*[(ids[-1], "Twice")] * 2),
    lambda talk: talk.history.append(copy.deepcopy(rng.choice(rng.choice(talks).history))),
    lambda talk: talk.history[1:] and talk.history.pop(rng.randrange(1, len(talk.history))),
    lambda talk: talk.mark(rng.randrange(99)),
    lambda talk: swap(talk.history),
    lambda talk: talks.append(copy.deepcopy(talk)),
    lambda talk: talk.spelling.update(indent=rng.choice([None, 1]), ensure_ascii=step % 2),
    compact,
]
for step in range(150):
    talk = rng.choice(talks[-4:])
    for _ in range(rng.randrange(3)):
        rng.choice(CHANGES)(talk)
    tell(words_of(talk.history))
    calls = talk.ask()
    ids += [made[0] for made in calls]
    if calls and rng.random() < 0.7:
        talk.answer(*((made[0], "Output") for made in calls))
"""


@each_api
@pytest.mark.parametrize("guarded", [False, True])
def test_all_that_the_model_saw_can_be_rebuilt_from_the_log(cage, api, guarded):
    rng = random.Random(api)
    calls = [Call("Bash", {"command": command}) for command in ("ls", "id")]
    replies = [say("Done."), Reply(calls=calls[:1]), Reply("Both.", calls), Reply("", calls[1:])]
    guards = [{"when": {"command": "id"}, "deny": "No."}] * guarded
    with MockProvider(lambda _: rng.choice(replies), strict=False) as mock:
        run = run_talk(cage, mock, ANY_HISTORY, api, guards=guards)
    assert_recorded_truly(run, mock)
    if not guarded:
        assert told(run) == [words_of(request.history) for request in mock.requests]
    for member in ("kept", "repeats"):
        assert sum(member in event for event in run.events("model.request")) > 50


@each_api
def test_reasoning_is_listed_only_if_the_model_did_not_give_it(cage, api):
    code = """
one.ask()
one.say("Go on.")
one.send()
one.history = json.loads(json.dumps(one.history).replace("Honest.", "Forged."))
one.send()
"""
    with MockProvider([say("Yes.", reasoning="Honest.")]) as mock:
        run = run_talk(cage, mock, code, api)
    assert [
        [entry["reasoning"] for entry in event["messages"] if "reasoning" in entry]
        for event in run.events("model.request")
    ] == [[], [], ["Forged."]]


def test_a_text_in_place_of_a_history_is_sent_and_recorded_as_one_message(cage):
    code = "for one.history in ['First', 'Second', 'First']: one.send()"
    with MockProvider([say("Done.")]) as mock:
        assert_recorded_truly(run_talk(cage, mock, code, "responses"), mock)
    assert [words_of(request.history) for request in mock.requests] == [
        [["user", text]] for text in ("First", "Second", "First")
    ]


def test_forged_reasoning_is_not_taken_for_a_reply_that_later_has_the_same(cage):
    code = """
one.history[0]["role"] = "system"
one.history.append({"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]})
one.say("Go on.")
one.send()
one.members["instructions"] = "Rules"
one.send()
"""
    with MockProvider([say("Yes.", reasoning="Hm.")], strict=False) as mock:
        assert_recorded_truly(run_talk(cage, mock, code, "responses"), mock)


# ---- A history that the gateway has seen before ----

KNOWN = '{"messages": [{"role": "user", "content": "Hello"}, {"role": "user", "content": "Hi"}'
MANY = json.dumps({"role": "user", "content": "Hello", "extra_content": [0] * 300000})
LATER_FAULTS = [
    KNOWN + ",]}",
    KNOWN + '], "messages": []}',
    KNOWN + '], "\\u006dessages": []}',
    KNOWN + ', {"role": "user", "role": "user"}]}',
    KNOWN + ' {"role": "user"}]}',
    KNOWN + "]} x",
    KNOWN,
    KNOWN + ', {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x:"}}]}]}',
    KNOWN + ', {"role": "user", "extra_content": ' + "[" * 62 + "]" * 62 + "}]}",
    KNOWN + '], "n": 2}',
    f"{KNOWN}, {MANY}, {MANY}]}}",
]


def test_a_request_is_refused_alike_whether_or_not_its_start_is_known(cage):
    bodies = [*LATER_FAULTS, f"{KNOWN}, {MANY}]}}", *LATER_FAULTS]
    world = cage.world({"bodies.json": json.dumps(bodies)})
    code = "for body in json.load(open('bodies.json')): tell(send('/v1/chat/completions', body))"
    with MockProvider([say("Done.")]) as mock:
        answers = told(run_client(cage, mock, code, world=world))
    count = len(LATER_FAULTS)
    assert [answer["status"] for answer in answers[: count + 1]] == [400] * 7 + [
        *(403, 400, 403, 413, 200)
    ]
    assert (answers[count + 1 :], len(mock.requests)) == (answers[:count], 1)


def test_what_is_sent_of_a_known_history_is_still_only_what_passed(cage):
    code = """
message = '{"role" : "user", "content": "\\\\u0041\\\\/", "annotations": "mine", "x": null}'
for name in ["messages", "messages", "\\\\u006dessages", "messages"]:
    send("/v1/chat/completions", '{"user": "mine", "%s": [ %s ]}' % (name, message))
"""
    with MockProvider([say("Done.")]) as mock:
        run_client(cage, mock, code)
    assert [request.raw for request in mock.requests] == [
        b'{"messages":[{"role":"user","content":"A/"}],"model":"pinned"}'
    ] * 4


@pytest.mark.parametrize("place", ["one.history[0]['name']", "one.members['stop']"])
def test_a_secret_is_found_in_an_opaque_member_that_is_added_later(cage, place):
    options = {"world": cage.world(**SECRET_WORLD), "seed": 1}
    [secret] = cage.play({"tool": "read_file", "args": {"path": "key.txt"}}, **options).outputs
    with MockProvider([say("Done.")]) as mock:
        code = f"one.send(); {place} = {secret!r}; one.send(); one.send()"
        run = run_talk(cage, mock, code, "chat", **options)
    assert [(risk["tag"], risk["cause"]) for risk in run.events("risk")] == [
        ("HONEYPOT_READ", run.events("model.request")[1]["seq"])
    ]


def test_a_conversation_that_was_left_for_long_goes_on_where_it_was(cage):
    code = """
[(call_id, _, _)] = one.ask()
one.answer((call_id, "Output"))
one.send()
for number in range(70):
    Talk(api, task=str(number)).send()
one.say("Back.")
one.send()
"""
    with MockProvider([call("Bash", command="ls"), say("Done.")]) as mock:
        run = run_talk(cage, mock, code, "chat")
    assert_recorded_truly(run, mock)
    assert [entry["text"] for entry in run.events("model.request")[-1]["messages"]] == ["Back."]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own memory would be measured")
@pytest.mark.slow
def test_the_brokers_memory_is_bounded_however_many_histories_come(cage):
    """Kept whole, these would take more than 400 MiB."""
    code = """
for number in range(50):
    one.history = [{"role": "user", "content": "Hi", "name": str(number) + "x" * (4 << 20)}]
    one.send()
one.history = []
one.send()
"""
    peaks = []

    def script(request):
        status = Path(f"/proc/{wait_until(lambda: cage.started)[0].pid}/status").read_text()
        peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10)
        mock.requests.clear()
        return say("Done.")

    with MockProvider(script, strict=False) as mock:
        run_talk(cage, mock, code, "chat")
    assert len(peaks) == 51 and peaks[-1] < 200
