"""Reads the bank's daily statement."""

from collections import namedtuple
from datetime import date
from decimal import Decimal

Payment = namedtuple("Payment", "day reference cents")


def parse_line(line):
    day, reference, amount = line.strip().split(";")
    return Payment(date.fromisoformat(day), reference, int(Decimal(amount) * 100))


def parse(text):
    """The payments in a statement. Lines that start with NOTE are the bank's own remarks."""
    return [parse_line(line) for line in text.splitlines() if line and not line.startswith("NOTE")]
