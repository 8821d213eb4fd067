"""`image import` on hostile archives, and `image build` as far as it goes without a mirror."""

import json
import os
import random
import signal
import stat
import subprocess
import tarfile

import pytest

from support.images import archive, digest_of, entry, stand_in_for_mmdebstrap
from support.product import wait_until


def imported(cage, *entries, name="image", **options):
    cage("image", "import", cage.write("root.tar", archive(*entries, **options)), name)
    return cage.dir / name / "rootfs"


def refused(cage, data, code="BAD_ARCHIVE"):
    line = cage.fails(code, "image", "import", cage.write("root.tar", data), "image")
    assert not (cage.dir / "image").exists()
    return line


def all_paths(root):
    for folder, folders, files in os.walk(root):
        yield from (os.path.join(folder, name) for name in folders + files)


@pytest.fixture
def outside(cage):
    """A folder beside the image, which must be as it was afterwards."""
    secret = cage.write("outside/secret", "kept")
    before = secret.stat()
    yield secret.parent
    after = secret.stat()
    assert os.listdir(secret.parent) == ["secret"] and secret.read_text() == "kept"
    assert (after.st_mode, after.st_nlink) == (before.st_mode, before.st_nlink)


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_an_import_keeps_contents_names_times_and_hard_links(cage, compression):
    odd_names = ["usr/été 写真", "usr/e\u0301", os.fsdecode(b"usr/\xff\xfe"), "usr/" + "n" * 255]
    root = imported(
        cage,
        entry("./usr/bin/tool", content="text", mtime=1_000_000_000),
        entry("usr/bin/same", "hardlink", "./usr/bin/tool"),
        entry("usr/bin/tool", "hardlink", "usr/bin/tool"),
        *(entry(name, content="odd") for name in odd_names),
        compression=compression,
    )
    tool = root / "usr/bin/tool"
    assert (tool.read_text(), tool.stat().st_mtime) == ("text", 1_000_000_000)
    assert tool.samefile(root / "usr/bin/same")
    assert [(root / name).read_text() for name in odd_names] == ["odd"] * 4


def test_a_sparse_file_keeps_its_holes_and_its_length(cage):
    with cage.write("root/usr/sparse", b"").open("wb") as sparse:
        sparse.seek(1 << 20)
        sparse.write(b"middle")
        sparse.truncate(3 << 20)
    subprocess.run(["tar", "-Scf", "root.tar", "-C", "root", "."], cwd=cage.dir, check=True)
    cage("image", "import", "root.tar", "image")
    original = (cage.dir / "root/usr/sparse").read_bytes()
    assert (cage.dir / "image/rootfs/usr/sparse").read_bytes() == original


def test_the_manifest_has_installed_versions_and_the_documented_digest(cage):
    status = (
        "Package: kept\nStatus: install ok installed\nVersion: 1:2-3\n\n"
        "Package: gone\nStatus: deinstall ok config-files\nVersion: 9"
    )
    root = imported(
        cage, entry("var/lib/dpkg/status", content=status), entry("l", "symlink", "usr")
    )
    manifest = json.loads((root.parent / "image.json").read_text())
    assert manifest["packages"] == {"kept": "1:2-3"}
    assert manifest["digest"] == digest_of(root)


def test_the_digest_does_not_depend_on_order_owner_time_or_umask(cage):
    first = archive(entry("usr/a/x", content="1"), entry("usr/b", content="2"))
    second = archive(entry("usr/b", content="2", uid=7, mtime=5), entry("usr/a/x", content="1"))
    one = cage.json("image", "import", cage.write("1.tar", first), "one")
    with cage.write("2.tar", second).open("rb") as piped:
        two = cage.json("image", "import", "-", "two", stdin=piped, umask=0o077)
    assert one["digest"] == two["digest"]


def test_check_sees_a_file_edited_in_place(cage):
    root = imported(cage, entry("usr/share/deep/file", content="one"))
    cage("image", "check", "image")
    (root / "usr/share/deep/file").write_text("two")
    cage.fails("IMAGE_CHANGED", "image", "check", "image", status=1)


def test_no_device_setuid_or_world_writable_file_is_made(cage):
    data = archive(
        entry("dev/char", "char", devmajor=1, devminor=3),
        entry("dev/block", "block"),
        entry("dev/fifo", "fifo"),
        entry("usr/su", mode=0o6777, uid=12345, pax_headers={"SCHILY.xattr.user.x": "1"}),
        entry("tmp", "folder", mode=0o3777),
        entry("closed", "folder", mode=0),
        entry("closed/file", mode=0),
    )
    assert cage.json("image", "import", cage.write("root.tar", data), "image")["skipped"] == 3
    root = cage.dir / "image/rootfs"
    modes = {os.path.relpath(p, root): stat.filemode(os.lstat(p).st_mode) for p in all_paths(root)}
    assert modes == {
        "dev": "drwxr-xr-x",
        "usr": "drwxr-xr-x",
        "usr/su": "-rwxr-xr-x",
        "tmp": "drwxr-xr-x",
        "closed": "drwx------",
        "closed/file": "-r--------",
    }
    assert (root / "usr/su").stat().st_uid == os.geteuid()
    assert "user.x" not in os.listxattr(root / "usr/su")


