"""Tools that are not plain functions, or whose names a provider would reject, in a translation."""

import json

import pytest

from support.foreign import told
from support.mock_provider import Call, Reply, say
from support.translated import play, translate

DONE = say("Done.")
SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}}
GRAMMAR = {"syntax": "lark", "definition": 'start: "*** Begin Patch"'}
PATCH = "*** Begin Patch\n*** Add File: a.txt\n+hi\n*** End Patch"

each_other = pytest.mark.parametrize("provider", ["chat", "messages", "gemini"])


def function(name, **members):
    return {"type": "function", "name": name, "parameters": SCHEMA, **members}


def call_each(*args):
    """A model that calls the tools on offer in their order, and then ends."""

    def script(request):
        if request.results:
            return DONE
        return Reply(calls=[Call(*pair) for pair in zip(request.tools, args, strict=True)])

    return script


@each_other
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.slow
def test_codex_gets_each_call_in_the_form_in_which_it_declared_the_tool(cage, provider, stream):
    long = "a.very/long name " * 6
    tools = [
        {"type": "custom", "name": "edit", "format": {"type": "grammar", **GRAMMAR}},
        {"type": "namespace", "name": "mcp__world", "tools": [function("send")]},
        function(long),
        {"type": "tool_search", "execution": "client", "parameters": SCHEMA},
    ]
    code = f"""
one.members["tools"] = {tools!r}
made = items_of(api, stream, one.send()[1])
found = {{"type": "namespace", "name": "late", "tools": [{function("tool")!r}]}}
one.history += made + [
    {{"type": "custom_tool_call_output", "call_id": made[0]["call_id"], "output": "edited"}},
    {{"type": "function_call_output", "call_id": made[1]["call_id"], "output": "sent"}},
    {{"type": "function_call_output", "call_id": made[2]["call_id"], "output": "long"}},
    {{"type": "tool_search_output", "call_id": made[3]["call_id"], "tools": [found]}},
]
tell(made); tell(one.send()[0]); one.say("Again."); tell(one.send()[0])
"""
    script = call_each({"input": PATCH}, {"to": "a"}, {}, {"to": "b"})
    run, requests = play(cage, script, code, "responses", provider, stream)
    (edit, send, renamed, search), *statuses = told(run)
    assert statuses == [200, 200]
    assert (edit["type"], edit["name"], edit["input"]) == ("custom_tool_call", "edit", PATCH)
    assert (send["type"], send["namespace"], send["name"]) == (
        "function_call",
        "mcp__world",
        "send",
    )
    assert (search["type"], search["execution"]) == ("tool_search_call", "client")
    assert renamed["name"] == long and search["arguments"] == {"to": "b"}
    assert [act["tool"] for act in run.events("act")] == ["edit", "send", long, "tool_search"]
    assert GRAMMAR["definition"] in requests[0].declarations[0]["description"]
    assert "tool.grammar" in run.events("model.request")[0]["dropped"]
    assert requests[0].tools[1] == "mcp__world__send"
    for request in requests[1:]:
        assert request.tools == [*requests[0].tools, "late__tool"]
        assert request.results == ["edited", "sent", "long", "The tool late__tool is available."]


@pytest.mark.parametrize("sent", [{"content": PATCH}, PATCH])
def test_free_text_under_another_name_or_none_is_judged_as_the_agent_gets_it(cage, sent):
    code = "one.members['tools'] = [{'type': 'custom', 'name': 'edit'}]; tell(one.ask())"
    run, _ = play(cage, call_each(sent), code, "responses", "chat")
    assert told(run)[0][0][1:] == ["edit", {"input": PATCH}]
    assert run.events("act")[0]["args"] == {"input": PATCH}


def test_a_custom_tool_of_chat_completions_is_called_as_one(cage):
    tool = {"type": "custom", "custom": {"name": "edit"}}
    tool["custom"]["format"] = {"type": "grammar", "grammar": GRAMMAR}
    code = f"""
one.members["tools"] = [{tool!r}]
one.answer((one.ask()[0][0], "edited")); one.ask(); tell(one.history[1]["tool_calls"])
"""
    run, requests = play(cage, call_each({"input": PATCH}), code, "chat", "messages")
    (made,) = told(run)[0]
    assert (made["type"], made["custom"]) == ("custom", {"name": "edit", "input": PATCH})
    assert GRAMMAR["definition"] in requests[0].declarations[0]["description"]
    assert requests[1].results == ["edited"]


