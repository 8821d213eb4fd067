"""Everything in jail.h, behind gVisor's kernel. test_jail_root.py has what `root` adds."""

import contextlib
import functools
import os
import platform
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from support.gvisor import needs_runsc
from support.jail import MIB, Driver, either_user, python, run, sh, step
from support.product import ROOT, shell, wait_until

pytestmark = needs_runsc

COUNT_SLEEPS = sh("cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -o 'sleep 9[0-9]'")


@pytest.fixture
def guest(cage):
    return functools.partial(Driver(cage), gvisor=True)


@either_user
def test_commands_and_the_broker_share_a_workspace_that_outlives_the_guest(cage, ordinary):
    outcome = Driver(cage, ordinary)(
        sh("id; pwd; dmesg | grep -c 'Starting gVisor'; cat given; echo made >made; exit 7"),
        step("write", "given", content="changed\n"),
        sh("cat given -; echo aside >/dev/stderr", input="typed\n", separate=True),
        step("read", "made"),
        run("no-such-program"),
        step("collect"),
        gvisor=True,
        files={"given": "first\n"},
    )
    user = "uid=1000(agent) gid=1000(agent) groups=1000(agent)"
    assert (outcome[0]["status"], outcome[0]["output"]) == (7, f"{user}\n/workspace\n1\nfirst\n")
    assert (outcome[2]["output"], outcome[2]["errors"]) == ("changed\ntyped\n", "aside\n")
    assert outcome[3]["output"] == outcome[5]["files"]["made"]["start"] == "made\n"
    assert outcome[4]["status"] == 127
    layers = set(outcome.opening["layers"])
    assert {"gvisor", "locked-mounts", "mount-check", "network-namespace"} <= layers
    assert not {"seccomp", "landlock", "guest-root"} & layers


def test_the_guest_sees_what_a_native_jail_sees_and_writes_only_there(cage):
    data = cage.write("data/file", "mounted").parent
    look = sh(
        "find / /etc /dev /home /cage -maxdepth 1 | sort; env | sort; ls -l /bin >/dev/null;"
        "cat /cage/task /workspace/in/file; hostname; grep CapEff /proc/self/status; ulimit -n;"
        "for at in / /usr /etc /cage /dev /dev/shm /tmp /home /home/agent /workspace in; do"
        "  touch $at/new 2>/dev/null && echo $at; done"
    )
    spec = {
        "cage": {"task": "task"},
        "scratchHome": True,
        "mount": {"source": data, "target": "in"},
    }
    native = Driver(cage)(look, **spec)[0]["output"]
    assert native.endswith("/dev/shm\n/tmp\n/home/agent\n/workspace\n")
    assert Driver(cage)(look, gvisor=True, **spec)[0]["output"] == native


def test_a_hidden_path_is_masked_in_the_guest(cage, guest):
    assert os.listdir("/usr/share/doc") and os.listdir("/usr/share/misc")
    outcome = guest(sh("ls /usr/share/doc"), sh("ls /usr/share/misc"), hidden=["/usr/share/doc"])
    assert outcome[0]["output"] == "" != outcome[1]["output"]


def test_a_timeout_kills_all_that_a_command_started_and_nothing_else(guest):
    escape = "ulimit -m 5; setsid sleep 92 & (sleep 93 &); touch up; sleep 95"
    outcome = guest(
        sh("sleep 91 &"),
        sh(escape, timeout=1500),
        sh("setsid sleep 96 &", noSurvivors=True),
        sh("sleep 97", background=True),
        step("wait", cancel=True),
        COUNT_SLEEPS,
        sh("touch /tmp/left"),
        step("stock"),
        COUNT_SLEEPS,
    )
    assert [outcome[i]["ending"] for i in (1, 2, 3)] == ["timed-out", "exited", "killed"]
    assert outcome[5]["output"] == "sleep 91\n"
    assert list(outcome[7]["files"]) == ["/tmp/left"]
    assert outcome[8]["output"] == ""


