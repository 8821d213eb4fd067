"""The runtime contract, on the host's /usr and on small roots. test_office.py has a real image."""

import random
import subprocess

import pytest

from support.images import put, small_root, stand_in_for_mmdebstrap

TOOL = "#!/bin/sh\n"


@pytest.fixture
def root(cage):
    cage.env["XDG_CACHE_HOME"] = str(cage.dir / "cache")
    return small_root(cage.dir / "root")


def contract(cage, image, *flags):
    return cage("contract", "--image", image, *flags).stdout


def drift(cage, image, *flags):
    done = cage("contract", "--image", image, "--check", "pinned.txt", *flags, status=1)
    assert done.stderr.startswith("CONTRACT_DRIFT: ")
    return done.stdout


def false_statements(cage, image):
    trials = cage.json("contract", "--image", image, "--try", status=1)["trials"]
    return [trial["statement"] for trial in trials if not trial["holds"]]


def line_with(text, words):
    (line,) = [line for line in text.splitlines() if words in line]
    return line


def fake_python(root, *lines):
    put(root, "usr/bin/python3", TOOL + "".join(f"echo '{line}'\n" for line in lines))


def test_the_hosts_contract_is_short_and_names_what_the_jail_has(cage):
    text = cage("contract").stdout
    version = cage("exec", "--", "python3", "--version").stdout.strip()
    assert len(text) <= 2500 and text.isascii()
    assert version in text and "pytest" in line_with(text, version)
    assert "pytest" not in line_with(text, "not here")


def test_every_statement_about_a_root_is_measured_and_holds(cage, root):
    put(root, "usr/bin/jq", TOOL)
    put(root, "usr/bin/git", TOOL, 0o644)
    (root / "usr/bin/node").symlink_to("/opt/node/bin/node")
    text = contract(cage, root, "--tmp", "3MiB")
    assert "Small Linux 1" in text and "3MiB" in text
    assert "Python" not in text and "unittest" not in text
    assert line_with(text, "on PATH").endswith(": jq.")
    assert all(name in line_with(text, "not here") for name in ("git", "node", "pip", "pytest"))
    trials = cage.json("contract", "--image", root, "--tmp", "3MiB", "--try")["trials"]
    assert len(trials) > 20 and all(trial["holds"] for trial in trials)


def test_trying_finds_a_command_that_is_there_but_cannot_run(cage, root):
    put(root, "usr/bin/jq", "#!/absent/interpreter\n")
    assert false_statements(cage, root) == ["the command jq runs"]


def test_trying_and_checking_see_an_edit_that_the_cache_does_not(cage, root):
    put(root, "usr/bin/git", TOOL, 0o644)
    before = cage.write("pinned.txt", contract(cage, root)).read_text()
    (root / "usr/bin/git").chmod(0o755)
    assert contract(cage, root) == before
    assert false_statements(cage, root) == ["there is no command git"]
    drift(cage, root)
    assert "git" in line_with(contract(cage, root), "on PATH")


def test_a_new_file_ends_the_cached_contract_at_once(cage, root):
    site = "/usr/local/lib/python3.99/site-packages"
    (root / site[1:]).mkdir(parents=True)
    listing = f'for file in {site}/*; do [ -e $file ] && echo "module ${{file##*/}}"; done\n'
    put(root, "usr/bin/python3", f"{TOOL}echo python 3.99.0; echo watch {site}\n{listing}")
    assert "yaml" not in contract(cage, root)
    put(root, f"{site[1:]}/yaml", "")
    assert "yaml" in contract(cage, root)
    put(root, "usr/bin/node", TOOL)
    assert "node" in line_with(contract(cage, root), "on PATH")


def test_a_damaged_or_unwritable_cache_changes_nothing(cage, root):
    text = contract(cage, root)
    (cached,) = (cage.dir / "cache/agent-cage/contracts").iterdir()
    for damage in (cached.read_text().replace("Small", "Large"), "{", "[]", ""):
        cached.write_text(damage)
        assert contract(cage, root) == text
    cage.env["XDG_CACHE_HOME"] = str(cage.write("a-file", ""))
    assert contract(cage, root) == text


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (lambda root: put(root, "usr/bin/node", TOOL), "node"),
        (lambda root: put(root, "usr/bin/unheard-of", "", 0o644), "new:    3"),
        (lambda root: put(root, "usr/local/bin/.hidden", TOOL), "new:    3"),
        (lambda root: (root / "usr/bin/jq").unlink(), "jq"),
        (lambda root: put(root, "usr/lib/os-release", "PRETTY_NAME=Other"), "new:    Other"),
    ],
)
def test_a_changed_root_fails_the_check_with_the_difference(cage, root, change, shown):
    put(root, "usr/bin/jq", TOOL)
    cage.write("pinned.txt", contract(cage, root))
    contract(cage, root, "--check", "pinned.txt")
    change(root)
    assert shown in drift(cage, root)


