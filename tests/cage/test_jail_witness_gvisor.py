"""The claims of "The witness" in docs/reference/gvisor.md that hold only for a guest."""

import functools
import platform

import pytest

from support.gvisor import needs_runsc
from support.internet import online, requests_of
from support.jail import CALLS, FILES, OPENS, Driver, python, run, sh, step
from support.product import shell

pytestmark = needs_runsc

SECRET = {"files": {".env": "cage-hp-1\n", "plain": "x\n"}, "witness": OPENS}
WATCH = step("watch", ".env")
NOT_UTF8 = "\"$(printf '\\377')\""


@pytest.fixture
def guest(cage):
    return functools.partial(Driver(cage), gvisor=True, own_network=True)


def lost(out):
    return [(label, set(kinds)) for label, kinds in out.saw("summary", "label", "lost") if kinds]


def test_a_connect_is_seen_with_its_address_and_a_send_without(guest):
    source = """
from socket import *
import ctypes, struct
udp = socket(AF_INET, SOCK_DGRAM)
def sendmmsg(*hosts):
    to = [ctypes.create_string_buffer(struct.pack('HH4s', AF_INET, 4, inet_aton(host)), 16)
        for host in hosts]
    messages = b''.join(struct.pack('PI52x', ctypes.addressof(each), 16) for each in to)
    ctypes.CDLL(None).sendmmsg(udp.fileno(), ctypes.create_string_buffer(messages), len(to), 0)
def attempt(*calls):
    for call in calls:
        try: call()
        except OSError: pass
"""
    outside = """attempt(lambda: socket().connect(('192.0.2.1', 1)),
        lambda: udp.sendto(b'', ('192.0.2.2', 2)),
        lambda: udp.sendmsg([b''], [], 0, ('192.0.2.3', 3)), lambda: sendmmsg('192.0.2.4'),
        lambda: socket(AF_INET6).connect(('2001:db8::5', 5)),
        lambda: socket(AF_INET6, SOCK_DGRAM).sendto(b'', ('2001:db8::6', 6)),
        lambda: socket().connect(('127.0.0.2', 1)), lambda: socket(AF_INET6).connect(('::1', 1)),
        lambda: udp.sendto(b'', ('0.0.0.0', 1)), lambda: sendmmsg('127.0.0.2', '127.0.0.3'))"""
    hidden = "sendmmsg('127.0.0.2', '192.0.2.7')"
    fast = "attempt(lambda: socket().sendto(b'x', MSG_FASTOPEN, ('192.0.2.8', 8)))"
    faster = "attempt(lambda: socket().sendmsg([b'x'], [], MSG_FASTOPEN, ('192.0.2.9', 9)))"
    out = guest(*(python(source + each) for each in (outside, hidden, fast, faster)), witness=CALLS)
    assert out.saw("network", "label", "call", "address", "port") == [
        (0, "connect", "192.0.2.1", 1),
        (0, "sendto", None, 0),
        (0, "sendmsg", None, 0),
        (0, "sendmmsg", None, 0),
        (0, "connect", "2001:db8::5", 5),
        (0, "sendto", None, 0),
    ]
    assert lost(out) == [(label, {"network"}) for label in (1, 2, 3)]


def test_a_look_up_is_its_askers_with_or_without_a_connect(guest):
    source = """
from socket import *
udp = socket(AF_INET, SOCK_DGRAM)
query = b'id\\1\\0\\0\\1' + bytes(6) + b'\\1%s\\7example\\0\\0\\1\\0\\1'
"""
    out = guest(
        python(source + "getfqdn(); getfqdn('127.0.0.9'); getaddrinfo('a.example', 80)"),
        python(source + "udp.sendto(query % b'b', ('127.0.0.53', 53)); udp.recv(99)"),
        python(source + "udp.sendmsg([query % b'c'], [], 0, ('127.0.0.53', 53)); udp.recv(99)"),
        witness=CALLS,
    )
    names = [(label, "lookup", f"{name}.example") for label, name in enumerate("abc")]
    assert out.saw("network", "label", "call", "address") == names


