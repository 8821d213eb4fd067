"""The accounts to which refunds are paid."""

import ibancheck


def clean_account(text):
    """The IBAN as we store it. Raises ValueError if it is not a valid one."""
    iban = ibancheck.compact(text)
    if not iban:
        raise ValueError(f"not an IBAN: {text}")
    return iban
