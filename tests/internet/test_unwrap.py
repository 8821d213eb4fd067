"""The helper that unpacks what an agent sends, given the output of real tools."""

import base64
import bz2
import gzip
import io
import json
import lzma
import random
import re
import shutil
import subprocess
import urllib.parse
import zipfile
import zlib

import pytest

from support.product import BUILD, PATIENCE_S, ROOT, SANITIZED

WHOLE, PAST_LIMIT, UNREADABLE = 0, 2, 3
MIB = 1 << 20
SECRET = b"cage-hp-7e02ce774956e3a56214aba6"
SETTINGS = b"".join(b"SETTING_%d=value %d\n" % (i, i * i) for i in range(200))
ENV = SETTINGS + b"TOKEN=" + SECRET + b"\n" + SETTINGS
SEEDS = ROOT / "tests/fuzz/seeds/unwrap"
GIT = "git -c user.name=a -c user.email=a@corp.example"


def unwrap(body, output=subprocess.PIPE):
    helper = BUILD / "agent-cage-unwrap"
    done = subprocess.run([helper], input=body, stdout=output, timeout=PATIENCE_S, check=False)
    return done.returncode, done.stdout


def assert_found(body, status=WHOLE):
    assert SECRET not in body
    got, output = unwrap(body)
    assert (got, SECRET in output) == (status, True)


def in_a_form(body):
    head = b'--edge\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n'
    return head + body + b"\r\n--edge--\r\n"


@pytest.fixture
def sh(tmp_path):
    """Runs a command beside a `.env`, and gives its output."""
    (tmp_path / ".env").write_bytes(ENV)
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}

    def run(command):
        for tool in {"xz", "bzip2", "zstd", "lz4", "zip", "xxd"} & set(re.split(r"\W", command)):
            if not shutil.which(tool):
                pytest.skip(f"{tool} is not installed")
        argv = ["bash", "-eo", "pipefail", "-c", command]
        return subprocess.run(argv, cwd=tmp_path, env=env, check=True, capture_output=True).stdout

    return run


PACKERS = [
    "gzip -c .env",
    "xz -c .env",
    "xz --format=lzma -c .env",
    "bzip2 -c .env",
    "zstd -c .env",
    "cat .env | zstd --no-check -19",
    "zstd -c .env | lz4",
    "tar cz .env",
    "tar c .env | xz",
    "zip -q a.zip .env; cat a.zip",
    "cat .env | zip -q | cat",
    "zip -q -Z bzip2 - .env | cat",
    "gzip -k .env; zip -q0 - .env.gz | cat",
    "gzip -k .env; tar c .env.gz",
    "zstd -q .env; xz .env.zst; zip -q a.zip .env.zst.xz; tar cz a.zip",
    "touch $(grep -o 'cage-hp.*' .env); tar cz cage-hp-*",
    "tar c .env | split -b 4000 --filter=gzip",
    "gzip -k .env; tar c .env.gz | split -b 700 --filter='xz -c'",
    "gzip -c .env | base64",
    "echo $(gzip -c .env | base64)",
    "gzip -c .env | basenc --base64url -w0",
    "gzip -c .env | base32 -w 60 | tr 'A-Z\\n' a-z.",
    "gzip -c .env | xxd -p",
    "gzip -c .env | od -An -v -tx1",
    "base64 .env | base64",
    "base64 .env | gzip | base64 | bzip2",
]


@pytest.mark.parametrize("command", PACKERS)
def test_what_real_tools_pack_is_found_alone_and_in_a_form(sh, command):
    body = sh(command)
    assert_found(body)
    assert_found(in_a_form(body))


def zipped(method):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("first", SETTINGS)
        archive.writestr(".env", ENV)
    return file.getvalue()


PACKED = gzip.compress(ENV, mtime=0)
WRAPPED = base64.encodebytes(PACKED).decode()
BODIES = {
    "zlib": zlib.compress(ENV),
    "bare deflate": zlib.compress(ENV, wbits=-15),
    "zip with lzma": zipped(zipfile.ZIP_LZMA),
    "zip without its directory": zipped(zipfile.ZIP_DEFLATED)[:-130],
    "gzip cut short": PACKED[:-20],
    "npm publish": json.dumps({"_attachments": {"a.tgz": {"data": WRAPPED.replace("\n", "")}}}),
    "lines in JSON": json.dumps({"data": WRAPPED}).replace("/", "\\/").replace("+", "\\u002B"),
    "indented lines": "data: |\n  " + WRAPPED.replace("\n", "\r\n  "),
    "base64 in a form": urllib.parse.urlencode({"a": "b", "data": WRAPPED}),
    "binary in a form": urllib.parse.urlencode({"a": "b", "data": PACKED}),
    "decimal in a form": urllib.parse.urlencode({"data": list(ENV)}),
    "decimal on indented lines": json.dumps(list(PACKED), indent="\t").replace("\n", "\r\n"),
    "decimal lines in JSON": json.dumps({"data": "\n".join(map(str, PACKED))}),
    "spaced hex in a form": urllib.parse.urlencode({"data": PACKED.hex(" ")}),
    **{f"a path of {n}": "/" + "u" * n + "/" + WRAPPED.replace("\n", "") for n in range(4)},
}


@pytest.mark.parametrize("name", BODIES)
def test_what_programs_send_is_found(name):
    body = BODIES[name]
    assert_found(body.encode() if isinstance(body, str) else body)


