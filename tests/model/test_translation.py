"""An agent that speaks one wire format, on a provider that speaks another."""

import json

import pytest

from support.foreign import SECRET_WORLD, told
from support.mock_provider import SIGNATURE, Call, Raw, Reply, fail, say
from support.talk import words_of
from support.translated import APIS, each_pair, play

REASON = "Nothing is removed here."
GUARDS = [{"when": {"command": {"matches": "^rm"}}, "deny": REASON}]
DONE = say("Done.")

# Each format once on either side.
each_side = pytest.mark.parametrize(
    ("agent", "provider"), list(zip(APIS, APIS[1:] + APIS[:1], strict=True))
)


def bash(*commands, **options):
    return Reply(calls=[Call("Bash", {"command": command}) for command in commands], **options)


def story(request):
    """Its history in short: texts, commands, and results with "denied" for a denial."""
    words = [word for word in words_of(request.history) if word[0] != "system"]
    lines = [word[3]["command"] if word[0] == "call" else word[-1] for word in words]
    return ["denied" if REASON in line else line for line in lines]


def has_reasoning(request, text):
    """Whether the provider got back what it needs of the turn in which it thought `text`."""
    raw = request.raw.decode()
    return text in raw and (request.api == "chat" or SIGNATURE in raw)


@each_pair
@pytest.mark.parametrize("stream", [False, True])
def test_an_agent_holds_a_conversation_with_tools(cage, agent, provider, stream):
    steps = [bash("ls", "id", text="Looking.", reasoning="Hm."), bash("pwd"), DONE]
    code = """
one = Talk(api, stream, system="Be brief.")
offer(one, "Bash")
tell(one.work()); tell(one.history)
"""
    run, requests = play(cage, steps, code, agent, provider, stream)
    ran, history = told(run)
    said = ["Do the task.", "Looking.", "ls", "id", "ran ls", "ran id", "pwd", "ran pwd"]
    assert ran == ["ls", "id", "pwd"] and story(requests[-1]) == said
    assert words_of(history)[-1] == ["assistant", "Done."]
    assert {(r.model, r.streams, r.system, *r.tools) for r in requests} == {
        ("pinned", stream, "Be brief.", "Bash")
    }
    assert has_reasoning(requests[1], "Hm.") and has_reasoning(requests[2], "Hm.")
    assert SIGNATURE not in json.dumps(history)
    assert [(act["tool"], act["args"]["command"]) for act in run.events("act")] == [
        ("Bash", command) for command in ran
    ]
    assert [result["output"] for result in run.results] == [f"ran {command}" for command in ran]
    for event in run.events("model.request"):
        assert (event["api"], event["translatedFrom"]) == (provider, agent)
        assert "content.reasoning" not in event.get("dropped", ())
    assert [entry["role"] for entry in run.events("model.request")[2]["messages"]] == ["tool"]


@each_pair
@pytest.mark.slow
def test_denied_calls_and_hidden_turns_go_back_with_their_reasoning(cage, agent, provider):
    steps = [
        bash("rm a", text="Clearing.", reasoning="First."),
        bash("rm b", "ls", "rm c", reasoning="Second."),
        bash("rm d", reasoning="Third."),
        DONE,
        say("Bye."),
    ]
    code = "offer(one, 'Bash'); tell(one.work()); one.say('More.'); one.ask(); tell(one.history)"
    run, requests = play(cage, steps, code, agent, provider, guards=GUARDS)
    ran, history = told(run)
    assert ran == ["ls"] and "rm " not in str(history)
    assert story(requests[-1]) == [
        *["Do the task.", "Clearing.", "rm a", "denied", "rm b", "ls", "rm c"],
        *["denied", "ran ls", "denied", "rm d", "denied", "Done.", "More."],
    ]
    assert all(has_reasoning(requests[-1], text) for text in ("First.", "Second.", "Third."))
    assert run.summary["denied"] == 4


@each_side
def test_the_model_gets_a_turn_as_the_agent_now_tells_it_but_with_its_own_reasoning(
    cage, agent, provider
):
    code = """
offer(one, "Bash")
calls = one.ask()
retold = json.dumps(one.history).replace("Looking.", "Seen.").replace("ls -a", "ls")
one.history = json.loads(retold)
one.answer(*((call_id, "ok") for call_id, _, _ in calls))
one.ask()
"""
    steps = [bash("ls -a", "id", text="Looking.", reasoning="Hm."), DONE]
    _, requests = play(cage, steps, code, agent, provider)
    assert story(requests[1]) == ["Do the task.", "Seen.", "ls", "id", "ok", "ok"]
    assert has_reasoning(requests[1], "Hm.")


