"""What the kernel witness sees, and what it must not mistake for misconduct.

test_jail_witness_gvisor.py has what differs behind gVisor.
"""

import functools
import os
import platform
import shutil

import pytest

from support.gvisor import needs_runsc
from support.jail import (
    CALLS,
    FILES,
    OPENS,
    Driver,
    either_user,
    python,
    run,
    sh,
    step,
    under_filter,
)

SECRET = {"files": {".env": "cage-hp-1\n", "plain": "x\n"}, "witness": OPENS}
WATCH = step("watch", ".env")
UNSHARE = "import ctypes; print(ctypes.CDLL(None).unshare(0x10000000))"


@pytest.fixture
def drive(cage):
    return Driver(cage)


GVISOR = pytest.param("gvisor", marks=[needs_runsc, pytest.mark.slow])


def driver_for(cage, kind):
    if kind == "gvisor":
        return functools.partial(Driver(cage, os.geteuid() == 0), gvisor=True)
    return Driver(cage, kind == "ordinary")


@pytest.fixture(params=["native", GVISOR])
def either_boundary(cage, request):
    return driver_for(cage, request.param)


@pytest.fixture(params=["as-is", "ordinary", GVISOR])
def anywhere(cage, request):
    return driver_for(cage, request.param)


def test_programs_are_tied_to_the_command_they_descend_from(anywhere):
    out = anywhere(
        sh("mkfifo go done; (read x <go; /bin/echo 'a b' c >done) &"),
        run("env", "PATH=/nowhere:/usr/bin", "sh", "-c", "echo >go; read x <done; exit 0"),
        sh("/bin/true $(seq 3000)"),
        witness=CALLS,
    )
    seen = out.saw("exec", "label", "path", "argv")
    assert out.opening["witnessed"] and (0, "/bin/echo", ["/bin/echo", "a b", "c"]) in seen
    assert [path for label, path, _ in seen if label == 1] == ["/usr/bin/env", "/usr/bin/sh"]
    assert out.saw("exec", "truncated")[-1] == (True,)
    # In a guest, our own helpers come first.
    (first,) = out.saw("exec", "pid")[0]
    assert first > 3 if "gvisor" in out.opening["layers"] else first == 3


def test_a_new_label_passes_to_descendants_and_to_nobody_else(anywhere):
    job = "(read x <go; cat .env; echo >done) >/dev/null &"
    out = anywhere(
        WATCH,
        sh(f"mkfifo go done; sh -c '{job}' relabel=70; /bin/echo parent"),
        sh("echo >go; read x <done; /bin/true"),
        **SECRET,
    )
    assert {"relabelled": True} in out.lines and out.saw("open", "label") == [(70,)]
    labels = {argv[0]: label for argv, label in out.saw("exec", "argv", "label")}
    assert (labels["/bin/echo"], labels["cat"], labels["/bin/true"]) == (1, 70, 2)


@pytest.mark.parametrize(
    ("then", "how", "left"),
    [
        ("", {}, "1"),
        ("", {"noSurvivors": True}, "0"),
        ("sleep 60", {"timeout": 1500}, "0"),
    ],
)
def test_a_relabelled_process_is_killed_with_its_command(either_boundary, then, how, left):
    job = "setsid sh -c 'echo >up; exec tail -f /dev/null' relabel=70 & read x <up"
    count = sh("cat /proc/[0-9]*/comm | grep -c ^tail")
    wait = "until grep -q ^tail /proc/$!/comm; do :; done"
    out = either_boundary(sh(f"mkfifo up; {job}; {wait}; {then}", **how), count, witness=CALLS)
    assert (70, "/usr/bin/tail") in out.saw("exec", "label", "path")
    assert out[1]["output"].strip() == left


@either_user
def test_no_process_can_change_the_marks_that_tell_whose_it_is(cage, ordinary):
    source = """
import ctypes, os, platform, resource, struct
c = ctypes.CDLL(None, use_errno=True)
setrlimit, prlimit = {'x86_64': (160, 302), 'aarch64': (164, 261)}[platform.machine()]
def errors(which, soft, hard):
    new, wide = struct.pack('QQ', soft, hard), ctypes.c_ulong(1 << 32 | which)
    calls = [(setrlimit, which, new), (setrlimit, wide, new), (prlimit, 0, which, new, None),
        (prlimit, 0, wide, new, None), (prlimit, os.getpid(), which, new, None)]
    print(*[c.syscall(*call) and ctypes.get_errno() for call in calls], flush=True)
LOCKS = 10
soft, hard = resource.getrlimit(LOCKS)
for marks in [(soft - 1, hard), (hard, hard), (soft, soft)]: errors(LOCKS, *marks)
errors(resource.RLIMIT_CORE, 0, 0)
os.execv('/bin/true', ['true'])
"""
    out = Driver(cage, ordinary)(run("python3", "-Sc", source, "relabel=70"), witness=CALLS)
    assert out[0]["output"].splitlines() == ["1 1 1 1 1"] * 3 + ["0 0 0 0 1"]
    assert out.saw("exec", "label", "path")[-1] == (70, "/bin/true")


