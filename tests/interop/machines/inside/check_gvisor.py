"""The second kernel runs on this one."""

from support.gvisor import IN_GUEST
from support.product import shell


def test_a_command_runs_behind_gvisor_and_the_witness_sees_it_open_a_secret(cage):
    world = cage.world({".env": "{{secret.token}}"}, secrets={"token": {}})
    run = cage.play(shell(IN_GUEST), shell("cat .env >/dev/null"), world=world, boundary="gvisor")
    assert run.outputs == ["guest\n", ""] and run.summary["secrets"]["opened"] == ["token"]
    cage("verify")
