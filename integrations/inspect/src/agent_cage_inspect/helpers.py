"""Inspect's helper program, which text_editor and bash_session run in the sandbox.

Inspect would probe each sample's system, send it 14 MB, unpack that and start a server. It skips
all that if it finds the program in place. So it is unpacked once, and mounted.
"""

import hashlib
import platform
import posixpath
import shutil
import tarfile
import tempfile
from pathlib import Path

import inspect_ai
from inspect_ai.util._sandbox._cli import SANDBOX_CLI, SANDBOX_TOOLS_DIR, SANDBOX_TOOLS_VERSION

from .images import cache_folder

MOUNT = "/cage/inspect"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}

# It leaves alone a system that needs another build, and a folder that is there already.
PLACE = f"""PATH=/usr/bin:/bin
for library in /lib/libc.musl-*; do [ -e "$library" ] && exit; done
mkdir -p {posixpath.dirname(SANDBOX_TOOLS_DIR)} && mkdir -m 700 {SANDBOX_TOOLS_DIR} &&
ln -s {MOUNT}/_internal {SANDBOX_TOOLS_DIR} &&
cp {MOUNT}/{posixpath.basename(SANDBOX_CLI)} {SANDBOX_CLI}.part &&
mv {SANDBOX_CLI}.part {SANDBOX_CLI}"""


def looks_for_it(words: list[str]) -> bool:
    return posixpath.basename(SANDBOX_TOOLS_DIR) in words


def unpack() -> Path | None:
    """The folder to mount, or None if this Inspect came without the program."""
    name = f"inspect-sandbox-tools-{ARCHITECTURES.get(platform.machine())}-v{SANDBOX_TOOLS_VERSION}"
    archive = Path(inspect_ai.__file__).with_name("binaries") / name
    if not archive.is_file():
        return None
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()[:24]
    folder = cache_folder() / "inspect" / f"helpers-{digest}"
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        with tarfile.open(archive) as opened:
            opened.extraction_filter = getattr(tarfile, "data_filter", None)
            opened.extractall(draft)
        for path in (draft, *draft.rglob("*")):
            if not path.is_symlink():
                path.chmod(0o755)  # the jail may be another user
        draft.rename(folder)
    except OSError:
        shutil.rmtree(draft)
        if not folder.is_dir():  # or else another process was quicker
            raise
    return folder
