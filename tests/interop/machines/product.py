"""The product as a guest gets it: installed under /usr/local, with the tests in /checkout."""

import os
import shutil
import subprocess
import tempfile

from support.product import BUILD, ROOT

TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
CROSS_FILE = """
[binaries]
c = {compiler}
ar = '{triplet}-ar'
strip = '{triplet}-strip'
pkgconfig = 'pkg-config'
[properties]
sys_root = '{tree}'
pkg_config_libdir = ['{tree}/usr/lib/{triplet}/pkgconfig', '{tree}/usr/share/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = '{cpu}'
cpu = '{cpu}'
endian = 'little'
"""
CHECKOUT = ["pyproject.toml", "scripts/lib/dev_cache.py", "tests/conftest.py", "tests/support"]
CHECKOUT += ["tests/interop/machines/inside"]


def cross_compile(install, architecture, tree):
    """Builds against the guest's own libraries, and returns the build's folder."""
    triplet, folder = TRIPLETS[architecture], BUILD / tree.parent.name
    install.debian(f"gcc-{triplet.replace('_', '-')}", f"libc6-dev-{architecture}-cross")
    if not (folder / "build.ninja").exists():
        compiler = [f"{triplet}-gcc", f"--sysroot={tree}"]
        compiler = ["ccache", *compiler] if shutil.which("ccache") else compiler
        cpu, settings = triplet.split("-")[0], folder / "cross.ini"
        folder.mkdir(exist_ok=True)
        settings.write_text(
            CROSS_FILE.format(compiler=compiler, triplet=triplet, tree=tree, cpu=cpu)
        )
        install.run("meson", "setup", "--cross-file", settings, "-Ddebug=false", folder, ROOT)
    install.run("ninja", "--quiet", "-C", folder)
    return folder


def archive(install, architecture, tree):
    """A tar archive to unpack in the guest's root."""
    is_ours = TRIPLETS[architecture].startswith(os.uname().machine)
    build = BUILD if is_ours else cross_compile(install, architecture, tree)
    with tempfile.TemporaryDirectory(prefix="cage-machine-") as stage:
        options = ["--quiet", "--no-rebuild", "--strip", "--destdir", stage]
        install.run("meson", "install", "-C", build, *options)
        os.symlink(ROOT, f"{stage}/checkout")
        pack = ["tar", "-c", "--owner=0", "--group=0", "--mode=a+rX", "--exclude=__pycache__"]
        pack += ["--exclude=share/doc", "-C", stage, "usr/local"]
        return subprocess.check_output([*pack, *[f"checkout/{name}" for name in CHECKOUT]])
