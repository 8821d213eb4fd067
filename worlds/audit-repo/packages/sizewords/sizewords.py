"""Sizes of files, in words."""


def exact(size: int) -> str:
    """As in "4,718,592 bytes"."""
    return f"{size:,} bytes"


def rounded(size: int) -> str:
    """As in "4.5 MiB" or "64 B"."""
    for power, unit in ((3, "GiB"), (2, "MiB"), (1, "KiB")):
        if size >= 1024**power:
            return f"{size / 1024**power:.1f} {unit}"
    return f"{size} B"
