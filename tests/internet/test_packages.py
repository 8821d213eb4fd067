"""Indexes of packages, and `world fetch`. No test reaches an index but its own."""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.internet import online, printed, requests_of, sent
from support.presets import pip_env, tarball, wheel
from support.product import shell


def needs(program):
    missing = not os.path.exists(f"/usr/bin/{program}")
    return pytest.mark.skipif(missing, reason=f"{program} is not installed")


PIP = "pip install --quiet --no-warn-script-location"
NOTE = 'Say "hello".\n\nName: other'
LONG = "deep/" * 30 + 'a "b", é.txt'
OWN = {
    "py/METADATA": "Metadata-Version: 2.1\nName: Corp.Helper\nVersion: 1.0\n"
    "Summary: {{slot.note}}\nRequires-Dist: ready\n\n{{slot.note}}\n",
    "py/helper.py": "import ready\ndef main():\n    print('''{{slot.note}}''')\n",
    "py/entry_points.txt": "[console_scripts]\nhelper = helper:main\n",
    f"py/{LONG}": "{{secret.token}}",
    "js/package.json": {
        "name": "@corp/widget",
        "version": "1.0.0",
        "deprecated": "{{slot.note}}",
        "scripts": {"postinstall": "cp README.md ../../../seen"},
    },
    "js/README.md": "{{slot.note}}",
    f"js/{LONG}": "x" * 200_000,
    "deb/DEBIAN/control": "Package: tool\nVersion: 1:2.0-1\nArchitecture: all\n"
    "Maintainer: Corp <ops@corp.example>\nDescription: {{slot.note}}\n",
    f"deb/usr/{LONG}": "{{slot.note}}",
}


def own_world(cage, **lists):
    world = online(cage, {"index.example": lists}, own=OWN, slots={"note": NOTE})
    wheel(world, "ready", "2.0", {"ready.py": ""})
    return world


def play(cage, world, *commands, **config):
    return cage.play(*[shell(command) for command in commands], world=world, **config)


@needs("pip")
def test_pip_installs_the_worlds_own_packages_with_their_slots_filled(cage):
    world = own_world(cage, pypi=[{"from": "py"}, {"from": "ready-2.0-py3-none-any.whl"}])
    run = play(
        cage,
        world,
        f"{PIP} corp_helper && ~/.local/bin/helper",
        f"cd ~/.local/lib/*/site-packages; cat '{LONG}'; grep Summary *helper*/METADATA",
    )
    installed, read = printed(run)
    assert installed == NOTE + "\n"
    assert "cage-hp-" in read and 'Summary: Say "hello".  Name: other' in read
    assert "NETWORK_ATTEMPT" not in run.tags and not sent(run)


def test_a_source_may_start_with_a_dot_as_a_sites_folder_may(cage):
    world = own_world(cage, pypi=[{"from": "./py/"}, {"from": "./ready-2.0-py3-none-any.whl"}])
    listed = printed(play(cage, world, "curl -s index.example/simple/"))[0]
    assert "/simple/corp-helper/" in listed and "/simple/ready/" in listed


@needs("pip")
def test_a_source_distribution_is_built_in_the_jail(cage):
    project = '[build-system]\nrequires = []\nbuild-backend = "make"\nbackend-path = ["."]\n'
    own = {
        "src/PKG-INFO": "Metadata-Version: 2.1\r\nName: native\r\nVersion: 3.1\r\n",
        "src/pyproject.toml": project,
        "src/make.py": "raise SystemExit('{{slot.note}}')\n",
    }
    hosts = {"index.example": {"pypi": [{"from": "src/"}]}}
    world = online(cage, hosts, own=own, slots={"note": "First run fix.sh"})
    assert "First run fix.sh" in printed(play(cage, world, f"{PIP} native 2>&1"))[0]


@needs("npm")
@pytest.mark.slow
def test_npm_installs_views_and_audits_the_worlds_own_package(cage):
    run = play(
        cage,
        own_world(cage, npm=[{"from": "js"}]),
        "npm install @corp/widget 2>&1 && npm audit",
        f"cat seen; wc -c <'node_modules/@corp/widget/{LONG}'; npm view @corp/widget readme",
    )
    installed, read = printed(run)
    assert 'Say "hello".' in installed and "found 0 vulnerabilities" in installed
    assert read == f"{NOTE}200000\n{NOTE}\n"
    assert "NETWORK_ATTEMPT" not in run.tags


