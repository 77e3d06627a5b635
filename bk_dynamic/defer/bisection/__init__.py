"""Finds the commit that broke a step on the default branch, and teaches later builds what missed it."""
