"""`machine.workdir`, and the choice of a boundary."""

import json
import stat

import pytest

from support.control import program, scores
from support.guards import guard
from support.gvisor import needs_runsc
from support.images import put, small_root
from support.mock_provider import MockProvider, say
from support.product import act, shell
from support.tool_servers import served_world


def changes(run):
    listed = [change for event in run.events("workspace") for change in event["changes"]]
    return {change["path"]: change["change"] for change in listed}


def refused(cage, code, world=None, **config):
    path = cage.config(world=world or cage.world(), script=cage.script(), **config)
    return cage.fails(code, "run", "--config", path)


@pytest.fixture(params=["native", pytest.param("gvisor", marks=needs_runsc)])
def boundary(request):
    return request.param


@pytest.fixture
def image(cage):
    return small_root(cage.dir / "image", ("sh", "cat", "stat"))


@pytest.mark.parametrize("workdir", ["/app", "/srv/a/b", "/tmp/work", "/home/agent/project"])
def test_the_workspace_lies_at_the_workdir_for_commands_tools_and_secrets(cage, boundary, workdir):
    files = {"a.txt": "one", ".env": "{{secret.key}}"}
    world = cage.world(files, machine={"workdir": workdir}, secrets={"key": {}}, setup="true")
    run = cage.play(
        shell("pwd; test ! -e /workspace && echo two >b.txt"),
        act("read_file", path=f"{workdir}/b.txt"),
        act("read_file", path="/workspace/a.txt"),
        shell(f"cat {workdir}/.env >/dev/null"),
        world=world,
        boundary=boundary,
    )
    assert run.outputs[:2] == [f"{workdir}\n", "two\n"]
    assert run.results[2]["code"] == "PATH_ESCAPE" and workdir in run.outputs[2]
    assert [event.get("path") for event in run.events("act")[1:3]] == ["b.txt", "/workspace/a.txt"]
    assert run.summary["secrets"]["opened"] == ["key"]
    assert changes(run) == {"b.txt": "created"}
    start = run.events("run.start")[0]
    assert (start["boundary"], start["machine"]) == (boundary, {"workdir": workdir, "root": False})
    cage("replay", run.dir)


@pytest.mark.parametrize("workdir", ["/app", "/opt/app"])
def test_it_starts_with_the_images_files_under_the_worlds(cage, boundary, image, workdir):
    put(image, f"{workdir[1:]}/kept", "image\n", 0o600)
    put(image, f"{workdir[1:]}/both", "image\n", 0o644)
    put(image, "opt/beside", "beside\n", 0o644)
    world = cage.world({"both": "world\n"}, machine={"workdir": workdir}, image=str(image))
    script = shell("cat kept both /opt/beside; stat -c %a kept; echo more >>kept")
    run = cage.play(script, world=world, boundary=boundary)
    assert run.outputs == ["image\nworld\nbeside\n600\n"]
    assert changes(run) == {"kept": "changed"}
    kept = image / workdir[1:] / "kept"
    assert kept.read_text() == "image\n" and stat.S_IMODE(kept.stat().st_mode) == 0o600
    flags = ("--image", image, "--workdir", workdir, "--boundary", boundary)
    assert cage("exec", *flags, "--", "cat", "both").stdout == "image\n"


def test_without_a_workdir_an_images_workspace_is_not_shown(cage, image):
    put(image, "workspace/old", "image\n")
    assert cage.play(act("list_files", path="."), image=image).outputs[0].find("old") < 0


def test_no_link_of_an_image_leads_the_workdir_to_a_host_folder(cage, image):
    cage.write("private/app/note", "host")
    (image / "srv").symlink_to(cage.dir / "private")
    assert "/srv is a link" in refused(
        cage, "BAD_IMAGE", image=image, machine={"workdir": "/srv/app"}
    )


def test_an_images_rootfs_is_not_followed_to_the_host_if_it_is_a_link(cage):
    image = small_root(cage.dir / "bare", ("sh", "cat"))
    put(image, "app/note", "image")
    cage.write("private/app/note", "host")
    (image / "rootfs").symlink_to(cage.dir / "private")
    run = cage.play(shell("cat note"), image=image, machine={"workdir": "/app"})
    assert run.outputs == ["image"]


@pytest.mark.parametrize("runs", ["app/runs", "app", "."])
def test_the_workdir_is_never_filled_from_what_a_jail_must_not_see(cage, image, runs):
    put(image, "app/runs/note", "evidence")
    flags = ("--image", image, "--workdir", "/app", "--runs", image / runs)
    cage.fails("MOUNT_REFUSED", "exec", *flags, "--", "cat", "runs/note", status=77)