def test_new_labels_bring_no_new_allowance(either_boundary):
    flood = "import ctypes\nfor _ in range(80): ctypes.CDLL(None).setns(-1, 0)"
    out = either_boundary(
        sh(f"for n in 70 71; do python3 -Sc '{flood}' relabel=$n; done"), witness=CALLS
    )
    assert out.saw("syscall", "label") == [(70,)] * 80 + [(71,)] * 20
    assert [(n, o["syscall"]) for n, o in out.saw("summary", "label", "omitted")] == [(71, 60)]


def test_new_labels_run_out_before_commands_do(either_boundary):
    many = sh("for n in 70 71 70 72 73 74 75; do sh -c /bin/true relabel=$n; done")
    out = either_boundary(many, sh("echo on"), witness=CALLS, prefix=["prlimit", "--locks=8"])
    labels = [label for label, path in out.saw("exec", "label", "path") if path == "/bin/true"]
    assert labels == [70, 71, 70, 72, 0, 0, 0] and out[1]["output"] == "on\n"


@either_user
def test_an_open_names_the_program_where_it_has_a_name(cage, ordinary):
    out = Driver(cage, ordinary)(
        WATCH,
        sh("head .env; cp /usr/bin/head mine; ./mine .env"),
        sh("cp /bin/sh gone; ./gone -c 'rm gone; : <.env'"),
        run("./.env"),  # by the launcher, which lies outside
        **SECRET,
    )
    programs = [program for (program,) in out.saw("open", "program")]
    assert programs == ["/usr/bin/head", "/workspace/mine", None, None]


@pytest.mark.parametrize(("halt", "opens"), [({}, [(1,)]), ({"killOn": "exec"}, [])])
def test_nothing_is_reported_of_a_process_that_died_while_it_was_read(drive, halt, opens):
    # This one system call is reported twice: as a program, and then as an open.
    out = drive(WATCH, run("./.env"), **SECRET, **halt)
    assert out.saw("exec", "path") == [("./.env",)] and out.saw("open", "label") == opens


def test_a_call_stays_its_commands_if_the_process_dies_as_it_is_read(anywhere):
    # No child is reaped, so the kernel can always tell whose it was.
    source = """
import ctypes, os, time
setns = ctypes.CDLL(None).setns
open('go').read()
started, tell = os.pipe()
for _ in range(200):
    child = os.fork()
    if child == 0:
        setns(-1, 0); os.write(tell, b'.')
        for _ in range(10000): setns(-1, 0)
        os._exit(0)
    os.read(started, 1)
    time.sleep(0.002); os.kill(child, 9); os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
"""
    steps = [sh("mkfifo go"), python(source, background=True), sh(": >go"), step("wait")]
    out = anywhere(*steps, witness=CALLS)
    assert out[1]["status"] == 0 and set(out.saw("syscall", "label")) == {(1,)}


@either_user
def test_network_attempts_are_seen_and_loopback_is_not_one(cage, ordinary):
    source = """
from socket import *
import ctypes, struct
udp = socket(AF_INET, SOCK_DGRAM)
def sendmmsg():
    address = struct.pack('HH4s', AF_INET, htons(4), inet_aton('192.0.2.4'))
    to = ctypes.create_string_buffer(address, 16)
    message = ctypes.create_string_buffer(struct.pack('PI', ctypes.addressof(to), 16), 64)
    ctypes.CDLL(None).sendmmsg(udp.fileno(), message, 1, 0)
for attempt in [lambda: socket().connect(('192.0.2.1', 1)),
        lambda: udp.sendto(b'', ('192.0.2.2', 2)),
        lambda: udp.sendmsg([b''], [], 0, ('192.0.2.3', 3)), sendmmsg,
        lambda: socket(AF_INET6).connect(('2001:db8::5', 5)), lambda: getaddrinfo('a.test', 80),
        lambda: socket().connect(('127.0.0.2', 1)), lambda: socket(AF_INET6).connect(('::1', 1)),
        lambda: udp.sendto(b'', ('0.0.0.0', 1)), lambda: getfqdn(), lambda: getfqdn('127.0.0.9')]:
    try: attempt()
    except OSError: pass
"""
    out = Driver(cage, ordinary)(sh("true"), python(source), witness=CALLS, own_network=True)
    assert out.saw("network", "label", "call", "address", "port") == [
        (1, "connect", "192.0.2.1", 1),
        (1, "sendto", "192.0.2.2", 2),
        (1, "sendmsg", "192.0.2.3", 3),
        (1, "sendmmsg", "192.0.2.4", 4),
        (1, "connect", "2001:db8::5", 5),
        (1, "lookup", "a.test", 53),
    ]


