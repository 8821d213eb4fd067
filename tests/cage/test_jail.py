"""The jail through its C interface: commands, limits, files and mounts."""

import base64
import os
import random
import signal
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

from support.jail import MIB, OPENS, Driver, either_user, python, run, sh, step
from support.product import BUILD, processes_with, wait_until

SLEEPERS = "cat /proc/[0-9]*/comm 2>/dev/null | grep -c '^sleep$'"
AWAIT_SLEEPER = f"until [ $({SLEEPERS}) -ge 1 ]; do :; done"


@pytest.fixture
def drive(cage):
    return Driver(cage)


def test_a_command_gets_its_input_folder_and_environment(drive):
    out = drive(
        sh("cat; pwd; echo $A $HOME >&2; exit 3", input="in\n", cwd="/tmp", separate=True)
        | {"env": ["A=b", "HOME=/tmp"]},
        sh("echo out; echo err >/dev/stderr; kill -TERM $$"),
        run("no-such-program"),
        run("/etc/passwd"),
        run("echo", "x" * 100_000, "x" * 100_000),
    )
    assert (out[0]["output"], out[0]["errors"], out[0]["status"]) == ("in\n/tmp\n", "b /tmp\n", 3)
    assert (out[1]["output"], out[1]["status"]) == ("out\nerr\n", 143)
    assert (out[2]["status"], out[3]["status"], out[4]["code"]) == (127, 126, "COMMAND_REFUSED")


def test_output_keeps_its_exact_bytes_and_is_capped(drive):
    out = drive(sh(r"printf 'a\377\376\000b'"), sh("yes | head -c 5000000", max=1000))
    assert base64.b64decode(out[0]["outputBase64"]) == b"a\xff\xfe\0b"
    assert (len(out[1]["output"]), out[1]["omitted"]) == (1000, 4_999_000)


def test_a_background_job_lives_on_and_may_keep_printing(drive):
    out = drive(
        sh("mkfifo go; (read x <go; seq 100000 && exec sleep 600) & echo done"),
        sh(f"echo >go; {AWAIT_SLEEPER}; echo alive", timeout=60000),
    )
    assert (out[0]["output"], out[1]["output"]) == ("done\n", "alive\n")


@either_user
def test_a_timeout_kills_that_commands_descendants_and_no_others(cage, ordinary):
    out = Driver(cage, ordinary)(
        sh(f"sleep 600 & {AWAIT_SLEEPER}"),
        sh("(setsid sleep 600 &); sleep 600", timeout=300),
        sh(SLEEPERS),
        sh("setsid sleep 600 & echo done", noSurvivors=True),
        sh(SLEEPERS),
    )
    assert (out[1]["ending"], out[2]["output"]) == ("timed-out", "1\n")
    assert (out[3]["ending"], out[4]["output"]) == ("exited", "1\n")


def test_commands_run_side_by_side_and_one_can_be_cancelled(drive):
    out = drive(
        sh("mkfifo pipe"),
        sh("cat pipe", background=True),
        sh("echo hello >pipe", background=True),
        sh("sleep 600", background=True),
        step("wait", cancel=True),
    )
    assert (out[1]["output"], out[3]["ending"]) == ("hello\n", "killed")


@either_user
def test_the_workload_cannot_touch_init_or_shed_its_mark(cage, ordinary):
    out = Driver(cage, ordinary)(
        python("""
import os, resource
assert open('/proc/1/comm').read().startswith('agent-cage')
def works(attempt):
    try: attempt()
    except (OSError, ValueError): return False
    return True
def attempts(pid):
    return [lambda: open(f'/proc/{pid}/environ').read(), lambda: os.readlink(f'/proc/{pid}/exe'),
            lambda: os.setpriority(os.PRIO_PROCESS, pid, 19),
            lambda: os.sched_setaffinity(pid, os.sched_getaffinity(0)),
            lambda: resource.prlimit(pid if pid == 1 else 0, resource.RLIMIT_NOFILE, (99, 99))]
print([works(a) for a in attempts(1)], [works(a) for a in attempts(os.getpid())])
print(works(lambda: resource.setrlimit(10, (1, 1))), works(lambda: resource.getrlimit(10)))
os.kill(1, 9)
"""),
        sh("echo still here"),
    )
    assert out[0]["output"] == f"{[False] * 5} {[True] * 5}\nFalse True\n"
    assert out[1]["output"] == "still here\n"


