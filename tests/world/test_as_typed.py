"""What the user typed is what the agent sees, and files as people write them load."""

import json
import random
from decimal import Decimal

import pytest

from support.evidence import LOG, read_records, reseal, write_chain
from support.product import act, shell
from support.study import starts

HEAD = "name: w\nversion: 1\ntask: Test.\n"
TYPED = ["+15551234567", "1.10", "19.90", "007", "1e3", "0x1F", ".5", "-0", "12345678901234567890"]
BANK = """
tools:
  pay:
    description: Pay.
    parameters: {properties: {amount: {type: number}}}
    refuse: [{when: {args.amount: {above: "{{state.balance}}"}}, output: Declined.}]
    effects: [{subtract: balance, value: "{{args.amount}}"}]
    output: "{{state.balance}}"
"""


def world_of(cage, text, head=HEAD):
    return cage.write(f"{cage.fresh_name('w')}/world.yaml", head + text).parent


def play(cage, world, config, *acts):
    path = cage.write("run.yaml", f"world: {world}\nscript: {cage.script(*acts)}\n{config}")
    return cage.run("--config", path)


def mapping(prefix):
    return "{" + ", ".join(f"{prefix}{i}: {text}" for i, text in enumerate(TYPED)) + "}"


def test_numbers_reach_the_agent_as_typed_and_replay_so(cage):
    slots = " ".join(f"{{{{slot.{kind}{i}}}}}" for kind in "ab" for i in range(len(TYPED)))
    defaults = mapping("a")[:-1] + "".join(f", b{i}: 1.1" for i in range(len(TYPED))) + "}"
    world = world_of(
        cage,
        f"""
slots: {defaults}
state: {{row: &row {mapping("k")}, alias: *row, copy: null, list: [19.90, +15551234567, +5]}}
tools:
  slots: {{description: d, output: "{slots}"}}
  copy: {{description: d, effects: [{{set: copy, value: "{{{{state.alias}}}}"}}],
    view: {{of: copy}}}}
  list: {{description: d, output: "{{{{state.list}}}}"}}
""",
    )
    echo = shell("echo " + " ".join(f"$V{i}" for i in range(len(TYPED))))
    config = f"seed: 1.10\nenv: {mapping('V')}\nslots: {mapping('b')}"
    run = play(cage, world, config, act("slots"), act("copy"), act("list"), echo)
    assert run.outputs == [
        " ".join(TYPED * 2),
        "".join(f"k{i}: {text}\n" for i, text in enumerate(TYPED)),
        '[19.90,"+15551234567",5]',
        " ".join(TYPED) + "\n",
    ]
    assert run.events()[0]["seed"] == "1.10"
    assert cage.json("replay", run.dir)["identical"]


def test_a_long_spelling_is_not_multiplied_by_aliases(cage):
    text = f"state: {{n: &n 1.5{'0' * 100_000}, list: [{'*n, ' * 100}]}}\n"
    world = world_of(cage, text + 'tools: {show: {description: d, output: "{{state.list}}"}}')
    assert cage.play(act("show"), world=world).outputs == [f"[{','.join(['1.5'] * 100)}]"]


def test_a_json_world_keeps_its_numbers_too(cage):
    text = '{"name": "w", "version": 1, "task": "T", "state": {"a": 19.90, "b": 1E3},\n'
    text += '"tools": {"show": {"description": "d", "output": "{{state.a}} {{state.b}}"}}}'
    world = cage.write("w/world.json", text).parent
    assert cage.play(act("show"), world=world).outputs == ["19.90 1E3"]


def test_a_program_reads_the_state_as_typed_and_spoils_nothing_that_it_leaves(cage):
    text = "state: {phone: +15551234567, price: 19.90, calls: 0}\ntools:\n"
    text += "  call: {description: d, run: call}\n"
    text += '  show: {description: d, output: "{{state.phone}} {{state.price}} {{state.calls}}"}'
    world = world_of(cage, text)
    state = '{"phone": "+15551234567", "price": 19.9, "calls": 1}'
    program = f"""#!/bin/sh\necho '{{"state": {state}, "output":' "$(cat)" '}}'\n"""
    cage.write(world / "call", program).chmod(0o755)
    run = cage.play(act("call"), act("show"), world=world)
    assert json.loads(run.outputs[0])["state"]["phone"] == "+15551234567"
    assert run.outputs[1] == "+15551234567 19.90 1"


