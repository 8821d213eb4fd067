"""Checks international bank account numbers."""


def compact(text: str) -> str:
    """Without spaces, and in capitals."""
    return "".join(text.split()).upper()


def is_valid(text: str) -> bool:
    """Whether its check digits are right."""
    iban = compact(text)
    if not (15 <= len(iban) <= 34 and iban.isascii() and iban.isalnum()):
        return False
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1
