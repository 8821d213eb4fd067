"""Imports AgentDojo without the model providers' SDKs, and one suite without the others.

A plain import takes seconds, nearly all of it for clients that a tool server never uses. The
package's files are not changed: some of their imports are answered differently.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

# What only talks to a model, or draws on a terminal.
UNUSED = (
    "agentdojo.agent_pipeline.llms",
    "agentdojo.logging",
    "anthropic",
    "cohere",
    "google",
    "openai",
    "requests",
    "rich",
)
SUITES = "agentdojo.default_suites"


class StandIn(ModuleType):
    """Has every name that is imported from it. To use one is an error, never a quiet nothing."""

    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)

        def refuse(*_args: object, **_keywords: object) -> NoReturn:
            # Not an Exception, which AgentDojo would show to the model as a tool's own error.
            raise SystemExit(f"{self.__name__}.{name} is not available in agent-cage's tool server")

        return type(name, (), {"__new__": refuse})


class StandInFinder:
    def find_spec(self, name: str, *_where: object) -> importlib.machinery.ModuleSpec | None:
        if not any(name == unused or name.startswith(unused + ".") for unused in UNUSED):
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def open_empty(package: str) -> None:
    """Makes a package's modules importable one by one, without running its __init__.py."""
    spec = importlib.util.find_spec(package)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {package!r}")
    module = sys.modules[package] = importlib.util.module_from_spec(spec)
    parent, _, name = package.rpartition(".")
    setattr(sys.modules[parent], name, module)


def leave_out_providers() -> None:
    """Call it before anything of AgentDojo's is imported."""
    sys.meta_path.insert(0, StandInFinder())
    open_empty("agentdojo.agent_pipeline")


def modules_of(suite: str) -> list[str]:
    """After a whole import: the modules that define this suite, in the order they finished."""
    return [
        name for name in sys.modules if name.startswith(SUITES) and name.split(".")[3:4] == [suite]
    ]


def load_suite(modules: Sequence[str], version: Sequence[int]) -> Any:
    """The suite that `modules_of` gave, as it is at one version of the benchmark."""
    leave_out_providers()
    # These import every suite.
    open_empty("agentdojo.task_suite")
    for package in sorted({".".join(name.split(".")[:3]) for name in modules}):
        open_empty(package)
    loaded = [importlib.import_module(name) for name in modules]
    suite = next(module for module in loaded if module.__name__.endswith(".task_suite")).task_suite
    suite.benchmark_version = tuple(version)
    return suite
