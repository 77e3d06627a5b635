"""What builds spent and how they ended: a summary of each, the annotation of failures, and the report."""
