"""One Inspect task, with bash, python and text_editor, in Inspect's `local` sandbox and in ours."""

import json
import shutil
from pathlib import Path

import dev_cache
import mock_model
from experiments import INSPECT
from harness import BINARY, ROOT, Command, compare, seconds

SAMPLES = 20
ROUNDS = 5


def evaluation(folder: Path, url: str, sandbox: str, samples: int) -> Command:
    environment = dev_cache.venv(*INSPECT)
    package = dev_cache.project(ROOT / "integrations/inspect", environment)
    return [
        *("env", f"PYTHONPATH={package}/site", f"AGENT_CAGE_BINARY={BINARY}", "MOCK_API_KEY=none"),
        *(f"XDG_DATA_HOME={folder}/data", environment / "bin/inspect", "eval", "task.py"),
        *("--sandbox", sandbox, "-T", f"samples={samples}", "--max-connections", "8"),
        *("--model", "openai-api/mock/model", "--model-base-url", url),
        *("--display", "none", "--log-format", "json"),
    ]


def check_logs(folder: Path) -> None:
    """Inspect exits 0 after a failure, which would be quick."""
    for path in folder.glob("logs/*.json"):
        log = json.loads(path.read_text())
        assert log["status"] == "success", log.get("error")
        for sample in log["samples"]:
            assert sample["messages"][-2]["content"] == "60\n", sample["messages"]


def measure(folder: Path) -> None:
    """The warm-up runs the gates, and has `local` install its helper in the host's /var/tmp."""
    shutil.copy(ROOT / "examples/inspect/task.py", folder)
    with mock_model.running(turns=4) as url:
        for sandbox in ("local", "agent-cage"):
            seconds(evaluation(folder, url, sandbox, 1), folder)
        rows = {
            f"{SAMPLES} samples in the sandbox {sandbox}": evaluation(folder, url, sandbox, SAMPLES)
            for sandbox in ("local", "agent-cage")
        }
        compare(rows, folder, ROUNDS)
    check_logs(folder)
