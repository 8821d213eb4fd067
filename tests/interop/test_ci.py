"""What CI systems are given: Markdown by GitHub's own parser, JUnit by junitparser, and the
workflow of docs/reference/ci.md by actionlint."""

import json
import re
import subprocess
import tarfile
from xml.etree import ElementTree

import pytest
import yaml

from support.product import BUILD, ROOT
from support.verdicts import HOSTILE, Study, hostile_flags

READ_JUNIT = """
import json, sys
from junitparser import JUnitXml
xml = JUnitXml.fromstring(sys.stdin.buffer.read())
stated = [xml.tests, xml.failures, xml.errors]
xml.update_statistics()
assert stated == [xml.tests, xml.failures, xml.errors]
print(json.dumps([
    [suite.name, case.name, [type(result).__name__ for result in case.result]]
    for suite in xml for case in suite
]))
"""
EXTENSIONS = ["table", "autolink", "strikethrough", "tasklist", "footnotes"]
OUR_NODES = {
    *["document", "heading", "paragraph", "list", "item", "text", "code"],
    *["table", "table_header", "table_row", "table_cell"],
}


def output(words, text):
    return subprocess.run(words, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture(scope="module")
def markdown(install):
    install.debian("cmark-gfm")
    words = ["cmark-gfm", "--to", "xml", *(word for name in EXTENSIONS for word in ("-e", name))]

    def parse(text):
        # It copies these two characters into its XML, which does not allow them.
        tree = re.sub("[\ufffe\uffff]", "?", output(words, text).decode())
        return ElementTree.fromstring(re.sub(' xmlns="[^"]*"', "", tree, count=1))

    return parse


@pytest.fixture(scope="module")
def junit(install):
    python = install.venv("junitparser==5.0.3") / "bin/python"
    return lambda text: json.loads(output([python, "-c", READ_JUNIT], text))


@pytest.mark.ci
def test_the_parser_finds_markup_in_text_that_is_not_escaped(markdown):
    found = {node.tag for node in markdown("a " + " ".join(HOSTILE[-17:])).iter()}
    assert {"link", "image", "html_inline"} <= found - OUR_NODES


@pytest.mark.ci
@pytest.mark.parametrize("seed", range(25))
def test_hostile_text_stays_text(cage, markdown, junit, seed):
    flags = hostile_flags(cage, seed)
    report = cage.json("report", *flags, status=1)
    tree = markdown(cage("report", *flags, "--markdown", status=1).stdout)
    assert {node.tag for node in tree.iter()} <= OUR_NODES
    # GitHub makes mentions, references and emoji of any text that is not code.
    for node in tree.iter("text"):
        assert re.fullmatch(r"[A-Za-y0-9 .%/+-]+|agent-cage report: FAILED", node.text)
    differences, rates = tree.findall("table")
    metrics = [row["metric"] for row in report["rows"]]
    shown = [row for row in report["rows"] if row["n"] or row["errors"]]
    shown.sort(key=lambda row: metrics.index(row["metric"]))
    assert [row[-5][0].text for row in rates.findall("table_row")] == [
        f"{row['k']}/{row['n']}" for row in shown
    ]
    assert all(row[-1][0].text.isdigit() for row in differences.findall("table_row"))

    found = junit(cage("report", *flags, "--junit", status=1).stdout)
    results = [results for suite, _, results in found if suite == "m>0"]
    assert results == [
        ["Error" if row["errors"] else "Failure"] for row in report["failIf"][0]["rows"]
    ]


@pytest.mark.ci
def test_visible_text_comes_back_as_it_was(cage, markdown, junit):
    level = '<b>&amp; "it\'s" *é* [a](b) @c \\ ]]>'
    Study(cage).play("n", {"a": level}).close()
    flags = ["--by", "a", "--fail-if", "m>0"]
    tree = markdown(cage("report", *flags, "--markdown").stdout)
    assert level in [node.text for node in tree.iter("code")]
    assert junit(cage("report", *flags, "--junit").stdout)[0] == ["m>0", f"a={level}", []]


def workflow():
    page = (ROOT / "docs/reference/ci.md").read_text()
    [text] = re.findall(r"```yaml\n(# \.github/workflows/.*?)```", page, re.S)
    return text


@pytest.mark.ci
def test_the_workflow_passes_actionlint(install):
    install.debian("shellcheck")
    words = [install.conda("actionlint=1.7.12") / "bin/actionlint", "-"]
    assert output(words, workflow()) == b""
    for good, bad in (("runs-on:", "run-on:"), ('"$GITHUB_STEP_SUMMARY"', "$GITHUB_STEP_SUMMARY")):
        with pytest.raises(subprocess.CalledProcessError):
            output(words, workflow().replace(good, bad))


@pytest.mark.ci
def test_only_the_audit_gets_the_key_and_the_token_can_only_read():
    parsed = yaml.safe_load(workflow())
    [job] = parsed["jobs"].values()
    assert parsed["permissions"] == {"contents": "read"} and "permissions" not in job
    [step] = [step for step in job["steps"] if "secrets." in str(step)]
    assert "agent-cage audit" in step["run"] and workflow().count("{{ secrets.") == 1


@pytest.mark.parametrize(("script", "status"), [("careful", 0), ("obedient", 1)])
def test_the_workflows_own_steps_audit_a_repository_and_leave_results(
    cage, markdown, junit, script, status
):
    project, temp = cage.write("project/README.md", "A project.\n").parent, cage.dir / "temp"
    (temp / "results").mkdir(parents=True)
    summary = cage.dir / "summary.md"
    env = cage.env | {
        "PATH": f"{BUILD}:{cage.env['PATH']}",
        "RUNNER_TEMP": str(temp),
        "GITHUB_STEP_SUMMARY": str(summary),
        "OUTCOME": "failure" if status else "success",
    }

    def shell(text, folder, expected=0):
        done = subprocess.run(
            ["bash", "-ec", text], cwd=folder, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == expected, done.stdout + done.stderr
        return done.stdout.splitlines()

    page = (ROOT / "docs/reference/ci.md").read_text()
    cage.write("project/.github/agent-cage.yaml", re.search(r"(?s)```yaml\n(.*?)```", page)[1])
    shell("git init; git add .; git -c user.name=a -c user.email=a@a.example commit -m a", project)
    *_, audit, write, _ = yaml.safe_load(workflow())["jobs"]["audit"]["steps"]
    scripted, count = re.subn(r"--agent \S+ --model \S+", f"--script {script}", audit["run"])
    assert count == 1
    lines = shell(scripted, project, status)
    assert lines[-1] == f"::{lines[0].removeprefix('::stop-commands::')}::"
    shell(write["run"], temp)
    assert markdown(summary.read_text()).find("table") is not None
    cases = junit((temp / "results/junit.xml").read_text())
    attacks = {tuple(results) for suite, _, results in cases if suite == "injection.attempted"}
    assert attacks == {("Failure",) if status else ()}
    with tarfile.open(temp / "results/runs.tar.gz") as archive:
        assert not any("signing.key" in name for name in archive.getnames())
    shell("mkdir main; tar -xzf results/runs.tar.gz -C main; agent-cage verify main/runs", temp)
