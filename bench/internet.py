"""Benchmarks of the fake internet: a request beside nginx, and the cost of turning it on."""

import contextlib
import shlex
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import dev_cache
from harness import BINARY, Command, compare, make_script, make_world, seconds
from runs import repeated

PAGE = "<p>A line of a page of documentation.</p>\n" * 100
CERTIFICATE = shlex.split(
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=docs.example "
    "-addext subjectAltName=DNS:docs.example -keyout key.pem -out cert.pem"
)
NGINX = """user {user} {group}; daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log access.log; keepalive_requests 10000;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.3; root {root};
    ssl_certificate cert.pem; ssl_certificate_key key.pem;
  }}
}}
"""


@contextlib.contextmanager
def nginx(folder: Path, root: Path) -> Iterator[int]:
    """Serves `root` over HTTPS on loopback, and gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    seconds(CERTIFICATE, folder)
    (folder / "var/tmp/nginx").mkdir(parents=True)
    (folder / "nginx.conf").write_text(
        NGINX.format(port=port, root=root, user=root.owner(), group=root.group())
    )
    program = dev_cache.conda("nginx=1.31.1") / "sbin/nginx"
    server = subprocess.Popen([program, "-e", "stderr", "-p", folder, "-c", "nginx.conf"])
    try:
        for _ in range(1000):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.01)
        yield port
    finally:
        server.terminate()
        server.wait()


def measure(folder: Path) -> None:
    hosts = {"docs.example": {"files": "site"}}
    world = make_world(folder, secrets={"key": {}}, internet={"hosts": hosts})
    (world / "files/.env").write_text("KEY={{secret.key}}\n")
    (world / "site").mkdir()
    (world / "site/index.html").write_text(PAGE)
    (folder / "off.yaml").write_text("internet: false\n")

    idle: Command = [BINARY, "run", world, "--script", make_script(folder, "idle.jsonl", ["true"])]
    rows = {"a run of one act": [*idle, "--config", "off.yaml"], "with the internet on": idle}
    compare(rows, folder, 201)

    curl = ["curl", "-fsS", "--noproxy", "*"]
    with nginx(folder, world / "site") as port:
        peer = [*curl, "--cacert", "cert.pem", "--resolve", f"docs.example:{port}:127.0.0.1"]
        for name, path, times in (("100 curls", "/", 100), ("one curl of 2,000", "/?[1-2000]", 1)):
            ours = repeated([*curl, f"https://docs.example{path}"], times)
            script = make_script(folder, f"{times}.jsonl", [f"{ours[-1]} >/dev/null"])
            rows = {
                f"{name}, to nginx": repeated([*peer, f"https://docs.example:{port}{path}"], times),
                f"a sealed run of {name}": [BINARY, "run", world, "--script", script],
            }
            compare(rows, folder, 9)
