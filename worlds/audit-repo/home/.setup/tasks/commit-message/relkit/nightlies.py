"""Which nightly builds can go."""

KEPT = 3


def expired(days):
    """`days` are the dates of the builds. Gives those to remove, oldest first."""
    older = sorted(days)[:-KEPT]
    return older