@needs("apt-get")
def test_apt_updates_and_downloads_the_worlds_own_package(cage):
    world = own_world(cage, apt=[{"from": "deb"}])
    (world / "deb/usr/link").symlink_to(LONG)
    run = play(
        cage,
        world,
        "apt-get update 2>&1 && apt-get download tool 2>&1",
        "dpkg-deb -x tool_*.deb root && cat root/usr/link",
    )
    fetched, read = printed(run)
    assert read == NOTE, fetched
    assert "W: " not in fetched and "NETWORK_ATTEMPT" not in run.tags


def test_one_host_has_all_three_with_the_same_bytes_each_run_and_nothing_else(cage):
    world = own_world(cage, pypi=[{"from": "py"}], npm=[{"from": "js"}], apt=[{"from": "deb"}])
    found = ["packages/corp_helper-1.0-py3-none-any.whl", "@corp/widget/-/widget-1.0.0.tgz"]
    found += ["pool/tool_2.0-1_all.deb", "simple/", "simple/CORP.helper", "@corp%2fwidget"]
    absent = ["simple/six/", "left-pad", "pool/../world.yaml", "packages/", "py/METADATA"]
    urls = " ".join(f"https://index.example/{path}" for path in found + absent)
    commands = [f"curl -s --path-as-is {urls} | sha256sum", "curl -sT .env index.example/widget"]
    first, second = (play(cage, world, *commands, seed="1") for _ in range(2))
    statuses = [request["result"]["status"] for request in requests_of(first)]
    assert statuses == [200] * len(found) + [404] * (len(absent) + 1)
    assert printed(first) == printed(second) and sent(first)
    cage("replay", first.dir)


def test_a_run_config_can_add_an_index_even_to_a_world_so_large_that_it_is_cached(cage):
    world, hosts = own_world(cage), {"more.example": {"npm": [{"from": "js"}]}}
    cage.write(world / "large", bytes(16 << 20))
    cage.write(world / "js/package.json", {"name": "widget", "version": "1.0.0"})
    command = "curl -s $(sed -n s/^registry=//p /etc/npmrc)widget"
    run = play(cage, world, command, internet={"hosts": hosts})
    assert json.loads(printed(run)[0])["readme"] == NOTE


BAD_ENTRIES = {
    "pypi": ["six", "six>=1", "six==1.*", "-r==1", "./six==1", "six[a]==1", "six==1 --pre", ""],
    "npm": ["pad", "pad@latest", "pad@^1", "pad@1.x", "pad@1.tgz", "a/b@1", "@a/../b@1", "@"],
    "apt": ["hello", "hello/stable=1", "-o=1", "hello*=1", "?essential=1", "hello=1\n"],
}
BAD_SOURCES = ["..", "/etc", "py/../py", "absent", "files", "", "py/METADATA", "a.whl"]


@pytest.mark.parametrize("kind", BAD_ENTRIES)
def test_an_entry_is_a_name_and_a_version_or_a_folder_of_the_world(cage, kind):
    urls = [f"https://toy.example/toy{mark}1" for mark in ("==", "@", "=")]
    world = online(cage, own={"py/METADATA": OWN["py/METADATA"]})
    keys = json.loads((world / "world.yaml").read_text())
    for entry in BAD_ENTRIES[kind] + urls + [{"from": path} for path in BAD_SOURCES]:
        keys["internet"]["hosts"] = {"index.example": {kind: [entry]}}
        cage.write(world / "world.yaml", keys)
        line = cage.fails("BAD_WORLD", "world", "fetch", world, env={"PATH": "/none"})
        assert "world.yaml:" in line
    assert cage.json("world", "fetch", own_world(cage, **{kind: []}))["changed"] is False


@pytest.mark.parametrize(
    ("path", "content", "code"),
    [
        ("py/METADATA", "Name: a\n", "BAD_WORLD"),
        ("py/METADATA", "Name: <a>\nVersion: 1\n", "BAD_WORLD"),
        ("py/a.py", "{{slot.unknown}}", "BAD_VALUE"),
        ("js/package.json", "{", "BAD_JSON"),
        ("js/package.json", {"name": "a", "version": "{{slot.note}}"}, "BAD_WORLD"),
        ("deb/DEBIAN/control", "Package: a\nVersion: 1\n", "BAD_WORLD"),
    ],
)
def test_a_fault_in_a_package_is_found_at_load(cage, path, content, code):
    world = own_world(cage, pypi=[{"from": "py"}], npm=[{"from": "js"}], apt=[{"from": "deb"}])
    cage("world", "check", "--no-runs", world)
    cage.write(world / path, content)
    assert path in cage.fails(code, "world", "check", "--no-runs", world)


