"""The lanes that run, and by which rule."""
