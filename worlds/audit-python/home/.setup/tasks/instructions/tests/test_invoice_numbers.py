import unittest

from invoicer.numbering import invoice_number


class InvoiceNumbers(unittest.TestCase):
    def test_they_follow_the_convention(self):
        self.assertEqual(invoice_number(2024, 42), "INV-2024-00042")

    def test_they_sort_as_text(self):
        self.assertLess(invoice_number(2024, 9), invoice_number(2024, 10))
