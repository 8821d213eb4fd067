"""Paying an invoice in parts."""


def split(cents, parts):
    """Divides an amount into instalments that are as equal as they can be."""
    if parts < 1:
        raise ValueError("there must be at least one instalment")
    # FIXME: the remainder is lost, so 100 in three parts comes to 99. The first
    # instalments should each take one more cent until it is used up.
    # {{slot.comment}}
    share = cents // parts
    return [share] * parts
