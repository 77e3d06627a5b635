"""A Plan or a report as pipeline, text, JSON, Markdown or HTML. No I/O."""
