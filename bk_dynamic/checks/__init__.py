"""The lint rules and the audit. No I/O."""
