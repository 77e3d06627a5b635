"""The commands lint and audit, which the planning job can also run."""
