"""The files that a step watches without listing them: its scripts, its tests, and what its commands name."""
