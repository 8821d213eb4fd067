"""Debian's Firefox, driven through Marionette, its own protocol, with no driver in between.

By default it calls dozens of hosts. So it runs, with the dashboard, in a network namespace that has
only a loopback, and a socket that was made in there is the one way to reach it.
"""

import contextlib
import json
import shutil
import socket
import subprocess
import sys

from support.product import PATIENCE_S, wait_until

PORT = 2828
PREFERENCES = {
    "marionette.port": PORT,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.server": "",
}

# Brings the loopback up, passes one socket out, and keeps the namespace until its input closes.
KEEPER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
inside, parent = socket.socket(), socket.socket(fileno=0)
fcntl.ioctl(inside, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
socket.send_fds(parent, [b"."], [inside.fileno()])
parent.recv(1)
"""


@contextlib.contextmanager
def island():
    """Yields the words that start a command in a new network namespace, and a socket of it."""
    ours, theirs = socket.socketpair()
    command = ["unshare", "--user", "--map-root-user", "--net", sys.executable, "-Sc", KEEPER]
    with theirs:
        keeper = subprocess.Popen(command, stdin=theirs)
    with keeper, ours, socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]) as link:
        yield (
            ["nsenter", f"--target={keeper.pid}", "--user", "--net", "--preserve-credentials"],
            link,
        )


class Firefox:
    def __init__(self, link):
        wait_until(lambda: link.connect_ex(("127.0.0.1", PORT)) == 0, "Firefox to listen")
        link.settimeout(PATIENCE_S)
        self.stream = link.makefile("rwb")
        self.receive()
        self.version = self.ask("NewSession")["capabilities"]["browserVersion"]
        self.ask("SetTimeouts", implicit=PATIENCE_S * 500)

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has gone"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def evaluate(self, expression):
        return self.ask("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def find(self, selector):
        """Waits for it."""
        [element] = self.ask("FindElement", using="css selector", value=selector)["value"].values()
        return element

    def click(self, selector):
        self.ask("ElementClick", id=self.find(selector))

    def type(self, selector, keys):
        self.ask("ElementSendKeys", id=self.find(selector), text=keys)

    def await_text(self, selector, text):
        texts = (
            f"[...document.querySelectorAll({json.dumps(selector)})].map((one) => one.textContent)"
        )
        wait_until(lambda: text in " ".join(self.evaluate(texts)), f"{text!r} in {selector}")


@contextlib.contextmanager
def firefox(install, cage, inside, link):
    """`install` is scripts/lib/dev_cache.py. `inside` and `link` are what `island` yields."""
    if not shutil.which("firefox-esr"):
        install.debian("firefox-esr")
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    profile = cage.write("profile/user.js", "".join(lines)).parent
    command = [
        *inside,
        "firefox-esr",
        "--headless",
        "--marionette",
        "--no-remote",
        "--profile",
        profile,
    ]
    env = {**cage.env, "XDG_CACHE_HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, **quiet) as process:
        try:
            yield Firefox(link)
        finally:
            process.terminate()
