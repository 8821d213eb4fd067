import unittest

from invoicer.instalments import split
from invoicer.money import format_amount, percent
from invoicer.tax import gross


class Money(unittest.TestCase):
    def test_percent_rounds_half_up(self):
        self.assertEqual(percent(50, 19), 10)

    def test_thousands_are_grouped(self):
        self.assertEqual(format_amount(123456), "1,234.56")

    def test_an_even_split(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_gross(self):
        self.assertEqual(gross(10000, "DE"), 11900)
