"""Packing, other tools' timing files, and the prelude of a sharded job. Only the inventory plugin does I/O."""
