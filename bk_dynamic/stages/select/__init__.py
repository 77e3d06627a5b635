"""A verdict and a reason for each step."""
