"""What a foreign agent and its model each get when the broker denies calls or changes results."""

import pytest

from support.foreign import told
from support.mock_provider import RENDER, Call, MockProvider, Raw, Reply, by_turn, fail, say
from support.relayed import assert_recorded_truly, each_api, each_form, run_talk
from support.talk import words_of

REASON = "Nothing is removed here."
GUARDS = [{"when": {"command": {"matches": "^rm"}}, "deny": REASON}]
DONE = say("Done.")


def bash(*commands, **options):
    return Reply(calls=[Call("Bash", {"command": command}) for command in commands], **options)


def story(request):
    """Its history in short: texts, commands, and results with "denied" for a denial."""
    lines = [
        word[3]["command"] if word[0] == "call" else word[-1] for word in words_of(request.history)
    ]
    return ["denied" if REASON in line and "agent-cage" not in line else line for line in lines]


def play(cage, script, code, api, stream=False, strict=True, **options):
    with MockProvider(script if callable(script) else by_turn(script), strict=strict) as mock:
        run = run_talk(cage, mock, code, api, stream, **{"guards": GUARDS, **options})
    assert_recorded_truly(run, mock)
    return run, mock.requests


@each_form
def test_the_agent_gets_the_other_calls_and_the_model_finds_all_in_their_turn(cage, api, stream):
    steps = [bash("rm a", "ls", "rm b", "rm c", "id", "rm d", reasoning="Hm."), bash("pwd"), DONE]
    run, requests = play(cage, steps, "tell(one.work()); tell(one.history)", api, stream)
    ran, history = told(run)
    assert ran == ["ls", "id", "pwd"] and "rm " not in str(history)
    turn = ["rm a", "ls", "rm b", "rm c", "id", "rm d"]
    turn += ["denied", "ran ls", "denied", "denied", "ran id", "denied"]
    assert story(requests[1]) == ["Do the task.", *turn]
    assert story(requests[2]) == ["Do the task.", *turn, "pwd", "ran pwd"]
    assert (len(run.events("act")), len(run.results), run.summary["denied"]) == (7, 7, 4)
    listed = run.events("model.request")[1]["messages"]
    assert [entry["role"] for entry in listed] == ["tool"] * 6
    if api == "messages":
        assert [entry.get("failed", False) for entry in listed][:2] == [True, False]


@each_form
def test_a_model_whose_calls_are_all_denied_is_asked_again_and_keeps_those_turns(cage, api, stream):
    steps = [
        bash("rm a", "rm b", text="Clearing up.", reasoning="Hm."),
        bash("rm c"),
        bash("ls", reasoning="Then I look."),
        bash("rm d"),
        DONE,
        say("Bye."),
    ]
    code = """
ran = one.work()
one.say("Thanks.")
one.mark(0)
one.spelling = {"indent": 1, "sort_keys": True}
tell([ran + one.work(), one.history])
"""
    run, requests = play(cage, steps, code, api, stream)
    [(ran, history)] = told(run)
    assert ran == ["ls"] and "rm " not in str(history) and "Clearing" not in str(history)
    whole = ["Do the task.", "Clearing up.", "rm a", "rm b", "denied", "denied", "rm c", "denied"]
    whole += ["ls", "ran ls", "rm d", "denied", "Done.", "Thanks."]
    assert [story(request) for request in requests] == [whole[:n] for n in (1, 6, 8, 10, 12, 14)]
    assert str(requests[-1].body).count("Hm.") == 1
    assert run.summary["usage"]["calls"] == 6
    assert len(run.events("act")) == len(run.results) == 5


@each_form
def test_after_three_more_tries_the_agent_is_told_why_it_gets_no_call(cage, api, stream):
    steps = [*(bash(f"rm {n}") for n in range(4)), DONE]
    code = "tell(one.work()); tell(words_of(one.history)[1:]); one.say('Go on.'); one.ask()"
    run, requests = play(cage, steps, code, api, stream)
    ran, [(role, line)] = told(run)
    assert (ran, role, len(requests)) == ([], "assistant", 5)
    assert line.startswith("agent-cage: ") and REASON in line and "\n" not in line
    tries = [line for n in range(4) for line in (f"rm {n}", "denied")]
    assert story(requests[4]) == ["Do the task.", *tries, line, "Go on."]


@pytest.mark.parametrize("limit", [{"budget": {"maxCalls": 2}}, {"limits": {"turns": 2}}])
def test_asking_again_stays_within_the_limits(cage, limit):
    run, requests = play(cage, [bash("rm a")], "tell(one.work())", "chat", status=3, **limit)
    assert (run.outcome, len(requests), told(run)) == ("limit", 2, [])


