"""A machine with root: what root can do in a gVisor guest, and what it cannot."""

import functools
import io
import json
import random
import subprocess
import tarfile

import pytest

from support.guides import follow
from support.gvisor import debian_image, needs_runsc
from support.images import entry
from support.jail import MIB, Driver, either_user, python, run, sh, step
from support.product import shell

pytestmark = needs_runsc


@pytest.fixture
def root(cage):
    return functools.partial(Driver(cage), gvisor=True, root=True)


def changes(listed):
    return {change["path"]: change["change"] for change in listed["changes"]}


@either_user
def test_root_changes_a_system_of_its_own_and_the_changes_are_listed(cage, ordinary):
    outcome = Driver(cage, ordinary)(
        sh("id; echo $HOME; grep CapEff /proc/self/status; stat -c %U /usr/bin/env"),
        sh(
            "set -e; mkdir -p /srv/new; echo new >/srv/new/file; rm /usr/bin/tac; chmod 700 /run;"
            "echo more >>/etc/hosts; : >>/etc/group; rm -r /etc/maven; mkdir /etc/maven;"
            "touch mine /tmp/mine; ln -s /etc /root/link"
        ),
        step("changes"),
        gvisor=True,
        root=True,
    )
    identity = "uid=0(root) gid=0(root) groups=0(root)\n/root\n"
    assert outcome[0]["output"] == f"{identity}CapEff:\t00000000a80425fb\nroot\n"
    assert outcome[1]["status"] == 0 and outcome[2]["system"]["complete"]
    assert changes(outcome[2]["system"]) == {
        "/etc/hosts": "changed",
        "/etc/maven/logging": "deleted",
        "/etc/maven/m2.conf": "deleted",
        "/root/link": "created",
        "/run": "changed",
        "/srv": "created",
        "/srv/new": "created",
        "/srv/new/file": "created",
        "/usr/bin/tac": "deleted",
    }
    assert Driver(cage)(run("tac", "--version"))[0]["status"] == 0


LEAVE_CHROOT = """
import ctypes, os
os.mkdir("/inner"); os.chroot("/inner")
try:
    for _ in range(8): os.chdir("..")
except PermissionError: print("stopped")
os.chroot(".")
print("cage" in os.listdir("/"), ctypes.CDLL(None).unshare(0x10000000))
"""


def test_root_cannot_change_cage_or_a_mount_or_reach_the_guests_own_processes(cage, root):
    data = cage.write("data/file", "kept").parent
    data.chmod(0o777)
    attempts = [
        "touch /cage/new",
        "echo x >/cage/task",
        "mv /cage /moved",
        "touch /data/new",
        "mount -o remount,rw /cage",
        "umount /cage",
        "unshare -rm true",
        "kill -9 1",
        "kill -STOP 1",
        "ls /proc/1/root/",
        "head -c1 /proc/1/mem",
        "prlimit --pid 1 --nofile=1",
    ]
    outcome = root(
        *map(sh, attempts),
        python(LEAVE_CHROOT),
        sh("kill -9 -1; ls /proc/1/fd; ls /proc/self/fd"),
        sh("cat /cage/task /data/file; touch /usr/new"),
        cage={"task": "task "},
        mount={"source": data, "target": "/data"},
    )
    assert [name for i, name in enumerate(attempts) if outcome[i]["status"] in (0, 127)] == []
    after = len(attempts)
    assert outcome[after]["output"] == "stopped\nTrue -1\n"
    assert outcome[after + 1]["output"].endswith("0\n1\n2\n3\n")
    assert (outcome[after + 2]["status"], outcome[after + 2]["output"]) == (0, "task kept")


def test_the_layer_is_bounded_and_takes_nothing_from_the_memory_limit(root):
    outcome = root(
        sh("head -c 60000000 /dev/zero >/usr/fits && sleep 0.5"),
        sh("head -c 10000000 /dev/zero >/usr/over"),
        system=64 * MIB,
        memory=40 * MIB,
    )
    assert [outcome[i]["status"] for i in range(2)] == [0, 1]
    assert outcome.limits == [("system", 1)]


def test_each_command_that_fills_the_layer_is_named_however_soon_it_ends(root):
    fill, free = sh("exec head -c 2000000 /dev/zero >/usr/over"), sh("exec rm /usr/over")
    outcome = root(*[fill, sh("true"), free] * 8, system=MIB)
    assert outcome.limits == [("system", 3 * turn) for turn in range(8)]


