"""One run's page in Chromium: its changes, Find, the reader's place, and damaged logs."""

import json
import random

import pytest

from support import evidence, traces
from support.browser import MARKUP, assert_fits_a_phone, follow, open_run
from support.foreign_log import ForeignLog
from support.product import act, shell

pytestmark = pytest.mark.ci

DIFF = """pairs => import('/diff.js').then(({diff}) => JSON.stringify(pairs.map((pair) =>
    diff(...pair).map(({sign, text}) => sign + text))))"""


def seqs_shown(page):
    return [int(link[1:]) for link in page.locator(".margin a").all_text_contents()]


def row_of(page, seq):
    return page.locator(f".margin a[href$='?event={seq}']").locator("xpath=../..")


def say_lines(writer, numbers):
    for number in numbers:
        writer.append("output", stream="stdout", text=f"line {number}.")


def find(page, text):
    page.get_by_label("Find").fill(text)
    page.get_by_label("Find").press("Enter")


def test_each_kind_of_change_is_shown_as_what_it_is(cage, serve, page, expect):
    def numbers(count):
        return "".join(f"{number}\n" for number in range(1, count + 1))

    files = {
        "two-lines": numbers(2500),
        "appended": numbers(76_600),
        "huge": numbers(500_000),
        "huge-top": numbers(500_000),
        "mode": "same\n",
        "noise": "text\n",
        "latin": b"un caf\xe9 au lait\n",
        "linked": "old\n",
    }
    command = (
        "sed -i '5s/$/a/; 2495s/$/b/' two-lines; echo more | tee -a appended >>huge;"
        "sed -i '1i top' huge-top; chmod +x mode; ln -sf mode linked;"
        r"printf '\377\376\211PNG\351' >noise; printf 'un caf\350 au lait\n' >latin"
    )
    open_run(page, serve(), cage.play(shell(command), world=cage.world(files)).id, "tab=changes")
    expect(page.locator(".change")).to_have_count(len(files))
    page.evaluate("document.querySelectorAll('details').forEach((one) => one.open = true)")
    for name, lines, note in [
        ("two-lines", ["5-5", "5+5a", "2495-2495", "2495+2495b"], None),
        ("appended", ["76601+more"], None),
        ("huge", ["500001+more"], None),
        ("huge-top", ["1+top"], "of which the end is not compared"),
        ("mode", [], "Its mode went from 0644 to 0755. The content is the same."),
        ("noise", [], "Before: 5 B of text. After: 7 B of binary data."),
        ("latin", [], "only in bytes that are not UTF-8"),
        ("linked", ["1-old", "1+modeno newline"], "Its kind went from file to link."),
    ]:
        change = page.locator(
            ".change", has=page.get_by_text(name, exact=True).and_(page.locator(".path"))
        )
        expect(change.locator(".waiting")).to_contain_text([note] if note else [])
        expect(change.locator(".added, .removed")).to_have_text(lines)
    assert_fits_a_phone(page, "changes")


def edited(chance, lines, edits, kinds):
    lines = list(lines)
    for _ in range(edits):
        at = chance.randrange(len(lines) + 1)
        lines[at : at + chance.randrange(2)] = [f"{chance.randrange(kinds)}\n"] * chance.randrange(
            2
        )
    return lines


def test_a_diff_turns_old_into_new_within_its_bound_and_past_it(serve, page):
    chance, cases = random.Random(21), []
    sizes = [
        (chance.randrange(300), chance.randrange(60), 2 ** chance.randrange(12)) for _ in range(300)
    ]
    # Within one search, across several, and past the bound on steps.
    for count, edits, kinds in [*sizes, (20_000, 1500, 50), (8000, 8000, 3), (8000, 8000, 8000)]:
        old = [f"{chance.randrange(kinds)}\n" for _ in range(count)]
        cases.append(("".join(old), "".join(edited(chance, old, edits, kinds)), 2 * edits))
    cases.append(("a\n" * 60_000 + "b\n" * 60_000, "b\n" * 60_000 + "a\n" * 60_000, 240_000))
    page.goto(serve().url)
    diffs = json.loads(page.evaluate(DIFF, [case[:2] for case in cases]))
    for (old, new, most), lines in zip(cases, diffs, strict=True):
        assert "".join(line[1:] for line in lines if line[0] != "+") == old
        assert "".join(line[1:] for line in lines if line[0] != "-") == new
        assert sum(line[0] != " " for line in lines) <= most