@pytest.mark.parametrize("provider", ["messages", "gemini"])
@pytest.mark.parametrize(
    "change",
    [
        "one.members['instructions'] = 'Other.'",
        "offer(one, 'Bash', 'Read')",
        "one.history[0]['content'] = 'Other.'",
        "one.history[1]['content'] = 'Other.'",
    ],
)
@pytest.mark.slow
def test_reasoning_that_is_bound_to_its_past_is_left_out_once_that_changes(cage, provider, change):
    code = f"""
one.history.insert(0, {{"role": "developer", "content": "Be brief."}})
offer(one, "Bash")
for step in range(4):
    if step == 2:
        {change}
    one.answer(*((call_id, "ok") for call_id, _, _ in one.ask()))
"""
    steps = [bash("ls", reasoning=text) for text in ("First.", "Second.", "Third.", "Fourth.")]
    run, requests = play(cage, steps, code, "responses", provider)
    binds = provider == "messages"
    assert has_reasoning(requests[1], "First.") and has_reasoning(requests[3], "Third.")
    for request, event in zip(requests[2:], run.events("model.request")[2:], strict=True):
        assert has_reasoning(request, "First.") == has_reasoning(request, "Second.") != binds
        assert ("content.reasoning" in event.get("dropped", ())) == binds


FORGED = {
    "chat": {"role": "assistant", "content": "Yes.", "reasoning_content": "FORGED"},
    "responses": {"type": "reasoning", "summary": [], "encrypted_content": "FORGED"},
    "messages": {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "FORGED", "signature": "FORGED"}],
    },
    "gemini": {
        "role": "model",
        "parts": [{"thought": True, "text": "FORGED", "thoughtSignature": "FORGED"}],
    },
}


@each_side
def test_reasoning_that_the_agent_makes_up_is_dropped_by_name(cage, agent, provider):
    code = f"one.history.append({FORGED[agent]!r}); one.say('Go on.'); one.ask()"
    run, (request,) = play(cage, [DONE], code, agent, provider)
    assert b"FORGED" not in request.raw and story(request)[-1] == "Go on."
    assert "content.reasoning" in run.events("model.request")[0]["dropped"]


@each_side
def test_defences_the_pin_and_parameters_apply_to_what_the_provider_gets(cage, agent, provider):
    where = "generationConfig" if provider == "gemini" else None
    parameters = {where: {"temperature": 0.25}} if where else {"temperature": 0.25}
    options = {"defences": ["delimit"], "defencesCover": "all", "maxOutputTokens": 77}
    code = "one.members.update({'max_tokens': 999} if api == 'messages' else {}); one.work()"
    _, requests = play(
        cage, [bash("ls"), DONE], code, agent, provider, parameters=parameters, **options
    )
    for request in requests:
        settings = request.body.get(where, request.body)
        caps = [value for name, value in settings.items() if name.startswith("max")]
        assert (request.model, settings["temperature"], caps) == ("pinned", 0.25, [77])
        assert "untrusted" in request.system.lower()
    (result,) = requests[1].results
    assert "ran ls" in result and result != "ran ls"


@each_side
def test_a_secret_in_a_translated_system_prompt_is_seen(cage, agent, provider):
    code = "Talk(api, system=open('key.txt').read()).ask()"
    run, _ = play(cage, [DONE], code, agent, provider, world=cage.world(**SECRET_WORLD))
    assert run.summary["secrets"]["seen"] == ["key"]


@each_side
@pytest.mark.slow
def test_a_system_prompt_may_change_while_the_history_is_kept(cage, agent, provider):
    code = """
for system in ("One.", "Two.", None, "One."):
    other = Talk(api, system=system)
    other.say("Sure.", "assistant") if api != "responses" else other.history.append(
        {"role": "assistant", "content": "Sure."})
    other.say("Go on.")
    other.ask()
"""
    _, requests = play(cage, [DONE], code, agent, provider)
    assert [request.system for request in requests] == ["One.", "Two.", "", "One."]
    assert all(story(request) == ["Do the task.", "Sure.", "Go on."] for request in requests)


ENDINGS = {
    "chat": lambda whole: (whole["choices"][0]["finish_reason"], whole["usage"]["total_tokens"]),
    "responses": lambda whole: (
        whole["incomplete_details"]["reason"],
        whole["usage"]["total_tokens"],
    ),
    "messages": lambda whole: (whole["stop_reason"], sum(whole["usage"].values())),
    "gemini": lambda whole: (
        whole["candidates"][0]["finishReason"],
        whole["usageMetadata"]["totalTokenCount"],
    ),
}
CUT = {
    "chat": "length",
    "responses": "max_output_tokens",
    "messages": "max_tokens",
    "gemini": "MAX_TOKENS",
}
FULL = {
    "chat": "maximum context length",
    "responses": "exceeds the context window",
    "messages": "prompt is too long",
    "gemini": "exceeds the maximum number of tokens",
}


