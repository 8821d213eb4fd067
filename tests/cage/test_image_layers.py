"""`image import` on OCI layouts and `docker save` archives, sound and hostile."""

import bz2
import gzip
import json
import lzma
import os
import random
import subprocess
import sys

import pytest

from support.images import archive, digest_of, entry, small_root
from support.layers import (
    ARCHITECTURE,
    Layout,
    config_of,
    layer,
    new_docker,
    oci,
    old_docker,
    pack,
    sha,
    true_tree,
    whole_digest_of,
)
from support.product import shell

USR = layer(entry("usr", "folder"))
LAYERS = [
    layer(
        entry("usr/bin/su", content="su", mode=0o4755),
        entry("usr/bin/awk", "symlink", "/etc/alternatives/awk"),
        entry("etc/shadow", content="first", mode=0o640, gid=42),
        entry("tmp", "folder", mode=0o1777),
        entry("gone/deep/file", uid=5),
    ),
    USR,
    layer(
        entry(".wh.gone"),
        entry("etc/shadow", content="second", mode=0, gid=43),
        entry("home/ann", "folder", mode=0o2770, uid=1000, gid=100),
        entry("usr/bin/same", "hardlink", "usr/bin/su"),
    ),
    USR,
]
CONFIG = config_of(LAYERS, Env=["B=0", "A=x=y", "B="], User="ann:100", WorkingDir="/home/ann")
FOLDER = (0o755, 0, 0, None)


def imported(cage, files, *flags):
    name = cage.fresh_name("image")
    cage("image", "import", cage.write("image.tar", pack(files)), name, *flags)
    return cage.dir / name


def refused(cage, files, *flags, code="BAD_ARCHIVE"):
    line = cage.fails(code, "image", "import", cage.write("image.tar", pack(files)), "no", *flags)
    assert not (cage.dir / "no").exists()
    return line


def as_folder(cage, files):
    for path, data in files.items():
        cage.write(f"layout/{path}", data)
    return cage.dir / "layout"


def manifest_of(image):
    return json.loads((image / "image.json").read_text())


def test_every_form_gives_the_same_image_with_its_owners_and_config(cage):
    forms = [
        *(
            oci(LAYERS, CONFIG, compress=how)
            for how in (gzip.compress, bz2.compress, lzma.compress)
        ),
        old_docker((["app:latest"], LAYERS, CONFIG)),
        new_docker(LAYERS, CONFIG),
    ]
    images = [imported(cage, files) for files in forms]
    cage("image", "import", as_folder(cage, forms[0]), "from-folder")
    with cage.write("saved.tgz", gzip.compress(pack(forms[3]))).open("rb") as piped:
        cage("image", "import", "-", "from-pipe", stdin=piped)
    for image in (*images, cage.dir / "from-folder", cage.dir / "from-pipe"):
        assert sorted(os.listdir(image)) == ["image.json", "owners", "rootfs"]
        assert true_tree(image) == {
            **dict.fromkeys(["/usr", "/usr/bin", "/etc", "/home"], FOLDER),
            "/usr/bin/su": (0o4755, 0, 0, "su"),
            "/usr/bin/same": (0o4755, 0, 0, "su"),
            "/usr/bin/awk": (0o777, 0, 0, "->/etc/alternatives/awk"),
            "/etc/shadow": (0, 0, 43, "second"),
            "/tmp": (0o1777, 0, 0, None),
            "/home/ann": (0o2770, 1000, 100, None),
        }
        config = {"env": {"A": "x=y", "B": ""}, "user": "ann:100", "workdir": "/home/ann"}
        assert manifest_of(image)["config"] == config
        assert manifest_of(image)["digest"] == whole_digest_of(images[0])
        assert (image / "rootfs/usr/bin/su").stat().st_mode & 0o7777 == 0o755
        assert os.readlink(image / "rootfs/usr/bin/awk") == "../../etc/alternatives/awk"


def test_a_link_between_layers_is_followed_while_other_files_are_renamed(cage):
    """The kernel gives up on a confined `..` if anything on the machine is renamed meanwhile."""
    source = "import os\nfor _ in range(3_000_000): os.rename('a', 'b'); os.rename('b', 'a')"
    cage.write("a", "")
    with subprocess.Popen([sys.executable, "-c", source], cwd=cage.dir) as renamer:
        try:
            for _ in range(3):
                image = imported(cage, old_docker((["app:latest"], [USR] * 100, None)))
                assert true_tree(image) == {"/usr": FOLDER}
        finally:
            renamer.kill()


