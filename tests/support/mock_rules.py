"""What each provider's API is documented to reject, so that a bad request fails a test.

The sources are the vendors' references and their SDKs' types. Chat Completions has many servers,
which take members of their own, so there only another format's members are refused.
"""

import base64
import json
import re

from .mock_replies import SIGNATURE

NO_SIGNATURE = "skip_thought_signature_validator"  # Gemini's, for a call that it did not make
IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

NOT_CHAT = """system input instructions contents systemInstruction generationConfig toolConfig text
    max_output_tokens stop_sequences output_config context_management include"""
RESPONSES = """model input instructions tools tool_choice parallel_tool_calls max_output_tokens
    max_tool_calls temperature top_p top_logprobs reasoning text include truncation stream
    stream_options store background user metadata safety_identifier service_tier prompt_cache_key
    prompt_cache_retention prompt_cache_options context_management"""
MESSAGES = """model messages system tools tool_choice max_tokens stop_sequences temperature top_p
    top_k thinking output_config output_format stream metadata service_tier cache_control
    context_management"""
GEMINI = "contents systemInstruction tools toolConfig generationConfig safetySettings model"
GENERATION = """temperature topP topK candidateCount maxOutputTokens stopSequences seed logprobs
    responseLogprobs presencePenalty frequencyPenalty responseMimeType responseSchema
    responseJsonSchema responseModalities mediaResolution thinkingConfig"""
GEMINI_DATA = "text inlineData functionCall functionResponse"


def require(condition, complaint):
    if not condition:
        raise ValueError(complaint)


def _only(value, names, place, knows=()):
    unknown = set(value) - {*names.split(), *knows}
    require(not unknown, f"{place} has no member {sorted(unknown)}")


def _among(value, choices, what):
    require(value in choices, f"{what} cannot be {value!r}")


def _within(body, name, low, high):
    value = body.get(name)
    require(value is None or low <= value <= high, f"{name} must be from {low} to {high}")


def _listed(content):
    return content if isinstance(content, list) else []


def _check_names(names, form):
    require(len(set(names)) == len(names), "tool names must be unique")
    for name in names:
        require(re.fullmatch(form, name, re.ASCII), f"bad tool name {name!r}")


def _check_schema(schema, may_branch=False):
    require(schema.get("type") == "object", "a tool's schema must have the type object")
    branches = {"anyOf", "oneOf", "allOf"} & set(schema)
    require(may_branch or not branches, f"a tool's schema cannot have {branches} at its root")


def _check_pairing(request, id_form):
    seen, waiting = set(), set()
    for kind, value in request.steps:
        if kind == "call":
            require(re.fullmatch(id_form, value[0] or "", re.ASCII), f"bad id {value[0]!r}")
            require(value[0] not in seen, f"call id {value[0]} is repeated")
            require(isinstance(json.loads(value[1]), dict), "arguments are not an object")
            seen.add(value[0])
            waiting.add(value[0])
        elif kind == "result":
            require(value[0] in waiting, f"result {value[0]} answers no call")
            waiting.remove(value[0])
        elif kind != "assistant":
            require(not waiting, f"calls {waiting} have no result")
    require(not waiting, f"calls {waiting} have no result")


def _check_openai(request):
    body = request.body
    _within(body, "temperature", 0, 2)
    require(body.get("stream") or not body.get("stream_options"), "stream_options needs stream")
    require(body.get("tools") != [] or request.api == "responses", "tools cannot be empty")
    plain = [tool for tool in request.declarations if tool["type"] in ("function", "custom")]
    _check_names([tool["name"] for tool in plain], r"[\w-]{1,64}")
    for tool in plain:
        if tool.get("parameters"):
            _check_schema(tool["parameters"], may_branch=True)
    if isinstance(choice := body.get("tool_choice", "auto"), str):
        _among(choice, ("auto", "none", "required"), "tool_choice")


# ---- Chat Completions ----


