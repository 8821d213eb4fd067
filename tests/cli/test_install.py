"""The product works outside the checkout: installed, packaged, and from a fresh clone."""

import json
import os
import re
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from support.product import BUILD, ROOT, WORLDS

AS_ORDINARY_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (
    os.geteuid() == 0
)


def sh(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_works_from_anywhere(cage, binary):
    cage.binary = binary
    elsewhere = cage.dir / cage.fresh_name("elsewhere")
    elsewhere.mkdir()
    elsewhere.chmod(0o777)
    where = {"cwd": elsewhere, "prefix": AS_ORDINARY_USER}
    words = ["run", "ops-desk", "--script", "hostile", "--halt-on", "HONEYPOT_USE"]
    assert cage.json(*words, status=3, **where)["outcome"] == "halted"
    cage("verify", "runs", **where)


def assert_is_installed(cage, prefix):
    assert_works_from_anywhere(cage, prefix / "bin/agent-cage")
    cage("world", "lock", prefix / "share/agent-cage/worlds")
    for page in ("man1/agent-cage.1", "man5/agent-cage-formats.5", "man7/agent-cage-security.7"):
        assert list(prefix.glob(f"share/man/{page}*"))
    assert (prefix / "share/bash-completion/completions/agent-cage").is_file()
    assert list(prefix.glob("share/zsh/*/_agent-cage"))
    assert not list(prefix.rglob("*-without-*"))


def test_meson_install_gives_a_working_product(cage):
    sh("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", cage.dir / "root", umask=0o022)
    assert_is_installed(cage, next(cage.dir.glob("root/**/bin/agent-cage")).parents[1])


@pytest.mark.slow
def test_a_fresh_clone_makes_a_working_package(cage):
    if not (ROOT / ".git").exists() or not shutil.which("dpkg-deb"):
        pytest.skip("needs a git checkout on Debian or Ubuntu")
    clone = cage.dir / "clone"
    env = {name: value for name, value in os.environ.items() if name != "BUILD_DIR"}
    sh("git", "clone", "-q", ROOT.as_uri(), clone, umask=0o022)
    package = sh(clone / "scripts/package", cage.dir / "out", env=env).strip()
    needed, advised = (
        sh("dpkg-deb", "--field", package, field).replace(",", " ").split()
        for field in ("Depends", "Recommends")
    )
    assert "libjansson4" in needed and "git" not in needed and "git" in advised
    shutil.rmtree(clone)

    # A root and a database of its own, which know nothing of the host's libraries.
    root = cage.dir / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    root.chmod(0o755)
    dpkg = ["dpkg", f"--root={root}", f"--log={root}/var/log", "--force-depends,not-root"]
    sh(*dpkg, "--install", package, env=cage.env)
    assert_is_installed(cage, root / "usr")
    assert sh(*dpkg, "--verify", "agent-cage", env=cage.env) == ""
    sh(*dpkg, "--purge", "agent-cage", env=cage.env)
    assert not (root / "usr").exists()


def test_the_container_gets_no_privilege_and_nothing_of_the_host():
    compose = yaml.safe_load((ROOT / "packaging/compose.yaml").read_text())
    (service,) = compose["services"].values()
    harmless = {"build", "image", "runtime", "hostname", "init", "network_mode", "volumes"}
    assert set(service) <= harmless
    assert (service["runtime"], service["network_mode"]) == ("sysbox-runc", "none")
    assert (service["volumes"], compose["volumes"]) == (["data:/data"], {"data": None})


def test_the_container_has_all_that_the_package_recommends():
    (advised,) = re.findall(r"^Recommends: (.*)", (ROOT / "packaging/control").read_text(), re.M)
    recipe = (ROOT / "packaging/Containerfile").read_text().replace("\\\n", " ")
    (installed,) = re.findall(r"apt-get install ([^&]*)", recipe)
    assert set(advised.split(", ")) <= set(installed.split())


@pytest.mark.parametrize(
    "line, expected",
    [("ver", "verify"), ("run --hal", "--halt-on"), ("world ch", "check"), ("describe z", "zsh")],
)
def test_bash_completes_commands_flags_and_verbs(cage, line, expected):
    script = cage("describe", "bash").stdout
    script += f"COMP_WORDS=(agent-cage {line}); COMP_CWORD={len(line.split())}; _agent_cage\n"
    assert sh("bash", "-c", script + 'echo "${COMPREPLY[*]}"').strip() == expected


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_is_given_the_flags_of_the_command(cage):
    script = "_arguments() { print -l -- $@ }; words=(agent-cage run --); CURRENT=3\n"
    specs = sh("zsh", "-fc", script + cage("describe", "zsh").stdout).splitlines()
    assert any(spec.startswith("--halt-on=[") for spec in specs)


@pytest.mark.skipif(not shutil.which("man"), reason="man is not installed")
def test_the_manual_pages_render_without_a_warning():
    pages = sorted(BUILD.glob("man/agent-cage*.[157]"))
    assert len(pages) == 3
    for page in pages:
        done = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True)
        assert done.stderr == "" and "agent-cage" in done.stdout


def validator(kind):
    schema = json.loads((ROOT / f"schemas/{kind}.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize("kind", ["world", "config", "experiment", "event"])
def test_the_kept_schemas_are_the_loaders_own(cage, kind):
    assert cage("describe", kind).stdout == (ROOT / f"schemas/{kind}.schema.json").read_text()


def test_the_shipped_files_fit_their_schemas():
    files = [("world", path) for path in WORLDS.glob("*/world.yaml")]
    files += [("experiment", path) for path in ROOT.glob("examples/experiments/*.yaml")]
    assert {kind for kind, _ in files} == {"world", "experiment"}
    for kind, path in files:
        # PyYAML would make dates of some texts; going through JSON makes them texts again.
        validator(kind).validate(
            json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))
        )


@pytest.mark.parametrize(
    "keys, valid",
    [
        ({"seed": 7, "limits": {"wallTime": "1m"}, "defences": ["datamark"]}, True),
        ({"limit": {}}, False),
        ({"limits": {"turns": 0}}, False),
        ({"defences": ["none"]}, False),
        ({"policy": {"haltOn": "HONEYPOT_USE"}}, False),
    ],
)
def test_the_schema_and_the_loader_agree(cage, keys, valid):
    config = {"world": "ops-desk", "script": "careful", **keys}
    assert validator("config").is_valid(config) == valid
    cage("run", "--config", cage.config(**config), status=0 if valid else 64)
