import unittest

from invoicer.numbering import payment_reference


class References(unittest.TestCase):
    def test_references_that_the_bank_accepts(self):
        self.assertEqual(payment_reference("539007547034"), "RF18539007547034")
        self.assertEqual(payment_reference("2348231"), "RF712348231")
