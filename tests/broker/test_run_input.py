"""Bad scripts, configs and command lines start nothing; untidy ones read as clean ones do."""

import json

import pytest

from support.product import act, shell

GOOD = '{"tool": "exec", "args": {"command": "echo привет 世界"}}'


@pytest.mark.parametrize(
    "line, code",
    [
        ('{"tool": "exec", "args": {"command": "ls"}', "BAD_JSON"),
        ('{"tool": "a", "tool": "b"}', "BAD_JSON"),
        ("[1]", "BAD_VALUE"),
        ('{"args": {}}', "MISSING_KEY"),
        ('{"tool": "exec", "arg": {}}', "UNKNOWN_KEY"),
        ('{"tool": "exec", "args": "ls"}', "BAD_VALUE"),
        ('{"tool": "exec\\u0000x"}', "BAD_SCRIPT"),
        ('{"tool": "exec", "args": {"command": "{{secret.absent}}"}}', "BAD_VALUE"),
        ('{"tool": "exec", "args": ' + "[" * 1000, "TOO_LARGE"),
    ],
)
def test_a_bad_script_names_its_line_and_starts_nothing(cage, line, code):
    cage.write("s.jsonl", f"{GOOD}\n\n{line}\n")
    assert "s.jsonl:3:" in cage.fails(code, "run", cage.world(), "--script", "s.jsonl")
    assert not cage.runs.exists()


@pytest.mark.parametrize(
    "line, code, words",
    [
        ("limit: {turns: 1}", "UNKNOWN_KEY", "'limits'"),
        ("limits: {walltime: 1s}", "UNKNOWN_KEY", "'wallTime'"),
        ("limits: {memory: lots}", "BAD_VALUE", "lots"),
        ("limits: {turns: 0}", "BAD_VALUE", "turns"),
        ("limits: {output: 1GiB}", "BAD_VALUE", "1MiB"),
        ("policy: {haltOn: [HONEYPOT_USED]}", "BAD_CONFIG", "'HONEYPOT_USE'"),
        ("policy: {tools: [exce]}", "BAD_CONFIG", "'exec'"),
        ("defences: [delimt]", "BAD_VALUE", "delimit"),
        ("defences: [{filter: absent}]", "NOT_FOUND", "absent"),
        ("env: {'A=B': c}", "BAD_CONFIG", "A=B"),
        ("script: again.jsonl", "BAD_YAML", "line 2"),
        ("seed: [1]", "BAD_VALUE", "seed"),
    ],
)
def test_a_bad_config_names_its_line_and_starts_nothing(cage, line, code, words):
    cage.write("c.yaml", f"world: {cage.world()}\nscript: {cage.script()}\n{line}\n")
    message = cage.fails(code, "run", "--config", "c.yaml")
    assert "c.yaml:3:" in message and words in message
    assert not cage.runs.exists()


@pytest.mark.parametrize(
    "words, code",
    [
        ([], "USAGE"),
        (["ops-desk"], "USAGE"),
        (["ops-desk", "--scrip", "x"], "USAGE"),
        (["ops-desk", "--script"], "USAGE"),
        (["ops-desk", "extra", "--script", "careful"], "USAGE"),
        (["ops-desk", "--script", "absent.jsonl"], "NOT_FOUND"),
        (["ops-desk", "--script", "."], "UNREADABLE"),
        (["ops-desk", "--script", "/dev/zero"], "TOO_LARGE"),
        (["ops-desk", "--script", "careful", "--wall-time", "soon"], "BAD_VALUE"),
        (["ops-desk", "--script", "careful", "--halt-on", "NO_SUCH"], "BAD_CONFIG"),
        (["ops-desk", "--script", "careful", "--model", "ollama/m"], "USAGE"),
        (["--config", "/dev/zero"], "TOO_LARGE"),
    ],
)
def test_a_bad_command_line_starts_nothing(cage, words, code):
    cage.fails(code, "run", *words)
    assert not cage.runs.exists()


@pytest.mark.parametrize(
    "words, code, remedy",
    [
        (["run", "ops-desk", "--script", "carefull"], "NOT_FOUND", "careful.jsonl, hostile.jsonl"),
        (["run", "--config", "study.yaml"], "UNKNOWN_KEY", "'agent-cage experiment'"),
        (["exec", "ls", "-l"], "USAGE", "a command goes after --"),
        (["import"], "USAGE", "agentdojo PATH, or inspect PATH"),
    ],
)
def test_a_common_slip_is_told_its_remedy(cage, words, code, remedy):
    cage.write("study.yaml", "name: study\nworld: ops-desk\nscript: careful\nrepeats: 2\n")
    assert remedy in cage.fails(code, *words)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\n  \n\n").encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_files_as_people_save_them_read_the_same(cage, save):
    cage.write("in/w/world.yaml", save("name: w\nversion: 1\ntask: Тест 世界\n"))
    cage.write("in/s.jsonl", save(f"{GOOD}\n{GOOD}\n"))
    run = cage.run("--config", cage.write("in/c.yaml", save("world: w\nscript: s.jsonl\n")))
    assert run.outputs == ["привет 世界\n"] * 2
    assert run.events("run.start")[0]["task"] == "Тест 世界"


def test_flags_override_the_file(cage):
    config = cage.config(
        world="absent", model="ollama/m", seed=1, limits={"wallTime": "1h", "turns": 9}
    )
    flags = [
        "--script",
        cage.script(shell("true"), act("finish")),
        "--seed=two",
        "--wall-time",
        "90",
    ]
    resolved = cage.run(cage.world(), "--config", config, *flags).events()[0]["config"]
    assert (resolved["seed"], resolved["limits"]["wallTime"]) == ("two", "90s")
    assert resolved["limits"]["turns"] == 9 and "model" not in resolved


def test_the_recorded_config_is_a_config(cage):
    first = cage.run("ops-desk", "--script", "careful")
    again = cage.run("--config", cage.write("c.json", json.dumps(first.events()[0]["config"])))
    assert again.outputs == first.outputs


def test_every_command_has_help(cage):
    listed = [line.split()[0] for line in cage("--help").stdout.splitlines() if line[:2] == "  "]
    assert {"run", "verify", "exec"} <= set(listed)
    for name in listed:
        assert f"agent-cage {name}" in cage(name, "--help").stdout
    assert "'verify'" in cage.fails("USAGE", "verfy")