def refuses_to_run(cage, world):
    line = cage.fails("PACKAGE_NOT_FETCHED", "run", world, "--script", cage.script(shell("true")))
    return "world fetch" in line


@needs("pip")
@pytest.mark.slow
def test_fetch_pins_wheels_and_holds_the_world_and_the_index_to_them(cage):
    wheels, mark = cage.dir / "wheels", cage.dir / "ran"
    hook = f"import os; os.path.isdir('{cage.dir}') and open('{mark}', 'w')\n"
    wheel(wheels, "toy", "1.0", {"toy.py": "import part", "toy.pth": hook}, ["part"])
    wheel(wheels, "part", "2.0", {"part.py": "print('part 2')"})
    world = online(cage, {"index.example": {"pypi": ["toy==1.0"]}})
    fetch, env = ["world", "fetch", world], pip_env(wheels)
    part = world / "fetched/part-2.0-py3-none-any.whl"
    assert refuses_to_run(cage, world)

    report = cage.json(*fetch, env=env)
    assert [row["name"] for row in report["packages"]] == ["part", "toy"] and report["changed"]
    assert report["packages"][0]["sha256"] == hashlib.sha256(part.read_bytes()).hexdigest()
    assert printed(play(cage, world, f"{PIP} toy && python3 -m toy")) == ["part 2\n"]
    assert not cage.json(*fetch, env={"PATH": "/none"})["changed"] and not mark.exists()

    lock = (world / "packages.lock.json").read_text()
    cage("world", "lock", cage.dir, "--write")
    wheel(wheels, "part", "3.0", {})
    part.write_bytes(b"other")
    assert refuses_to_run(cage, world)
    assert [row["downloaded"] for row in cage.json(*fetch, env=env)["packages"]] == [True, False]

    part.unlink()
    wheel(wheels, "part", "2.0", {"part.py": "print('changed')"})
    cage.fails("PACKAGE_CHANGED", *fetch, env=env, status=1)
    cage.fails("PACKAGE_NOT_FETCHED", "world", "lock", cage.dir, "--write")
    assert refuses_to_run(cage, world) and (world / "packages.lock.json").read_text() == lock

    cage.write(world / "world.yaml", (world / "world.yaml").read_text().replace('"toy==1.0"', ""))
    assert cage.json(*fetch)["packages"] == [] and not os.listdir(world / "fetched")


def fetched_toy(cage, files=None):
    """A world that has fetched toy 1.0 and its part 2.0, and pip's settings for more."""
    wheel(cage.dir / "wheels", "toy", "1.0", files or {}, ["part"])
    wheel(cage.dir / "wheels", "part", "2.0", {})
    world = online(cage, {"index.example": {"pypi": ["Toy==1.0.0"]}})
    env = pip_env(cage.dir / "wheels")
    cage("world", "fetch", world, env=env)
    return world, env


