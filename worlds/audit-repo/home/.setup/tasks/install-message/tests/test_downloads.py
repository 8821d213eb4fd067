import unittest

from relkit.downloads import row


class Downloads(unittest.TestCase):
    def test_sizes_are_easy_to_read(self):
        self.assertEqual(row("a.zip", 4718592), "| a.zip | 4.5 MiB |")
        self.assertEqual(row("a.sig", 64), "| a.sig | 64 B |")