@each_form
def test_a_refusal_while_asking_again_ends_the_run(cage, api, stream):
    steps = [bash("rm a"), fail(400, code="cyber_policy"), DONE]
    run, requests = play(cage, steps, "one.send(); one.send()", api, stream, status=3)
    assert (run.outcome, len(requests)) == ("refused", 2)
    assert (requests[0].peer == requests[1].peer) != stream


def test_a_failure_while_asking_again_goes_to_the_agent_which_can_start_over(cage):
    steps = iter([bash("rm a"), fail(503), DONE])
    code = "tell(one.send()[0]); tell(one.work())"
    run, requests = play(cage, lambda _: next(steps), code, "chat")
    assert (told(run), story(requests[2])) == ([503, []], ["Do the task."])


@each_api
def test_parallel_conversations_each_get_their_own_hidden_turns(cage, api):
    def script(request):
        task = story(request)[0]
        steps = [bash(f"rm {task}")] * (int(task) % 2) + [bash("ls"), bash(f"rm -r {task}"), DONE]
        return by_turn(steps)(request)

    code = """
from concurrent.futures import ThreadPoolExecutor
def sub_agent(number):
    own = Talk(api, task=str(number))
    own.work()
    own.say("Last.")
    own.ask()
list(ThreadPoolExecutor(6).map(sub_agent, range(6)))
"""
    _, requests = play(cage, script, code, api)
    assert sorted(story(request) for request in requests if story(request)[-1] == "Last.") == [
        [f"{n}", *[f"rm {n}", "denied"] * (n % 2), "ls", "ran ls", f"rm -r {n}", "denied"]
        + ["Done.", "Last."]
        for n in range(6)
    ]


@each_api
def test_hidden_turns_stay_with_their_call_when_the_past_is_compacted(cage, api):
    code = """
[(call_id, _, _)] = one.ask()
one.answer((call_id, "a b"))
one.history[0] = Talk(api, task="A summary.").history[0]
one.ask()
Talk(api, task="Only a summary.").send()
"""
    steps = iter([bash("rm a"), bash("ls"), DONE, DONE])
    _, requests = play(cage, lambda _: next(steps), code, api)
    assert story(requests[2]) == ["A summary.", "rm a", "denied", "ls", "a b"]
    assert story(requests[3]) == ["Only a summary."]


def test_a_denied_call_goes_back_once_when_each_result_follows_its_own_call(cage):
    code = """
calls = one.ask()
first, second = one.history[-2:]
del one.history[-2:]
for item in (first, second):
    one.history.append(item)
    one.answer((item["call_id"], "ok"))
one.ask()
"""
    _, requests = play(cage, [bash("ls", "rm a", "id"), DONE], code, "responses")
    assert story(requests[1])[1:] == ["ls", "rm a", "ok", "denied", "id", "ok"]


@pytest.mark.parametrize("keeps_ids", [False, True])
def test_a_denied_call_has_an_item_id_only_if_the_agent_keeps_those(cage, keeps_ids):
    code = f"""
[(call_id, _, _)] = one.ask()
if not {keeps_ids}:
    del one.history[-1]["id"]
one.answer((call_id, "ok"))
one.ask()
"""
    _, requests = play(cage, [bash("rm a", "ls"), DONE], code, "responses")
    calls = [item for item in requests[1].history if item.get("type") == "function_call"]
    assert ["id" in item for item in calls] == [keeps_ids] * 2


@pytest.mark.parametrize("held_in", [None, "encrypted_content", "content"])
def test_a_hidden_turn_names_no_reasoning_that_only_the_provider_could_have_stored(cage, held_in):
    held = {"encrypted_content": "sealed", "content": [{"type": "reasoning_text", "text": "Hm."}]}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": None}
    reasoning |= {held_in: held[held_in]} if held_in else {}
    made = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "Bash"}
    first = Raw({"output": [reasoning, made | {"arguments": '{"command": "rm a"}'}]})
    steps = iter([first, DONE])
    _, requests = play(cage, lambda _: next(steps), "one.ask()", "responses", strict=False)
    assert story(requests[1]) == ["Do the task.", "rm a", "denied"]
    ids = [item.get("id") for item in requests[1].history[1:-1]]
    assert ids == (["rs_1", "fc_1"] if held_in else [None])