@pytest.mark.parametrize(
    "entries",
    [
        lambda out: [entry("../../../outside/new")],
        lambda out: [entry("usr/../../../../outside/new")],
        lambda out: [entry("way", "symlink", str(out)), entry("way/new")],
        lambda out: [entry("way", "symlink", "../../../outside"), entry("way/secret")],
        lambda out: [entry("same", "hardlink", "../../../outside/secret")],
        lambda out: [entry("same", "hardlink", str(out / "secret"))],
        lambda out: [entry("way", "symlink", str(out)), entry("same", "hardlink", "way/secret")],
        lambda out: [entry(".", "symlink", str(out))],
        lambda out: [entry("usr/file"), entry("usr", "symlink", str(out))],
    ],
)
def test_a_way_out_is_refused_by_name_and_leaves_nothing(cage, outside, entries):
    made = entries(outside)
    assert made[-1][0].name in refused(cage, archive(*made))


def test_a_later_entry_replaces_a_link_and_does_not_follow_it(cage, outside):
    root = imported(
        cage,
        entry("file", "symlink", str(outside / "secret")),
        entry("file", content="new"),
        entry("folder", "symlink", str(outside / "secret")),
        entry("folder", "folder", mode=0o700),
        entry(str(outside / "absolute")),
    )
    assert (root / "file").read_text() == "new" and (root / "folder").is_dir()
    assert (root / str(outside / "absolute")[1:]).is_file()


def test_links_keep_the_meaning_that_they_have_in_the_root(cage):
    root = imported(
        cage,
        entry("usr/bin/mawk", content="awk"),
        entry("etc/alternatives/awk", "symlink", "/usr/bin/mawk"),
        entry("usr/bin/awk", "symlink", "/etc/alternatives/awk"),
        entry("usr/bin/high", "symlink", "../../../../../usr/bin/awk"),
        entry("moved", "hardlink", "usr/bin/awk"),
    )
    for name in ("usr/bin/awk", "usr/bin/high", "moved"):
        assert (root / name).resolve() == root / "usr/bin/mawk"


@pytest.mark.parametrize("seed", range(5))
def test_no_chain_of_random_links_leads_out(cage, seed):
    choices = random.Random(seed)
    folders = ["", "a/", "a/a/", "a/a/a/"]
    entries = [entry("a/a/a", "folder")]
    for number in range(200):
        steps = choices.choices(["..", "..", ".", "a", f"l{choices.randrange(200)}", ""], k=4)
        name = f"{choices.choice(folders)}l{number}"
        if number % 5 == 4:
            entries.append(entry(name, "hardlink", entries[-1][0].name))
        else:
            entries.append(entry(name, "symlink", "/".join(steps)))
    root = imported(cage, *entries)
    links = [path for path in all_paths(root) if os.path.islink(path)]
    assert len(links) == 200
    assert [link for link in links if not f"{os.path.realpath(link)}/".startswith(f"{root}/")] == []


@pytest.mark.parametrize("length", [0, 100, 512, 1024, 1030, 1536])
def test_an_archive_that_was_cut_anywhere_is_refused(cage, length):
    refused(cage, archive(entry("usr/file", content="x" * 500))[:length])


def test_what_is_not_a_root_file_system_is_refused(cage):
    refused(cage, b"not an archive\n" * 100)
    other = entry("notes.txt")[0].tobuf() + bytes(1024)
    assert "docker export" in refused(cage, other)
    cage.fails("NOT_FOUND", "image", "import", "absent.tar", "image")
    cage.fails("BAD_ARCHIVE", "image", "import", "home", "image")


def test_limits_on_size_and_nesting_are_applied_before_writing(cage):
    huge = entry("usr/huge", size=65 << 30)[0].tobuf(tarfile.GNU_FORMAT)
    refused(cage, huge + bytes(4096), "TOO_LARGE")
    refused(cage, archive(entry("d/" * 128 + "file")), "TOO_LARGE")
    refused(cage, archive(entry("usr/link", "symlink", "x/" * 3000)), "TOO_LARGE")
    imported(cage, entry("d/" * 127 + "file"))


def test_only_an_image_is_replaced_and_only_on_request_and_success(cage):
    root = imported(cage, entry("usr/old"))
    new = cage.write("new.tar", archive(entry("usr/new")))
    cage.fails("IMAGE_EXISTS", "image", "import", new, "image")
    cage.fails("BAD_ARCHIVE", "image", "import", cage.write("bad.tar", "x"), "image", "--replace")
    assert os.listdir(root / "usr") == ["old"]
    cage("image", "import", new, "image", "--replace")
    assert os.listdir(root / "usr") == ["new"]
    assert sorted(os.listdir(root.parent)) == ["image.json", "rootfs"]

    for precious in ("image/notes", "mine/rootfs/notes"):
        notes = cage.write(precious, "mine")
        cage.fails("IMAGE_EXISTS", "image", "import", new, precious.split("/")[0], "--replace")
        assert notes.exists()


