"""Each guide has a test that follows it, and following one notices what is untrue."""

import re

import pytest

from support.guides import GUIDES, INTEROP, compare, follow_text
from support.product import ROOT

RUN, OTHER_RUN = "20261230-043050-56701ed6d9", "20270101-000000-0123456789"


@pytest.mark.parametrize("guide", sorted(GUIDES.glob("*.md")), ids=lambda path: path.stem)
def test_a_test_follows_the_guide(guide):
    call = re.compile(rf'\bfollow\(\s*\w+,\s*"{guide.stem}"')
    tests = [path.read_text() for path in ROOT.glob("tests/*/test_*.py")]
    followers = [text for text in tests if call.search(text)]
    assert followers
    if INTEROP in guide.read_text():
        assert any("interop=True" in text for text in followers)


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        (f"{RUN}  took 3 ms", f"{OTHER_RUN} took 1.5 s", True),
        ("at 2026-12-30T04:30:50Z: 9f86d081", "at 2027-01-01T00:00:00.123Z: 12345678", True),
        ("one\n...\nfour ...", "one\ntwo\nthree\nfour and five", True),
        ("one\nthree", "one\ntwo\nthree", False),
        ("one", "one\ntwo", False),
        ("", "one", False),
        ("one ...", "one and\ntwo", False),
        ("18 of 18", "17 of 18", False),
        ("12345678 tokens", "12345679 tokens", False),
        (RUN, "none", False),
    ],
)
def test_only_ids_times_hashes_and_elisions_may_differ(shown, printed, same):
    assert (compare(shown, printed) is not None) == same


def test_files_ids_and_the_shell_carry_over(cage):
    follow_text(
        cage,
        f"```sh\nmkdir in\ncd in\n```\nSave this as `a/b.txt`:\n\n```text\n{OTHER_RUN}\n```\n"
        f"```console\n$ cat a/b.txt\n{RUN}\n$ grep -c \\\n  {RUN} a/b.txt\n1\n"
        "$ cat <<EOF\n$PWD\nEOF\n/home/you/lab/in\n$ false  # exits 1\n$ echo up &\nup\n```\n"
        f"<!-- not run: it fails -->\n```sh\nfalse\n```\n{INTEROP}\n```sh\nfalse\n```\n",
    )


@pytest.mark.parametrize(
    "text",
    [
        "```console\n$ echo yes\nno\n```",
        "```console\n$ echo warning >&2\n```",
        "```sh\nfalse\ntrue\n```",
        "```sh\ntrue  # exits 1\n```",
        "```sh\ntrue\n```\n```\noutput of no command\n```",
        "```sh\necho http://127.0.0.1:8080/v1\n```",
        "```sh\necho --model ollama/m\n```",
        f"```sh\ntrue\n```\n{INTEROP}\n```sh\nfalse\n```",
    ],
)
def test_a_guide_that_is_untrue_or_unsafe_fails(cage, text):
    with pytest.raises(AssertionError):
        follow_text(cage, text, interop=True)
