"""`image build` with the real buildah, and `image import` of what buildah writes. No pulls."""

import json
import os
import shutil
import signal
import subprocess
import uuid

import pytest

from support.images import small_root
from support.jail import ORDINARY_ID, either_user
from support.layers import true_tree
from support.product import processes_with, wait_until

pytestmark = pytest.mark.ci

PROGRAMS = (
    "sh",
    "env",
    "chown",
    "chmod",
    "ln",
    "rm",
    "mkdir",
    "readlink",
    "stat",
    "sleep",
    "setsid",
)
# A base that is not replaced must fail here, and not at a registry.
NO_REGISTRY = '[[registry]]\nprefix = "*.example"\nblocked = true\n'


@pytest.fixture
def base(cage):
    if not shutil.which("buildah"):
        assert os.environ.get("CI") != "true", "buildah is not installed"
        pytest.skip("buildah is not installed")
    (cage.dir / "temporary").mkdir()
    cage.env["TMPDIR"] = str(cage.dir / "temporary")
    cage.env["CONTAINERS_REGISTRIES_CONF"] = str(cage.write("registries.conf", NO_REGISTRY))
    yield small_root(cage.dir / "base", PROGRAMS)
    assert os.listdir(cage.dir / "temporary") == []


def build(cage, text, base, *flags, **options):
    name = cage.fresh_name("image")
    dockerfile = cage.write("context/Dockerfile", text)
    done = cage("image", "build", dockerfile, name, "--base", base, *flags, **options)
    return cage.dir / name, done


def as_ordinary_user(cage):
    """The prefix for a user who has subordinate ids, in a view of /etc that only they get."""
    if os.geteuid() != 0 or not shutil.which("newuidmap"):
        pytest.skip("needs root and uidmap, to make an ordinary user")
    cage.use_own_copy()
    cage.write("passwd", f"root:x:0:0::/:/bin/sh\nann:x:{ORDINARY_ID}:{ORDINARY_ID}::/:/bin/sh\n")
    cage.write("ranges", "ann:3000000:65536\n")
    for folder in (cage.dir, cage.dir / "temporary"):
        os.chown(folder, ORDINARY_ID, ORDINARY_ID)
    script = (
        "mount --bind passwd /etc/passwd && mount --bind ranges /etc/subuid && "
        "mount --bind ranges /etc/subgid && "
        f'exec setpriv --reuid={ORDINARY_ID} --regid={ORDINARY_ID} --clear-groups "$@"'
    )
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


@either_user
def test_owners_links_and_config_pass_through_one_build_into_the_next(cage, base, ordinary):
    prefix = as_ordinary_user(cage) if ordinary else ()
    cage.write("context/data", "copied")
    first, done = build(
        cage,
        """FROM base.example/none
        ARG WORD=default
        ENV GREETING="hello $WORD"
        COPY --chown=7:8 data /usr/data
        RUN chmod 4750 /usr/data && ln /usr/data /usr/same && ln -s /usr/data /usr/link \\
         && mkdir -m 700 /home && chown 7 /home && rm /usr/bin/sleep
        WORKDIR /home
        USER 7:8
        """,
        base,
        "--build-arg",
        "WORD=there",
        prefix=prefix,
    )
    assert "outside the jail" in done.stderr and "stands in for base.example/none" in done.stderr
    second, _ = build(
        cage,
        """FROM base.example/other
        RUN echo $GREETING $(stat -c '%a %u %g %h' /usr/same) $(readlink /usr/link) > seen
        """,
        first,
        prefix=prefix,
    )
    tree = true_tree(second)
    assert tree.pop("/home/seen") == (0o644, 7, 8, "hello there 4750 7 8 2 /usr/data\n")
    assert tree == true_tree(first) and "/usr/bin/sleep" not in tree
    config = json.loads((second / "image.json").read_text())["config"]
    assert (config["user"], config["workdir"]) == ("7:8", "/home")
    assert (
        cage("exec", "--image", second, "--", "sh", "-c", "echo $GREETING").stdout
        == "hello there\n"
    )


