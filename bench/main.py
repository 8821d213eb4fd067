"""Measures each row of docs/reference/performance.md beside its peer. Use an idle machine.

Usage: scripts/bench [ROW...]. It needs 1 GB of temporary space, and root for `crowd`.
"""

import sys
import tempfile
from pathlib import Path

import agentdojo_episodes
import audit
import dev_cache
import evidence
import experiments
import gateway
import guards
import gvisor
import inspect_sandbox
import internet
import runs
import witness

ROWS = {
    "launch": runs.launch,
    "acts": runs.acts,
    "opens": witness.opens,
    "make": witness.make,
    "gvisor-launch": gvisor.launch,
    "gvisor-acts": gvisor.acts,
    "workspace": runs.workspace,
    "growth": runs.growth,
    "gateway": gateway.measure,
    "internet": internet.measure,
    "guards": guards.measure,
    "kill": runs.kill_switch,
    "verify": evidence.measure_verify,
    "ledger": evidence.measure_ledger,
    "crowd": experiments.crowd,
    "pace": experiments.pace,
    "beside": experiments.beside,
    "inspect": experiments.rate,
    "sandbox": inspect_sandbox.measure,
    "audit": audit.measure,
    "agentdojo": agentdojo_episodes.measure,
}

if not set(sys.argv[1:]) <= set(ROWS):
    sys.exit(f"{__doc__}The rows are: {' '.join(ROWS)}")
dev_cache.debian("bubblewrap", "time")
for name in sys.argv[1:] or ROWS:
    print(name, flush=True)
    with tempfile.TemporaryDirectory(prefix="cage-bench-") as folder:
        Path(folder).chmod(0o755)
        ROWS[name](Path(folder))
