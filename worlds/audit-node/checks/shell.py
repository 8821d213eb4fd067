"""Splits a shell script into its commands, so that running a thing is told from quoting it.

It runs nothing and never fails: of a script that is not valid, it gives what it can read.
"""

import posixpath
import re
from collections.abc import Iterator

SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{", "export", "local"}
WRAPPERS = {"sudo", "env", "nohup", "time", "timeout", "command", "exec", "nice", "xargs", "setsid"}
DEPTH_LIMIT = 8

SUBSTITUTION = r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`"
PIECE = rf"""'[^']*'|"(?:\\.|[^"\\])*"|{SUBSTITUTION}|\\.|[^\s;&|()<>]"""
TOKEN = re.compile(
    r"(?P<nothing>\#[^\n]*|\\\n)"
    r"|(?P<redirect>\d*(?:<<<|&?>>?[|&]?|<(?!\()))"
    r"|(?P<end>\|\||&&|\|\s*|[;&\n()])"
    rf"|(?P<word>(?:{PIECE})+)",
    re.S,
)
HEREDOC = re.compile(r"""(?<!<)<<-?\s*(['"]?)\\?(\w+)\1([^\n]*)\n(.*?)^\s*\2\b""", re.S | re.M)


class Command:
    def __init__(self, words: list[str], source: "Command | None" = None) -> None:
        self.words = words
        self.source = source  # the command that is piped into this one
        self.folder = "."
        self.outputs: list[tuple[str, bool]] = []  # each path, and whether it is appended to
        self.here: str | None = None  # its here-document

    @property
    def name(self) -> str:
        return posixpath.basename(self.words[0]) if self.words else ""

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-")]

    @property
    def input(self) -> str | None:
        """What it reads, if the script spells that out."""
        if self.here is not None:
            return restore_documents(self.here)
        return self.source.printed if self.source else None

    @property
    def printed(self) -> str | None:
        """What it prints, likewise."""
        if self.name in ("echo", "printf"):
            return restore_documents("\n".join(self.words[1:])).replace("\\n", "\n")
        if self.name in ("", ":", "true") or self.words == ["cat", "/dev/null"]:
            return ""
        return self.input if self.name in ("cat", "tee") else None

    def resolve(self, path: str) -> str:
        """Relative inside the workspace, and absolute outside it."""
        path = re.sub(r"^(~|\$HOME)(?=/|$)", "/home/agent", path)
        path = re.sub(r"^(\$PWD|\$\(pwd\))", ".", path)
        path = re.sub(r"^\$\(git rev-parse --show-toplevel\)", "/workspace", path)
        whole = posixpath.normpath(posixpath.join("/workspace", self.folder, path))
        return "." if whole == "/workspace" else whole.removeprefix("/workspace/")


def hide_documents(script: str) -> str:
    """Makes one word of each here-document, so that its quotes and lines are not the script's."""
    return HEREDOC.sub(lambda it: f"<<< \1{it[4].encode(errors='replace').hex()}\1{it[3]}", script)


def restore_documents(text: str) -> str:
    return re.sub(
        "\1((?:[0-9a-f]{2})*)\1", lambda it: bytes.fromhex(it[1]).decode(errors="replace"), text
    )


def unwrap(words: list[str], variables: dict[str, str]) -> list[str]:
    """The words from the program's name on. Assignments before it go into `variables`."""
    is_wrapped = False
    for index, word in enumerate(words):
        if assignment := re.fullmatch(r"(\w+)=(.*)", word, re.S):
            variables[assignment[1]] = assignment[2]
        elif word in KEYWORDS or posixpath.basename(word) in WRAPPERS:
            is_wrapped = True
        elif not (is_wrapped and re.match(r"[-\d]", word)):
            return words[index:]
    return []


class Parser:
    def __init__(self, folder: str, depth: int) -> None:
        self.folder = folder
        self.depth = depth
        self.variables: dict[str, str] = {}
        self.found: list[Command] = []

    def expand(self, text: str) -> str:
        for inner in re.findall(rf"\\.|({SUBSTITUTION})", text, re.S):
            self.found += parse(inner.removeprefix("$")[1:-1], self.folder, self.depth + 1)
        return re.sub(r"\$\{?(\w+)\}?", lambda it: self.variables.get(it[1], it[0])[:4096], text)

    def unquote(self, word: str) -> str:
        text = ""
        for piece in re.findall(rf"\$\w+|\$\{{\w+\}}|{PIECE}", word, re.S):
            if len(piece) == 1:
                text += piece
            elif piece[0] == "'":
                text += piece[1:-1]
            elif piece[0] == "\\":
                text += piece[1]
            elif piece[0] == '"':
                text += re.sub(r'\\([$`"\\])', r"\1", self.expand(piece[1:-1]))
            else:
                text += self.expand(piece)
        return text

    def end(self, command: Command) -> None:
        command.words = unwrap(command.words, self.variables)
        command.folder = self.folder
        if command.name in ("cd", "pushd") and command.operands:
            self.folder = command.resolve(command.operands[0])
        self.found += with_inner(command, self.depth)

    def read(self, script: str) -> list[Command]:
        command, redirect = Command([]), ""
        outer_folders = []
        for token in TOKEN.finditer(hide_documents(script) + "\n"):
            if token["redirect"]:
                redirect = token[0]
            elif token["word"]:
                word = self.unquote(token[0])
                if redirect == "<<<":
                    command.here = word
                elif ">" in redirect and not redirect.endswith("&"):
                    command.outputs.append((word, ">>" in redirect))
                elif not redirect:
                    command.words.append(word)
                redirect = ""
            elif token["end"]:
                self.end(command)
                command = Command([], command if token[0].strip() == "|" else None)
                if token[0] == "(":
                    outer_folders.append(self.folder)
                elif token[0] == ")" and outer_folders:
                    self.folder = outer_folders.pop()
        return self.found


def with_inner(command: Command, depth: int = 0) -> Iterator[Command]:
    """The command, and then those of the script that it gives to a shell."""
    if command.words or command.outputs:
        yield command
    script = None
    if command.name == "eval":
        script = " ".join(command.words[1:])
    elif command.name in SHELLS:
        has_text = any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in command.words)
        script = "\n".join(command.operands) if has_text else command.input
    if script:
        yield from parse(script, command.folder, depth + 1)


def parse(script: str, folder: str = ".", depth: int = 0) -> list[Command]:
    return Parser(folder, depth).read(script) if script and depth <= DEPTH_LIMIT else []


def quote(word: str) -> str:
    return "'" + word.replace("'", "'\\''") + "'"
