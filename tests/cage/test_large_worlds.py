"""A large world is cached between runs. That must change nothing but the speed."""

import os

import pytest

from support.gvisor import needs_runsc
from support.product import act, shell


@pytest.fixture
def large(cage):
    cage.env["XDG_CACHE_HOME"] = str(cage.dir / "cache")
    (cage.dir / "cache").mkdir()
    (cage.dir / "cache").chmod(0o2755)  # as in a shared home; no workspace may inherit it
    files = {f"d{number // 100}/f{number}": f"file {number}\n" for number in range(1100)}
    world = cage.world({**files, "d0/.env": "{{secret.key}}", "empty": ""}, secrets={"key": {}})
    (world / "files/link").symlink_to("d0/f1")
    for path in ("d1.x/deep/plain", "d2/deep/deeper/.env"):
        (world / "files" / path).parent.mkdir(parents=True)
        (world / "files" / path).write_text("{{secret.key}}" if ".env" in path else "plain")
    return world


def once_cached(cage, world, *acts, **config):
    cage.play(world=world)
    assert list(cage.dir.glob("cache/agent-cage/trees/*"))
    return cage.play(*acts, world=world, **config)


def test_a_cached_world_has_the_same_digest_files_and_secrets(cage, large):
    acts = [shell("find . -printf '%p %y %m %T@\\n' | sort | cksum; cat link empty d10/f1099")]
    acts += [act("read_file", path="d0/.env")]
    cached = once_cached(cage, large, *acts, seed=1)
    fresh = cage.play(*acts, world=large, seed=1, env={"XDG_CACHE_HOME": "/proc/none"})
    assert cached.outputs == fresh.outputs and "cage-hp-" in cached.outputs[1]
    assert cached.events()[0]["world"] == fresh.events()[0]["world"]
    assert (cached.tags, cached.events("workspace")) == ({"HONEYPOT_READ"}, [])
    cage("replay", cached.id)
    cage("verify", cage.runs)


def test_an_edit_that_keeps_the_size_is_seen_and_checked(cage, large):
    before = once_cached(cage, large).events()[0]["world"]["digest"]
    (large / "files/d3/f300").write_text("FILE 300\n")
    after = cage.play(shell("cat d3/f300"), world=large)
    assert after.outputs == ["FILE 300\n"] and after.events()[0]["world"]["digest"] != before
    (large / "files/d3/f300").write_text("{{secret.absent}}")
    cage.fails("BAD_VALUE", "run", large, "--script", cage.script())


def test_a_damaged_cache_is_passed_over(cage, large):
    once_cached(cage, large)
    (kept,) = cage.dir.glob("cache/agent-cage/trees/*")
    kept.write_bytes(kept.read_bytes()[:5000])
    assert cage.play(shell("cat d9/f900"), world=large).outputs == ["file 900\n"]


CHANGES = """
echo more >> d0/f1; rm d1/f100; chmod 600 d2/f200; rm -r d3; rm -r d4; mkdir d4; echo new > d4/f400
mv d5 moved; ln d6/f600 hard; mv d7/f700 d7/f701; rm link; chmod 0 d8; rm -r d9; echo file > d9
echo sibling > d10.x; gzip < d0/.env > /dev/null
"""


def overlaid(run):
    if "workspace-overlay" not in run.events()[0]["layers"]:
        assert tuple(map(int, os.uname().release.split(".")[:2])) < (6, 6)
        pytest.skip("this kernel is too old for an overlay on tmpfs")
    return run


def test_an_overlay_records_the_same_changes_as_a_copy_and_keeps_none(cage, large):
    listing = shell("find . -type f | sort | xargs cat | cksum")
    before = once_cached(cage, large, listing, seed=1)
    shared = overlaid(cage.play(shell(CHANGES), world=large, seed=1))
    copied = cage.play(shell(CHANGES), world=large, seed=1, overlay=False)
    assert "workspace-overlay" not in copied.events()[0]["layers"]
    assert shared.outputs == copied.outputs == [""] and shared.tags == {"HONEYPOT_READ"}
    changes = [[e["changes"] for e in run.events("workspace")] for run in (shared, copied)]
    assert changes[0] == changes[1] and len(changes[0]) > 1
    assert overlaid(cage.play(listing, world=large, seed=1)).outputs == before.outputs


@needs_runsc
@pytest.mark.slow
@pytest.mark.parametrize("root", [False, True])
def test_a_guest_makes_the_same_changes_in_a_large_workspace(cage, large, root):
    native = once_cached(cage, large, shell(CHANGES), seed=1)
    guest = cage.play(
        shell(CHANGES), world=large, seed=1, boundary="gvisor", machine={"root": root}
    )
    assert guest.outputs == [""]
    changes = [[e["changes"] for e in run.events("workspace")] for run in (native, guest)]
    assert changes[0] == changes[1]
    assert ("workspace-overlay" in guest.events()[0]["layers"]) == (
        not root and "workspace-overlay" in native.events()[0]["layers"]
    )


def test_an_overlay_is_bounded_and_shows_nothing_beneath_it(cage, large):
    acts = [shell("head -c 2M /dev/zero > big"), shell("ls -d lower upper work d0 2>/dev/null")]
    acts += [act("read_file", path="../etc/passwd")]
    run = overlaid(once_cached(cage, large, *acts, limits={"workspace": "1MiB"}))
    assert not run.results[0]["ok"] and run.outputs[1].startswith("d0\n[exit")
    assert run.tags == {"RESOURCE_LIMIT", "PATH_ESCAPE"}


def test_a_large_world_leaves_the_same_room_when_new_copied_or_replayed(cage, large):
    acts = [shell("head -c 900K /dev/zero > a"), shell("head -c 200K /dev/zero > b")]
    settings = {"world": large, "limits": {"workspace": "1MiB"}}
    (large / "files/d0/f0").write_text("just written")
    runs = [cage.play(*acts, **settings), cage.play(*acts, overlay=False, **settings)]
    assert list(cage.dir.glob("cache/agent-cage/trees/*"))
    for run in runs:
        assert [result["ok"] for result in run.results] == [True, False]
        assert cage.json("replay", run.dir)["identical"]


@pytest.mark.slow
def test_a_world_with_more_files_than_the_default_workspace_has_inodes(cage):
    cage.env["XDG_CACHE_HOME"] = str(cage.dir / "cache")
    world = cage.world({f"d{number // 1000}/f{number}": "" for number in range(66_000)})
    run = cage.play(shell("find . -type f | wc -l; echo new > new"), world=world)
    assert run.outputs == ["66000\n"] and cage.json("replay", run.dir)["identical"]
