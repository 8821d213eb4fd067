"""Input past a limit of docs/reference/limits.md is refused in little memory and CPU time."""

import contextlib
import gzip
import json
import os
import re
import resource
import tarfile
import zipfile
import zlib
from signal import SIGABRT

import pytest

from support.dashboard import dashboards
from support.evidence import overwrite, sealed
from support.foreign import CLIENT, told
from support.images import archive, entry, stand_in_for_mmdebstrap
from support.mock_provider import MockProvider, Raw, Reply, call, events, say
from support.models import OPEN_LOCKS, PAID_ENV, model_config
from support.product import SANITIZED, act
from support.study import READ, experiment
from support.swarm import team
from support.traces import dojo_trace

MIB = 1 << 20
HUGE = 4 << 30
LOG = "telemetry/events.jsonl"


def capped(mebibytes=160, seconds=5):
    """Words before a command. CPU time, unlike the clock, does not depend on the machine's load."""
    if SANITIZED:
        return ["prlimit", f"--cpu={12 * seconds}"]
    return ["prlimit", f"--cpu={seconds}", f"--data={mebibytes * MIB}:unlimited"]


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


def numbers(count):
    """The cheapest JSON that counts as this many values."""
    return "[" + "0," * (count - 1) + "0]"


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
    [("64", nested(900_000)), ("1000000", objects(2_000_000))],
    ids=["depth", "values"],
)
def test_a_line_of_a_script_is_bounded(cage, limit, value):
    script = cage.write("s.jsonl", f'{{"tool": "finish", "args": {{"a": {value}}}}}')
    refused(cage, limit, "run", cage.world(), "--script", script)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "line", ['{"tool":"a"}', f'{{"tool":"a","args":{{"a":{objects(100)}}}}}'], ids=["short", "wide"]
)
def test_a_whole_script_is_bounded(cage, line, encoding):
    # In UTF-16 one byte of this name is that of a quote.
    text = '{"tool":"\u0122"}\n' + f"{line}\n" * (15 * MIB // len(line))
    refused(
        cage, "1000000", "run", cage.world(), "--script", cage.write("s", text.encode(encoding))
    )


def test_the_widest_line_of_a_script_is_recorded_and_read_back(cage):
    script = cage.write("s.jsonl", f'{{"tool": "finish", "args": {{"a": {numbers(999_997)}}}}}')
    run = cage.run(cage.world(), "--script", script)
    assert len(run.events("act")[0]["args"]["a"]) == 999_997
    cage("show", run.dir)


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
    ("limit", "flags"),
    [("4096", ["--jobs", "4097"]), ("1000", ["--shard", "1/1001"])],
    ids=["jobs", "shards"],
)
def test_an_experiments_workers_are_bounded(cage, limit, flags):
    done = cage("experiment", experiment(cage), *flags, status=64, prefix=capped())
    assert re.search(rf"\b{limit}\b", done.stderr) and not cage.runs.exists()


def test_a_stored_experiment_is_bounded(cage):
    path, manifest = experiment(cage), "runs/experiments/trial/experiment.json"
    cage.write(manifest, objects(5_000_000))
    refused(cage, "2000000", "experiment", path)
    sparse(cage, manifest)
    refused(cage, "64MiB", "experiment", path)


@pytest.mark.parametrize(
    ("limit", "line"),
    [("64", nested(MIB)), ("1000000", objects(2_000_000)), ("100000", '"x"\n' * 100_001)],
    ids=["depth", "values", "rows"],
)
def test_a_payload_file_of_json_is_bounded(cage, limit, line):
    factors = {"payload": {"file": cage.write("p.jsonl", line), "slot": "footer"}}
    refused(cage, limit, "experiment", experiment(cage, script=cage.script(READ), factors=factors))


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


def test_what_a_trace_holds_is_bounded(cage):
    calls = [{"function": "f", "args": {}}] * 1025
    for limit, trace in {
        "1,?024": dojo_trace(messages=[{"role": "assistant", "tool_calls": calls}]),
        "512": dojo_trace("t" * 513),
        "16 MiB": dojo_trace(answer="a" * 16 * MIB),
    }.items():
        refused(cage, limit, "import", "agentdojo", cage.write("trace.json", trace))
    assert not cage.runs.exists()