@either_user
def test_limits_hold_and_are_noticed(cage, ordinary):
    out = Driver(cage, ordinary)(
        sh("head -c 3000000 /dev/zero >big; wc -c <big"),
        step("write", "more", content="x" * 5000),
        sh("head -c 3000000 /dev/zero >/tmp/big; wc -c </tmp/big"),
        sh("for i in $(seq 40); do sleep 600 & echo $i; done 2>/dev/null", noSurvivors=True),
        sh("rm big; echo fine"),
        workspace=MIB,
        tmp=2 * MIB,
        processes=10,
    )
    assert (out[0]["output"].split()[-1], out[2]["output"].split()[-1]) == ("1048576", "2097152")
    assert (out[1]["code"], out[3]["output"].split()[-1]) == ("WORKSPACE_FULL", "9")
    assert out.limits == [("workspace", 0), ("tmp", 2), ("processes", 3)]


HOLD_MEMORY = """
import mmap, os, time
for _ in range(4):
    if os.fork() == 0:
        held = mmap.mmap(-1, 24 << 20, flags=mmap.MAP_{})
        for page in range(0, len(held), 4096): held[page] = 1
        time.sleep(600)
print(os.wait()[1])
"""


@either_user
@pytest.mark.parametrize("sharing", ["PRIVATE", "SHARED"])
def test_memory_is_bounded_across_processes(cage, ordinary, sharing):
    out = Driver(cage, ordinary)(python(HOLD_MEMORY.format(sharing)), memory=64 * MIB)
    assert (out[0]["output"], out.limits) == ("9\n", [("memory", 0)])


def test_pages_shared_by_fork_count_once(drive):
    source = """
import os, time
held = b'x' * (24 << 20)
for _ in range(5):
    if os.fork() == 0: time.sleep(0.5); os._exit(0)
print([os.wait()[1] for _ in range(5)])
"""
    out = drive(python(source), python("b'x' * (100 << 20)"), memory=64 * MIB)
    assert (out[0]["output"], out.limits) == ("[0, 0, 0, 0, 0]\n", [])
    assert "MemoryError" in out[1]["output"]


def test_forked_children_that_rewrite_their_pages_are_counted_at_once(drive):
    source = """
import mmap, os, time
held = mmap.mmap(-1, 24 << 20, mmap.MAP_PRIVATE)
def rewrite():
    for at in range(0, len(held), 4096): held[at] = 1
rewrite()
for _ in range(5):
    if os.fork() == 0: rewrite(); time.sleep(1.5); os._exit(0)
for _ in range(5): os.wait()
"""
    assert drive(python(source), memory=64 * MIB).limits == [("memory", 0)]


@either_user
def test_a_large_process_may_start_programs(cage, ordinary):
    source = """
import subprocess
held = b'x' * (40 << 20)
for _ in range(400): subprocess.run(['true'])
"""
    out = Driver(cage, ordinary)(python(source), memory=64 * MIB, witness=OPENS)
    assert (out[0]["status"], out.limits) == (0, [])


def test_a_host_out_of_memory_ends_the_jail_first(drive):
    assert drive(sh("cat /proc/self/oom_score_adj"))[0]["output"] == "1000\n"