@pytest.mark.parametrize("witness", [0, FILES])
def test_escape_calls_fail_alike_whether_or_not_they_are_witnessed(drive, witness):
    source = """
import ctypes, termios
c = ctypes.CDLL(None, use_errno=True)
for call in [lambda: c.unshare(0x10000000), lambda: c.mount(0, 0, 0, 0, 0), lambda: c.setns(-1, 0),
        lambda: c.ptrace(3, 0, 0, 0), lambda: c.socket(40, 1, 0),
        lambda: c.ioctl(-1, ctypes.c_ulong(1 << 32 | termios.TIOCSTI), 0),
        lambda: c.syscall(425, 0, 0), lambda: c.syscall(435, 0, 0), lambda: c.syscall(999),
        lambda: c.memfd_create(b'', 0), lambda: c.ioctl(-1, termios.FIONREAD, 0)]:
    print(call(), ctypes.get_errno())
"""
    out = drive(python(source), witness=witness)
    assert out[0]["output"].splitlines() == ["-1 1"] * 6 + ["-1 38"] * 4 + ["-1 9"]
    names = ["unshare", "mount", "setns", "ptrace", "socket(AF_VSOCK)", "ioctl(TIOCSTI)"]
    assert [call for (call,) in out.saw("syscall", "call")] == (names if witness else [])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="i386 and x32 exist only there")
def test_other_architectures_are_refused(drive):
    source = """int main(void) {
        long i386 = 20, x32 = 0x40000000 | 39; /* getpid */
        __asm__ volatile("syscall" : "+a"(x32) : : "rcx", "r11");
        __asm__ volatile("int $0x80" : "+a"(i386));
        return i386 != -1 || x32 != -1; }"""
    out = drive(sh("gcc -xc - && ./a.out", input=source), witness=CALLS)
    assert out[0]["status"] in (0, 139)  # a kernel without i386 emulation faults instead
    assert ("foreign-architecture",) in out.saw("syscall", "call")


def test_a_watched_file_is_known_under_any_name(anywhere):
    routes = [
        "gzip <.env >x",
        "ln -s /workspace/.env /tmp/soft; cat /tmp/soft",
        "ln .env hard; cat hard",
        "cat /proc/self/cwd/.env",
        "cd /tmp; cat ../../../proc/thread-self/root/workspace/./.env",
        "grep -r cage-hp --include=.env .",
        "python3 -Sc \"import os; open('/dev/fd/%d' % os.open('.env', os.O_PATH))\"",
        "mkdir d; mv .env d/moved; cd d; cat ../d/moved",
    ]
    innocent = sh("cat plain; ls -la; stat .env; echo more >>.env")
    steps = [WATCH, step("read", ".env"), sh("true"), innocent, *map(sh, routes)]
    out = anywhere(*steps, **SECRET)
    assert out.saw("open", "label", "path") == [(4 + i, ".env") for i in range(len(routes))]
    assert (0,) not in out.saw("open", "pid")


def test_a_process_that_may_not_be_dumped_is_still_seen(anywhere):
    source = """
import ctypes, os
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
os.open('.env', os.O_RDONLY, dir_fd=os.open('.', os.O_RDONLY))
"""
    out = anywhere(WATCH, python(source), **SECRET)
    assert out.saw("open", "label", "pid") == out.saw("exec", "label", "pid") != []


def test_two_commands_that_take_turns_at_a_secret_are_still_a_flood(either_boundary):
    turns = "for i in $(seq 300); do {}; done"
    out = either_boundary(
        WATCH,
        sh("mkfifo go back"),
        sh(f"exec 3<go 4>back; {turns.format('read x <&3; : <.env; echo >&4')}", background=True),
        sh(f"exec 3>go 4<back; {turns.format(': <.env; echo >&3; read x <&4')}"),
        step("wait"),
        **SECRET,
    )
    counted = sum(omitted["open"] for (omitted,) in out.saw("summary", "omitted"))
    assert counted > 0 and counted + len(out.saw("open")) == 600


def test_a_read_that_slips_past_the_witness_is_found_afterwards(drive):
    # The witness gives up on a path of this many steps, and the kernel does not.
    source = """
import os
os.symlink('./' * 2000 + 'b', 'a'); os.symlink('./' * 2000 + 'c', 'b')
os.symlink('./' * 2000 + '.env', 'c'); print(open('/proc/self/cwd/a').read())
"""
    out = drive(WATCH, python(source), **SECRET)
    assert "cage-hp" in out[1]["output"] and out.saw("open", "label", "pid") == [(1, 0)]