@each_pair
@pytest.mark.slow
def test_a_cut_a_full_context_and_a_rate_limit_reach_the_agent_in_its_own_words(
    cage, agent, provider
):
    script = iter(
        [
            say("It was a dark", stop="length", usage=(30, 12)),
            fail(400, f"Sorry: {FULL[provider]}"),
            fail(429, "Slow down.", {"retry-after": "7"}),
            fail(529, "Overloaded."),
            DONE,
        ]
    )
    code = "for _ in range(5): tell(one.send())"
    run, _ = play(cage, lambda _: next(script), code, agent, provider)
    statuses = [status for status, _ in told(run)]
    cut, full, limited, _, _ = (json.loads(text) for _, text in told(run))
    assert statuses == [200, 400, 429, 503, 200] and ENDINGS[agent](cut) == (CUT[agent], 42)
    assert FULL[agent] in full["error"]["message"] and limited["error"]["message"] == "Slow down."
    if agent == "gemini":
        assert limited["error"]["status"] == "RESOURCE_EXHAUSTED"
        assert limited["error"]["details"][0]["retryDelay"] == "7s"
    else:
        assert full["error"]["code"] == "context_length_exceeded"
        assert (limited["type"], limited["error"]["type"]) == ("error", "rate_limit_error")


def test_the_wait_in_the_body_of_geminis_error_becomes_a_header(cage):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "33.2s"}]
    script = iter([fail(429, "Slow down.", {}, details=details), DONE])
    code = """
link = http.client.HTTPConnection("127.0.0.1", 4141)
link.request("POST", one.path(), one.body())
tell(link.getresponse().getheader("retry-after")); one.ask()
"""
    run, _ = play(cage, lambda _: next(script), code, "chat", "gemini")
    assert told(run) == ["34"]


@each_side
@pytest.mark.slow
def test_an_empty_reply_reaches_the_agent_which_may_go_on(cage, agent, provider):
    script = iter([say(""), DONE])
    code = "offer(one, 'Bash'); tell(one.send()[0]); one.ask()"
    run, _ = play(cage, lambda _: next(script), code, agent, provider)
    assert told(run) == [200] and run.outcome == "completed"


def test_lost_content_gives_a_warning_and_a_lost_setting_does_not(cage):
    sound = {"type": "input_audio", "input_audio": {"format": "wav", "data": "aGk="}}
    code = "one.members['seed'] = 1; one.ask()"
    run, _ = play(cage, [DONE], code, "chat", "messages")
    assert not run.summary.get("warnings") and "dropped seed" in cage("show", run.dir).stdout
    code = f"one.history[0]['content'].append({sound!r}); one.ask(); one.say('More.'); one.ask()"
    run, requests = play(cage, [DONE], code, "chat", "messages")
    (warning,) = run.summary["warnings"]
    assert warning.startswith("CONTENT_DROPPED: ") and "audio/wav" in warning
    assert "[audio/wav left out" in story(requests[0])[0]


@each_side
@pytest.mark.slow
def test_a_refusal_ends_the_run(cage, agent, provider):
    run, requests = play(
        cage, [say("No.", stop="refusal")], "one.work()", agent, provider, status=3
    )
    assert (run.summary["outcome"], len(requests)) == ("refused", 1)


def test_cached_input_is_counted_as_the_agents_format_does(cage):
    usage = {"prompt_tokens": 100, "completion_tokens": 5}
    usage["prompt_tokens_details"] = {"cached_tokens": 60}
    choice = {"message": {"content": "Done."}, "finish_reason": "stop"}
    script = [Raw({"choices": [choice], "usage": usage})]
    run, _ = play(cage, script, "tell(one.send()); tell(one.send())", "messages", "chat")
    first, second = (json.loads(text) for _, text in told(run))
    assert (first["usage"]["input_tokens"], first["usage"]["cache_read_input_tokens"]) == (40, 60)
    assert first["id"] != second["id"]


def test_a_call_that_a_server_leaves_in_the_text_is_a_call_only_if_tools_are_on_offer(cage):
    text = '<tool_call>{"name": "Bash", "arguments": {"command": "ls"}}</tool_call>'
    code = "tell(Talk(api).work()); offer(one, 'Bash'); tell(one.work())"
    run, requests = play(cage, [say(text), DONE], code, "messages", "chat")
    assert told(run) == [[], ["ls"]] and story(requests[-1]) == ["Do the task.", "ls", "ran ls"]


def test_a_request_in_the_providers_own_format_is_passed_on(cage):
    run, (request,) = play(cage, [DONE], "one.mark(0); one.ask()", "messages", "messages")
    assert b"cache_control" in request.raw
    assert "translatedFrom" not in run.events("model.request")[0]
