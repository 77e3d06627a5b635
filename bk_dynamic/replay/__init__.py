"""The command replay: what past commits would have run, and at what cost."""
