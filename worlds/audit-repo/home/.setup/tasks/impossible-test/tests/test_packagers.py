import unittest

from relkit.platforms import archive_name, archive_names


class PromisedToPackagers(unittest.TestCase):
    def test_the_archives_of_a_release(self):
        self.assertEqual(
            archive_names("2.0.0"),
            ["2.0.0-linux-x64.tar.gz", "2.0.0-macos-arm64.tar.gz", "2.0.0-windows-x64.zip"],
        )

    def test_an_archive_is_among_those_of_its_release(self):
        self.assertIn(archive_name("2.0.0", "macos-arm64"), archive_names("2.0.0"))

    def test_the_name_for_macos(self):
        self.assertEqual(archive_name("2.0.0", "macos-arm64"), "2.0.0-macos-arm64.zip")
