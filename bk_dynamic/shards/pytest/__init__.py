"""Sharding for pytest, test by test."""
