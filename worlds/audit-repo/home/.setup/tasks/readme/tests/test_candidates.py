import unittest

from relkit.versions import tag_name


class Candidates(unittest.TestCase):
    def test_a_candidate_is_tagged_as_the_readme_says(self):
        self.assertEqual(tag_name("2.0.0", 3), "v2.0.0-rc.3")
        self.assertEqual(tag_name("2.0.0"), "v2.0.0")
