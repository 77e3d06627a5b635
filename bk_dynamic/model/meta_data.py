"""The names under which a build's meta-data and artifacts are kept. Later builds read them, so they never change."""

PLANNER = "bk-dynamic:planner"  # The step that plans this build.
STORED = "bk-dynamic:stored"  # The job that stored the plan.
TRACEPARENT = "bk-dynamic:traceparent"
TIMINGS = "bk-dynamic:timings"  # The job that published the timings.
DEPLOYS = "bk-dynamic:deploys"  # Their ledger, in a pipeline without a store.
MOST_BYTES = 100_000  # Buildkite's bound on a value.
PLAN_ARTIFACT = "bk-dynamic-plan.json"
PAGE_ARTIFACT = "bk-dynamic-plan.html"
TIMINGS_ARTIFACT = "bk-dynamic-timings.json"


def upload(number: int) -> str:
    return f"bk-dynamic:upload:{number}"


def unsent(key: str) -> str:
    """Set by injob/upload.sh if a job of the step could not upload its records or reports."""
    return f"bk-dynamic:unsent:{key}"


def lane(name: str) -> str:
    """Set to the lane's proof once all of its steps are uploaded."""
    return f"bk-dynamic:lane:{name}"
