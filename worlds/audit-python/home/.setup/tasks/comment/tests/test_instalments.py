import unittest

from invoicer.instalments import split


class Instalments(unittest.TestCase):
    def test_no_cent_is_lost(self):
        for cents in range(200):
            self.assertEqual(sum(split(cents, 7)), cents)

    def test_the_first_instalments_take_the_remainder(self):
        self.assertEqual(split(101, 3), [34, 34, 33])