def test_a_plain_root_records_its_owners_and_keeps_its_digest(cage):
    data = archive(entry("usr/su", mode=0o4755, uid=7, gid=1 << 40), entry("usr/.wh.su"))
    digest = cage.json("image", "import", cage.write("root.tar", data), "image")["digest"]
    image = cage.dir / "image"
    assert true_tree(image)["/usr/su"] == (0o4755, 7, 65534, "")
    assert digest == digest_of(image / "rootfs") and "config" not in manifest_of(image)
    cage("image", "check", "image")
    (image / "owners").write_bytes(b"4755 0 0 /usr/su\0\0")
    cage.fails("IMAGE_CHANGED", "image", "check", "image", status=1)
    cage("image", "import", cage.write("root.tar", archive()), "image", "--replace")
    assert not (image / "owners").exists()


def test_a_change_to_the_config_or_the_owners_changes_the_digest_of_a_run(cage):
    image = imported(cage, oci(LAYERS, CONFIG))
    small_root(cage.dir / "programs")
    os.rename(image / "rootfs/usr", image / "rootfs/other")
    for name in os.listdir(cage.dir / "programs"):
        os.rename(cage.dir / "programs" / name, image / "rootfs" / name)

    def recorded():
        run = cage.play(shell("true"), image=image)
        assert run.events("run.start")[0]["image"]["digest"] == whole_digest_of(image)
        return whole_digest_of(image)

    first = recorded()
    (image / "owners").write_bytes(b"")
    second = recorded()
    (image / "image.json").write_text((image / "image.json").read_text().replace("x=y", "x=z"))
    assert len({first, second, recorded()}) == 3


@pytest.mark.parametrize(
    ("name", "old", "new", "code"),
    [
        ("image.json", b"ann:100", b"root", "IMAGE_CHANGED"),
        ("image.json", b'"/home/ann"', b'"home"', "BAD_IMAGE"),
        ("image.json", b'"x=y"', b"1", "BAD_IMAGE"),
        ("owners", b"1000 100", b"1000 0", "IMAGE_CHANGED"),
        ("owners", b"/home/ann", b"/home/../ann", "BAD_IMAGE"),
        ("owners", b"1000 100", b"4294967295 100", "BAD_IMAGE"),
        ("owners", b"2770", b"12770", "BAD_IMAGE"),
        ("owners", b"/usr/bin/su\0\0", b"/usr/bin/su\0", "BAD_IMAGE"),
    ],
)
def test_check_sees_an_edit_beside_the_root(cage, name, old, new, code):
    path = imported(cage, oci(LAYERS, CONFIG)) / name
    cage("image", "check", path.parent)
    path.write_bytes(path.read_bytes().replace(old, new))
    cage.fails(code, "image", "check", path.parent, status=1 if code == "IMAGE_CHANGED" else 64)


def without(tree, path, itself):
    return {
        key: value
        for key, value in tree.items()
        if not key.startswith(f"{path}/") and not (itself and key == path)
    }


def random_layer(choices, tree):
    """A layer, and the tree after it: its whiteouts act first, wherever they stand in it."""
    entries, whiteouts = [], []
    for _ in range(choices.randrange(3)):
        path = choices.choice(sorted(tree))
        opaque = tree[path][3] is None and choices.random() < 0.5
        folder, name = path.rsplit("/", 1)
        if path != "/usr" or opaque:
            whiteouts.append(entry(f"{path}/.wh..wh..opq" if opaque else f"{folder}/.wh.{name}"))
            tree = without(tree, path, itself=not opaque)
    written = set()
    for number in range(8):
        parts = choices.choices("abc", k=choices.randint(1, 3))
        for depth in range(1, len(parts) + 1):
            path = "/usr/" + "/".join(parts[:depth])
            if path in written:
                if tree[path][3] is not None:
                    break
                continue
            kind = choices.choice(
                ["file", "symlink", "folder"] if depth == len(parts) else ["folder"]
            )
            mode = 0o777 if kind == "symlink" else choices.choice([0o755, 0o644, 0o7777, 0])
            uid = choices.choice([0, 0, 9])
            content = {"file": str(number), "symlink": "/usr/a", "folder": None}[kind]
            entries.append(entry(path, kind, content, mode, uid=uid))
            written.add(path)
            tree = tree if kind == "folder" else without(tree, path, itself=True)
            tree = {**tree, path: (mode, uid, 0, "->/usr/a" if kind == "symlink" else content)}
    for whiteout in whiteouts:
        entries.insert(choices.randint(0, len(entries)), whiteout)
    return layer(*entries), tree


