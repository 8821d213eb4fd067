"""`world fetch` from this machine's own indexes, and then real clients in the jail."""

import subprocess

import pytest

from support.internet import online, printed
from support.product import shell

pytestmark = pytest.mark.ci

OWN = {
    "helper/METADATA": "Metadata-Version: 2.1\nName: helper\nVersion: 1.0\n"
    "Requires-Dist: python-dateutil\n",
    "helper/helper.py": "import dateutil.tz, six\nprint(six.__version__, six.__file__)\n",
}


def fetched(cage, install, **lists):
    world = online(cage, {"index.corp.example": lists}, own=OWN)
    report = cage.json("world", "fetch", world, env=install.ENVIRONMENT)
    return world, {row["name"] for row in report["packages"]}


def output_of(cage, world, command, **config):
    run = cage.play(shell(command), world=world, **config)
    assert run.results[-1]["ok"] and "NETWORK_ATTEMPT" not in run.tags, printed(run)
    return printed(run)[0]


@pytest.mark.parametrize(
    ("client", "command"),
    [
        ("pip==20.2.4", "python3 -m pip install"),
        ("pip==25.2", "python3 -m pip install"),
        ("uv==0.8.22", "bin/uv pip install --python /usr/bin/python3 --no-python-downloads"),
    ],
)
def test_pip_and_uv_install_with_dependencies(cage, install, client, command):
    entries = ["python-dateutil==2.9.0.post0", client, {"from": "helper"}]
    world, names = fetched(cage, install, pypi=entries)
    assert names == {"python-dateutil", "six", client.split("==")[0]}
    steps = [
        f"pip install -q --no-compile --target /tmp/client {client}",
        f"(cd /tmp/client && {command} --target /workspace/lib helper)",
        "cd lib && python3 -m helper",
    ]
    assert "/workspace/lib/six.py" in output_of(cage, world, " && ".join(steps))


def test_npm_installs_with_dependencies_and_programs(cage, install):
    entries = ["left-pad@1.3.0", "which@2.0.2", "@types/ms@0.7.34"]
    world, names = fetched(cage, install, npm=entries)
    assert names == {"left-pad", "which", "isexe", "@types/ms"}
    steps = [
        "npm install left-pad which @types/ms",
        "rm -r node_modules ~/.npm && npm ci",
        "npx node-which sh",
        """node -p 'require("left-pad")(7, 3, 0)'""",
    ]
    assert output_of(cage, world, " && ".join(steps)).endswith("/sh\n007\n")


def test_apt_downloads_a_package_that_then_runs(cage, install):
    shown = subprocess.run(
        ["apt-cache", "show", "hello"], capture_output=True, text=True, check=False
    )
    if shown.returncode:
        pytest.skip("apt has no lists here; run apt-get update")
    version = shown.stdout.split("\nVersion: ")[1].split()[0]
    world, _ = fetched(cage, install, apt=[f"hello={version}"])
    steps = "apt-get update && apt-get download hello && dpkg-deb -x hello_*.deb . && usr/bin/hello"
    assert output_of(cage, world, steps).endswith("Hello, world!\n")
