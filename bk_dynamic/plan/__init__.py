"""The decision: Inputs in, Plan out. No I/O."""
