"""The README's commands, in their order, on Debians that have nothing installed.

Each downloads the compiler and every library, and builds, so this is slow.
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


def make_root(install, archive, root):
    root.mkdir()
    install.run("tar", "-xf", archive, "-C", root)

    # It reaches the mirror as this machine does.
    for name in ("etc/hosts", "etc/resolv.conf"):
        shutil.copy(Path("/", name), root / name)
    (root / "etc/apt/apt.conf.d/mirror").write_text("\n".join(install.apt_settings()))
    # The kernel is shared, so no package may start a service: procps's would set its parameters.
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    copy_checkout(root / CHECKOUT)
    return root


@pytest.fixture
def new_root(install, tmp_path, suite):
    if os.geteuid() != 0:
        pytest.skip("installing packages in a new root needs root")
    if not (mirror := install.debian_mirror()):
        pytest.skip("apt knows no Debian mirror; run apt-get update on Debian")
    archive = install.debian_root(mirror[0], suite)
    return lambda name: make_root(install, archive, tmp_path / name)


@pytest.fixture
def root(new_root):
    return new_root("root")


def run_in(root, command):
    """Returns the exit status. The output is the test's own."""
    proxies = {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
    argv = [*UNSHARE, "sh", "-c", ENTER, "init", root, command]
    done = subprocess.run(argv, env=ENVIRONMENT | proxies, stdin=subprocess.DEVNULL, timeout=7200)
    return done.returncode


each_release = pytest.mark.parametrize("suite", ["bookworm", "trixie"])


@each_release
def test_the_demo_and_then_the_tests_pass_with_nothing_installed(root):
    assert run_in(root, "command -v apt-get") == 0
    for tool in ("cc", "meson", "python3", "git"):
        assert run_in(root, f"command -v {tool}") == 127
    assert run_in(root, "scripts/demo") == 0
    assert run_in(root, "scripts/test") == 0


# The second root has no compiler and no library but those that the package asks for.
USE_THE_PACKAGE = """
set -e
apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends /srv/*.deb
useradd --create-home user
runuser user -c 'cd && agent-cage gates && agent-cage run ops-desk --script hostile'
runuser user -c 'cd && agent-cage anchor && agent-cage verify --anchors evidence/ANCHORS.jsonl'
apt-get -qq purge agent-cage
test ! -e /usr/share/agent-cage
"""


@each_release
def test_the_package_installs_and_passes_the_gates_for_an_ordinary_user(new_root):
    builder, user = new_root("builder"), new_root("user")
    assert run_in(builder, "scripts/package /srv") == 0
    (package,) = builder.glob("srv/*.deb")
    shutil.copy(package, user / "srv")
    assert run_in(user, USE_THE_PACKAGE) == 0


@pytest.mark.parametrize("suite", ["sid"])
def test_it_builds_with_no_warning_and_a_jail_starts(root):
    assert run_in(root, "scripts/setup && scripts/build -Dwerror=true") == 0
    assert run_in(root, "build/agent-cage run ops-desk --script hostile") == 0
