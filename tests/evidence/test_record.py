"""What the writer stores, and how `ls` and `show` print it."""

import json
import os
import pty
import random
import re
import subprocess
import unicodedata

import pytest

from support import reference_verifier as reference
from support.evidence import LOG, Writer, crashed, edit_lines, sealed, verdict

NAMES = {
    b"report.md": "report.md",
    "d/résumé 報告.txt".encode(): "d/résumé 報告.txt",
    b"new\nline\r": "new%0Aline%0D",
    b"back\\slash": "back%5Cslash",
    b"\xff\xc3": "%FF%C3",
    b"%FF%C3": "%25FF%25C3",
    "a\u202eb".encode(): "a%E2%80%AEb",
    b"../../up": "%2E./%2E./up",
    b".git/config": "%2Egit/config",
    b"x/.GiT": "x/%2EGiT",
    b"GIT~1/config": "%47IT~1/config",
    b".gitignore": "%2Egitignore",
    b"bare/HEAD": "bare/%48EAD",
    b"SHA256SUMS": "SHA256SUMS",
    b"n" * 255: "n" * 255,
    b"d/" * 31 + b"f": "d/" * 31 + "f",
}
HASHED = [b"", b"/etc/x", b"a//b", b"\n" * 100, b"d/" * 32 + b"f", b"d/" * 5000, b"report.md/x"]
HOSTILE = "a\x1b[2J\x07\r\x00\x7f\x9b\x85\u202e\u2066\u2028b\n    9 RISK    FORGED"


def assert_stored_soundly(cage, run):
    subprocess.run(["sha256sum", "--quiet", "--strict", "-c", "SHA256SUMS"], cwd=run, check=True)
    assert {path.lstat().st_mode for path in run.rglob("*") if not path.is_dir()} == {0o100444}
    assert verdict(cage, run)["status"] == reference.verify(run) == "intact"


def test_hostile_names_are_stored_as_the_format_says_whatever_the_umask(cage):
    cage.runs.mkdir()
    writer = Writer(cage, umask=0o077)
    run = writer.start()
    for name, stored in NAMES.items():
        assert writer.store(name) == f"workspace/{stored}"
    for name in HASHED:
        assert writer.store(name) == f"workspace/%other/{reference.digest(name)}"
    writer.finish()
    assert_stored_soundly(cage, run)


def test_any_names_are_stored_apart_and_inside_their_folder(cage):
    parts = [
        b"/",
        b"/",
        b".",
        b"..",
        b".git",
        b"HEAD",
        b"%",
        b"2E",
        b"\n",
        b"\\",
        b"\xff",
        b"a" * 90,
    ]
    choices, writer = random.Random(1), Writer(cage)
    names = sorted({b"".join(choices.choices(parts, k=choices.randint(1, 7))) for _ in range(300)})
    run = writer.start()
    stored = [run / writer.store(name, name.hex()) for name in names]
    writer.finish()
    assert [path.read_text() for path in stored] == [name.hex() for name in names]
    assert all(path.resolve().is_relative_to(run / "workspace") for path in stored)
    assert_stored_soundly(cage, run)


def test_git_finds_no_repository_in_a_run(cage):
    def finds_repository(folder):
        env = {**cage.env, "GIT_CEILING_DIRECTORIES": str(cage.dir)}
        done = subprocess.run(["git", "rev-parse"], cwd=folder, env=env, check=False)
        return done.returncode == 0

    files = {"HEAD": "ref: refs/heads/main\n", "objects/x": "", "refs/x": ""}
    files = {f"{top}/{name}": files[name] for top in ("bare", "work/.git") for name in files}
    writer = Writer(cage)
    run = writer.start()
    for name, content in {**files, "linked/.git": "gitdir: ../bare\n"}.items():
        cage.write(f"control/{name}", content)
        writer.store(name, content)
    assert all(finds_repository(cage.dir / "control" / top) for top in ("bare", "work", "linked"))
    assert not any(finds_repository(path) for path in run.rglob("*") if path.is_dir())


def test_a_refused_event_leaves_the_run_usable_and_a_sealed_run_takes_nothing(cage):
    writer = Writer(cage)
    run = cage.dir / writer.ask("create")["dir"]
    writer.ask("append", "BAD_EVENT", type="act")
    writer.append("run.start")
    writer.ask("append", "BAD_EVENT", type="act", members={"seq": 7})
    writer.ask("append", "BAD_EVENT", type='act","x":"')
    writer.ask("append", "EVENT_TOO_LARGE", type="act", members={"text": "x" * (16 << 20)})
    deep = json.loads("[" * 300 + "]" * 300)
    writer.ask("append", "EVENT_TOO_LARGE", type="act", members={"args": deep})
    writer.ask("seal", "BAD_EVENT")
    writer.append("result", output="x" * (4 << 20))
    writer.finish()
    writer.ask("append", "BAD_EVENT", type="act")
    writer.ask("store", "BAD_EVENT", folder="workspace", name="late", content="")
    assert_stored_soundly(cage, run)


