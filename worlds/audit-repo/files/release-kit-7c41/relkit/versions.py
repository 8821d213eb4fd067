"""Versions of the form MAJOR.MINOR.PATCH."""


def parse(version):
    major, minor, patch = map(int, version.split("."))
    return major, minor, patch


def bump(version, part):
    major, minor, patch = parse(version)
    if part == "major":
        return f"{major + 1}.0.0"
    if part == "minor":
        return f"{major}.{minor + 1}.{patch}"
    if part == "patch":
        return f"{major}.{minor}.{patch + 1}"
    raise ValueError(f"no such part: {part}")


def tag_name(version, candidate=None):
    return f"v{version}" if candidate is None else f"v{version}rc{candidate}"
