"""Thin doors to git, the agent binary, the REST API and OTLP."""
