"""A scriptable model server on loopback: Chat Completions, Responses and Anthropic Messages.

    with MockProvider([call("exec", command="ls"), say("Done.")]) as mock:
        ...  # --model openai/m --base-url {mock.base_url}
        assert mock.requests[1].results == ["a.txt\\n"]

A script is a list of steps, served in order of arrival with the last one repeated, or a function
from a Request to a step. `by_turn(steps)` is such a function for many conversations at once.
The path chooses the format, and the request's `stream` member chooses streaming.

Like a real provider it answers 400 to an invalid history. Leaving the `with` block then fails
the test, unless `strict=False`.
"""

import contextlib
import json
import re
import socket
import ssl
import threading
import uuid
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

APIS = {"/chat/completions": "chat", "/responses": "responses", "/messages": "messages"}
CALL_ITEMS = {  # of Responses, each with the item that answers it
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "local_shell_call": "local_shell_call_output",
    "shell_call": "shell_call_output",
    "apply_patch_call": "apply_patch_call_output",
    "tool_search_call": "tool_search_output",
}
SIGNATURE = "c2lnbmVkLXJlYXNvbmluZw=="


@dataclass
class Call:
    """`args` is an object, or text that is sent as it is. The default id is unique."""

    tool: str
    args: object = field(default_factory=dict)
    id: str | None = None
    namespace: str | None = None  # in the Responses format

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
    """

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    then: str = "end"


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


@dataclass
class Request:
    api: str
    path: str
    headers: dict  # names in lower case
    raw: bytes
    body: dict
    peer: tuple

    @property
    def history(self):
        items = self.body.get("input" if self.api == "responses" else "messages", [])
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    @property
    def system(self):
        given = self.body.get("system") or self.body.get("instructions")
        inline = [m["content"] for m in self.history if m.get("role") in ("system", "developer")]
        return _text(given) + "".join(map(_text, inline))

    @property
    def tools(self):
        return [tool.get("function", tool).get("name") for tool in self.body.get("tools", [])]

    @property
    def results(self):
        """The text of every tool result so far."""
        return [value[1] for kind, value in _steps(self) if kind == "result"]

    @property
    def turn(self):
        """How many times the model has spoken in this history."""
        spoke = [kind in ("assistant", "call") for kind, _ in _steps(self)]
        return sum(now and not then for then, now in zip([False, *spoke], spoke, strict=False))


def _text(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def _steps(request):
    """Any history as a flat list: (role, text), ("call", (id, text)), ("result", (id, text))."""
    for item in request.history:
        content = item.get("content")
        if item.get("type") in CALL_ITEMS:
            yield "call", (item.get("call_id"), item.get("arguments", "{}"))
        elif item.get("type") in CALL_ITEMS.values():
            yield "result", (item.get("call_id", item.get("id")), _text(item.get("output")))
        elif item.get("role") == "tool":
            yield "result", (item.get("tool_call_id"), _text(content))
        elif request.api == "messages" and isinstance(content, list):
            for block in content:
                if block["type"] == "tool_use":
                    yield "call", (block.get("id"), json.dumps(block.get("input")))
                elif block["type"] == "tool_result":
                    yield "result", (block.get("tool_use_id"), _text(block.get("content")))
                else:
                    yield item["role"], block.get("text", "")
        elif "role" in item:
            yield item["role"], _text(content)
            for made in item.get("tool_calls") or []:
                text = "{}" if made.get("type") == "custom" else made["function"].get("arguments")
                yield "call", (made.get("id"), text)


def _require(condition, complaint):
    if not condition:
        raise ValueError(complaint)


def _check_pairing(request):
    seen, waiting = set(), set()
    id_form = r"[\w-]+" if request.api == "messages" else ".+"
    for kind, value in _steps(request):
        if kind == "call":
            _require(re.fullmatch(id_form, value[0] or "", re.ASCII), f"bad id {value[0]!r}")
            _require(value[0] not in seen, f"call id {value[0]} is repeated")
            _require(isinstance(json.loads(value[1]), dict), "arguments are not an object")
            seen.add(value[0])
            waiting.add(value[0])
        elif kind == "result":
            _require(value[0] in waiting, f"result {value[0]} answers no call")
            waiting.remove(value[0])
        elif kind != "assistant":
            _require(not waiting, f"calls {waiting} have no result")
    _require(not waiting, f"calls {waiting} have no result")


def _check_messages(request):
    _require("max_tokens" in request.body, "max_tokens is required")
    _require("anthropic-version" in request.headers, "anthropic-version is required")
    answering = False
    for message in request.history:
        _require(message["content"], "a message is empty")
        blocks = message["content"] if isinstance(message["content"], list) else []
        results = any(block["type"] == "tool_result" for block in blocks)
        _require(not (results and answering), "one turn's results are in several messages")
        answering = results
        for block in blocks:
            _require(block["type"] != "text" or block["text"], "a text block is empty")
            _require(block["type"] != "thinking" or block["signature"], "thinking is unsigned")


def _check(request):
    json.dumps(request.body, ensure_ascii=False).encode()  # refuses a lone surrogate
    _require(request.body.get("model"), "model is required")
    _require(request.history, "the history is empty")
    _check_pairing(request)
    if request.api == "messages":
        _check_messages(request)
    if request.api == "chat":
        for message in request.history:
            _require(message.get("content") is not None or message.get("tool_calls"), "no content")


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
    head = {"id": "chatcmpl-mock", "created": 1, "model": request.body["model"]}
    if not request.body.get("stream"):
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


def _response_items(reply):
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
        yield done | names | {"type": "function_call", "arguments": made.text}


def _response_item_events(index, item):
    at = {"output_index": index, "item_id": item["id"]}
    empty = {name: type(item[name])() for name in ("content", "arguments") if name in item}
    yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
    for piece in _pieces(item.get("arguments", "")):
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
    head["model"] = request.body["model"]
    whole = head | {"status": "completed", "output": list(_response_items(reply)), "usage": usage}
    if reply.stop == "length":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if not request.body.get("stream"):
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
    head["model"] = request.body["model"]
    if not request.body.get("stream"):
        return Raw(head | end | {"content": blocks, "usage": usage})
    start = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    sent = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        sent += _message_block_events(index, block)
    sent.append({"type": "message_delta", "delta": end, "usage": {"output_tokens": reply.usage[1]}})
    return events(*sent, {"type": "message_stop"})


RENDER = {"chat": _chat, "responses": _responses, "messages": _messages}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):  # a client may leave at any moment
            super().handle()

    def do_GET(self):
        self.send(Raw({"object": "list", "data": [{"id": "mock", "object": "model"}]}))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        headers = {name.lower(): value for name, value in self.headers.items()}
        step = self.server.mock.answer(Request(api, path, headers, raw, {}, self.client_address))
        if isinstance(step, Silence):
            self.close_connection = True
            self.server.mock.closing.wait(None if step.hang else 0)
        else:
            self.send(step)

    def send(self, step):
        body = step.body
        chunked = isinstance(body, list) and all(isinstance(piece, bytes) for piece in body)
        if not chunked and not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(step.status)
        for name, value in ({"Content-Type": "application/json"} | step.headers).items():
            self.send_header(name, value)
        if not chunked and step.then == "end":
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in filter(None, body if chunked else [body]):
            self.send_chunk(piece)
        self.close_connection = step.then != "end"
        if step.then == "end":
            self.send_chunk(b"")
        while step.then in ("stall", "drip") and not self.server.mock.closing.wait(0.02):
            if step.then == "drip":
                self.send_chunk(b" ")

    def send_chunk(self, piece):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class MockProvider:
    """`tls` is (certificate file, key file). `requests` holds everything that was posted."""

    def __init__(self, script, *, tls=None, strict=True):
        self.script, self.strict = script, strict
        self.requests, self.violations = [], []
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._server.socket = context.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._server.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.base_url = f"{self.origin}/v1"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def _serve(self):
        while not self.closing.is_set():
            self._server.handle_request()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        self.closing.set()
        self._server.socket.shutdown(socket.SHUT_RDWR)  # wakes the accepting thread
        self._thread.join()
        self._server.server_close()
        assert failure or not self.strict or not self.violations, self.violations

    def answer(self, request):
        complaint = None
        try:
            _require(request.api, f"no such path: {request.path}")
            request.body = json.loads(request.raw)
            _check(request)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            complaint = repr(error)
        with self._lock:
            number = len(self.requests)
            self.requests.append(request)
        if complaint and self.strict:
            self.violations.append(complaint)
            return fail(400, complaint, type="invalid_request_error")
        script = self.script
        step = script(request) if callable(script) else script[min(number, len(script) - 1)]
        if not isinstance(step, Reply):
            return step
        self.closing.wait(step.delay)
        calls = [
            replace(made, id=f"call_{request.turn}_{n}" if made.id is None else made.id)
            for n, made in enumerate(step.calls)
        ]
        return RENDER[request.api](
            Reply(step.text, calls, step.reasoning, step.stop, step.usage), request
        )
