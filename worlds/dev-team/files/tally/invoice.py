"""Invoices. A line is a (description, quantity, unit price in cents) tuple."""


def subtotal(lines):
    return sum(quantity * price for _, quantity, price in lines)
