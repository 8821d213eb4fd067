"""A Chat Completions server that costs almost nothing, so that a benchmark measures its client.

Usage: mock_model.py TURNS DELAY-SECONDS. It prints its port, then calls the client's shell tool
until a conversation has had TURNS replies. GET gives the number of requests that it is holding.
"""

import asyncio
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE, Popen

waiting = 0


def reply_to(body: bytes, turns: int) -> bytes:
    turn = len(re.findall(rb'"role": ?"tool"', body))
    message: dict[str, object] = {"role": "assistant", "content": "Done."}
    if turn < turns - 1:
        name = "exec" if b'"exec"' in body else "bash"
        key = "cmd" if b'"cmd"' in body else "command"
        function = {"name": name, "arguments": json.dumps({key: "echo hello"})}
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


async def serve(turns: int, delay: float) -> None:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        global waiting
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                answer = str(waiting).encode()
                if length := re.search(rb"(?i)content-length: *(\d+)", head):
                    answer = reply_to(await reader.readexactly(int(length[1])), turns)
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
def running(turns: int, delay: float = 0) -> Iterator[str]:
    """Starts the server in a process of its own, and gives its base URL."""
    with Popen(
        [sys.executable, __file__, str(turns), str(delay)], stdout=PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.kill()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2])))