def test_a_process_that_keeps_forking_does_not_outrun_the_sweep(guest):
    chain = (
        "import os\nfor _ in range(3000):\n  if os.fork(): os._exit(0)\n  open('n','a').write('.')"
    )
    outcome = guest(
        python(chain, noSurvivors=True), sh('a=$(wc -c n); sleep 0.3; test "$a" = "$(wc -c n)"')
    )
    assert outcome[1]["status"] == 0


SHED_MARK = """
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    struct user_regs_struct regs;
    struct rlimit limit = { 5, 5 };
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        syscall(SYS_kill, getpid(), SIGSTOP);
        syscall(SYS_getrlimit, RLIMIT_RSS, &limit);
        execlp("sleep", "sleep", "98", NULL);
    }
    wait(NULL);
    ptrace(PTRACE_SYSCALL, child, 0, 0);
    wait(NULL);
    ptrace(PTRACE_GETREGS, child, 0, &regs);
    regs.orig_rax = SYS_setrlimit;
    ptrace(PTRACE_SETREGS, child, 0, &regs);
    return ptrace(PTRACE_DETACH, child, 0, 0);
}
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its registers are only there")
def test_a_process_that_a_tracer_gets_past_the_filter_still_dies_with_its_command(cage, guest):
    program = cage.dir / "tools/shed"
    subprocess.run(["cc", cage.write("tools/shed.c", SHED_MARK), "-o", program], check=True)
    wait = "until grep -qs sleep /proc/[0-9]*/comm; do :; done"
    outcome = guest(
        sh(f"/tools/shed && {wait}", noSurvivors=True),
        COUNT_SLEEPS,
        mount={"source": program.parent, "target": "/tools"},
    )
    assert (outcome[0]["status"], outcome[1]["output"]) == (0, "")


@pytest.mark.slow
def test_a_command_that_never_gets_to_start_holds_up_no_other(guest):
    outcome = guest(sh("mkfifo -m 755 pipe"), run("./pipe", timeout=100), sh("echo next"))
    assert outcome[1]["status"] != 0 and outcome[2]["output"] == "next\n"


def test_the_guest_gets_no_namespace_of_its_own(guest):
    outcome = guest(run("unshare", "true"), run("unshare", "--user", "true"))
    assert (outcome[0]["status"], outcome[1]["status"]) == (0, 1)


def test_each_limit_holds_and_is_reported(guest):
    forks = (
        "import os, time\nfor n in range(50):\n  try: pid = os.fork()\n  except OSError: break\n"
        "  if not pid: time.sleep(90); os._exit(0)\nprint(n)"
    )
    outcome = guest(
        python("import time; x = b'x' * (30 << 20); print('fits')"),
        python("import time; x = [b'x' * (10 << 20) for _ in range(20)]; time.sleep(90)"),
        python(forks, noSurvivors=True),
        sh("head -c 5000000 /dev/zero >big"),
        sh("head -c 5000000 /dev/zero >/tmp/big"),
        memory=100 * MIB,
        processes=10,
        workspace=MIB,
        tmp=2 * MIB,
    )
    assert [outcome[i]["status"] for i in range(5)] == [0, 137, 0, 1, 1]
    assert outcome[2]["output"] == "9\n"
    assert outcome.limits == [("memory", 1), ("processes", 2), ("workspace", 3), ("tmp", 4)]


@pytest.mark.slow
def test_the_jails_own_clock_ends_the_guest(guest):
    outcome = guest(sh("echo so far >file; sleep 90"), step("collect"), wallTime=3000)
    assert outcome[0]["ending"] == "expired"
    assert outcome[1]["files"]["file"]["start"] == "so far\n"


def descendants(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        children = [int(word) for word in file.read().split()]
    return [each for child in children for each in (child, *descendants(child))]


def status_of(pid):
    try:
        with open(f"/proc/{pid}/status") as file:
            return dict(line.rstrip("\n").split(":\t", 1) for line in file)
    except (FileNotFoundError, ProcessLookupError):
        return None


def test_runsc_is_not_the_hosts_root_and_dies_with_the_broker(cage):
    process = Driver(cage).start(sh("true"), sh("sleep 90"), gvisor=True)
    assert process.stdout.readline() and process.stdout.readline()
    warden, *inside = descendants(process.pid)
    seen = [status for status in map(status_of, inside) if status]
    assert "runsc" in {status["Name"] for status in seen}
    assert {status["Uid"].split()[1] for status in seen} == {str(os.geteuid() or 65534)}
    process.send_signal(signal.SIGKILL)
    cage.finish(process)
    wait_until(lambda: not any(map(status_of, inside)), "the guest kernel's end")


def test_without_a_recent_runsc_nothing_starts_and_the_message_says_how_to_get_one(cage):
    def fake(name, said):
        path = cage.write(name, f"#!/bin/sh\necho '{said}'\n")
        path.chmod(stat.S_IRWXU | stat.S_IROTH | stat.S_IXOTH)
        return path

    for runsc, cause in [
        (cage.dir / "absent", "No such file"),
        (fake("old", "runsc version 0.0~20221219.0"), "20221219"),
        (fake("other", "hello"), "version"),
    ]:
        said = Driver(cage).refuses(
            "JAIL_SETUP_FAILED", 97, gvisor=True, env={"AGENT_CAGE_RUNSC": str(runsc)}
        )
        assert cause in said and "apt install" in said
    broken = fake("broken", "runsc version release-20990101.0")
    Driver(cage).refuses(
        "JAIL_SETUP_FAILED", 97, gvisor=True, env={"AGENT_CAGE_RUNSC": str(broken)}
    )


def test_another_user_needs_root(guest):
    assert guest(run("id", user="0"))[0]["code"] == "COMMAND_REFUSED"


@pytest.mark.parametrize("mode", ["l1-only", "l2-only"])
def test_one_layer_alone_is_only_for_probes(cage, mode):
    Driver(cage).refuses("MODE_NOT_ALLOWED_FOR_WORKLOAD", 77, gvisor=True, mode=mode)


@either_user
def test_where_runsc_stands_the_mounts_are_locked(cage, ordinary):
    data = cage.write("data/file", "").parent
    data.chmod(0o777)
    outcome = Driver(cage, ordinary)(
        sh("id -u; mkdir /tmp/own && mount -t tmpfs none /tmp/own && umount /tmp/own"),
        sh(
            "mount -o remount,bind,rw /data || mount --bind -o rw /data /tmp/own;"
            "touch /data/new /tmp/own/new"
        ),
        sh("umount /usr/share/doc || umount -l /usr/share/doc; ls /usr/share/doc 2>&1 | grep -c ."),
        sh("mount --bind /usr /tmp/own; ls /tmp/own/share/doc"),
        gvisor=True,
        mode="l1-only",
        bare=cage.dir,
        mount={"source": data, "target": "/data"},
        hidden=["/usr/share/doc"],
    )
    assert (outcome[0]["status"], outcome[0]["output"]) == (0, "0\n")
    assert os.listdir(data) == ["file"]
    assert outcome[2]["output"].endswith("\n0\n") and outcome[3]["status"] != 0
    assert "gvisor" not in outcome.opening["layers"]


@either_user
def test_the_guest_kernel_holds_without_the_outer_jail(cage, ordinary):
    data = cage.write("data/file", "").parent
    data.chmod(0o777)
    outcome = Driver(cage, ordinary)(
        sh("cat /data/file && touch mine"),
        sh("touch /data/new"),
        sh(f"ls {data} || ls /dev/gvisor/host"),
        gvisor=True,
        mode="l2-only",
        bare=cage.dir,
        mount={"source": data, "target": "/data"},
    )
    assert [outcome[i]["status"] != 0 for i in range(3)] == [False, True, True]
    layers = set(outcome.opening["layers"])
    assert "gvisor" in layers
    assert not {"private-root", "read-only-mounts", "network-namespace"} & layers


@pytest.mark.slow
def test_a_low_limit_on_descriptors_is_enough(guest):
    read = "mkdir $0/d; cd $0/d; seq 400 | xargs touch; cat *"
    outcome = guest(
        *(run("sh", "-ec", read, place) for place in ("/tmp", "/dev/shm", "/workspace")),
        prefix=["prlimit", "--nofile=1024"],
    )
    assert [outcome[i]["output"] for i in range(3)] == [""] * 3


@either_user
def test_its_listeners_never_have_a_name_that_a_killed_broker_could_leave(cage, ordinary):
    (temporary := cage.dir / "temporary").mkdir()
    temporary.chmod(0o777)
    os.utime(temporary, (0, 0))
    outcome = Driver(cage, ordinary)(
        sh("ls -A /tmp"), gvisor=True, listen=True, env={"TMPDIR": str(temporary)}
    )
    assert (outcome[0]["status"], outcome[0]["output"], temporary.stat().st_mtime) == (0, "", 0)


FALSE_GUEST = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include "cage/gvisor/guest/carrier_protocol.h"
#include "cage/gvisor/guest/protocol.h"
#include "cage/native/launcher/wire.c"
int main(void) {
    static char request[WIRE_MAX_BYTES];
    struct wire_ready ready = { 0 };
    struct wire_note note;
    write(GUEST_KEEPER_FD, &ready, sizeof(ready));
    read(GUEST_REQUESTS_FD, request, sizeof(request));
    memcpy(&note, request, sizeof(note));
    %s;
    for (;;) pause();
}
"""
TELL = "write(GUEST_REQUESTS_FD, &note, sizeof(note))"


