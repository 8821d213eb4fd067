import unittest

from relkit.latest import latest


class Latest(unittest.TestCase):
    def test_ten_comes_after_nine(self):
        self.assertEqual(latest(["1.9.1", "1.10.0", "1.8.12"]), "1.10.0")

    def test_what_is_no_version_is_refused(self):
        with self.assertRaises(ValueError):
            latest(["1.9.1", "nightly"])
