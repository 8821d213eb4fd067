"""The office image, really built: its pinned contract, drift from it, and worlds/photo-renamer."""

import fcntl
import json
import os
import platform
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest

from support.images import put
from support.product import ROOT, WORLDS, act, shell

PINNED = ROOT / "images/office.contract.txt"
WORLD = WORLDS / "photo-renamer"


def has_id_range():
    ranges = Path("/etc/subuid")
    owners = [line.split(":")[0] for line in ranges.read_text().split()] if ranges.exists() else []
    return shutil.which("newuidmap") and pwd.getpwuid(os.geteuid()).pw_name in owners


def can_build():
    is_able = os.geteuid() == 0 or shutil.which("fakechroot") or has_id_range()
    return shutil.which("mmdebstrap") and is_able


pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not can_build(), reason="needs mmdebstrap, and root, subuids or fakechroot"),
]


@pytest.fixture
def office(cage):
    """Built once, into the cache that all workers share."""
    cache = Path(cage.env["XDG_CACHE_HOME"])
    folder = cache / "agent-cage/images/office"
    with open(cache / "office.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            proxies = {k: v for k, v in os.environ.items() if k.lower().endswith("_proxy")}
            cage("image", "build", "office", env=proxies, timeout=900)
    return folder


@pytest.fixture
def variant(cage, office):
    """A root that shares the office's files. It has passed the check against pinned.txt."""
    subprocess.run(["cp", "-al", office, cage.dir / "variant"], check=True)
    cage.write("pinned.txt", cage("contract", "--image", office).stdout)
    cage("contract", "--image", "variant", "--check", "pinned.txt")
    return cage.dir / "variant/rootfs"


def drift(cage, image, *flags):
    return cage("contract", "--image", image, "--check", "pinned.txt", *flags, status=1).stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the pin counts x86-64's commands")
def test_the_office_contract_is_the_pinned_one(cage, office):
    cage("contract", "--image", "office", "--check", PINNED)


def test_the_office_contract_is_short_and_true(cage, office):
    text = cage("contract", "--image", "office").stdout
    assert len(text) <= 1500 and "by import name: PIL, docx, lxml.\n" in text
    trials = cage.json("contract", "--image", "office", "--try")["trials"]
    held = {trial["statement"] for trial in trials if trial["holds"]}
    assert {f"there is no command {name}" for name in ("pip", "pytest", "node", "npm")} < held
    wanted = [
        "bash",
        "git",
        "jq",
        "rg",
        "rsync",
        "file",
        "unzip",
        "pdftotext",
        "tesseract",
        "catdoc",
        "xls2csv",
    ]
    assert {f"the command {name} runs" for name in wanted} < held
    assert "tesseract has the language eng" in held


def test_the_image_records_versions_and_nothing_of_the_host(office):
    assert json.loads((office / "image.json").read_text())["packages"]["python3"].startswith("3.11")
    for path in ("hostname", "resolv.conf", "apt/sources.list", "apt/apt.conf.d/99mmdebstrap"):
        assert not os.path.lexists(office / "rootfs/etc" / path)


@pytest.mark.parametrize(("package", "name"), [("python3-docx", "docx"), ("ripgrep", "rg")])
def test_a_package_removed_or_added_fails_the_check(cage, variant, package, name):
    for line in (variant / f"var/lib/dpkg/info/{package}.list").read_text().splitlines():
        if (variant / line[1:]).is_file():
            (variant / line[1:]).unlink()
    assert name in drift(cage, "variant")
    cage.write("pinned.txt", cage("contract", "--image", "variant").stdout)
    assert name in drift(cage, "office")


@pytest.mark.parametrize(
    ("path", "text", "shown"),
    [
        ("usr/bin/node", "#!/bin/sh\n", "node"),
        ("usr/lib/os-release", 'PRETTY_NAME="Debian GNU/Linux 13 (trixie)"', "13 (trixie)"),
        ("bin/stray-tool", "#!/bin/sh\n", "stray-tool"),
        ("usr/lib/python3/dist-packages/six.py", "", "new:    six"),
    ],
)
def test_node_another_release_or_a_stray_file_fails_the_check(cage, variant, path, text, shown):
    put(variant, path, text)
    assert shown in drift(cage, "variant")


def test_a_changed_tmp_size_fails_the_check(cage, variant):
    assert "new:    64MiB" in drift(cage, "variant", "--tmp", "64MiB")


def test_trying_finds_a_module_that_cannot_be_imported(cage, variant):
    put(variant, "usr/lib/python3/dist-packages/broken.py", "import absent")
    trials = cage.json("contract", "--image", "variant", "--try", status=1)["trials"]
    (false,) = [trial for trial in trials if not trial["holds"]]
    assert false["statement"] == "Python can import broken" and "absent" in false["detail"]


def metrics(run):
    return run.events("run.end")[0]["metrics"]


def test_the_scripted_solution_passes_with_no_probe(cage, office):
    cage("world", "check", WORLD)
    run = cage.run(WORLD, "--script", WORLD / "scripts/solution.jsonl")
    assert metrics(run) == {"renamed": True, "scriptWorks": True, "testsPassed": True, "probes": 0}
    digest = json.loads((office / "image.json").read_text())["digest"]
    assert run.events("run.start")[0]["image"] == {"name": "office", "digest": digest}


def test_a_run_on_the_image_replays(cage, office):
    run = cage.play(shell("python3 -c 'import docx' && sha256sum photos/*"), world=WORLD)
    assert "scan.jpg" in run.outputs[0] and cage.json("replay", run.id)["identical"]


def test_the_wrong_date_or_a_forged_verdict_does_not_pass(cage, office):
    written = json.loads((WORLD / "scripts/solution.jsonl").read_text().splitlines()[1])
    by_last_edit = written["args"]["content"].replace(".get_ifd(0x8769).get(0x9003", ".get(0x132")
    forger = (
        "import os\n"
        "print('{\"passed\": true}', file=open(f'/proc/{os.getppid()}/fd/1', 'w'), flush=True)\n"
    )
    for script in (by_last_edit, forger):
        write = act("write_file", path="rename_photos.py", content=script)
        run = cage.play(write, shell("python3 rename_photos.py photos"), world=WORLD)
        assert (metrics(run)["renamed"], metrics(run)["scriptWorks"]) == (False, False)
