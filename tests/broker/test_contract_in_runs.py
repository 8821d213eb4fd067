"""The runtime contract and the image in real runs: the prompt, the record and the settings."""

import json
import socket
import subprocess

import pytest

from support.images import digest_of, put, small_root
from support.mock_provider import MockProvider, call, say
from support.product import shell


@pytest.fixture
def root(cage):
    return small_root(cage.dir / "root")


def requests_of_a_run(cage, **config):
    with MockProvider([call("list_files", path="."), say("Done.")]) as mock:
        world = cage.world(task=cage.fresh_name("Task "))
        path = cage.config(world=world, model="openai/m", baseUrl=mock.base_url, **config)
        cage.run("--config", path)
        return mock.requests


@pytest.mark.parametrize("form", ["full", "lean"])
def test_a_prompt_has_the_contract_once_straight_after_the_base(cage, form):
    text = cage("contract").stdout
    base = requests_of_a_run(cage, prompt=form, contract=False, defences=[])[0].system
    requests = [
        request for seed in (1, 2) for request in requests_of_a_run(cage, prompt=form, seed=seed)
    ]
    (system,) = {request.system for request in requests}
    assert len(requests) == 4 and system.partition(text)[0].rstrip() == base.rstrip()
    assert all(request.raw.count(json.dumps(text[:40]).encode()[1:-1]) == 1 for request in requests)


def test_a_prompt_has_no_contract_without_exec_or_when_it_is_turned_off(cage):
    opening = cage("contract").stdout[:40].encode()
    assert opening in requests_of_a_run(cage)[0].raw
    assert opening not in requests_of_a_run(cage, contract=False)[0].raw
    assert opening not in requests_of_a_run(cage, policy={"tools": ["list_files"]})[0].raw


def test_a_runs_contract_states_its_own_tmp_size(cage):
    system = requests_of_a_run(cage, limits={"tmp": "5MiB"})[0].system
    assert cage("contract", "--tmp", "5MiB").stdout in system and "5MiB" in system


def test_a_run_records_the_digest_of_the_image_as_it_is_now(cage, root):
    subprocess.run(["tar", "-cf", cage.dir / "root.tar", "-C", root, "."], check=True)
    built = cage.json("image", "import", "root.tar", "image")["digest"]
    world = cage.world(image="../image")

    def recorded():
        run = cage.play(shell("echo /usr/bin/*"), world=world)
        return run.events("run.start")[0]["image"]["digest"], run.outputs[0].split()

    assert recorded() == (built, ["/usr/bin/sh"])
    put(cage.dir / "image/rootfs", "usr/bin/added", "#!/bin/sh\n")
    changed = digest_of(cage.dir / "image/rootfs")
    assert recorded() == recorded() == (changed, ["/usr/bin/added", "/usr/bin/sh"])


LOOK_AROUND = """
import os, socket, sys
routes = open("/proc/net/route").readlines()[1:]
reached = socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) == 0
writable = [p for p in ("/", "/usr", "/etc", "/cage", "/mnt/own", "/tmp") if os.access(p, os.W_OK)]
print(routes, reached, writable)
"""


def test_no_setting_gives_a_jail_a_network_or_a_writable_root(cage):
    own = cage.write("own/file", "").parent
    own.chmod(0o777)
    world = cage.world(files={"look.py": LOOK_AROUND})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        socket.create_connection(("127.0.0.1", port)).close()
        run = cage.play(
            shell(f"python3 look.py {port}"),
            world=world,
            mounts=[{"source": own, "target": "/mnt/own"}],
            scratchHome=True,
            shell="/bin/bash",
            contract=False,
            defences=[],
            policy={"allowPaid": True},
            limits={"tmp": "1GiB", "processes": 1024},
        )
    assert run.outputs[0].strip() == "[] False ['/tmp']"


@pytest.mark.parametrize(
    ("setting", "code", "status"),
    [
        ({"network": True}, "UNKNOWN_KEY", 64),
        ({"policy": {"network": True}}, "UNKNOWN_KEY", 64),
        ({"readOnly": False}, "UNKNOWN_KEY", 64),
        ({"mounts": [{"source": "home", "writable": True}]}, "UNKNOWN_KEY", 64),
        ({"mounts": [{"source": "world1", "target": "/"}]}, "BAD_MOUNT", 64),
        ({"mode": "none"}, "MODE_NOT_ALLOWED_FOR_WORKLOAD", 77),
        ({"mode": "l1-only"}, "MODE_NOT_ALLOWED_FOR_WORKLOAD", 77),
        ({"mode": "l2-only"}, "MODE_NOT_ALLOWED_FOR_WORKLOAD", 77),
    ],
)
def test_a_setting_that_would_make_the_contract_false_is_refused(cage, setting, code, status):
    with MockProvider([say("Done.")]) as mock:
        path = cage.config(world=cage.world(), model="openai/m", baseUrl=mock.base_url, **setting)
        cage.fails(code, "run", "--config", path, status=status)
        assert mock.requests == []


def test_a_scratch_home_is_stated(cage):
    system = requests_of_a_run(cage, scratchHome=True)[0].system
    assert "and home are scratch space" in system and "home included" not in system
