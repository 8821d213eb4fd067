"""Every command, flag and error code of a release is still there."""

import re

from released.release import each, each_release, losses
from support.product import ROOT

UNKNOWN = "--never-a-flag"


def parser_takes(cage, command, *words):
    """The parser stops at the first word that it refuses, and names it. So nothing is run."""
    return UNKNOWN in cage.fails("USAGE", command, *words, UNKNOWN)


@each("flags")
def test_the_parser_takes_every_released_flag(cage, release, entry):
    command = entry["command"]
    assert parser_takes(cage, command)
    for flag, value in entry["flags"].items():
        assert parser_takes(cage, command, f"{flag}=1" if value else flag), flag
    assert not parser_takes(cage, command, "--gone")


@each_release
def test_every_released_error_code_keeps_its_exit_status(release):
    text = "".join(path.read_text() for path in ROOT.glob("src/**/*.[ch]"))
    codes = {name: int(n) for name, n in re.findall(r'ERROR_CODE\("(\w+)", (\d+)\)', text)}
    assert losses(release.read("codes"), codes) == []
