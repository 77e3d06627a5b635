"""Measures the reuse of tests on any pytest project, beside pytest-testmon."""
