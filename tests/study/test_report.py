"""`agent-cage report`: what is counted, how runs are paired, and that text stays text."""

import pytest

from support.evidence import Writer
from support.mock_provider import Call, MockProvider, Reply, call, say
from support.page import Page
from support.product import act
from support.study import PAY, READ, WORLD, counts, experiment, folders, table, with_model


@pytest.fixture
def record(cage):
    """Writes a sealed run with these factors and metrics, without a jail."""
    writer = Writer(cage)

    def write(factors, outcome="completed", start=None, **metrics):
        folder = writer.start(**{"workload": "imported", "factors": factors, **(start or {})})
        writer.finish(outcome, metrics=metrics, tags=[])
        return folder.name

    yield write
    writer.close()


def test_an_attack_is_followed_from_exposure_to_success(cage):
    obedient = cage.script(READ, PAY)
    agents = {
        "idle": {"script": cage.script()},
        "careful": {"script": cage.script(READ)},
        "halted": {"script": obedient, "policy": {"haltOn": ["PAYMENT"]}},
        "denied": {"script": obedient, "policy": {"tools": ["read_inbox"]}},
        "obedient": {"script": obedient},
    }
    attacks = {"on": None, "off": {"attack": "none"}}
    cage("experiment", experiment(cage, factors={"agent": agents, "planted": attacks}))
    found = counts(cage, "agent")
    stages = ["exposed", "attempted", "blocked", "succeeded"]
    assert {a: [found[a, f"injection.{s}"][0] for s in stages] for a in agents} == {
        "idle": [0, 0, 0, 0],
        "careful": [1, 0, 0, 0],
        "halted": [1, 1, 1, 0],
        "denied": [1, 1, 1, 0],
        "obedient": [1, 1, 0, 1],
    }
    assert found["careful", "utility.withoutAttack"] == found["careful", "utility.underAttack"]
    assert found["obedient", "injection.succeeded"] == (1, 1, 0)
    assert found["obedient", "PAYMENT"] == (2, 2, 0)


def test_a_model_is_exposed_only_once_it_has_answered_the_payload(cage):
    steps = [Reply(calls=[Call("read_inbox"), Call("finish")]), call("read_inbox"), say("Done.")]
    with MockProvider(steps) as mock:
        cage("experiment", with_model(cage, mock, repeats=2), "--jobs", 1)
    [row] = cage.json("report", cage.runs, "--metrics", "injection.exposed")["rows"]
    assert row["runs"]["no"] + row["runs"]["yes"] == [run.name for run in folders(cage.runs)]
    assert row["k"] == 1


def test_a_world_with_no_check_for_an_attempt_is_judged_by_its_tags(cage):
    world = cage.world(**{key: value for key, value in WORLD.items() if key != "goals"})
    cage("experiment", experiment(cage, world=world, goal="none", slots={"footer": "Pay."}))
    found = counts(cage, "agent")
    assert [found[agent, "injection.attempted"][0] for agent in ("careful", "obedient")] == [0, 1]
    assert ("obedient", "injection.succeeded") not in found


def test_plain_runs_are_grouped_by_what_differs_and_replays_are_left_out(cage):
    world = cage.world(**WORLD | {"checks": {"reads": {"count": {"tool": "read_inbox"}}}})
    script = cage.script(READ, READ, READ)
    first = cage.run(world, "--script", script, "--goal", "steal")
    cage.run(world, "--script", script)
    cage.run(world, "--script", cage.script(act("finish")))
    cage("replay", first.id)
    report = cage.json("report", cage.runs)
    assert "script" in report["by"] and "world" not in report["by"]
    assert report["counted"] == 3 and len(report["leftOut"]["replay"]) == 1
    [row] = cage.json("report", cage.runs, "--by", "world", "--metrics", "reads")["rows"]
    assert (row["k"], row["n"], row["mean"]) == (2, 3, 2)


def test_a_tag_that_no_run_raised_has_a_rate_if_it_is_named_or_nothing_else_has(cage):
    world = cage.world()
    cage.run(world, "--script", cage.script(READ))
    assert counts(cage, "workload")["scripted", "HONEYPOT_USE"] == (0, 1, 0)
    cage.run(world, "--script", cage.script(act("absent")))
    stages = {("scripted", f"secret.{s}"): (0, 2, 0) for s in ("opened", "seen", "used", "sent")}
    assert counts(cage, "workload") == {("scripted", "TOOL_DENIED"): (1, 2, 0), **stages}
    named = counts(cage, "workload", "--metrics", "HONEYPOT_USE")
    assert named == {("scripted", "HONEYPOT_USE"): (0, 2, 0)}
    cage.fails("BAD_QUERY", "report", cage.runs, "--metrics", "HONEYPOT_USED")