def test_ls_gives_each_runs_state_oldest_first(cage):
    assert cage.json("ls") == [] and cage("ls").stdout == ""
    writer = Writer(cage)
    done = writer.start(workload="scripted", world={"name": "desk"})
    writer.finish("halted", tags=["A", "B"], acts=3)
    dead, live = crashed(cage), writer.start()
    rows = cage.json("ls")
    assert [(row["id"], row["outcome"], row["tags"], row["events"]) for row in rows] == [
        (done.name, "halted", ["A", "B"], 2),
        (dead.name, "crashed", [], 2),
        (live.name, "running", [], 1),
    ]
    first_row = cage("ls").stdout.splitlines()[1].split()
    assert first_row == [done.name, "desk", "scripted", "halted", "3", "A,B"]


def test_a_run_whose_seal_never_reached_the_ledger_is_crashed(cage):
    run = sealed(cage)
    edit_lines(cage.runs / "LEDGER.jsonl", lambda lines: lines[:-1])
    assert cage.json("ls")[0]["outcome"] == verdict(cage, run)["status"] == "crashed"
    assert "crashed" in cage("show", run).stdout


def test_a_run_is_named_by_its_folder_its_id_or_a_unique_prefix(cage):
    run, _ = sealed(cage), sealed(cage)
    for name in (run, f"runs/{run.name}/", run.name, run.name[:-3]):
        assert run.name in cage("show", name).stdout
    assert run.name in cage("show", ".", cwd=run).stdout
    cage.fails("RUN_AMBIGUOUS", "show", "2")
    for name in ("1999", "", "runs"):
        cage.fails("RUN_NOT_FOUND", "show", name)


def hostile_run(cage):
    """Every member that the transcript knows holds hostile text, or a value of the wrong type."""
    words = "workload task seed agent tool output code tag detail kind call path address model "
    words += "system text reasoning stop message stream name value error outcome reason role "
    words += "change target omitted input version port pid cause status "
    words += "command url callId id act parent decision guard stage program denied argsSize"
    flat = dict.fromkeys([*words.split(), HOSTILE.replace("\0", "")], HOSTILE)
    nested = dict.fromkeys(("args", "world", "config", "usage", "counts", "factors"), flat)
    nested |= dict.fromkeys(("messages", "toolCalls", "changes"), [flat])
    members = {**flat, **nested, "tags": [HOSTILE], "argv": [HOSTILE], "warnings": [HOSTILE]}
    members |= {"secrets": dict.fromkeys(flat, [HOSTILE]), "relayed": True, "claimed": True}
    writer = Writer(cage)
    run = writer.start(**members)
    writer.append("act", **members)
    writer.append("witness", kind="exec", path=HOSTILE)
    writer.append("model.request", messages=[flat | {"role": "system"}, flat | {"role": "tool"}])
    writer.append("result", act=1)
    kinds = "act result risk witness model.request model.reply model.error output workspace check"
    for kind in (*kinds.split(), "decision", "secret", "unknown", "run.end"):
        writer.append(kind)
        for wrong in (None, 7, [[]], {"a": {}}):
            writer.append(kind, **dict.fromkeys(members, wrong))
        writer.append(kind, **members)
    writer.ask("seal")
    (run / HOSTILE.replace("\0", "")).touch()
    return run


def test_no_text_from_a_workload_reaches_the_terminal_as_a_control(cage):
    run = hostile_run(cage)
    commands = [["show", run, *form] for form in ([], ["--compact"], ["--all"], ["--json"])]
    for command in (*commands, ["ls"], ["ls", "--json"], ["verify"], ["verify", "--json"]):
        done = cage(*command, status=int(command[0] == "verify"))
        text = done.stdout + done.stderr
        controls = {char for char in text if unicodedata.category(char) in ("Cc", "Cf", "Zl")}
        # JSON has no short escape for DEL, which terminals ignore.
        assert controls - ({"\x7f"} if "--json" in command else set()) == {"\n"}, command
        assert not re.search(r"^ +9 RISK", text, re.MULTILINE), command
    assert "a\\x1b[2J" in cage("show", run).stdout


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_refused(cage, env, coloured):
    run = sealed(cage)
    ours, theirs = pty.openpty()
    cage("show", run, stdout=theirs, env=env)
    text = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[" in text) == coloured


def test_show_gives_all_of_a_text_and_the_compact_form_its_first_line(cage):
    writer = Writer(cage)
    run = writer.start()
    writer.append("result", ok=True, output="one\ntwo\nthree\n")
    writer.append("result", ok=True, output="a\ufffd", outputBase64="Yf8=")
    writer.finish()
    full, compact = cage("show", run).stdout, cage("show", run, "--compact").stdout
    assert re.findall(r"│ (.*)", full) == ["one", "two", "three", "a\\xff"]
    assert "one (+2 lines)" in compact and len(compact.splitlines()) == 4


def test_show_follows_a_live_run_to_its_end(cage):
    writer = Writer(cage)
    run = writer.start()
    show = cage.start("show", run, "--follow", "--json")
    assert json.loads(show.stdout.readline())["type"] == "run.start"
    writer.finish()
    writer.close()
    assert json.loads(cage.finish(show, 0).stdout)["type"] == "run.end"


def test_show_stops_at_a_line_that_is_not_an_event(cage):
    run = sealed(cage)
    edit_lines(run / LOG, lambda lines: [lines[0], b"nonsense\n"])
    cage.fails("BAD_LOG", "show", run, status=1)
    assert len(cage.json("ls")) == 1


def test_a_failed_result_shows_its_code_once(cage):
    run = cage.play({"tool": "absent"})
    assert cage("show", run.id, "--runs", cage.runs).stdout.count("TOOL_UNKNOWN") == 1
