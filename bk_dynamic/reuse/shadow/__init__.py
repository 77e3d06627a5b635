"""Shadow mode: run everything, and report what reuse would have saved and missed."""
