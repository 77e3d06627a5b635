"""Running some steps later: a budget for pull requests, batches on the default branch, and bisection."""