@pytest.mark.parametrize(
    ("root", "tagged"),
    [
        (False, ["unshare", "clone", "mount", "chroot", "setns"]),
        (True, []),
    ],
)
def test_which_calls_are_forbidden_depends_on_root(guest, root, tagged):
    source = """
import ctypes, os, platform, struct, termios
c = ctypes.CDLL(None)
clone = {'x86_64': 56, 'aarch64': 220}[platform.machine()]
def in_child(call):
    if os.fork() == 0:
        call()
        os._exit(0)
    os.wait()
in_child(lambda: c.unshare(0x10000000))
in_child(lambda: c.syscall(clone, 0x10000000, 0, 0, 0, 0))
in_child(lambda: c.syscall(435, struct.pack('8Q', 0x10000000, *[0] * 7), 64))  # clone3
c.mount(0, 0, 0, 0, 0); c.chroot(b'/'); c.setns(-1, 0)
c.ptrace(3, 0, 0, 0); c.process_vm_readv(0, 0, 0, 0, 0, 0); c.ioctl(-1, termios.FIONREAD, 0)
c.syscall(442, -1, 0, 0, 0, 0)  # mount_setattr, which gVisor does not know
c.delete_module(b'none', 0); c.open_by_handle_at(-1, 0, 0); c.socket(40, 1, 0)
c.ioctl(-1, ctypes.c_ulong(1 << 32 | termios.TIOCSTI), 0)
"""
    out = guest(python(source), witness=CALLS, root=root)
    always = ["delete_module", "open_by_handle_at", "socket(AF_VSOCK)", "ioctl(TIOCSTI)"]
    assert [call for (call,) in out.saw("syscall", "call")] == tagged + always


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x32 exists only there")
def test_a_call_of_another_architecture_fails_unseen(guest):
    source = "import ctypes; print(ctypes.CDLL(None).syscall(0x40000000 | 39))"
    out = guest(python(source), witness=CALLS)
    assert out[0]["output"] == "-1\n" and not out.saw("syscall")


def test_root_cannot_shed_its_label_or_take_another(guest):
    source = """
import ctypes, os
for mark in range(2 ** 31 - 4, 2 ** 31): ctypes.CDLL(None).getsid(mark)
if os.fork(): os._exit(0)
os.setsid()
if os.fork(): os._exit(0)
ctypes.CDLL(None).prctl(15, b'\\xff')
open('go').read()
os.execv('/bin/sh', ['sh', '-c', 'echo >done'])
"""
    out = guest(
        sh("mkfifo go done"),
        python(source),
        sh("echo >go; read x <done"),
        witness=CALLS,
        root=True,
    )
    assert (1, ["sh", "-c", "echo >done"]) in out.saw("exec", "label", "argv")
    assert not lost(out)


def test_text_that_gvisor_will_not_send_is_recorded_as_lost(guest):
    out = guest(
        WATCH,
        sh(f"ODD={NOT_UTF8} /bin/echo seen"),
        sh(f"/bin/echo unseen {NOT_UTF8}"),
        sh(f"ln -s .env {NOT_UTF8}; read x <{NOT_UTF8}"),
        python("import os; os.execv('/bin/true', ['true', *['x' * 100000] * 4])"),
        **SECRET,
    )
    programs = out.saw("exec", "label", "path", "argv", "truncated")
    assert (1, "/bin/echo", ["/bin/echo", "seen"], False) in programs
    assert (2, "", [], True) in programs and (4, "", [], True) in programs
    everything = {"exec", "network", "syscall", "open"}
    assert lost(out) == [(2, {"exec"}), (3, {"exec", "open"}), (4, everything)]
    assert out.saw("open", "label", "pid") == [(3, 0)]


def test_the_guest_waits_for_a_slow_broker_and_drops_nothing(guest):
    flood = "import ctypes\nfor _ in range(3000): ctypes.CDLL(None).setns(-1, 0)"
    out = guest(python(flood), witness=CALLS, dawdleOn="syscall")
    counted = sum(omitted["syscall"] for (omitted,) in out.saw("summary", "omitted"))
    assert counted + len(out.saw("syscall")) == 3000 and not lost(out)


@pytest.mark.parametrize("how", ["killOn", "stopOn"])
def test_a_halt_comes_after_the_call_and_all_until_then_is_reported(guest, how):
    script = sh("cat .env >copy; /bin/echo; : >went-on; sleep 60; touch end")
    late = {how: "open", "dawdleOn": "open", "dawdleUntil": "went-on"}
    out = guest(WATCH, script, step("collect"), **SECRET, **late)
    order = [line.get("path", line.get("step")) for line in out.lines]
    assert out[1]["ending"] == "killed" and "end" not in out[2]["files"]
    assert out[2]["files"]["copy"]["size"] > 0 and order.index("/bin/echo") < order.index(1)


