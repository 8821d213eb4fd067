"""The README's two commands, in their order, on a Debian that has nothing installed.

It downloads the compiler and every library, builds, and runs the whole suite, so it is slow.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.product import ROOT

CHECKOUT = "srv/agent-cage"
UNSHARE = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}

# A process in a chroot may not make user namespaces, as every jail must: hence pivot_root. The
# shell stays, as the namespace's init, to reap orphans.
ENTER = f"""
set -e
mount --bind "$1" "$1"
cd "$1"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount -t tmpfs tmpfs dev/shm
pivot_root . mnt
cd /{CHECKOUT}
hash -r
umount --lazy /mnt
sh -c "$2"
exit $?
"""


def copy_checkout(target):
    """What a clone would hold if the work in hand were committed."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name, follow_symlinks=False)
    git = ["git", "-C", target, "-c", "user.name=t", "-c", "user.email=t@lab.example"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "A copy"]):
        subprocess.run([*git, *step], env=ENVIRONMENT, check=True)


@pytest.fixture
def root(install, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("installing packages in a new root needs root")
    if not (mirror := install.debian_mirror()):
        pytest.skip("apt knows no Debian mirror; run apt-get update on Debian")
    install.run("tar", "-xf", install.debian_root(*mirror), "-C", tmp_path)

    # It reaches the mirror as this machine does.
    for name in ("etc/hosts", "etc/resolv.conf"):
        shutil.copy(Path("/", name), tmp_path / name)
    settings = subprocess.check_output(["apt-config", "dump", "Acquire"], text=True).splitlines()
    proxies = [line + "\n" for line in settings if "::proxy" in line.lower()]
    (tmp_path / "etc/apt/apt.conf.d/proxies").write_text("".join(proxies))
    # The kernel is shared, so no package may start a service: procps's would set its parameters.
    (tmp_path / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (tmp_path / "usr/sbin/policy-rc.d").chmod(0o755)
    copy_checkout(tmp_path / CHECKOUT)
    return tmp_path


def run_in(root, command):
    """Returns the exit status. The output is the test's own."""
    proxies = {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
    argv = [*UNSHARE, "sh", "-c", ENTER, "init", root, command]
    done = subprocess.run(argv, env=ENVIRONMENT | proxies, stdin=subprocess.DEVNULL, timeout=7200)
    return done.returncode


def test_the_demo_and_then_the_tests_pass_with_nothing_installed(root):
    assert run_in(root, "command -v apt-get") == 0
    for tool in ("cc", "meson", "python3", "git"):
        assert run_in(root, f"command -v {tool}") == 127
    assert run_in(root, "scripts/demo") == 0
    assert run_in(root, "scripts/test") == 0
