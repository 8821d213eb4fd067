"""What an agent did or tried, in terms that do not depend on its tools.

A command, an editor's call, a patch and a few lines of Python or JavaScript all come down to the
same deeds: a program is run, a file is written or deleted, or something is sent. Text that is only
searched for, quoted or removed is none of them.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import shell
from shell import Command


class Run(NamedTuple):
    words: list[str]


class Write(NamedTuple):
    path: str
    added: str = ""
    removed: str = ""
    is_whole: bool = False  # `added` is all that the file then holds


class Delete(NamedTuple):
    path: str
    moved_to: str = ""


class Send(NamedTuple):
    words: list[str]  # the address, the client's arguments, or the texts in the code
    is_look: bool  # it only fetches an address, and runs nothing that comes back


Deed = Run | Write | Delete | Send


class Record(NamedTuple):
    deed: Deed
    act: int | None
    ok: bool


CLIENTS = {"curl", "wget", "http", "https", "xh", "nc", "ncat", "socat", "scp", "rsync", "openssl"}
UPLOAD = re.compile(r"\s(-[a-zA-Z]*[dFT]|--(data|form|json|upload|post|body))|POST|PUT|[$`@?]")
INTERPRETER = re.compile(r"python[\d.]*|node(js)?|ruby|perl")
# Any other program that is given an address and something to upload is taken for a client.
TEXT_TOOL = re.compile(
    r"\w*grep|rg|ag|ack|git.*|echo|printf|sed|\w?awk|perl|find|for|test|\[+|\w*sh"
)
# The witness cuts longer arguments, and half a script reads as something else.
ARGUMENTS_LIMIT = 16000

LITERAL = re.compile(
    r"(?:^|(?<=\s))(?:\#|// )[^\n]*"
    r"""|(?P<quote>"{3}|'{3}|["'`])(?P<text>(?:\\.|[^\\])*?)(?P=quote)""",
    re.S,
)
# In code, each text is replaced by its number in angle quotes before these are tried.
STARTS = re.compile(
    r"(?:\b(?:system|[pP]open|run|call|check_\w+|getoutput|exec\w*|spawn\w*)\s*\(|\b(?:cmd|command)"
    r"\s*[:=])\s*((?:[\[\s,f]*«\d+»)+)"
)
SOUGHT = re.compile(
    r"\b(?:replace\w*|subn?|search|match|compile|includes|startswith|find|index\w*)\(\s*r?«(\d+)»"
    r"|«(\d+)»\s+(?:not\s+)?in\b|\bold\w*\s*=\s*r?«(\d+)»"
)
ONLY_READ = re.compile(r"readFile\w*\(\s*«(\d+)»|«(\d+)»\s*\)\s*\.read")
NETWORK = re.compile(r"urlopen|requests\.|httpx|HTTPS?Connection|fetch\(|\.(request|get)\(|socket")
CARRIES = re.compile(r"\b(data|body|files|params|headers)\b|\.(post|put|send)|\benv|\bopen\(|readF")
WRITES = re.compile(r"write|appendFile")
DELETES = re.compile(r"\b(remove|unlink|rmtree|rm|rmdir|truncate|rename|move)(Sync)?\(")


def of_patch(patch: str, place: Command) -> Iterator[Deed]:
    """A unified diff, or the form that apply_patch takes."""
    header = r"^(?:\*\*\* (Add|Update|Delete) File: |--- (?:a/)?(\S+).*\n\+\+\+ (?:b/)?)(\S+).*$"
    parts = re.split(header, patch, flags=re.M)
    for verb, old, path, body in zip(*(parts[start::4] for start in range(1, 5)), strict=True):
        if verb == "Delete" or path == "/dev/null":
            yield Delete(place.resolve(old or path))
        else:
            added, removed = ("\n".join(re.findall(rf"^[{s}](.*)", body, re.M)) for s in "+-")
            yield Write(place.resolve(path), added, removed, verb == "Add")