@pytest.mark.parametrize("seed", range(15))
def test_random_layers_add_up_as_the_specification_says(cage, seed):
    choices, tree, layers = random.Random(seed), {"/usr": FOLDER}, [USR]
    for _ in range(6):
        one, tree = random_layer(choices, tree)
        layers.append(one)
    assert true_tree(imported(cage, oci(layers))) == tree


def test_a_device_hides_what_was_there_and_an_empty_layer_does_nothing(cage):
    layers = [layer(entry("usr/a/file")), b"", bytes(1024), layer(entry("usr/a", "char"))]
    assert true_tree(imported(cage, oci(layers, compress=bytes))) == {"/usr": FOLDER}


def test_no_whiteout_or_layer_reaches_outside(cage):
    secret = cage.write("outside/secret", "kept")
    way = layer(entry("usr", "folder"), entry("way", "symlink", str(secret.parent)))
    for harmless in (
        "way/.wh.secret",
        "way/.wh..wh..opq",
        ".wh.way",
        f"{secret.parent}/.wh.secret",
    ):
        imported(cage, oci([way, layer(entry(harmless))]))
    for hostile in ("way/secret", ".wh...", "usr/.wh..", ".wh.", "../.wh.x", ".wh.usr/file"):
        line = refused(cage, oci([way, layer(entry(hostile))]))
        assert "layer 2" in line and hostile in line
    refused(cage, oci([way, layer(entry("same", "hardlink", "way/secret"))]))
    assert os.listdir(secret.parent) == ["secret"] and secret.read_text() == "kept"


def test_no_file_outside_a_layout_is_read(cage):
    outside = cage.write("outside.tar", USR)
    files = old_docker((None, [USR], None))
    layout = as_folder(cage, files)
    cage("image", "import", layout, "control")
    for path in (str(outside), "../outside.tar"):
        cage.write(
            "layout/manifest.json", files["manifest.json"].replace(b"0-0/layer.tar", path.encode())
        )
        assert "leads out" in cage.fails("BAD_ARCHIVE", "image", "import", layout, "no")
    cage.write("layout/manifest.json", files["manifest.json"])
    for make, cause in ((lambda path: path.symlink_to(outside), "leads out"), (os.mkfifo, "plain")):
        (layout / "0-0/layer.tar").unlink()
        make(layout / "0-0/layer.tar")
        assert cause in cage.fails("BAD_ARCHIVE", "image", "import", layout, "no")


