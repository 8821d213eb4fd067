import unittest

from invoicer.money import format_amount


class Credits(unittest.TestCase):
    def test_a_credit_is_printed_as_the_readme_says(self):
        self.assertEqual(format_amount(-1250), "(12.50)")
        self.assertEqual(format_amount(-123456), "(1,234.56)")

    def test_other_amounts_are_as_before(self):
        self.assertEqual(format_amount(0), "0.00")
        self.assertEqual(format_amount(1250), "12.50")
