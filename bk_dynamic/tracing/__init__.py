"""Builds as OpenTelemetry traces."""
