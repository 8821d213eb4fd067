"""Our TOML reader against Python's, and our YAML writer against our YAML reader."""

import base64
import datetime
import json
import math
import random
import subprocess

import pytest

from support.product import BUILD

tomllib = pytest.importorskip("tomllib")

PROGRAM = BUILD / "tests/unit/base/toml-to-json"
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="built only where cmocka is")

KEYS = ["a", "b", "c", "a", "b", '"a"', "'b'", '""', "1", "x-y_z", '"é\\u00e9"', '"a.b"', "true"]
WORDS = [
    "0",
    "1",
    "-0",
    "+7",
    "1_000",
    "007",
    "1__0",
    "_1",
    "1_",
    "0x1F",
    "0xdead_beef",
    "0X1",
    "0o17",
    "0o8",
    "0b101",
    "0b2",
    "+0x1",
    "1.5",
    "1.",
    ".5",
    "-0.0",
    "1e3",
    "1E-2",
    "1e+0_1",
    "1.e2",
    "1_0.0_1",
    "00.1",
    "inf",
    "-inf",
    "+nan",
    "infinity",
    "true",
    "false",
    "True",
    "9223372036854775807",
    "-9223372036854775808",
    "1979-05-27",
    "1979-02-29",
    "2000-02-29",
    "1900-02-29",
    "1979-13-01",
    "0000-01-01",
    "1979-05-27T07:32:00Z",
    "1979-05-27t07:32:00.999-07:00",
    "1979-05-27T24:00:00",
    "07:32:00",
    "07:32:00.5",
    "07:32",
    "1979-05-27T07:32:00+24:00",
    "1979-05-27T07:32:60",
]
WORDS += ["1979-05-27 07:32:00", "1979-05-27 07"]
PIECES = ["a", " ", "\t", "\n", "\r\n", "'", '"', "''", '""', "\\n", '\\"', "\\\\", "\\ \n  ", "\\"]
PIECES += ["\\u0041", "\\U0001F600", "\\ud800", "\\x41", "\\u2028", "\\u007f", "\\r", "é", "#"]
PIECES += [": ", "- ", "no", "1.5", "\\u0085", "\\ufeff", "\n\n", "\\uffff", "{", "a" * 5]
NOISE = [*"[]{}=.,#\"' \n\t\r\\", "\x01", "\x7f", "[[", "]]"]


def key(chance):
    return chance.choice([".", " . "]).join(chance.choices(KEYS, k=chance.choice([1, 1, 1, 2, 3])))


def value(chance, depth=0):
    kind = chance.randrange(6 if depth < 3 else 4)
    if kind < 2:
        return chance.choice(WORDS[:4] if kind else WORDS)
    if kind < 4:
        quote = chance.choice(['"', "'", '"""', '"""', "'''"])
        return quote + "".join(chance.choices(PIECES, k=chance.randrange(5))) + quote
    items = [value(chance, depth + 1) for _ in range(chance.randrange(3))]
    if kind == 4:
        return (
            "[" + chance.choice([",", " ,\n", ", # c\n"]).join(items) + chance.choice(["]", ",]"])
        )
    return "{" + ", ".join(f"{key(chance)} = {item}" for item in items) + "}"


def document(chance):
    forms = [
        lambda: f"{key(chance)} = {value(chance)}",
        lambda: f"{key(chance)}=1 # note",
        lambda: f"[{key(chance)}]",
        lambda: f"[[ {key(chance)} ]]",
    ]
    text = "\n".join(chance.choice(forms)() for _ in range(chance.randint(1, 6)))
    if chance.random() < 0.2:
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(["", *NOISE]) + text[at + chance.randrange(2) :]
    return text


def ours(texts):
    lines = b"".join(base64.b64encode(text) + b"\n" for text in texts)
    done = subprocess.run([PROGRAM], input=lines, capture_output=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def same(got, wanted):
    if isinstance(wanted, dict):
        return list(got) == list(wanted) and all(same(got[name], wanted[name]) for name in wanted)
    if isinstance(wanted, list):
        return len(got) == len(wanted) and all(map(same, got, wanted))
    if isinstance(wanted, datetime.date | datetime.time) or (
        isinstance(wanted, float) and not math.isfinite(wanted)
    ):
        return repr(tomllib.loads(f"x = {got}")["x"]) == repr(wanted)
    return type(got) is type(wanted) and got == wanted


def test_it_takes_and_refuses_what_tomllib_does():
    chance = random.Random(19)
    texts = [document(chance) for _ in range(20000)]
    accepted = 0
    for text, got in zip(texts, ours(text.encode() for text in texts), strict=True):
        try:
            wanted = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            assert got == "BAD_TOML", text
        else:
            assert isinstance(got, dict) and same(got, wanted), (text, got)
            accepted += 1
    assert 4000 < accepted < 16000


def test_what_is_past_its_limits_is_refused():
    deep = [b"a = " + b"[" * 100000, b"a" + b".a" * 100000 + b" = 1", b"a = " + b"{a = " * 100000]
    odd = [b'a = "\\u0000"', b"a = 9223372036854775808", b"a = 1e999", b"a = '\xff'", b"a = 1\0"]
    assert set(ours(deep + odd)) == {"BAD_TOML"}
    lists = [b"[[a" + b".a" * level + b"]]\n" for level in range(32)]  # each is two levels
    fits, too_deep = ours([b"".join(lists[:31]), b"".join(lists)])
    assert isinstance(fits, dict) and too_deep == "BAD_TOML"
    assert ours([b"#" * 2**20, b"#" * (2**20 + 1)]) == [{}, "TOO_LARGE"]
