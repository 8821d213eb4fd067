"""Debian systems for a guest to boot: a tree of files, and a disk that is made from it.

Packages are only unpacked. None of their scripts runs, so a root for another processor needs no
emulator on the host, and what little set-up there is happens in the guest.
"""

import os
import shutil
from dataclasses import dataclass, replace

SYSTEM = ["?essential", "mawk", "busybox-static", "kmod", "mount", "iproute2", "procps"]
SYSTEM += ["python3", "python3-pytest", "curl", "netbase", "nfs-kernel-server", "apparmor"]
# Their libraries are what the product runs with, and the rest is what it is cross-compiled with.
LIBRARIES = ["libc6-dev", "libjansson-dev", "libyaml-dev", "nettle-dev", "libpcre2-dev"]
LIBRARIES += ["libcurl4-openssl-dev", "libmicrohttpd-dev", "libgnutls28-dev", "libarchive-dev"]
LIBRARIES += ["musl-dev", "zlib1g-dev"]
MERGE_USR = 'for d in bin sbin lib lib64; do mkdir -p "$1/usr/$d"; ln -s "usr/$d" "$1/$d"; done'
DRIVERS = {"block", "char", "virtio"}


@dataclass(frozen=True)
class Machine:
    suite: str
    architecture: str
    kernel: str
    extras: tuple[str, ...] = ()


def make_links_relative(tree):
    """So that a compiler on the host that follows one stays in the tree."""
    for link in tree.glob("usr/lib/*-linux-*/*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(tree / target.relative_to("/"), link.parent))


def unpacked(install, mirror, machine):
    """The machine's files."""
    packages = [*SYSTEM, *LIBRARIES, f"linux-image-{machine.architecture}", *machine.extras]

    def build(folder):
        archive, tree = folder / "root.tar", folder / "tree"
        install.run(
            *["mmdebstrap", "--quiet", "--variant=extract", f"--setup-hook={MERGE_USR}"],
            f"--architectures={machine.architecture}",
            *[f"--include={package}" for package in packages],
            *[machine.suite, archive, mirror],
        )
        tree.mkdir()
        install.run("tar", "-xf", archive, "-C", tree, "--exclude=./dev/*")
        archive.unlink()
        prepare(install, tree)

    pins = [machine.suite, machine.architecture, mirror, *packages]
    return install.cached("machine-root", pins, build) / "tree"


def prepare(install, tree):
    """Indexes the kernel's modules, less those for hardware that the guest lacks."""
    make_links_relative(tree)
    (modules,) = tree.glob("usr/lib/modules/*")
    unused = [tree / "usr/share" / name for name in ("doc", "locale")]
    for folder in [*modules.glob("kernel/drivers/*"), *modules.glob("kernel/sound"), *unused]:
        if folder.name not in DRIVERS:
            shutil.rmtree(folder)
    install.run("/sbin/depmod", "--basedir", tree, modules.name)


def compile_python(install, mirror, machine, tree):
    """With the same release's Python for x86-64. Under emulation this would take minutes."""
    own = unpacked(install, mirror, replace(machine, architecture="amd64")) / "usr"
    libraries = own / "lib/x86_64-linux-gnu"
    python = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, own / "bin/python3"]
    words = ["-m", "compileall", "-qq", "-s", tree, "-p", "/", *tree.glob("usr/lib/python3*")]
    install.run("env", f"PYTHONHOME={own}", *python, *words)


def disk(install, mirror, machine):
    tree = unpacked(install, mirror, machine)

    def build(folder):
        compile_python(install, mirror, machine, tree)
        as_root = [] if os.geteuid() == 0 else ["fakeroot"]
        options = ["-q", "-t", "ext4", "-O", "^has_journal", "-d", tree]
        install.run(*as_root, "/sbin/mke2fs", *options, folder / "disk.img", "2G")

    return install.cached("machine-disk", [tree.parent.name], build) / "disk.img"
