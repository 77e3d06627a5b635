"""Reuse of tests: records of what each test touched, the comparison of sources, and the choice of tests."""
