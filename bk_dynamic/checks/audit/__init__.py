"""Where each test runs, and which run nowhere."""
