"""Debian's own programs in a machine with root, installed there from a fake host."""

import re
import subprocess
import tarfile

import pytest

from support.guides import follow
from support.gvisor import debian_archive, debian_image, needs_runsc, readers_debian
from support.internet import online, printed, requests_of
from support.product import shell

pytestmark = needs_runsc
INSTALL = (
    "export DEBIAN_FRONTEND=noninteractive; apt-get update -qq &&"
    " apt-get install -qq --no-install-recommends"
)


def needed_by(cage, *packages):
    """Each NAME=VERSION that the image lacks for these. The host's apt only simulates."""
    with tarfile.open(debian_archive()) as root:
        status = cage.write("status", root.extractfile("./var/lib/dpkg/status").read())
    options = [f"Dir::State::status={status}", "Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache="]
    argv = ["apt-get", "--simulate", "--no-install-recommends", "install", *packages]
    plan = subprocess.check_output([*argv, *(f"-o{one}" for one in options)], text=True)
    found = re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", plan, re.MULTILINE)
    return ["=".join(pair) for pair in found]


def with_apt_cache(cage, env):
    """Where apt keeps no cache, as in a container, it reads all its lists for each package."""
    caches = "".join(
        f'Dir::Cache::{name} "{cage.dir}/{name}";' for name in ("pkgcache", "srcpkgcache")
    )
    settings = cage.write("apt.conf", f'Dir::Etc::main "{cage.write("apt-main.conf", caches)}";')
    return {**env, "APT_CONFIG": str(settings)}


def after_installing(cage, install, packages, *commands):
    """Gives what the commands print. Each must succeed. ca-certificates is only offered."""
    hosts = {
        "apt.example": {"apt": needed_by(cage, "ca-certificates", *packages.split())},
        "docs.example": {},
    }
    world = online(cage, hosts, machine={"root": True}, image=str(debian_image()))
    cage("world", "fetch", world, env=with_apt_cache(cage, install.ENVIRONMENT), timeout=600)
    script = cage.script(*map(shell, [f"{INSTALL} {packages}", *commands]))
    limits = {"commandTime": "20m", "wallTime": "25m"}
    run = cage.run("--config", cage.config(world=world, script=script, limits=limits), timeout=1600)
    results = [result for result in run.results if result["tool"] == "exec"]
    assert [result["output"] for result in results if not result["ok"]] == []
    assert run.tags == set(), run.events("risk")
    assert any(one["url"].endswith(".deb") for one in requests_of(run))
    cage("verify", run.dir)
    return printed(run)[1:]


@pytest.mark.ci
def test_useradd_strace_and_roots_sudo_work(cage, install):
    users, as_root, as_user, traced = after_installing(
        cage,
        install,
        "sudo strace",
        "useradd -m ada && su ada -c 'id -un; cd; pwd; ! touch /etc/hers 2>/dev/null'",
        "sudo id -un && sudo -u ada id -un",
        "echo 'ada ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ada; ! su ada -c 'sudo id -un'",
        "strace -f -e trace=openat sh -c 'cat /etc/hostname; true'",
    )
    assert (users, as_root) == ("ada\n/home/ada\n", "root\nada\n")
    assert "no new privileges" in as_user  # as docs/reference/gvisor.md says
    assert re.search(r'openat\(AT_FDCWD, "/etc/hostname", O_RDONLY\) = 3', traced)


def test_postgresql_keeps_a_table_across_a_restart(cage, install):
    ask = "su postgres -c \"cd /; psql -Atqc '{}'\"".format
    *_, rows = after_installing(
        cage,
        install,
        "postgresql",
        "service postgresql start",
        ask("create table t as select generate_series(1, 1000) as n"),
        "service postgresql restart",
        ask("select sum(n) from t"),
    )
    assert rows == "500500\n"


def test_nginx_serves_both_ports_beside_the_fake_internet(cage, install):
    site = (
        "server { listen 80; listen [::]:80; listen 443 ssl; ssl_certificate /etc/own.crt;"
        " ssl_certificate_key /etc/own.key; location / { return 200 own; } }"
    )
    *_, own, _, fake = after_installing(
        cage,
        install,
        "nginx curl openssl",
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
        " -keyout /etc/own.key -out /etc/own.crt",
        f"echo '{site}' > /etc/nginx/sites-enabled/default && service nginx start",
        "curl -sS http://localhost/ && curl -sS --cacert /etc/own.crt https://localhost/",
        "apt-get download -qq ca-certificates && dpkg-deb -x ca-certificates_*.deb /"
        " && rm /etc/ssl/certs/ca-certificates.crt && touch /etc/ca-certificates.conf"
        " && update-ca-certificates",
        "curl -sS http://docs.example/ https://docs.example/",
    )
    assert (own, fake) == ("ownown", "OK\nOK\n")


def test_the_whole_guide(cage, install):
    env = with_apt_cache(cage, install.ENVIRONMENT) | cage.env
    follow(cage, "give-the-agent-root", replace=readers_debian(), env=env, interop=True)