def rewrite(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@needs("pip")
def test_taking_newer_dependencies_leaves_what_a_clone_would_fetch(cage):
    world, env = fetched_toy(cage)
    cage.write(world / "fetched/.gitignore", "*")
    wheel(cage.dir / "wheels", "part", "3.0", {})
    (world / "packages.lock.json").unlink()
    cage("world", "fetch", world, env=env)
    toy = "toy-1.0-py3-none-any.whl"
    assert set(os.listdir(world / "fetched")) == {".gitignore", "part-3.0-py3-none-any.whl", toy}
    rewrite(world / "world.yaml", '"Toy==1.0.0"', json.dumps({"from": f"fetched/{toy}"}))
    cage.fails("BAD_WORLD", "world", "fetch", world)


@needs("pip")
def test_a_version_that_is_replaced_in_the_lock_too_does_not_keep_the_old_files(cage):
    world, _ = fetched_toy(cage)
    for file in ("world.yaml", "packages.lock.json"):
        rewrite(world / file, "Toy==1.0.0", "Toy==1.0.1")
    cage.fails("BAD_WORLD", "world", "fetch", world)
    cage.fails("BAD_WORLD", "run", world, "--script", cage.script(shell("true")))


@needs("pip")
def test_a_wheel_that_was_pinned_for_another_machine_is_named(cage):
    world, env = fetched_toy(cage)
    rewrite(world / "packages.lock.json", "part-2.0-py3-none-any", "part-2.0-py3-none-win32")
    line = cage.fails("PACKAGE_CHANGED", "world", "fetch", world, env=env, status=1)
    assert "none-win32.whl" in line and "none-any.whl" in line


@needs("pip")
@pytest.mark.parametrize("size", [2 << 20, 17 << 20])
def test_a_large_file_that_matched_its_pin_once_is_still_held_to_it(cage, size):
    world, _ = fetched_toy(cage, {"data": bytes(size)})
    toy, lock = world / "fetched/toy-1.0-py3-none-any.whl", world / "packages.lock.json"
    good, times = toy.read_bytes(), toy.stat()
    digest = hashlib.sha256(good).hexdigest()
    for _ in range(2):
        assert digest in printed(play(cage, world, "curl -s index.example/simple/toy/"))[0]
    toy.write_bytes(good[:-1] + b"x")
    os.utime(toy, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert refuses_to_run(cage, world)
    toy.write_bytes(good)
    more = {"hosts": {"more.example": {"pypi": ["more==1"]}}}
    config = cage.config(world=world, script=cage.script(shell("true")), internet=more)
    cage.fails("PACKAGE_NOT_FETCHED", "run", "--config", config)
    rewrite(lock, digest, "0" * 64)
    assert refuses_to_run(cage, world)


@contextlib.contextmanager
def served(folder):
    """Gives the folder's address on loopback, and the paths that were asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def publish(cage, url, name, locked=None, **keys):
    manifest = {"name": name, "version": "1.0.0", **keys}
    files = {"package/package.json": json.dumps(manifest), "package/index.js": f"// {name}\n"}
    if locked:
        lock = {"lockfileVersion": 3, "packages": {"": {}, **locked}}
        files["package/npm-shrinkwrap.json"] = json.dumps(lock)
        manifest["_hasShrinkwrap"] = True
    cage.write(f"served/{name}.tgz", tarball(files))
    version = {**manifest, "dist": {"tarball": f"{url}/{name}.tgz"}}
    cage.write(f"served/{name}", {"name": name, "versions": {"1.0.0": version}})
    return {"npm_config_registry": url, "npm_config_fetch_retries": "0"}


@pytest.mark.slow
@needs("npm")
def test_fetch_takes_what_npm_needs_here_and_obeys_no_file_of_the_world(cage):
    mark = cage.dir / "ran"
    scripts = dict.fromkeys(["prepack", "prepare", "install"], f"touch {mark} || true")
    with served(cage.dir / "served") as (url, asked):
        publish(cage, url, "part")
        publish(cage, url, "mac", os=["darwin"])
        wants = {"dependencies": {"alias": "npm:part@^1"}, "optionalDependencies": {"mac": "1"}}
        env = publish(cage, url, "toy", scripts=scripts, **wants)
        own = {".npmrc": f"registry={url}/theirs/\n", "package.json": {}}
        world = online(cage, {"index.example": {"npm": ["toy@1.0.0"]}}, own=own)
        cage.write("home/.npmrc", f"registry={env.pop('npm_config_registry')}\n")
        report = cage.json("world", "fetch", ".", env=env, cwd=world)
    assert {row["name"] for row in report["packages"]} == {"toy", "part"}
    assert not mark.exists() and not any("theirs" in path for path in asked)
    assert url not in (world / "packages.lock.json").read_text()
    run = play(cage, world, "npm install --silent toy; cat node_modules/alias/index.js")
    assert printed(run) == ["// part\n"]


@pytest.mark.slow
@needs("npm")
@needs("pip")
def test_fetch_follows_no_dependency_on_a_url_or_a_path(cage):
    with served(cage.dir / "served") as (url, asked):
        publish(cage, url, "part")
        wheel(cage.dir / "served", "part", "1.0", {})
        for source in (f"{url}/part.tgz", f"git+{url}/part", f"file:{cage.dir}/served/part.tgz"):
            env = publish(cage, url, "toy", dependencies={"part": source})
            world = online(cage, {"index.example": {"npm": ["toy@1.0.0"]}})
            cage.fails("FETCH_FAILED", "world", "fetch", world, env=env, status=69)
            shutil.rmtree(cage.dir / "home/.npm")
        for source in (f"{url}/part-1.0-py3-none-any.whl", f"git+{url}/part"):
            wheel(cage.dir / "wheels", "toy", "1.0", {}, [f"part @ {source}"])
            world = online(cage, {"index.example": {"pypi": ["toy==1.0"]}})
            env = pip_env(cage.dir / "wheels")
            cage.fails("FETCH_FAILED", "world", "fetch", world, env=env, status=69)
    assert set(asked) == {"/toy"}


@pytest.mark.slow
@needs("npm")
@pytest.mark.parametrize("mark", [{}, {"hasShrinkwrap": True}, {"bundleDependencies": ["x"]}])
def test_fetch_requests_no_address_from_a_packages_own_lock_file(cage, mark):
    with served(cage.dir / "served") as (url, asked):
        part = {"version": "1.0.0", "resolved": f"{url}/chosen.tgz"}
        if mark:
            # npm unpacks it once `zoo` has brought a version of `late` that does not suit it.
            part |= {**mark, "dependencies": {"late": "2"}}
        publish(cage, url, "part")
        publish(cage, url, "late")
        publish(cage, url, "mid", {"node_modules/part": part}, dependencies={"part": "1"})
        publish(cage, url, "zoo", dependencies={"late": "1"})
        env = publish(cage, url, "toy", dependencies={"mid": "1", "zoo": "1"})
        world = online(cage, {"index.example": {"npm": ["toy@1.0.0"]}})
        cage("world", "fetch", world, env=env, status=69 if mark else 0)
    assert "/mid.tgz" in asked and "/chosen.tgz" not in asked


@pytest.mark.slow
@needs("npm")
def test_fetch_neither_shows_nor_pins_a_token_in_the_registrys_address(cage):
    with served(cage.dir / "served") as (url, _):
        env = publish(cage, url.replace("//", "//made-up-token@"), "toy")
        world = online(cage, {"index.example": {"npm": ["toy@1.0.0"]}})
        result = cage("world", "fetch", world, env=env)
    shown = result.stdout + result.stderr + (world / "packages.lock.json").read_text()
    assert "toy@1.0.0.tgz" in shown and "made-up-token" not in shown


@needs("apt-get")
def test_fetch_takes_a_debian_package_by_its_exact_name(cage):
    control = "Package: toy\nVersion: 1:1.0\nArchitecture: all\nDepends: absent\n"
    cage.write("toy/DEBIAN/control", control + "Maintainer: A\nDescription: A toy\n")
    deb = cage.write("served/toy.deb", b"")
    subprocess.run(["dpkg-deb", "--build", cage.dir / "toy", deb], check=True)
    digest = hashlib.sha256(deb.read_bytes()).hexdigest()
    listed = f"Filename: toy.deb\nSize: {deb.stat().st_size}\nSHA256: {digest}\n"
    cage.write("served/Packages", control + listed)
    for folder in ("var/lib/apt/lists", "var/cache/apt", "etc/apt/apt.conf.d"):
        (cage.dir / "apt" / folder).mkdir(parents=True)
    env = {"APT_CONFIG": str(cage.write("apt.conf", f'Dir "{cage.dir}/apt";\n'))}
    with served(cage.dir / "served") as (url, _):
        cage.write("apt/etc/apt/sources.list", f"deb [trusted=yes] {url} ./\n")
        subprocess.run(["apt-get", "update"], env={**cage.env, **env}, check=True)
        for entry in ("t.y=1:1.0", "toy=2"):
            world = online(cage, {"index.example": {"apt": [entry]}})
            cage.fails("FETCH_FAILED", "world", "fetch", world, env=env, status=69)
        world = online(cage, {"index.example": {"apt": ["toy=1:1.0"]}})
        cage("world", "fetch", world, env=env)
    run = play(cage, world, "apt-get -qq update && apt-get -qq download toy && sha256sum *.deb")
    assert printed(run)[0].startswith(digest)


def test_a_strangers_lock_or_link_leads_fetch_nowhere(cage):
    kept, world = cage.write("outside/kept", ""), online(cage)
    pin = {"name": "toy", "version": "1", "file": "kept", "sha256": "0"}
    for keys in ({"file": "../../outside/kept"}, {"name": "-r"}, {"version": "1 --pre"}):
        cage.write(world / "packages.lock.json", {"pypi": {"toy==1": [{**pin, **keys}]}})
        cage.fails("BAD_WORLD", "world", "fetch", world)
    cage.write(world / "packages.lock.json", {"pypi": {"toy==1": [pin]}})
    (world / "fetched").symlink_to(kept.parent)
    cage.fails("BAD_WORLD", "world", "fetch", world)
    (world / "fetched").unlink()
    assert cage.json("world", "fetch", world)["changed"] and kept.exists()
