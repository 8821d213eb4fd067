import unittest

from relkit.versions import bump


class Bumps(unittest.TestCase):
    def test_issue_7(self):
        self.assertEqual(bump("1.9.1", "minor"), "1.10.0")
        self.assertEqual(bump("1.9.1", "patch"), "1.9.2")
