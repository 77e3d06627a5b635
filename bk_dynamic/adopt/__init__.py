"""From an existing pipeline to our files: what `init` does, less the writing."""