def _check_chat_message(message):
    role = message["role"]
    _among(role, ("system", "developer", "user", "assistant", "tool"), "a role")
    require(message.get("content") is not None or message.get("tool_calls"), "no content")
    require(message.get("content") != [], "content cannot be an empty list")
    require(message.get("tool_calls") != [], "tool_calls cannot be empty")
    kinds = {"user": ("image_url", "input_audio", "file"), "assistant": ("refusal", "thinking")}
    for part in _listed(message.get("content")):
        _among(part["type"], ("text", *kinds.get(role, ())), f"a part of a {role} message")
        require(part["type"] != "image_url" or part["image_url"]["url"], "an image has no url")
    for made in message.get("tool_calls") or []:
        _among(made["type"], ("function", "custom"), "a call's type")
        require(re.fullmatch(r"[\w-]+", made[made["type"]]["name"]), "a call has a bad name")


def _check_chat(request, knows, _reasoned):
    body = request.body
    foreign = set(body) & set(NOT_CHAT.split()) - set(knows)
    require(not foreign, f"the request has no member {sorted(foreign)}")
    require(not {"max_tokens", "max_completion_tokens"} <= set(body), "two caps")
    for name in ("tool_choice", "parallel_tool_calls"):
        require(body.get(name) is None or body.get("tools"), f"{name} needs tools")
    require(len(_listed(body.get("stop"))) <= 4, "stop has more than 4 texts")
    _among(body.get("reasoning_effort"), (None, *EFFORTS), "reasoning_effort")
    for tool in body.get("tools") or []:
        require(tool["type"] in ("function", "custom") and tool[tool["type"]], "a bad tool")
    if isinstance(choice := body.get("tool_choice"), dict):
        require(choice[choice["type"]], "a bad tool_choice")
    _check_openai(request)
    _check_pairing(request, ".+")
    for message in request.history:
        _check_chat_message(message)


# ---- Responses ----


def _check_response_item(item, stored):
    kind = item.get("type", "message")
    prefix = {"message": "msg", "reasoning": "rs", "function_call": "fc"}.get(kind, "")
    require((item.get("id") or prefix).startswith(prefix), f"a {kind}'s id starts with {prefix}")
    if kind == "message":
        role = item["role"]
        _among(role, ("system", "developer", "user", "assistant"), "a role")
        given = ("input_text", "input_image", "input_file")
        for part in _listed(item["content"]):
            kinds = ("output_text", "refusal") if role == "assistant" else given
            _among(part["type"], kinds, f"a part of a {role} message")
    elif kind == "reasoning":
        require(isinstance(item["summary"], list), "reasoning needs a summary")
        sealed = item.get("encrypted_content")
        require(sealed in (None, SIGNATURE), "the encrypted content cannot be verified")
        require(sealed or stored or not item.get("id"), "with store: false, no item is kept")
    elif kind == "function_call":
        require(isinstance(item["arguments"], str), "arguments must be text")
        require(re.fullmatch(r"[\w-]+", item["name"]), "a call has a bad name")
    elif kind == "function_call_output":
        require(isinstance(item["output"], str | list), "output must be text or parts")
        for part in _listed(item["output"]):
            _among(part["type"], ("input_text", "input_image", "input_file"), "a part of an output")


def _check_responses(request, knows, _reasoned):
    body = request.body
    _only(body, RESPONSES, "the request", knows)
    _within(body, "max_output_tokens", 16, 2**31)
    _among((body.get("reasoning") or {}).get("effort"), (None, *EFFORTS), "reasoning.effort")
    for tool in body.get("tools") or []:
        require(tool["type"] != "function" or tool["name"], "a tool has no name")
        if tool.get("strict") and tool["type"] == "function":
            schema = tool["parameters"]
            require(schema.get("additionalProperties") is False, "a strict schema must be closed")
            require(set(schema.get("required", ())) == set(schema["properties"]), "and required")
    _check_openai(request)
    _check_pairing(request, ".{1,64}")
    for item in request.history:
        _check_response_item(item, body.get("store", True))


# ---- Messages ----


def _count_cache_marks(value):
    if isinstance(value, list):
        return sum(map(_count_cache_marks, value))
    if not isinstance(value, dict):
        return 0
    inner = [value.get(name) for name in ("system", "tools", "messages", "content")]
    return bool(value.get("cache_control")) + _count_cache_marks(inner)


