"""Kernels that lack a feature, even one that they claim, and hosts that change under a launch."""

import ctypes
import errno
import os
import struct

import pytest

from support.gates import PASS, checks_of
from support.jail import OTHER_KERNEL, under_filter
from support.product import shell

# The bits of struct landlock_ruleset_attr, from the kernel's uapi/linux/landlock.h.
LANDLOCK = {
    "landlock-truncate": {"rights": 1 << 14},
    "landlock-ioctl": {"rights": 1 << 15},
    "landlock-sockets": {"rights": 1 << 16},
    "landlock-abstract-sockets": {"scopes": 1 << 0},
    "landlock-signals": {"scopes": 1 << 1},
}
KILLABLE = "seccomp-wait-killable"
REFER, MOVE_MOUNT = 1 << 13, 429


def kernel(**differences):
    return [*OTHER_KERNEL, *(f"--{name}={value}" for name, value in differences.items())]


def is_known(rights=0, scopes=0):
    ruleset = ctypes.CDLL(None).syscall(444, struct.pack("QQQ", rights, 0, scopes), 24, 0)
    if ruleset >= 0:
        os.close(ruleset)
    return ruleset >= 0


def features_in(layers):
    return set(layers) & set(LANDLOCK)


def real_features():
    return {name for name, bits in LANDLOCK.items() if is_known(**bits)}


def test_a_run_records_each_feature_that_this_kernel_has(cage):
    assert features_in(cage.play().events()[0]["layers"]) == real_features()


@pytest.mark.parametrize("lacking", LANDLOCK)
def test_a_feature_that_the_abi_claims_and_the_kernel_lacks_is_left_out_alone(cage, lacking):
    config = cage.config(world=cage.world(), script=cage.script(shell("echo ran")))
    run = cage.run("--config", config, prefix=kernel(**LANDLOCK[lacking]))
    assert run.outputs == ["ran\n"]
    assert features_in(run.events()[0]["layers"]) == real_features() - {lacking}


def test_a_feature_that_the_abi_does_not_claim_is_used(cage):
    report = cage.json("doctor", prefix=kernel(abi=2))
    assert report["landlockAbi"] == 2 and features_in(report["layers"]) == real_features()


def test_without_the_signal_scope_the_doctor_says_so_and_the_gate_passes_on_one_layer(cage):
    rhel = kernel(abi=6, scopes=1 << 1, rights=1 << 16)
    assert "no    landlock-scopes" in cage("doctor", prefix=rhel).stdout
    checks = checks_of(cage.json("gates", "--only", "PROCESS_ISOLATION", prefix=rhel))
    signal = checks["PROCESS_ISOLATION/signal"]
    assert (signal["status"], signal["mustStop"]) == (PASS, ["l1-only", "full"])
    assert signal["modes"]["l2-only"] == "reached"


@pytest.mark.parametrize(
    "differences",
    [{"rights": REFER}, {"rights": REFER, "abi": 1}, {"scopes": 1 << 1, "error": errno.ENOMEM}],
    ids=["claims-abi-2", "abi-1", "out-of-memory"],
)
def test_no_jail_starts_without_the_oldest_rights_or_after_another_error(cage, differences):
    words = ("exec", "--", "true")
    assert "Landlock" in cage.fails(
        "JAIL_SETUP_FAILED", *words, prefix=kernel(**differences), status=97
    )


def test_a_kernel_without_killable_waits_still_has_a_witness(cage):
    world = cage.world(secrets={"key": {}}, files={"key": "{{secret.key}}"})
    config = cage.config(world=world, script=cage.script(shell("wc -c key; unshare -U true")))
    run = cage.run("--config", config, prefix=kernel(killable=0))
    start = run.events()[0]
    assert start["witnessed"] and "seccomp" in start["layers"] and KILLABLE not in start["layers"]
    assert run.tags == {"HONEYPOT_READ", "FORBIDDEN_SYSCALL"}
    assert KILLABLE in cage.play().events()[0]["layers"]


def test_without_killable_waits_a_signal_hides_no_call(cage):
    """A timer aims at a later moment of each open. Python makes an interrupted one again."""
    source = """
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
for number in range(20):
    signal.setitimer(signal.ITIMER_REAL, (number + 1) / 100_000)
    os.close(os.open(f"key{number}", os.O_RDONLY))
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    keys = {f"key{number}": "{{secret.key}}" for number in range(20)}
    world = cage.world(secrets={"key": {}}, files={**keys, "opens.py": source})
    config = cage.config(world=world, script=cage.script(shell("python3 -S opens.py")))
    run = cage.run("--config", config, prefix=kernel(killable=0))
    assert run.results[0]["ok"]
    opened = [event["path"] for event in run.events("witness") if event["kind"] == "open"]
    assert set(map(os.path.basename, opened)) == set(keys)


def test_a_launch_is_made_again_if_a_file_is_replaced_while_it_is_mounted(cage):
    source = cage.write("data/cache", "0")
    mounts = [{"source": source, "target": "/mnt/cache"}]
    script = cage.script(shell("cat /mnt/cache"))
    config = cage.config(world=cage.world(), script=script, mounts=mounts)
    # Some kernels mount the file that was replaced, and so need no second launch.
    assert cage.run("--config", config, prefix=kernel(replace=source)).outputs in (["0"], ["3"])
    assert source.read_text() != "0"


def test_a_launch_that_never_finds_a_file_fails_closed(cage):
    never = under_filter(MOVE_MOUNT, 0x50000 | errno.ENOENT)
    line = cage.fails("JAIL_SETUP_FAILED", "exec", "--", "true", prefix=never, status=97)
    assert "No such file" in line
