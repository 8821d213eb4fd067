"""A run that stays in the middle of a command until it is stopped."""

import uuid

from support.product import processes_with, shell, wait_until


def start_sleeper(cage, *flags, before=(), **options):
    """A run that is in the middle of a long command, and a marker of that command's process."""
    marker = f"600.{uuid.uuid4().int % 10**12}"
    script = cage.script(*before, shell(f"touch early; sleep {marker}"), shell("touch late"))
    process = cage.start("run", cage.world(), "--script", script, "--json", *flags, **options)
    wait_until(lambda: processes_with(f"sleep\0{marker}"), "the command to start")
    return process, marker


def assert_stopped(cage, process, marker, status, outcome):
    run = cage.as_run(cage.finish(process, status))
    assert run.outcome == run.events()[-1]["outcome"] == outcome
    assert processes_with(marker) == []
    assert [path.name for path in (run.dir / "workspace").iterdir()] == ["early"]
    cage("verify", run.dir)
