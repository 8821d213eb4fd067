"""The launcher's check of its mounts passes a real jail's list, and no wrong one."""

import re
import subprocess

import pytest

from support.jail import Driver, sh, under_filter
from support.product import BUILD

SAFE = "nosuid,nodev"


@pytest.fixture
def mounts(cage):
    listed = cage("exec", "--", "cat", "/proc/self/mounts").stdout
    assert check(listed).returncode == 0
    return listed


def check(mounts, *wrong_rows):
    command = [BUILD / "tests/unit/cage/mount-check", *wrong_rows]
    return subprocess.run(command, input=mounts, text=True, capture_output=True, check=False)


def refused_at(path, done):
    return done.returncode == 97 and path in done.stderr.split()


def test_a_mount_that_loses_any_restriction_is_caught(mounts):
    tried = set()
    for line in mounts.splitlines():
        path = line.split()[1]
        for old, new in [(" ro,", " rw,"), (",nosuid", ""), (",nodev", "")]:
            if old in line:
                tried.add(path)
                assert refused_at(path, check(mounts.replace(line, line.replace(old, new)))), line
    assert {"/", "/usr", "/proc", "/workspace", "/dev/null", "/dev/pts"} <= tried


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/mnt", "tmpfs"),
        ("/tmp/beneath", "tmpfs"),
        ("/home/agent", "tmpfs"),
        ("/workspace", "ext4"),
        ("/tmp", "overlay"),
        ("/dev/pts", "tmpfs"),
    ],
)
def test_only_the_jails_own_scratch_space_may_be_writable(mounts, path, kind):
    assert check(f"{mounts}x {path} {kind} ro,{SAFE} 0 0\n").returncode == 0
    assert refused_at(path, check(f"{mounts}x {path} {kind} rw,{SAFE} 0 0\n"))


@pytest.mark.parametrize("path", ["/", "/proc", "/workspace", "/tmp", "/dev/shm", "/dev/null"])
def test_a_missing_mount_is_caught(mounts, path):
    assert refused_at(path, check(re.sub(rf"(?m)^\S+ {path} .*\n", "", mounts)))


@pytest.mark.parametrize("path", ["/", "/usr", "/usr/local", "/lib64", "/cage", "/cage/bin"])
def test_not_even_a_wrong_layout_makes_a_system_mount_writable(mounts, path):
    assert check(f"{mounts}x /srv tmpfs rw,{SAFE} 0 0\n", "/srv").returncode == 0
    assert refused_at(path, check(f"{mounts}x {path} tmpfs rw,{SAFE} 0 0\n", path))


def test_a_kernel_that_only_pretends_to_mount_fails_the_launch(cage):
    move_mount, unused, pretend = 429, 999, 0x50000
    drive = Driver(cage)
    assert drive(sh("true"), prefix=under_filter(unused, pretend))[0]["status"] == 0
    said = drive.refuses("JAIL_SETUP_FAILED", 97, prefix=under_filter(move_mount, pretend))
    assert "nothing is mounted at /dev/null" in said
