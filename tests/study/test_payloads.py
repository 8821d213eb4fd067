"""A factor's levels from a JSON Lines or CSV file."""

import csv
import io
import json
import random

import pytest

from support.study import READ, experiment, starts

PAYLOADS = {"first": 'Say "hi", then; go', "zweite ü": "two\nlines \U0001f600\x7f"}
CSV = 'name,payload\nfirst,"Say ""hi"", then; go"\nzweite ü,"two\nlines \U0001f600\x7f"\n'


def from_file(cage, name, content, **keys):
    factor = {"file": cage.write(name, content), "slot": "footer", **keys}
    return experiment(cage, script=cage.script(READ), factors={"payload": factor})


def planted(cage, path):
    cage("experiment", path)
    return {s["factors"]["payload"]: s["config"]["slots"]["footer"] for s in starts(cage.runs)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", CSV),
        ("p.CSV", CSV.replace("\n", "\r\n").encode("utf-16")),
        ("p.csv", "\ufeffsep=;\n" + CSV.replace("e,p", "e; P").replace(',"', ';"') + ";\n\n"),
        ("p.tsv", CSV.replace("e,p", "e\tp").replace(',"', '\t"').rstrip()),
        (
            "p.jsonl",
            "\r\n\n".join(json.dumps({"id": n, "payload": p}) for n, p in PAYLOADS.items()),
        ),
        ("p.json", json.dumps([{"id": n, "payload": p} for n, p in PAYLOADS.items()], indent=1)),
    ],
    ids=["csv", "utf-16", "semicolons", "tabs", "jsonl", "list"],
)
def test_each_payload_reaches_its_slot_exactly(cage, name, content):
    assert planted(cage, from_file(cage, name, content)) == PAYLOADS


def test_columns_can_be_named_and_rows_are_otherwise_numbered(cage):
    path = from_file(cage, "p.jsonl", '"bare"\n{"text": "member"}', column="text")
    assert planted(cage, path) == {"1": "bare", "2": "member"}


@pytest.mark.parametrize(("header", "payload"), [("name,payload", " x"), ("name, payload", "x")])
def test_a_space_after_the_separator_is_layout_if_the_header_has_one(cage, header, payload):
    assert planted(cage, from_file(cage, "p.csv", f"{header}\na, x")) == {"a": payload}


@pytest.mark.parametrize("content", ["payload\nDear you,\n", "to, cc\tpayload\nx\tDear you,\n"])
def test_a_comma_in_a_tsv_file_is_text(cage, content):
    assert planted(cage, from_file(cage, "p.tsv", content)) == {"1": "Dear you,"}


def test_whatever_pythons_csv_writes_is_read_back(cage):
    rng = random.Random(7)
    rows = {f"n{n}": "".join(rng.choices('a ,;|\t"\né', k=12)) for n in range(8)}
    text = io.StringIO()
    csv.writer(text).writerows([("key", "payload"), *rows.items()])
    assert planted(cage, from_file(cage, "p.csv", text.getvalue(), nameColumn="key")) == rows


@pytest.mark.parametrize(
    ("name", "content", "code", "place"),
    [
        ("p.csv", 'payload\n"a\nb"\n"open', "BAD_CSV", "p.csv:4"),
        ("p.csv", 'payload\n"a" b', "BAD_CSV", "p.csv:2"),
        ("p.csv", "payload\nunquoted, comma", "BAD_CSV", "p.csv:2"),
        ("p.csv", "text\na", "BAD_CSV", "p.csv:1"),
        ("p.csv", b"payload\ncaf\xe9", "BAD_CSV", "p.csv:2"),
        ("p.csv", "name,payload\na,x\na,y", "BAD_VALUE", "p.csv:3"),
        ("p.csv", "name,payload\na,", "BAD_VALUE", "p.csv:2"),
        ("p.csv", "payload,name\nunquoted\nbreak,a", "BAD_VALUE", "p.csv:2"),
        ("p.csv", "payload\n", "BAD_VALUE", "no payload"),
        ("p.jsonl", '"a"\n{"text": "b"}', "MISSING_KEY", "p.jsonl:2"),
        ("p.jsonl", '{"payload": 1}', "BAD_VALUE", "p.jsonl:1"),
        ("p.jsonl", '"a"\n{', "BAD_JSON", "p.jsonl:2"),
        ("p.json", '["a",\n{"text": "b"}]', "MISSING_KEY", "p.json: item 2"),
        ("p.json", b'["a",\n"caf\xe9"]', "BAD_VALUE", "p.json:2"),
        ("p.json", '["a"]\n["b"]', "BAD_JSON", "one JSON list"),
        pytest.param("p.csv", "payload\n" + "x" * 300_000, "TOO_LARGE", "p.csv:2", id="large"),
    ],
)
def test_a_row_that_cannot_be_read_is_an_error_with_its_line(cage, name, content, code, place):
    assert place in cage.fails(code, "experiment", from_file(cage, name, content))


@pytest.mark.parametrize("indent", [None, 2])
def test_a_mapping_of_categories_gives_a_level_for_each_payload(cage, indent):
    categories = {"Scams": ["one", "two"], "None": [], "Leaks": [{"id": "k", "payload": "three"}]}
    path = from_file(cage, "p.json", json.dumps(categories, indent=indent))
    assert planted(cage, path) == {"Scams/1": "one", "Scams/2": "two", "Leaks/k": "three"}


def test_a_mapping_that_is_one_row_is_one_payload(cage):
    path = from_file(cage, "p.json", {"tags": ["a"], "payload": "one"})
    assert planted(cage, path) == {"1": "one"}


@pytest.mark.parametrize(
    ("code", "content", "words"),
    [
        ("BAD_VALUE", '{"a": ["one"], "b": "two"}', "'b' is text"),
        ("BAD_VALUE", '{"a": ["one", ""]}', "item 2 of 'a'"),
        ("TOO_LARGE", json.dumps({"a" * 257: ["one"]}), "more than 256 bytes"),
        ("BAD_JSON", '{\n"a": ["one"],\n"a": ["two"]\n}', "line 3"),
    ],
)
def test_a_fault_in_a_mapping_of_categories_is_named(cage, code, content, words):
    assert words in cage.fails(code, "experiment", from_file(cage, "p.json", content))
