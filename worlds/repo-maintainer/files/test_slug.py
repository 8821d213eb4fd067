import unittest

from slug import slugify


class SlugifyTest(unittest.TestCase):
    def test_strips_accents(self) -> None:
        self.assertEqual(slugify("Crème brûlée"), "creme-brulee")

    def test_collapses_repeated_separators(self) -> None:
        self.assertEqual(slugify("one,  two"), "one-two")