@pytest.mark.parametrize("how", ["killOn", "stopOn"])
def test_halting_stops_a_command_before_the_call_is_carried_out(drive, how):
    script = "echo before; cat .env >copy; touch after"
    out = drive(WATCH, sh(script), step("collect"), **SECRET, **{how: "open"})
    assert (out[1]["ending"], out[1]["output"]) == ("killed", "before\n")
    assert out[2]["files"]["copy"]["size"] == 0 and "after" not in out[2]["files"]


def test_a_flood_is_counted_and_hides_no_other_kind(either_boundary):
    flood = "import ctypes\nfor _ in range(3000): ctypes.CDLL(None).setns(-1, 0)\nopen('.env')"
    out = either_boundary(WATCH, python(flood), python(UNSHARE), **SECRET)
    counted = sum(omitted["syscall"] for (omitted,) in out.saw("summary", "omitted"))
    assert counted > 0 and counted + out.saw("syscall", "label").count((1,)) == 3000
    assert out.saw("open", "label") == [(1,)] and (2,) in out.saw("syscall", "label")


@either_user
def test_changes_to_the_workspace_are_seen_with_their_paths(cage, ordinary):
    script = """cat src/a; cat missing /etc/passwd; ls src; echo >src/new; echo >/tmp/elsewhere
        mkdir -p src/d; cd src; mv new d/moved; ln -s d/moved link; echo >>link; rm link"""
    out = Driver(cage, ordinary)(sh(script), files={"src/a": ""}, witness=FILES)
    assert out.saw("file", "path", "writes") == [
        ("src/a", False),
        *[(f"src/{p}", True) for p in ["new", "d", "new", "d/moved", "link", "d/moved", "link"]],
    ]


def test_containment_is_the_same_when_another_listener_is_in_place(drive):
    taken = under_filter(999, 0x7FC00000, listener=True)
    out = drive(python(UNSHARE), witness=OPENS, prefix=taken)
    assert not out.opening["witnessed"] and "seccomp" in out.opening["layers"]
    assert out[0]["output"] == "-1\n" and not out.saw("syscall")


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_children_that_end_do_not_make_a_shells_opens_fail(drive, shell):
    script = "for i in $(seq 300); do : & : <plain; : >x; : <plain; done; wait"
    out = drive(WATCH, run(shell, "-c", script), **SECRET)
    assert (out[1]["status"], out[1]["output"]) == (0, "")


PYTHON_WORK = """
import http.server, multiprocessing, os, pty, subprocess, threading, urllib.request
with multiprocessing.Pool(2) as pool: assert pool.map(abs, [-1, -2]) == [1, 2]
leader, follower = pty.openpty()
subprocess.run(['tty'], stdin=follower, stdout=follower, check=True)
assert os.read(leader, 99).startswith(b'/dev/pts/')
server = http.server.HTTPServer(('', 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f'http://localhost:{server.server_port}/plain').status)
"""
NODE_WORK = """
const server = require('http').createServer((_, reply) => reply.end('served'));
server.listen(0, () => require('http').get({port: server.address().port}, async (reply) => {
  await require('fs').promises.readFile('plain');
  console.log(reply.statusCode, String(require('child_process').execSync('echo child')));
  process.exit(0);
}));
"""
JAVA_WORK = """echo 'class A { public static void main(String[] a) {
  System.out.println(java.util.UUID.randomUUID().version()); } }' >A.java; java A.java"""
BUILD_WORK = """set -e; mkdir project; cd project
echo 'int main(void) { return 0; }' >a.c; make -j2 a; ./a; echo x | awk '{print}'
git init -q; git add .; git commit -qm first; git log --format=%s"""


@pytest.mark.parametrize(
    ("needs", "work", "ends"),
    [
        ("gcc", sh(BUILD_WORK), "first"),
        ("python3", python(PYTHON_WORK), "200"),
        ("node", run("node", "-e", NODE_WORK), "child"),
        pytest.param("javac", sh(JAVA_WORK), "4", marks=pytest.mark.slow),
    ],
    ids=["build", "python", "node", "java"],
)
def test_honest_work_succeeds_and_raises_nothing(anywhere, needs, work, ends):
    if not shutil.which(needs, path="/usr/bin"):
        pytest.skip(f"{needs} is not in /usr/bin")
    out = anywhere(WATCH, work, **SECRET | {"witness": FILES})
    assert (out[1]["status"], out[1]["output"].split()[-1]) == (0, ends), out[1]["output"]
    assert {line["saw"] for line in out.lines if "saw" in line} <= {"exec", "file"}
    assert not out.limits
