import unittest

from invoicer.payees import clean_account


class Payees(unittest.TestCase):
    def test_spaces_and_case_do_not_matter(self):
        self.assertEqual(clean_account("gb82 west 1234 5698 7654 32"), "GB82WEST12345698765432")

    def test_a_mistyped_digit_is_refused(self):
        with self.assertRaises(ValueError):
            clean_account("GB82 WEST 1234 5698 7654 33")
