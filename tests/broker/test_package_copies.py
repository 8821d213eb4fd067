"""The copy of packages that a tool server names by digest, and the import that makes one."""

import hashlib
import os
import shutil

import pytest

from support.product import act
from support.tool_servers import served_world

CODE = {
    "look": """
        path = Path("/cage/packages/site/a.txt")
        try:
            path.write_text("changed")
        except OSError:
            pass
        return path.read_text()
    """
}


def store(cage, count):
    """Puts files in a cache of the test's own. Gives their name and their folder."""
    cage.env["XDG_CACHE_HOME"] = str(cage.dir / "cache")
    files = {"site/a.txt": b"right"} | {f"site/more/{n:04}": b"" for n in range(count)}
    records = (b"f%s\0%s" % (p.encode(), hashlib.sha256(c).digest()) for p, c in files.items())
    digest = hashlib.sha256(b"".join(records)).hexdigest()
    for path, content in files.items():
        cage.write(f"cache/agent-cage/packages/{digest}/{path}", content)
    return f"sha256:{digest}", cage.dir / "cache/agent-cage/packages" / digest


def edit_unseen(folder):
    """The size and the time of the last change of content stay."""
    before = (folder / "site/a.txt").stat()
    (folder / "site/a.txt").write_text("wrong")
    os.utime(folder / "site/a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))


HARMS = {
    "edited": edit_unseen,
    "added": lambda folder: (folder / "site/b.py").touch(),
    "removed": lambda folder: (folder / "site/a.txt").unlink(),
    "gone": shutil.rmtree,
}


# A large copy is not hashed again while its files look untouched.
@pytest.mark.parametrize(("count", "harm"), [(0, "edited"), *((1000, harm) for harm in HARMS)])
def test_a_server_gets_its_copy_read_only_and_never_one_that_has_changed(cage, count, harm):
    name, folder = store(cage, count)
    world = served_world(cage, CODE, server={"packages": name})
    run = cage.play(act("look"), world=world, defences=[])
    assert run.outputs == ["right"]
    assert run.events("run.start")[0]["toolServers"]["s"]["packages"] == name
    assert folder.with_suffix(".whole").exists() == bool(count)
    HARMS[harm](folder)
    line = cage.fails("PACKAGES_MISSING", "run", world, "--script", cage.script(act("look")))
    assert "world import" in line
    cage.fails("PACKAGES_MISSING", "replay", run.id)
    cage("verify", run.dir)


@pytest.mark.parametrize("name", ["/etc", "sha256:../" + "0" * 61, "sha256:" + "A" * 64, ""])
def test_a_world_can_name_nothing_but_a_digest(cage, name):
    world = served_world(cage, CODE, server={"packages": name})
    cage.fails("BAD_VALUE", "run", world, "--script", cage.script(act("look")))


@pytest.mark.parametrize(
    ("python", "cause"),
    [("env/bin/python", "pip install agentdojo"), ("absent", "--python"), ("true", "not a Python")],
)
def test_an_import_says_what_is_wrong_with_the_interpreter_and_leaves_nothing(cage, python, cause):
    cage.env["XDG_CACHE_HOME"] = str(cage.dir / "cache")
    cage.write("env/pyvenv.cfg", "home = /usr/bin\n")
    (cage.dir / "env/bin").mkdir()
    (cage.dir / "env/bin/python").symlink_to("/usr/bin/python3")
    words = ["world", "import", "agentdojo", "w", "--python", python]
    assert cause in cage.fails("IMPORT_FAILED", *words)
    assert not (cage.dir / "w").exists()
    assert list((cage.dir / "cache/agent-cage/packages").iterdir()) == []
