"""Serves the suites of the `agentdojo` package as worlds of agent-cage. See docs/agentdojo.md."""
