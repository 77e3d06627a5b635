"""Timings: our own file, other tools' files, and how builds learn and publish them."""
