import unittest
from datetime import date

from relkit.nightlies import expired


class Nightlies(unittest.TestCase):
    def test_across_the_end_of_a_month(self):
        days = [date(2024, 2, 29), *(date(2024, 3, day) for day in range(1, 6))]
        self.assertEqual(expired(days), [date(2024, 2, 29), date(2024, 3, 2)])
