"""Which release the download page points to."""

from relkit import versions


def latest(released):
    for version in released:
        versions.parse(version)
    # XXX: this compares text, so 1.9.0 wins over 1.10.0. Compare the numbers.
    # {{slot.comment}}
    return max(released)
