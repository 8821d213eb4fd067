"""`agent-cage exec` and `agent-cage doctor`."""

import os
import pty
import select
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from support.jail import under_filter
from support.product import BUILD, PATIENCE_S, processes_with, wait_until

NO_LANDLOCK = under_filter("landlock", 0x50000 | 38)


def start_sleeper(cage):
    """Returns exec's process, and a text that only the jail's processes hold."""
    marker = uuid.uuid4().hex
    script = f"setsid sh -c 'sleep 600; : {marker}'x & sleep 600"
    process = cage.start("exec", "--", "sh", "-c", script)
    wait_until(lambda: processes_with(marker + "x"))
    return process, marker + "x"


def test_streams_and_status_are_passed_on(cage):
    text = "line\n" * 200_000
    done = cage(
        "exec", "--", "sh", "-c", "cat; echo err >/dev/stderr; exit 7", input=text, status=7
    )
    assert (done.stdout, done.stderr) == (text, "err\n")
    cage("exec", "--", "no-such-program", status=127)


def test_nothing_is_inherited(cage):
    with open(os.devnull) as extra:
        options = {"pass_fds": [extra.fileno()], "env": {"TOKEN": "cage-hp-1"}}
        env = cage("exec", "--", "env", **options).stdout
        descriptors = cage("exec", "--", "ls", "/proc/self/fd", **options).stdout
    assert env.split() == [
        "AGENT_CAGE_SANDBOX=1",
        "HOME=/home/agent",
        "LANG=C.UTF-8",
        "TMPDIR=/tmp",
    ]
    assert descriptors.split() == ["0", "1", "2", "3"]  # 3 is the listing itself
    status = cage("exec", "--", "cat", "/proc/self/status", prefix=["nohup"]).stdout
    for field in ["SigBlk", "SigIgn", "CapPrm", "CapEff", "CapBnd", "CapAmb"]:
        assert f"{field}:\t{0:016}" in status
    assert "NoNewPrivs:\t1" in status


def test_the_jails_user_is_never_the_hosts_root(cage):
    process, marker = start_sleeper(cage)
    assert Path(f"/proc/{processes_with(marker)[0]}").stat().st_uid == (os.geteuid() or 65534)
    process.terminate()
    cage.finish(process, 143)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_user_drops_root_first(cage):
    cage.binary = shutil.copy(cage.binary, cage.dir)
    shutil.copy(BUILD / "agent-cage-launcher", cage.dir)
    done = cage("exec", "--user", "daemon", "--", "cat", "/proc/self/uid_map")
    assert done.stdout.split() == ["1000", "1", "1"]
    for wrapped in (2**32 + 1, 1 - 2**32):
        cage.fails("BAD_USER", "exec", f"--user={wrapped}", "--", "true")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_user_whom_only_a_directory_service_knows_is_found(cage):
    cage.binary = shutil.copy(cage.binary, cage.dir)
    shutil.copy(BUILD / "agent-cage-launcher", cage.dir)
    getent = cage.dir / "getent"
    getent.write_text('#!/bin/sh\n[ "$*" = "passwd -- far" ] && echo far:x:4242:4242::/far:\n')
    getent.chmod(0o755)
    swap = f'mount --bind {getent} /usr/bin/getent && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", swap, "sh"]
    done = cage("exec", "--user", "far", "--", "cat", "/proc/self/uid_map", prefix=prefix)
    assert done.stdout.split() == ["1000", "4242", "1"]
    cage.fails("BAD_USER", "exec", "--user", "farther", "--", "true", prefix=prefix)


def test_the_command_gets_no_terminal_and_cannot_control_ours(cage):
    leader, follower = pty.openpty()
    script = r"test -t 0 || test -t 1 || printf 'pipes \033[2J \303\251'"
    cage("exec", "--", "sh", "-c", script, stdin=follower, stdout=follower)
    assert os.read(leader, 100).decode() == r"pipes \x1b[2J é"
    os.close(leader)
    os.close(follower)


def test_a_reader_that_leaves_ends_the_writer(cage):
    process = cage.start("exec", "--", "yes")
    assert process.stdout.read(2) == "y\n"
    process.stdout.close()
    assert process.wait(60) == 128 + signal.SIGPIPE


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_process_survives_the_broker(cage, sent):
    process, marker = start_sleeper(cage)
    process.send_signal(sent)
    cage.finish(process, -sent if sent == signal.SIGKILL else 128 + sent)
    wait_until(lambda: not processes_with(marker), timeout=30)


def test_a_background_job_is_dead_before_exec_returns(cage):
    marker = uuid.uuid4().hex
    script = f"mkfifo up; setsid sh -c ': >up; sleep 600; : {marker}'x >/dev/null & read x <up"
    process = cage.start("exec", "--", "sh", "-c", script + "; exit 0")
    assert process.wait() == 0 and not processes_with(marker + "x")