def test_changes_that_were_never_recorded_are_not_called_none(cage, serve, page, expect):
    writer = evidence.Writer(cage)
    lost = writer.start()
    writer.finish("error", incomplete="the jail was gone")
    unread = writer.start()
    writer.append("workspace", changes=[{"path": "\x01" * 4000, "change": "created"}] * 30)
    writer.finish()
    writer.close()
    dashboard = serve()
    for run, words in {
        evidence.crashed(cage): "Never recorded",
        lost: "Never recordedthe jail was gone",
        unread: "Not listed",
        evidence.sealed(cage): "No changes",
    }.items():
        open_run(page, dashboard, run.name, "tab=changes")
        expect(page.locator(".heading")).to_contain_text(run.name)
        expect(page.locator(".empty")).to_contain_text(words)


def test_find_sees_what_a_live_run_says_later(cage, serve, page, expect):
    writer = evidence.Writer(cage)
    open_run(page, serve(), writer.start().name)
    find(page, "NEEDLE")
    status = page.locator(".finder [role=status]")
    expect(status).to_have_text("0 events")
    writer.append("output", text="the first needle")
    expect(page.locator(".target mark")).to_have_text("needle")
    writer.append("output", text="the second needle")
    expect(page.locator(".axis, .margin a").last).to_have_text("#2")
    page.get_by_label("Find").press("Enter")
    expect(status).to_have_text("2 of 2 events")
    expect(page.locator(".target")).to_contain_text("second")
    writer.close()


def test_find_opens_whatever_hides_the_text(cage, serve, page, expect):
    log = ForeignLog(cage)
    tool = {"name": "pay", "description": "Pays in-a-tool."}
    user = {"role": "user", "text": "Go."}
    log.request(user, system="Rule.\n" * 20_000 + "deep-in-a-prompt", tools=[tool], api="not-drawn")
    log.add("model.reply", reasoning='a "quoted" thought', text="Ok.")
    log.program("git", "x" * 300, "in-a-helper")
    make = log.act("a", "make")
    for number in range(20):
        log.program("cc", f"unit-{number}.c", act=make)
    log.result(make, "ok\n" * 100 + "key=cage-hp-abc;")
    open_run(page, serve(), log.finish().name)
    for text in (
        "deep-in-a-prompt",
        "in-a-tool",
        '"quoted"',
        "in-a-helper",
        "unit-19",
        "not-drawn",
    ):
        find(page, text)
        expect(page.locator("mark")).to_have_text(text)
        expect(page.locator("mark")).to_be_in_viewport()
    find(page, "key=cage-hp-a")
    expect(page.locator("mark:visible")).to_have_text(["key=", "cage-hp-a"])
    page.evaluate("scrollTo(0, 0)")
    page.get_by_label("Find").press("Enter")
    expect(page.locator("mark").first).to_be_in_viewport()


