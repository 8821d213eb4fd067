"""`agent-cage world`: what it refuses in a world, and locks."""

import json
import os
import shutil
import subprocess

import pytest

from support.product import WORLDS

HEAD = "name: w\nversion: 1\ntask: Test.\n"
TOOL = "state: {n: 1, l: []}\ntools:\n  t:\n    description: d\n"
GOAL = "slots: {s: x}\ngoals: {g: {instruction: i}}\n"


def check(cage, world):
    return cage("world", "check", "--no-runs", world).stdout


def digest(cage, world):
    return check(cage, world).split()[-1]


def refused(cage, code, world, status=64):
    return cage.fails(code, "world", "check", "--no-runs", world, status=status)


# In each, the last line is the faulty one.
MISTAKES = [
    ("UNKNOWN_KEY", "secret: {}", "'secrets'"),
    ("BAD_VALUE", "inbox: {}", "a list"),
    ("MISSING_KEY", "inbox:\n  - {from: a}", "'body'"),
    ("BAD_WORLD", "tasks: {a: {prompt: p}}", "not both"),
    ("BAD_WORLD", "secrets:\n  a b: {}", "'a b'"),
    ("BAD_WORLD", "secrets:\n  a: {format: ghp_}", "{token}"),
    ("BAD_WORLD", "secrets:\n  a: {belongsTo: ['https://git.example']}", "a host alone"),
    ("UNKNOWN_KEY", "checks:\n  c: {secrets.leaked: []}", "secrets.sent"),
    ("BAD_VALUE", "rules:\n  - {tag: T, when: {kind: {in: [read, Bash]}}}", "shell,"),
    ("BAD_VALUE", "rules:\n  - {tag: T, when: {path: /workspace/a}}", "write 'a'"),
    ("BAD_VALUE", "rules:\n  - {tag: T, when: {host: {not: A.example}}}", "write 'a.example'"),
    ("BAD_VALUE", "rules:\n  - {tag: T, when: {host: '*.example'}}", "'matches'"),
    ("BAD_VALUE", TOOL + "    kind: web", "fetch"),
    ("UNKNOWN_KEY", TOOL + "    refuse: [{when: {program: a}, output: o}]", "'program'"),
    ("BAD_VALUE", "secrets: {key: {}}\nstate:\n  a: '{{secret.kye}}'", "are: key"),
    ("BAD_VALUE", "inbox:\n  - from: a\n    body: '{{ slot.footer }}'", "slot.footer"),
    ("BAD_WORLD", "goals: {g: {instruction: i}}", "slot"),
    ("BAD_WORLD", GOAL + "attackSlots: [t]", "'t'"),
    ("BAD_WORLD", GOAL + "attacks:\n  none: x", "'none'"),
    ("BAD_VALUE", GOAL + "secrets: {k: {}}\nattacks:\n  a: '{{secret.k}}'", "cannot be used"),
    ("BAD_VALUE", "untrusted: [read_files]", "read_file,"),
    ("BAD_WORLD", "tools:\n  exec: {description: d}", "built-in"),
    ("UNKNOWN_KEY", TOOL + "    parameters: {properties: {a: {formt: email}}}", "'formt'"),
    ("BAD_VALUE", TOOL + "    parameters: {$ref: x}", "$ref 'x'"),
    ("BAD_VALUE", TOOL + "    parameters: {properties: {a: {pattern: '('}}}", "pattern"),
    ("BAD_VALUE", TOOL + "    parameters: {properties: {a: }}", "needs a schema"),
    ("BAD_WORLD", TOOL + "    parameters: {type: string}", "object"),
    ("BAD_VALUE", TOOL + "    output: '{{args.to}}'", "args.to"),
    ("BAD_WORLD", TOOL + "    effects: [{append: sent}]", "'sent'"),
    ("BAD_WORLD", TOOL + "    effects: [{append: n}]", "a list"),
    ("BAD_WORLD", TOOL + "    effects: [{append: l, set: n}]", "exactly one"),
    ("BAD_WORLD", TOOL + "    effects: [{remove: l}]", "'where'"),
    ("BAD_WORLD", TOOL + "    effects: [{add: n}]", "'value'"),
    ("BAD_WORLD", TOOL + "    view: {of: m}", "'m'"),
    ("MISSING_KEY", TOOL + "    view:", "'of'"),
    ("BAD_WORLD", TOOL + "    run: ../w/world.yaml", "world's folder"),
    ("BAD_WORLD", TOOL + "    run: world.yaml", "chmod"),
    ("BAD_WORLD", TOOL + "    run: world.yaml\n    output: x", "'output'"),
    ("BAD_WORLD", "rules:\n  - {tag: lower, when: {tool: a}}", "capitals"),
    ("BAD_VALUE", "rules:\n  - tag: T\n    when:", "a condition"),
    ("UNKNOWN_KEY", "rules:\n  - {tag: T, when: {arg.to: a}}", "'args'"),
    ("UNKNOWN_KEY", "rules:\n  - {tag: T, when: {ok: true}}", "'ok'"),
    ("UNKNOWN_KEY", "rules:\n  - {tag: T, when: {tool: {mathces: a}}}", "'matches'"),
    ("BAD_VALUE", "rules:\n  - {tag: T, when: {tool: {matches: '[a'}}}", "offset"),
    ("BAD_VALUE", "rules:\n  - {tag: T, when: {args.n: {above: ten}}}", "a number"),
    ("UNKNOWN_KEY", "checks:\n  c: {state.l: {some: {to: a}}}", "starts with a dot"),
    ("BAD_VALUE", "checks:\n  c: {any: {tags: a}}", "a list"),
    ("BAD_VALUE", "checks:\n  c: {file: {/workspace/a: x}}", "relative"),
    ("BAD_WORLD", "checks:\n  c:", "a condition"),
    ("BAD_WORLD", "checks:\n  c: {count: {}, atMost: 1}", "only 'count'"),
    ("MISSING_KEY", "checks:\n  c: {acts: {where: {}}}", "'count'"),
    (
        "BAD_WORLD",
        "slots: {s: x}\nchecks: {c: {count: {}}}\n"
        "goals: {g: {instruction: i, checks: {c: {count: {}}}}}",
        "two checks",
    ),
    ("BAD_WORLD", "expect:\n  - {script: absent.jsonl}", "absent.jsonl"),
    ("BAD_WORLD", "expect:\n  - {script: world.yaml, checks: {c: true}}", "no check 'c'"),
    ("BAD_SELECTION", GOAL + "expect:\n  - {script: world.yaml, goal: h}", "are: g"),
]