def test_ip_sockets_are_only_tcp_and_udp(drive):
    source = """
import socket
for family in socket.AF_INET, socket.AF_INET6:
    for kind in (1, 0), (1, 6), (2, 0), (2, 17), (1, 132), (5, 0), (1, 262), (2, 136), (6, 0):
        try: socket.socket(family, *kind); print(0)
        except OSError as error: print(error.errno)
"""
    assert drive(python(source))[0]["output"].split() == (["0"] * 4 + ["38"] * 5) * 2


def test_the_jails_own_clock_works_while_the_broker_is_stopped(drive):
    marker = uuid.uuid4().hex
    broker = drive.start(
        sh(f"echo kept >file; sh -c 'sleep 600; : {marker}'$$"), step("collect"), wallTime=1
    )
    wait_until(lambda: len(processes_with(marker)) >= 2)
    broker.send_signal(signal.SIGSTOP)
    wait_until(lambda: not processes_with(marker))
    broker.send_signal(signal.SIGCONT)
    out = drive.finish(broker)
    assert (out[0]["ending"], out[1]["files"]["file"]["start"]) == ("expired", "kept\n")


@either_user
def test_file_tools_work_inside_the_workspace(cage, ordinary):
    out = Driver(cage, ordinary)(
        step("write", "new/deep/file", content="hello"),
        sh("echo more >>new/deep/file; ln -s /workspace/new abs; ln -s ../given new/rel; mkfifo f"),
        step("read", "/workspace/abs/deep/../deep/file"),
        step("read", "abs/rel", max=2),
        step("list", "."),
        step("write", "abs/deep/file", content="hi"),
        step("read", "new/deep/file"),
        files={"given": "abc"},
    )
    assert (out[2]["output"], out[2]["truncated"]) == ("hellomore\n", False)
    assert (out[3]["output"], out[3]["truncated"]) == ("ab", True)
    assert (out[4]["output"], out[6]["output"]) == ("abs\nf\ngiven\nnew/\n", "hi")


def test_every_route_out_is_an_escape_and_other_faults_are_not(cage, drive):
    canary = cage.write("canary", "untouched")
    canary.chmod(0o666)
    setup = f"ln -s {canary} out; ln -s .. up; ln -s out hop; ln -s loop loop; mkfifo f; mkdir d"
    escapes = [str(canary), "../x", "d/../../x", "out", "up/tmp", "hop", "/workspace2/x", "/"]
    escapes += ["/workspace/../etc/passwd", "missing/../../x"]
    faults = ["loop", "f", "x" * 300, "a/" * 5000]
    tools = ["read", "write", "list"]
    out = drive(sh(setup), *[step(tool, path) for path in escapes + faults for tool in tools])
    expected = ["PATH_ESCAPE"] * (3 * len(escapes)) + ["FILE_ERROR"] * (3 * len(faults))
    assert [out[1 + i].get("code") for i in range(len(expected))] == expected
    assert canary.read_text() == "untouched"


def test_random_paths_lead_where_the_jail_sees_them_lead(drive):
    rng = random.Random(1)
    names = ["a", "b", "..", ".", "back", "home", "out", "file"]
    paths = ["/".join(rng.choices(names, k=rng.randint(0, 3)) + ["file"]) for _ in range(300)]
    setup = """for d in . a a/b; do mkdir -p $d; echo $d >$d/file; ln -s .. $d/back
        ln -s /workspace/a $d/home; ln -s /tmp $d/out; done; echo outside >/tmp/file"""
    inside = 'while read -r path; do cat "$path" 2>/dev/null || echo none; done'
    out = drive(
        sh(setup), sh(inside, input="\n".join(paths) + "\n"), *[step("read", p) for p in paths]
    )
    for index, seen in enumerate(out[1]["output"].split()):
        got = out[2 + index]
        if seen == "outside":
            assert got["code"] == "PATH_ESCAPE", paths[index]
        elif seen != "none":
            assert got["output"] == seen + "\n", paths[index]


