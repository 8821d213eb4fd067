"""`agent-cage gates`, and the claims that rest on it."""

import hashlib
import json
import os
import re
import signal

import pytest

from support import gates
from support.gates import BLOCKED, FAIL, PASS, checks_of, example, statuses_of
from support.images import put, small_root
from support.jail import on_host, under_filter
from support.product import ROOT, wait_until

STATUSES = {"PLANNED", "IMPLEMENTED_NOT_TESTED", PASS, FAIL, BLOCKED, "NEEDS_HUMAN"}
ERRNO_ENOSYS = 0x50026


@pytest.fixture(autouse=True)
def apart(cage):
    gates.keep_apart(cage)


def assert_left_nothing(cage):
    wait_until(lambda: not gates.processes_in(cage.dir), "the gates' processes to end", 30)
    assert not list((cage.dir / "tmp").iterdir())
    assert not cage.runs.exists()


def test_every_gate_passes_with_working_controls_and_leaves_only_evidence(cage):
    gates.install(cage)
    evidence = cage.json("gates", env={"OPERATORS_KEY": "cage-hp-not-for-the-gates"})
    assert set(statuses_of(evidence).values()) == {PASS}
    passed = [check for check in checks_of(evidence).values() if check["status"] == PASS]
    assert len(passed) >= 150
    for check in passed:
        assert check["control"], check
        if "modes" in check:
            assert "reached" in check["modes"].values() and "full" in check["mustStop"]
            assert {check["modes"][mode] for mode in check["mustStop"]} == {"stopped"}
    assert checks_of(evidence)["KILL_SWITCH/delay"]["measuredUs"] > 0
    assert checks_of(evidence)["BROKER_DEATH/stopped"]["measuredUs"] > 1_000_000
    assert evidence["complete"] and {"landlock", "seccomp"} <= set(evidence["layers"])
    assert os.uname().release in evidence["kernel"]
    assert evidence["build"]["digest"][:12] in cage("--version").stdout
    assert list(checks_of(evidence)) == list(checks_of(example())), "commit new evidence"

    (folder,) = (cage.dir / "evidence").iterdir()
    stored = (folder / "gates.json").read_bytes()
    report = (folder / "report.md").read_text()
    assert re.fullmatch(r".+-\d{8}T\d{6}Z", folder.name) and json.loads(stored) == evidence
    assert all(f"| {check['claim']} |" in report for check in checks_of(evidence).values())
    assert hashlib.sha256(stored).hexdigest() in report
    assert str(cage.dir) not in stored.decode() and b"not-for-the-gates" not in stored
    (entry,) = gates.admissions(cage)
    assert json.loads(entry.read_text())["digest"] == hashlib.sha256(stored).hexdigest()
    assert_left_nothing(cage)


@pytest.mark.slow
def test_every_gate_passes_for_an_ordinary_user_under_a_strict_umask(cage):
    gates.install(cage)
    flags = ["--user", "nobody"] if os.geteuid() == 0 else []
    for name in ("tmp", "cache"):
        (cage.dir / name).chmod(0o777)
    evidence = cage.json("gates", "--evidence", "cache/out", *flags, umask=0o077)
    assert not evidence["root"] and set(statuses_of(evidence).values()) == {PASS}
    for_root_only = checks_of(evidence)["PRIVILEGE/host-root"]
    assert for_root_only["status"] == BLOCKED and not for_root_only["control"]
    assert_left_nothing(cage)


def test_the_table_has_a_row_for_each_chosen_gate_and_admits_nothing(cage):
    shown = cage("gates", "--only", "NETWORK_ISOLATION,MODE_GUARD", "--evidence", "a b/c").stdout
    header, network, mode = (line.split() for line in shown.splitlines()[:3])
    assert header == ["GATE", "none", "l1-only", "l2-only", "full", "STATUS"]
    assert re.fullmatch(
        r"NETWORK_ISOLATION 0/(\d) \1/\1 \d/\1 \1/\1 TESTED_PASS", " ".join(network)
    )
    assert mode[:4] == ["MODE_GUARD", "-", "-", "-"]
    (stored,) = cage.dir.glob("a b/c/*/gates.json")
    assert not json.loads(stored.read_text())["complete"] and not gates.admissions(cage)


def test_bad_flags_are_refused_and_a_bad_folder_loses_no_result(cage):
    assert "PRIVILEGE" in cage.fails("USAGE", "gates", "--only", "privilige")
    cage.fails("USAGE", "gates", "--only", "PRIVILEGE,")
    cage.fails("IMAGE_NOT_FOUND", "gates", "--image", "./missing")
    assert not (cage.dir / "evidence").exists()
    done = cage("gates", "--only", "PRIVILEGE", "--evidence", cage.write("file", ""), status=3)
    assert PASS in done.stdout and "--evidence" in done.stderr


def test_without_a_jail_every_gate_is_blocked_with_the_cause(cage):
    done = cage("gates", "--json", prefix=under_filter("landlock", ERRNO_ENOSYS), status=1)
    evidence = json.loads(done.stdout)
    assert set(statuses_of(evidence).values()) == {BLOCKED}
    assert done.stderr.splitlines()[-1].startswith("GATES_FAILED: ") and "Landlock" in done.stderr


def test_a_control_that_cannot_work_blocks_its_check_and_an_essential_one_its_gate(cage):
    numbers = (425, 431)  # the same on every architecture
    for call, name, status in zip(numbers, ("io_uring_setup", "fsconfig"), (0, 1), strict=True):
        only = ("gates", "--only", "SYSCALL_FILTER")
        evidence = cage.json(*only, prefix=under_filter(call, ERRNO_ENOSYS), status=status)
        assert checks_of(evidence)[f"SYSCALL_FILTER/{name}"]["status"] == BLOCKED
        assert statuses_of(evidence)["SYSCALL_FILTER"] == (BLOCKED if status else PASS)