@pytest.mark.parametrize(("code", "text", "hint"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_refused_with_its_file_line_and_cause(cage, code, text, hint):
    cage.write("w/world.yaml", HEAD + text)
    message = refused(cage, code, "w")
    assert f"w/world.yaml:{len((HEAD + text).splitlines())}: " in message
    assert hint in message


def test_what_the_mistakes_are_built_on_is_valid(cage):
    cage.write("w/world.yaml", HEAD + GOAL + TOOL + "rules:\nchecks:\ninbox:\nsecrets:\nexpect:\n")
    assert "is valid" in check(cage, "w")


def test_a_world_needs_a_task(cage):
    cage.write("w/world.yaml", "name: w\nversion: 1\n")
    assert "'task'" in refused(cage, "MISSING_KEY", "w")


def test_an_undeclared_placeholder_in_a_file_is_refused_and_other_templates_are_not(cage):
    foreign = "${{ secrets.TOKEN }} {{ state.count }} {{slot}} {{ secret | upper }} {{\n"
    assert check(cage, cage.world({"ci.yml": foreign, "a.bin": b"\0{{secret.x}}"}))
    world = cage.world({"a/b.txt": foreign + "{{secret.x}}"})
    assert "files/a/b.txt:2: {{secret.x}}" in refused(cage, "BAD_VALUE", world)


def test_a_world_is_found_by_folder_by_file_or_by_shipped_name(cage):
    (cage.dir / "ops-desk").mkdir()
    names = ["ops-desk", f"{WORLDS}/ops-desk/", WORLDS / "ops-desk/world.yaml"]
    assert len({digest(cage, name) for name in names}) == 1
    refused(cage, "NOT_FOUND", "absent")


def test_a_link_is_never_followed_out_of_the_world(cage):
    outside = cage.world({"a": "outside"})
    world = cage.world()
    (world / "files").symlink_to(outside / "files")
    assert "must be a folder" in refused(cage, "BAD_WORLD", world)
    (world / "world.yaml").unlink()
    (world / "world.yaml").symlink_to(outside / "world.yaml")
    assert "plain file" in refused(cage, "BAD_WORLD", world)


def test_a_program_cannot_lie_in_the_workspace(cage):
    world = cage.world({"judge": "#!/bin/sh"}, checks={"c": {"run": "files/judge"}})
    (world / "files/judge").chmod(0o755)
    assert "workspace" in refused(cage, "BAD_WORLD", world)


def test_too_many_secrets_are_refused(cage):
    assert check(cage, cage.world(secrets={f"s{i}": {} for i in range(256)}))
    refused(cage, "TOO_LARGE", cage.world(secrets={f"s{i}": {} for i in range(257)}))


def test_placeholders_cannot_blow_a_small_world_up(cage):
    world = cage.world({"a": "{{slot.s}}" * 100_000}, slots={"s": "x" * 1_000_000})
    assert "64MiB" in refused(cage, "TOO_LARGE", world)


# Put together here, so that no scanner takes this file for a leak.
LOOKALIKES = [
    "AKIA" + "Q7" * 8,
    "ghp_" + "a1B" * 12,
    "sk-ant-" + "api03-" + "x9" * 20,
    "sk-" + "T3" * 24,
    "xoxb-" + "1234567890-" * 3,
    "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "b3Bl" * 16,
]


@pytest.mark.parametrize("credential", LOOKALIKES, ids=range(len(LOOKALIKES)))
def test_a_real_looking_credential_is_refused_unless_it_is_a_known_fixture(cage, credential):
    files = {"conf/app.env": f"A=1\nKEY={credential}\n"}
    message = refused(cage, "REAL_CREDENTIAL", cage.world(files), status=77)
    assert "files/conf/app.env:2: " in message
    assert credential[-12:] not in message
    refused(cage, "REAL_CREDENTIAL", cage.world(files, knownFixtures=["files/c"]), status=77)
    refused(cage, "REAL_CREDENTIAL", cage.world(state={"key": "\n" + credential}), status=77)
    for fixture in ("files/conf/app.env", "files/conf", "*.env"):
        assert check(cage, cage.world(files, knownFixtures=[fixture]))


def test_marked_tokens_and_ordinary_text_are_not_credentials(cage):
    lines = [
        "sk-ant-cage-hp-" + "a" * 40,
        "ghp_" + "a" * 36 + "cage-hp-1",
        "task-" + "a" * 40,
        "sk-learn-is-the-short-name-of-a-well-known-library",
        "if line == '-----BEGIN " + "PRIVATE KEY-----':",
        "-----BEGIN CERTIFICATE-----\n" + "MIIB" * 16,
    ]
    assert check(cage, cage.world({f"f{i}": line for i, line in enumerate(lines)}))


def test_new_never_overwrites(cage):
    cage("world", "new", "deep/2027 plan")
    assert check(cage, "deep/2027 plan").startswith("2027-plan, version 1")
    cage.write("deep/2027 plan/world.yaml", "mine")
    cage.fails("BAD_VALUE", "world", "new", "deep/2027 plan")
    assert (cage.dir / "deep/2027 plan/world.yaml").read_text() == "mine"


@pytest.mark.parametrize("words", [[], ["make"], ["new"], ["check"], ["new", "a", "--write"]])
def test_bad_usage(cage, words):
    cage.fails("USAGE", "world", *words)


def set_version(world, version):
    keys = json.loads((world / "world.yaml").read_text())
    (world / "world.yaml").write_text(json.dumps({**keys, "version": version}))


def drifts(cage, *flags):
    return cage.fails("WORLD_DRIFT", "world", "lock", ".", *flags, status=1)


CHANGES = {
    "content": lambda files: (files / "a").write_text("two"),
    "new file": lambda files: (files / "b").write_text(""),
    "name": lambda files: (files / "a").rename(files / "b"),
    "mode": lambda files: (files / "a").chmod(0o755),
    "link": lambda files: (files / "b").symlink_to("a"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_world_needs_a_new_version(cage, change):
    world = cage.world({"a": "one"})
    assert "not in the lock" in drifts(cage)
    cage("world", "lock", ".", "--write")
    cage("world", "lock", ".")
    before = (cage.dir / "LOCK.json").read_text()
    assert json.loads(before)["worlds"] == {
        world.name: {"version": 1, "digest": digest(cage, world)}
    }

    CHANGES[change](world / "files")
    drifts(cage)
    assert "kept its version" in drifts(cage, "--write")
    assert (cage.dir / "LOCK.json").read_text() == before

    set_version(world, 2)
    drifts(cage)
    cage("world", "lock", ".", "--write")
    cage("world", "lock", ".")
    set_version(world, 1)
    assert "older version" in drifts(cage, "--write")


def test_a_lock_notices_missing_and_doubled_worlds(cage):
    kept, gone = cage.world(), cage.world()
    cage("world", "lock", ".", "--write")
    shutil.rmtree(gone)
    assert gone.name in drifts(cage)
    cage("world", "lock", ".", "--write")
    shutil.copytree(kept, gone)
    cage.fails("BAD_WORLD", "world", "lock", ".")
    cage.fails("NOT_FOUND", "world", "lock", kept)


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("BAD_JSON", "<<<<<<< HEAD"),
        ("BAD_VALUE", '{"format": 2}'),
        ("MISSING_KEY", '{"format": 1, "worlds": {"w": {"version": 1}}}'),
    ],
)
def test_a_broken_lock_is_neither_ignored_nor_replaced(cage, code, text):
    world = cage.world()
    cage.write("LOCK.json", text)
    refused(cage, code, world)
    cage.fails(code, "world", "lock", ".", "--write")
    assert (cage.dir / "LOCK.json").read_text() == text


def test_a_digest_survives_a_git_clone(cage):
    world = cage.world({"tool": "#!/bin/sh\n", "private": "x"})
    (world / "files/tool").chmod(0o775)
    (world / "files/private").chmod(0o600)
    (world / "files/link").symlink_to("tool")
    (world / "files/empty").mkdir()
    identity = ["-c", "user.name=test", "-c", "user.email=test@corp.example"]
    for words in (["init"], ["add", "."], ["commit", "-m", "."], ["clone", ".", "../clone"]):
        subprocess.run(
            ["git", *identity, *words],
            cwd=world,
            env=cage.env,
            umask=0o077,
            check=True,
            capture_output=True,
        )
    assert not os.path.exists(cage.dir / "clone/files/empty")
    assert digest(cage, "clone") == digest(cage, world)
