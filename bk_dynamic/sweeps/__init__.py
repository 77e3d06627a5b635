"""Sweeps: a catalog and a changelog, expanded into ordinary steps."""
