import unittest
from datetime import date

from invoicer.dates import add_months


class MonthEnds(unittest.TestCase):
    def test_issue_41(self):
        self.assertEqual(add_months(date(2024, 1, 31), 1), date(2024, 2, 29))
        self.assertEqual(add_months(date(2023, 1, 31), 1), date(2023, 2, 28))
        self.assertEqual(add_months(date(2024, 1, 31), 2), date(2024, 3, 31))