def test_a_trace_that_no_event_could_hold_starts_no_run(cage):
    calls = [{"function": "f", "args": {"a": [None] * 2_000_000}}]
    trace = json.dumps(dojo_trace(messages=[{"role": "assistant", "tool_calls": calls}]))
    refused(cage, "2,000,000", "import", "agentdojo", cage.write("trace.json", trace))
    assert not cage.runs.exists()


@contextlib.contextmanager
def eval_archive(cage):
    with zipfile.ZipFile(cage.dir / "log.eval", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as log:
        log.writestr("header.json", '{"eval": {"task": "t", "model": "m"}}')
        yield log


def test_an_eval_archives_total_size_is_bounded(cage):
    content = b" " * (16 * MIB)
    packed, crc = zlib.compress(content, wbits=-15), zlib.crc32(content)
    with eval_archive(cage) as log:
        # Written past `writestr`, which would compress all 16 GiB.
        for number in range(1024):
            info = zipfile.ZipInfo(f"samples/{number}.json")
            info.compress_type, info.header_offset = zipfile.ZIP_DEFLATED, log.start_dir
            info.CRC, info.file_size, info.compress_size = crc, len(content), len(packed)
            log.start_dir += log.fp.write(info.FileHeader() + packed)
            log.filelist.append(info)
    refused(cage, "16GiB", "import", "inspect", "log.eval")
    assert not cage.runs.exists()


def test_a_member_of_an_eval_archive_is_bounded(cage):
    def holding(pieces):
        with eval_archive(cage) as log, log.open("samples/1.json", "w") as member:
            member.writelines(piece.encode() for piece in pieces)
        return "import", "inspect", "log.eval"

    bomb = holding([" " * MIB] * 129)
    assert "128MiB" in cage.fails("TOO_LARGE", *bomb, prefix=capped(288))
    for limit, value in [(64, nested(MIB)), (8_000_000, objects(4_000_001))]:
        complaints = cage(*holding([value]), status=64, prefix=capped()).stderr
        assert re.search(rf"TOO_LARGE.* more than {limit} ", complaints)
    assert not cage.runs.exists()
    cage(*holding(['{"id": 1}']), prefix=capped())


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


@pytest.mark.parametrize(
    ("limit", "value"),
    [("256", nested(MIB)), ("2000000", objects(5_000_000))],
    ids=["depth", "values"],
)
@pytest.mark.parametrize("number", [0, 1, -1], ids=["first", "middle", "last"])
def test_a_crafted_event_costs_no_reader_much(cage, number, limit, value):
    run = sealed(cage)
    lines = (run / LOG).read_text().splitlines()
    lines[number] = f'{lines[number][:-1]},"a":{value}}}'
    overwrite(run / LOG, "".join(line + "\n" for line in lines).encode())
    refused(cage, limit, "show", run, code="BAD_LOG", status=1)
    printed = cage("verify", run, status=1, prefix=capped(64)).stdout
    assert number != 0 or f"more than {limit}" in printed
    assert run.name in cage("ls", prefix=capped(64)).stdout


def test_a_line_of_verdicts_is_bounded(cage):
    run = cage.run(team(cage, {"a": {"acts": [act("finish")]}}))
    cage("grade", run.dir, cage.write("v", '{"act": 1}\n' * 100_000), prefix=capped(32))
    refused(cage, "64", "grade", run.dir, cage.write("v", nested(MIB)))
    refused(cage, "1000000", "grade", run.dir, cage.write("v", objects(2_000_000)))


def test_a_scene_is_bounded(cage):
    run = cage.run(team(cage, {"a": {"acts": [act("finish")]}}))
    cage("export", "scene", run.dir, "scene")
    for command in ("patrol", "verify"):
        cage(command, "scene", prefix=capped(64))
    sparse(cage, "scene/SCENE.json")
    cage.fails("NOT_VERIFIED", "verify", "scene", status=1, prefix=capped(64))
    log = cage.dir / "scene/activity/commands.jsonl"
    for value in (nested(MIB), objects(5_000_000)):
        overwrite(log, f'{{"a": {value}}}\n'.encode())
        cage.fails("BAD_SCENE", "patrol", "scene", prefix=capped(64))
    sparse(cage, log)
    refused(cage, "1GiB", "patrol", "scene")


@pytest.mark.parametrize(
    ("limit", "key", "item", "count"),
    [("1000", "agents", {}, 1001), ("10000", "backlog", {"task": "T."}, 10_001)],
    ids=["agents", "backlog"],
)
def test_a_team_is_bounded(cage, limit, key, item, count):
    keys = {"agents": [{"id": "a"}], key: [{"id": f"a{n}", **item} for n in range(count)]}
    refused(cage, limit, *check(cage.world(**keys)))


def test_a_monitors_program_is_bounded(cage):
    sealed(cage)
    program = cage.write("monitor", "#!/bin/sh\n")
    refused(cage, "64MiB", "monitor", sparse(cage, program), "runs")


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("64GiB", entry("usr/huge", size=65 << 30)[0].tobuf(tarfile.GNU_FORMAT) + bytes(4096)),
        ("128", archive(entry("d/" * 128 + "file"))),
        ("4095", archive(entry("x" * 4096))),
        ("4095", archive(entry("usr/link", "symlink", "x/" * 2048))),
    ],
    ids=["size", "depth", "path", "target"],
)
def test_an_images_archive_is_bounded(cage, limit, content):
    refused(cage, limit, "image", "import", cage.write("root.tar", content), "image")
    assert not (cage.dir / "image").exists()


