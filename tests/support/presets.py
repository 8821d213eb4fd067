"""Made-up agents: packages that the real npm and pip fetch from a registry of the test's own."""

import base64
import contextlib
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# No test calls this model: its agents only tell what they were given.
MODEL = {"model": "vllm/tiny", "baseUrl": "http://127.0.0.1:1/v1", "contract": False}


def tarball(files, links=()):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text.encode()), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def wheel(folder, name, version, files, requires=()):
    info = f"{name}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {one}" for one in requires]
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
        archive.writestr(f"{info}/METADATA", "\n".join(lines) + "\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")


def pip_env(folder):
    return {"PIP_CONFIG_FILE": "/dev/null", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}


@contextlib.contextmanager
def npm_registry(manifest, files):
    """Serves one version of one package on loopback. Gives the environment that leads npm there."""
    members = {"package.json": json.dumps(manifest), **files}
    packed = tarball({f"package/{name}": text for name, text in members.items()})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            version = {**manifest, "dist": {"tarball": f"{url}/p.tgz", "integrity": integrity}}
            index = {"name": manifest["name"], "versions": {manifest["version"]: version}}
            body = packed if self.path == "/p.tgz" else json.dumps(index).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {"npm_config_registry": url, "npm_config_fetch_retries": "0"}
        finally:
            server.shutdown()


# For tests that are not about the installation. It first waits for a line in FAKE_NPM_GATE.
FAKE_NPM = """#!/bin/sh
case "$*" in *--package-lock-only*) exec echo {} >package-lock.json ;; esac
[ -z "$FAKE_NPM_GATE" ] || read -r _ <"$FAKE_NPM_GATE"
mkdir -p node_modules/toy node_modules/toy-linux-any/bin
version=$(sed 's/.*"toy":"\\([^"]*\\)".*/\\1/' package.json)
echo "{\\"version\\": \\"$version\\"}" >node_modules/toy/package.json
printf '#!/bin/sh\\necho toy %s "$@"\\n' "$version" >node_modules/toy-linux-any/bin/toy
chmod +x node_modules/toy-linux-any/bin/toy
mkdir -p node_modules/toy-linux-any-musl/bin && touch node_modules/toy-linux-any-musl/bin/toy
exit "${FAKE_NPM_STATUS:-0}"
"""


def fake_npm(cage):
    cage.write("tools/npm", FAKE_NPM).chmod(0o755)
    cage.env["PATH"] = f"{cage.dir}/tools:{cage.env['PATH']}"


def toy_preset(cage, file="toy.yaml", **keys):
    """Returns its version, which no other test has, since tests share a cache."""
    version = "1." + str(int(hashlib.sha256(bytes(cage.dir)).hexdigest()[:8], 16))
    package = {"registry": "npm", "name": "toy", "version": version}
    command = ["/agent/node_modules/toy-linux-*/bin/toy", "{{model}}"]
    cage.write(file, {"name": "toy", "package": package, "command": command, **keys})
    return version
