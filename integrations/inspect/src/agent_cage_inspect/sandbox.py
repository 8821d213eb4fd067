"""The sandbox `agent-cage`: one sealed run for each sample."""

import errno
import os
import posixpath
import sys
from typing import ClassVar, Literal, NoReturn, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from . import helpers, setting
from .client import CageError, Message, Result, Run
from .sample import RunningSample

SHELLS = ("sh", "bash", "dash", "zsh")
SCRIPT_OPTIONS = (["-c"], ["-lc"], ["--login", "-c"])
CANNOT_RUN = 126
FILE_SECONDS = 600


def command_args(words: list[str]) -> Message:
    """A shell's script is the act's `command` by itself, as rules and guards expect of `exec`."""
    if words and posixpath.basename(words[0]) in SHELLS and words[1:-1] in SCRIPT_OPTIONS:
        return {"command": words[-1], "shell": words[:-1]}
    return {"command": words}


def to_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def raise_refusal(result: Result, path: str | None = None) -> NoReturn:
    """Raises what Inspect expects for a call that had no exit status."""
    number = result.members.get("errno")
    if number == errno.EROFS:
        raise PermissionError(number, os.strerror(number), path)
    if number:
        raise OSError(number, os.strerror(number), path)
    if result.code == "TIMEOUT":
        raise SandboxTimeoutError("Command timed out", result.text or None, reason="command")
    if result.code == "USER_UNSUPPORTED":
        raise SandboxUserUnsupportedError(result.text)
    if result.code in ("GUARD_DENIED", "TOOL_DENIED"):
        raise PermissionError(errno.EACCES, result.text.rstrip("."), path)
    if result.code == "BAD_ARGUMENTS" and "NUL character" in result.text:
        raise ValueError("embedded null byte")
    raise CageError(result.text if "stdoutSize" not in result.members else f"{result.code}")


@sandboxenv(name="agent-cage")
class AgentCageSandbox(SandboxEnvironment):  # type: ignore[misc]
    _open: ClassVar[list["AgentCageSandbox"]] = []

    def __init__(self, run: Run, prepared: setting.Setting, sample: RunningSample) -> None:
        super().__init__()
        self.run = run
        self._setting = prepared
        self._sample = sample
        self._may_place_helpers = "mounts" in prepared.defaults

    # ---- The life of a task and its samples ----

    @classmethod
    def config_files(cls) -> list[str]:
        return list(setting.CONTAINER_FILES)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        await setting.prepare_early(config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        prepared = await setting.prepare(config, metadata)
        sample = RunningSample(task_name)
        flags = [*prepared.flags, *setting.sample_flags(metadata)]
        with anyio.CancelScope(shield=True):
            run = await Run.spawn(flags, {"harness": sample.names, "defaults": prepared.defaults})
        try:
            await run.wait_until_ready()
        except BaseException:
            with anyio.CancelScope(shield=True):
                await run.end("interrupted", "the sample was cancelled")
            raise
        run.on_lost = sample.fail
        sample.note({"id": run.ready["id"], "dir": run.ready["dir"]})
        cls._open.append(sandbox := cls(run, prepared, sample))
        return {"default": sandbox}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            sandbox = environment.as_type(cls)
            sandbox._sample.refresh()
            await sandbox._end(interrupted)

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        """Only --no-sandbox-cleanup leaves any, and a jail cannot outlive Inspect."""
        setting.forget()
        lost = []
        for sandbox in list(cls._open):
            try:
                await sandbox._end(interrupted=False)
            except CageError as error:
                lost.append(str(error))
        if lost:
            raise CageError("; ".join(lost))

    async def _end(self, interrupted: bool) -> None:
        outcome, reason = self._sample.ending()
        # Inspect also says `interrupted` when a sample's files or setup have failed.
        if interrupted and isinstance(failure := sys.exception(), Exception):
            outcome, reason = "error", ascii(failure)[:400]
        elif interrupted or self._sample.was_cancelled():
            outcome, reason = "interrupted", "the sample was cancelled"
        with anyio.CancelScope(shield=True):
            await self.run.end(outcome, reason, self._sample.reply())
        if self in self._open:
            self._open.remove(self)
        self._sample.note(
            {"id": self.run.ready["id"], "dir": self.run.ready["dir"]} | self.run.ended
        )
        if self.run.ended_as_asked:
            return
        self._sample.withdraw_scores()
        if outcome in ("completed", "limit"):
            raise self.run.error()

    # ---- Acts ----

    def _path(self, path: str) -> str:
        return posixpath.join(self._setting.cwd or "", path)

    def _common_args(self, user: str | None, timeout: int | None) -> Message:
        args = {"user": user or self._setting.user, "timeoutSeconds": timeout}
        return {name: value for name, value in args.items() if value}

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        if self._may_place_helpers and helpers.looks_for_it(cmd):
            self._may_place_helpers = False
            # If this fails or is denied, Inspect goes on to install them in its own way.
            placing = command_args(["/bin/sh", "-c", helpers.PLACE])
            await self.run.call("exec", placing | self._common_args(user, FILE_SECONDS))
        args = command_args(list(cmd)) | self._common_args(user, timeout)
        if folder := self._path(cwd) if cwd else self._setting.cwd:
            args["cwd"] = folder
        if env:
            args["env"] = env
        body = to_bytes(input) if input else None
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        result = await self.run.call("exec", args, body, limit)
        status, split = result.members.get("exitStatus"), result.members.get("stdoutSize")
        if split is None and result.code in ("TOO_LARGE", "COMMAND_REFUSED"):
            return ExecResult(False, CANNOT_RUN, "", result.text)
        if result.code == "TOO_LARGE":
            raise OutputLimitExceededError(
                SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, result.text
            )
        if status is None:
            raise_refusal(result)
        stdout = result.body[:split].decode(errors="replace")
        stderr = result.body[split:].decode(errors="replace")
        if status == CANNOT_RUN and stderr == f"{cmd[0]}: {os.strerror(errno.EACCES)}\n":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        return ExecResult(status == 0, status, stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        args = {"path": self._path(file)} | self._common_args(user, FILE_SECONDS)
        result = await self.run.call("write_file", args, to_bytes(contents))
        if not result.members.get("ok"):
            raise_refusal(result, file)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        args = {"path": self._path(file)} | self._common_args(user, FILE_SECONDS)
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        result = await self.run.call("read_file", args, max_output=limit)
        if result.members.get("errno") == errno.EFBIG:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        if not result.members.get("ok"):
            raise_refusal(result, file)
        content = result.body[: result.members.get("stdoutSize")]
        return content.decode() if text else content

    def default_polling_interval(self) -> float:
        return 0.2