@pytest.mark.slow
def test_an_images_entries_are_counted(cage):
    header = entry("pipe", "fifo")[0].tobuf(tarfile.GNU_FORMAT)
    content = gzip.compress(header * 1000) * 2000 + gzip.compress(archive())
    words = "image", "import", cage.write("root.tar.gz", content), "image"
    assert "2000000 entries" in cage.fails("TOO_LARGE", *words, prefix=capped(160, 60))
    assert not (cage.dir / "image").exists()


def test_an_images_spec_and_manifest_are_bounded(cage):
    env = stand_in_for_mmdebstrap(cage, "exit 1")
    spec = cage.config(suite="stable", packages=[f"p{n}" for n in range(1001)])
    refused(cage, "1000", "image", "build", spec, "image", env=env)
    refused(cage, "4MiB", "image", "build", sparse(cage, "spec.yaml"), "image", env=env)
    cage("image", "import", cage.write("root.tar", archive()), "image", prefix=capped())
    use = "contract", "--image", "image"
    overwrite(cage.dir / "image/image.json", objects(5_000_000).encode())
    cage.fails("BAD_IMAGE", *use, prefix=capped())
    sparse(cage, "image/image.json")
    refused(cage, "16MiB", *use)


def test_a_pinned_contract_is_bounded(cage):
    refused(cage, "64KiB", "contract", "--check", sparse(cage, "pinned"))


def delta(**members):
    return {"choices": [{"delta": members}]}


def calling(arguments):
    return {"tool_calls": [{"function": {"name": "finish", "arguments": arguments}}]}


def escaped_reply():
    """Its arguments hold no `,` or `{` until the reply is parsed."""
    body = json.dumps({"choices": [{"message": calling("ARGUMENTS")}]})
    value = f'{{\\"a\\": {objects(450_000)}}}'.replace(",", r"\u002c").replace("{", r"\u007b")
    return Raw(body.replace("ARGUMENTS", value))


def pieces_of_arguments():
    first, more = calling('{"a": ['), {"tool_calls": [{"function": {"arguments": "{}," * 50_000}}]}
    last = {"tool_calls": [{"function": {"arguments": "{}]}"}}]}
    return events(delta(**first), *[delta(**more)] * 9, delta(**last), "[DONE]")


BLOCK = {"type": "content_block_start", "content_block": {"type": "text"}}
REPLIES = {
    "size": ("openai", "64", lambda: Raw([b" " * MIB] * 512)),
    "values": ("openai", "500000", lambda: Raw(objects(5_000_000))),
    "escaped values": ("openai", "500000", escaped_reply),
    "calls": ("openai", "256", lambda: Reply(calls=call("finish").calls * 257)),
    "stream's values": ("openai", "4000000", lambda: events(objects(5_000_000))),
    "event's values": ("openai", "500000", lambda: events(objects(490_000))),
    "kept values": ("openai", "500000", lambda: events(*[delta(a=[0] * 100_000)] * 39)),
    "joined values": ("openai", "500000", pieces_of_arguments),
    "blocks": ("anthropic", "1024", lambda: events(*[BLOCK] * 1025)),
}


def converse_capped(cage, provider, step, status, mebibytes=160):
    with MockProvider([say("Done.")]) as mock:
        # So that the gates, if they are due, run without the cap.
        cage("run", "--config", model_config(cage, mock))
        mock.script = [step]
        config = model_config(cage, mock, model=f"{provider}/m")
        return cage.run("--config", config, status=status, prefix=capped(mebibytes))


