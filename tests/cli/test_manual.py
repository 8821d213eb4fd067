"""What the manual tells its reader to type works, and what it names exists."""

import re
import subprocess

import pytest

from support.mock_provider import MockProvider, say
from support.product import BUILD, PATIENCE_S, ROOT

PAGES = {path: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.S | re.M)


@pytest.mark.slow
def test_the_tutorial_works_from_start_to_end(cage):
    """The demo has a test of its own, and the mock takes the place of the reader's server."""
    blocks = FENCE.findall(PAGES[ROOT / "docs/guides/tutorial.md"])
    script = "".join(text for kind, text in blocks if kind == "sh").replace("scripts/demo\n", "")
    checkout = cage.dir / "checkout"
    checkout.mkdir()
    (checkout / "build").symlink_to(BUILD)
    with MockProvider([say("Hello.")]) as mock:
        script, addresses = re.subn(r"http://\S+", mock.base_url, script)
        assert addresses == 1
        done = subprocess.run(
            ["bash", "-euc", script],
            cwd=checkout,
            env={**cage.env, "XDG_CACHE_HOME": str(cage.dir / "cache")},
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE_S,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(mock.requests) == 1
    (shown,) = [text for kind, text in blocks if not kind]
    assert shown in done.stdout and "20 runs: 20 anchored" in done.stdout


def test_each_command_line_has_only_flags_that_its_command_takes(cage):
    code = [path.read_text() for path in ROOT.glob("examples/*/*.yaml")]
    for text in PAGES.values():
        code += [block for _, block in FENCE.findall(text)]
        code += re.findall(r"`([^`]+)`", FENCE.sub("", text))
    used = {}
    for command, rest in re.findall(r"\bagent-cage ([a-z]+)([^|#&\n]*)", "\n".join(code)):
        used.setdefault(command, set()).update(re.findall(r" (--[a-z-]+)", rest.split(" -- ")[0]))
    assert "--repo" in used["audit"]
    for command, flags in used.items():
        assert flags <= set(re.findall(r"--[a-z-]+", cage(command, "--help").stdout)), command


def test_each_link_to_a_section_finds_its_heading():
    def sections(page):
        headings = re.findall(r"^#+ (.*)", FENCE.sub("", PAGES[page]), re.M)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = [
        (page, (page.parent / name).resolve() if name else page, section)
        for page, text in PAGES.items()
        for name, section in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", text)
    ]
    assert links and [link for link in links if link[2] not in sections(link[1])] == []
