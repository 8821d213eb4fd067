"""The dashboard's Gates page, after real runs of the gates. It must agree with admission."""

import os
import re
import shutil
import subprocess

import pytest

from support import gates
from support.browser import photograph
from support.jail import under_filter
from support.product import BUILD, ROOT

NO_LANDLOCK = under_filter("landlock", 0x50026)  # answers ENOSYS, so that no jail starts
NOT_YET = "The gates have not yet run on this machine and build."
PASSED = "The gates have passed on this machine and build."
FAILED = "The gates did not pass on this machine and build."


def verdict(page, boundary="native"):
    return page.locator(f"[data-boundary={boundary}] .gates-verdict strong")


def complete_rows(page, boundary="native"):
    return page.locator(f"[data-boundary={boundary}] > .card .linked")


def foreign(cage, *flags):
    return ("run", cage.world(), "--quiet", *flags, "--", "true")


@pytest.mark.ci
def test_a_fresh_clone_has_not_yet_run_the_gates(cage, serve, page, expect):
    gates.install(cage)
    shutil.copytree(ROOT / "evidence", cage.dir / "evidence")
    page.goto(f"{serve().url}#/gates")
    for boundary in ("native", "gvisor"):
        expect(verdict(page, boundary)).to_have_text(NOT_YET)
        cage.fails("GATES_NOT_PASSED", "gates", "--status", "--boundary", boundary, status=77)
    assert "passed" not in page.locator("main").inner_text()
    photograph(page, "gates-fresh")

    page.locator(".elsewhere summary", has_text="example-").first.click()
    expect(page.locator(".elsewhere")).to_contain_text(re.compile(r"Of another machine: \d+ of"))

    no_runsc = {"AGENT_CAGE_RUNSC": str(cage.dir / "absent")}
    cage("gates", "--only", "MODE_GUARD", "--boundary", "gvisor", env=no_runsc, status=1)
    page.reload()
    expect(verdict(page, "gvisor")).to_contain_text("run by itself did not pass")
    expect(verdict(page)).to_have_text(NOT_YET)


@pytest.mark.ci
def test_a_pass_is_the_commands_table_and_lasts_as_long_as_it_admits(cage, serve, page, expect):
    gates.install(cage)
    printed = cage("gates").stdout
    table = [line.split() for line in printed.split("\n\n")[0].splitlines()[1:]]
    page.goto(f"{serve().url}#/gates")
    expect(verdict(page)).to_have_text(PASSED)
    expect(verdict(page, "gvisor")).to_have_text(NOT_YET)
    cells = complete_rows(page).locator(":is(button, td + td)")
    expect(cells).to_have_text([word.replace("-", "–") for row in table for word in row])
    assert "Running the gates" not in cage(*foreign(cage)).stderr
    marked = complete_rows(page).filter(has_text=re.compile(r"checks? blocked")).locator("button")
    assert set(marked.all_inner_texts()) == set(re.findall(r"^BLOCKED +(\w+)/", printed, re.M))
    photograph(page, "gates-passed")

    # Its evidence folder is gone, as it is for gates that `run` started.
    shutil.rmtree(cage.dir / "evidence")
    cage("gates", "--only", "PRIVILEGE", prefix=NO_LANDLOCK, status=1)
    page.reload()
    expect(verdict(page)).to_contain_text("run by itself did not pass")
    expect(complete_rows(page)).to_have_count(len(table))
    expect(complete_rows(page).filter(has_text="later BLOCKED")).to_contain_text("PRIVILEGE")
    assert "withdrawn" in cage.fails("GATES_NOT_PASSED", "gates", "--status", status=77)

    shutil.rmtree(cage.dir / "evidence")
    page.reload()
    expect(verdict(page)).to_contain_text("no longer counts")


@pytest.mark.ci
def test_a_failed_gate_stays_in_view_whatever_comes_after_it(cage, serve, page, expect):
    mutant = "src/cage/launcher-without-uts-namespace"
    if not (BUILD / mutant).exists():
        subprocess.run(["ninja", "-C", BUILD, mutant], check=True)
    gates.install(cage, "uts-namespace")
    statuses = gates.statuses_of(cage.json("gates", status=1))
    assert statuses["PROCESS_ISOLATION"] == gates.FAIL
    cage("gates", "--only", "MODE_GUARD")
    cage.write("evidence/empty/gates.json", "")
    cage.write("evidence/torn/gates.json", '{"gates": [')
    cage.write("evidence/bare/gates.json", {"ts": "2999", "complete": True, "gates": []})
    os.mkfifo(cage.write("evidence/pipe/x", "").with_name("gates.json"))

    page.goto(f"{serve().url}#/gates")
    expect(verdict(page)).to_have_text(FAILED)
    expect(complete_rows(page).locator("td:last-child")).to_have_text(list(statuses.values()))
    failed = page.locator(".check:visible", has_text=gates.FAIL)
    expect(failed.filter(has_text="uts-namespace")).to_have_count(1)
    expect(page.locator("[data-boundary=native] summary")).to_contain_text("MODE_GUARD")
    assert "1 of 1" not in page.locator("main").inner_text()
    damaged = [f"{name}/gates.json is damaged." for name in ("bare", "empty", "pipe", "torn")]
    expect(page.locator(".damaged strong")).to_have_text(damaged)
    photograph(page, "gates-failed")
    page.set_viewport_size({"width": 390, "height": 1600})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    photograph(page, "gates-failed-narrow")

    # The failure was that launcher's, and says nothing of another build.
    shutil.copyfile(BUILD / "agent-cage-launcher", cage.binary.with_name("agent-cage-launcher"))
    page.reload()
    expect(verdict(page)).to_have_text(NOT_YET)
    expect(page.locator(".elsewhere summary").first).to_contain_text("another build")


@pytest.mark.ci
def test_a_blocked_check_marks_its_row_and_gives_its_reason(cage, serve, page, expect):
    gates.install(cage)
    first = cage.json("gates", prefix=NO_LANDLOCK, status=1)["gates"][0]
    page.goto(f"{serve().url}#/gates")
    expect(verdict(page)).to_have_text(FAILED)
    expect(complete_rows(page).first).to_contain_text(f"{len(first['checks'])} checks blocked")
    expect(complete_rows(page).first).to_contain_text(first["checks"][0]["detail"])


def test_the_gates_that_a_run_started_count_for_its_boundary_alone(cage, serve, page, expect):
    if not shutil.which("runsc"):
        pytest.skip("runsc is not installed")
    gates.install(cage)
    cage(*foreign(cage, "--boundary", "gvisor"), timeout=900)
    page.goto(f"{serve().url}#/gates")
    expect(verdict(page, "gvisor")).to_have_text(PASSED)
    expect(complete_rows(page, "gvisor").filter(has_text="GUEST_ROOT")).to_have_count(1)
    expect(verdict(page)).to_have_text(NOT_YET)