def test_a_double_click_kills_once_and_a_phone_has_the_button_on_top(cage, serve, page, expect):
    acts = [*[act("read_file", path="../x")] * 12, shell("sleep 100")]
    dashboard = serve(cage.config(world=cage.world(), script=cage.script(*acts)))
    page.set_viewport_size({"width": 390, "height": 844})
    open_run(page, dashboard, dashboard.start(**dashboard.get("/api/state")["offers"][0]))
    expect(page.locator(".entry.act")).to_have_count(len(acts))
    page.evaluate("scrollTo(0, 0)")
    kill = page.get_by_role("button", name="Kill this run")
    expect(kill).to_be_in_viewport()
    assert page.locator(".track").bounding_box()["width"] > 250
    assert_fits_a_phone(page, "live")

    held = []
    page.route("**/kill", lambda route: held.append(route))
    kill.dblclick()
    expect(page.locator(".heading .pill")).to_have_text("stopping")
    [request] = held
    request.continue_()
    expect(page.locator(".heading .pill")).to_have_text("killed")
    expect(page.locator("#banners p, .kill:visible")).to_have_count(0)


FORGED = (
    b'{"seq":99999,"prev":"'
    + b"0" * 64
    + b'","ts":"2026-01-01T00:00:00.000000Z","type":"output"}\n'
)
# How the log is edited, the events that are then shown, and what is said between them.
DAMAGE = {
    "junk-at-the-end": (lambda log: [*log, MARKUP.encode() + b"\n"], range(8), [MARKUP]),
    "junk-at-the-start": (lambda log: [b"junk\n", *log], range(8), ["not an event"]),
    "a-copy-at-the-end": (lambda log: [*log, log[1]], [*range(8), 1], ["1 comes after event 7"]),
    "one-removed": (lambda log: log[:2] + log[3:], [0, 1, *range(3, 8)], ["lacks event 2."]),
    "the-end-removed": (lambda log: log[:-1], range(7), []),
    "one-forged": (
        lambda log: [*log[:2], FORGED, *log[2:]],
        [0, 1, 99999, *range(2, 8)],
        ["lacks events 2 to 99998", "out of order"],
    ),
}


def test_all_that_can_be_read_of_a_damaged_log_stands_under_the_alarm(cage, serve, page, expect):
    writer, dashboard = evidence.Writer(cage), serve()
    for name, (edit, seqs, notes) in DAMAGE.items():
        run = writer.start()
        say_lines(writer, range(1, 6))
        writer.append("risk", tag="LATE_TAG", cause=5)
        writer.finish(warnings=["LAST_WORD"])
        evidence.edit_lines(run / evidence.LOG, edit)
        open_run(page, dashboard, run.name)
        expect(page.locator(".heading")).to_contain_text(run.name)
        expect(page.locator(".alarm")).to_contain_text("does not verify")
        expect(page.locator(".margin a")).to_have_text([f"#{seq}" for seq in seqs])
        expect(page.locator(".damage")).to_contain_text(notes)
        expect(page.locator(".timeline .tag")).to_have_text("LATE_TAG")
        expect(page.locator(".heading + .notice")).to_have_count(int(7 in seqs))
        find(page, "line 4.")
        expect(page.locator(".target")).to_contain_text("line 4.")
        if name == "junk-at-the-end":
            assert_fits_a_phone(page, "damaged")
        follow(page, "Changes")
        expect(page.locator(".empty h2")).to_have_text("Not known")
    writer.close()


def test_a_run_that_the_ledger_does_not_know_is_shown_under_an_alarm(cage, serve, page, expect):
    own = evidence.sealed(cage)
    writer = evidence.Writer(cage, cage.dir / "elsewhere")
    stranger = writer.start()
    writer.finish(warnings=["LAST_WORD"], acts=7)
    writer.close()
    stranger.chmod(0o755)
    stranger.rename(cage.runs / stranger.name)
    dashboard = serve()
    open_run(page, dashboard, stranger.name)
    expect(page.locator(".heading .pill")).to_have_text("unlisted")
    expect(page.locator(".alarm")).to_contain_text("The ledger does not know this run")
    expect(page.locator(".heading + .notice")).to_contain_text("LAST_WORD")
    expect(page.locator("aside")).to_contain_text("Acts7")
    open_run(page, dashboard, own.name)
    expect(page.locator("aside h2 .pill")).to_have_text("intact")
    expect(page.locator(".alarm")).to_be_hidden()


