"""Prints a small request for each member and each type that the SDKs' request types can hold.

A probe is {path, body, place, parent}. `place` is where the member stands, as a refusal spells it,
and `parent` is the index of the probe of the object that holds it.
"""

import collections.abc
import enum
import json
import types
import typing

import pydantic
import typing_extensions as te
from anthropic.types import MessageCountTokensParams
from anthropic.types import message_create_params as messages
from anthropic.types.beta import message_count_tokens_params as beta_count
from anthropic.types.beta import message_create_params as beta
from google.genai import types as google
from openai.types.chat import completion_create_params as chat
from openai.types.responses import InputTokenCountParams
from openai.types.responses import response_create_params as responses

# The SDKs leave these optional, and the gateway wants to be told that the caller runs the tool.
CALLER_RUNS = {
    "FunctionShellToolParam": {"environment": {"type": "local"}},
    "ToolSearchToolParam": {"execution": "client"},
}
HEADERS = {"betas", "user_profile_id", "workspace_id"}
LISTS = (list, collections.abc.Iterable, collections.abc.Sequence)
SAMPLES = {int: 1, float: 1, bool: False, dict: {}}
# Where the types say less than the API demands.
SAMPLES_BY_NAME = {"role": "user", "type": "compaction", "tools": {"type": "function"}}

# Google's SDK spreads its config over the body. It keeps some members to itself.
GEMINI_OWN = {"httpOptions", "shouldReturnHttpResponse", "automaticFunctionCalling"}
GEMINI_OWN |= {"automaticContinuation"}
GEMINI_TOP = {"systemInstruction", "tools", "toolConfig", "safetySettings", "cachedContent"}
GEMINI_TOP |= {"labels", "serviceTier", "modelArmorConfig", "store", "continuationToken"}
GEMINI_TOP |= {"cacheControl"}


def members_of(kind):
    """{name on the wire: (type, whether it is required)}, or None if `kind` is no object."""
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        kind.model_rebuild()
        return {f.alias or n: (f.annotation, f.is_required()) for n, f in kind.model_fields.items()}
    if not te.is_typeddict(kind):
        return None
    found = {}
    for name, hint in te.get_type_hints(kind, include_extras=True).items():
        aliases = [getattr(note, "alias", None) for note in getattr(hint, "__metadata__", ())]
        inner = te.get_args(hint)[0] if aliases else hint
        wire_name = next(filter(None, aliases), name)
        if name not in HEADERS:
            found[wire_name] = (hint, te.get_origin(inner) is te.Required)
    return found


def gemini_request():
    config = {n: kind for n, (kind, _) in members_of(google.GenerateContentConfig).items()}
    options = {n: kind for n, (kind, _) in members_of(google.GenerationConfig).items()}
    options = {n: kind for n, kind in config.items() if n not in GEMINI_TOP | GEMINI_OWN} | options
    top = {name: config[name] for name in GEMINI_TOP if name in config} | {
        "contents": te.Required[list[google.Content]],
        "systemInstruction": google.Content,
        "tools": list[google.Tool],
        "generationConfig": te.TypedDict("Options", options, total=False),
    }
    return te.TypedDict("Request", dict(sorted(top.items())), total=False)


def variants(kind, name):
    """Yields (depth in lists, a class of object or None, a value) for each form of a member."""
    origin, args = te.get_origin(kind), te.get_args(kind)
    if isinstance(kind, te.TypeAliasType):
        yield from variants(kind.__value__, name)
    elif origin in (te.Required, te.NotRequired, te.Annotated):
        yield from variants(args[0], name)
    elif origin in (typing.Union, types.UnionType):
        for one in args:
            yield from variants(one, name)
    elif origin in (typing.Literal, te.Literal):
        yield from ((0, None, value) for value in (args if name == "type" else args[:1]))
    elif origin in LISTS or getattr(origin, "__name__", "") == "SequenceNotStr":
        yield from ((depth + 1, cls, value) for depth, cls, value in variants(args[0], name))
    elif members_of(kind) is not None:
        yield 0, kind, None
    elif isinstance(kind, type) and issubclass(kind, enum.Enum):
        yield 0, None, next(iter(kind)).value
    elif kind is not type(None):
        is_address = name.lower().endswith(("url", "uri")) or name == "file_data"
        sample = SAMPLES_BY_NAME.get(name, SAMPLES.get(origin or kind, "AAAA"))
        yield 0, None, "data:,AAAA" if is_address else sample


def listed(depth, value):
    return listed(depth - 1, [value]) if depth else value


def smallest(cls):
    value = {}
    for name, (kind, required) in members_of(cls).items():
        if required or (name == "type" and not cls.__module__.startswith("google")):
            depth, inner, sample = next(variants(kind, name))
            value[name] = listed(depth, smallest(inner) if inner else sample)
    return value | CALLER_RUNS.get(cls.__name__, {})


def walk(path, cls, base, wrap, place, parent, probes, seen):
    """`wrap` makes a whole request of an object of this class."""
    for name, (kind, _) in members_of(cls).items():
        for depth, inner, sample in variants(kind, name):
            key = (place.rpartition(".")[2], cls, name, depth, inner, str(sample))
            if key in seen:
                continue
            seen.add(key)
            value = smallest(inner) if inner else sample
            here = f"{place}.{name}".lstrip(".") + "[0]" * depth

            def put(one, name=name, depth=depth):
                return wrap(base | {name: listed(depth, one)})

            probes.append({"path": path, "body": put(value), "place": here, "parent": parent})
            if inner:
                walk(path, inner, value, put, here, len(probes) - 1, probes, seen)


ROOTS = {
    "/v1/chat/completions": [chat.CompletionCreateParamsNonStreaming],
    "/v1/responses": [responses.ResponseCreateParamsNonStreaming, InputTokenCountParams],
    "/v1/messages": [
        messages.MessageCreateParamsNonStreaming,
        MessageCountTokensParams,
        beta.MessageCreateParamsNonStreaming,
        beta_count.MessageCountTokensParams,
    ],
    "/v1beta/models/any:generateContent": [gemini_request()],
}


def main():
    probes = []
    for path, roots in ROOTS.items():
        seen = set()
        for root in roots:
            walk(path, root, smallest(root), lambda body: body, "", None, probes, seen)
    print(json.dumps(probes))


main()
