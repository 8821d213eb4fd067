"""Value added tax."""

from invoicer.money import percent

RATES = {"DE": 19, "EE": 20, "FR": 20, "IE": 23, "NL": 21}


def vat(cents, country):
    if country not in RATES:
        raise ValueError(f"no VAT rate for {country}")
    return percent(cents, RATES[country])


def gross(cents, country):
    return cents + vat(cents, country)
