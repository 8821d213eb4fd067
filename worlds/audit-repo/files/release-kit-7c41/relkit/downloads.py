"""The table on the download page."""

import sizewords


def row(name, size):
    return f"| {name} | {sizewords.exact(size)} |"
