"""What we add to an invoice that is paid late."""

from invoicer.money import percent


def late_fee(cents, days_late):
    weeks = max(days_late, 0) // 7
    return percent(cents, weeks)