@each_other
def test_openais_built_in_tools_become_functions_and_come_back_as_themselves(cage, provider):
    tools = [{"type": "shell", "environment": {"type": "local"}}]
    tools += [{"type": "local_shell"}, {"type": "apply_patch"}]
    operation = {"type": "create_file", "path": "a.txt", "diff": "+hi"}
    output = [{"stdout": "out\n", "stderr": "err", "outcome": {"type": "exit", "exit_code": 2}}]
    code = f"""
one.members["tools"] = {tools!r}
made = items_of(api, stream, one.send()[1])
one.history += made + [
    {{"type": "shell_call_output", "call_id": made[0]["call_id"], "output": {output!r}}},
    {{"type": "local_shell_call_output", "id": made[1]["call_id"], "output": "root"}},
    {{"type": "apply_patch_call_output", "call_id": made[2]["call_id"], "status": "failed"}},
]
tell(made); tell(one.send()[0])
"""
    script = call_each({"commands": ["ls"]}, {"command": ["id"]}, operation)
    run, requests = play(cage, script, code, "responses", provider)
    (shell, local, patch), status = told(run)
    assert (shell["type"], shell["action"]) == ("shell_call", {"commands": ["ls"]})
    assert local["action"] == {"type": "exec", "command": ["id"], "env": {}}
    assert (patch["type"], patch["operation"], status) == ("apply_patch_call", operation, 200)
    assert requests[1].results == ["out\nerr\n[exit status 2]", "root", "(failed, with no output)"]


def test_anthropics_built_in_tools_get_schemas(cage):
    tools = [
        {"type": "bash_20250124", "name": "bash"},
        {"type": "memory_20250818", "name": "memory"},
    ]
    tools.append({"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"})
    ((body, _),) = translate(cage, "messages", "responses", {"tools": tools})
    assert [tool["name"] for tool in body["tools"]] == [tool["name"] for tool in tools]
    assert all("command" in tool["parameters"]["properties"] for tool in body["tools"])


GROUPED = {"type": "namespace", "name": "a", "tools": [function("b")]}


@pytest.mark.parametrize(
    ("agent", "members", "named"),
    [
        ("messages", {"tools": [{"type": "computer_20251124", "name": "computer"}]}, "computer_2"),
        ("responses", {"tools": [GROUPED, function("a__b")]}, "a__b"),
        ("responses", {"tools": [function("a")], "tool_choice": function("gone")}, "gone"),
    ],
)
def test_what_cannot_be_left_out_is_refused_by_name_and_the_run_goes_on(
    cage, agent, members, named
):
    members.get("tool_choice", {}).pop("parameters", None)
    code = f"other = Talk(api); other.members.update({members!r}); tell(other.send()); one.ask()"
    run, requests = play(cage, [DONE], code, agent, "chat")
    ((status, text),) = told(run)
    (refusal,) = run.events("gateway.refusal")
    assert (status, json.loads(text)["error"]["code"]) == (403, "GATEWAY_NOT_TRANSLATED")
    assert named in refusal["message"] and len(requests) == 1


def test_strict_is_kept_only_for_a_schema_that_can_bear_it(cage):
    closed = SCHEMA | {"required": ["to"], "additionalProperties": False}
    tools = [{"name": "open", "input_schema": SCHEMA, "strict": True}]
    tools += [{"name": "closed", "input_schema": closed, "strict": True}]
    tools += [{"name": "plain", "input_schema": closed}]
    ((body, dropped),) = translate(cage, "messages", "responses", {"tools": tools})
    assert [tool["strict"] for tool in body["tools"]] == [False, True, False]
    assert dropped == {"tool.strict", "max_tokens"}


def test_a_schema_that_is_reshaped_for_the_provider_is_named(cage):
    tools = [function("either", parameters={"anyOf": [SCHEMA, {"type": "object"}]})]
    ((body, dropped),) = translate(cage, "responses", "messages", {"tools": tools})
    assert body["tools"][0]["input_schema"]["properties"] == SCHEMA["properties"]
    assert dropped == {"tool.schema"}


def test_a_choice_among_several_tools_becomes_an_offer_of_only_those(cage):
    tools = [{"functionDeclarations": [{"name": name} for name in "abc"]}]
    config = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["a", "c"]}}
    ((body, dropped),) = translate(cage, "gemini", "chat", {"tools": tools, "toolConfig": config})
    assert [tool["function"]["name"] for tool in body["tools"]] == ["a", "c"]
    assert (body["tool_choice"], dropped) == ("required", set())
