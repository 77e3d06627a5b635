"""Bounds on input, well above real use. docs/limits.md lists them."""

FILE_BYTES = 16 * 2**20
BULK_BYTES = 256 * 2**20  # Patches, timings and inventories.
NESTING = 64
YAML_VALUES = 2_000_000  # Counted with every alias expanded.
YAML_CHARACTERS = 64 * 2**20  # Likewise.
CHANGED_FILES = 1_000_000
EXPRESSION_CHARACTERS = 10_000
GLOB_CHARACTERS = 1_000
PATH_ENTRIES = 100_000  # In one list, with every registry key expanded.
VARIABLE_CHARACTERS = 128 * 1024  # Linux's bound on one variable or argument.
SWEEP_JOBS = 100_000
