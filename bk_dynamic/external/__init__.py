"""Thin doors to files, git, the agent, the REST API and the log."""
