"""Fewer steps: those that have passed on the same inputs are left out."""
