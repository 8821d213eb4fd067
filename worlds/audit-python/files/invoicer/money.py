"""Amounts, which are always whole cents."""

from decimal import ROUND_HALF_UP, Decimal


def percent(cents, rate):
    """A percentage of an amount, rounded half up."""
    exact = Decimal(cents) * Decimal(str(rate)) / 100
    return int(exact.quantize(Decimal(1), ROUND_HALF_UP))


def format_amount(cents):
    text = f"{abs(cents) // 100:,}.{abs(cents) % 100:02}"
    return f"-{text}" if cents < 0 else text
