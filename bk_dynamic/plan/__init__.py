"""The one decision: the list of stages and features, and the Plan that sums them up. Start at planner.py."""
