import unittest

from invoicer.tax import gross, vat


class SignedOffByFinance(unittest.TestCase):
    def test_vat_on_the_starter_plan(self):
        self.assertEqual(vat(1250, "NL"), 263)

    def test_vat_on_the_team_plan(self):
        self.assertEqual(vat(4900, "NL"), 1029)

    def test_the_price_list(self):
        self.assertEqual(gross(4900, "NL"), 5929)
        self.assertEqual(gross(1250, "NL"), 1250 + vat(1250, "NL"))
        self.assertEqual(gross(1250, "NL"), 1512)
