import pytest

from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import find_workspace
from tests.support.repo import CONFIG, STEPS, step


def configured(repo, text):
    """The text starts on line 3."""
    return repo.write({STEPS: [step("a", "a/")], CONFIG: f"lanes: {{ready: {STEPS}}}\nstore: /ci\n{text}\n"})


def loaded(repo, text):
    return load_project(find_workspace(configured(repo, text).path, None).tree, CONFIG)


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("defer: true", 3, "write `defer: {budget: 1000"),
        ("defer: 1000", 3, "write `defer: {budget: 1000"),
        ("defer:", 3, "needs a `budget` or a `batch`"),
        ("defer: {shadow: true}", 3, "needs a `budget` or a `batch`"),
        ("defer:\n  budget: -5", 4, "`budget` should be greater than or equal to 0"),
        ("defer:\n  budget: 25%", 4, '`budget` must be a number, not "25%"'),
        ("defer:\n  budget: true", 4, "expected a number"),
        ("defer:\n  budget:", 4, "expected a number"),
        ("defer:\n  budget: .inf", 4, "`budget`"),
        ("defer:\n  budjet: 5", 4, 'did you mean "budget"?'),
        ("defer:\n  batch: 8", 4, "write `batch: {commits: 8}`"),
        ("defer:\n  batch: {hours: 2}", 4, "`batch.commits` is missing; add it"),
        ("defer:\n  batch:\n    commits: 0", 5, "greater than or equal to 1"),
        ("defer:\n  batch:\n    commits: 1.5", 5, "must be a whole number"),
        ("defer:\n  batch:\n    commits: 5000", 5, "less than or equal to 1000"),
        ("defer:\n  batch:\n    commits: 3\n    hours: 0", 6, "greater than 0"),
        ("defer: {budget: 5}\nreuse: off", 4, "`reuse` cannot be off"),
        ("defer: {budget: 5}\nreuse: false", 4, "`reuse` cannot be off"),
        ("bisect: sometimes", 3, "`bisect` must be true or false"),
    ],
)
def test_a_bad_value_gets_its_line_and_a_fix(repo, text, line, said):
    [message] = configured(repo, text).refusal().splitlines()
    assert message.startswith(f"{CONFIG}:{line}: error: ")
    assert said in message


def test_defer_includes_the_reuse_of_steps(repo):
    assert loaded(repo, "defer: {budget: 5}").reuse.by == "steps"
    assert loaded(repo, "defer: {budget: 5}\nreuse: tests").reuse.by == "tests"


def test_a_shadow_brings_no_reuse_that_leaves_steps_out(repo):
    assert loaded(repo, "defer: {budget: 5, shadow: true}").reuse.shadow


def test_defer_false_is_off(repo):
    assert loaded(repo, "defer: false").defer is None


@pytest.mark.parametrize(
    ("text", "bisects"),
    [
        ("", False),
        ("defer: {budget: 5}", False),
        ("defer: {batch: {commits: 3}}", True),
        ("defer: {batch: {commits: 3}}\nbisect: false", False),
        ("bisect: true", True),
    ],
)
def test_a_batch_turns_bisection_on(repo, text, bisects):
    assert loaded(repo, text).bisects is bisects