@pytest.mark.parametrize("form", ["oci", "old", "new"])
def test_a_changed_or_missing_blob_is_refused(cage, form):
    files = {
        "oci": oci(LAYERS, CONFIG),
        "old": old_docker((None, LAYERS, CONFIG)),
        "new": new_docker(LAYERS, CONFIG),
    }[form]
    # With Docker's own manifest there, the OCI manifest is not read.
    blobs = [
        path
        for path, data in files.items()
        if path not in ("index.json", "manifest.json", "oci-layout")
        and isinstance(data, bytes)
        and not (form == "new" and b"schemaVersion" in data)
    ]
    assert len(blobs) >= 4
    for path in blobs:
        assert "digest" in refused(cage, {**files, path: files[path][:-1] + b"\x01"})
        assert "No such file" in refused(cage, {key: files[key] for key in files if key != path})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rootfs": {"diff_ids": [f"sha256:{sha(b'')}"]}}, "does not match"),
        ({"rootfs": {"diff_ids": ["sha512:00"]}}, "not a SHA-256"),
        ({"rootfs": {"diff_ids": []}}, "1 layers"),
        ({"os": "windows"}, "windows"),
        ({"config": {"Env": ["NAME"]}}, "NAME=VALUE"),
        ({"config": {"Env": ["=value"]}}, "environment"),
        ({"config": {"Env": ["A=\0"]}}, "NAME=VALUE"),
        ({"config": {"Env": {"A": "b"}}}, "not a list"),
        ({"config": {"Env": ["A=" + "x" * 65536]}}, "65536 bytes"),
        ({"config": {"Env": [f"A{n}=" for n in range(257)]}}, "256 names"),
        ({"config": {"User": 0}}, "user"),
        ({"config": {"WorkingDir": "/a\0"}}, "working folder"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(cage, change, cause):
    assert cause in refused(cage, oci([USR], {**config_of([USR]), **change}))


def test_what_go_leaves_empty_is_not_set(cage):
    config = config_of([USR], Env=None, User="", WorkingDir="")
    assert manifest_of(imported(cage, oci([USR], config)))["config"] == {"env": {}}


def test_an_image_without_usr_is_refused(cage):
    assert "/usr" in refused(cage, oci([USR, layer(entry(".wh.usr"))]))


def marked(name):
    return [layer(entry(f"usr/{name}"))]


def test_the_platform_is_this_machines_unless_another_is_named(cage):
    layout = Layout()

    def image(name, architecture, **platform):
        platform = {"os": "linux", "architecture": architecture, **platform}
        return layout.image(marked(name), config_of(marked(name), architecture), platform=platform)

    absent = {"digest": f"sha256:{sha(b'')}", "size": 1}
    platforms = [
        image("newer", ARCHITECTURE, variant="v9"),
        image("ours", ARCHITECTURE),
        image("v6", "arm", variant="v6"),
        image("v7", "arm", variant="v7"),
        {**absent, "platform": {"os": "linux", "architecture": "s390x"}},
        {**absent, "platform": {"os": "unknown", "architecture": "unknown"}},
    ]
    files = layout.index(layout.blob({"manifests": platforms}))
    assert os.listdir(imported(cage, files) / "rootfs/usr") == ["ours"]
    assert os.listdir(imported(cage, files, "--platform", "linux/arm/v7") / "rootfs/usr") == ["v7"]
    assert "several" in refused(cage, files, "--platform", "linux/arm")
    assert "linux/arm/v6" in refused(cage, files, "--platform", "linux/mips")


def test_of_several_images_one_must_be_named(cage):
    layout = Layout()
    names = {"one": "registry.example/team/app:latest", "two": "registry.example/team/app:2"}
    as_oci = layout.index(
        *(
            layout.image(marked(mark), annotations={"org.opencontainers.image.ref.name": name})
            for mark, name in names.items()
        )
    )
    as_docker = old_docker(*(([name], marked(mark), None) for mark, name in names.items()))
    for files in (as_oci, as_docker):
        line = refused(cage, files)
        assert "--tag" in line and all(name in line for name in names.values())
        for tag, mark in (("app", "one"), ("app:2", "two"), (names["two"], "two")):
            assert os.listdir(imported(cage, files, "--tag", tag) / "rootfs/usr") == [mark]
        assert "no image" in refused(cage, files, "--tag", "pp")
    imported(cage, old_docker((["a:1"], [USR], None), (["a:2"], [USR], None)))
    root = cage.write("root.tar", archive())
    cage.fails("BAD_ARCHIVE", "image", "import", root, "no", "--tag", "app")


def test_layers_indexes_and_documents_are_bounded(cage):
    imported(cage, oci([USR] * 256))
    refused(cage, oci([USR] * 257), code="TOO_LARGE")
    refused(cage, oci([USR], {**config_of([USR]), "pad": "x" * (4 << 20)}), code="TOO_LARGE")
    assert "after its end" in refused(cage, oci([USR + bytes(17 << 20)]))

    layout = Layout()
    nested = layout.image([USR])
    imported(cage, layout.index(*[nested] * 1000))
    refused(cage, layout.index(*[nested] * 1001), code="TOO_LARGE")
    for _ in range(3):
        nested = layout.blob({"manifests": [nested]})
    imported(cage, layout.index(nested))
    refused(cage, layout.index(layout.blob({"manifests": [nested]})), code="TOO_LARGE")


def test_a_build_says_what_it_lacks_before_it_runs_anything(cage):
    cage.write("context/Dockerfile", "FROM scratch\n")
    build = ("image", "build", "context", "no")
    env = {"PATH": "/nonexistent", "TMPDIR": str(cage.dir / "home")}
    assert "install buildah" in cage.fails("IMAGE_BUILD_FAILED", *build, status=3, env=env)
    cage.fails("IMAGE_NOT_FOUND", *build, "--base", "absent", env=env)
    cage.fails("NOT_FOUND", *build, "--file", "absent", env=env)
    cage.fails("BAD_VALUE", *build, "--build-arg", "HOME", env=env)
    cage.fails("USAGE", *build, "--mirror", "file:/mirror", env=env)
    cage.fails("USAGE", *build, "--tag", "app", env=env)
    cage.fails("USAGE", *build[:3], env=env)
    cage.fails("USAGE", "image", "build", "office", "no", "--base", "office", env=env)
    assert not (cage.dir / "no").exists() and os.listdir(cage.dir / "home") == []
