"""The entries `{go: ...}` and `{workspace: ...}`, which are read from the repository's text."""
