"""Automatic sharding: how many jobs a step gets, and what each is told."""