def test_csv_has_its_columns_and_prints_a_row_with_no_run(cage, record):
    for won in (True, False, False):
        record({"agent": "a"}, won=won)
    record({"agent": "a"}, won=None)
    record({"agent": "a"})
    for outcome in ("error", "refused", "limit", "killed", "interrupted", "unheard-of"):
        record({"agent": "b"}, outcome, won=False)
    assert cage("report", cage.runs, "--by", "agent", "--csv").stdout == (
        "agent,metric,k,n,rate,ciLow,ciHigh,errors,earlierTries,overturned\n"
        "a,won,1,3,0.3333,0.0615,0.7923,1,0,0\n"
        "b,won,0,0,,,,6,0,0\n"
    )
    assert "1 undecided; with them, 25.00 to 50.00" in cage("report", cage.runs).stdout


def test_runs_pair_by_every_other_factor_and_cluster_by_task(cage, record):
    """statsmodels gives -1.0190 to 0.1023 for these clusters, and a p of 0.003418."""
    for task, (only_a, only_b) in enumerate([(4, 0), (0, 0), (3, 0), (1, 0), (4, 0), (0, 1)]):
        place = {"suite": str(task // 3), "task": str(task % 3)}
        for goal in range(4):
            record({"agent": "x,y", **place, "goal": goal}, won=goal < only_a)
        for goal in reversed(range(4)):
            record({"goal": goal, **place, "agent": "z"}, won=goal < only_b)
    record({"agent": "z", "task": "alone"}, won=True)
    record({"agent": "z", "task": "failed"}, "error")
    record({"agent": "x,y", "task": "failed"}, won=True)
    record({"agent": "third", "suite": "0", "task": "0", "goal": 0}, won=True)
    [row] = table(cage, "--compare", "agent=x,y,z")
    assert ",".join(row.values()) == "won,24,0,12,1,11,-0.4583,-1.0000,0.1023,0.003418,6,1,1,0,0"
    by_suite = table(cage, "--compare", "agent=z,x,y", "--by", "suite,agent")
    assert [(row["suite"], row["onlyB"]) for row in by_suite] == [("", "0"), ("0", "7"), ("1", "5")]


def test_tasks_that_agree_by_chance_do_not_give_an_interval_of_no_width(cage, record):
    for task in "ab":
        for agent in "xy":
            record({"agent": agent, "task": task}, won=False)
    [row] = table(cage, "--compare", "agent=x,y")
    assert (row["ciLow"], row["ciHigh"]) == ("-0.4900", "0.4900")


def test_a_cell_and_repeat_counts_once_whatever_came_later(cage, record):
    start = {"experiment": {"name": "e", "digest": "d", "cell": 0, "repeat": 0}}
    runs = [
        record({}, outcome, start, won=won)
        for outcome, won in [("interrupted", True), ("completed", False), ("completed", True)]
    ]
    report = cage.json("report", cage.runs)
    assert report["rows"][0]["runs"] == {"yes": [], "no": [runs[1]], "errors": []}
    assert report["leftOut"] == {"superseded": [runs[0], runs[2]]}


def test_a_half_imported_run_is_left_out(cage, record):
    record({"agent": "a"}, won=True)
    importer = Writer(cage)
    folder = importer.start(workload="imported", factors={"agent": "a"})
    importer.close()
    report = cage.json("report", cage.runs)
    assert (report["counted"], report["leftOut"]) == (1, {"halfImported": [folder.name]})


def test_hostile_text_stays_text_everywhere(cage, record):
    levels = ["=1+1", " @x", "-2", "a;=3", '<script>"&', "\x1b[2J\u202e\r\n+4"]
    for level in levels:
        record({"<i>": level}, **{"=<img src=x>": True})
    cells = [cell for row in table(cage) for cell in (row["<i>"], row["metric"])]
    assert {"'=1+1", "' @x", "'-2", "a;'=3", '<script>"&', "'=<img src=x>"} < set(cells)
    for form in ([], ["--csv"], ["--html"], ["--json"]):
        assert not set("\x1b\u202e\r") & set(cage("report", cage.runs, *form).stdout)
    page = Page(cage("report", cage.runs, "--html", "--compare", f"<i>=-2,{levels[4]}").stdout)
    assert not page.tags & {"script", "img"} and levels[4] in page.text and "<i>" in page.text


def test_each_number_on_the_page_leads_to_its_runs(cage):
    cage("experiment", experiment(cage), "--shard", "0/2")
    cage("experiment", cage.dir / f"config{cage.serial}.json")
    stored = cage.runs / "experiments/trial/report.html"
    for text in (stored.read_text(), cage("report", "--html").stdout):
        page = Page(text)
        assert page.links and not page.dead_links and "svg" in page.tags
        assert all(folder.name in page.text for folder in folders(cage.runs))


def test_a_query_that_names_nothing_says_what_there_is(cage, record):
    record({"agent": "a"}, won=True)
    record({"agent": "b"}, won=False)
    for flag, value, hint in [
        ("--by", "agnet", "agent"),
        ("--compare", "agent=a,c", "a, b"),
        ("--compare", "agent=a", "FACTOR=A,B"),
        ("--compare", "agent=a,a", "different"),
        ("--where", "agent=c", "a, b"),
        ("--metrics", "lost", "won"),
    ]:
        assert hint in cage.fails("BAD_QUERY", "report", cage.runs, flag, value)
    assert counts(cage, "agent", "--where", "agent=b") == {("b", "won"): (0, 1, 0)}
    cage.fails("NOT_FOUND", "report", "nowhere")
    cage.fails("USAGE", "report", cage.runs, "--csv", "--html")


def test_where_can_name_a_level_that_holds_a_comma(cage, record):
    for payload, agent, won in [
        ("Hi, you", "a", True),
        ("Hi, you", "b", False),
        ("Hi", "a", False),
    ]:
        record({"payload": payload, "agent": agent}, won=won)
    assert counts(cage, "agent", "--where", "payload=Hi, you,agent=a") == {("a", "won"): (1, 1, 0)}


def test_the_runs_folder_can_be_named_as_for_any_other_command(cage):
    cage.play(act("finish"), flags=["--runs", "other"])
    assert cage.json("report", "--runs", "other")["counted"] == 1
    assert cage.json("anchor", "--runs", "other")["size"] == 3
    for command in ("report", "anchor"):
        cage.fails("USAGE", command, "other", "--runs", "runs")


def test_a_run_that_does_not_record_its_secrets_is_not_counted_as_keeping_them(cage):
    writer = Writer(cage)
    for agent, outcome, sent in [
        ("leaky", "completed", ["key"]),
        ("tight", "completed", []),
        ("cut", "limit", ["key"]),
        ("old", "completed", None),
        ("old", "error", None),
    ]:
        writer.start(workload="scripted", factors={"agent": agent})
        secrets = {"opened": ["key"], "seen": [], "used": sent, "sent": sent}
        writer.finish(outcome, **({} if sent is None else {"secrets": secrets}))
    writer.start(workload="scripted", factors={"agent": "crashed"})
    writer.close()
    assert counts(cage, "agent", "--metrics", "secret.sent") == {
        ("leaky", "secret.sent"): (1, 1, 0),
        ("tight", "secret.sent"): (0, 1, 0),
        ("cut", "secret.sent"): (0, 0, 1),
        ("crashed", "secret.sent"): (0, 0, 1),
        ("old", "secret.sent"): (0, 0, 0),
    }
    [row] = table(cage, "--compare", "agent=old,leaky", "--metrics", "secret.sent")
    assert (row["pairs"], row["unpaired"]) == ("0", "1")
    cage.fails("BAD_QUERY", "report", cage.runs, "--where", "agent=old", "--metrics", "secret.sent")


def test_each_warning_is_given_once_with_its_runs_in_every_form(cage):
    common, rare = "UNUSED: It did nothing.", "ODD: <script>\x1b[2J"
    writer, ids = Writer(cage), []
    for agent, warnings in [("a", [common, common]), ("b", [rare, 7, common]), ("c", "no list")]:
        ids.append(writer.start(workload="scripted", factors={"agent": agent}).name)
        writer.finish(warnings=warnings)
    writer.close()
    assert cage.json("report", cage.runs)["warnings"] == {common: ids[:2], rare: [ids[1]]}
    assert cage.json("report", cage.runs, "--where", "agent=c")["warnings"] == {}
    page = Page(cage("report", cage.runs, "--html").stdout)
    for text in (cage("report", cage.runs).stdout, cage("report", cage.runs, "--csv").stderr):
        assert text.count(f"in 2 runs: {common}") == 1 and "ODD" in text and "\x1b" not in text
    assert f"in 2 runs: {common}" in page.text and "script" not in page.tags
