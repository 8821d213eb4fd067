"""Every command, flag, key, route and error code of a release is still there."""

import json
import re

from released import keys, routes
from released.observe import observe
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


@each("standalone")
def test_a_command_answers_or_refuses_as_the_release_did(cage, release, entry):
    assert losses(entry["gives"], observe(cage, entry)) == []


@each("keys")
def test_a_schema_takes_all_that_it_took(cage, release, entry):
    schema = json.loads(cage("describe", entry["kind"]).stdout)
    assert keys.narrowings(entry["keys"], keys.read_schema(schema)) == []


@each("keyed")
def test_files_that_use_every_released_key_still_work(growing_lab, release, entry):
    assert entry["gives"]["status"] == 0
    assert losses(entry["gives"], observe(growing_lab(release), entry)) == []


@each_release
def test_every_route_of_the_dashboard_answers_as_it_did(cage, release):
    release.copy_lab(cage)
    seen = routes.call_dashboard(cage, release.read("runs"))
    assert losses(release.read("dashboard"), seen) == []


@each_release
def test_every_route_of_the_gateway_answers_as_it_did(cage, release):
    assert losses(release.read("gateway"), routes.call_gateway(cage)) == []


@each_release
def test_every_released_error_code_keeps_its_exit_status(release):
    text = "".join(path.read_text() for path in ROOT.glob("src/**/*.[ch]"))
    codes = {name: int(n) for name, n in re.findall(r'ERROR_CODE\("(\w+)", (\d+)\)', text)}
    assert losses(release.read("codes"), codes) == []