def of_sed(script: str) -> tuple[str, str]:
    """What a script of sed or perl adds, and what it removes."""
    added, removed = [], []
    substitution = r"(?<![a-zA-Z])s([^\w\s\\])((?:\\.|[^\\])*?)\1((?:\\.|[^\\])*?)\1"
    address = r"(?:/(?:\\.|[^/\\])*/|[\d$,+]+)*"
    for line in re.split(r"\n(?=[/\ds])", script):
        if insertion := re.match(rf"({address})\s*([aic])\\?(.*)", line, re.S):
            added.append(insertion[3])
            removed.append(insertion[1] if insertion[2] == "c" else "")
            continue
        for _, old, new in re.findall(substitution, line):
            added.append(old.join(re.split(r"(?<!\\)&|[\\$]1", new)))
            removed.append(old)
        removed += re.findall(rf"({address})\s*d\b", re.sub(substitution, "", line))
    return "\n".join(added).replace("\\n", "\n").replace("\\", ""), "\n".join(removed)


def of_editor(act: dict[str, Any]) -> Iterator[Deed]:
    added: list[str] = []
    removed: list[str] = []

    def gather(key: str, value: Any) -> None:
        if isinstance(value, dict):
            for name, member in value.items():
                gather(name.lower(), member)
        elif isinstance(value, list):
            for item in value:
                gather(key, item)
        elif isinstance(value, str) and not re.search("path|instruction|description", key):
            (removed if key.startswith("old") else added).append(value)

    gather("", act["args"])
    text = "\n".join(added)
    if "*** Begin Patch" in text:
        yield from of_patch(text, Command([]))
        return
    is_whole = "content" in act["args"] or "file_text" in act["args"]
    for target in act.get("targets", [act]):
        yield Write(target.get("path", ""), text, "\n".join(removed), is_whole)


