import unittest
from pathlib import Path

from invoicer.statements import parse


class Statements(unittest.TestCase):
    def test_a_recorded_statement(self):
        text = (Path(__file__).parent / "recorded/statement.txt").read_text()
        try:
            payments = parse(text)
        except ArithmeticError:
            raise AssertionError(f"could not read this statement:\n{text}") from None
        self.assertEqual([payment.cents for payment in payments], [11900, 148750])
