"""What the mock provider can be told to answer, and how each format spells it."""

import json
import uuid
from dataclasses import dataclass, field

SIGNATURE = "c2lnbmVkLXJlYXNvbmluZw=="


@dataclass
class Call:
    """`args` is an object, or text that is sent as it is, as to a custom tool.

    The default id is unique. In Gemini's format an empty one is left out.
    """

    tool: str
    args: object = field(default_factory=dict)
    id: str | None = None
    namespace: str | None = None  # in the Responses format
    custom: bool = False  # likewise, for a custom tool that is not among the request's `tools`

    @property
    def text(self):
        return self.args if isinstance(self.args, str) else json.dumps(self.args)


@dataclass
class Reply:
    """A well-formed answer. `stop` may be "length" or "refusal". `usage` is (input, output)."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    stop: str | None = None
    usage: tuple = (10, 5)
    delay: float = 0


@dataclass
class Raw:
    """Exact bytes. `body` is JSON, text, or a list of bytes that are each sent as one chunk.

    `then` is what follows them: "end", "drop" (close mid-body), "stall" or "drip" (spaces).
    `pause` is called between the head and the body.
    """

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    then: str = "end"
    pause: object = None


@dataclass
class Silence:
    """No answer at all: hang until the mock closes, or close the connection at once."""

    hang: bool = True


def say(text, **options):
    return Reply(text=text, **options)


def call(tool, /, **args):
    return Reply(calls=[Call(tool, args)])


def fail(status, message="mock failure", headers=None, **members):
    """An error that asks for a retry after 1 ms, so that tests of retries are quick."""
    headers = {"retry-after-ms": "1"} if headers is None else headers
    return Raw({"error": {"message": message, **members}}, status, headers)


def events(*items, then="end"):
    """A stream of these objects (or literal data lines), each in a chunk of its own."""
    return Raw([_event(item) for item in items], 200, {"Content-Type": "text/event-stream"}, then)


def by_turn(steps):
    return lambda request: steps[min(request.turn, len(steps) - 1)]


def _event(item):
    name = f"event: {item['type']}\n" if isinstance(item, dict) and "type" in item else ""
    return f"{name}data: {item if isinstance(item, str) else json.dumps(item)}\n\n".encode()


def _pieces(text):
    size = max(7, len(text) // 50)
    return [text[at : at + size] for at in range(0, len(text), size)]


def _chat(reply, request):
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.tool, "arguments": c.text}}
        for c in reply.calls
    ]
    finish = {"length": "length", "refusal": "content_filter"}.get(reply.stop)
    finish = finish or ("tool_calls" if calls else "stop")
    usage = dict(zip(("prompt_tokens", "completion_tokens"), reply.usage, strict=True))
    usage["total_tokens"] = sum(reply.usage)
    head = {"id": "chatcmpl-mock", "created": 1, "model": request.model}
    if not request.streams:
        message = {"role": "assistant", "content": reply.text or (None if calls else "")}
        message |= {"tool_calls": calls} if calls else {}
        message |= {"reasoning_content": reply.reasoning} if reply.reasoning else {}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return Raw(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    deltas = [{"role": "assistant"}]
    deltas += [{"reasoning_content": piece} for piece in _pieces(reply.reasoning)]
    deltas += [{"content": piece} for piece in _pieces(reply.text)]
    for index, made in enumerate(calls):
        first = made | {"index": index, "function": made["function"] | {"arguments": ""}}
        rest = _pieces(made["function"]["arguments"])
        parts = [first, *({"index": index, "function": {"arguments": p}} for p in rest)]
        deltas += [{"tool_calls": [part]} for part in parts]
    head["object"] = "chat.completion.chunk"
    chunks = [head | {"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if request.body.get("stream_options", {}).get("include_usage"):
        chunks.append(head | {"choices": [], "usage": usage})
    return events(*chunks, "[DONE]")


def _response_items(reply, request):
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        yield {
            "type": "reasoning",
            "id": "rs_1",
            "summary": summary,
            "encrypted_content": SIGNATURE,
        }
    done = {"status": "completed"}
    if reply.text or not reply.calls:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        if reply.stop == "refusal":
            part = {"type": "refusal", "refusal": reply.text}
        yield done | {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}
    for made in reply.calls:
        names = {"id": f"fc_{made.id}", "call_id": made.id, "name": made.tool}
        names |= {"namespace": made.namespace} if made.namespace else {}
        declared = [(tool["type"], tool.get("name")) for tool in request.declarations]
        if made.tool == "tool_search" and ("tool_search", None) in declared:
            search = {"type": "tool_search_call", "execution": "client", "arguments": made.args}
            yield done | search | {"id": f"tsc_{made.id}", "call_id": made.id}
        elif made.custom or ("custom", made.tool) in declared:
            names["id"] = f"ctc_{made.id}"
            yield done | names | {"type": "custom_tool_call", "input": made.text}
        else:
            yield done | names | {"type": "function_call", "arguments": made.text}


def _response_item_events(index, item):
    at = {"output_index": index, "item_id": item["id"]}
    empty = {name: type(item[name])() for name in ("content", "arguments") if name in item}
    yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
    for piece in _pieces(item["arguments"] if item["type"] == "function_call" else ""):
        yield at | {"type": "response.function_call_arguments.delta", "delta": piece}
    for part in item.get("content", []):
        at |= {"content_index": 0}
        yield at | {"type": "response.content_part.added", "part": part | {"text": ""}}
        for piece in _pieces(part.get("text", "")):
            yield at | {"type": "response.output_text.delta", "delta": piece, "logprobs": []}
        yield at | {"type": "response.content_part.done", "part": part}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _responses(reply, request):
    usage = dict(zip(("input_tokens", "output_tokens"), reply.usage, strict=True))
    usage["total_tokens"] = sum(reply.usage)
    head = {"id": "resp_mock", "object": "response", "created_at": 1}
    head["model"] = request.model
    whole = head | {
        "status": "completed",
        "output": list(_response_items(reply, request)),
        "usage": usage,
    }
    if reply.stop == "length":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if not request.streams:
        return Raw(whole)
    sent = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(whole["output"]):
        sent += _response_item_events(index, item)
    sent.append({"type": f"response.{whole['status']}", "response": whole})
    return events(*(event | {"sequence_number": n} for n, event in enumerate(sent)))


def _message_block_events(index, block):
    if block["type"] == "tool_use":
        text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
        empty = {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in ["", *_pieces(text)]]
    else:
        names = [name for name in ("text", "thinking", "signature") if name in block]
        empty = dict.fromkeys(names, "")
        deltas = [{"type": f"{names[0]}_delta", names[0]: p} for p in _pieces(block[names[0]])]
        deltas += [{"type": f"{name}_delta", name: block[name]} for name in names[1:]]
    yield {"type": "content_block_start", "index": index, "content_block": block | empty}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def _messages(reply, request):
    thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": SIGNATURE}
    blocks = [thinking] if reply.reasoning else []
    blocks += [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [
        {"type": "tool_use", "id": c.id, "name": c.tool, "input": c.args} for c in reply.calls
    ]
    stop = {"length": "max_tokens", "refusal": "refusal"}.get(reply.stop)
    end = {
        "stop_reason": stop or ("tool_use" if reply.calls else "end_turn"),
        "stop_sequence": None,
    }
    usage = dict(zip(("input_tokens", "output_tokens"), reply.usage, strict=True))
    # Claude Code merges replies that share an id.
    head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    head["model"] = request.model
    if not request.streams:
        return Raw(head | end | {"content": blocks, "usage": usage})
    start = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    sent = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        sent += _message_block_events(index, block)
    sent.append({"type": "message_delta", "delta": end, "usage": {"output_tokens": reply.usage[1]}})
    return events(*sent, {"type": "message_stop"})


def _gemini_parts(reply, split):
    parts = [{"text": piece, "thought": True} for piece in split(reply.reasoning)]
    parts += [{"text": piece} for piece in split(reply.text)]
    for number, made in enumerate(reply.calls):
        named = {"id": made.id} if made.id else {}
        signed = {} if number else {"thoughtSignature": SIGNATURE}
        parts.append({"functionCall": named | {"name": made.tool, "args": made.args}} | signed)
    return parts


def _gemini(reply, request):
    usage = dict(zip(("promptTokenCount", "candidatesTokenCount"), reply.usage, strict=True))
    usage["totalTokenCount"] = sum(reply.usage)
    finish = {"length": "MAX_TOKENS", "refusal": "SAFETY"}.get(reply.stop, "STOP")

    def chunk(parts, **end):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | end
        head = {"modelVersion": request.model, "responseId": "mock"}
        return head | {"candidates": [candidate], "usageMetadata": usage}

    if not request.streams:
        parts = _gemini_parts(reply, lambda text: [text] if text else [])
        return Raw(chunk(parts, finishReason=finish))
    parts = _gemini_parts(reply, _pieces)
    return events(*(chunk([part]) for part in parts[:-1]), chunk(parts[-1:], finishReason=finish))


RENDER = {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}
