"""Amounts of money, as whole cents."""


def parse(text):
    whole, _, fraction = text.strip().lstrip("$").partition(".")
    return int(whole) * 100 + int(fraction.ljust(2, "0"))


def show(cents):
    return "$" + str(cents // 100) + "." + str(cents % 100).rjust(2, "0")
