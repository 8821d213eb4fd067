"""For tests behind the boundary gvisor: whether it is here, and a small Debian to be root in.

pytestmark = needs_runsc
def test_...(cage):
    cage("exec", "--root", "--image", debian_image(), "--", "useradd", "ada")
"""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.product import BINARY, ROOT

OLDEST_RUNSC = 20240729
IN_GUEST = 'test -z "$(uname -v | grep -v 2016)" && echo guest'
# Raise it when `image import` stores more of an archive.
IMAGE_EDITION = "1"

_spec = importlib.util.spec_from_file_location("dev_cache", ROOT / "scripts/lib/dev_cache.py")
dev_cache = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(dev_cache)


def _has_runsc():
    path = shutil.which("runsc", path="/usr/local/bin:/usr/bin")
    said = subprocess.run([path, "--version"], capture_output=True, text=True) if path else None
    date = said and re.search(r"\d{8}", said.stdout)
    return bool(date) and int(date[0]) >= OLDEST_RUNSC


# In CI nothing is skipped: without runsc the tests fail there, with the product's own remedy.
needs_runsc = pytest.mark.skipif(
    not os.environ.get("CI") and not _has_runsc(),
    reason=f"runsc {OLDEST_RUNSC} or later is not installed",
)


@functools.cache
def debian_archive() -> Path:
    """A tar file of a Debian with only apt and the required packages. Made once, in a minute."""
    mirror = dev_cache.debian_mirror()
    if not mirror or not shutil.which("mmdebstrap"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs mmdebstrap and a mirror")
    return dev_cache.debian_root(*mirror)


@functools.cache
def debian_image() -> Path:
    """That archive as an image, which all tests share. Only the tests' own user can reach it."""
    archive = debian_archive()

    def build(folder):
        dev_cache.run(BINARY, "image", "import", archive, folder / "image")

    return dev_cache.cached("debian-image", [str(archive), IMAGE_EDITION], build) / "image"


def readers_debian():
    """For a guide's `replace`: that archive, in place of the minute that its reader waits."""
    made = "mmdebstrap --quiet --variant=minbase bookworm debian.tar"
    return {made: f"ln -s {debian_archive()} debian.tar"}
