"""Sharding for any test runner: by files, by folders, or by the runner's own split."""