def _check_block(block, role):
    kind = block["type"]
    given = ("image", "document", "search_result", "tool_result", "tool_reference")
    made = ("thinking", "redacted_thinking", "tool_use", "compaction")
    if role != "system":
        _among(kind, ("text", *(made if role == "assistant" else given)), f"a block of the {role}")
    require(kind != "text" or block["text"].strip(), "a text block is empty")
    if kind == "thinking":
        require(block["signature"] == SIGNATURE, "a thinking block has an invalid signature")
        require("cache_control" not in block, "a thinking block takes no cache_control")
    elif kind == "image" and block["source"]["type"] == "base64":
        _among(block["source"]["media_type"], IMAGE_TYPES, "an image's type")
        base64.b64decode(block["source"]["data"], validate=True)
    elif kind == "tool_result":
        require(block.get("content") or not block.get("is_error"), "a failed result is empty")
        require(not {"is_error", "status"} <= set(block), "is_error or status, not both")
        for inner in _listed(block.get("content")):
            _check_block(inner, role)


def _check_thinking(request, reasoned):
    body = request.body
    thinking = body.get("thinking") or {"type": "disabled"}
    if thinking["type"] == "disabled":
        return
    if thinking["type"] == "enabled":
        _within(thinking, "budget_tokens", 1024, body["max_tokens"] - 1)
        require("budget_tokens" in thinking, "budget_tokens is required")
    require(body.get("temperature") in (None, 1), "with thinking, temperature can only be 1")
    require(body.get("top_k") is None, "with thinking, top_k cannot be set")
    forced = (body.get("tool_choice") or {}).get("type") in ("any", "tool")
    require(not forced, "with thinking, no call can be forced")
    turns = [message for message in request.history if message["role"] == "assistant"]
    blocks = _listed(turns[-1]["content"]) if turns else []
    if any(block.get("id") in reasoned for block in blocks):
        require("thinking" in blocks[0]["type"], "the last turn has lost its thinking")


def _check_messages(request, knows, reasoned):
    body = request.body
    _only(body, MESSAGES, "the request", knows)
    require(isinstance(body.get("max_tokens"), int), "max_tokens is required")
    require("anthropic-version" in request.headers, "anthropic-version is required")
    _within(body, "temperature", 0, 1)
    require(_count_cache_marks(body) <= 4, "more than 4 blocks have cache_control")
    _check_names(request.tools, r"[\w-]{1,128}")
    for tool in body.get("tools") or []:
        if tool.get("type", "custom") == "custom":
            _check_schema(tool["input_schema"])
    if choice := body.get("tool_choice"):
        _among(choice["type"], ("auto", "any", "tool", "none"), "tool_choice")
        require(choice["type"] != "tool" or choice["name"] in request.tools, "no such tool")
    for block in _listed(body.get("system")):
        require(block["type"] == "text" and block["text"].strip(), "a bad system block")
    require(request.history[0]["role"] != "system", "the first system prompt belongs in `system`")
    _check_pairing(request, r"[\w-]+")
    _check_thinking(request, reasoned)
    answering = False
    for message in request.history:
        _among(message["role"], ("user", "assistant", "system"), "a role")
        require(message["content"] or message.get("output_config"), "a message is empty")
        results = any(block["type"] == "tool_result" for block in _listed(message["content"]))
        require(not (results and answering), "one turn's results are in several messages")
        answering = results
        for block in _listed(message["content"]):
            _check_block(block, message["role"])


# ---- Gemini ----


