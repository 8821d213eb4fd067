"""Release notes, from the subjects of commits."""

import re

SUBJECT = re.compile(r"(?P<kind>\w+)(\((?P<scope>[\w-]+)\))?: (?P<text>.+)")


def parse_subject(subject):
    """The kind and the text of a subject such as "fix(cli): accept an empty file"."""
    match = SUBJECT.fullmatch(subject)
    if not match:
        raise ValueError(f"cannot read the subject: {subject}")
    return match["kind"], match["text"]


def entry(text, number):
    """One line of the notes, for the pull request with this number."""
    return f"- {text} #{number}"
