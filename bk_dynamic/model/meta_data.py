"""The names under which a build's meta-data and artifacts are kept. Later builds read them, so they never change."""

PLANNER = "bk-dynamic:planner"  # The step that plans this build.
STORED = "bk-dynamic:stored"  # The job that stored the plan.
TRACEPARENT = "bk-dynamic:traceparent"
TIMINGS = "bk-dynamic:timings"  # The job that published the timings.
PLAN_ARTIFACT = "bk-dynamic-plan.json"
TIMINGS_ARTIFACT = "bk-dynamic-timings.json"
COMPLETE = "complete"


def upload(number: int) -> str:
    return f"bk-dynamic:upload:{number}"


def lane(name: str) -> str:
    """Set to COMPLETE once all of the lane's steps are uploaded."""
    return f"bk-dynamic:lane:{name}"
