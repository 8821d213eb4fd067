"""Builds a task's image with `agent-cage image build`, once for each content."""

import asyncio
import fcntl
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from .client import CageError, run_command
from .container import Container, instructions

# Each eval changes these, and `COPY . .` would otherwise never be built only once.
CHANGING = ("logs", "runs", "__pycache__")
LOCK_POLL_SECONDS = 0.2


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-cage"


def find_own(name: str, folder: Path) -> Path | None:
    """An image of agent-cage's, by its folder or its name in the cache."""
    places = (folder / name, cache_folder() / "images" / name)
    return next((place for place in places if (place / "image.json").is_file()), None)


def sources(dockerfile: Path, context: Path) -> list[Path]:
    """What the build may read of its context: all of it, unless each source is a plain path."""
    found = [context / ".dockerignore", context / ".containerignore"]
    for keyword, rest in instructions(dockerfile):
        if keyword == "ONBUILD" or (keyword == "RUN" and "--mount" in rest):
            return [context]
        if keyword in ("COPY", "ADD") and "--from=" not in rest:
            if re.search(r"""[][$*?"'\\]""", rest):
                return [context]
            words = [word for word in rest.split() if not word.startswith("--")]
            found += [context / word.lstrip("/") for word in words[:-1]]
    return found


def describe(path: Path, context: Path) -> Iterator[object]:
    yield os.path.relpath(path, context)
    if path.is_symlink():
        yield os.readlink(path)
    if path.is_file():
        with path.open("rb") as file:
            yield path.stat().st_mode, hashlib.file_digest(file, "sha256").hexdigest()
    elif path.is_dir():
        for inner in sorted(path.iterdir()):
            if inner.is_symlink():
                yield inner.name, os.readlink(inner)
            elif inner.name not in (CHANGING if path == context else CHANGING[-1:]):
                yield from describe(inner, context)


def key_of(dockerfile: Path, context: Path, options: list[str], base: Path | None) -> str:
    try:
        parts: list[object] = [dockerfile.read_bytes(), options]
        parts.append((base / "image.json").read_bytes() if base else None)
        for source in sources(dockerfile, context):
            parts += describe(source, context)
    except OSError as error:
        raise CageError(f"cannot read {error.filename}: {error.strerror}") from None
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


async def build_once(
    dockerfile: Path, context: Path, args: dict[str, str], tell: Callable[[str], None]
) -> Path:
    options = [f"--build-arg={name}={value}" for name, value in sorted(args.items())]
    name = os.environ.get("AGENT_CAGE_BASE")
    base = find_own(name, Path.cwd()) if name else None
    key = await asyncio.to_thread(key_of, dockerfile, context, options, base)
    folder = cache_folder() / "inspect" / key
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(LOCK_POLL_SECONDS)
        if not (folder / "image.json").is_file():
            options += [f"--base={name}"] if name else []
            words = ["image", "build", str(context), str(folder), f"--file={dockerfile}", *options]
            await run_command(words, tell)
    return folder


async def build(container: Container, tell: Callable[[str], None]) -> Path:
    """The folder of the container's image."""
    if container.dockerfile and container.context:
        return await build_once(container.dockerfile, container.context, container.build_args, tell)
    name = container.image or ""
    if own := find_own(name, Path(container.source).parent):
        return own.absolute()
    if not re.fullmatch(r"\w[\w.:/@-]*", name):
        raise CageError(f"{container.source}: '{name}' is neither an image's folder nor its name")
    with tempfile.TemporaryDirectory() as context:
        dockerfile = Path(context, "Dockerfile")
        dockerfile.write_text(f"FROM {name}\n")
        return await build_once(dockerfile, Path(context), {}, tell)


def workdir_of(folder: Path) -> str | None:
    manifest = json.loads((folder / "image.json").read_bytes())
    workdir: str | None = manifest.get("config", {}).get("workdir")
    return workdir
