"""agent-cage as a sandbox for Inspect AI: `inspect eval TASK --sandbox agent-cage`."""

from .client import CageError
from .sandbox import AgentCageSandbox
from .world import use_world

__all__ = ["AgentCageSandbox", "CageError", "use_world"]
