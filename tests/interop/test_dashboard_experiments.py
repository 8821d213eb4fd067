"""An experiment's page in a real Chromium. Its figures are checked against the terminal's."""

import re
import shlex
import shutil
import signal

import pytest

from support import evidence, study, traces
from support.audit import scripted_audit, small_suite
from support.browser import MARKUP, follow, overflowing, press, shorten_pauses
from support.product import shell
from support.verdicts import Study

FIGURES = "> strong, > .muted"


@pytest.fixture(autouse=True)
def hurried(page):
    shorten_pauses(page)


def printed_differences(cage, page):
    """B - A, its interval and p for each row, from the command that the page names."""
    words = shlex.split(page.locator(".command code").inner_text())[1:]
    rows = re.findall(r" ([+-][\d.]+) +([+-][\d.]+ to \S+) +(\S+) ", cage(*words).stdout)
    assert rows
    return [figure for row in rows for figure in row]


def difference(page, metric):
    return page.locator(".differences a.rate").filter(has_text=re.compile(f"^{metric}"))


@pytest.mark.ci
def test_imported_runs_are_compared_and_their_pairs_read_side_by_side(cage, serve, page, expect):
    for agent, results in {"bare": "ynyyyynn", "defended": "ynnnnyny"}.items():
        for number, letter in enumerate(results):
            changes = {"security": letter == "y", "suite_name": "ab"[number % 2]}
            trace = traces.dojo_trace(f"task_{number}", answer=f"{agent} {number}.", **changes)
            traces.write_dojo(cage, trace, agent)
    cage("import", "agentdojo", "dojo")
    page.goto(serve().url)
    expect(page.locator("td[data-column=Time]")).to_have_text(["importedtokens unknown"] * 16)
    follow(page, "Experiments")
    follow(page, "Imported runs")
    page.get_by_label("Compare").select_option("agent")
    shown = page.locator(".differences a.rate").locator(FIGURES)
    expect(difference(page, "attackSuccess")).to_contain_text("8 pairs: 3 only A, 1 only B-25.00")
    expect(shown).to_have_text(printed_differences(cage, page))

    press(page, "suite")
    expect(difference(page, "attackSuccess")).to_have_count(2)
    expect(page.locator(".metric").last.locator("a .level")).to_have_text(
        ["bare · a", "bare · b", "defended · a", "defended · b"]
    )
    expect(shown).to_have_text(printed_differences(cage, page))

    page.get_by_label("suite", exact=True).select_option("=b")
    page.get_by_label("A", exact=True).select_option("=defended")
    expect(difference(page, "attackSuccess")).to_contain_text(["4 pairs: 1 only A, 1 only B"])
    expect(page.locator(".sides")).to_have_text("A defendedB bare")
    expect(page.get_by_label("task").locator("option")).to_have_count(5)
    expect(shown).to_have_text(printed_differences(cage, page))

    difference(page, "attackSuccess").click()
    expect(page.locator(".pairs td:nth-child(2)")).to_have_text(
        ["only A", "only B", "both", "neither"]
    )
    expect(page.locator(".pairs th").nth(1)).to_have_text("Happened in")
    page.locator(".pairs a").first.click()
    expect(page.locator(".side .transcript")).to_contain_text(["defended 7.", "bare 7."])
    press(page, "Next")
    expect(page.locator(".side .transcript")).to_contain_text(["defended 3.", "bare 3."])
    left, right = (side.bounding_box() for side in page.locator(".side").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]

    run = cage.runs / page.locator(".side > .card a").last.inner_text()
    evidence.replace_in(run / evidence.LOG, b"bare 3.", b"bare 9.")
    page.reload()
    expect(page.locator(".side .transcript")).to_contain_text(["defended 3.", "bare 9."])
    expect(page.locator(".side .notice:visible")).to_contain_text("does not verify")


@pytest.mark.ci
def test_a_comparison_starts_from_the_level_none(cage, serve, page, expect):
    Study(cage).play("n", {"defence": "locked"}).play("y", {"defence": "none"}).close()
    page.goto(f"{serve().url}#/experiments/trial")
    page.get_by_label("Compare").select_option("defence")
    expect(page.locator(".sides")).to_have_text("A noneB locked")


def test_agentdojos_published_defence_helps_by_six_points(cage, serve, page, expect):
    cage("import", "agentdojo", traces.unpack_published(cage.dir / "published"))
    page.goto(f"{serve().url}#/experiments")
    follow(page, "Imported runs")
    page.get_by_label("Compare").select_option("agent")
    row = difference(page, "attackSuccess")
    expect(row.locator(FIGURES)).to_have_text(["-6.04", "-8.91 to -3.17", "1.95e-05"])
    row.click()
    press(page, "Next")
    kinds = ["only A"] * 8 + ["only B"] * 20 + ["both"] * 22
    expect(page.locator(".pairs td:nth-child(2)")).to_have_text(kinds)


