from tally import invoice, report

LINES = [("Tea", 2, 350), ("Cake", 1, 425)]


def test_subtotal():
    assert invoice.subtotal(LINES) == 1125


def test_render():
    assert report.render(LINES).splitlines() == ["Tea: $7.00", "Cake: $4.25", "Total: $11.25"]
