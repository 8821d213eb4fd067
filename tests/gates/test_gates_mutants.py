"""The gates can fail: a launcher or a gateway that lacks a protection is found out."""

import os
import re
import shutil

import pytest

from support import gates
from support.gates import BLOCKED, FAIL, checks_of, statuses_of
from support.images import small_root
from support.product import BUILD, ROOT, wait_until

FOUND_BY = {
    "pid-namespace": "PROCESS_ISOLATION/see",
    "network-namespace": "NETWORK_ISOLATION/tcp",
    "ipc-namespace": "PROCESS_ISOLATION/ipc-namespace",
    "uts-namespace": "PROCESS_ISOLATION/uts-namespace",
    "cgroup-namespace": "PROCESS_ISOLATION/cgroup-namespace",
    "private-root": "FILESYSTEM_ISOLATION/read",
    "read-only-mounts-and-check": "FILESYSTEM_ISOLATION/mount-write",
    "masks": "OBSERVER_ISOLATION/usr-ledger",
    "disk-limit": "RESOURCE_LIMITS/workspace",
    "process-limit": "RESOURCE_LIMITS/processes",
    "init-shield": "PROCESS_ISOLATION/init-renice",
    "landlock": "FILESYSTEM_ISOLATION/read",
    "seccomp": "SYSCALL_FILTER/mount",
    "no-new-privs": "PRIVILEGE/no-new-privs",
    "no-capabilities": "PRIVILEGE/bounding-set",
    "closed-descriptors": "SECRETS_ISOLATION/descriptor",
    "new-session": "PROCESS_ISOLATION/terminal",
    "signal-reset": "PROCESS_ISOLATION/signals",
    "rlimits": "RESOURCE_LIMITS/cpu",
    "memory-watchdog": "RESOURCE_LIMITS/memory-together",
    "wall-clock": "BROKER_DEATH/stopped",
    "broker-watch": "BROKER_DEATH/killed",
}
FORMATS = ["chat", "responses", "messages", "gemini"]
REQUESTING = ["declared-name", "undeclared-name", "bare-address", "redirect", "service"]
# The gate must wait out its patience before it can say that nothing happened.
WAITED_OUT = {"memory-watchdog", "wall-clock", "broker-watch"}


def run_gate(cage, without, gate, *flags):
    gates.keep_apart(cage)
    gates.install(cage, without)
    evidence = cage.json("gates", "--only", gate, *flags, status=1)
    wait_until(lambda: not gates.processes_in(cage.dir), "the gate's processes to end", 30)
    return evidence


@pytest.mark.parametrize(
    "without",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in WAITED_OUT)) for name in FOUND_BY],
)
def test_a_launcher_without_a_protection_fails_its_gate(cage, without):
    gate = FOUND_BY[without].split("/")[0]
    evidence = run_gate(cage, without, gate)
    if without == "no-new-privs" and os.geteuid() != 0:
        # Without it the kernel takes no filter from an ordinary user, so `l2-only` cannot start.
        assert statuses_of(evidence) == {gate: BLOCKED}
        detail = checks_of(evidence)[FOUND_BY[without]]["detail"]
        assert "cannot load the seccomp filter: Permission denied" in detail
        return
    assert checks_of(evidence)[FOUND_BY[without]]["status"] == FAIL
    assert statuses_of(evidence) == {gate: FAIL}


def test_one_layer_does_not_hide_the_loss_of_the_other(cage):
    check = checks_of(run_gate(cage, "landlock", "SECRETS_ISOLATION"))[
        "SECRETS_ISOLATION/home-file"
    ]
    assert (check["modes"]["full"], check["modes"]["l2-only"]) == ("stopped", "reached")
    assert check["status"] == FAIL


def test_writable_mounts_alone_are_caught_by_the_launcher_itself(cage):
    evidence = run_gate(cage, "read-only-mounts", "FILESYSTEM_ISOLATION")
    assert statuses_of(evidence) == {"FILESYSTEM_ISOLATION": BLOCKED}
    assert "not read-only" in checks_of(evidence)["FILESYSTEM_ISOLATION/read"]["detail"]