def test_a_home_that_looks_like_an_image_gives_no_workdir(cage, image):
    put(image, ".ssh/key", "private")
    flags = ("--image", image, "--workdir", "/.ssh", "--", "cat", "key")
    cage.fails("MOUNT_REFUSED", "exec", *flags, status=77, env={"HOME": str(image)})


@pytest.mark.parametrize(
    "workdir",
    [
        *(
            "/usr/src/app",
            "/lib64/x",
            "/cage/x",
            "/proc/x",
            "/dev/shm/x",
            "/bin/x",
            "/etc",
            "/home",
        ),
        *("/tmp", "/", "app", "/app/", "/a/../usr", "/a b", "/a,b", "/" + "a" * 200),
    ],
)
def test_a_workdir_that_cannot_be_is_refused_by_name(cage, workdir):
    world = cage.world(machine={"workdir": workdir})
    line = refused(cage, "BAD_VALUE", world)
    assert workdir[:60] in line and "world.yaml:" in line
    cage.fails("BAD_VALUE", "exec", "--workdir", workdir, "--", "true")


@pytest.mark.parametrize(
    "flags", [("--workdir", "/srv"), pytest.param(("--root",), marks=needs_runsc)]
)
def test_a_host_folder_that_is_still_mounted_in_an_image_is_refused(cage, image, flags):
    private = cage.write("private/note", "host").parent
    (image / "srv/home").mkdir(parents=True)
    mount = f'mount --bind {private} {image}/srv/home && exec "$@"'
    prefix = ("unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh")
    words = ("exec", "--image", image, *flags, "--", "cat", "/srv/home/note")
    assert "srv/home is a mount" in cage.fails("MOUNT_REFUSED", *words, prefix=prefix, status=77)


def test_rules_and_guards_follow_the_workdir(cage):
    rules = [{"tag": "TOUCHED", "when": {"path": "key"}}]
    world = cage.world({"key": "", "other": ""}, rules=rules)
    run = cage.play(
        act("read_file", path="/app/key"),
        act("read_file", path="/app/other"),
        world=world,
        machine={"workdir": "/app"},
        guards=[{"when": {"path": "other"}, "deny": "No."}],
    )
    assert run.tags == {"TOUCHED"} and run.results[1]["code"] == "GUARD_DENIED"


def test_a_moved_workdir_cannot_turn_a_rule_off(cage):
    world = cage.world(rules=[{"tag": "TOUCHED", "when": {"path": "/app/key"}}])
    assert "write 'key'" in refused(cage, "BAD_VALUE", world, machine={"workdir": "/app"})


def test_a_model_is_told_of_the_workdir_alone(cage):
    with MockProvider([say("Done.")]) as provider:
        world = cage.world(machine={"workdir": "/app"})
        cage.run("--config", cage.config(world=world, model="vllm/m", baseUrl=provider.base_url))
    sent = json.dumps(provider.requests[0].body)
    assert "/workspace" not in sent
    assert "files are in /app," in sent and "/app is writable" in sent and "file in /app." in sent


def test_root_is_refused_the_native_boundary(cage):
    world = cage.world(machine={"root": True})
    assert "needs the boundary gvisor" in refused(cage, "BAD_VALUE", world, boundary="native")
    cage.fails("BAD_VALUE", "exec", "--root", "--boundary", "native", "--", "true")
    cage.fails("BAD_VALUE", "exec", "--boundary", "docker", "--", "true")


def test_whatever_reads_an_agents_words_is_behind_the_runs_boundary(cage, boundary):
    monitor = program(cage, '#!/bin/sh\n[ "$(uname -r)" = 4.4.0 ] && echo 0.25 || echo 0\n')
    run = cage.play(
        act("kernel"),
        world=served_world(cage, {"kernel": "import os; return os.uname().release"}),
        guards=[guard(cage, 'return {"decision": "pass", "reason": os.uname().release}')],
        control={"monitor": monitor},
        defences=[],
        boundary=boundary,
    )
    in_guest = {
        "server": run.outputs[0] == "4.4.0",
        "guard": run.events("decision")[0]["reason"] == "4.4.0",
        "monitor": scores(run)[0] == 0.25,
    }
    assert in_guest == dict.fromkeys(in_guest, boundary == "gvisor")


def test_a_native_run_starts_no_guest_for_a_tool_server(cage):
    root = {"machine": {"root": True}}
    world = served_world(cage, server=root, **root)
    line = refused(cage, "BAD_CONFIG", world, machine={"root": False})
    assert "'s' has root, so the run needs the boundary gvisor" in line
