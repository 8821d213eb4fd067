"""The harness's side of the protocol in docs/reference/harness.md. It knows nothing of Inspect."""

import asyncio
import itertools
import json
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

PROTOCOL = 1
LINE_MAX = 9 << 20
BODY_MAX = 256 << 20
WORDS_MAX = 400_000  # of the 500,000 values that a line may hold
CALLS_AT_ONCE = 64  # of the 128 commands that a jail runs at once

Message = dict[str, Any]


class CageError(RuntimeError):
    """A run could not start, or has ended other than as asked.

    Inspect shows the model most kinds of exception and goes on. This kind fails the sample.
    """


@dataclass(frozen=True)
class Result:
    members: Message
    body: bytes

    @property
    def code(self) -> str | None:
        return self.members.get("code")

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")


def find_binary() -> str:
    name = os.environ.get("AGENT_CAGE_BINARY") or "agent-cage"
    if found := shutil.which(name):
        return found
    raise CageError(
        f"cannot find the program '{name}'; install agent-cage, or give its path "
        "in AGENT_CAGE_BINARY"
    )


def encode(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


async def run_command(
    words: Sequence[str], tell: Callable[[str], None], message: Message | None = None
) -> bytes:
    """Runs agent-cage to its end, and gives its output. `tell` gets each line of its errors."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        find_binary(), *words, stdin=pipe, stdout=pipe, stderr=pipe, limit=LINE_MAX
    )
    assert process.stdin and process.stdout and process.stderr
    try:
        process.stdin.write(encode(message) if message else b"")
        process.stdin.close()
        output = asyncio.ensure_future(process.stdout.read())
        last = ""
        async for line in process.stderr:
            tell(last := line.decode(errors="replace").rstrip())
        if await process.wait() != 0:
            raise CageError(last or f"agent-cage exited with status {process.returncode}")
        return await output
    finally:
        if process.returncode is None:
            process.terminate()


class Run:
    """One `agent-cage harness`, from its start to its seal."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.ready: Message = {}
        self.ended: Message = {}
        """What `ended` said. For a run that never said, an `outcome` and a `reason` of ours."""
        self.on_lost: Callable[[CageError], None] | None = None
        """Called if the run ends before `end` has asked it to."""
        self._process = process
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Result | None]] = {}
        self._room = asyncio.Semaphore(CALLS_AT_ONCE)
        self._started = asyncio.Event()
        self._ending = False
        self._listener = asyncio.create_task(self._listen())

    @classmethod
    async def spawn(cls, words: Sequence[str], start: Message) -> "Run":
        """In a session of its own, so that Ctrl-C reaches the harness alone, which then ends it."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *(find_binary(), "harness", "--quiet", *words),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            limit=LINE_MAX,
            start_new_session=True,
        )
        run = cls(process)
        run._send({"op": "start", "protocol": PROTOCOL, **start})
        return run

    async def wait_until_ready(self) -> None:
        await self._started.wait()
        if not self.ready:
            raise self.error()

    @property
    def ended_as_asked(self) -> bool:
        return bool(self.ended.get("asked"))

    def error(self) -> CageError:
        why = ": ".join(filter(None, (self.ended.get("code"), self.ended.get("reason"))))
        if folder := self.ready.get("dir") or self.ended.get("dir"):
            return CageError(f"the run {folder} ended as '{self.ended['outcome']}': {why}")
        return CageError(f"agent-cage started no run: {why}")

    async def call(
        self, tool: str, args: Message, body: bytes | None = None, max_output: int | None = None
    ) -> Result:
        message: Message = {"op": "call", "tool": tool, "args": args}
        if body is not None:
            message["size"] = len(body)
        if max_output is not None:
            message["maxOutput"] = min(max_output, BODY_MAX)
        return await self._ask(message, body or b"")

    async def tools(self) -> list[Message]:
        return list((await self._ask({"op": "tools"}, b"")).members["tools"])

    async def end(self, outcome: str, reason: str | None = None, reply: str | None = None) -> None:
        """Returns once its process is gone. `ended` then tells how the run went."""
        if not self._ending:
            self._ending = True
            for number in self._waiting:
                self._send({"op": "cancel", "id": number})
            end = {"op": "end", "outcome": outcome, "reason": reason, "reply": reply}
            self._send({key: value for key, value in end.items() if value})
        await asyncio.shield(self._listener)

    def _send(self, message: Message, body: bytes = b"") -> None:
        """Never waits, so that no cancellation can leave half a message."""
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.writelines((encode(message), body))

    async def _ask(self, message: Message, body: bytes) -> Result:
        number = message["id"] = next(self._ids)
        if len(body) > BODY_MAX or len(line := encode(message)) > LINE_MAX:
            return Result({"code": "TOO_LARGE"}, b"TOO_LARGE: the call is past agent-cage's limits")
        if line.count(b'", "') > WORDS_MAX:
            return Result({"code": "TOO_LARGE"}, b"TOO_LARGE: the call has too many words")
        async with self._room:
            if self._listener.done():
                raise self.error()
            answer = self._waiting[number] = asyncio.get_running_loop().create_future()
            self._send(message, body)
            try:
                result: Result | None = await answer
            except asyncio.CancelledError:
                self._send({"op": "cancel", "id": number})
                raise
            finally:
                del self._waiting[number]
        if result is None:
            raise self.error()
        return result

    async def _receive(self) -> None:
        assert self._process.stdout
        while line := await self._process.stdout.readline():
            message = json.loads(line)
            body = await self._process.stdout.readexactly(message.get("size", 0))
            if message["op"] == "ready":
                self.ready = message
                self._started.set()
            elif message["op"] == "ended":
                self.ended = {key: value for key, value in message.items() if key != "op"}
            elif (answer := self._waiting.get(message["id"])) and not answer.done():
                answer.set_result(Result(message, body))

    async def _listen(self) -> None:
        assert self._process.stdin and self._process.stderr
        complaints = asyncio.ensure_future(self._process.stderr.read())
        try:
            await self._receive()
        except (ValueError, KeyError, EOFError):
            pass  # It died in the middle of a message, and so has not said `ended`.
        finally:
            self._process.stdin.close()
        status = await self._process.wait()
        last = (await complaints).decode(errors="replace").strip().rpartition("\n")[2]
        if not self.ended:
            known = status > 0 and last
            reason = last if known else f"agent-cage died with status {status}"
            self.ended = {"outcome": "crashed", "reason": reason}
        self._started.set()
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_result(None)
        if self.on_lost and not self._ending:
            self.on_lost(self.error())
