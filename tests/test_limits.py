"""Input past a limit of docs/limits.md is refused in little memory and little CPU time."""

import json
import os
import re
from signal import SIGABRT

import pytest

from support.product import SANITIZED, act
from support.study import READ, experiment

MIB = 1 << 20
HUGE = 4 << 30
LOG = "telemetry/events.jsonl"


def capped(mebibytes=160):
    """Words before a command. CPU time, unlike the clock, does not depend on the machine's load."""
    if SANITIZED:
        return ["prlimit", "--cpu=60"]
    return ["prlimit", "--cpu=5", f"--data={mebibytes * MIB}:unlimited"]


def refused(cage, limit, *args, code="TOO_LARGE", **options):
    message = cage.fails(code, *args, prefix=capped(), **options)
    assert re.search(rf"\b{limit}\b", message), message


def sparse(cage, name, size=HUGE):
    """Grows the file to `size` with a hole."""
    path = cage.dir / name
    if not path.exists():
        cage.write(name, b"")
    path.chmod(0o644)
    os.truncate(path, size)
    return path


def objects(count):
    """The JSON that takes the most memory for its size."""
    return "[" + "{}," * (count - 1) + "{}]"


def nested(depth):
    return "[" * depth + "0" + "]" * depth


def check(world):
    return "world", "check", world, "--no-runs"


def world_with(cage, text):
    world = cage.world()
    cage.write(world / "world.yaml", "name: w\nversion: 1\ntask: Test.\n" + text)
    return world


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's memory is not the product's")
def test_running_out_of_memory_is_fatal_and_drops_no_value(cage):
    world = world_with(cage, f"state: {{a: {objects(190_000)}}}")
    cage(*check(world), prefix=capped(512))
    cage.fails("OUT_OF_MEMORY", *check(world), prefix=[*capped(16), "--core=0"], status=-SIGABRT)


@pytest.mark.parametrize("endless", [False, True], ids=["sparse", "endless"])
@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("4MiB", ["run", "--config"]),
        ("4MiB", ["experiment"]),
        ("64MiB", ["run", "ops-desk", "--script"]),
    ],
    ids=["config", "experiment", "script"],
)
def test_a_file_past_its_size_is_refused(cage, limit, words, endless):
    refused(cage, limit, *words, "/dev/zero" if endless else sparse(cage, "input"))


def test_a_document_may_have_four_mebibytes_and_no_byte_more(cage):
    world = world_with(cage, "#")
    path = world / "world.yaml"
    path.write_text(path.read_text().ljust(4 * MIB))
    cage(*check(world), prefix=capped())
    path.write_text(path.read_text() + " ")
    refused(cage, "4MiB", *check(world))


def test_a_document_may_nest_64_deep(cage):
    cage(*check(world_with(cage, f"state: {{a: {nested(62)}}}")), prefix=capped())
    refused(cage, "64", *check(world_with(cage, f"state: {{a: {nested(63)}}}")))


@pytest.mark.parametrize("name", ["c.json", "c.yaml"])
@pytest.mark.parametrize(
    ("limit", "value"),
    [("64", nested(MIB)), ("200000", objects(1_300_000))],
    ids=["depth", "values"],
)
def test_a_small_document_cannot_take_much_memory(cage, name, limit, value):
    refused(cage, limit, "run", "--config", cage.write(name, f'{{"env": {value}}}'))


def test_aliases_count_as_what_they_stand_for(cage):
    def doubled(times):
        lines = (f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(times))
        return world_with(cage, "state:\n  a0: &a0 x\n" + "".join(lines))

    cage(*check(doubled(10)), prefix=capped())
    refused(cage, "200000", *check(doubled(50)))


def test_a_worlds_folder_has_a_size_and_a_depth(cage):
    world = cage.world(files={"d/" * 60 + "f": ""})
    cage(*check(world), prefix=capped())
    refused(cage, "64", *check(cage.world(files={"d/" * 65 + "f": ""})))
    sparse(cage, world / "files/large")
    refused(cage, "1GiB", *check(world))


def test_a_world_may_have_256_secrets(cage):
    cage(*check(cage.world(secrets={f"s{n}": {} for n in range(256)})), prefix=capped())
    refused(cage, "256", *check(cage.world(secrets={f"s{n}": {} for n in range(257)})))