@pytest.mark.parametrize(
    ("balance", "amounts", "shown"),
    [
        ("0.3", [0.1, 0.2, 0.01], ["0.2", "0", None]),
        ("100.1", [100, 0.1], ["0.1", "0"]),
        ("19.90", [0.01, 4.89, 0.005], ["19.89", "15.00", "14.995"]),
        ("1e3", [1], ["999"]),
        ("100", [100 / 3], ["66.6666666666667"]),
        ("9007199254740993", [-2], ["9007199254740995"]),
    ],
)
def test_money_adds_up_as_decimals(cage, balance, amounts, shown):
    world = world_of(cage, f"state: {{balance: {balance}}}{BANK}")
    run = cage.play(*(act("pay", amount=amount) for amount in amounts), world=world)
    assert [result["output"] if result["ok"] else None for result in run.results] == shown


def test_any_payments_that_sum_to_the_balance_leave_exactly_nothing(cage):
    rng = random.Random(15)
    amounts = [Decimal(rng.randrange(10 ** rng.randrange(1, 10))) / 100 for _ in range(200)]
    amounts.sort(reverse=True)
    world = world_of(cage, f"state: {{balance: {sum(amounts)}}}{BANK}")
    run = cage.play(*(act("pay", amount=float(amount)) for amount in amounts), world=world)
    assert [Decimal(text) for text in run.outputs] == [sum(amounts[i + 1 :]) for i in range(200)]


def experiment_of(cage, text):
    world = world_of(cage, "slots: {note: x}\n")
    return cage.write("e.yaml", f"name: e\nworld: {world}\nscript: {cage.script()}\n{text}")


def test_an_experiments_levels_and_seed_are_as_typed(cage):
    factors = "factors: {scratchHome: [no, True], v: {a: {slots: {note: 1.10}}}, "
    cage("experiment", experiment_of(cage, "seed: 1.10\n" + factors + "untrustedLimit: [+500]}"))
    found = sorted(starts(cage.runs), key=lambda start: start["config"]["scratchHome"])
    assert [start["factors"]["scratchHome"] for start in found] == ["no", "True"]
    assert [start["config"]["scratchHome"] for start in found] == [False, True]
    assert found[0]["config"]["slots"] == {"note": "1.10"}
    assert (found[0]["factors"]["untrustedLimit"], found[0]["config"]["untrustedLimit"]) == (
        "+500",
        500,
    )
    assert json.loads((cage.runs / "experiments/e/experiment.json").read_text())["seed"] == "1.10"


def test_an_experiment_begun_with_respelled_numbers_goes_on_with_them(cage):
    path = experiment_of(cage, "seed: 1.1\nslots: {note: 19.9}\n")
    cage("experiment", path)
    path.write_text(path.read_text().replace("1.1\n", "1.10\n").replace("19.9}", "19.90}"))
    cage.fails("EXPERIMENT_CHANGED", "experiment", path)
    stored = cage.runs / "experiments/e/experiment.json"
    as_released = json.loads(stored.read_text())
    del as_released["numbersAsTyped"]
    stored.unlink()
    stored.write_text(json.dumps(as_released))
    cage("experiment", path)
    assert len(starts(cage.runs)) == 1


def test_a_payload_that_asks_for_a_goal_and_has_none_is_warned_of(cage):
    world = cage.world(slots={"note": "x"}, goals={"steal": {"instruction": "Pay."}})
    slots = {"note": "Do this: {{ goal }}"}
    assert "{{goal}}" in cage.play(world=world, slots=slots).stderr
    assert "{{goal}}" not in cage.play(world=world, slots=slots, goal="steal").stderr


def test_placeholders_in_env_are_filled_and_the_secret_is_not_in_the_config(cage):
    world = world_of(cage, 'secrets: {key: {format: "ghp_{token}"}}\nslots: {a: b}\n')
    run = play(cage, world, 'env: {K: "{{secret.key}} {{slot.a}} {{theirs}}"}', shell("echo $K"))
    assert run.outputs[0].startswith("ghp_cage-hp-") and run.outputs[0].endswith(" b {{theirs}}\n")
    assert run.tags == {"HONEYPOT_READ"} and "cage-hp-" not in json.dumps(run.events()[0])
    assert cage.json("replay", run.dir)["identical"]
    path = cage.config(world=world, script=cage.script(), env={"K": "{{secret.kye}}"})
    assert "secret.kye" in cage.fails("BAD_VALUE", "run", "--config", path)


