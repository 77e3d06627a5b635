"""Reads pytest commands and test marks from text, importing nothing. No I/O."""