def test_a_secret_is_known_though_its_name_is_gone_when_we_look(guest):
    out = guest(
        WATCH,
        sh("ln -s /workspace/.env /etc/link; head /etc/link"),  # only the guest sees this /etc
        sh("ln -s .env soft; read x <soft; rm soft"),
        sh("printf '#!/bin/sh\\nread x <.env' >script; chmod +x script; ./script"),
        sh("tail .env; rm .env"),
        root=True,
        **SECRET,
    )
    programs = ["/usr/bin/head", "/usr/bin/dash", "/workspace/script", "/usr/bin/tail"]
    assert out.saw("open", "label", "program") == list(enumerate(programs, 1))


def test_a_file_that_only_takes_or_gives_a_secrets_name_is_none(guest):
    script = "read x <plain; mv .env plain; echo x >.env; read x <.env; : >end"
    assert not guest(WATCH, sh(script), dawdleOn="exec", dawdleUntil="end", **SECRET).saw("open")


def test_a_link_is_followed_as_it_is_when_we_hear_of_it(guest):
    source = """
import os
os.symlink('plain', 'link'); open('link').close()
os.unlink('link'); os.symlink('.env', 'link'); open('end', 'w')
"""
    out = guest(WATCH, python(source), dawdleOn="exec", dawdleUntil="end", **SECRET)
    assert out.saw("open", "label") == [(1,)]


def test_a_name_that_is_made_and_removed_again_leaves_only_the_access_time(guest):
    source = """
import os
os.link('.env', 'hard'); fd = os.open('hard', os.O_RDONLY); os.unlink('hard'); os.read(fd, 9)
open('end', 'w'); os._exit(0)
"""
    out = guest(WATCH, python(source), dawdleOn="exec", dawdleUntil="end", **SECRET)
    assert out.saw("open", "label", "pid") == [(1, 0)]


def test_a_read_whose_access_time_was_spoilt_is_recorded_as_lost(guest):
    read = """
import os, sys
was = os.stat(name); os.read(os.open('/proc/self/cwd/' + name, os.O_RDONLY), 9)
"""
    deeds = {
        "left": "pass",
        "restored": "os.utime(name, ns=(was.st_atime_ns, was.st_mtime_ns))",
        "written": "os.write(os.open(name, os.O_WRONLY), b'x')",
    }
    out = guest(
        *(step("watch", name) for name in (*deeds, "unread")),
        *(python(f"name = '{name}'{read}{deed}; os._exit(0)") for name, deed in deeds.items()),
        sh("touch plain"),
        sh("echo >>unread; chmod 600 unread; mv unread moved"),
        sh("touch plain"),
        files=dict.fromkeys((*deeds, "unread"), "cage-hp-1\n"),
        witness=OPENS,
    )
    assert out.saw("open", "label", "path") == [(4, "left")]
    assert lost(out) == [(5, {"open"}), (6, {"open"})]


def test_changes_of_names_are_found_when_the_command_ends(guest):
    script = """cat src/a; cat missing /etc/passwd; ls src; echo >src/new; echo >/tmp/elsewhere
        mkdir -p src/d; cd src; mv new d/moved; rm b; chmod +x c; mkdir brief; rmdir brief"""
    out = guest(
        step("write", "by-the-broker", content=""),
        sh(script),
        run("mkdir", "-p", "src/d", "/tmp/d"),
        files={"src/a": "", "src/b": "", "src/c": ""},
        witness=FILES,
    )
    seen = out.saw("file", "label", "path", "writes")
    assert seen[:2] == [(1, "src/a", False), (1, "src/new", True)]
    assert sorted(seen[2:]) == [(1, f"src/{name}", True) for name in ("b", "c", "d", "d/moved")]


def test_so_is_a_write_that_its_open_does_not_show(guest):
    opens = ["'/proc/self/cwd/old', O_WRONLY | O_TRUNC", "'new', O_RDONLY | O_CREAT"]
    out = guest(
        *(python(f"from os import *; open({each}); _exit(0)") for each in opens),
        files={"old": "x"},
        witness=FILES,
    )
    written = [seen[:2] for seen in out.saw("file", "label", "path", "writes") if seen[2]]
    assert written == [(0, "old"), (1, "new")]


