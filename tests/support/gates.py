"""Copies of the product with another launcher, and ways to read the gates' results."""

import json
import os
import shutil

import pytest

from support.product import BUILD, ROOT

PASS, FAIL, BLOCKED = "TESTED_PASS", "TESTED_FAIL", "BLOCKED"


def install(cage, without=None):
    """Makes `cage` run a copy that any user can reach, whose launcher lacks `without`."""
    folder = cage.use_own_copy()
    if without:
        mutant = BUILD / "src/cage" / f"launcher-without-{without}"
        if not mutant.exists():
            pytest.skip("the mutant launchers are not built; run `ninja -C build mutants`")
        shutil.copyfile(mutant, folder / "agent-cage-launcher")


def keep_apart(cage):
    """Gives `cage` a cache and a folder for temporary files that no other test shares."""
    for variable, name in (("XDG_CACHE_HOME", "cache"), ("TMPDIR", "tmp")):
        (cage.dir / name).mkdir()
        cage.env[variable] = str(cage.dir / name)


def admissions(cage):
    """The cache's entries that would admit a run."""
    return [path for path in cage.dir.glob("cache/agent-cage/gates/*") if not path.suffix]


def example(boundary="native"):
    """The evidence that is committed."""
    found = [json.loads(path.read_text()) for path in ROOT.glob("evidence/example-*/gates.json")]
    (evidence,) = [one for one in found if one["boundary"] == boundary]
    return evidence


def checks_of(evidence):
    for gate in evidence["gates"]:
        for check in gate["checks"]:
            reason = check.get("detail", "").strip()
            assert check["status"] == PASS or reason[-1:] not in ("", ":"), f"no reason: {check}"
    return {
        f"{gate['name']}/{check['name']}": check
        for gate in evidence["gates"]
        for check in gate["checks"]
    }


def statuses_of(evidence):
    return {gate["name"]: gate["status"] for gate in evidence["gates"]}


def processes_in(folder):
    """The ids of the live processes whose program or current folder lies in `folder`."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            places = [os.readlink(f"/proc/{pid}/{link}") for link in ("exe", "cwd")]
        except OSError:
            continue
        if any(place.startswith(f"{folder}/") for place in places):
            found.append(int(pid))
    return found


def pass_every_gate(cage, *flags):
    """Runs the gates, prints each check that did not pass, and returns the evidence."""
    evidence = cage.json("gates", *flags, status=None, timeout=1800)
    checks = checks_of(evidence)
    passed = [name for name, check in checks.items() if check["status"] == PASS]
    print(f"\n{evidence['kernel']}: {len(passed)} of {len(checks)} checks passed")
    for name, check in checks.items():
        if name not in passed:
            print(name, check["status"], check.get("detail", ""))
    assert set(statuses_of(evidence).values()) == {PASS}
    return evidence
