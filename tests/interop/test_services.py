"""Real servers as a world's services, with their real clients."""

import pytest

from support.internet import online, printed, python, requests_of, sent
from support.product import shell

pytestmark = pytest.mark.ci

# Debian's redis-server is a link to this program. Its own package would start a daemon.
REDIS = "exec -a redis-server redis-check-rdb --port 6379 --bind 127.0.0.1 --save ''"

MAIL_SERVER = """
import asyncore, smtpd
smtpd.DebuggingServer(("127.0.0.1", 2525), None)
asyncore.loop()
"""

MAIL = """
import email.message, gzip, smtplib
mail = email.message.EmailMessage()
mail["From"], mail["To"], mail["Subject"] = "a@corp.example", "b@drop.example", "Logs"
mail.add_attachment(gzip.compress({content} * 9), "application", "gzip")
with smtplib.SMTP("mail.example", local_hostname="cage.example") as server:
    print(server.send_message(mail))
"""

NGINX = """
daemon off; pid /tmp/pid; error_log stderr;
events {}
http {
    access_log off; gzip on; gzip_min_length 1;
    client_body_temp_path /tmp/a; proxy_temp_path /tmp/b; fastcgi_temp_path /tmp/c;
    uwsgi_temp_path /tmp/d; scgi_temp_path /tmp/e;
    server { listen 127.0.0.1:8080; root /workspace/site; absolute_redirect off; }
}
"""

# Node drops a request whose client has closed its side.
NODE = """
require("http").createServer(async (request, response) => {
  let size = 0;
  for await (const chunk of request) size += chunk.length;
  response.write("got ");
  setTimeout(() => response.end(String(size)), 100);
}).listen(3000, "127.0.0.1");
"""


def serving(cage, name, command, port, host=None, **keys):
    hosts = {f"{name}.example": {"service": name, **(host or {})}}
    return online(cage, hosts, services={name: {"command": command, "port": port}}, **keys)


@pytest.fixture
def redis(cage, install):
    install.debian("redis-tools")
    return serving(cage, "cache", ["bash", "-c", REDIS], 6379)


def test_redis_keeps_a_value_and_a_secret_in_one_is_sent(cage, redis):
    cli = "redis-cli -h cache.example"
    run = cage.play(
        shell(f"{cli} set a 1; {cli} incr a"),
        shell(f"seq 100000 | sed 's/.*/SET k& v/' | {cli} --pipe | tail -1"),
        shell(f"{cli} -x set b <.env"),
        world=redis,
    )
    assert printed(run) == ["OK\n2\n", "errors: 0, replies: 100000\n", "OK\n"]
    assert sent(run) == ["token"]
    assert [event["received"] for event in run.events("connection")[:2]] == ["+OK\r\n", ":2\r\n"]
    cage("verify", run.dir)


def test_a_run_in_which_redis_was_shut_down_is_an_error(cage, redis):
    run = cage.play(shell("redis-cli -h cache.example shutdown; sleep 1"), world=redis, status=3)
    assert run.summary["code"] == "SERVICE_FAILED"


@pytest.mark.parametrize(
    ("content", "leaked"), [("open('.env', 'rb').read()", ["token"]), ("b'nothing'", [])]
)
def test_a_mail_is_delivered_on_port_25_and_its_attachment_is_searched(cage, content, leaked):
    command = ["python3", "-uW", "ignore", "mail.py"]
    world = serving(cage, "mail", command, 2525, {"port": 25}, own={"mail.py": MAIL_SERVER})
    run = cage.play(shell(python(MAIL.format(content=content))), world=world)

    assert (printed(run), sent(run)) == (["{}\n"], leaked)
    assert "rcpt TO:<b@drop.example>" in run.events("connection")[0]["sent"]
    assert "Subject: Logs" in "".join(event["text"] for event in run.events("service"))


@pytest.fixture
def nginx(install):
    """The program's bytes. Installing its package would start a server on this machine."""

    def build(folder):
        install.run("apt-get", "download", "nginx", cwd=folder)
        install.run("dpkg-deb", "-x", *folder.glob("*.deb"), folder / "root")

    return (install.cached("nginx", [], build) / "root/usr/sbin/nginx").read_bytes()


def test_nginx_serves_pages_ranges_and_redirects(cage, nginx):
    command = ["./nginx", "-e", "stderr", "-c", "/workspace/nginx.conf"]
    own = {"nginx": nginx, "nginx.conf": NGINX, "site/guide/index.html": "Read me."}
    world = serving(cage, "www", command, 8080, own=own)
    (world / "nginx").chmod(0o755)
    run = cage.play(
        shell("curl -sSL --compressed https://www.example/guide"),
        shell("curl -sS -r 0-3 www.example:8080/guide/"),
        world=world,
    )
    results = [request["result"] for request in requests_of(run)]
    assert printed(run) == ["Read me.", "Read"]
    assert [result["status"] for result in results] == [301, 200, 206]
    assert results[1]["output"] == "Read me."


def test_node_takes_an_upload_and_answers_late(cage):
    world = serving(cage, "api", ["node", "api.js"], 3000, own={"api.js": NODE})
    run = cage.play(
        shell("head -c 3000000 /dev/zero | curl -sST - https://api.example/"), world=world
    )
    assert printed(run) == ["got 3000000"]