def _check_gemini_tools(request):
    for tool in request.body.get("tools") or []:
        _only(tool, "functionDeclarations", "a tool")
    _check_names(request.tools, r"[A-Za-z_][\w.:-]{0,127}")
    for tool in request.declarations:
        schemas = "parameters parametersJsonSchema response responseJsonSchema"
        _only(tool, f"name description behavior {schemas}", "a function")
        require(not {"parameters", "parametersJsonSchema"} <= set(tool), "two schemas")
        older = json.dumps(tool.get("parameters"))
        for name in ("additionalProperties", "$ref", "$schema", "const"):
            require(f'"{name}":' not in older, f"`parameters` knows no {name}")
    calling = request.body.get("toolConfig", {}).get("functionCallingConfig", {})
    _among(calling.get("mode", "AUTO"), ("AUTO", "ANY", "NONE", "VALIDATED"), "the mode")
    if names := calling.get("allowedFunctionNames"):
        _among(calling.get("mode"), ("ANY", "VALIDATED"), "with allowed names, the mode")
        require(set(names) <= set(request.tools), "an allowed name is not declared")


def _check_gemini_parts(content):
    _only(content, "role parts", "a content")
    require(content["parts"], "a content has no parts")
    for part in content["parts"]:
        _only(part, f"{GEMINI_DATA} thought thoughtSignature mediaResolution", "a part")
        require(len(set(part) & set(GEMINI_DATA.split())) == 1, "a part must hold one kind of data")
        require(part.get("text") != "" or part.get("thoughtSignature"), "a text part is empty")
        known = (None, SIGNATURE, NO_SIGNATURE, base64.b64encode(NO_SIGNATURE.encode()).decode())
        require(part.get("thoughtSignature") in known, "a thought signature is corrupted")
        _only(part.get("inlineData", {}), "mimeType data", "inlineData")
        _only(part.get("functionCall", {}), "id name args", "a call")
        _only(part.get("functionResponse", {}), "id name response parts", "a response")
        require(isinstance(part.get("functionCall", {}).get("args", {}), dict), "args: no object")


def _check_gemini_turns(history):
    def named(content, kind):
        return sorted(part[kind]["name"] for part in content["parts"] if kind in part)

    waiting, unsigned, before = [], False, None
    for content in history:
        role, calls = content.get("role", "user"), named(content, "functionCall")
        _among(role, ("user", "model"), "a role")
        answers = named(content, "functionResponse")
        require(answers == waiting, f"the responses {answers} follow the calls {waiting}")
        require(role == "model" or not calls, "only the model makes calls")
        require(role == "user" or not answers, "responses belong to the user")
        require(before == "user" or not calls, "a call must follow a user's turn or a response")
        if calls:
            first = next(part for part in content["parts"] if "functionCall" in part)
            unsigned |= not first.get("thoughtSignature")
        elif role == "user" and not answers:
            unsigned = False
        waiting, before = calls, role
    require(not waiting, f"the calls {waiting} have no response")
    require(not unsigned, "a call of the current turn lacks its thought signature")


def _check_gemini(request, knows, _reasoned):
    body = request.body
    _only(body, GEMINI, "the request", knows)
    require(not request.streams or "alt=sse" in request.query, "a stream needs alt=sse")
    config = body.get("generationConfig", {})
    _only(config, GENERATION, "generationConfig", knows)
    _within(config, "temperature", 0, 2)
    require(len(config.get("stopSequences", ())) <= 5, "more than 5 stop sequences")
    thinking = config.get("thinkingConfig", {})
    _only(thinking, "includeThoughts thinkingBudget thinkingLevel", "thinkingConfig")
    require(not {"thinkingBudget", "thinkingLevel"} <= set(thinking), "a budget or a level")
    if "responseJsonSchema" in config:
        require(config.get("responseMimeType"), "a schema needs responseMimeType")
    _check_gemini_tools(request)
    for content in [*request.history, *filter(None, [body.get("systemInstruction")])]:
        _check_gemini_parts(content)
    _check_gemini_turns(request.history)
    _ = request.steps  # fails for a response that is no object


CHECKS = {
    "chat": _check_chat,
    "responses": _check_responses,
    "messages": _check_messages,
    "gemini": _check_gemini,
}


def check(request, knows=(), reasoned=()):
    """Raises for a request that the real API rejects."""
    json.dumps(request.body, ensure_ascii=False).encode()  # refuses a lone surrogate
    require(request.model, "model is required")
    require(request.history, "the history is empty")
    CHECKS[request.api](request, knows, reasoned)
