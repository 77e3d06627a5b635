"""A Plan as pipeline, text, annotation, page or JSON. No I/O."""
