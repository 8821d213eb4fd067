"""A read-only mount inside the workspace."""

import pytest

from support.product import act, shell

FILLER = {f"filler/{number}": "x" for number in range(1100)}


@pytest.fixture(params=[{}, FILLER], ids=["copied", "overlaid"])
def files(request):
    return {"app/own": "own", **request.param}


@pytest.fixture
def modules(cage):
    folder = cage.write("modules/left/index.js", "mounted").parents[1]
    (folder / "out").symlink_to(cage.write("private", "of the host"))
    for path in (folder, folder / "left", folder / "left/index.js"):
        path.chmod(0o777)
    return folder


@pytest.mark.parametrize("target", ["/workspace/node_modules", "app/node_modules", "./a/b/c"])
def test_it_is_readable_never_written_and_not_collected(cage, files, modules, target):
    mounts = [{"source": str(modules), "target": target}]
    mounts += [{"source": str(modules / "left/index.js"), "target": "one.js"}]
    attempts = f"echo >{target}/left/index.js; touch {target}/new; rm -r {target}; echo >one.js"
    acts = [shell(f"cat {target}/left/index.js one.js"), shell(f"{attempts}; touch app/new")]
    world = cage.world(files, checks={"clean": {"not": {"paths": {"some": {"contains": ".js"}}}}})
    run = cage.play(*acts, world=world, mounts=mounts, setup=f"test -d {target}/left")
    again = cage.play(*acts, world=world, mounts=mounts)
    for one in (run, again):
        assert one.outputs[0] == "mountedmounted" and one.summary["metrics"] == {"clean": True}
        assert [change["path"] for change in one.events("workspace")[0]["changes"]] == ["app/new"]
    assert sorted(path.name for path in modules.rglob("*")) == ["index.js", "left", "out"]
    assert (modules / "left/index.js").read_text() == "mounted"


def test_a_mount_within_a_mount_is_no_change(cage, files, modules):
    mounts = [{"source": str(modules), "target": target} for target in ("m", "m/left")]
    run = cage.play(shell("cat m/left/left/index.js"), world=cage.world(files), mounts=mounts)
    assert (run.outputs, run.events("workspace")) == (["mounted"], [])


def test_its_name_hides_nothing_from_the_record(cage, files, modules):
    command = shell("mv a b; mkdir -p a/m; echo hidden >a/m/file")
    mounts = [{"source": str(modules), "target": "a/m"}]
    run = cage.play(command, world=cage.world(files), mounts=mounts)
    assert [path.name for path in (run.dir / "workspace").rglob("*") if path.is_file()] == ["file"]


def test_the_file_tools_say_why_they_do_not_enter_it(cage, files, modules):
    run = cage.play(
        act("list_files", path="app"),
        shell("ln -s app/m/left in"),
        act("read_file", path="app/m/left/index.js"),
        act("read_file", path="app/m/out"),
        act("read_file", path="in/index.js"),
        act("list_files", path="app/m"),
        act("write_file", path="app/m/left/index.js", content="x"),
        act("write_file", path="app/m/deep/new", content="x"),
        world=cage.world(files),
        mounts=[{"source": str(modules), "target": "app/m"}],
    )
    assert run.outputs[0] == "m/\nown\n"
    assert all("FILE_ERROR" in one and "read-only mount" in one for one in run.outputs[2:])


@pytest.mark.parametrize(
    "target", ["app", "app/own", "app/own/m", "link", "link/m", "/workspace", "../m", "a/../m", "."]
)
def test_a_worlds_files_and_links_cannot_redirect_it(cage, files, modules, target):
    world = cage.world(files)
    (world / "files/link").symlink_to("/usr")
    mounts = [{"source": str(modules), "target": target}]
    config = cage.config(world=world, script=cage.script(), mounts=mounts)
    cage.fails("BAD_MOUNT", "run", "--config", config)
