"""Runs a command as on a kernel that lacks some features of Landlock or seccomp, or on a host
that replaces a file just as a launch mounts it.

A filter cannot read a ruleset, so for Landlock this process answers through the filter's listener.
A jail beneath it then has no witness.
"""

import argparse
import ctypes
import errno
import fcntl
import os
import platform
import select
import socket
import struct
import sys

SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]
MOVE_MOUNT, CREATE_RULESET, ASK_FOR_ABI = 429, 444, 1
REPLACEMENTS = 3
NEW_LISTENER, WAIT_KILLABLE = 1 << 3, 1 << 5
LOAD, EQUALS, HAS_BITS, RETURN = 0x20, 0x15, 0x45, 6
ALLOW, NOTIFY, FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
RECEIVE, SEND, CONTINUE = 0xC0502100, 0xC0182101, 1


def load_filter(steps, flags=0):
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0
    result = libc.syscall(SECCOMP, 1, flags, struct.pack("HP", len(steps), ctypes.addressof(code)))
    assert result >= 0
    return result


def answer(options, pid, address, size, flags):
    """The value, the error and the flags of the response."""
    if flags == ASK_FOR_ABI:
        return (options.abi, 0, 0) if options.abi else (0, 0, CONTINUE)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        ruleset = os.pread(memory.fileno(), size, address).ljust(24, b"\0")
    rights, _, scopes = struct.unpack_from("QQQ", ruleset)
    lacks = rights & options.rights or scopes & options.scopes
    return (0, -options.error, 0) if lacks else (0, 0, CONTINUE)


def replace(path, launches, pid):
    """As ldconfig does, at the first mount of each of the first launches."""
    if pid not in launches and len(launches) < REPLACEMENTS:
        launches.add(pid)
        with open(f"{path}~", "w") as new:
            new.write(str(len(launches)))
        os.rename(f"{path}~", path)
    return 0, 0, CONTINUE


def supervise(options):
    call, launches = MOVE_MOUNT if options.replace else CREATE_RULESET, set()
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        steps = [(LOAD, 0, 0, 0), (EQUALS, 0, 1, call), (RETURN, 0, 0, NOTIFY)]
        listener = load_filter([*steps, (RETURN, 0, 0, ALLOW)], NEW_LISTENER)
        socket.send_fds(theirs, [b"."], [listener])
        os.execv(options.command[0], options.command)
    theirs.close()
    (listener,), ended = socket.recv_fds(ours, 1, 1)[1], os.pidfd_open(child)
    while ended not in select.select([listener, ended], [], [])[0]:
        notice = bytearray(80)
        try:
            fcntl.ioctl(listener, RECEIVE, notice)
            name, pid, *_, address, size, flags = struct.unpack_from("QIIiIQQQQ", notice)
            if options.replace:
                response = replace(options.replace, launches, pid)
            else:
                response = answer(options, pid, address, size, flags & 0xFFFFFFFF)
            fcntl.ioctl(listener, SEND, struct.pack("QqiI", name, *response))
        except FileNotFoundError:
            continue
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--abi", type=int, help="the ABI that Landlock claims")
    parser.add_argument("--rights", type=int, default=0, help="file rights that it refuses")
    parser.add_argument("--scopes", type=int, default=0, help="scopes that it refuses")
    parser.add_argument("--error", type=int, default=errno.EINVAL, help="how it refuses them")
    parser.add_argument("--killable", type=int, default=1, help="0 refuses WAIT_KILLABLE_RECV")
    parser.add_argument("--replace", help="a file to replace; not with a change to Landlock")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.killable:
        call = [(LOAD, 0, 0, 0), (EQUALS, 0, 3, SECCOMP)]
        flags = [(LOAD, 0, 0, 24), (HAS_BITS, 0, 1, WAIT_KILLABLE)]
        load_filter([*call, *flags, (RETURN, 0, 0, FAIL | errno.EINVAL), (RETURN, 0, 0, ALLOW)])
    if options.abi or options.rights or options.scopes or options.replace:
        sys.exit(supervise(options))
    os.execv(options.command[0], options.command)


if __name__ == "__main__":
    main()
