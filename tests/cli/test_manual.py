"""What the manual tells its reader to type works, and what it names exists."""

import re

from support.product import ROOT

PAGES = {path: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.S | re.M)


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


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / name for name in re.findall(r"\]\(([^)#]+)", PAGES[index])}
    assert set(ROOT.glob("docs/*/*.md")) - listed == set()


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