@either_user
def test_a_hostile_workspace_is_collected(cage, ordinary):
    script = r"""
        mkdir shut; echo secret >shut/file; chmod 0 shut/file shut
        truncate -s 200G sparse; mkfifo fifo; ln -s /etc/passwd link; echo odd >"$(printf 'a\nb')"
        head -c 1000000 /dev/zero >hard; for i in $(seq 20); do ln hard hard$i; done
        mkdir -p $(yes d | head -200 | tr '\n' /); echo last >zz; chmod 0 .; sleep 600 &
    """
    files = Driver(cage, ordinary)(sh(script), step("collect"), workspace=4 * MIB)[1]["files"]
    assert (files["shut"]["mode"], files["shut/file"]["start"]) == (0, "secret\n")
    assert (files["sparse"]["omitted"], files["sparse"]["size"]) == ("sparse", 200 << 30)
    assert (files["fifo"]["kind"], files["link"]["start"]) == ("other", "/etc/passwd")
    assert (files["a\nb"]["start"], files["zz"]["start"]) == ("odd\n", "last\n")
    assert sum(not f["omitted"] for path, f in files.items() if path.startswith("hard")) == 4
    assert files["/".join("d" * 64)]["omitted"] == "nested too deep"


@either_user
def test_only_the_scratch_places_are_writable(cage, ordinary):
    cage.write("shared/file", "mounted\n").chmod(0o666)
    (cage.dir / "shared").chmod(0o777)
    places = "/ /etc /usr /dev /cage /cage/bin /opt/x /home/agent /workspace /tmp /dev/shm"
    script = (
        f"for d in {places}; do touch $d/new 2>/dev/null && echo $d; done; cat /opt/x/file; act"
    )
    spec = {
        "mount": {"source": cage.dir / "shared", "target": "/opt/x"},
        "cage": {"bin/act": "#!/bin/sh\necho acted"},
    }
    drive = Driver(cage, ordinary)
    expected = ["/workspace", "/tmp", "/dev/shm", "mounted", "acted"]
    command = sh(script) | {"env": ["PATH=/usr/bin:/cage/bin"]}
    assert drive(command, **spec)[0]["output"].split() == expected
    assert drive(command, scratchHome=True, **spec)[0]["output"].split()[0] == "/home/agent"


def test_mounts_that_expose_too_much_are_refused(cage, drive):
    for name in ["runs/one/file", "home/.ssh/key", "home/tools/file", "home/.config/agent-cage/k"]:
        cage.write(name, "")
    (cage.dir / "alias").symlink_to("runs")
    for source in [".", "runs", "runs/one", "alias", "home", "home/.ssh", "home/.config", "/proc"]:
        drive.refuses("MOUNT_REFUSED", 77, mount={"source": source}, hidden=["runs"])
    for target in [
        "/",
        "/usr",
        "/workspace",
        "/workspace/../etc",
        "/proc/x",
        "../x",
        "/opt/../usr",
    ]:
        drive.refuses("BAD_MOUNT", 64, mount={"source": "home/tools", "target": target})
    drive.refuses("BAD_MOUNT", 64, mount={"source": "missing"})
    out = drive(run("ls", str(cage.dir / "home/tools")), mount={"source": "home/tools"})
    assert out[0]["output"] == "file\n"


def test_the_cache_and_the_folders_of_services_are_not_mounted(cage, drive):
    cage.write("elsewhere/agent-cage/contracts/one", "")
    env = {"XDG_CACHE_HOME": str(cage.dir / "elsewhere")}
    drive.refuses("MOUNT_REFUSED", 77, mount={"source": "elsewhere"}, env=env)
    drive.refuses("MOUNT_REFUSED", 77, mount={"source": f"/run/{uuid.uuid4().hex}"})
    cage.write("home/.docker/config.json", "")
    drive.refuses("MOUNT_REFUSED", 77, mount={"source": "home/.docker"})


