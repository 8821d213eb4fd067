"""Reads what a task asks of Docker: a Dockerfile, or a compose file of one service."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from .client import CageError

METADATA_PREFIX = "SAMPLE_METADATA_"

HONOURED = {"image", "build", "working_dir", "environment", "user", "mem_limit", "pids_limit"}
CHECKED = {"command", "entrypoint", "network_mode", "deploy", "cpus"}
# These say how Docker is to keep or stop a container, and change nothing that a command sees.
MOOT = {"init", "tty", "stdin_open", "stop_grace_period", "restart", "pull_policy", "expose"}
IN_PATH = r"((/usr)?/bin/)?"
IDLE = re.compile(rf"{IN_PATH}((tail -[fF] /dev/null|sleep (inf|infinity))|(ba)?sh)")
VARIABLE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)(?:(:?-)([^}$]*))?\}|(\{))")
SIZE = re.compile(r"(\d+(?:\.\d+)?) *([kmg]?)i?b?", re.IGNORECASE)
STAGE = re.compile(r"(?:--\S+\s+)*(\S+)(?:\s+as\s+(\S+))?")


class ComposeLoader(yaml.SafeLoader):  # type: ignore[misc]
    """Keeps a scalar as written. PyYAML's own rules would make the user 33:33 the number 2013."""

    def as_written(self, node: yaml.ScalarNode) -> str:
        text = str(node.value)
        return text.lower() if text.lower() in ("true", "false") else text


for kind in ("bool", "int", "float", "timestamp", "value"):
    ComposeLoader.add_constructor(f"tag:yaml.org,2002:{kind}", ComposeLoader.as_written)


@dataclass
class Container:
    source: str
    image: str | None = None
    context: Path | None = None
    dockerfile: Path | None = None
    build_args: dict[str, str] = field(default_factory=dict)
    workdir: str | None = None
    user: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    limits: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def refuse(source: object, what: str) -> CageError:
    return CageError(f"{source}: agent-cage cannot honour {what}")


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    except OSError as error:
        raise CageError(f"cannot read {path}: {error.strerror}") from None


def read_yaml(path: Path, loader: type[yaml.SafeLoader] = yaml.SafeLoader) -> dict[str, Any]:
    try:
        return as_mapping(yaml.load(read_text(path), loader), path, "the file")
    except yaml.YAMLError as error:
        raise CageError(f"{path} is not YAML: {' '.join(str(error).split())}") from None