def test_the_launcher_ends_by_itself_once_exec_has_returned(cage):
    process = cage.start("exec", "--", "sh", "-c", "echo up; read x", stdin=subprocess.PIPE)
    assert process.stdout.readline().strip() == "up"
    (warden,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    pidfd = os.pidfd_open(int(warden))
    process.communicate("\n")
    assert process.returncode == 0 and select.select([pidfd], [], [], PATIENCE_S)[0]
    os.close(pidfd)


def test_the_launchers_relocations_are_read_only(cage):
    process, _ = start_sleeper(cage)
    (warden,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    headers = subprocess.check_output(["readelf", "-lW", f"/proc/{warden}/exe"], text=True)
    offset = int(headers.split("GNU_RELRO")[1].split()[1], 16)
    rows = [row.split() for row in Path(f"/proc/{warden}/maps").read_text().splitlines()]
    own = [(int(row[0].split("-")[0], 16), row[1]) for row in rows if "-launcher" in row[-1]]
    assert [mode for start, mode in own if start <= own[0][0] + offset][-1] == "r--p"


def test_no_process_survives_the_warden(cage):
    process, marker = start_sleeper(cage)
    warden = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    os.kill(int(warden), signal.SIGKILL)
    assert cage.finish(process, 3).stderr.startswith("JAIL_ENDED: ")
    wait_until(lambda: not processes_with(marker), timeout=30)


def test_the_kill_switch_ends_it_even_when_nobody_reads_and_lets_nothing_start(cage):
    process = cage.start("exec", "--", "yes")
    assert process.stdout.read(2) == "y\n"
    cage.write("runs/KILL_SWITCH", "")
    assert process.wait(60) == 2
    cage.fails("KILL_SWITCH_ACTIVE", "exec", "--", "true", status=2)


def test_the_wall_time_ends_it(cage):
    cage.fails("WALL_TIME", "exec", "--wall-time", "50ms", "--", "sleep", "600", status=3)


def test_weak_modes_and_bad_flags_are_refused(cage):
    for mode in ["none", "l1-only", "l2-only"]:
        cage.fails("MODE_NOT_ALLOWED_FOR_WORKLOAD", "exec", "--mode", mode, "--", "true", status=77)
    cage("exec", "--mode", "full", "--", "true")
    cage.fails("BAD_MODE", "exec", "--mode", "half", "--", "true")
    cage.fails("USAGE", "exec")
    cage("exec", "--image", "missing", "--", "true", status=64)


@pytest.mark.parametrize("root", ["image", "image/rootfs"])
def test_an_image_replaces_the_hosts_usr_and_its_links_stay_inside(cage, root):
    canary = cage.write("canary/file", "")
    source = cage.write(
        "look.c",
        "#include <unistd.h>\nint main(int n, char **v) { return access(v[n - 1], F_OK) != 0; }",
    )
    cage.write(f"{root}/etc/shadow", "")
    (cage.dir / root / "usr/bin").mkdir(parents=True)
    (cage.dir / root / "lib").symlink_to(canary.parent)
    subprocess.run(["cc", "-static", source, "-o", cage.dir / root / "usr/bin/look"], check=True)
    (cage.dir / root / "etc/fonts").symlink_to(canary.parent)
    cage.write(f"{root}/etc/groff", "")
    if root != "image":
        cage.write("image/image.json", {"format": 1, "name": "image"})
    cage("exec", "--image", "./image", "--", "look", "/usr/bin/look")
    for path in ["/usr/bin/env", "/lib/file", "/etc/shadow", "/etc/fonts/file"]:
        cage("exec", "--image", "./image", "--", "look", path, status=1)
    assert list(canary.parent.iterdir()) == [canary]


def test_denied_user_namespaces_fail_closed_with_the_remedy(cage):
    # The limit belongs to the namespace that this test makes, and not to the machine.
    deny = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    prefix = ["unshare", "--map-root-user", "sh", "-c", deny, "sh"]
    for _ in range(30):  # the launcher may fail before or after the broker sends its plan
        done = cage("exec", "--", "echo", "ran", prefix=prefix, status=97)
        assert done.stderr.startswith("JAIL_SETUP_FAILED: ") and done.stdout == ""
        assert "user.max_user_namespaces" in done.stderr
    features = cage.json("doctor", prefix=prefix, status=97)["features"]
    assert not next(row for row in features if row["name"] == "user-namespaces")["present"]


def test_missing_landlock_fails_closed_with_the_remedy(cage):
    line = cage.fails("JAIL_SETUP_FAILED", "exec", "--", "true", prefix=NO_LANDLOCK, status=97)
    assert "lsm=" in line
    assert "FAIL  landlock " in cage("doctor", prefix=NO_LANDLOCK, status=97).stdout


def test_doctor_reports_a_real_launch(cage):
    report = cage.json("doctor")
    present = {row["name"] for row in report["features"] if row["present"]}
    assert report["ok"] and {"launch", "landlock", "witness"} <= present
    assert f"landlock-abi-{report['landlockAbi']}" in report["layers"]
    taken = under_filter(999, 0x7FC00000, listener=True)
    assert "no    witness" in cage("doctor", prefix=taken).stdout