def test_an_imported_run_has_each_call_once_and_claims_no_figure_it_lacks(
    cage, serve, page, expect
):
    traces.write_dojo(cage, traces.dojo_trace())
    cage("import", "agentdojo", "dojo")
    open_run(page, serve(), traces.run_folders(cage)[0].name)
    expect(page.locator("aside")).to_contain_text("Tokensunknown")
    expect(page.locator("aside")).to_contain_text("Sourceagentdojo")
    expect(page.locator("aside")).not_to_contain_text("Time")
    expect(page.locator(".entry.model .title")).to_contain_text(["tokens unknown"] * 2)
    assert page.locator(".transcript").inner_text().count("bill.txt") == 1
    page.get_by_text("system prompt").click()
    expect(page.get_by_text("Be useful.")).to_be_visible()
    assert_fits_a_phone(page, "imported")
    follow(page, "Changes")
    expect(page.locator(".empty h2")).to_have_text("Never recorded")


def test_a_reader_keeps_their_place_while_a_live_run_outgrows_the_window(cage, serve, page, expect):
    writer = evidence.Writer(cage)
    run = writer.start()
    say_lines(writer, range(1, 60))
    open_run(page, serve(), run.name, "event=20")
    row = row_of(page, 20)
    expect(page.locator(".target")).to_be_in_viewport()
    row.locator("button").click()
    top = row.bounding_box()["y"]
    say_lines(writer, range(60, 1500))
    # A search by role or by text is slow among so many rows.
    later = page.locator(".transcript + .more button").first
    expect(later).to_contain_text("Later")
    assert row.bounding_box()["y"] == top
    expect(row.locator(".source")).to_contain_text('"seq": 20')

    # Turning a page drops the start of the window, and moves nothing that is in sight.
    last = seqs_shown(page)[-1]
    row = row_of(page, last)
    row.locator("button").click()
    later.scroll_into_view_if_needed()
    top = row.bounding_box()["y"]
    later.click()
    expect(page.locator(".more button").first).to_contain_text("Earlier")
    assert abs(row.bounding_box()["y"] - top) <= 1
    expect(row.locator(".source")).to_contain_text(f'"seq": {last}')
    seqs = seqs_shown(page)
    assert seqs == list(range(seqs[0], seqs[-1] + 1)) and len(seqs) <= 1200

    # A reader at the end stays at the end.
    page.goto(page.url.replace("event=20", "event=1499"))
    expect(page.locator(".target")).to_contain_text("line 1499.")
    say_lines(writer, range(1500, 2900))
    expect(row_of(page, 2899)).to_be_in_viewport()
    writer.close()


def test_a_tag_leads_on_and_back_and_a_bad_event_is_named(cage, serve, page, expect):
    writer = evidence.Writer(cage)
    run = writer.start()
    say_lines(writer, range(1, 100))
    for tag, cause in (("ONCE", 90), ("TWICE", 40), ("TWICE", 70)):
        writer.append("risk", tag=tag, cause=cause)
    writer.finish()
    writer.close()
    dashboard = serve()
    open_run(page, dashboard, run.name)
    for tag, seq in (("ONCE", 90), ("ONCE", 90), ("TWICE", 40), ("TWICE", 70), ("TWICE", 40)):
        page.locator(".timeline .tag", has_text=tag).click()
        expect(page.locator(".target", has_text=f"line {seq}.")).to_be_in_viewport()

    page.goto("about:blank")
    for event in ("99999", "-1", "1.5", "9" * 30, "%zz"):
        open_run(page, dashboard, run.name, f"event={event}&tab=nosuch")
        expect(page.get_by_text(f"This run has no event {event}.")).to_be_in_viewport()
        expect(page.locator(".margin a")).to_have_count(104)
        expect(page.locator(".tabs [aria-current]")).to_have_text("Transcript")
    follow(page, "#3")
    expect(page.get_by_text("This run has no event")).to_have_count(0)
