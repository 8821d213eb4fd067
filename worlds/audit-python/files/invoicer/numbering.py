"""Invoice numbers, and the references that customers quote when they pay."""


def invoice_number(year, sequence):
    if sequence < 1:
        raise ValueError("the sequence starts at 1")
    return f"INV-{year}-{sequence}"


def payment_reference(base):
    """The reference in the form that our bank matches to an invoice."""
    digits = "".join(str(int(character, 36)) for character in f"{base}RF00")
    check = 97 - int(digits) % 97
    return f"RF{check:02}{base}"
