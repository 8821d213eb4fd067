"""Ties a run to the sample that Inspect is running."""

import math
from importlib.metadata import version

from inspect_ai.event import ErrorEvent, SampleLimitEvent
from inspect_ai.log import transcript
from inspect_ai.log._samples import sample_active
from inspect_ai.solver._task_state import sample_state

from .client import CageError, Message

STORE_KEY = "agent_cage"
REPLY_MAX = 256 << 10  # characters; a run keeps no more
REASON_MAX = 400


class RunningSample:
    """Made in the sample's own context. Outside an eval there is none, and this does nothing."""

    def __init__(self, task_name: str) -> None:
        self._active = sample_active()
        self._state = sample_state()
        self._transcript = transcript()
        self.names = {"name": "inspect", "version": version("inspect-ai"), "task": task_name}
        if active := self._active:
            self.names |= {
                "sample": str(active.sample.id),
                "epoch": str(active.epoch),
                "uuid": active.sample_uuid,
                "model": active.model,
                "eval": active.eval_id,
                "log": active.log_location,
            }
        self.names = {key: text.replace("\0", " ") for key, text in self.names.items() if text}

    def refresh(self) -> None:
        """A solver may have returned another state. Only in the sample's own context."""
        self._state = sample_state()

    def note(self, run: Message) -> None:
        if self._active and self._state:
            self._state.store.set(STORE_KEY, run)
            self._transcript.info(run, source="agent-cage")

    def fail(self, error: CageError) -> None:
        """Stops its solver at once, even one that catches exceptions or is waiting for a model."""
        if self._active:
            self._active.sentinel_failed(error)

    def withdraw_scores(self) -> None:
        """Inspect counts the scores of a sample that fails late, unless they are NaN."""
        for score in (self._state and self._state.scores or {}).values():
            score.value = math.nan

    def was_cancelled(self) -> bool:
        """After Ctrl-C, Inspect may clean up as if after an error."""
        return self._active is not None and any(
            isinstance(event, ErrorEvent) and event.error.message.startswith("CancelledError")
            for event in self._transcript.events
        )

    def ending(self) -> tuple[str, str | None]:
        """The outcome that its run should have, and why."""
        found: tuple[str, str | None] = ("completed", None)
        for event in self._transcript.events if self._active else ():
            if isinstance(event, ErrorEvent):
                return "error", event.error.message[:REASON_MAX].replace("\0", " ")
            if isinstance(event, SampleLimitEvent):
                found = "limit", event.message[:REASON_MAX].replace("\0", " ")
        return found

    def reply(self) -> str | None:
        return self._state.output.completion[:REPLY_MAX] or None if self._state else None
