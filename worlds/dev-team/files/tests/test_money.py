from tally import money


def test_parse():
    assert money.parse("$12.50") == 1250


def test_show():
    assert money.show(1205) == "$12.05"