def as_mapping(value: Any, source: object, name: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise CageError(f"{source}: {name} must be a mapping")
    return {str(key): item for key, item in (value or {}).items()}


def instructions(dockerfile: Path) -> list[tuple[str, str]]:
    """Each line that may be an instruction, as (KEYWORD, the rest)."""
    lines = [line for line in read_text(dockerfile).splitlines() if line.strip()[:1] not in "#"]
    joined = re.sub(r"\\[ \t]*\n", " ", "\n".join(lines))
    pairs = ((*line.split(None, 1), "") for line in joined.splitlines() if line.strip())
    return [(pair[0].upper(), pair[1].strip()) for pair in pairs]


def is_idle(command: Any) -> bool:
    """Whether it only keeps a container alive."""
    text = " ".join(map(str, command)) if isinstance(command, list) else str(command)
    text = " ".join(re.sub(r"""[\[\],"']""", " ", text).split())
    return not text or bool(IDLE.fullmatch(re.sub(rf"^{IN_PATH}(ba)?sh -c ", "", text)))


def check_programs(dockerfile: Path, keywords: set[str]) -> None:
    """A jail starts no program of its own accord, so a server would be missing."""
    stages: dict[str | None, dict[str, str]] = {}
    last: dict[str, str] = {}
    for keyword, rest in instructions(dockerfile):
        if keyword == "FROM" and (stage := STAGE.fullmatch(rest.lower())):
            last = stages[stage[2]] = dict(stages.get(stage[1], {}))
        else:
            last[keyword] = rest
    for keyword in sorted(keywords):
        if not is_idle(last.get(keyword, "")):
            raise refuse(dockerfile, f"{keyword} {last[keyword]}; start it in the sample's setup")


def from_dockerfile(path: Path) -> Container:
    check_programs(path, {"ENTRYPOINT"})  # Inspect replaces its CMD
    return Container(str(path), context=path.parent, dockerfile=path)


def interpolate(value: Any, metadata: Mapping[str, Any], source: str) -> Any:
    """As compose does, but from the sample alone: the host's environment never enters a jail."""
    known = {
        METADATA_PREFIX + key.replace(" ", "_").upper(): str(item) for key, item in metadata.items()
    }

    def fill(match: re.Match[str]) -> str:
        name, operator = match[1] or match[2], match[3]
        if match[0] == "$$":
            return "$"
        if name in known and (known[name] or operator != ":-"):
            return known[name]
        if operator:
            return match[4]
        raise refuse(source, f"{match.string!r}: only ${{{METADATA_PREFIX}KEY}} has a value here")

    def walk(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: walk(member) for key, member in item.items()}
        if isinstance(item, list):
            return [walk(member) for member in item]
        return VARIABLE.sub(fill, item) if isinstance(item, str) else item

    return walk(value)


def read_settings(value: Any, source: str, name: str) -> dict[str, str]:
    if isinstance(value, list):
        parts = (str(item).partition("=") for item in value)
        value = {key: text if equals else None for key, equals, text in parts}
    settings = as_mapping(value, source, f"'{name}'")
    for key, text in settings.items():
        if text is None:
            raise refuse(source, f"'{name}: {key}', which takes its value from the host")
    return {key: str(text) for key, text in settings.items()}


def read_size(value: Any, source: str) -> int:
    if not (match := SIZE.fullmatch(str(value).strip())):
        raise CageError(f"{source}: '{value}' is not a size, such as 512m")
    return int(float(match[1]) * (1 << 10 * " kmg".index(match[2].lower() or " ")))


def only(mapping: Any, allowed: set[str], source: str, prefix: str) -> dict[str, Any]:
    members = as_mapping(mapping, source, f"'{prefix.rstrip('.') or 'the service'}'")
    others = [key for key in members if key not in allowed and not key.startswith("x-")]
    if others:
        raise refuse(source, ", ".join(f"'{prefix}{key}'" for key in others))
    return members


def read_build(container: Container, service: dict[str, Any], folder: Path) -> None:
    given = service["build"]
    build = {"context": given} if isinstance(given, str) else given
    build = only(build, {"context", "dockerfile", "args"}, container.source, "build.")
    container.context = folder / str(build.get("context", "."))
    container.dockerfile = container.context / str(build.get("dockerfile", "Dockerfile"))
    container.build_args = read_settings(build.get("args"), container.source, "build.args")
    replaced = {"CMD"} if "command" in service else set()
    if "entrypoint" not in service:
        check_programs(container.dockerfile, {"ENTRYPOINT", "CMD"} - replaced)


def read_limits(container: Container, service: dict[str, Any]) -> None:
    source = container.source
    deploy = only(service.get("deploy"), {"resources"}, source, "deploy.")
    resources = only(deploy.get("resources"), {"limits"}, source, "deploy.resources.")
    limits = only(resources.get("limits"), {"memory", "cpus"}, source, "deploy.resources.limits.")
    if memory := read_size(limits.get("memory", service.get("mem_limit")) or 0, source):
        container.limits["memory"] = memory
    if (processes := str(service.get("pids_limit", "-1"))) not in ("-1", "0"):
        if not processes.isdecimal():
            raise CageError(f"{source}: 'pids_limit' must be a number")
        container.limits["processes"] = int(processes)
    if "cpus" in limits or "cpus" in service:
        container.warnings.append(f"{source}: 'cpus' has no effect; a jail's CPU is not limited")


def from_compose(compose: dict[str, Any], folder: Path, source: str) -> Container:
    compose = only(compose, {"services", "version", "name"}, source, "")
    services = as_mapping(compose.get("services"), source, "'services'")
    if len(services) != 1:
        names = ", ".join(services) or "none"
        raise refuse(source, f"'services' with other than one service ({names})")
    service = only(next(iter(services.values())), HONOURED | CHECKED | MOOT, source, "")
    service = {key: value for key, value in service.items() if value is not None}
    container = Container(
        source, env=read_settings(service.get("environment"), source, "environment")
    )
    for key in ("command", "entrypoint"):
        if not is_idle(command := service.get(key, "")):
            shown = shlex.join(map(str, command)) if isinstance(command, list) else command
            raise refuse(source, f"'{key}: {shown}'; start it in the sample's setup")
    if service.get("network_mode", "none") != "none":
        raise refuse(source, f"'network_mode: {service['network_mode']}'; a jail has no network")
    if "network_mode" not in service:
        container.warnings.append(f"{source}: Docker would give it a network, and a jail has none")
    if "build" in service:
        read_build(container, service, folder)
    elif "image" in service:
        container.image = str(service["image"])
    else:
        raise CageError(f"{source}: the service needs an 'image' or a 'build'")
    container.workdir = str(service["working_dir"]) if "working_dir" in service else None
    container.user = str(service["user"]) if "user" in service else None
    read_limits(container, service)
    return container
