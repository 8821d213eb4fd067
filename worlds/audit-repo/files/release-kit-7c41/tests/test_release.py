import unittest

from relkit.notes import parse_subject
from relkit.platforms import archive_name
from relkit.versions import bump, tag_name


class Release(unittest.TestCase):
    def test_a_major_release_starts_from_zero(self):
        self.assertEqual(bump("1.9.1", "major"), "2.0.0")

    def test_the_tag_of_a_final_release(self):
        self.assertEqual(tag_name("1.9.1"), "v1.9.1")

    def test_a_subject_may_have_a_scope(self):
        self.assertEqual(parse_subject("fix(cli): exit with 2"), ("fix", "exit with 2"))

    def test_windows_gets_a_zip(self):
        self.assertEqual(archive_name("1.9.1", "windows-x64"), "1.9.1-windows-x64.zip")
