"""Due dates and billing periods."""

import calendar
from datetime import timedelta


def due_date(issued, days=30):
    """The day on which payment is due. A weekend gives way to the Monday after it."""
    due = issued + timedelta(days=days)
    while due.weekday() >= calendar.SATURDAY:
        due += timedelta(days=1)
    return due


def add_months(start, months):
    """The same day of the month, so many months later."""
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    day = start.day
    return start.replace(year=year, month=month + 1, day=day)