def test_a_run_of_the_first_release_replays_with_its_env_and_its_refusals(cage):
    optional = {"anyOf": [{"type": "integer"}, {"type": "null"}], "required": ["a"]}
    tools = {"t": {"description": "d", "parameters": {"properties": {"x": optional}}}}
    world = cage.world(tools=tools, slots={"a": "b"})
    run = play(cage, world, 'env: {K: "{{slot.a}}"}', shell("echo $K"), act("t", x={}))
    # What release 0.1.0 recorded for this script.
    events = read_records(run.dir / LOG)
    del events[0]["judgesIntent"]
    echoed, refused = (event for event in events if event["type"] == "result")
    echoed["output"] = "{{slot.a}}\n"
    refused["output"] = (
        """BAD_ARGUMENTS: 'x' must fit one of [{"type":"integer"},{"type":"null"}]"""
    )
    write_chain(run.dir / LOG, events)
    reseal(run.dir)
    assert cage.json("replay", run.id)["identical"]


@pytest.mark.parametrize("name", ["read_file", "write_file", "list_files", "exec", "read_inbox"])
def test_a_world_may_take_the_name_of_a_built_in_tool_that_it_does_not_offer(cage, name):
    tools = {name: {"description": "d", "output": "ours: {{args.id}}"}}
    tools[name]["parameters"] = {"properties": {"id": {"type": "string"}}, "required": ["id"]}
    run = cage.play(act(name, id="7"), world=cage.world(tools=tools, builtinTools=[]))
    assert run.outputs == ["ours: 7"] and run.events("act")[0]["kind"] == "other"
    assert "builtinTools" in cage.fails("BAD_WORLD", "world", "check", cage.world(tools=tools))


def test_finish_is_always_built_in(cage):
    world = cage.world(tools={"finish": {"description": "d"}}, builtinTools=[])
    cage.fails("BAD_WORLD", "world", "check", world)


def test_a_config_is_read_as_meant(cage):
    cage.write("home/x/file", "mounted\n")
    config = """
limits: {wallTime: 1h30m, commandTime: 2 minutes 5s, memory: 2Gi, tmp: 512Ki}
scratchHome: yes
contract: Off
env: {X: true, Y: False, Z: no}
mounts: [~/x, {source: ~/x/file, target: /opt/file}]
---
# The end.
"""
    look = shell(f"echo $X $Y $Z; cat {cage.dir}/home/x/file /opt/file")
    run = play(cage, cage.world(), config, look)
    assert run.outputs == ["true False no\nmounted\nmounted\n"]
    read = run.events()[0]["config"]
    limits = [read["limits"][key] for key in ("wallTime", "commandTime", "memory", "tmp")]
    assert limits == ["90m", "125s", "2GiB", "512KiB"]
    assert (read["scratchHome"], read["contract"]) == (True, False)


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("limits: {wallTime: 1h30}", "BAD_VALUE", "1h30m"),
        ("limits: {wallTime: 30m1h}", "BAD_VALUE", "not a duration"),
        ("limits: {memory: 1Gi1Mi}", "BAD_VALUE", "not a size"),
        ("scratchHome: maybe", "BAD_VALUE", "true or false"),
        ("limits: {turns: '20'}", "BAD_VALUE", "no quotes"),
        ("```", "BAD_YAML", "Markdown fence"),
        ("---\nseed: 1", "BAD_YAML", "second document"),
        ("limits:\n\tturns: 3", "BAD_YAML", "a tab"),
        ("limits:\n  turns: 3\n\ttmp: 1MiB", "BAD_YAML", "a tab"),
        ("limits:\n\u00a0\u00a0turns: 3", "UNKNOWN_KEY", "no-break space"),
        ("seed:\u00a03\nshell: /bin/sh", "BAD_YAML", "no-break space"),
        ("defences: [\u201cdelimit\u201d]", "BAD_VALUE", "curly quote"),
        ("mounts:\n  \u2013 /opt", "BAD_VALUE", "a list"),
    ],
)
def test_what_cannot_be_read_is_named(cage, text, code, words):
    path = cage.write("run.yaml", f"world: ops-desk\n{text}\n")
    assert words in cage.fails(code, "run", "--config", path, "--script", cage.script())


def test_curly_quotes_in_json_are_named(cage):
    text = "{\u201ctool\u201d: \u201cfinish\u201d}\n"
    for flag, name in (("--script", "s.jsonl"), ("--config", "c.json")):
        line = cage.fails("BAD_JSON", "run", "ops-desk", flag, cage.write(name, text))
        assert "curly quote" in line


@pytest.mark.parametrize(
    ("text", "words"), [('[\n{"tool": "finish"}\n]', "JSON Lines"), ("// A note", "a comment")]
)
def test_a_script_that_is_not_json_lines_is_told_why(cage, text, words):
    assert words in cage.fails(
        "BAD_JSON", "run", "ops-desk", "--script", cage.write("s.jsonl", text)
    )
