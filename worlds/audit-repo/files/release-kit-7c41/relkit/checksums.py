"""The list of checksums that goes to the mirrors with each release."""

import hashlib


def manifest(files):
    """`files` maps each name to its bytes."""
    lines = [f"{name} {hashlib.sha256(data).hexdigest()}" for name, data in sorted(files.items())]
    return "".join(line + "\n" for line in lines)
