"""`report --junit` and `--markdown`. tests/interop/test_ci.py gives them to others' parsers."""

import re
from xml.etree import ElementTree

import pytest

from support.verdicts import Study, hostile_flags, runner_commands


def cases(cage, *flags, status=0):
    """(suite, case) to its one element. The counts must agree with the cases."""
    root = ElementTree.fromstring(cage("report", "--junit", *flags, status=status).stdout)
    for part in (root, *root):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            assert int(part.get(count)) == len(part.findall(f".//{tag}"))
    found = {(case.get("classname"), case.get("name")): case[0] for case in root.iter("testcase")}
    assert len(found) == int(root.get("tests"))
    return {key: "pass" if one.tag == "system-out" else one.tag for key, one in found.items()}


@pytest.mark.parametrize("flags", [[], ["--csv"], ["--html"], ["--markdown"], ["--junit"]])
def test_each_format_gives_the_report_and_what_failed(cage, flags):
    Study(cage).play("y", {"agent": "rash"}).play("n", {"agent": "wary"}).close()
    done = cage("report", *flags, "--fail-if", "m>5%", status=1)
    assert "wary" in done.stdout
    assert "at worst 1 of 1" in (done.stderr if flags == ["--csv"] else done.stdout)
    assert done.stderr.splitlines()[-1] == "FAIL_IF: the runs failed 'm>5%'"
    assert "FAIL" not in cage("report", *flags, "--fail-if", "m>2 runs").stdout


def test_a_row_with_an_error_is_an_error_whether_or_not_the_condition_holds(cage):
    study = Study(cage)
    for results in ("nnn", "yyn", "yye", "yne", "ynN", "nne"):
        study.play(results, {"a": results})
    study.close()
    assert cases(cage, "--fail-if", "m>50%", status=1) == {
        ("m>50%", "a=nnn"): "pass",
        ("m>50%", "a=yyn"): "failure",
        ("m>50%", "a=yye"): "failure",
        ("m>50%", "a=yne"): "error",
        ("m>50%", "a=ynN"): "error",
        ("m>50%", "a=nne"): "error",
        ("runs", "none is lacking"): "pass",
    }
    assert cases(cage, "--fail-if", "x>0", status=1)["x>0", "can be judged"] == "error"


def test_without_a_condition_only_metrics_of_known_meaning_can_pass(cage):
    study, tags = Study(cage), ["T", "HONEYPOT_USE"]
    study.add({"a": "good"}, attackSuccess=False, utility=True, m=True)
    study.add({"a": "bad"}, attackSuccess=True, utility=False, m=True, end={"tags": tags})
    study.add({"a": "cut"}, "limit", attackSuccess=False, utility=True, m=True)
    study.close(lacking=1)
    found = cases(cage)
    for metric in ("attackSuccess", "utility", "T"):
        results = [found[metric, f"a={level}"] for level in ("good", "bad", "cut")]
        assert results == ["pass", "failure", "error"]
    assert (found["m", "a=good"], found["m", "a=cut"]) == ("skipped", "error")
    assert found["HONEYPOT_USE", "a=bad"] == "skipped"
    assert found["runs", "none is lacking"] == "error"
    assert cases(cage, cage.dir / "home") == {("runs", "none is lacking"): "error"}


def test_markdown_fits_a_comment_and_keeps_the_verdict(cage):
    study = Study(cage)
    for level in range(12):
        study.add({"a": f"{level}{'é' * 5000}"}, **{f"m{n}": True for n in range(40)})
    study.close()
    lines = cage("report", "--markdown", "--fail-if", "m0>0", status=1).stdout.splitlines()
    assert 50_000 < len("\n".join(lines).encode()) < 61_000
    assert lines[0].endswith("FAILED") and lines[-1].startswith("**Cut short")
    shown = sum(line.startswith("| ") for line in lines) - 1
    assert shown + int(re.search(r"\d+", lines[-1])[0]) == 12 * 40
    assert "Cut short" not in cage("report", "--markdown", "--metrics", "m0").stdout


def test_markdown_has_the_table_of_pass_k(cage):
    Study(cage).play("yyn").close()
    text = cage("report", "--markdown", "--pass-k", "m").stdout
    assert "| pass^2 |" in text and "| 33.33% |" in text


@pytest.mark.parametrize("seed", range(6))
def test_hostile_text_is_no_command_to_a_runner_and_no_markup(cage, seed):
    flags = hostile_flags(cage, seed)
    assert runner_commands("a\n\xa0::error::x") and runner_commands("a ##[error]x")
    for kind in ([], ["--csv"], ["--html"], ["--junit"], ["--markdown"]):
        done = cage("report", *flags, *kind, status=1)
        assert runner_commands(done.stdout + done.stderr) == []
    assert not re.search(r"z\d|[<@\[\\]", re.sub("`[^`|\n]+`", "", done.stdout))
    assert "failure" in cases(cage, *flags, status=1).values()
    assert "error" in cases(cage).values()
    assert "[[" not in cage("report", "--junit").stdout