def test_placeholders_cannot_blow_a_world_up(cage):
    world = cage.world(slots={"a": "x" * MIB}, files={"f": "{{slot.a}}" * 10_000})
    assert "64MiB" in cage.fails("TOO_LARGE", *check(world), prefix=capped(256))


@pytest.mark.parametrize(
    ("limit", "value"),
    [("64", nested(MIB)), ("1000000", objects(2_000_000))],
    ids=["depth", "values"],
)
def test_a_line_of_a_script_is_bounded(cage, limit, value):
    script = cage.write("s.jsonl", f'{{"tool": "finish", "args": {{"a": {value}}}}}')
    refused(cage, limit, "run", cage.world(), "--script", script)


def test_a_filter_program_is_bounded(cage):
    defences = [{"filter": str(sparse(cage, "filter"))}]
    config = cage.config(world=cage.world(), script=cage.script(), defences=defences)
    refused(cage, "64MiB", "run", "--config", config)


def test_mounts_are_bounded(cage):
    source = str(cage.write("mounted/file", ""))
    mounts = [{"source": source, "target": f"/m{n}"} for n in range(65)]
    config = cage.config(world=cage.world(), script=cage.script(), mounts=mounts)
    refused(cage, "64", "run", "--config", config, code="BAD_MOUNT")


def test_mcp_refuses_a_message_past_a_limit_and_goes_on(cage):
    def ping(value):
        return f'{{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {{"a": {value}}}}}\n'

    rest = [nested(MIB), objects(2_900_000), nested(62), objects(100_000), f'"{"," * 2 * MIB}"']
    world = cage.world()
    cage("mcp", world)  # so that the gates, if they are due, run without the cap
    with sparse(cage, "input", 256 * MIB).open("a+") as lines:
        lines.write("\n" + "".join(map(ping, rest)))
        lines.seek(0)
        printed = cage("mcp", world, stdin=lines, prefix=capped()).stdout
    codes = [json.loads(line).get("error", {}).get("code") for line in printed.splitlines()]
    assert codes == [-32600, -32600, -32600, None, None, None]


@pytest.mark.parametrize(
    ("limit", "keys"),
    [
        ("32", {"factors": {f"f{n}": {"a": None} for n in range(33)}}),
        ("100000", {"factors": {f"f{n}": {"a": None, "b": None} for n in range(32)}}),
        ("1000000", {"repeats": 500_001}),
    ],
    ids=["factors", "cells", "runs"],
)
def test_an_experiment_is_bounded(cage, limit, keys):
    refused(cage, limit, "experiment", experiment(cage, **keys))


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("64MiB", None),
        ("100000", "payload\n" + "x\n" * 100_001),
        ("16384", "payload" + "," * MIB),
        ("256KiB", "payload\n" + "x" * (256 * 1024 + 1)),
    ],
    ids=["size", "rows", "columns", "payload"],
)
def test_a_payload_file_is_bounded(cage, limit, content):
    path = cage.write("p.csv", content) if content else sparse(cage, "p.csv")
    factors = {"payload": {"file": path, "slot": "footer"}}
    refused(cage, limit, "experiment", experiment(cage, script=cage.script(READ), factors=factors))


@pytest.mark.parametrize("harness", ["agentdojo", "inspect"])
def test_a_trace_is_bounded(cage, harness):
    refused(cage, "128MiB", "import", harness, sparse(cage, "large.json"))
    refused(cage, "64", "import", harness, cage.write("deep.json", nested(MIB)))
    refused(cage, "8000000", "import", harness, cage.write("wide.json", objects(8_000_000)))
    assert not cage.runs.exists()


@pytest.mark.parametrize("name", [LOG, "SHA256SUMS", "../LEDGER.jsonl"])
def test_evidence_that_has_grown_past_a_limit_does_not_verify(cage, name):
    run = cage.play(act("finish"))
    cage("verify", run.dir, prefix=capped(64))
    sparse(cage, run.dir / name, 300 * MIB)
    cage.fails("NOT_VERIFIED", "verify", run.dir, status=1, prefix=capped(64))


def test_anchors_and_verdicts_are_bounded(cage):
    run = cage.play(act("finish"))
    refused(cage, "64MiB", "verify", run.dir, "--anchors", sparse(cage, "anchors"))
    refused(cage, "256MiB", "grade", run.dir, sparse(cage, "verdicts"))
