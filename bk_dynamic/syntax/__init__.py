"""Text in, tree out: YAML, globs, `$NAME`, conditions and shell scripts. No I/O."""