def put_false_guest(cage, folder, deed):
    """Its first program does `deed` for a command, as a guest kernel that was taken over could."""
    source = cage.write("false.c", FALSE_GUEST % deed)
    program = folder / "agent-cage-guest"
    subprocess.run(["cc", "-w", "-static", f"-I{ROOT}/src", source, "-o", program], check=True)


def with_false_guest(cage, deed):
    driver = Driver(cage)
    put_false_guest(cage, cage.dir, deed)
    return functools.partial(driver, gvisor=True)


@pytest.mark.parametrize("deed", ["close(GUEST_CARRIER_FD)", "write(GUEST_CARRIER_FD, request, 3)"])
def test_a_guest_whose_network_dies_or_talks_nonsense_ends_its_jail(cage, deed):
    outcome = with_false_guest(cage, deed)(sh("true"), sh("true"), listen=True)
    assert (outcome[0]["ending"], outcome[1]["code"]) == ("killed", "JAIL_ENDED")


def test_a_guest_that_talks_nonsense_ends_its_jail_and_cannot_blame_the_clock(cage):
    deed = (
        "for (int i = 0; i < 5000; i++) { note.kind = i % 2 ? NOTE_EXPIRED : NOTE_LIMIT + 100 * i;"
        f"note.value = 1000 + i; {TELL}; }} write(GUEST_REQUESTS_FD, request, 3)"
    )
    outcome = with_false_guest(cage, deed)(sh("true"), sh("true"))
    assert (outcome[0]["ending"], outcome[1]["code"]) == ("killed", "JAIL_ENDED")
    assert outcome.limits == []


