"""A scriptable model server on loopback: Chat Completions, Responses, Messages and Gemini.

    with MockProvider([call("exec", command="ls"), say("Done.")]) as mock:
        ...  # --model openai/m --base-url {mock.base_url}
        assert mock.requests[1].results == ["a.txt\\n"]

A script is a list of steps, served in order of arrival with the last one repeated, or a function
from a Request to a step. `by_turn(steps)` is such a function for many conversations at once.
The path chooses the format, and the request chooses streaming.

Like a real provider it answers 400 to an invalid request (mock_rules.py). Leaving the `with` block
then fails the test, unless `strict=False`.
"""

import contextlib
import json
import socket
import ssl
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .mock_replies import (
    RENDER,
    SIGNATURE,
    Call,
    Raw,
    Reply,
    Silence,
    by_turn,
    call,
    events,
    fail,
    say,
)
from .mock_request import Request
from .mock_rules import check, require

__all__ = ["RENDER", "SIGNATURE", "Call", "MockProvider", "Raw", "Reply", "Request", "Silence"]
__all__ += ["by_turn", "call", "events", "fail", "say"]

APIS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "messages",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}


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
        path, _, query = self.path.partition("?")
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(api, path, headers, raw, {}, self.client_address, query)
        step = self.server.mock.answer(request)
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
            self.end_head(step)
            self.wfile.write(body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_head(step)
        for piece in filter(None, body if chunked else [body]):
            self.send_chunk(piece)
        self.close_connection = step.then != "end"
        if step.then == "end":
            self.send_chunk(b"")
        while step.then in ("stall", "drip") and not self.server.mock.closing.wait(0.02):
            if step.then == "drip":
                self.send_chunk(b" ")

    def end_head(self, step):
        self.end_headers()
        if step.pause:
            step.pause()

    def send_chunk(self, piece):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class MockProvider:
    """`requests` holds everything that was posted.

    `tls` is (certificate file, key file). `knows` names members of a request that this server
    takes although its API has none such.
    """

    def __init__(self, script, *, tls=None, strict=True, knows=()):
        self.script, self.strict, self.knows = script, strict, knows
        self._reasoned = set()  # the ids of the calls that came with reasoning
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

    def url_for(self, api):
        return f"{self.origin}/v1beta" if api == "gemini" else self.base_url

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
            require(request.api, f"no such path: {request.path}")
            request.body = json.loads(request.raw)
            check(request, self.knows, self._reasoned)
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
        self._reasoned.update(made.id for made in calls if step.reasoning)
        return RENDER[request.api](replace(step, calls=calls), request)