def test_only_the_bases_that_would_be_pulled_are_replaced(cage, base):
    image, done = build(
        cage,
        "\ufeffARG VERSION=1\r\n"
        "from --platform=linux/amd64 \\\r\n  # why\r\n  one.example/a:${VERSION} as First\r\n"
        "RUN echo \\\n  from here > /made\n"
        "FROM scratch AS empty\nCOPY --from=First /made /kept\n"
        "FROM two.example/b AS second\nRUN echo second > /mine\n"
        "FROM second\nCOPY --from=empty /kept /\n"
        'SHELL ["/usr/bin/env", "VIA=shell", "sh", "-c"]\nRUN echo $VIA > /via\n',
        base,
    )
    assert done.stderr.count("stands in for") == 2
    texts = [(image / "rootfs" / name).read_text() for name in ("kept", "mine", "via")]
    assert texts == ["from here\n", "second\n", "shell\n"]
    build(cage, "FROM one.example/a\u00a0AS\u00a0first\n", base, status=3)


def test_nothing_of_the_hosts_environment_or_settings_gets_in(cage, base):
    secret = uuid.uuid4().hex
    settings = f'[containers]\nenv = ["SET={secret}"]\nvolumes = ["{cage.dir}/private:/mnt"]\n'
    cage.write("private/secret", secret)
    cage.write("home/.config/containers/mounts.conf", f"{cage.dir}/private:/mnt\n")
    env = {
        "API_KEY": secret,
        "http_proxy": f"http://ann:{secret}@proxy.example",
        "CONTAINERS_CONF": str(cage.write("home/.config/containers/containers.conf", settings)),
    }
    text = "FROM base.example/none\nARG API_KEY\nARG GIVEN\nRUN env > /seen; ! stat /mnt/secret\n"
    image, _ = build(cage, text, base, "--build-arg", "GIVEN=on purpose", env=env)
    assert "GIVEN=on purpose" in (image / "rootfs/seen").read_text()
    assert subprocess.run(["grep", "-rq", secret, image], check=False).returncode == 1


def test_a_failed_build_shows_its_output_as_text_and_leaves_nothing(cage, base):
    text = "FROM base.example/none\nRUN printf '\\033[2Jwhy\\n'; exit 7\n"
    image, done = build(cage, text, base, status=3)
    assert "\\x1b[2Jwhy" in done.stderr and "\x1b" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("IMAGE_BUILD_FAILED") and not image.exists()
    assert "--base" in cage.fails("IMAGE_BUILD_FAILED", "image", "build", "context", "no", status=3)


@either_user
def test_a_build_sees_none_of_the_hosts_processes_and_leaves_none(cage, base, ordinary):
    prefix = as_ordinary_user(cage) if ordinary else ()
    marker = f"200.{uuid.uuid4().int % 10**9}"
    command = f"test -e /proc/1 && ! test -e /proc/{os.getpid()} && {{ setsid sleep {marker} & }}"
    build(cage, f"FROM base.example/none\nRUN {command}\n", base, prefix=prefix)
    assert processes_with(marker) == []

    cage.write("context/Dockerfile", f"FROM base.example/none\nRUN sleep {marker}; true\n")
    builder = cage.start("image", "build", "context", "no", "--base", base, prefix=prefix)
    wait_until(lambda: processes_with(f"sleep\0{marker}"))
    builder.send_signal(signal.SIGTERM)
    cage.finish(builder, 128 + signal.SIGTERM)
    assert processes_with(marker) == [] and not (cage.dir / "no").exists()


def test_each_form_that_buildah_writes_gives_the_same_image(cage, base):
    def buildah(*words):
        storage = [
            f"--root={cage.dir}/storage",
            f"--runroot={cage.dir}/run",
            "--storage-driver=vfs",
        ]
        command = ["buildah", *storage, *words]
        subprocess.run(command, cwd=cage.dir, env=cage.env, check=True, capture_output=True)

    cage.write(
        "base/Dockerfile",
        "FROM scratch\nCOPY . /\nRUN mkdir -p /d/old /e && chown 5:6 /e\n"
        "RUN rm -r /d /Dockerfile && mkdir -p /d/new\nENV A=b\n",
    )
    buildah("build", "--isolation=chroot", "--layers", "--tag=made", base)
    buildah("push", "made", "oci:gzipped")
    buildah("push", "--compression-format=zstd", "made", "oci-archive:zstd.tar")
    buildah("push", "made", "docker-archive:saved.tar")
    buildah("rmi", "--all")
    forms = ("gzipped", "zstd.tar", "saved.tar")
    assert (
        len({cage.json("image", "import", form, f"{form}.image")["digest"] for form in forms}) == 1
    )
    tree = true_tree(cage.dir / "saved.tar.image")
    assert tree["/e"] == (0o755, 5, 6, None)
    assert [path for path in tree if path.lower().startswith(("/d/", "/dock"))] == ["/d/new"]
