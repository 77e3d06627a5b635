"""Files that a step reads, and whose change would not run it."""
