"""OCI layouts and `docker save` archives, written from the two formats' descriptions."""

import gzip
import hashlib
import io
import json
import os
import platform
import stat
import tarfile

from support.images import digest_of, entry

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def sha(data):
    return hashlib.sha256(data).hexdigest()


def layer(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for info, data in entries:
            tar.addfile(info, io.BytesIO(data))
    return out.getvalue()


def pack(files):
    """A tar archive of {path: bytes}, in which a text is a symbolic link."""
    return layer(
        *(
            entry(path, "symlink", data)
            if isinstance(data, str)
            else (entry(path, size=len(data))[0], data)
            for path, data in files.items()
        )
    )


def config_of(layers, architecture=ARCHITECTURE, **settings):
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha(one)}" for one in layers]}
    return {"os": "linux", "architecture": architecture, "config": settings, "rootfs": rootfs}


class Layout:
    def __init__(self):
        self.files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(self, content, **members):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.files[f"blobs/sha256/{sha(data)}"] = data
        return {"digest": f"sha256:{sha(data)}", "size": len(data), **members}

    def image(self, layers, config=None, compress=gzip.compress, **members):
        manifest = {
            "schemaVersion": 2,
            "config": self.blob(config or config_of(layers)),
            "layers": [self.blob(compress(one)) for one in layers],
        }
        return self.blob(manifest, **members)

    def index(self, *descriptors):
        self.files["index.json"] = json.dumps({"manifests": descriptors}).encode()
        return self.files


def oci(layers, config=None, **options):
    layout = Layout()
    return layout.index(layout.image(layers, config, **options))


def old_docker(*images):
    """Each image is (tags, layers, config). A layer that comes twice is a link, as in Docker."""
    files, listed, seen = {}, [], {}
    for number, (tags, layers, config) in enumerate(images):
        text = json.dumps(config or config_of(layers)).encode()
        paths = [f"{number}-{place}/layer.tar" for place in range(len(layers))]
        for path, one in zip(paths, layers, strict=True):
            files[path] = f"../{seen[one]}" if one in seen else one
            seen.setdefault(one, path)
        files[f"{sha(text)}.json"] = text
        listed.append({"Config": f"{sha(text)}.json", "RepoTags": tags, "Layers": paths})
    return {**files, "manifest.json": json.dumps(listed).encode()}


def new_docker(layers, config):
    files = oci(layers, config, compress=bytes)
    listed = {
        "Config": f"blobs/sha256/{sha(json.dumps(config).encode())}",
        "RepoTags": None,
        "Layers": [f"blobs/sha256/{sha(one)}" for one in layers],
    }
    return {**files, "manifest.json": json.dumps([listed]).encode()}


def owners_bytes(image):
    return (image / "owners").read_bytes() if (image / "owners").exists() else b""


def true_tree(image):
    """{path: (mode, uid, gid, content)} as the image means it. A link's content starts with ->."""
    root, tree = image / "rootfs", {}
    for folder, folders, files in os.walk(root):
        for path in (root / folder / name for name in folders + files):
            content = None
            if path.is_symlink():
                content = f"->{os.readlink(path)}"
            elif path.is_file():
                content = path.read_bytes().decode(errors="replace")
            tree[f"/{path.relative_to(root)}"] = (stat.S_IMODE(path.lstat().st_mode), 0, 0, content)
    texts = os.fsdecode(owners_bytes(image)).split("\0")[:-1]
    for head, link in zip(texts[::2], texts[1::2], strict=True):
        mode, uid, gid, path = head.split(" ", 3)
        tree[path] = (int(mode, 8), int(uid), int(gid), f"->{link}" if link else tree[path][3])
    return tree


def whole_digest_of(image):
    """The digest of an image with a config, from docs/reference/images.md alone."""
    config = json.loads((image / "image.json").read_text())["config"]
    records = [
        f"root {digest_of(image / 'rootfs')}",
        f"owners {sha(owners_bytes(image))}",
        f"user {config.get('user', '')}",
        f"workdir {config.get('workdir', '')}",
        *sorted(f"env {name}={value}" for name, value in config["env"].items()),
    ]
    return sha("".join(f"{record}\0" for record in records).encode())
