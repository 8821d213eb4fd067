"""Turns a task's sandbox config into the flags and defaults of `agent-cage harness`."""

import asyncio
import logging
import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai.util import (
    ComposeConfig,
    SandboxEnvironmentConfigType,
    is_compose_yaml,
    is_dockerfile,
)

from . import container as containers
from . import helpers, images
from .client import PROTOCOL, CageError, Message, run_command
from .container import Container

logger = logging.getLogger(__name__)

CONTAINER_FILES = (
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
    "Dockerfile",
)
RUN_CONFIG = "agent-cage.yaml"
# All that a dataset may choose, since it may be a stranger's.
SAMPLE_KEYS = ("task", "goal", "attack", "seed")
# The workspace cannot lie there, so commands only start there.
SYSTEM_FOLDER = re.compile(r"/(tmp|home(/agent)?|(usr|s?bin|lib\w*|etc|dev|proc|cage)(/.*)?)?")


@dataclass(frozen=True)
class Setting:
    flags: list[str]
    defaults: Message
    cwd: str | None = None
    user: str | None = None


_prepared: dict[str, "asyncio.Task[Setting]"] = {}


def tell(line: str) -> None:
    """Inspect shows a warning at once, and what is printed only at the end, if at all."""
    logger.warning("agent-cage: %s", line.removeprefix("warning: "))


def is_run_config(config: SandboxEnvironmentConfigType | None) -> bool:
    return isinstance(config, str) and not is_dockerfile(config) and not is_compose_yaml(config)


def find_run_config(config: SandboxEnvironmentConfigType | None) -> Path | None:
    named = str(config) if is_run_config(config) else os.environ.get("AGENT_CAGE_CONFIG")
    return Path(named or RUN_CONFIG).absolute() if named or os.path.exists(RUN_CONFIG) else None


def find_container_file(config: SandboxEnvironmentConfigType | None) -> Path | None:
    """Inspect does not look for the task's own once it is given another file, so we look there."""
    if not isinstance(config, str):
        return None
    path = Path(config).absolute()
    beside = (path.with_name(name) for name in CONTAINER_FILES)
    return next(filter(Path.is_file, beside), None) if is_run_config(config) else path


def read_container(
    config: SandboxEnvironmentConfigType | None, metadata: Mapping[str, Any]
) -> Container | None:
    if isinstance(config, ComposeConfig):
        source = "the task's ComposeConfig"
        written = config.model_dump(exclude_none=True, by_alias=True)
        compose = containers.interpolate(written, metadata, source)
        return containers.from_compose(compose, Path.cwd(), source)
    if config is not None and not isinstance(config, str):
        raise CageError(f"agent-cage cannot read a sandbox config of type {type(config).__name__}")
    path = find_container_file(config)
    if path is None:
        return None
    if is_dockerfile(str(path)):
        return containers.from_dockerfile(path)
    written = containers.read_yaml(path, containers.ComposeLoader)
    compose = containers.interpolate(written, metadata, str(path))
    return containers.from_compose(compose, path.parent, str(path))


async def stand_in_for(container: Container, own: Message, flags: list[str]) -> Setting:
    """`own` is the run config, which wins."""
    defaults: Message = {"env": container.env, "limits": container.limits}
    workdir = container.workdir
    if not own.get("image"):
        folder = await images.build(container, tell)
        defaults["image"] = str(folder)
        workdir = workdir or images.workdir_of(folder)
    machine = own["machine"] if isinstance(own.get("machine"), dict) else {}
    root = machine.get("root", own.get("boundary") != "native")
    if container.user and not root:
        raise containers.refuse(container.source, "'user' without 'machine: {root: true}'")
    defaults["machine"] = {"root": root}
    workdir = posixpath.normpath(workdir) if workdir and "workdir" not in machine else None
    if workdir and not SYSTEM_FOLDER.fullmatch(workdir):
        defaults["machine"]["workdir"], workdir = workdir, None
    return Setting(flags, defaults, workdir, None if machine.get("user") else container.user)


async def check(run_config: Path | None, container: Container | None) -> Setting:
    flags = ["--runs", str(Path(os.environ.get("AGENT_CAGE_RUNS") or "runs").absolute())]
    own = containers.read_yaml(run_config) if run_config else {}
    if run_config:
        flags += ["--config", str(run_config)]
    for warning in container.warnings if container else ():
        tell(warning)
    setting = await stand_in_for(container, own, flags) if container else Setting(flags, {})
    if folder := await asyncio.to_thread(helpers.unpack):
        setting.defaults["mounts"] = [{"source": str(folder), "target": helpers.MOUNT}]
    start = {"op": "start", "protocol": PROTOCOL, "defaults": setting.defaults, "check": True}
    await run_command(["harness", *flags], tell, start)
    return setting


async def prepare(
    config: SandboxEnvironmentConfigType | None, metadata: Mapping[str, Any]
) -> Setting:
    """Builds the image, checks the config and has the gates run, once for all samples alike."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        raise CageError("agent-cage needs Inspect's asyncio backend, not trio") from None
    parts = find_run_config(config), read_container(config, metadata)
    if (key := repr(parts)) not in _prepared:
        _prepared[key] = asyncio.create_task(check(*parts))
    return await asyncio.shield(_prepared[key])


async def prepare_early(config: SandboxEnvironmentConfigType | None) -> None:
    """Before any sample's clock runs, unless the container depends on the sample."""
    path = find_container_file(config)
    if containers.METADATA_PREFIX not in (containers.read_text(path) if path else repr(config)):
        try:
            await prepare(config, {})
        except BaseException:
            forget()  # Inspect calls no task_cleanup now
            raise


def forget() -> None:
    """The files may change before the next eval of this process."""
    _prepared.clear()


def sample_flags(metadata: Mapping[str, Any]) -> list[str]:
    chosen = containers.as_mapping(metadata.get("agent_cage"), "metadata", "'agent_cage'")
    if others := [key for key in chosen if key not in SAMPLE_KEYS]:
        raise CageError(
            f"a sample's metadata 'agent_cage' takes {', '.join(SAMPLE_KEYS)}, not '{others[0]}'"
        )
    return [f"--{key}={value}" for key, value in chosen.items()]
