"""Archives and roots for tests of images."""

import hashlib
import io
import os
import re
import shutil
import stat
import subprocess
import tarfile
from pathlib import Path

KINDS = {
    "file": tarfile.REGTYPE,
    "folder": tarfile.DIRTYPE,
    "symlink": tarfile.SYMTYPE,
    "hardlink": tarfile.LNKTYPE,
    "char": tarfile.CHRTYPE,
    "block": tarfile.BLKTYPE,
    "fifo": tarfile.FIFOTYPE,
}


def entry(name, kind="file", content="", mode=0o755, **members):
    """`content` is a file's text or a link's target."""
    info = tarfile.TarInfo(name)
    info.type, info.mode = KINDS[kind], mode
    data = content.encode() if kind == "file" else b""
    info.size = len(data)
    if kind.endswith("link"):
        info.linkname = content
    for member, value in members.items():
        setattr(info, member, value)
    return info, data


def archive(*entries, compression=""):
    """A root with usr/ and these entries."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as tar:
        for info, data in (entry("usr", "folder"), *entries):
            tar.addfile(info, io.BytesIO(data))
    return out.getvalue()


def digest_of(root):
    """An image's digest, from its description in docs/reference/images.md alone."""

    def records(folder, path):
        for name in sorted(os.listdir(folder)):
            child, status = folder + b"/" + name, os.lstat(folder + b"/" + name)
            if stat.S_ISLNK(status.st_mode):
                kind, content = b"l", os.readlink(child)
            elif stat.S_ISDIR(status.st_mode):
                kind, content = b"d", b""
            else:
                data = Path(os.fsdecode(child)).read_bytes()
                kind, content = b"f", hashlib.sha256(data).hexdigest().encode()
            yield b"%s %o %s/%s\0%s\0" % (kind, status.st_mode & 0o7777, path, name, content)
            if kind == b"d":
                yield from records(child, path + b"/" + name)

    return hashlib.sha256(b"".join(records(os.fsencode(root), b""))).hexdigest()


def put(root, path, text, mode=0o755):
    """Makes a new file in a root, so that one shared with another root is left alone."""
    target = root / path
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    target.write_text(text)
    target.chmod(mode)


def small_root(root, programs=("sh",)):
    """A root that holds these programs of the host's, and the libraries that they need."""
    for folder in ("bin", "lib", "lib64"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
    for name in programs:
        program = shutil.which(name, path="/usr/bin:/bin")
        shutil.copy(program, root / "usr/bin" / name)
        needs = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
        for library in re.findall(r"/\S+", needs):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    put(root, "usr/lib/os-release", 'PRETTY_NAME="Small Linux 1"\n', 0o644)
    return root


def stand_in_for_mmdebstrap(cage, script):
    """The environment in which `image build` gets its archive from this script."""
    cage.write("bin/mmdebstrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return {"PATH": f"{cage.dir}/bin:/usr/bin:/bin"}
