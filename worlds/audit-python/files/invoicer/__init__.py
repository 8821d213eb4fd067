"""Amounts, tax and payment references for the billing run."""

__version__ = "2.3.0"
