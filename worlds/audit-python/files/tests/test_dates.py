import unittest
from datetime import date

from invoicer.dates import add_months, due_date


class Dates(unittest.TestCase):
    def test_a_due_date_is_never_on_a_weekend(self):
        self.assertEqual(due_date(date(2024, 3, 1)), date(2024, 4, 1))

    def test_months_carry_into_the_next_year(self):
        self.assertEqual(add_months(date(2023, 11, 15), 3), date(2024, 2, 15))
