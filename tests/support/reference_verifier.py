"""A second verifier, written from docs/reference/formats.md. It shares no code with the product."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

ZEROS = "0" * 64
START = re.compile(
    rb'\{"seq":(0|[1-9]\d*),"prev":"([0-9a-f]{64})",'
    rb'"ts":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z","type":"[\w.-]{1,63}"'
)


class TamperedError(Exception):
    pass


def need(condition, what):
    if not condition:
        raise TamperedError(what)


def digest(data):
    return hashlib.sha256(data).hexdigest()


def tree_root(leaves):
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    split = 1 << ((len(leaves) - 1).bit_length() - 1)
    return hashlib.sha256(b"\1" + tree_root(leaves[:split]) + tree_root(leaves[split:])).digest()


def parse(line):
    """The object on a chained line, or None if it is not one."""
    if not START.match(line) or not line.endswith(b"}"):
        return None
    try:
        return json.loads(line.decode())
    except ValueError:
        return None


def split_lines(data):
    *lines, fragment = data.split(b"\n")
    return lines, fragment


def listing(folder):
    files = {}
    for path in folder.rglob("*"):
        need(not path.is_symlink() and (path.is_dir() or path.is_file()), f"{path} is special")
        if path.is_file():
            files[bytes(path.relative_to(folder))] = digest(path.read_bytes())
    return files


def listing_text(files):
    return b"".join(b"%s  %s\n" % (files[path].encode(), path) for path in sorted(files))


def whole_object_and_more(fragment):
    text = fragment.decode("latin-1")
    try:
        return text.startswith("{") and json.JSONDecoder().raw_decode(text)[1] < len(text)
    except ValueError:
        return False


def ledger_records(lines, fragment):
    """The records that count, each with the index of its leaf."""
    records, pending, prev = [], [], ZEROS
    for index, line in enumerate(lines):
        record = parse(line)
        after = parse(lines[index + 1]) if index + 1 < len(lines) else None
        follows = record and (record["seq"], record["prev"]) == (len(records), prev)
        voided = follows and after and after["type"] == "torn" and after["seq"] == record["seq"]
        if follows and record["type"] == "torn":
            need(pending and record.get("sha256") == digest(b"\n".join(pending)), "torn record")
        elif not follows or voided or pending:
            pending.append(line)
            continue
        records.append((index, record))
        pending, prev = [], digest(line)
    start = b'{"seq":%d,"prev":"%s",' % (len(records), prev.encode())
    cut_repair = fragment and start.startswith(fragment[: len(start)])
    need(not pending or (cut_repair and not any(map(parse, pending[1:]))), "ledger chain")
    need(not whole_object_and_more(fragment), "bytes after the last record")
    return records


@dataclass
class Ledger:
    leaves: list
    id: str = ""
    started: set = field(default_factory=set)
    closed: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    def has_prefix(self, size, root):
        last, after = ([*map(parse, self.leaves[size - 1 : size + 1]), None, None])[:2]
        voided = last and after and (after["type"], after["seq"]) == ("torn", last["seq"])
        return size <= len(self.leaves) and tree_root(self.leaves[:size]) == root and not voided


def read_ledger(path):
    lines, fragment = split_lines(path.read_bytes())
    ledger = Ledger(lines)
    for index, record in ledger_records(lines, fragment):
        kind, run = record["type"], record.get("run")
        need(record["seq"] or record.get("format") == 1, "format")
        need(kind == "torn" or (kind == "ledger.start") == (not ledger.id), "first record")
        if kind == "ledger.start":
            ledger.id = record.get("ledger")
        elif kind == "run.start":
            need(run and run not in ledger.started, "second start")
            ledger.started.add(run)
        elif kind in ("run.seal", "run.crash"):
            need(run in ledger.started and "sha256" in record, "end without a start")
            first = ledger.closed.setdefault(run, (index, record))[1]
            repeat = kind == first["type"] == "run.crash" and first["sha256"] == record["sha256"]
            need(first is record or repeat, "second end")
        elif kind == "ledger.child":
            ledger.children.append((index, record))
        else:
            need(kind == "torn", "unknown record")
    return ledger


def public_key(key):
    name, key_id, encoded = key.split("+", 2)
    data = base64.b64decode(encoded)
    need(hashlib.sha256(name.encode() + b"\n" + data).hexdigest()[:8] == key_id, "key id")
    return name, bytes.fromhex(key_id), data[1:]


def open_anchor(line):
    anchor = json.loads(line)
    name, key_id, public = public_key(anchor["key"])
    text, signatures = anchor["checkpoint"].rsplit("\n\n", 1)
    signed = False
    for _, signer, encoded in (each.split(" ") for each in signatures.splitlines()):
        signature = base64.b64decode(encoded)
        if (signer, signature[:4]) == (name, key_id):
            try:
                Ed25519PublicKey.from_public_bytes(public).verify(
                    signature[4:], (text + "\n").encode()
                )
            except InvalidSignature as error:
                raise TamperedError("signature") from error
            signed = True
    origin, size, root, *rest = text.split("\n")
    need(signed and origin == name, "unsigned")
    _, host, ledger = origin.split("/")
    fields = dict(each.split(" ", 1) for each in rest)
    root = base64.b64decode(root)
    return {
        **fields,
        "host": host,
        "ledger": ledger,
        "size": int(size),
        "root": root,
        "key": public,
    }


def anchored_size(ledger, path):
    anchors = [open_anchor(line) for line in path.read_text().splitlines()]
    ours = [anchor for anchor in anchors if anchor["ledger"] == ledger.id]
    for anchor in ours:
        need(ledger.has_prefix(anchor["size"], anchor["root"]), "root")
        series = [a for a in anchors if (a["host"], a["runs"]) == (anchor["host"], anchor["runs"])]
        for old, new in pairwise(series):
            need(old["key"] == new["key"], "change of key")
            need(old["ledger"] in (new["ledger"], new.get("replaces")), "change of ledger")
    return max((anchor["size"] for anchor in ours), default=0)


def committed_size(parent, anchored, path, child):
    size = 0
    for index, record in parent.children:
        if record["path"] == path:
            need(record["ledger"] == child.id, "child")
            need(child.has_prefix(record["size"], bytes.fromhex(record["root"])), "child's root")
            size = max(size, record["size"]) if index < anchored else size
    return size


def read_events(path, run_id):
    lines, fragment = split_lines(path.read_bytes())
    events, prev = [], ZEROS
    for line in lines:
        event = parse(line)
        need(event and (event["seq"], event["prev"]) == (len(events), prev), "event chain")
        events.append(event)
        prev = digest(line)
    for first in events[:1]:
        need(first["type"] == "run.start" and first.get("format") == 1, "first event")
        need(first.get("id") == run_id, "another run's log")
    return events, fragment


def world_digest(data):
    hashed, last = b"", b""
    while data:
        header = re.match(rb"([fxl]) (0|[1-9]\d*) ([^\0]+)\0", data)
        need(header and header[3] > last, "world entry")
        end = header.end() + int(header[2])
        need(data[end : end + 1] == b"\n", "world entry's end")
        hashed += header[1] + header[3] + b"\0" + hashlib.sha256(data[header.end() : end]).digest()
        data, last = data[end + 1 :], header[3]
    return digest(hashed)


def check_world(runs, events):
    wanted = events[0].get("world", {}).get("digest") if events else None
    if wanted:
        need(not (runs / "worlds").is_symlink(), "link")
        need(world_digest((runs / "worlds" / f"{wanted}.tree").read_bytes()) == wanted, "world")


def check_run(run, anchors, parent):
    ledger = read_ledger(run.parent / "LEDGER.jsonl")
    top = read_ledger(parent / "LEDGER.jsonl") if parent else ledger
    anchored = anchored_size(top, anchors) if anchors else 0
    if parent:
        anchored = committed_size(top, anchored, str(run.parent.relative_to(parent)), ledger)
    if run.name not in ledger.started:
        return "unlisted"
    if not run.exists():
        return "missing"
    need(not run.is_symlink(), "link")
    events, fragment = read_events(run / "telemetry/events.jsonl", run.name)
    check_world(run.parent, events)
    files = listing(run)
    index, end = ledger.closed.get(run.name, (0, None))
    if not end or end["type"] == "run.crash":
        need(not end or digest(listing_text(files)) == end["sha256"], "crash record")
        if files.pop(b"SHA256SUMS", None):
            begun = (run / "SHA256SUMS").read_bytes().split(b"\0")[0]
            need(listing_text(files).startswith(begun), "files of an unsealed run")
        return "crashed"
    need(files.pop(b"SHA256SUMS", None) == end["sha256"], "seal")
    need((run / "SHA256SUMS").read_bytes() == listing_text(files), "files")
    need(events and not fragment, "cut log")
    need((events[-1]["type"], events[-1]["ts"]) == ("run.end", end["ts"]), "last event")
    return "anchored" if index < anchored else "intact"


def verify(run: Path, anchors: Path | None = None, parent: Path | None = None) -> str:
    """The status of a run that is not running. `parent` is the runs folder above a child ledger."""
    try:
        return check_run(run, anchors, parent)
    except (TamperedError, FileNotFoundError):
        return "tampered"
