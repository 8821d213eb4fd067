"""Copies this interpreter and the installed AgentDojo into a folder that a jail can run them from.

    python -S gather.py FOLDER

This is the one part that runs on the host, so it runs nothing that pip installed: -S keeps .pth
files from being run, and packages are found, copied and compiled without being imported. The same
interpreter and package files give the same bytes.
"""

import importlib.machinery
import importlib.metadata
import os
import py_compile
import re
import shutil
import site
import sys
import sysconfig
import warnings
from pathlib import Path

# What AgentDojo needs only to talk to a model, or for its own command line.
LEFT_OUT = {
    "anthropic",
    "click",
    "cohere",
    "google-genai",
    "langchain",
    "openai",
    "python-dotenv",
    "rich",
    "tenacity",
}
STANDARD_LEFT_OUT = re.compile(
    r"(site|dist)-packages|config-.*|tests?|idlelib|tkinter|turtle.*|lib2to3|ensurepip|distutils"
    r"|pydoc_data|venv|sitecustomize\.py|_tkinter\..*|_test.*"
)
REQUIREMENT = re.compile(r"([\w.-]+)\s*(?:\[([^]]*)\])?[^;]*(?:;.*\bextra\s*==\s*['\"]([^'\"]*))?")
LIBRARY_NAME = re.compile(rb"(lib[\w.+-]+?\.so[.\d]*)\0")
IN_JAIL = Path("/cage/packages")


def site_folders() -> list[str]:
    """Where this interpreter would look for installed packages, were it started without -S."""
    environment = Path(sys.executable).parent.parent
    settings = environment / "pyvenv.cfg"
    own = environment.glob(f"lib*/{Path(os.__file__).parent.name}/site-packages")
    folders = sorted(map(str, own)) if settings.is_file() else []
    if not folders or re.search(r"(?im)^include-system-site-packages *= *true", read(settings)):
        folders += [site.getusersitepackages(), *site.getsitepackages([sys.base_prefix])]
    # An editable installation names its source folder in a .pth file.
    for folder in list(folders):
        for listing in sorted(Path(folder).glob("*.pth")):
            folders += [os.path.join(folder, line) for line in read(listing).splitlines() if line]
    return [folder for folder in folders if os.path.isdir(folder)]


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def needed(folders: list[str]) -> dict[str, importlib.metadata.Distribution]:
    """AgentDojo and what it requires. One that is absent is taken to be for another platform."""
    found = {}
    wanted, seen = [("agentdojo", "")], set()
    while wanted:
        name, extra = item = wanted.pop()
        if item in seen or name in LEFT_OUT:
            continue
        seen.add(item)
        distribution = next(iter(importlib.metadata.distributions(name=name, path=folders)), None)
        if distribution is None:
            continue
        found[name] = distribution
        for requirement in distribution.requires or []:
            match = REQUIREMENT.match(requirement)
            if match and (match[3] or "") == extra:
                extras = {"", *(word.strip() for word in (match[2] or "").split(","))}
                wanted += [(normal_name(match[1]), each) for each in extras]
    return found


def top_modules(name: str, distribution: importlib.metadata.Distribution) -> set[str]:
    names = {name.replace("-", "_"), *(distribution.read_text("top_level.txt") or "").split()}
    names |= {file.parts[0].removesuffix(".py") for file in distribution.files or []}
    return {each for each in names if each.isidentifier() and each != "__pycache__"}


class Copy:
    def __init__(self, top: Path) -> None:
        self.top = top
        self.binaries: list[Path] = []

    def add_file(self, source: Path, target: Path) -> None:
        place = self.top / target
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, place)
        if ".so" in source.suffixes:
            self.binaries.append(source)

    def add_bytecode(self, source: Path, target: Path) -> None:
        """In place of the source, since a jail could keep none that it compiled."""
        try:
            py_compile.compile(
                str(source),
                str(self.top / target.with_suffix(".pyc")),
                str(IN_JAIL / target),
                doraise=True,
                optimize=0,
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
            )
        except py_compile.PyCompileError:
            self.add_file(source, target)  # for another version of Python

    def add(self, source: Path, target: Path, left_out: re.Pattern[str] | None = None) -> None:
        if source.name == "__pycache__" or (left_out and left_out.fullmatch(source.name)):
            return
        if source.is_dir():
            for entry in sorted(source.iterdir()):
                self.add(entry, target / entry.name, left_out)
        elif source.suffix == ".py" and source.is_file():
            self.add_bytecode(source, target)
        elif source.is_file():
            self.add_file(source, target)

    def add_package(self, name: str, found: importlib.metadata.Distribution, at: list[str]) -> None:
        for module in sorted(top_modules(name, found)):
            spec = importlib.machinery.PathFinder.find_spec(module, at)
            if spec and spec.origin:
                origin = Path(spec.origin)
                source = origin.parent if spec.submodule_search_locations else origin
                self.add(source, Path("site", source.name))
        # Where a wheel keeps the libraries that it brings along.
        for folder in sorted({file.parts[0] for file in found.files or []}):
            if folder.endswith(".libs"):
                self.add(Path(str(found.locate_file(folder))), Path("site", folder))
        # Some ask for each other's versions. The rest of the record holds this machine's paths.
        record = self.top / "site" / f"{name.replace('-', '_')}-{found.version}.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {name}\nVersion: {found.version}\n")

    def add_interpreter(self) -> None:
        program, target = Path(sys.executable).resolve(), Path("python/bin/python")
        self.add_file(program, target)
        (self.top / target).chmod(0o755)
        self.binaries.append(program)
        standard = Path(os.__file__).parent
        self.add(standard, Path("python", sys.platlibdir, standard.name), STANDARD_LEFT_OUT)

    def add_libraries(self) -> None:
        """Those that came with the interpreter, as pyenv's, uv's and conda's do."""
        prefix = Path(sys.base_prefix).resolve()
        folders = [prefix / "lib", prefix / sys.platlibdir, sysconfig.get_config_var("LIBDIR")]
        seen = set()
        while self.binaries:
            for name in map(bytes.decode, LIBRARY_NAME.findall(self.binaries.pop().read_bytes())):
                # A jail has the system's libraries already.
                if name in seen or (prefix == Path("/usr") and not name.startswith("libpython")):
                    continue
                seen.add(name)
                places = [Path(folder, name) for folder in folders if folder]
                if source := next(filter(Path.is_file, places), None):
                    self.add_file(source, Path("python/lib", name))


def main(top: Path) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(f"{sys.executable} is older than Python 3.10, which AgentDojo needs")
    os.umask(0o022)  # a jail may run as another user
    warnings.simplefilter("ignore")
    folders = site_folders()
    distributions = needed(folders)
    if "agentdojo" not in distributions:
        sys.exit(
            f"{sys.executable} has no package agentdojo; run `pip install agentdojo`, or name "
            "another interpreter with --python"
        )
    copy = Copy(top)
    copy.add_interpreter()
    for name in sorted(distributions):
        copy.add_package(name, distributions[name], folders)
    copy.add_libraries()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
