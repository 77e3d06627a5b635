"""The files that travel into a job. They need only Python 3.9+ and pytest 7+, and import each other relatively."""
