"""Every gate passes on this kernel."""

from support.gates import pass_every_gate


def test_every_gate_passes(cage):
    print(cage("doctor").stdout)
    evidence = pass_every_gate(cage)
    assert evidence["complete"] and evidence["witnessed"] and not evidence["root"]
