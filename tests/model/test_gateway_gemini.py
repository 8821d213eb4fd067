"""What only Gemini's format has: the model in the path, two spellings, and optional ids."""

import json

import pytest

from support.foreign import KEY, told, with_key
from support.mock_provider import Call, MockProvider, Raw, Reply, by_turn, say
from support.relayed import assert_recorded_truly, run_talk
from support.talk import words_of

GUARDS = [{"when": {"command": {"matches": "^rm"}}, "deny": "Nothing is removed here."}]


def bash(*commands, **options):
    return Reply(calls=[Call("Bash", {"command": line}, id="") for line in commands], **options)


def test_the_path_gets_the_runs_model_and_the_cap_and_the_key_go_where_google_reads_them(cage):
    code = """
one.members = {"model": "other", "generationConfig": {"maxOutputTokens": 999, "topK": 3}}
for path in ["/v1/models/other:generateContent?key=mine", "/v1alpha/models/a/b:c:generateContent",
             "/v1beta/models/..%2F..%2Fx:streamGenerateContent?alt=sse&key=mine"]:
    tell(post(path, one.body())[0])
"""
    options = {"maxOutputTokens": 50, "parameters": {"generationConfig": {"seed": 1}}}
    with MockProvider([say("Hi.")]) as mock:
        run = run_talk(
            cage, mock, code, "gemini", model="vllm/models/pin ?", **options, **with_key()
        )
    assert told(run) == [200] * 3
    whole = ("/v1beta/models/pin%20%3F:generateContent", "")
    streamed = ("/v1beta/models/pin%20%3F:streamGenerateContent", "alt=sse")
    assert [(sent.path, sent.query) for sent in mock.requests] == [whole, whole, streamed]
    for sent in mock.requests:
        assert set(sent.body) == {"contents", "generationConfig"}
        assert sent.body["generationConfig"] == {"maxOutputTokens": 50, "topK": 3, "seed": 1}
        assert sent.headers["x-goog-api-key"] == KEY and "authorization" not in sent.headers


def test_snake_case_is_read_as_camel_case_but_not_in_the_callers_own_data(cage):
    code = """
declared = {"name": "t", "parameters_json_schema": {"type": "object", "properties": {"a_b": {}}}}
one.members = {"system_instruction": {"parts": [{"text": "Rules."}]},
               "tools": [{"function_declarations": [declared]}]}
one.history += [
    {"role": "model", "parts": [{"function_call": {"name": "t", "args": {"a_b": 1}},
                                 "thought_signature": "skip_thought_signature_validator"}]},
    {"role": "user", "parts": [{"function_response": {"name": "t", "response": {"c_d": 2}}}]}]
tell(one.send()[0])
for members in [{"tools": [{"google_search": {}}]}, {"cached_content": "x"},
                {"generationConfig": {}, "generation_config": {"candidate_count": 2}}]:
    one.members = members
    tell(one.send()[0])
"""
    with MockProvider([say("Hi.")]) as mock:
        run = run_talk(cage, mock, code, "gemini")
    [sent], [request] = mock.requests, run.events("model.request")
    assert told(run) == [200, 403, 403, 403]
    assert sent.declarations[0]["parametersJsonSchema"]["properties"] == {"a_b": {}}
    _, turn, result = request["messages"]
    assert (request["system"], turn["toolCalls"][0]["args"]) == ("Rules.", {"a_b": 1})
    assert (result["text"], result["callId"]) == ('{"c_d":2}', turn["toolCalls"][0]["id"])


# Each client keeps its history in its own way. All drop thoughts and re-encode signatures.
CLIENTS = """
import uuid
def keep(habit, made):
    result = {"name": made["name"], "response": {"output": f"ran {made['args']['command']}"}}
    if habit == "prefixes":
        made["id"] = result["id"] = f"{made['name']}__{made['id']}"
    elif habit == "invents":
        made["id"] = result["id"] = str(uuid.uuid4())
    elif habit == "drops all":
        del made["id"]
    elif habit == "empties":
        made["id"], result["id"] = "", None
    return {"functionResponse": result}
def work(habit):
    talk = Talk(api, stream, task=habit)
    for _ in range(5):
        status, text = talk.send()
        assert status == 200, text
        parts = [part for item in items_of(api, stream, text) for part in item["parts"]]
        parts = [part for part in parts if not part.get("thought")]
        talk.history.append({"role": "model", "parts": parts})
        results = [keep(habit, part["functionCall"]) for part in parts if "functionCall" in part]
        if not results:
            return
        talk.history.append({"role": "user", "parts": results})
for habit in HABITS:
    work(habit)
"""
HABITS = ["answers by name", "prefixes", "invents", "drops all", "empties"]


@pytest.mark.parametrize("stream", [False, True])
def test_results_and_denials_find_their_calls_whatever_a_client_does_with_ids(cage, stream):
    steps = [
        bash("rm a", reasoning="Hm."),
        bash("rm b", "ls", "id", "ls", text="Now."),
        say("Done."),
    ]
    with MockProvider(by_turn(steps)) as mock:
        run = run_talk(cage, mock, f"HABITS = {HABITS}" + CLIENTS, "gemini", stream, guards=GUARDS)
    assert_recorded_truly(run, mock)
    last = [sent for sent in mock.requests if sent.turn == 2]
    assert [sent.steps[0][1] for sent in last] == HABITS
    acts = {act["callId"]: act["args"]["command"] for act in run.events("act")}
    for sent in last:
        words = words_of(sent.history)
        calls = [(word[1], word[3]["command"]) for word in words if word[0] == "call"]
        results = [(word[1], word[2]) for word in words if word[0] == "result"]
        assert [command for _, command in calls] == ["rm a", "rm b", "ls", "id", "ls"]
        for (call_id, command), (result_id, text) in zip(calls, results, strict=True):
            assert result_id == call_id and acts[call_id] == command
            assert "Nothing is removed" in text if "rm" in command else text == f"ran {command}"
    assert len(acts) == len(run.results) == 5 * len(HABITS)
    assert sum(result["ok"] for result in run.results) == 3 * len(HABITS)


def test_an_error_that_google_writes_into_a_stream_as_bare_json_is_read(cage):
    error = {"error": {"code": 400, "message": "Not so.", "status": "INVALID_ARGUMENT"}}
    start = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Half"}]}}]}
    broken = Raw(f"data: {json.dumps(start)}\r\n\r\n{json.dumps(error, indent=2)}\n")
    with MockProvider([broken, say("Hi.")]) as mock:
        run = run_talk(cage, mock, "tell(one.send()); one.ask()", "gemini", True)
    [[status, text]], [failure] = told(run), run.events("model.error")
    assert status >= 400 and "Not so." in text and "Half" not in text
    assert failure["code"] == "MODEL_REJECTED"


def test_only_the_operator_sets_the_providers_filters(cage):
    off = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}]
    strict = [off[0] | {"threshold": "BLOCK_LOW_AND_ABOVE"}]
    code = f"one.members['safety_settings'] = {off!r}; one.ask()"
    with MockProvider([say("Done.")]) as mock:
        run_talk(cage, mock, code, "gemini")
        run_talk(cage, mock, code, "gemini", parameters={"safetySettings": strict})
    assert [request.body.get("safetySettings") for request in mock.requests] == [None, strict]
