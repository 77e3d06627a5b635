"""Timings, packing, and the pytest plugin that runs inside a shard. Only that plugin does I/O."""