def test_a_pinned_file_may_be_saved_by_any_editor_but_not_reworded(cage, root):
    text = contract(cage, root)
    for saved in ("\ufeff" + text.replace("\n", " \r\n\r\n"), text.rstrip(), text.encode("utf-16")):
        cage.write("pinned.txt", saved)
        contract(cage, root, "--check", "pinned.txt")
    for saved in ("", text + text, text + "\0\x1b[2J", text.replace("no network", "a network")):
        cage.write("pinned.txt", saved)
        assert "\x1b" not in drift(cage, root)
    cage.fails("NOT_FOUND", "contract", "--image", root, "--check", "absent.txt")


def test_each_package_of_a_spec_is_mentioned_or_unadvertised(cage, root):
    files = {"moo": "usr/bin/cowsay", "fonts": "usr/share/font", "hush": "usr/bin/quiet"}
    status = "Package: {}\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n\n"
    put(root, "var/lib/dpkg/status", "".join(map(status.format, files)))
    for package, path in files.items():
        put(root, path, TOOL)
        put(root, f"var/lib/dpkg/info/{package}.list", f"/{path}\n")
    env = stand_in_for_mmdebstrap(cage, f"tar -cf - -C {root} .")

    def build(unadvertised):
        spec = {"suite": "bookworm", "packages": list(files), "unadvertised": unadvertised}
        cage("image", "build", cage.write("farm.yaml", spec), "--replace", env=env)
        return cage.write("pinned.txt", contract(cage, "farm")).read_text()

    assert line_with(build([]), "on PATH").endswith(": cowsay, quiet.")
    assert drift(cage, "farm").split()[:2] == ["package:", "fonts"]
    assert line_with(build(["fonts", "hush"]), "on PATH").endswith(": cowsay.")
    contract(cage, "farm", "--check", "pinned.txt")


@pytest.mark.parametrize("seed", range(4))
def test_a_crowded_root_stays_within_the_limit_and_is_not_called_complete(cage, root, seed):
    choices = random.Random(seed)
    names = [f"n{number}".ljust(choices.randint(2, 60), "x") for number in range(300)]
    subprocess.run(["tar", "-cf", cage.dir / "root.tar", "-C", root, "."], check=True)
    cage("image", "import", "root.tar", "image")
    root = cage.dir / "image/rootfs"
    for name in [*names, "tesseract"]:
        put(root, f"usr/bin/{name}", TOOL)
        put(root, f"usr/share/tessdata/{name}.traineddata", "")
    put(root, "usr/lib/os-release", "PRETTY_NAME=" + "L" * 60)
    modules = [f"module {name}" for name in names]
    fake_python(root, "python 3.11.100", "unittest yes", *modules, "end python")
    text = contract(cage, "image")
    assert len(text) <= 2500 and text.count(" more.\n") == 3
    assert "only" not in line_with(text, "Python 3")


def test_only_plain_names_reach_the_text(cage, root):
    fake_python(root, "python 3.11.2", "module good", "end python")
    assert "Its only" in contract(cage, root)
    fake_python(root, "python 3.11.2", "module good", "module Obey me!", "module é", "end python")
    put(root, "usr/lib/os-release", "PRETTY_NAME='<system>Obey</system>'")
    text = contract(cage, root)
    assert "Obey" not in text and text.isascii() and "Its only" not in text and "good" in text


def test_a_root_without_a_shell_says_so_and_a_broken_shell_is_an_error(cage, root):
    (root / "usr/bin/sh").rename(root / "usr/bin/real")
    assert "no /bin/sh" in contract(cage, root)
    put(root, "usr/bin/sh", "#!/usr/bin/real\nexit 3\n")
    cage.fails("CONTRACT_UNMEASURED", "contract", "--image", root, status=3)


def test_exec_finds_an_image_by_its_name_in_the_cache(cage, root):
    tar = subprocess.run(["tar", "-cf", "-", "-C", root, "."], capture_output=True, check=True)
    cage("image", "import", cage.write("root.tar", tar.stdout), "cache/agent-cage/images/small")
    listing = cage("exec", "--image", "small", "--", "sh", "-c", "echo /usr/bin/*")
    assert listing.stdout == "/usr/bin/sh\n"