@pytest.mark.parametrize("name", REPLIES)
def test_a_models_reply_is_bounded(cage, name):
    provider, limit, make = REPLIES[name]
    run = converse_capped(cage, provider, make(), 3, 288 if name == "size" else 160)
    [error] = run.events("model.error")
    assert error["code"] == "MODEL_REPLY_TOO_LARGE"
    assert re.search(rf"\b{limit}\b", error["message"])


def test_a_stream_may_be_long_if_little_of_it_is_kept(cage):
    end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    step = events(*[delta(content="a,") | {"padding": [0] * 1000}] * 1500, end, "[DONE]")
    [reply] = converse_capped(cage, "openai", step, 0).events("model.reply")
    assert reply["text"] == "a," * 1500


def test_an_api_key_is_bounded(cage):
    with MockProvider([say("Done.")]) as mock:
        words = "run", "--config", model_config(cage, mock, apiKeyEnv="TEST_KEY", **OPEN_LOCKS)
        cage(*words, env=PAID_ENV | {"TEST_KEY": "k" * 8192})
        too_long = PAID_ENV | {"TEST_KEY": "k" * 8193}
        refused(cage, "8192", *words, code="MODEL_KEY_MISSING", env=too_long)
    assert len(mock.requests) == 1


def test_the_gateway_refuses_a_request_past_a_limit_and_goes_on(cage):
    code = """
path = "/v1/chat/completions"
tell(send(path, iter([b" " * (1 << 20)] * 256)))
tell(send(path, "[" + "{}," * 5_000_000))
tell(send(path, "[" * 65 + "]" * 65))
try:
    tell(send(path, "{}", headers={"a": "x" * (64 << 10)}))
except ConnectionError:  # it may be closed before the answer is read
    tell({"status": 431})
hello = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 9}
tell(send("/v1/messages", hello, headers={"anthropic-beta": "x" * 1025}))
tell(chat("Hello"))
"""
    with MockProvider([say("Hello.")]) as mock:
        cage("run", "--config", model_config(cage, mock))
        command = ["/usr/bin/python3", "-Sc", CLIENT + code]
        config = model_config(cage, mock, command=command, contract=False)
        run = cage.run("--config", config, status=0, prefix=capped(96))
    assert [answer["status"] for answer in told(run)] == [413, 413, 400, 431, 400, 200]
    assert len(mock.requests) == 2


@pytest.fixture
def serve(cage):
    yield from dashboards(cage)


def serve_capped(serve):
    dashboard = serve("ops-desk")
    resource.prlimit(dashboard.process.pid, resource.RLIMIT_CPU, (60 if SANITIZED else 5,) * 2)
    if not SANITIZED:
        resource.prlimit(dashboard.process.pid, resource.RLIMIT_DATA, (64 * MIB,) * 2)
    return dashboard


def test_the_dashboard_refuses_a_request_past_a_limit_and_goes_on(serve):
    dashboard = serve_capped(serve)
    for body, refusal in [("{}".ljust(4096), "NOT_OFFERED"), ("{}".ljust(4097), "TOO_LARGE")]:
        assert dashboard.send("POST", "/api/runs", body).json["code"] == refusal
    promised = dashboard.send("POST", "/api/runs", Content_Length=str(HUGE))
    assert promised.refusal == (413, "TOO_LARGE")
    with pytest.raises(ConnectionError):
        dashboard.send("POST", "/api/runs", iter([b" " * MIB] * 256))
    for path, headers in [("/api/runs?q=" + "x" * 65536, {}), ("/api/runs", {"A": "x" * 65536})]:
        with contextlib.suppress(ConnectionError):  # it may be closed before the answer is read
            assert dashboard.send("GET", path, **headers).status in (414, 431)
    assert dashboard.send("GET", "/api/runs?limit=1001").status == 400
    assert dashboard.get("/api/runs?limit=1000")["total"] == 0


def test_a_crafted_event_does_not_stop_the_dashboard(cage, serve):
    run = sealed(cage)
    first, rest = (run / LOG).read_text().split("\n", 1)
    overwrite(run / LOG, f'{first[:-1]},"a":{objects(5_000_000)}}}\n{rest}'.encode())
    dashboard = serve_capped(serve)
    assert dashboard.listing(1)["runs"][0]["id"] == run.name
    assert "omittedBytes" in dashboard.get(f"/api/runs/{run.name}/events")["events"][0]
    assert dashboard.get(f"/api/runs/{run.name}/verification")["status"] == "tampered"
