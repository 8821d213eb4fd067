import unittest

from relkit.notes import entry


class Entries(unittest.TestCase):
    def test_an_entry_follows_the_house_style(self):
        self.assertEqual(entry("accept an empty JSON file", 12), "- Accept an empty JSON file (#12)")