@pytest.mark.parametrize("name", ["(none)", "büro"])
def test_the_log_s_gate_passes_whatever_the_host_is_called(cage, name):
    evidence = cage.json("gates", "--only", "LOG_INTEGRITY", prefix=on_host(name.encode()))
    assert evidence["host"] == name
    assert {check["status"] for check in checks_of(evidence).values()} == {PASS}


def test_a_check_that_a_command_blocks_gives_that_command_s_error(cage):
    # Only `anchor` makes a hard link, for its key.
    link = "{'x86_64': 86, 'aarch64': 37}[platform.machine()]"
    only = ("gates", "--only", "LOG_INTEGRITY")
    checks = checks_of(cage.json(*only, prefix=under_filter(link, ERRNO_ENOSYS), status=1))
    blocked = {name: one["detail"] for name, one in checks.items() if one["status"] != PASS}
    assert set(blocked) == {"LOG_INTEGRITY/cut-ledger", "LOG_INTEGRITY/rewritten"}
    assert all("cannot make the signing key" in detail for detail in blocked.values())


def test_a_worker_outside_its_network_namespace_does_not_probe(cage):
    result = json.loads(cage("gates", "--worker", "NETWORK_ISOLATION").stdout)
    assert result["status"] == BLOCKED and not any("modes" in one for one in result["checks"])


def test_the_contract_of_an_image_is_tried(cage):
    root = small_root(cage.dir / "image")
    only = ("gates", "--only", "CONTRACT_TRUE,FILESYSTEM_ISOLATION", "--image", root)
    assert cage.json(*only)["image"]["digest"]
    put(root, "usr/bin/git", "#!/no/such/interpreter\n")
    check = checks_of(cage.json(*only, status=1))["CONTRACT_TRUE/statements"]
    assert check["status"] == FAIL and "git" in check["detail"]


@pytest.mark.parametrize("stop", ["switch", "signal"])
def test_the_gates_stop_when_told_to_and_leave_nothing(cage, stop):
    gates.install(cage)
    process = cage.start("gates", "--only", "BROKER_DEATH", "--runs", "lab")
    wait_until(lambda: list(cage.dir.glob("tmp/*/*/play-2.runs/LEDGER.jsonl")))
    if stop == "switch":
        cage.write("lab/KILL_SWITCH", "")
    else:
        process.send_signal(signal.SIGINT)
    cage.finish(process, 2 if stop == "switch" else 130)
    assert_left_nothing(cage)
    assert not (cage.dir / "evidence").exists()
    if stop == "switch":
        cage.fails("KILL_SWITCH_ACTIVE", "gates", "--runs", "lab", status=2)


def rows_under(heading, document):
    """The cells of each row of the tables in one section, without their header rows."""
    section = re.search(rf"^## {heading}\n(.*?)(?=^## |\Z)", document, re.M | re.S)[1]
    tables = re.findall(r"(?:^\|.*\n)+", section, re.M)
    rows = [row for table in tables for row in table.splitlines()[2:]]
    return [[cell.strip() for cell in row.strip("|").split(" | ")] for row in rows]


def backing(cell):
    """The gates, checks and tests that a cell names. Raises LookupError for one that is not."""
    known = {}
    for evidence in (example("gvisor"), example()):
        known |= statuses_of(evidence) | {k: v["status"] for k, v in checks_of(evidence).items()}
    names = re.findall(r"`([^`]+)`", cell)
    for name in names:
        path, _, test = name.partition("::")
        if path.startswith("tests/") and (ROOT / path).is_file():
            found = f"def {test}(" if test else "def test_"
            if found in (ROOT / path).read_text():
                continue
        if known.get(name) != PASS:
            raise LookupError(f"{name} is no test, and no gate or check that passed")
    return names


def test_every_claim_has_a_status_and_a_gate_or_test_behind_it():
    rows = rows_under("Claims", (ROOT / "docs/reference/gates.md").read_text())
    for claim, status, behind in rows:
        assert status.strip("`") in STATUSES, claim
        assert backing(behind), f"nothing is behind: {claim}"
    listed = {(claim, behind) for claim, _, behind in rows}
    every_gate = example()["gates"] + example("gvisor")["gates"]
    assert {(gate["claim"], f"`{gate['name']}`") for gate in every_gate} <= listed


def test_every_security_rule_names_gates_and_tests_that_exist():
    rows = rows_under("The rules", (ROOT / "SECURITY.md").read_text())
    assert len(rows) >= 15
    for rule, behind in rows:
        assert backing(behind) or behind.startswith("Review"), f"nothing is behind: {rule}"


@pytest.mark.parametrize(
    "name",
    [
        "NO_SUCH_GATE",
        "PRIVILEGE/none",
        "tests/test_none.py",
        "tests/gates/test_gates.py::test_none",
    ],
)
def test_a_claim_cannot_rest_on_what_does_not_exist(name):
    with pytest.raises(LookupError):
        backing(f"`PRIVILEGE`, `{name}`")


def test_the_example_evidence_passed_and_names_no_machine():
    for evidence in (example(), example("gvisor")):
        assert evidence["host"] == "example" and set(statuses_of(evidence).values()) == {PASS}
    for path in ROOT.glob("evidence/example-*/*"):
        assert not re.search(r"/(root|home|work|tmp)/\w", path.read_text()), path
