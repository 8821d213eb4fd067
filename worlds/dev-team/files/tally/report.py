"""An invoice as text."""

from tally import invoice, money


def render(lines):
    text = ""
    for line in lines:
        text = text + line[0] + ": " + money.show(line[1] * line[2]) + "\n"
    return text + "Total: " + money.show(invoice.subtotal(lines))
