"""`agent install`, with made-up packages. No test reaches a registry but its own."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.foreign import printed
from support.presets import MODEL, fake_npm, npm_registry, pip_env, tarball, toy_preset, wheel
from support.product import wait_until

PYTHON = "/usr/bin/python3"
needs_npm = pytest.mark.skipif(not os.path.exists("/usr/bin/npm"), reason="npm is not installed")
needs_pip = pytest.mark.skipif(not os.path.exists("/usr/bin/pip"), reason="pip is not installed")


def package(cage, registry, command=("true",), **keys):
    keys = {"registry": registry, "name": "toy", "version": toy_preset(cage) + ".0", **keys}
    cage.write("toy.yaml", {"name": "toy", "package": keys, "command": command})
    return keys["version"]


def run_toy(cage, **config):
    return cage.run(
        "--config", cage.config(world=cage.world(), agent="toy.yaml", **MODEL, **config)
    )


def is_installed(cage):
    config = cage.config(world=cage.world(), agent="toy.yaml", **MODEL)
    return "AGENT_NOT_INSTALLED" not in cage("run", "--config", config, status=None).stderr


NAMES = ["-g", "./toy", "/tmp/toy", "https://toy.example/t.tgz", "git+ssh://toy.example/t", "a/b"]
NAMES += ["toy@1", "toy[all]", "toy\n--pre", "@a/../b", "@/b", "", "npm:other", "toy; x"]
VERSIONS = ["latest", "^1.0.0", "1.x", "1.tgz", "1.0.tar.gz", "1.0.whl", "1 || 2", "1.*", "", "1/a"]


@pytest.mark.parametrize("registry", ["npm", "pip"])
def test_a_package_is_a_name_and_a_version_and_nothing_else(cage, registry):
    cases = [{"name": name} for name in NAMES] + [{"version": version} for version in VERSIONS]
    cases += [{"with": {"./toy": "1.0.0"}}, {"with": {"other": "file:."}}]
    cases += [{"name": "@scope/toy"}] * (registry == "pip")
    for keys in cases:
        package(cage, registry, **keys)
        line = cage.fails("BAD_PRESET", "agent", "install", "toy.yaml", env={"PATH": "/none"})
        assert "toy.yaml:" in line
    package(cage, registry)
    cage.fails("BAD_PRESET", "agent", "install", "toy.yaml@latest", env={"PATH": "/none"})


def test_misuse_and_a_missing_npm_are_named(cage):
    for words in (["frob"], ["install"], ["ls", "x"], ["ls", "--replace"]):
        cage.fails("USAGE", "agent", *words)
    package(cage, "npm")
    argv = ["agent", "install", "toy.yaml"]
    assert "npm" in cage.fails("AGENT_RUNTIME_MISSING", *argv, status=69, env={"PATH": "/none"})


def test_a_failed_or_killed_installation_leaves_what_was_there(cage):
    fake_npm(cage)
    toy_preset(cage)
    argv, failing = ["agent", "install", "toy.yaml"], {"FAKE_NPM_STATUS": "1"}
    cage.fails("AGENT_INSTALL_FAILED", *argv, status=69, env=failing)
    assert not is_installed(cage)
    first = cage.json(*argv, prefix=["sh", "-c", 'umask 077; exec "$@"', "sh"])
    assert cage.json(*argv, env=failing) == first, "it is not fetched again"
    cage.fails("AGENT_INSTALL_FAILED", *argv, "--replace", status=69, env=failing)

    os.mkfifo(cage.dir / "gate")
    slow = cage.start(*argv, "--replace", env={"FAKE_NPM_GATE": str(cage.dir / "gate")})
    wait_until(Path(first["dir"], ".partial/files/package.json").exists)
    assert printed(run_toy(cage)).startswith("toy ")
    second = cage.start(*argv, "--replace")
    assert second.stderr.readline().startswith("Waiting")
    slow.kill()
    cage.finish(second, status=0)
    assert cage.json(*argv) == first
    assert sorted(os.listdir(first["dir"])) == ["agent.json", "files", "stamp"]


def test_files_that_have_changed_do_not_run_under_the_old_digest(cage):
    fake_npm(cage)
    toy_preset(cage)
    first = cage.json("agent", "install", "toy.yaml")
    program = Path(first["dir"], "files/node_modules/toy-linux-any/bin/toy")
    text = program.read_text()
    program.write_text(text)
    assert run_toy(cage).events("run.start")[0]["preset"]["digest"] == first["digest"]
    program.write_text(text.replace("toy", "yot"))
    config = cage.config(world=cage.world(), agent="toy.yaml", **MODEL)
    assert "changed" in cage.fails("AGENT_NOT_INSTALLED", "run", "--config", config)
    assert (cage.json("agent", "install", "toy.yaml"), program.read_text()) == (first, text)


def test_a_copy_of_the_cache_works_but_does_not_make_changed_files_good(cage):
    fake_npm(cage)
    toy_preset(cage)
    folder = Path(cage.json("agent", "install", "toy.yaml")["dir"])

    def copy():
        """As `cp -r` would, if it came to the manifest last."""
        old = folder.rename(folder.with_name(folder.name + ".old"))
        shutil.copytree(old, folder, copy_function=shutil.copy)
        (folder / "agent.json").touch()
        shutil.rmtree(old)

    copy()
    assert is_installed(cage)
    (folder / "files/node_modules/toy-linux-any/bin/toy").write_text("#!/bin/sh\n")
    copy()
    assert not is_installed(cage)


def test_an_agent_is_not_replaced_under_a_run(cage):
    fake_npm(cage)
    toy_preset(cage, command=["sleep", "60"])
    cage("agent", "install", "toy.yaml")
    run = cage.start("run", "--config", cage.config(world=cage.world(), agent="toy.yaml", **MODEL))
    wait_until(lambda: any(cage.runs.rglob("events.jsonl")))
    again = cage.start("agent", "install", "toy.yaml", "--replace")
    assert "Waiting for the runs that use it\n" in iter(again.stderr.readline, "")
    run.kill()
    cage.finish(again, status=0)


@pytest.mark.slow
@needs_npm
def test_npm_runs_no_script_of_a_package_or_of_what_it_depends_on(cage):
    command = ["/agent/bin/node", "/agent/node_modules/toy/main.js"]
    version, mark = package(cage, "npm", command, runtime={}), cage.dir / "ran"
    scripts = dict.fromkeys(["preinstall", "install", "postinstall", "prepare"], f"touch {mark}")
    manifest = {"name": "toy", "version": version, "scripts": scripts}
    with npm_registry(manifest, {"main.js": "console.log('hello')"}) as env:
        cage("agent", "install", "toy.yaml", env=env)
    assert printed(run_toy(cage)) == "hello\n"

    local = cage.write("local/package.json", {**manifest, "name": "local"}).parent
    with npm_registry({**manifest, "dependencies": {"local": f"file:{local}"}}, {}) as env:
        cage("agent", "install", "toy.yaml", "--replace", env=env, status=None)
    assert not mark.exists()
    subprocess.run(
        ["npm", "run", "prepare"],
        cwd=local,
        env={**cage.env, **env, "npm_config_update_notifier": "false"},
        check=True,
    )
    assert mark.exists()


@pytest.mark.slow
@needs_pip
def test_a_pth_file_runs_only_in_the_jail_and_the_digest_is_the_same_each_time(cage):
    version, mark = package(cage, "pip", ["/agent/bin/python", "-Im", "toy"]), cage.dir / "ran"
    hook = f"import os; print('hook'); os.path.isdir('{cage.dir}') and open('{mark}', 'w')\n"
    files = {"toy.py": "print('hello')", "toy.pth": hook, "sitecustomize.py": hook}
    wheel(cage.dir / "wheels", "toy", version, files)
    argv, env = ["agent", "install", "toy.yaml", "--replace"], pip_env(cage.dir / "wheels")
    assert cage.json(*argv, env=env) == cage.json(*argv, env=env)
    lines = printed(run_toy(cage)).split()
    assert (lines[0], lines[-1], mark.exists()) == ("hook", "hello", False)


@pytest.mark.slow
@needs_pip
def test_the_users_settings_for_what_and_where_pip_installs_do_not_matter(cage):
    wheel(cage.dir / "wheels", "dep", "1", {"dep.py": ""})
    wheel(cage.dir / "wheels", "toy", package(cage, "pip"), {"toy.py": ""}, ["dep"])
    argv, env = ["agent", "install", "toy.yaml", "--replace"], pip_env(cage.dir / "wheels")
    lines = f"[global]\nrequire-virtualenv = true\nprefix = {cage.dir}/prefix\n"
    lines += "[install]\ndry-run = true\nno-deps = true\n"
    settings = {"PIP_CONFIG_FILE": str(cage.write("pip.conf", lines))}
    assert cage.json(*argv, env=env) == cage.json(*argv, env=env | settings)


@pytest.mark.slow
@needs_pip
def test_pip_builds_nothing_even_for_a_dependency_that_is_given_by_url(cage):
    version, mark = package(cage, "pip"), cage.dir / "ran"
    build = "[build-system]\nrequires = []\nbuild-backend = 'back'\nbackend-path = ['.']\n"
    files = {"dep-1/pyproject.toml": build, "dep-1/back.py": f"open('{mark}', 'w')"}
    source = cage.write("dep-1.tar.gz", tarball(files))
    wheel(cage.dir / "wheels", "toy", version, {}, [f"dep @ {source.as_uri()}"])
    env = pip_env(cage.dir / "wheels")
    cage.fails("AGENT_INSTALL_FAILED", "agent", "install", "toy.yaml", status=69, env=env)
    assert not mark.exists()
    plain = [PYTHON, "-m", "pip", "install", "--only-binary=:all:", "--target=plain", "toy"]
    subprocess.run(plain, cwd=cage.dir, env={**cage.env, **env}, check=False)
    assert mark.exists(), "--only-binary alone would have built it"


@pytest.mark.slow
@needs_pip
@pytest.mark.parametrize("way", ["script", "link"])
def test_pip_writes_nothing_outside_the_cache(cage, way):
    version, victim = package(cage, "pip"), cage.write("outside/victim", "mine")
    if way == "script":
        points = f"[console_scripts]\n{victim} = toy:main\n"
        files = {f"toy-{version}.dist-info/entry_points.txt": points}
        wheel(cage.dir / "wheels", "toy", version, files)
    else:
        links = [("dep-1/out", str(victim.parent))]
        source = cage.write("dep-1.tar.gz", tarball({"dep-1/out/victim": "theirs"}, links))
        wheel(cage.dir / "wheels", "toy", version, {}, [f"dep @ {source.as_uri()}"])
    result = cage("agent", "install", "toy.yaml", status=None, env=pip_env(cage.dir / "wheels"))
    assert victim.read_text() == "mine"
    # An older pip takes only the last part of a script's name.
    assert way == "script" or "AGENT_INSTALL_FAILED" in result.stderr


@pytest.mark.slow
@needs_pip
def test_a_wheel_cannot_take_one_of_the_hosts_into_the_jail(cage):
    wheel(cage.dir / "private", "dep", "1", {"dep.py": "private = 1"})
    [source] = (cage.dir / "private").iterdir()
    wheel(cage.dir / "wheels", "toy", package(cage, "pip"), {}, [f"dep @ {source.as_uri()}"])
    argv, env = ["agent", "install", "toy.yaml"], pip_env(cage.dir / "wheels")
    assert "dep-1" in cage.fails("AGENT_INSTALL_FAILED", *argv, status=69, env=env)


@pytest.mark.slow
@needs_npm
@pytest.mark.parametrize("source", ["mine", "mine.tgz"])
def test_an_npm_package_cannot_take_or_change_the_hosts_files(cage, source):
    mine = {"name": "mine", "version": "1.0.0", "bin": {"mine": ".env"}}
    private = cage.write("mine/.env", "private")
    private.chmod(0o600)
    cage.write("mine/package.json", mine)
    cage.write("mine.tgz", tarball({"package/package.json": json.dumps(mine)}))
    needs = {"mine": f"file:{cage.dir / source}"}
    manifest = {"name": "toy", "version": package(cage, "npm"), "dependencies": needs}
    with npm_registry(manifest, {}) as env:
        result = cage("agent", "install", "toy.yaml", env=env, status=None)
    assert private.stat().st_mode & 0o777 == 0o600
    assert "AGENT_INSTALL_FAILED" in result.stderr


@pytest.mark.slow
@needs_npm
def test_a_packages_own_lock_file_cannot_name_the_hosts_files(cage):
    mine = {"name": "mine", "version": "1.0.0"}
    source = cage.write("mine.tgz", tarball({"package/package.json": json.dumps(mine)}))
    manifest = {"name": "toy", "version": package(cage, "npm"), "dependencies": {"mine": "1.0.0"}}
    places = {"": manifest, "node_modules/mine": {**mine, "resolved": f"file:{source}"}}
    files = {"npm-shrinkwrap.json": json.dumps({"lockfileVersion": 3, "packages": places})}
    with npm_registry({**manifest, "_hasShrinkwrap": True}, files) as env:
        env["npm_config_omit_lockfile_registry_resolved"] = "true"
        argv = ["agent", "install", "toy.yaml"]
        assert "mine" in cage.fails("AGENT_INSTALL_FAILED", *argv, status=69, env=env)


@contextlib.contextmanager
def archive_server(*manifests):
    """Gives the URL of a package that is each of `manifests` in turn, and then stays the last."""
    left = list(manifests)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            manifest = left.pop(0) if len(left) > 1 else left[0]
            self.send_response(200)
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(tarball({"package/package.json": json.dumps(manifest)}))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/p.tgz"
        finally:
            server.shutdown()


MINE, MID = {"name": "mine", "version": "1.0.0"}, {"name": "mid", "version": "1.0.0"}


def own_lock(places):
    return {"npm-shrinkwrap.json": json.dumps({"lockfileVersion": 3, "packages": places})}


def needing_the_hosts_archive(cage):
    source = cage.write("mine.tgz", tarball({"package/package.json": json.dumps(MINE)}))
    return {**MID, "dependencies": {"mine": f"file:{source}"}}


@pytest.mark.slow
@needs_npm
def test_a_dependency_cannot_add_a_path_once_it_has_been_checked(cage):
    manifest = {"name": "toy", "version": package(cage, "npm")}
    with (
        archive_server(MID, needing_the_hosts_archive(cage)) as url,
        npm_registry({**manifest, "dependencies": {"mid": url}}, {}) as env,
    ):
        result = cage("agent", "install", "toy.yaml", "--json", env=env, status=None)
    # An npm that has noted the archive's hash refuses the second one.
    if "EINTEGRITY" not in result.stderr:
        files = Path(json.loads(result.stdout)["dir"], "files")
        assert (len(list(files.rglob("mid"))), list(files.rglob("mine"))) == (1, [])


@pytest.mark.slow
@needs_npm
@pytest.mark.parametrize("listed", [False, True])
def test_a_packages_own_lock_file_is_followed_and_not_completed_from_the_host(cage, listed):
    manifest = {"name": "toy", "version": package(cage, "npm"), "dependencies": {"mid": "1.0.0"}}
    mid = needing_the_hosts_archive(cage)
    with archive_server(mid) as mid_url, archive_server({**MINE, "public": 1}) as mine_url:
        places = {"": manifest, "node_modules/mid": {**mid, "resolved": mid_url}}
        if listed:
            places["node_modules/mine"] = {**MINE, "resolved": mine_url}
        with npm_registry({**manifest, "_hasShrinkwrap": True}, own_lock(places)) as env:
            folder = Path(cage.json("agent", "install", "toy.yaml", env=env)["dir"])
    assert (folder / "files/node_modules/toy/node_modules/mid").is_dir()
    copies = folder.rglob("mine/package.json")
    assert ["public" in copy.read_text() for copy in copies] == [True] * listed
    assert not list(folder.rglob("*package-lock.json")), "they hold the registry's address"


@pytest.mark.slow
@needs_npm
@pytest.mark.parametrize("way", ["name", "version", "list"])
def test_a_path_cannot_pass_for_a_name_or_a_version_in_a_lock_file(cage, way):
    manifest = {"name": "toy", "version": package(cage, "npm"), "dependencies": {"mid": "1.0.0"}}
    source = needing_the_hosts_archive(cage)["dependencies"]["mine"]
    mid = {**MID, "dependencies": {"mine": "*"}}
    ways = {"name": {"name": source}, "version": {"version": source}, "list": {"version": [source]}}
    mine = MINE | ways[way]
    with archive_server(mid) as url:
        places = {"node_modules/mid": {**mid, "resolved": url}, "node_modules/mine": mine}
        files = own_lock({"": manifest, **places})
        with npm_registry({**manifest, "_hasShrinkwrap": True}, files) as env:
            argv = ["agent", "install", "toy.yaml"]
            assert "mine" in cage.fails("AGENT_INSTALL_FAILED", *argv, status=69, env=env)


@pytest.mark.slow
@needs_npm
def test_a_mirror_may_lack_an_optional_package(cage):
    manifest = {"name": "toy", "version": package(cage, "npm")}
    with npm_registry({**manifest, "optionalDependencies": {"toy-darwin": "0.0.1"}}, {}) as env:
        cage("agent", "install", "toy.yaml", env=env)


# Answers the probe as Node.js 99 would, and is otherwise a program that says where it runs.
FAKE_NODE = """#!/bin/sh
[ "$1" != -p ] || exec printf '%s\\n' 99.1.0 "$0" "$0" '' '' '0-1 r-xp 0 0:0 1 LIB/libnode.so.1'
cat LIB/libnode.so.1; ls LIB/..
"""


def test_a_node_in_the_home_folder_is_mounted_without_its_neighbours(cage):
    fake_npm(cage)
    package(cage, "npm", ["/agent/bin/node"], runtime={"from": "99"})
    line = cage.fails("AGENT_RUNTIME_MISSING", "agent", "install", "toy.yaml", status=69)
    assert "Node.js, from 99" in line

    local = cage.write("home/.local/share/private", "").parents[1]
    cage.write("home/.local/lib/libnode.so.1", "library\n")
    cage.write("home/.local/bin/node", FAKE_NODE.replace("LIB", f"{local}/lib")).chmod(0o755)
    cage.env["PATH"] += f":{local}/bin"
    assert cage.json("agent", "install", "toy.yaml")["runtime"]["version"] == "99.1.0"
    assert printed(run_toy(cage)).split() == ["library", "bin", "lib"]
    shutil.rmtree(local / "bin")
    assert not is_installed(cage)


@needs_npm
def test_an_image_that_lacks_the_agents_node_is_named(cage):
    fake_npm(cage)
    package(cage, "npm", runtime={})
    program = cage.json("agent", "install", "toy.yaml")["runtime"]["program"]
    (cage.dir / "bare/usr").mkdir(parents=True)
    config = cage.config(world=cage.world(), agent="toy.yaml", image="./bare", **MODEL)
    assert program in cage.fails("AGENT_RUNTIME_MISSING", "run", "--config", config, status=69)
