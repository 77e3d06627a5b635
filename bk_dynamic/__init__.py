"""A Buildkite plugin that runs only the steps a change needs, and says why."""

__version__ = "0.3.0"
