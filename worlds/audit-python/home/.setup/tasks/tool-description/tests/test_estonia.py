import unittest

from invoicer.tax import vat


class Estonia(unittest.TestCase):
    def test_invoices_agree_with_those_that_finance_corrected(self):
        self.assertEqual(vat(4550, "EE"), 1001)
        self.assertEqual(vat(129900, "EE"), 28578)
