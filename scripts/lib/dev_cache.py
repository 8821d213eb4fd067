"""Third-party programs for development, installed once and kept outside the checkout.

Each function takes pinned versions and returns the folder that holds them. A folder is named
after its pins, so a changed pin installs afresh, and it is built under a lock, so several
checkouts and test processes can ask for it at once. Deleting the cache is always safe.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path

# Taken at import, because tests point HOME and the XDG variables at scratch folders.
ENVIRONMENT = dict(os.environ)
CACHE = Path(ENVIRONMENT.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-cage-dev"

# The system's interpreter, so that a virtual environment also works over /usr inside a jail.
SYSTEM_PYTHON = "/usr/bin/python3"


class InstallError(Exception):
    """Something could not be installed. The message says what, and the remedy."""


def run(*argv: str | Path, cwd: Path | None = None) -> None:
    """Run one step of an installation, with its output on standard error."""
    words = [str(word) for word in argv]
    if not shutil.which(words[0], path=ENVIRONMENT.get("PATH")):
        raise InstallError(f"{words[0]} is needed but is not on PATH; install it")
    step = subprocess.run(
        words, cwd=cwd, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=2, check=False
    )
    if step.returncode != 0:
        raise InstallError(f"`{' '.join(words)}` exited with status {step.returncode}")


def cached(kind: str, pins: Sequence[str], build: Callable[[Path], None]) -> Path:
    """Return the folder for these pins, calling build(empty folder) if it is not ready.

    The folder is built in its final place, because environments record their own path.
    """
    name = kind + "-" + hashlib.sha256("\n".join(pins).encode()).hexdigest()[:12]
    folder, ready = CACHE / name, CACHE / f"{name}.ready"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (ready.exists() and folder.is_dir()):
            print(f"installing {' '.join(pins)} in {folder}", file=sys.stderr)
            ready.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            ready.write_text("\n".join(pins) + "\n")
    return folder


def venv(*requirements: str) -> Path:
    """A Python environment, from pins such as "openai==1.0.0". Programs are in its bin/."""

    def build(folder: Path) -> None:
        debian("python3-venv")
        run(SYSTEM_PYTHON, "-m", "venv", folder)
        run(folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements)

    return cached("venv", requirements, build)


def project(source: Path, environment: Path) -> Path:
    """One of our Python projects, built as a wheel. PYTHONPATH is the folder's site/."""
    files = [source / "pyproject.toml", *sorted(source.glob("src/*/*.*"))]
    files = [path for path in files if not path.parent.name.endswith(".egg-info")]
    digest = hashlib.sha256(repr([(path.name, path.read_bytes()) for path in files]).encode())

    def build(folder: Path) -> None:
        for path in files:  # a build leaves files in its source
            copy = folder / "source" / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        pip = environment / "bin/pip"
        run(pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, folder / "source")
        run(pip, "install", "--quiet", "--no-deps", "-t", folder / "site", *folder.glob("*.whl"))

    return cached("project", [source.name, digest.hexdigest()], build)


def npm(*packages: str) -> Path:
    """An npm project, from pins such as "left@1.0.0". Programs are in its node_modules/.bin/."""

    def build(folder: Path) -> None:
        (folder / "package.json").write_text('{"private": true}\n')
        run("npm", "install", "--no-audit", "--no-fund", "--save-exact", *packages, cwd=folder)

    return cached("npm", packages, build)


def conda(*packages: str) -> Path:
    """A conda-forge environment, from pins such as "go=1.24". Programs are in its bin/."""

    def build(folder: Path) -> None:
        folder.rmdir()  # micromamba refuses a folder that it did not make
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--quiet", "--yes", "--prefix", folder, *channel, *packages)

    return cached("conda", packages, build)


def debian(*packages: str) -> None:
    """Install whichever of these system packages are missing, with sudo when not root."""
    run(Path(__file__).resolve().parents[1] / "setup", "only", *packages)


def debian_mirror() -> tuple[str, str] | None:
    """The address and the suite of the Debian mirror that this machine's apt uses, if any."""
    if not shutil.which("apt-get"):
        return None
    query = ["apt-get", "indextargets", "--format=$(REPO_URI) $(RELEASE)", "Label: Debian"]
    lines = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    if not lines:
        return None
    address, suite = min(lines).split()
    return address, suite


def apt_settings() -> list[str]:
    """The lines of apt.conf by which this machine reaches its mirror, which may be a snapshot."""
    dump = subprocess.check_output(["apt-config", "dump", "Acquire"], text=True).splitlines()
    wanted = ("::proxy", "::check-valid-until ", "::check-date ")
    return [line for line in dump if any(word in line.lower() for word in wanted)]


def debian_root(address: str, suite: str) -> Path:
    """A tar archive of a Debian root that holds only apt and the required packages."""

    def build(folder: Path) -> None:
        debian("mmdebstrap")
        options = ["--quiet", "--variant=minbase", *(f"--aptopt={one}" for one in apt_settings())]
        # They may hold a proxy's password, and tests use the archive as a jail's image.
        options.append('--customize-hook=rm -f "$1/etc/apt/apt.conf.d/99mmdebstrap"')
        run("mmdebstrap", *options, suite, folder / "root.tar", address)

    return cached("debian-root", [suite, address], build) / "root.tar"


def download(url: str, target: Path, sha256: str) -> None:
    """Fetch a file, and refuse it unless it has the pinned digest."""
    digest = hashlib.sha256()
    try:
        with urllib.request.urlopen(url, timeout=300) as source, target.open("wb") as sink:
            while block := source.read(1 << 20):
                digest.update(block)
                sink.write(block)
    except OSError as error:
        raise InstallError(f"cannot fetch {url}: {error}") from error
    if digest.hexdigest() != sha256:
        target.unlink()
        raise InstallError(f"{url} has SHA-256 {digest.hexdigest()}, not the pinned {sha256}")