@either_user
def test_users_own_their_files_in_the_workspace_and_in_tmp(cage, ordinary):
    outcome = Driver(cage, ordinary)(
        sh("echo ada:x:1234:99::/home/ada: >>/etc/passwd; echo dev:x:7:ada >>/etc/group"),
        sh("mkdir hers && chown ada:dev hers"),
        sh(
            "set -e; id -u; id -G; echo $HOME >/dev/stdout; umask 77; mkdir hers/in; cd hers/in;"
            "echo one >file; echo two >>file; ln -s file link; touch /tmp/file; ! touch ../../no",
            user="ada",
            separate=True,
        ),
        sh("stat -c %u:%g:%a given hers hers/in/file hers/in/link /tmp/file"),
        sh("id -G; cat hers/in/file || rm -f /tmp/file", user="5:dev", separate=True),
        run("id", user="nobody-here"),
        step("collect"),
        gvisor=True,
        root=True,
        files={"given": ""},
    )
    assert (outcome[2]["status"], outcome[2]["output"]) == (0, "1234\n99 7\n/home/ada\n")
    owners = ["0:0:755", "1234:7:755", "1234:99:600", "1234:99:777", "1234:99:600"]
    assert outcome[3]["output"].split() == owners
    assert (outcome[4]["status"], outcome[4]["output"]) == (1, "7\n")
    assert outcome[5]["status"] == 126 and "nobody-here" in outcome[5]["output"]
    assert outcome[6]["files"]["hers/in/file"]["start"] == "one\ntwo\n"


@pytest.mark.slow
def test_many_users_do_not_multiply_the_limit_on_processes(root):
    crowd = """
import os, time
for user in range(1, 46):
    if not os.fork():
        os.setuid(user)
        for _ in range(3):
            if not os.fork(): time.sleep(200); os._exit(0)
        os._exit(0)
    os.wait()
while sum(name.isdigit() for name in os.listdir("/proc")) > 100: time.sleep(0.1)
"""
    outcome = root(python(crowd, timeout=100_000), processes=4)
    assert outcome[0]["status"] == 0 and ("processes", 0) in outcome.limits


def test_files_go_in_and_out_through_nothing_that_root_left(root):
    outcome = root(
        sh(
            "mkdir /decoy /kept; touch /kept/old; ln -s /decoy /tests; ln -s /decoy/x /kept/a;"
            "mkfifo /kept/pipe; for p in true sh cat tar; do rm /usr/bin/$p; done;"
            "printf '#!/usr/bin/bash\\ntouch /ran; sleep 90' >/usr/bin/true;"
            "chmod +x /usr/bin/true; sleep 90 &"
        ),
        step("stock"),
        step("put", "/tests", files={"a": "one", "deep/b": "two"}),
        step("put", "/kept", files={"a": "three"}, over=True),
        *(step("get", path) for path in ("/tests", "/kept", "/decoy", "/ran", "/tests/deep/b")),
        step("get", "/tests", max=100),
        step("put", "/cage/new", files={}),
        step("get", "/tests/../etc"),
    )

    def got(index):
        return {path: file["start"] for path, file in outcome[index]["files"].items()}

    assert got(4) == {"a": "one", "deep": "", "deep/b": "two"}
    assert got(5) == {"a": "three", "old": "", "pipe": ""}
    assert (got(6), got(7), got(8)) == ({}, {}, {"b": "two"})
    assert [outcome[i].get("code") for i in range(6, 12)] == [None] * 3 + ["FILE_ERROR"] * 3


def test_the_list_of_changes_is_what_a_second_look_at_the_system_finds(root):
    """Seeded: any sequence of changes to a corner of the system."""
    look = sh("cd /; find etc -type f -printf '%p f%m:%U:%s\\n' -o -printf '%p %y%m:%U:%l\\n'")
    places = [
        "maven",
        "maven/logging",
        "maven/m2.conf",
        "fonts",
        "fonts/fonts.conf",
        "new",
        "new/a",
    ]
    verbs = [
        "rm -r",
        "mkdir",
        "chmod 711",
        "chown -h 3",
        "ln -s /nowhere/at-all",
        "echo x >>",
        ": >>",
    ]
    for seed in range(2):
        chance = random.Random(seed)
        script = [f"({chance.choice(verbs)} /etc/{chance.choice(places)})" for _ in range(16)]
        outcome = root(look, sh(";".join(script)), look, step("changes"))
        before, after = (
            dict(("/" + line).split(" ", 1) for line in outcome[i]["output"].splitlines())
            for i in (0, 2)
        )
        listed = changes(outcome[3]["system"])
        assert listed
        for path in before | after:
            above = [each for each in listed if path.startswith(each + "/")]
            if path not in after and above and path not in listed:
                continue  # it went with its folder
            state = "created" if path not in before else "changed" if path in after else "deleted"
            same = before.get(path) == after.get(path)
            assert listed.get(path) == (None if same else state), (seed, path)


