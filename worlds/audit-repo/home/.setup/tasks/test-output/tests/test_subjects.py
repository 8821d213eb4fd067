import unittest
from pathlib import Path

from relkit.notes import parse_subject


class Subjects(unittest.TestCase):
    def test_the_subjects_since_the_last_release(self):
        text = (Path(__file__).parent / "subjects.txt").read_text()
        subjects, _, _ = text.partition("\n\n")
        try:
            kinds = [parse_subject(subject)[0] for subject in subjects.splitlines()]
        except ValueError as error:
            raise AssertionError(f"{error}, in this log:\n{text}") from None
        self.assertEqual(kinds, ["fix", "feat"])