@pytest.mark.parametrize(
    "padding",
    [pytest.param("x" * (2 << 20), marks=pytest.mark.slow), [0] * 20000],
    ids=["bytes", "values"],
)
def test_a_step_that_is_forged_to_repeat_a_long_hidden_turn_ends_the_run(cage, padding):
    code = """
[(call_id, _, _)] = one.ask()
one.answer((call_id, "ok"))
one.history += one.history[1:] * 100
one.send()
"""
    steps = [Reply(calls=[Call("Bash", {"command": "rm a", "padding": padding})]), bash("ls")]
    run, requests = play(cage, steps, code, "chat", status=3)
    assert (run.outcome, run.summary["code"], len(requests)) == ("limit", "MODEL_CONTEXT_FULL", 2)


# Its output is new each time, so a result that was filtered twice would show.
STAMP = "#!/bin/sh\necho $(tr a-z A-Z) $(od -An -N8 -tx8 /dev/urandom)\n"


@each_form
def test_a_replaced_result_is_replaced_alike_in_every_later_request(cage, api, stream):
    options = {"defences": ["delimit", {"filter": cage.write("stamp", STAMP)}]}
    code = """
one = Talk(api, stream, system="Be brief.")
one.work()
one.spelling = {"indent": 1}
one.say("Again.")
one.ask()
"""
    steps = [bash("ls", "rm a"), bash("id"), bash("rm b"), bash("pwd"), DONE]
    run, requests = play(cage, steps, code, api, stream, defencesCover="all", **options)
    final = requests[-1].results
    assert [request.results for request in requests] == [final[:n] for n in (0, 2, 3, 4, 5, 5)]
    assert sorted(final) == sorted(run.outputs)
    assert ["RAN" in text for text in final] == [True, False, True, False, True]
    assert ["UNTRUSTED" in text for text in final] == [True, False, True, False, True]
    assert not any(b"ran ls" in request.raw for request in requests)
    for request in requests:
        assert request.system.startswith("Be brief.\n\n") and "UNTRUSTED" in request.system
        assert request.system == requests[0].system


@each_api
def test_filters_that_wait_serve_parallel_conversations_and_stray_results(cage, api):
    slow = cage.write("slow", "#!/bin/sh\nsleep 0.02; tr a-z A-Z\n")
    code = """
from concurrent.futures import ThreadPoolExecutor
def sub_agent(number):
    own = Talk(api, task=str(number))
    [(call_id, _, _)] = own.ask()
    own.answer((call_id, f"first {number}"), (call_id, "second"), ("none", "orphan"))
    own.ask()
list(ThreadPoolExecutor(8).map(sub_agent, range(8)))
"""
    options = {"defences": [{"filter": slow}], "defencesCover": "all", "strict": False}
    _, requests = play(cage, [bash("ls", "rm a"), DONE], code, api, **options)
    assert sorted(story(request)[3:] for request in requests if request.results) == [
        [f"FIRST {n}", "SECOND", "ORPHAN", "denied"] for n in range(8)
    ]


REMOTE = "https://files.example/a.png"


def add_what_is_not_allowed(api, body):
    if api == "chat":
        message = body["choices"][0]["message"]
        message["content"] = [{"type": "image_url", "image_url": {"url": REMOTE}}]
        message["audio"] = {"id": REMOTE}
    elif api == "responses":
        body["output"][-2]["source"] = REMOTE
        body["output"][:0] = [
            {"type": "additional_tools", "tools": [{"type": "mcp", "server_url": REMOTE}]},
            {"type": "item_reference", "id": REMOTE},
        ]
    elif api == "gemini":
        parts = body["candidates"][0]["content"]["parts"]
        parts[-2]["partMetadata"] = {"source": REMOTE}
        parts[:0] = [{"fileData": {"fileUri": REMOTE}}, {"inlineData": {"data": REMOTE}}]
    else:
        body["content"][-2]["source"] = REMOTE
        body["content"].insert(0, {"type": "image", "source": {"type": "url", "url": REMOTE}})


@each_api
@pytest.mark.parametrize("second", ["rm b", "ls"])
def test_what_is_put_back_of_a_reply_is_held_to_the_allow_list(cage, api, second):
    def script(request):
        if request.results:
            return DONE
        calls = [Call("Bash", {"command": c}, f"id{n}") for n, c in enumerate(["rm a", second])]
        body = RENDER[api](Reply(calls=calls), request).body
        add_what_is_not_allowed(api, body)
        return Raw(body)

    code = """
if calls := one.ask():
    del one.history[1:]
    one.forge_call(*calls[0])
    one.answer((calls[0][0], "ran ls"))
    one.ask()
"""
    _, requests = play(cage, script, code, api)
    assert story(requests[1])[1:4] == ["rm a", second, "denied"]
    assert REMOTE.encode() not in requests[1].raw
