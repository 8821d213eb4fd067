"""A stored release, and what it means to give at least what that release gave."""

import json
import shutil

import pytest

from support.product import ROOT

FIXTURES = ROOT / "tests/fixtures"
# Lists that hold a row for each metric. A later build may know more metrics.
GROWING = ("rows",)


class Release:
    def __init__(self, folder):
        self.dir = folder
        self.version = folder.name.removeprefix("release-")

    def read(self, name):
        return json.loads((self.dir / f"{name}.json").read_text())

    def __repr__(self):
        return self.version

    def copy_lab(self, cage):
        """Puts the folder in which the release worked in place of the cage's own."""
        shutil.copytree(self.dir / "lab", cage.dir, dirs_exist_ok=True)


RELEASES = [Release(folder) for folder in sorted(FIXTURES.glob("release-*"))]

each_release = pytest.mark.parametrize("release", RELEASES, ids=repr)


def each(name):
    """Runs a test with every `entry` of every release's NAME.json."""
    cases = [
        pytest.param(release, entry, id=f"{release}-{title}")
        for release in RELEASES
        for title, entry in release.read(name).items()
    ]
    return pytest.mark.parametrize(("release", "entry"), cases)


def losses(old, new, at="$"):
    """All that `old` has and `new` lacks or changes. An object may gain members."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{at}.{name} is gone" for name in old if name not in new]
        for name in old:
            found += losses(old[name], new[name], f"{at}.{name}") if name in new else []
        return found
    if isinstance(old, list) and isinstance(new, list):
        if at.rpartition(".")[2] in GROWING:
            return lost_rows(old, new, at)
        if len(old) != len(new):
            return [f"{at} had {len(old)} items and has {len(new)}: {new!r:.300}"]
        return [loss for i in range(len(old)) for loss in losses(old[i], new[i], f"{at}[{i}]")]
    same = old == new and isinstance(old, bool) == isinstance(new, bool)
    return [] if same else [f"{at} was {old!r:.300} and is {new!r:.300}"]


def lost_rows(old, new, at):
    """The old rows must all be there, in their order."""
    rest = iter(new)
    for number, row in enumerate(old):
        if not any(not losses(row, other) for other in rest):
            return [f"{at}[{number}] is gone or changed: {row!r:.600}"]
    return []