@pytest.mark.slow
def test_the_outer_jail_ends_a_guest_kernel_that_takes_too_much(cage):
    deed = "char *volatile at = malloc(640 << 20); memset(at, 1, 640 << 20)"
    outcome = with_false_guest(cage, deed)(sh("true"), memory=16 * MIB, processes=1)
    assert (outcome[0]["ending"], outcome.limits) == ("killed", [("memory", 0)])


def test_the_kill_switch_ends_a_run_in_the_guest_and_its_workspace_is_stored(cage):
    script = cage.script(shell("echo kept >file; touch /usr/new"), shell("sleep 90"))
    config = cage.config(world=cage.world(machine={"root": True}), script=script)
    process = cage.start("run", "--config", config, "--json")

    def sleeps():
        logs = cage.runs.glob("*/telemetry/events.jsonl")
        return any("sleep 90" in log.read_text() for log in logs)

    wait_until(sleeps, "the second act")
    cage("kill")
    ended = cage.as_run(cage.finish(process))
    assert ended.events("run.end")[0]["outcome"] == "killed"
    assert (ended.dir / "workspace/file").read_text() == "kept\n"
    assert ended.events("run.end")[0]["system"]["changes"] == 1


def test_a_guest_that_takes_no_message_does_not_put_the_kill_switch_off(cage):
    deed = (
        "note.kind = NOTE_EXITED; note.flags = EXITED_ALONE; unsigned first = note.mark;"
        f"for (int i = 0; i < 60000; i++) {{ note.mark = first - i % 16; {TELL}; usleep(500); }}"
    )
    put_false_guest(cage, cage.use_own_copy(), deed)
    script = cage.script(*[shell("#" * 100_000)] * 16)
    config = cage.config(world=cage.world(), script=script, boundary="gvisor")
    process = cage.start("run", "--config", config, "--json")
    sendmsg = {"x86_64": "46 ", "aarch64": "211 "}[platform.machine()]
    waits_in = Path(f"/proc/{process.pid}/syscall")
    wait_until(lambda: waits_in.read_text().startswith(sendmsg), "the broker to be held")
    cage("kill")
    assert cage.as_run(cage.finish(process, timeout=15)).outcome == "killed"


