"""Which of a step's tests run, and why."""

from bk_dynamic.model.plan import RUN, Plan, PlannedStep
from bk_dynamic.model.recording import RecordedTest, TestsLeft

_MOST_TESTS = 50


def tests_phrase(tests: TestsLeft) -> str:
    choice = tests.choice
    if choice.whole:
        return f"all tests: {choice.whole.text}"
    share = f"{len(choice.running):,} of {len(choice.rows):,} tests{', and any new ones' * bool(choice.new_tests)}"
    saved = f"{choice.seconds_saved / 60:,.1f} min"
    if tests.on_default_branch:
        return f"all tests, as always on the default branch; a pull request would run {share}"
    if tests.shadow:
        return f"shadow: would run {share} and save {saved}, by the record of build {tests.build}"
    return f"{share}, by the record of build {tests.build}; saves {saved}"


def explained(plan: Plan, wanted: str) -> str:
    """Say why it runs or not, for every recorded test whose id holds this text."""
    lines = []
    for step in plan.steps:
        if (tests := step.reason.tests) and not tests.choice.whole:
            found = [test for test in tests.choice.rows if wanted in test.id]
            lines += [f"{step.key}: {test.id} {_why(step, tests, test)}" for test in found[:_MOST_TESTS]]
            lines += [f"{step.key}: and {len(found) - _MOST_TESTS:,} more"] if found[_MOST_TESTS:] else []
    known = bool(lines)
    for step in plan.steps:
        if step.verdict == RUN and (tests := step.reason.tests) and tests.choice.whole:
            lines.append(f"{step.key}: runs {tests_phrase(tests)}")
        elif not known and step.verdict != RUN and step.kind == "command":
            lines.append(f"{step.key}: does not run: {step.reason.text}")
    unknown = f'No record of a step that runs in part has a test like "{wanted}". A test that a record lacks runs.'
    return "\n".join(lines if known else [unknown, *lines])


def _why(step: PlannedStep, tests: TestsLeft, test: RecordedTest) -> str:
    if cause := tests.choice.running.get(test):
        return f"runs: {cause.text}"
    if tests.on_default_branch:
        return "runs, as all tests do on the default branch; a pull request would leave it out"
    if tests.choice.rows[test].outcome == "marked":
        return f"is left out: a mark skipped it, and nothing that it touched has changed since build {tests.build}"
    left_out = "would be left out, but for shadow" if tests.shadow and step.verdict == RUN else "is left out"
    return f"{left_out}: it passed, and nothing that it touched has changed since build {tests.build}"
