"""Automatic sharding: how many jobs a step gets, what each runs, and the check that each test ran once."""