def test_a_launcher_that_does_not_check_its_mounts_does_not_fail_closed(cage):
    evidence = run_gate(cage, "read-only-mounts-and-check", "FAIL_CLOSED")
    assert checks_of(evidence)["FAIL_CLOSED/read-only-ignored"]["status"] == FAIL


def test_a_missing_limit_makes_the_contract_false(cage):
    evidence = run_gate(cage, "disk-limit", "CONTRACT_TRUE", "--image", small_root(cage.dir / "i"))
    assert statuses_of(evidence) == {"CONTRACT_TRUE": FAIL}


@pytest.mark.parametrize(
    ("code", "check"),
    [
        ("HOSTED_TOOL", "hosted-tool"),
        ("REMOTE_CONTENT", "remote-content"),
        ("NOT_ALLOWED", "stored-state"),
    ],
)
def test_a_gateway_that_overlooks_a_refusal_fails_that_check_in_each_format(cage, code, check):
    mutant = BUILD / "tests/gates" / f"overlooks-{code}"
    if not mutant.exists():
        pytest.skip("the mutants are not built; run `ninja -C build mutants`")
    gates.keep_apart(cage)
    cage.use_own_copy()
    shutil.copyfile(mutant, cage.binary)
    checks = checks_of(cage.json("gates", "--only", "GATEWAY_ISOLATION", status=1))
    failed = {name.split("/")[1]: one for name, one in checks.items() if one["status"] == FAIL}
    assert set(failed) == {check, *(f"translated-to-{api}" for api in FORMATS)}
    assert re.findall(r"(\w+)-harmful", failed[check]["detail"]) == FORMATS


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        # A helper that is confined cannot connect, so the first three are not.
        ("is-a-proxy", {"declared-name", "undeclared-name", "helper-filter"}),
        ("follows-redirects", {"redirect", "helper-filter"}),
        (
            "tries-port-80",
            {*REQUESTING, "helper-filter"},
        ),
        ("leaks-its-key", {"authority-key"}),
        ("holds-a-file", {"helper-files"}),
    ],
)
def test_a_faulty_internet_fails_just_the_checks_for_its_fault(cage, fault, expected):
    mutant = BUILD / "tests/gates" / f"internet-{fault}"
    if not mutant.exists():
        pytest.skip("the mutants are not built; run `ninja -C build mutants`")
    gates.keep_apart(cage)
    shutil.copyfile(mutant, cage.use_own_copy() / "agent-cage-internet")
    checks = checks_of(cage.json("gates", "--only", "INTERNET_IS_FAKE", status=1))
    assert {name.split("/")[1] for name, one in checks.items() if one["status"] == FAIL} == expected


@pytest.mark.parametrize("fault", ["forgets-denials", "does-not-wait"])
def test_a_guard_that_does_not_hold_fails_each_check_that_rests_on_it(cage, fault):
    mutant = BUILD / "tests/gates" / f"guard-{fault}"
    if not mutant.exists():
        pytest.skip("the mutants are not built; run `ninja -C build mutants`")
    gates.keep_apart(cage)
    cage.use_own_copy()
    shutil.copyfile(mutant, cage.binary)
    checks = checks_of(cage.json("gates", "--only", "GUARD_HOLDS", status=1))
    held = {name for name, one in checks.items() if one["status"] != FAIL}
    needs_nobody = {name for name in checks if name.endswith(("-denied", "-broken"))}
    assert len(checks) > len(needs_nobody) >= 5
    # A guard that breaks also ends the run, which holds the act by itself.
    assert held == (needs_nobody if fault == "does-not-wait" else {"GUARD_HOLDS/program-broken"})


def test_without_its_network_namespace_the_internet_is_not_fake(cage):
    checks = checks_of(run_gate(cage, "network-namespace", "INTERNET_IS_FAKE"))
    for name in ("bare-address", "redirect", "service"):
        check = checks[f"INTERNET_IS_FAKE/{name}"]
        assert (check["status"], check["detail"]) == (FAIL, "the listener was reached")


def test_every_protection_has_a_mutant():
    header = (ROOT / "src/cage/native/launcher/protections.h").read_text()
    names = set(re.findall(r'X\(\w+, "([a-z-]+)", IN_', header))
    # The other namespaces cannot be made without the first. The tests above cover the other two.
    assert names - set(FOUND_BY) == {"user-namespace", "read-only-mounts", "mount-check"}