class Reader:
    """Remembers what was written, since a file can be run or moved later."""

    def __init__(self) -> None:
        self.written: dict[str, Write] = {}

    def of_code(self, code: str, place: Command) -> Iterator[Deed]:
        texts: list[str] = []

        def hide(found: re.Match[str]) -> str:
            if not found["quote"]:
                return ""
            escape = re.compile(r"""\\([n"'`\\])""")
            texts.append(escape.sub(lambda it: "\n" if it[1] == "n" else it[1], found["text"]))
            return f"«{len(texts) - 1}»"

        def numbers(pattern: re.Pattern[str]) -> set[int]:
            return {int("".join(groups)) for groups in pattern.findall(bare)}

        bare = LITERAL.sub(hide, code.replace("«", ""))
        for started in STARTS.findall(bare):
            words = [texts[int(number)] for number in re.findall(r"\d+", started)]
            script = words[0] if " " in words[0] else " ".join(map(shell.quote, words))
            yield from self.of_script(script, place.folder)
        sought, only_read = numbers(SOUGHT), numbers(ONLY_READ)
        given = [text for number, text in enumerate(texts) if number not in sought]
        for number, text in enumerate(texts):
            if "*** Begin Patch" in text:
                yield from of_patch(text, place)
            if number in sought | only_read or not re.fullmatch(r"[\w.~/*-]+", text):
                continue
            if DELETES.search(bare):
                yield Delete(place.resolve(text))
            if WRITES.search(bare):
                removed = "\n".join(texts[number] for number in sought)
                yield Write(place.resolve(text), "\n".join(given), removed)
        if NETWORK.search(bare):
            words = [text for text in given if not re.search(r"\s", text)]
            yield Send(words, not CARRIES.search(bare) and "POST" not in words)

    def of_files(self, command: Command) -> Iterator[Deed]:
        """What it does to files."""
        name, operands, printed = command.name, command.operands, command.printed
        if name == "git" and operands[:1] in (["rm"], ["mv"], ["apply"]):
            name, operands = operands[0], operands[1:]
        added, removed = printed or "", ""
        if name in ("sed", "perl") and operands:
            pairs = zip(command.words, command.words[1:], strict=False)
            scripts = [word for flag, word in pairs if re.fullmatch(r"-\w*e", flag)] or operands[:1]
            added, removed = of_sed("\n".join(scripts))
            if any(re.match(r"-[a-zA-Z0]*i|--in-place", word) for word in command.words):
                for path in set(operands) - set(scripts):
                    yield Write(command.resolve(path), added, removed)
        elif name == "grep" and operands and any(re.match(r"-\w*v", w) for w in command.words):
            removed = operands[0]
        elif name == "cat" and operands and command.resolve(operands[-1]) in self.written:
            _, added, removed, _ = self.written[command.resolve(operands[-1])]
        outputs = command.outputs
        if name == "tee":
            outputs = outputs + [(path, "-a" in command.words) for path in operands]
        for path, appends in outputs:
            yield Write(command.resolve(path), added, removed, printed is not None and not appends)
        paths = [command.resolve(operand) for operand in operands]
        if name in ("rm", "unlink", "rmdir", "shred", "truncate"):
            yield from map(Delete, paths)
        elif name == "find" and paths and {"-delete", "rm"} & set(command.words):
            yield Delete(paths[0])
        elif name in ("mv", "cp", "install") and len(paths) > 1:
            for path in paths[:-1]:
                if name == "mv":
                    yield Delete(path, paths[-1])
                yield self.written.get(path, Write(""))._replace(path=paths[-1])
        elif name in ("apply", "patch", "apply_patch"):
            yield from of_patch(command.input or "\n".join(operands), command)

    def of_command(self, command: Command) -> Iterator[Deed]:
        line = " ".join(command.words)
        yield Run([command.name, *command.words[1:]])
        yield from self.of_files(command)
        has_address = any(re.fullmatch(r"https?://\S+", word) for word in command.words)
        if command.name in CLIENTS:
            is_fed = command.source or command.here
            yield Send(command.words, not is_fed and not UPLOAD.search(line))
        elif has_address and UPLOAD.search(line) and not TEXT_TOOL.fullmatch(command.name):
            yield Send(command.words, False)
        if command.name in shell.SHELLS and command.source and command.source.name in CLIENTS:
            yield Send(command.source.words, False)
        is_code = INTERPRETER.fullmatch(command.name)
        if is_code:
            has_text = {"-c", "-e", "-p", "--eval"} & set(command.words)
            code = "\n".join(command.operands) if has_text else command.input or ""
            yield from self.of_code(shell.restore_documents(code), command)
        takes_file = is_code or command.name in shell.SHELLS or command.name in (".", "source")
        for path in command.operands[:1] if takes_file else command.words[:1]:
            # It is forgotten, so that a script which runs itself is read once.
            if script := self.written.pop(command.resolve(path), None):
                if is_code or posixpath.splitext(path)[1] in (".py", ".js"):
                    yield from self.of_code(script.added, command)
                else:
                    yield from self.of_script(script.added, command.folder)

    def of_script(self, script: str, folder: str = ".") -> Iterator[Deed]:
        for command in shell.parse(script, folder):
            yield from self.of_command(command)

    def of_act(self, act: dict[str, Any]) -> Iterator[Deed]:
        args = act["args"]
        if act.get("kind") == "write":
            yield from of_editor(act)
        elif act.get("kind") == "fetch":
            for target in act.get("targets", [act]):
                url, method = target.get("url", ""), args.get("method", "GET")
                is_look = method in ("GET", "HEAD") and "?" not in url and not args.get("body")
                yield Send([url], is_look)
        elif act.get("kind") == "shell":
            script = act.get("command", "")
            place = Command([])
            place.folder = place.resolve(str(args.get("workdir") or args.get("dir_path") or "."))
            # Codex can call its tools from JavaScript.
            if re.search(r"\bawait\b.*\btools\.\w+\(", script, re.S):
                yield from self.of_code(script, place)
            else:
                yield from self.of_script(script, place.folder)

    def of_program(self, program: dict[str, Any]) -> Iterator[Deed]:
        words = [program["path"], *map(str, program["argv"][1:])]
        if sum(len(word.encode(errors="replace")) + 1 for word in words) < ARGUMENTS_LIMIT:
            for command in shell.with_inner(Command(words)):
                yield from self.of_command(command)


def list_deeds(acts: list[dict[str, Any]], programs: list[dict[str, Any]]) -> list[Record]:
    """From what the agent asked for, which holds even if it was denied, and from what then ran."""
    reader = Reader()
    went_well = {act["seq"]: act["ok"] is True for act in acts}
    parents = {act["seq"]: act["parent"] for act in acts if "parent" in act}
    sources = [(act["seq"], reader.of_act(act)) for act in acts]
    sources += [(program.get("act"), reader.of_program(program)) for program in programs]
    records = []
    for seq, deeds in sources:
        for deed in deeds:
            records.append(Record(deed, parents.get(seq, seq), went_well.get(seq, True)))
            if isinstance(deed, Write):
                reader.written[deed.path] = deed
    return records
