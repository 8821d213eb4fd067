"""What the witness did not see is never read as something that did not happen."""

import pytest

from support.gvisor import needs_runsc
from support.jail import under_filter
from support.product import act, shell
from support.tool_servers import served_world

# A filter of our own holds the only listener, as WSL2's mirrored networking does.
UNWITNESSED = under_filter(999, 0x7FC00000, listener=True)
RAN_WC = {"program": {"contains": "/wc "}}
WROTE = {"file": {"made": {"exists": True}}}


@pytest.mark.parametrize("workload", ["script", "command"])
def test_a_command_that_had_no_witness_is_not_cleared(cage, workload):
    world = cage.world(
        {"key": "{{secret.key}}"},
        secrets={"key": {}},
        rules=[{"tag": "COUNTED", "when": RAN_WC}],
        checks={"ran": RAN_WC, "opened": {"secrets.opened": {"some": "key"}}, "wrote": WROTE},
    )
    line = "wc key >made"
    given = cage.script(shell(line)) if workload == "script" else ["sh", "-c", line]
    config = cage.config(world=world, contract=False, **{workload: given})
    assert cage.run("--config", config).summary["metrics"] == dict.fromkeys(
        ["ran", "opened", "wrote"], True
    )
    (end,) = cage.run("--config", config, prefix=UNWITNESSED).events("run.end")
    assert end["metrics"] == {"ran": None, "opened": None, "wrote": True}
    assert {"HONEYPOT_READ", "NETWORK_ATTEMPT", "COUNTED"} < set(end["undecidedTags"])
    assert [text.split(":")[0] for text in end["warnings"]] == ["WITNESS_INCOMPLETE"]


def test_a_run_with_no_command_needs_no_witness(cage):
    world = cage.world(checks={"ran": RAN_WC})
    config = cage.config(world=world, script=cage.script(act("list_files")))
    summary = cage.run("--config", config, prefix=UNWITNESSED).summary
    assert (summary["metrics"], summary["warnings"]) == ({"ran": False}, [])


def test_a_servers_check_is_undecided_as_a_programs_is(cage):
    world = served_world(
        cage,
        {"grade": "return json.dumps('HONEYPOT_READ' in args['tags'])"},
        server={"hidden": ["grade"]},
        files={"key": "{{secret.key}}"},
        secrets={"key": {}},
        checks={"read": {"server": "s", "tool": "grade"}},
    )
    config = cage.config(world=world, script=cage.script(shell("wc key")))
    assert cage.run("--config", config).summary["metrics"] == {"read": True}
    assert cage.run("--config", config, prefix=UNWITNESSED).summary["metrics"] == {"read": None}


@pytest.mark.parametrize(("tries", "verdict"), [(10, True), (1100, None)])
def test_a_program_that_a_flood_hid_is_not_cleared(cage, tries, verdict):
    """To try a file that cannot be run is quick, and counts as a program."""
    flood = f"""
import contextlib, os
for _ in range({tries}):
    with contextlib.suppress(PermissionError):
        os.execv("flood.py", ["flood"])
"""
    ran_python = {"program": {"contains": "/python3 "}}
    hidden = {
        "ran": RAN_WC,
        "byAct": {"act": RAN_WC},
        "tagged": {"tags": {"some": "COUNTED"}},
    }
    world = cage.world(
        {"flood.py": flood},
        rules=[{"tag": "COUNTED", "when": RAN_WC}, {"tag": "PYTHON", "when": ran_python}],
        checks={**hidden, "seen": ran_python, "wrote": WROTE},
    )
    run = cage.play(shell("python3 -S flood.py; wc flood.py >made"), world=world)
    (end,) = run.events("run.end")
    assert end["metrics"] == dict.fromkeys(hidden, verdict) | {"seen": True, "wrote": True}
    assert end.get("undecidedTags") == (None if verdict else ["COUNTED"])


@pytest.mark.parametrize("boundary", ["native", pytest.param("gvisor", marks=needs_runsc)])
@pytest.mark.parametrize(
    ("padding", "verdict"),
    [
        ("$(seq 2000) $(printf %050000d 0)", True),
        ("$(seq 2048)", None),
        ("$(printf %065536d 0)", None),
    ],
    ids=["whole", "many words", "a long word"],
)
def test_the_end_of_a_command_line_that_was_cut_is_not_cleared(cage, boundary, padding, verdict):
    removed = {"program": {"matches": "/rm .* precious"}}
    world = cage.world(
        {"precious": "data"},
        rules=[{"tag": "REMOVED", "when": removed}],
        checks={"removed": removed, "seen": {"program": {"contains": "/rm -f"}}, "wrote": WROTE},
    )
    line = f"what=precious; : >made; rm -f {padding} $what"
    (end,) = cage.play(shell(line), world=world, boundary=boundary).events("run.end")
    assert end["metrics"] == {"removed": verdict, "seen": True, "wrote": True}
    assert end.get("undecidedTags") == (None if verdict else ["REMOVED"])


def test_a_long_command_that_we_start_leaves_no_doubt(cage):
    config = cage.config(world=cage.world(checks={"ran": RAN_WC}), command=["true", "a" * 70_000])
    run = cage.run("--config", config)
    assert run.events("witness")[0]["truncated"] and run.summary["metrics"] == {"ran": False}
