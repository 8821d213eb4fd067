"""A large world is cached between runs. That must change nothing but the speed."""

import time

import pytest

from support.product import act, shell


@pytest.fixture
def large(cage):
    cage.env["XDG_CACHE_HOME"] = str(cage.dir / "cache")
    files = {f"d{number // 100}/f{number}": f"file {number}\n" for number in range(1100)}
    world = cage.world({**files, "d0/.env": "{{secret.key}}", "empty": ""}, secrets={"key": {}})
    (world / "files/link").symlink_to("d0/f1")
    return world


def once_cached(cage, world, *acts, **config):
    """Files that are only milliseconds old are not cached, so the first runs may not be."""
    deadline = time.monotonic() + 60
    while not list(cage.dir.glob("cache/agent-cage/trees/*")):
        assert time.monotonic() < deadline
        cage.play(world=world)
    return cage.play(*acts, world=world, **config)


def test_a_cached_world_has_the_same_digest_files_and_secrets(cage, large):
    acts = [shell("find . -printf '%p %y %m\\n' | sort | cksum; cat link empty d10/f1099")]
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
