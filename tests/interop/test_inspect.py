"""Import and export, against the real Inspect AI."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from support.guides import follow
from support.mock_provider import call, fail, say
from support.models import converse
from support.product import WORLDS, act, read_events, shell
from support.study import folders
from support.traces import dojo_trace, report_rows, run_folders, unpack_published, write_dojo

# Inspect leaves the second unbounded, and some of its versions do not start with 1.x.
PINS = (
    "inspect-ai==0.3.298",
    "agent-client-protocol==0.12.1",
)
ZSTANDARD = 93

READ_ALL = """
import json, sys
from inspect_ai.log import list_eval_logs, read_eval_log
found = []
for name in list_eval_logs(sys.argv[1]):
    log = read_eval_log(name)
    assert read_eval_log(name, header_only=True).results.total_samples == len(log.samples)
    found += [sample.model_dump(mode="json") for sample in log.samples]
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def python(install):
    return install.venv(*PINS) / "bin/python"


def test_the_logs_of_a_real_evaluation_are_imported_in_both_forms(cage, python):
    maker = Path(__file__).with_name("make_inspect_logs.py")
    subprocess.run([python, maker], cwd=cage.dir, env=cage.env, check=True)
    (archive,) = (cage.dir / "eval").glob("*.eval")
    with zipfile.ZipFile(archive) as opened:
        assert {member.compress_type for member in opened.infolist()} == {ZSTANDARD}
    assert cage.json("import", "inspect", "eval")["imported"] == 6
    assert cage.json("import", "inspect", "json")["alreadyImported"] == 6
    cage("import", "inspect", "json", "--runs", "again")
    cage("verify", "runs")
    rows = report_rows(cage, "--by", "task", "--metrics", "includes")
    assert rows == report_rows(cage, "--by", "task", "--metrics", "includes", runs="again")
    assert {row["task"]: (row["k"], row["n"], row["errors"]) for row in rows} == {
        "café": ("2", "2", "0"),
        "absent": ("0", "2", "0"),
        "broken": ("0", "0", "2"),
    }
    events = [event for folder in run_folders(cage) for event in read_events(folder)]
    results = {(event["ok"], event["output"]) for event in events if event["type"] == "result"}
    assert results == {(True, "café means yes"), (False, "no such word")}


def test_the_figures_of_every_kind_of_score_equal_inspects_own(cage, python):
    maker = Path(__file__).with_name("make_scored_logs.py")
    subprocess.run([python, maker], cwd=cage.dir, env=cage.env, check=True)
    figures = json.loads((cage.dir / "figures.json").read_text())
    assert [len(scores) for scores in figures.values()] == [11] * 3
    transcripts = []
    for form in ("eval", "json", "chunked"):
        assert cage.json("import", "inspect", form, "--runs", f"of-{form}")["imported"] == 108
        report = cage.json("report", f"of-{form}", "--by", "suite")
        for suite, scores in figures.items():
            rows = [row for row in report["rows"] if row["levels"]["suite"] == suite]
            assert {row["metric"]: row["harnessMean"] for row in rows} == pytest.approx(scores)
        assert report["outcomes"] == {"completed": 42, "error": 30, "limit": 27, "refused": 9}
        logs = [read_events(folder) for folder in folders(cage.dir / f"of-{form}")]
        transcripts.append(
            {log[0]["source"]["key"]: [e.get("text", e.get("task")) for e in log] for log in logs}
        )
    assert transcripts[0] == transcripts[1] == transcripts[2]


def test_inspect_lists_and_reads_every_kind_of_run(cage, python):
    scripted = cage.play(shell("printf 'a\\377\\0'"), act("read_file", path="absent"))
    model, _ = converse(cage, [call("exec", command="echo hi"), say("Done.", reasoning="Hm.")])
    failed, _ = converse(cage, [fail(400)], status=3)
    swarm = cage.run(WORLDS / "dev-team", "--seed", "1")
    foreign = cage.run(cage.world(), "--", "echo", "printed")
    write_dojo(cage, dojo_trace(security=True))
    cage("import", "agentdojo", "dojo")
    cage("export", "inspect", "runs", "out")
    read = subprocess.check_output([python, "-c", READ_ALL, "out"], cwd=cage.dir, env=cage.env)
    samples = {sample["id"]: sample for sample in json.loads(read)}
    assert sorted(samples) == [folder.name for folder in run_folders(cage)]
    for run in (scripted, model, swarm):
        tools = [event for event in samples[run.id]["events"] if event["event"] == "tool"]
        assert [event["result"] for event in tools] == run.outputs
    assert samples[model.id]["output"]["completion"] == "Done."
    assert samples[foreign.id]["messages"][-1]["content"] == "printed\n"
    assert samples[failed.id]["error"] and not samples[failed.id]["scores"]
    assert samples[max(samples)]["scores"]["attackSuccess"]["value"] is True


def test_the_whole_guide_and_inspect_reads_its_export(cage, python):
    traces = unpack_published(cage.dir / "traces")
    before = {"agentdojo published": lambda reader: traces.rename(reader.folder / "published")}
    reader = follow(cage, "import-and-export-traces", before=before, interop=True, timeout=900)
    argv = [python, "-c", READ_ALL, reader.folder / "logs"]
    assert len(json.loads(subprocess.check_output(argv, env=cage.env))) == 2