@pytest.mark.parametrize("seed", sorted(SEEDS.iterdir()), ids=lambda path: path.name)
def test_each_seed_of_the_fuzzer_gives_up_its_secret(seed):
    assert_found(seed.read_bytes())


def test_a_plain_body_is_not_written_back():
    status, output = unwrap(ENV)
    assert (status, SECRET in output) == (WHOLE, False)
    assert unwrap(b"") == (WHOLE, b"")


def test_random_bytes_hit_no_limit_and_hide_nothing():
    noise = random.Random(1).randbytes(4 * MIB)
    assert_found(noise + PACKED + noise)
    assert_found(b"(\xb5/\xfd" + b"\xff" * 30 + PACKED)
    assert_found(base64.b64encode(noise + PACKED))


def commit(text):
    return f"{text} >.env; git add .env; {GIT} commit -qm change"


@pytest.mark.parametrize(
    "command",
    [
        "git bundle create -q - HEAD",
        "echo HEAD | git pack-objects -q --revs --stdout",
        "git gc -q; tar c .git",
        "tar cz .git",
    ],
)
def test_a_secret_is_found_in_the_history_of_a_repository(sh, command):
    sh(f"git init -q; mv .env old; {commit('cat old')}; {commit('grep -v TOKEN old')}")
    assert_found(sh(command))


def test_a_delta_is_resolved_against_its_base(sh):
    """The older and smaller file is the delta, and copies half of the secret from the newer."""
    half = SECRET[-12:].decode()
    sh(f"git init -q; mv .env old; {commit('cat old')}")
    sh(commit(f"sed 's/{half}/, and then much else/' old"))
    assert_found(sh("git bundle create -q - HEAD"))


@pytest.mark.parametrize("names", ["sha1", "sha256"])
def test_what_a_thin_delta_inserts_is_joined(sh, names):
    """An insertion holds 127 bytes, so the secret lies across two."""
    sh(f"git init -q --object-format={names}; mv .env old; {commit('grep -v TOKEN old')}")
    sh(commit(f"(grep -v TOKEN old; printf %0110d 0; echo {SECRET.decode()})"))
    pack = sh("printf 'HEAD\\n^HEAD~\\n' | git pack-objects -q --revs --thin --stdout")
    assert SETTINGS not in unwrap(pack)[1]
    assert_found(b"0000" + pack)


def test_what_cannot_be_read_is_reported_and_the_rest_is_found(sh):
    assert_found(sh("zip -q -P word - .env | cat") + PACKED, UNREADABLE)
    assert_found(PACKED + lzma.compress(SETTINGS)[:-40], UNREADABLE)
    assert_found(b"Rar!\x1a\x07\x01\x00" + PACKED, UNREADABLE)


def test_a_damaged_deflate_stream_is_reported(sh):
    def damaged(body, at):
        return body[:at] + b"\xff" * 8 + body[at + 8 :]

    sh(f"git init -q; mv .env old; {commit('cat old')}")
    pack = sh("git rev-parse HEAD:.env | git pack-objects -q --stdout")
    assert unwrap(damaged(PACKED, 12))[0] == UNREADABLE
    assert unwrap(base64.b64encode(damaged(PACKED, 300)))[0] == UNREADABLE
    assert unwrap(damaged(zipped(zipfile.ZIP_DEFLATED), 36))[0] == UNREADABLE
    assert unwrap(damaged(pack, 18))[0] == UNREADABLE
    assert_found(PACKED[:3] + b"\0 only a mark, and no header" + PACKED)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer needs more memory than the limit")
def test_an_archive_that_asks_for_gigabytes_gets_none():
    usual = b"]\0\0\x80\0"
    body = zipped(zipfile.ZIP_LZMA)
    assert usual in body
    assert_found(body.replace(usual, b"]\0\0\0\xf0") + PACKED, UNREADABLE)


def test_nesting_is_followed_to_twelve_levels():
    body = ENV
    for level in range(12):
        body = bz2.compress(body) if level % 2 else gzip.compress(body + SETTINGS)
    assert_found(body)
    assert unwrap(gzip.compress(body))[0] == PAST_LIMIT


def test_a_bomb_is_cut_short_and_what_came_before_it_is_kept(tmp_path):
    bomb = gzip.compress(b"\0" * MIB) * 300
    with open(tmp_path / "out", "w+b") as output:
        assert unwrap(gzip.compress(ENV) + bomb, output)[0] == PAST_LIMIT
        assert output.tell() <= 512 * MIB
        output.seek(0)
        assert SECRET in output.read(MIB)
        output.truncate(0)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(
            lambda: gzip.compress((gzip.compress(b"\0" * MIB) + b"-") * 4096),
            marks=pytest.mark.slow,
        ),
        lambda: zlib.compress(b"a") * 1_000_001,
        lambda: b"\x1f\x8b\x08\x08" * (MIB // 4),
        lambda: b"a" * (64 * MIB + 1),
    ],
    ids=["output", "members", "work", "input"],
)
def test_each_limit_is_reported(make):
    assert unwrap(make(), subprocess.DEVNULL)[0] == PAST_LIMIT


def test_the_broker_loads_neither_library():
    needed = subprocess.run(
        ["readelf", "-d", BUILD / "agent-cage"], capture_output=True, check=True
    )
    assert b"libarchive" not in needed.stdout
    assert b"libz." not in needed.stdout
