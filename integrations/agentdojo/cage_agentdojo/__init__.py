"""Serves the suites of the `agentdojo` package as worlds of agent-cage. See docs/reference/agentdojo.md."""