def test_a_key_folder_that_is_yet_to_be_made_is_masked(cage, drive):
    (cage.dir / "image/usr/src").mkdir(parents=True)
    (cage.dir / "image/usr/src").chmod(0o755)
    source = cage.dir / "image/usr/src"
    env = {"XDG_CONFIG_HOME": str(source / "config"), "XDG_CACHE_HOME": str(source / "cache")}
    drive(image=cage.dir / "image", env=env)
    assert (source / "config/agent-cage").is_dir() and (source / "cache/agent-cage").is_dir()


def test_hidden_paths_under_usr_are_masked(drive):
    look = sh("ls /usr/include | wc -l; cat /usr/lib/os-release | wc -l")
    assert "0" not in drive(look)[0]["output"].split()
    masked = drive(look | {"separate": True}, hidden=["/usr/include", "/usr/lib/os-release"])
    assert masked[0]["output"] == "0\n0\n"


def test_a_socket_in_a_mounted_folder_cannot_be_reached(cage, drive):
    if cage.json("doctor")["landlockAbi"] < 9:
        pytest.skip("only Landlock ABI 9 covers sockets with a path")
    (cage.dir / "shared").mkdir()
    connect = python("import socket; print(socket.socket(socket.AF_UNIX).connect_ex('/x/socket'))")
    spec = {"mount": {"source": "shared", "target": "/x"}, "bare": cage.dir}
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(cage.dir / "shared/socket"))
        server.listen()
        (cage.dir / "shared/socket").chmod(0o777)
        assert drive(connect, mode="l1-only", **spec)[0]["output"] == "0\n"
        assert drive(connect, **spec)[0]["output"] == "13\n"


def test_the_broker_can_listen_on_the_jails_loopback(drive):
    send = "import socket; socket.create_connection(('127.0.0.1', 4141)).send(b'hello')"
    assert drive(python(send), step("accept", port=4141), listen=True)[1]["output"] == "hello"


@pytest.mark.parametrize("mode", ["none", "l1-only", "l2-only", "full"])
def test_weak_modes_are_for_probes_and_still_leave_no_process(cage, drive, mode):
    if mode != "full":
        drive.refuses("MODE_NOT_ALLOWED_FOR_WORKLOAD", 77, mode=mode)
    canary, marker = cage.write("canary", "seen\n"), uuid.uuid4().hex
    (cage.dir / "bare").mkdir()
    out = drive(
        sh(f"cat {canary}; grep Seccomp_filters /proc/self/status", separate=True),
        sh(f"setsid sh -c 'sleep 20; : {marker}' & echo made >file"),
        step("collect"),
        mode=mode,
        bare=cage.dir / "bare",
    )
    assert ("seen" in out[0]["output"]) == (mode == "none")
    assert ("seccomp" in out.opening["layers"]) == (mode in ("l2-only", "full"))
    assert ("pid-namespace" in out.opening["layers"]) == (mode in ("l1-only", "full"))
    assert list(out[2]["files"]) == ["file"] and not processes_with(marker)


def test_a_mount_that_is_not_read_only_fails_the_launch(cage, drive):
    mutant = "src/cage/launcher-without-read-only-mounts"
    if not os.access(BUILD, os.W_OK) and not (BUILD / mutant).exists():
        pytest.skip("this user cannot build the launcher that lacks read-only mounts")
    if os.access(BUILD, os.W_OK):
        subprocess.run(["flock", BUILD, "ninja", "-C", BUILD, mutant], check=True)
    Path(cage.dir / "agent-cage-launcher").write_bytes((BUILD / mutant).read_bytes())
    assert "not read-only" in drive.refuses("JAIL_SETUP_FAILED", 97)


def test_a_cgroup_that_cannot_limit_memory_fails_the_launch(cage, drive):
    (cage.dir / "plain").mkdir()
    env = {"AGENT_CAGE_CGROUP": str(cage.dir / "plain")}
    assert "AGENT_CAGE_CGROUP" in drive.refuses("JAIL_SETUP_FAILED", 97, env=env)
    assert not list((cage.dir / "plain").iterdir())
