"""Go's sumdb/note and sumdb/tlog accept our checkpoints and our tree."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.evidence import ANCHORS, crashed, overwrite, replace_in, sealed

pytestmark = pytest.mark.ci


@pytest.fixture
def checker(install, cage):
    if not shutil.which("go"):
        install.debian("golang-go")
    install.debian("golang-golang-x-mod-dev")
    program, source = cage.dir / "check_anchors", Path(__file__).with_name("check_anchors.go")
    settings = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    environment = {**install.ENVIRONMENT, **settings}
    subprocess.run(["go", "build", "-o", program, source], env=environment, check=True)
    command = [program, cage.dir / ANCHORS, cage.runs / "LEDGER.jsonl"]
    return lambda: subprocess.run(command, capture_output=True, text=True, check=False)


def test_go_accepts_each_checkpoint_and_refuses_an_edit(cage, checker):
    ledger, sizes = cage.runs / "LEDGER.jsonl", []
    for number in range(20):
        (crashed if number % 3 == 2 else sealed)(cage)
        if number % 7 == 6:
            overwrite(ledger, ledger.read_bytes() + b'{"seq":')
        if number == 10:
            shutil.rmtree(crashed(cage))
        sizes.append(cage.json("anchor", "runs")["size"])
    accepted = checker()
    assert accepted.returncode == 0, accepted.stderr
    assert list(map(int, accepted.stdout.split())) == sizes

    replace_in(ledger, b"run.crash", b"run.crush")
    assert "invalid transparency proof" in checker().stderr
    replace_in(cage.dir / ANCHORS, b"\\ntime 2", b"\\ntime 1")
    assert "invalid signature" in checker().stderr
