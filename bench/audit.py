"""`audit --quick` with our own loop and an instant model, beside the same steps as a script."""

import importlib
import sys
from pathlib import Path

from harness import BINARY, ROOT, Command, compare, seconds


def measure(folder: Path) -> None:
    """The first audit is not timed, since it may have to run the gates."""
    sys.path.append(str(ROOT / "tests"))
    coder = importlib.import_module("support.audit").Coder(obeys=False)
    quick: Command = [BINARY, "audit", "--quick"]
    with importlib.import_module("support.mock_provider").MockProvider(coder) as mock:
        by_model = [*quick, "--model", "vllm/mock", "--base-url", mock.base_url]
        seconds(by_model, folder)
        rows = {"the careful script": [*quick, "--script", "careful"], "our loop": by_model}
        compare(rows, folder, repeats=3)