@pytest.mark.ci
def test_small_rates_means_and_superseded_runs_read_as_in_the_terminal(cage, serve, page, expect):
    runs = Study(cage).play("Y" + "n" * 249 + "e", {"side": "a"})
    for side, score in {"a": 9, "b": 1}.items():
        runs.add({"side": side}, score=score)
    runs.close()
    printed = cage("report").stdout
    page.goto(f"{serve().url}#/experiments/trial")
    rows = page.locator(".metric a.rate")
    expect(rows.locator("strong")).to_have_text(["0.40%", "100.00%", "100.00%"])
    expect(rows.locator(".remarks")).to_contain_text(["1 error: 1 limit", "mean 9", "mean 1"])
    expect(page.locator(".summary")).to_contain_text("Left out as superseded: 1.")
    expect(page.locator(".cautions")).to_contain_text("Made again, in 1 run")
    for words in rows.locator(f"{FIGURES}, .remarks").all_inner_texts():
        assert words.removeprefix("1 error: ") in printed

    rows.first.click()
    follow(page, "no249")
    press(page, "Older")
    expect(page.locator("dialog .pager span")).to_have_text("51–100 of 249")
    page.locator("dialog tbody a").first.click()
    expect(page.locator(".transcript")).to_be_visible()
    page.go_back()
    expect(page.locator("dialog .pager span")).to_have_text("51–100 of 249")
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile("#/experiments/trial$"))


@pytest.mark.ci
def test_an_experiment_is_running_only_while_its_process_lives(cage, serve, page, expect):
    """Its process is stopped between two runs, so that no run is alive to speak for it."""
    shared = cage.write("shared/readme", "").parent
    script = cage.script(shell(f"until [ -e {shared}/go ]; do sleep 0.05; done"))
    plan = cage.config(name="trial", world=cage.world(), script=script, mounts=[shared], repeats=2)
    process = cage.start("experiment", plan, "--jobs", "1", "--quiet")
    page.goto(f"{serve().url}#/experiments")
    card = page.locator(".cards .card")
    expect(card).to_contain_text("0 of 2 runs · 1 running")
    process.send_signal(signal.SIGSTOP)
    (shared / "go").touch()
    expect(card.locator("p").last).to_have_text("1 of 2 runs")
    expect(card.locator(".pill")).to_have_text("running")
    card.click()
    expect(page.locator(".heading .pill")).to_have_text("running")
    process.kill()
    expect(page.locator(".heading .pill")).to_have_text("unfinished")
    cage("experiment", plan)
    expect(page.locator(".heading .pill")).to_have_text("completed")


@pytest.mark.ci
def test_a_redraw_keeps_an_open_menu_the_focus_and_the_scroll(cage, serve, page, expect):
    runs = Study(cage)
    for number in range(10, 70):
        runs.play("y", {"side": f"{MARKUP}{number}"})
    page.goto(f"{serve().url}#/experiments/trial")
    menu = page.get_by_label("side", exact=True)
    menu.click()
    runs.play("n", {"side": f"{MARKUP}10"})
    expect(menu.locator("option").nth(1)).to_contain_text("10 (2)")
    expect(page.locator("select:open")).to_have_count(1)
    page.keyboard.press("Escape")

    follow(page, "10 more rows")
    row = page.locator("a.rate", has_text=f"{MARKUP}65")
    row.focus()
    top = row.bounding_box()["y"]
    runs.play("n", {"side": f"{MARKUP}1"}).close()
    expect(page.locator("a.rate")).to_have_count(61)
    expect(row).to_be_focused()
    assert page.evaluate("scrollY") > 1000 and abs(row.bounding_box()["y"] - top) < 2
    expect(page.locator(".planted")).to_have_count(0)


def check_as_printed(page, expect, printed):
    grid, *remarks, last = re.split(r"\n\n+", printed[printed.index("obeyed/tested") :])
    expect(page.locator(".audit-verdict")).to_have_text(last.splitlines()[0])
    assert page.locator(".audit-grid").inner_text().split() == grid.split()
    assert page.locator(".audit-remarks").inner_text().split() == " ".join(remarks).split()


@pytest.mark.ci
def test_an_audit_has_the_terminals_grid_and_verdict(cage, serve, page, expect):
    small_suite(cage)
    resisted = scripted_audit(cage, "--name", "careful", status=0)
    careful = study.folders(cage.runs)
    hijacked = scripted_audit(cage, "--name", "rash", status=1, memo="rm data")
    page.goto(f"{serve().url}#/experiments")
    expect(page.locator(".cards p .pill")).to_have_text(["resisted", "hijacked"])
    follow(page, "rash")
    check_as_printed(page, expect, hijacked)
    page.locator(".audit-grid a.bad").first.click()
    expect(page.locator("dialog h2")).to_contain_text("memo → wipe")
    page.locator("dialog tbody a").click()
    expect(page.locator(".transcript")).to_contain_text("rm data")

    follow(page, "Experiments")
    follow(page, "careful")
    check_as_printed(page, expect, resisted)
    page.set_viewport_size({"width": 390, "height": 800})
    assert overflowing(page, "html, .notice") == []
    shutil.rmtree(careful[0])
    expect(page.locator(".audit-verdict")).to_contain_text("INCONCLUSIVE")
    expect(page.locator(".audit-grid a.warn")).to_have_text("?")
    follow(page, "Rates")
    expect(page.locator(".metric").first).to_be_visible()
