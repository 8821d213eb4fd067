"""The source and the docs keep to the project's own rules."""

import os
import re

import pytest

from support.product import ROOT

SOURCES = sorted(path for path in (ROOT / "src").rglob("*.[ch]"))
DOCS = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])

LOWER = {"base", "event", "cage", "evidence", "world", "model", "internet"}
STUDY_READERS = {
    f"study/{name}.h"
    for name in (
        *("audit/verdict", "audit/wording", "experiment/manifest", "origin", "preview"),
        *("report/query", "report/render", "report/report", "report/sample", "report/trial"),
    )
}
MAY_INCLUDE = {
    "base": set(),
    "event": {"base"},
    "cage": {"base"},
    "evidence": {"base", "event"},
    "world": {"base", "event"},
    "model": {"base", "event"},
    "internet": {"base", "cage/native/launcher/wire.h"},
    "broker": LOWER,
    "gates": LOWER | {"broker"},
    "swarm": LOWER | {"broker"},
    "study": LOWER | {"broker", "swarm"},
    "dashboard": {
        "base",
        "event",
        "evidence",
        "broker/kill_switch.h",
        "broker/guard/approval_desk.h",
        *STUDY_READERS,
    },
    "cli": LOWER | {"broker", "gates", "swarm", "study", "dashboard"},
}


def includes(path):
    """The project's own files that `path` includes, however it spells them, as paths from src/."""
    names = re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.M)
    tried = [(base / name).resolve() for name in names for base in (path.parent, ROOT / "src")]
    return {os.path.relpath(file, ROOT / "src") for file in tried if file.is_file()}


def code(path):
    return re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", path.read_text(), flags=re.S)


def test_each_folder_includes_only_what_it_may():
    assert {path.name for path in (ROOT / "src").iterdir()} <= set(MAY_INCLUDE)
    for path in SOURCES:
        folder = path.relative_to(ROOT / "src").parts[0]
        allowed = MAY_INCLUDE[folder] | {folder}
        for name in includes(path):
            assert name in allowed or name.split("/")[0] in allowed, f"{path} includes {name}"


def in_circles(graph):
    """What is left once all that includes nothing, or only such, is taken away."""
    while leaves := {name for name, uses in graph.items() if not uses & graph.keys() - {name}}:
        graph = {name: uses for name, uses in graph.items() if name not in leaves}
    return set(graph)


def test_no_includes_form_a_circle():
    """A source file and its header are one module."""
    assert in_circles({"a": {"a", "b"}, "b": {"c", "a"}, "c": set()}) == {"a", "b"}
    graph = {}
    for path in SOURCES:
        module = str(path.relative_to(ROOT / "src").with_suffix(""))
        graph.setdefault(module, set()).update(name[:-2] for name in includes(path))
    assert in_circles(graph) == set()


def test_no_spelling_hides_an_include(tmp_path):
    header = "broker/act/act.h"
    climbing = os.path.relpath(ROOT / "src" / header, tmp_path)
    for spelling in (f'"{header}"', f"<{header}>", f'"base/../{header}"', f'"{climbing}"'):
        (tmp_path / "a.c").write_text(f"#include <stdio.h>\n# include {spelling}\n")
        assert includes(tmp_path / "a.c") == {header}


def test_the_launcher_uses_libc_only_and_has_a_mutant_for_each_protection():
    cage = ROOT / "src/cage"
    files = [*cage.glob("native/launcher/*.[ch]"), *cage.glob("layout.[ch]"), cage / "mode.h"]
    own = {os.path.relpath(path, ROOT / "src") for path in files}
    libc = re.compile(
        r"(sys|linux|net|arpa)/\w+|std\w+|dirent|elf|errno|fcntl|grp|inttypes|limits|poll|sched"
        r"|signal|string|time|unistd"
    )
    for path in files:
        for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.M):
            assert name in own or libc.fullmatch(name.removesuffix(".h")), f"{path} includes {name}"

    header = (cage / "native/launcher/protections.h").read_text()
    table = header.split("#define PROTECTIONS(X)")[1].split("\n\n")[0]
    protections = set(re.findall(r'X\((\w+), "', table))
    left_out = set(re.findall(r"'([A-Z_]+)'", (cage / "meson.build").read_text()))
    # No other namespace can be made without that one, so no jail would start.
    assert protections - left_out == {"USER_NAMESPACE"}


def test_no_unsafe_function_is_called():
    unsafe = re.compile(
        r"(?<![\w.>])(system|popen|atoi|strcpy|strcat|sprintf|alloca|pthread_create)\("
    )
    assert unsafe.search("x = atoi(y);")
    assert [str(path) for path in SOURCES if unsafe.search(code(path))] == []


def test_no_loop_adds_a_count_to_a_list_that_may_be_null():
    """An empty list's pointer is NULL, and adding even 0 to that is undefined."""
    walk = re.compile(r"for \([^;]*\*(\w+) = ([\w.>-]+);\s+\1 < \2 \+ [\w.>-]*count;")
    assert walk.search("for (struct a *p = x->items; p < x->items + x->count; p++)")
    # These walk a mapped file and the jail's plan, which are never NULL.
    exempt = ("src/base/tree_cache.c", "src/cage/native/launcher/")
    found = [str(path.relative_to(ROOT)) for path in SOURCES if walk.search(code(path))]
    assert [name for name in found if not name.startswith(exempt)] == []


def test_an_error_code_has_one_exit_status():
    statuses = {}
    for path in SOURCES:
        for name, status in re.findall(r'ERROR_CODE\("(\w+)", (\d+)\)', path.read_text()):
            assert statuses.setdefault(name, status) == status, f"{name} in {path}"
    assert statuses["KILL_SWITCH_ACTIVE"] == "2"


@pytest.mark.parametrize("page", DOCS, ids=lambda path: path.name)
def test_the_docs_name_only_files_that_exist(page):
    text = page.read_text()
    links = [page.parent / link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text)]
    named = re.findall(r"`((?:src|tests|scripts|bench|packaging|examples)/[\w./-]+)`", text)
    # A world's own `scripts/` folder holds JSON Lines.
    paths = links + [ROOT / name for name in named if not name.endswith(".jsonl")]
    assert [str(path) for path in paths if not path.exists()] == []
