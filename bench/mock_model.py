"""A Chat Completions server that costs almost nothing, so that a benchmark measures its client.

Usage: mock_model.py TURNS DELAY-SECONDS [LIMIT]. It prints its port, then calls the client's shell
tool until a conversation has had TURNS replies. GET gives the number of requests that it is
holding, and at /refused the number that LIMIT refused: see Limit.
"""

import asyncio
import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE, Popen

waiting = 0
CALLS_PER_SECOND = 10
# For a client that offers them: the way through examples/inspect/task.py.
THREE_TOOLS = [
    ("bash", {"command": "cat numbers.txt"}),
    (
        "text_editor",
        {"command": "str_replace", "path": "numbers.txt", "old_str": "2O", "new_str": "20"},
    ),
    ("python", {"code": "print(sum(map(int, open('numbers.txt'))))"}),
]


class Limit:
    """`bucket` holds a second's calls, and `window` starts anew each second. With `+wait` after
    either, a refusal has Retry-After. Anything else is no limit."""

    def __init__(self, kind: str) -> None:
        self.kind, self.left, self.time, self.refused = kind, 0.0, 0.0, 0

    def refusal(self) -> bytes | None:
        then, self.time = self.time, time.monotonic()
        if self.kind.startswith("bucket"):
            self.left = min(CALLS_PER_SECOND, self.left + (self.time - then) * CALLS_PER_SECOND)
        elif not self.kind.startswith("window") or int(then) != int(self.time):
            self.left = CALLS_PER_SECOND
        if self.left >= 1:
            self.left -= 1
            return None
        self.refused += 1
        wait = b"Retry-After: 1\r\n" if self.kind.endswith("+wait") else b""
        return b"HTTP/1.1 429 Too Many Requests\r\n%sContent-Length: 0\r\n\r\n" % wait


def reply_to(body: bytes, turns: int) -> bytes:
    turn = len(re.findall(rb'"role": ?"tool"', body))
    message: dict[str, object] = {"role": "assistant", "content": "Done."}
    if turn < turns - 1:
        name = "exec" if b'"exec"' in body else "bash"
        key = "cmd" if b'"cmd"' in body else "command"
        arguments = {key: "echo hello"}
        if b'"text_editor"' in body:
            name, arguments = THREE_TOOLS[turn % len(THREE_TOOLS)]
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{turn}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    stop = "tool_calls" if "tool_calls" in message else "stop"
    reply = {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": "mock",
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }
    return json.dumps(reply).encode()


async def serve(turns: int, delay: float, limit: Limit) -> None:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        global waiting
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                answer = str(limit.refused if b"/refused " in head else waiting).encode()
                if length := re.search(rb"(?i)content-length: *(\d+)", head):
                    answer = reply_to(await reader.readexactly(int(length[1])), turns)
                    if refusal := limit.refusal():
                        writer.write(refusal)
                        continue
                    waiting += 1
                    await asyncio.sleep(delay)
                    waiting -= 1
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                    b"Content-Length: %d\r\n\r\n%s" % (len(answer), answer)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(talk, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextmanager
def running(turns: int, delay: float = 0, limit: str = "none") -> Iterator[str]:
    """Starts the server in a process of its own, and gives its base URL."""
    with Popen(
        [sys.executable, __file__, str(turns), str(delay), limit], stdout=PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.kill()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2]), Limit("".join(sys.argv[3:]))))
