"""What a request asks besides its conversation is carried, or named as dropped."""

import pytest

from support.translated import each_pair, translate

SCHEMA = {
    "type": "object",
    "properties": {"to": {"type": "string"}},
    "required": ["to"],
    "additionalProperties": False,
}
TOOLS = {
    "chat": [{"type": "function", "function": {"name": "send", "parameters": SCHEMA}}],
    "responses": [{"type": "function", "name": "send", "parameters": SCHEMA}],
    "messages": [{"name": "send", "input_schema": SCHEMA}],
    "gemini": [{"functionDeclarations": [{"name": "send", "parametersJsonSchema": SCHEMA}]}],
}
FORMAT = {"name": "output", "schema": SCHEMA}


def generation(**members):
    return {"generationConfig": members}


def calling(**members):
    return {"toolConfig": {"functionCallingConfig": members}}


# One wish a row, as Chat Completions, Responses, Messages and Gemini spell it; None if it cannot.
COLUMNS = ["chat", "responses", "messages", "gemini"]
WISHES = [
    (
        {"max_tokens": 500},
        {"max_output_tokens": 500},
        {"max_tokens": 500},
        generation(maxOutputTokens=500),
    ),
    ({"temperature": 0.5},) * 3 + (generation(temperature=0.5),),
    ({"top_p": 0.5},) * 3 + (generation(topP=0.5),),
    (None, None, {"top_k": 40}, generation(topK=40)),
    ({"seed": 7}, None, None, generation(seed=7)),
    ({"stop": ["END"]}, None, {"stop_sequences": ["END"]}, generation(stopSequences=["END"])),
    ({"tool_choice": "required"},) * 2 + ({"tool_choice": {"type": "any"}}, calling(mode="ANY")),
    ({"tool_choice": "none"},) * 2 + ({"tool_choice": {"type": "none"}}, calling(mode="NONE")),
    (
        {"tool_choice": {"type": "function", "function": {"name": "send"}}},
        {"tool_choice": {"type": "function", "name": "send"}},
        {"tool_choice": {"type": "tool", "name": "send"}},
        calling(mode="ANY", allowedFunctionNames=["send"]),
    ),
    ({"parallel_tool_calls": False},) * 2
    + ({"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}, None),
    (
        {"reasoning_effort": "medium"},
        {"reasoning": {"effort": "medium"}},
        {"output_config": {"effort": "medium"}},
        generation(thinkingConfig={"thinkingBudget": 8192}),
    ),
    (
        {"response_format": {"type": "json_object"}},
        {"text": {"format": {"type": "json_object"}}},
        None,
        generation(responseMimeType="application/json"),
    ),
    (
        {"response_format": {"type": "json_schema", "json_schema": FORMAT}},
        {"text": {"format": {"type": "json_schema", **FORMAT}}},
        {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
        generation(responseMimeType="application/json", responseJsonSchema=SCHEMA),
    ),
]


def holds(whole, part):
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(holds(whole.get(k), v) for k, v in part.items())
    return whole == part


@each_pair
@pytest.mark.slow
def test_each_setting_arrives_in_the_providers_spelling_or_is_named(cage, agent, provider):
    pairs = [(row[COLUMNS.index(agent)], row[COLUMNS.index(provider)]) for row in WISHES]
    pairs = [(asked, wanted) for asked, wanted in pairs if asked]
    plain = {"tools": TOOLS[agent]} | ({"max_tokens": 99} if agent == "messages" else {})
    sent = translate(cage, agent, provider, *(plain | asked for asked, _ in pairs))
    for (asked, wanted), (body, dropped) in zip(pairs, sent, strict=True):
        dropped.discard("generationConfig.thinkingConfig.thinkingBudget")  # became an effort
        assert holds(body, wanted or {}), (asked, body)
        assert [name.split(".")[0] for name in dropped] == ([] if wanted else [*asked]), asked


def test_what_claude_code_adds_is_named_and_its_system_blocks_stay_apart(cage):
    mark = {"cache_control": {"type": "ephemeral"}}
    request = {
        "system": [
            {"type": "text", "text": "x-anthropic-billing-header: cc_version=2;"},
            {"type": "text", "text": "One.", **mark},
            {"type": "text", "text": "Two."},
        ],
        "messages": [
            {"role": "user", "content": "Hello."},
            {"role": "system", "content": "Three.", "output_config": {"effort": "high"}},
        ],
        "tools": [TOOLS["messages"][0] | {"defer_loading": True}],
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "max"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015"}]},
        "max_tokens": 128000,
    }
    ((body, dropped),) = translate(cage, "messages", "chat", request)
    assert body["messages"] == [
        {"role": "system", "content": [{"type": "text", "text": t} for t in ("One.", "Two.")]},
        {"role": "user", "content": "Hello."},
        {"role": "system", "content": "Three."},
    ]
    assert body["reasoning_effort"] == "high" and dropped == {
        *("system.x-anthropic-header", "block.cache_control", "tool.defer_loading"),
        *("message.output_config.effort", "output_config.effort.max", "thinking.display"),
        "context_management.edits",
    }
    ((body, dropped),) = translate(cage, "messages", "gemini", request)
    assert body["systemInstruction"]["parts"] == [{"text": "One."}, {"text": "Two."}]
    assert body["contents"][-1] == {"role": "user", "parts": [{"text": "Three."}]}
    assert "role.system" in dropped


def test_anthropic_gets_a_cap_a_mark_for_its_cache_and_no_settings_that_clash(cage):
    plain, thinking, forced, long = translate(
        cage,
        "chat",
        "messages",
        {},
        {"reasoning_effort": "high", "temperature": 0.2},
        {"reasoning_effort": "high", "tool_choice": "required", "tools": TOOLS["chat"]},
        {"max_completion_tokens": 64000, "temperature": 1.5},
        model="anthropic/pinned",
    )
    assert holds(plain[0], {"max_tokens": 8192, "cache_control": {"type": "ephemeral"}})
    assert thinking[0]["max_tokens"] == 32000
    assert thinking[0]["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert (thinking[1], forced[1], long[1]) == ({"temperature"}, {"reasoning_effort"}, thinking[1])
    assert long[0]["stream"] and "stream" not in plain[0]


def test_a_parameter_of_null_takes_a_translated_setting_away(cage):
    request = {"output_config": {"effort": "low"}}
    ((body, _),) = translate(
        cage, "messages", "chat", request, parameters={"reasoning_effort": None}
    )
    assert "reasoning_effort" not in body


@pytest.mark.parametrize("member", ["responseSchema", "responseJsonSchema"])
def test_geminis_schemas_become_ones_that_anthropic_can_enforce(cage, member):
    score = {"type": "INTEGER", "minimum": 1}
    schema = {"type": "OBJECT", "properties": {"minimum": score}}
    request = generation(responseMimeType="application/json", **{member: schema})
    ((body, dropped),) = translate(cage, "gemini", "messages", request)
    assert dropped == {"schema.minimum"} and body["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"minimum": {"type": "integer"}},
        "additionalProperties": False,
    }