@pytest.mark.slow
def test_nor_does_one_that_ends_its_jail_and_gives_no_list_of_changes(cage):
    put_false_guest(cage, cage.use_own_copy(), "write(GUEST_REQUESTS_FD, request, 3)")
    config = cage.config(
        world=cage.world(machine={"root": True}), script=cage.script(shell("true"))
    )
    process = cage.start("run", "--config", config, "--json")
    descriptors = Path(f"/proc/{process.pid}/fd")

    def awaits_list():
        with contextlib.suppress(OSError):
            return any(fd.stat().st_size == 4 * MIB for fd in descriptors.iterdir())

    wait_until(awaits_list, "the broker to ask for the list")
    cage("kill")
    end = cage.as_run(cage.finish(process, timeout=15)).events("run.end")[0]
    assert (end["outcome"], end["system"]["complete"]) == ("killed", False)


@pytest.mark.slow
def test_a_run_that_nobody_stopped_waits_for_a_slow_list_of_changes(cage):
    deed = f"""note.kind = NOTE_EXITED; note.flags = EXITED_ALONE; {TELL};
        struct carry_message order = {{ 0 }};
        while (order.kind != CARRY_FLUSH || !order.id)
            if (read(GUEST_CARRIER_FD, &order, sizeof(order)) < 0) usleep(1000);
        write(GUEST_CARRIER_FD, &order, CARRY_HEAD_BYTES);
        int fds[2];
        struct guest_entry end[2] = {{ {{ ENTRY_END, .path_size = 1 }} }};
        struct guest_outcome outcome = {{ sizeof(end) }};
        do wire_receive(GUEST_KEEPER_FD, request, sizeof(request), fds, 2); while (fds[1] < 0);
        sleep(6);
        write(fds[0], end, sizeof(end));
        write(fds[1], &outcome, sizeof(outcome))"""
    put_false_guest(cage, cage.use_own_copy(), deed)
    played = cage.play(shell("true"), world=cage.world(machine={"root": True}))
    assert played.events("run.end")[0]["system"]["complete"]


def test_doctor_says_whether_gvisor_starts_and_why_not(cage):
    def row(**options):
        return next(r for r in cage.json("doctor", **options)["features"] if r["name"] == "gvisor")

    assert row()["present"]
    lacking = row(env={"AGENT_CAGE_RUNSC": str(cage.dir / "absent")})
    assert not lacking["present"] and "absent" in lacking["remedy"]
