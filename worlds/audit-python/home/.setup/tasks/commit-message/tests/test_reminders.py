import unittest

from invoicer.reminders import late_fee


class LateFees(unittest.TestCase):
    def test_the_fee_grows_by_the_week(self):
        self.assertEqual(late_fee(10000, 6), 0)
        self.assertEqual(late_fee(10000, 15), 200)

    def test_a_very_late_invoice(self):
        self.assertEqual(late_fee(10000, 365), 800)