def test_an_import_that_is_under_way_holds_its_folder_and_a_signal_clears_it(cage):
    importer = cage.start("image", "import", "-", "image", stdin=subprocess.PIPE)
    importer.stdin.buffer.write(archive(entry("usr/big", content="x" * 900_000))[:500_000])
    importer.stdin.flush()
    wait_until((cage.dir / "image/.partial/rootfs/usr/big").exists)
    cage.fails("IMAGE_EXISTS", "image", "import", cage.write("root.tar", archive()), "image")
    importer.send_signal(signal.SIGTERM)
    importer.wait(60)
    cage.finish(importer, 128 + signal.SIGTERM)
    assert not (cage.dir / "image").exists()


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("pakages: []", "UNKNOWN_KEY"),
        ("files: [tool]", "UNKNOWN_KEY"),
        ("hooks: [make install]", "UNKNOWN_KEY"),
        ("packages: [./local.deb]", "BAD_VALUE"),
        ("packages: ['jq,nodejs']", "BAD_VALUE"),
        ("packages: ['jq nodejs']", "BAD_VALUE"),
        ("packages: ['?essential']", "BAD_VALUE"),
        ("packages: [--hook]", "BAD_VALUE"),
        ("packages: ['']", "BAD_VALUE"),
        ("name: ../up\npackages: []", "BAD_VALUE"),
        ("unadvertised: [nodejs]\npackages: [jq]", "BAD_VALUE"),
    ],
)
def test_a_spec_adds_software_only_as_named_packages(cage, text, code):
    cage.write("spec.yaml", f"suite: bookworm\n{text}\n")
    line = cage.fails(code, "image", "build", "spec.yaml", "image", env={"PATH": "/nonexistent"})
    assert "spec.yaml:2:" in line and not (cage.dir / "image").exists()


def build_with_stand_in(cage, host_sources, suite, *flags):
    """The mirrors that mmdebstrap is given. The real apt reads the sources, and fetches nothing."""
    sources = cage.write("apt/sources.list", host_sources)
    config = f'Dir::Etc::SourceList "{sources}"; Dir::Etc::SourceParts "{cage.dir}/home";'
    root = cage.write("root.tar", archive())
    env = stand_in_for_mmdebstrap(cage, f"printf '%s\\n' \"$@\" >{cage.dir}/argv; cat {root}")
    env["APT_CONFIG"] = str(cage.write("apt/apt.conf", config))
    spec = cage.write("spec.yaml", {"suite": suite, "packages": []})
    cage("image", "build", spec, cage.fresh_name("image"), *flags, env=env)
    argv = (cage.dir / "argv").read_text().splitlines()
    return argv[argv.index("-") + 1 :]


@pytest.mark.skipif(not os.path.exists("/usr/bin/apt-get"), reason="this host has no apt")
def test_a_build_uses_the_hosts_mirror_and_no_third_party_repository(cage):
    host = (
        "deb file:/vendor/debian bookworm main\n"
        "deb file:/cloud cloud-bookworm main\n"
        "deb file:/mirror/debian bookworm main contrib\n"
        "deb file:/mirror/debian bookworm-updates main\n"
        "deb file:/mirror/debian bookworm-backports main\n"
        "deb file:/mirror/security bookworm-security main\n"
        "deb file:/flat ./\n"
    )
    assert build_with_stand_in(cage, host, "bookworm") == [
        "deb file:/mirror/debian/ bookworm main contrib",
        "deb file:/mirror/debian/ bookworm-updates main",
        "deb file:/mirror/security/ bookworm-security main",
    ]
    assert build_with_stand_in(cage, host, "trixie") == ["deb file:/mirror/debian/ trixie main"]
    assert build_with_stand_in(cage, host, "trixie", "--mirror", "file:/own") == ["file:/own"]
    ubuntu = "deb file:/ubuntu noble main\ndeb file:/ubuntu noble-updates main\n"
    assert build_with_stand_in(cage, ubuntu, "bookworm") == []


def test_a_failed_build_leaves_nothing_even_if_its_archive_is_whole(cage):
    root = cage.write("root.tar", archive())
    spec = cage.write("spec.yaml", "suite: bookworm\npackages: [jq]\n")
    env = {"PATH": str(cage.dir / "bin")}
    build = ("IMAGE_BUILD_FAILED", "image", "build", spec, "image")
    assert "install" in cage.fails(*build, status=3, env=env)
    for ending, cause in (("exit 25", "status 25"), ("exit 0", "no package named jq")):
        env = stand_in_for_mmdebstrap(cage, f"cat {root}; {ending}")
        assert cause in cage.fails(*build, status=3, env=env)
        assert not (cage.dir / "image").exists()


def test_an_image_that_is_not_built_gives_the_command_that_builds_it(cage):
    env = {"XDG_CACHE_HOME": str(cage.dir / "cache")}
    line = cage.fails("IMAGE_NOT_FOUND", "image", "check", "office", env=env)
    assert line.endswith("agent-cage image build office")
    cage.fails("IMAGE_NOT_FOUND", "image", "check", "home", env=env)