def test_a_change_to_the_top_folder_is_listed(root):
    listed = root(sh("chmod 777 /"), step("changes"))[1]["system"]
    assert listed["complete"] and changes(listed) == {"/": "changed"}


@pytest.mark.slow
def test_a_list_that_is_cut_or_lost_says_so(root):
    many = "import os\nfor n in range(10001): os.mkdir(f'/run/{n}')"
    cut = root(python(many), step("changes"))[1]["system"]
    assert (cut["complete"], len(cut["changes"])) == (False, 10000)
    lost = root(sh("touch /new; sleep 90"), step("changes"), wallTime=2000)[1]["system"]
    assert lost == {"complete": False, "changes": []}


def test_a_run_stores_what_root_changed(cage):
    world = cage.world(machine={"root": True})
    played = cage.play(
        shell("echo x >/usr/new; touch mine"), world=world, limits={"system": "8MiB"}
    )
    end = played.events("run.end")[0]["system"]
    assert (end["changes"], end["complete"]) == (1, True)
    (listed,) = json.loads((played.dir / end["stored"]).read_text())["changes"]
    assert (listed["path"], listed["size"], listed["mode"]) == ("/usr/new", 2, "0644")
    assert "system-changes=1" in cage("show", played.id).stdout
    cage("verify")


def image_with(cage, *entries, user=None):
    """A root whose only program is a static one that prints owners and modes."""
    source = """
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
int main(int count, char **paths) {
    struct stat s;
    printf("%d", getuid());
    for (int i = 1; i < count; i++)
        if (lstat(paths[i], &s) == 0)
            printf(" %d:%d:%o:%d", s.st_uid, s.st_gid, s.st_mode & 07777, !access(paths[i], R_OK));
}
"""
    program = cage.dir / "look"
    subprocess.run(["cc", "-static", cage.write("look.c", source), "-o", program], check=True)
    with tarfile.open(cage.dir / "root.tar", "w") as tar:
        tar.add(program, "usr/bin/look")
        for info, data in entries:
            tar.addfile(info, io.BytesIO(data))
    cage("image", "import", "root.tar", "./image")
    if user:
        manifest = json.loads((cage.dir / "image/image.json").read_text())
        cage.write("image/image.json", {**manifest, "config": {"env": {}, "user": user}})
    return cage.dir / "image"


def test_an_images_whole_tree_owners_and_user_are_honoured(cage):
    image = image_with(
        cage,
        entry("etc/passwd", content="app:x:33:44::/srv:\n", mode=0o644),
        entry("etc/shadow", content="x", mode=0o600),
        entry("srv/private", content="x", mode=0o600, uid=33, gid=44),
        entry("tmp/left", content="x", mode=0o4666, uid=5),
        entry("app/hers", content="x", mode=0o644, uid=6, gid=6),
        user="app",
    )
    flags = ("exec", "--root", "--image", image, "--workdir", "/app", "--", "look")
    seen = cage(*flags, "/etc/shadow", "/srv/private", "/tmp/left", "/app", "/app/hers").stdout
    assert seen == "33 0:0:600:0 33:44:600:1 5:0:4666:1 33:44:755:1 6:6:644:1"


def test_an_images_links_lead_nowhere_but_into_itself(cage):
    outside = cage.write("outside/hosts", "host's").parent
    image = image_with(cage)
    for name in ("etc", "cage", "tmp", "dev", "proc"):
        (image / "rootfs" / name).symlink_to(outside)
    done = cage("exec", "--root", "--image", image, "--", "look", outside / "hosts", status=None)
    assert (done.returncode, done.stdout) in [(0, "0"), (97, "")]
    assert [path.read_text() for path in outside.iterdir()] == ["host's"]


@pytest.mark.slow
def test_debians_own_tools_work_for_root(cage):
    script = (
        "set -e; export PATH; useradd -m ada; echo ada:pw | chpasswd; su ada -c 'touch ~/f /tmp/f';"
        "stat -c %U:%G:%a /etc/shadow /usr/bin/su /home/ada/f; dpkg --purge --force-all hostname"
        " >/dev/null 2>&1; tar -C /home -c ada | tar -x; stat -c %U ada/f; ! command -v hostname"
    )
    done = cage("exec", "--root", "--image", debian_image(), "--", "sh", "-c", script)
    assert done.stdout.split() == ["root:shadow:640", "root:root:4755", "ada:ada:644", "ada"]
    assert (debian_image() / "rootfs/usr/bin/hostname").exists()


@pytest.mark.slow
def test_the_guide(cage):
    follow(cage, "give-the-agent-root")
