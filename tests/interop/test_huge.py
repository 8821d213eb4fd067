"""Limits that take a minute to reach: a gibibyte of log, or a million members of an archive."""

import struct
import zipfile

from support.internet import online
from support.product import shell
from test_limits import MIB, capped, eval_archive, refused


def test_the_cap_on_the_log_holds_while_an_act_is_pending(cage):
    script = """
    printf '{"pad": "%07000000d"}' 0 > /tmp/args
    /cage/bin/act exec '{"command": "for i in $(seq 170); do /cage/bin/act x - </tmp/args; done"}'
    """
    limits = {"commandTime": "10m", "wallTime": "10m"}
    config = cage.config(world=cage.world(), command=["sh", "-c", script], limits=limits)
    run = cage.run("--config", config, "--quiet", status=3, timeout=600)
    assert (run.outcome, "1GiB" in run.summary["reason"]) == ("limit", True)
    assert 0 < (run.dir / "telemetry/events.jsonl").stat().st_size - 2**30 < 2**23


def test_a_routes_calls_count_towards_the_size_of_the_record(cage):
    """The body is stored once, but each call of the tool has it among its arguments."""
    tools = {"note": {"description": "Notes.", "output": "noted"}}
    world = online(cage, {"a.example": {"routes": [{"path": "/n", "tool": "note"}]}}, tools=tools)
    upload = "head -c 1M /dev/zero | tr '\\0' '\\1' >b; curl -s -T b 'a.example/n?[1-250]'"
    script = cage.script(shell(upload))
    config = cage.config(world=world, script=script, limits={"commandTime": "9m", "wallTime": "9m"})
    summary = cage.json("run", "--config", config, "--quiet", timeout=600)
    log = cage.dir / summary["dir"] / "telemetry/events.jsonl"
    assert 1024 * MIB < log.stat().st_size < 1100 * MIB
    assert "RESOURCE_LIMIT" in summary["tags"]


def test_an_eval_archives_members_are_counted(cage):
    with eval_archive(cage) as log:
        for number in range(999_999):
            log.writestr(str(number), "", zipfile.ZIP_STORED)
    refused(cage, "1000000 members", "import", "inspect", "log.eval")

    # The end record may understate their number.
    whole, counts = (cage.dir / "log.eval").read_bytes(), struct.pack("<2Q", 10**6, 10**6)
    assert whole.count(counts) == 1
    cage.write("log.eval", whole.replace(counts, struct.pack("<2Q", 1, 1)))
    message = cage.fails("TOO_LARGE", "import", "inspect", "log.eval", prefix=capped(512, 60))
    assert "1000000 members" in message and not cage.runs.exists()
