"""Serves the `agentdojo` package's suites as worlds. See docs/reference/agentdojo.md."""