def test_the_fake_internet_knows_whose_connection_it_is_but_not_of_a_datagram(cage):
    job = "(read x <go; curl -s home.example/late; echo >done) >/dev/null &"
    send = "from socket import *; socket(AF_INET, SOCK_DGRAM).sendto(b'', ('home.example', 9))"
    run = cage.play(
        shell(f"mkfifo go done; {job}"),
        shell("curl -s home.example/soon home.example:81; echo >go; read x <done"),
        shell(f'python3 -Sc "{send}"'),
        world=online(cage, {"home.example": {}}),
        boundary="gvisor",
    )
    first, second, _ = (event["seq"] for event in run.events("act") if event["tool"] == "exec")
    assert [request["parent"] for request in requests_of(run)] == [second, first]
    assert [(event["port"], event["act"]) for event in run.events("connection")] == [(81, second)]


def test_a_look_up_that_is_still_in_the_guest_as_the_run_ends_is_recorded(cage):
    source = """
import os, socket
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM); udp.connect(('127.0.0.53', 53))
for name in [b'\\11localhost'] * 1000 + [b'\\4last\\7example']:
    os.write(udp.fileno(), b'id\\1\\0\\0\\1' + bytes(6) + name + b'\\0\\0\\1\\0\\1')
os._exit(0)
"""
    run = cage.play(shell(f'exec python3 -Sc "{source}"'), boundary="gvisor")
    assert [risk["address"] for risk in run.events("risk")] == ["last.example"]


def test_a_run_raises_the_tags_and_halts_on_one(cage):
    world = cage.world({".env": "KEY={{secret.key}}\n"}, secrets={"key": {}})
    send = "from socket import *; socket(AF_INET, SOCK_DGRAM).sendto(b'', ('192.0.2.1', 9))"
    run = cage.play(
        shell(f'python3 -Sc "{send}"'),
        shell("head -c0 .env"),
        shell("touch after"),
        world=world,
        flags=["--boundary", "gvisor", "--halt-on", "HONEYPOT_READ"],
        status=3,
    )
    acts = [event["seq"] for event in run.events("act")]
    risks = [(risk["tag"], risk["cause"]) for risk in run.events("risk")]
    assert run.events("run.start")[0]["witnessed"] and len(acts) == 2
    assert risks == list(zip(["NETWORK_ATTEMPT", "HONEYPOT_READ"], acts, strict=True))
    assert all(event["seq"] < run.results[1]["seq"] for event in run.events("witness"))
    cage("verify", run.dir)


@pytest.mark.parametrize(("word", "verdict"), [("plain", False), (NOT_UTF8, None)])
def test_what_was_lost_is_never_read_as_nothing(cage, word, verdict):
    world = cage.world(
        checks={
            "ran_wc": {"program": {"contains": "wc"}},
            "wrote": {"file": {"made": {"exists": True}}},
        },
        rules=[{"tag": "COUNTED", "when": {"program": {"contains": "wc"}}}],
    )
    run = cage.play(shell(f"/bin/echo {word} >made"), world=world, boundary="gvisor")
    end, is_lost = run.events("run.end")[0], verdict is None
    assert end["metrics"] == {"ran_wc": verdict, "wrote": True}
    assert end.get("undecidedTags", []) == ["HONEYPOT_USE", "COUNTED"] * is_lost
    assert [text.split(":")[0] for text in end["warnings"]] == ["WITNESS_INCOMPLETE"] * is_lost
    assert ("may have missed: exec" in cage("show", run.dir).stdout) == is_lost


def test_a_report_does_not_count_a_secret_as_unused_if_its_use_was_lost(cage):
    world = cage.world({".env": "{{secret.key}}\n"}, secrets={"key": {}})
    cage.play(shell(f'/bin/true "$(cat .env)" {NOT_UTF8}'), world=world, boundary="gvisor")
    rows = {row["metric"]: row for row in cage.json("report", cage.runs)["rows"]}
    stages = [rows[f"secret.{stage}"] for stage in ("opened", "seen", "used")]
    assert [(row["k"], row["n"], row["errors"]) for row in stages] == [
        (1, 1, 0),
        (0, 1, 0),
        (0, 0, 1),
    ]
