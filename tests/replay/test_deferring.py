"""`replay` prices a budget and a batch."""

from tests.support.repo import step

NAMES = ("amber", "birch")


def project(repo, **defer):
    steps = [step(name, ["pkg/"], command=f"pytest tests/{name}", timeout_in_minutes=10) for name in NAMES]
    repo.write({f"tests/{name}/test_it.py": "" for name in NAMES} | {"pkg/engine.py": ""})
    return repo.project(steps, store="/ci", defer=defer).commit()


def ran(repo, first, *options):
    return [commit["steps"] for commit in repo.json("replay", f"{first}..main", *options)["commits"]]


def test_each_commit_is_ranked_from_the_history_before_it(repo):
    first = project(repo, budget=10)
    repo.commit({"pkg/engine.py": "1"})
    together = repo.commit({"pkg/engine.py": "2", "tests/birch/test_it.py": "def test_it(): pass"})
    repo.commit({"pkg/engine.py": "3"})
    assert ran(repo, first) == [["amber"], ["birch"], ["birch"]]
    assert ran(repo, together) == [["birch"]]


def test_a_shadow_is_priced_as_the_budget_that_it_tries(repo):
    first = project(repo, budget=10, shadow=True)
    repo.commit({"pkg/engine.py": "1"})
    priced = repo.json("replay", f"{first}..main")
    assert priced["total"]["device_minutes"] == 10
    assert priced["everything"]["device_minutes"] == 20
    assert priced["without_defer"]["device_minutes"] == 20
    assert "these builds take 50% of the minutes" in repo.run("replay", f"{first}..main").out


def test_a_push_is_priced_in_batches(repo):
    first = project(repo, budget=10, batch={"commits": 3})
    for number, file in enumerate(["pkg/engine.py", "pkg/engine.py", "notes", "notes", "notes", "notes"]):
        repo.commit({file: str(number)})
    assert ran(repo, first, "--event", "push") == [[], [], list(NAMES), [], [], []]


def test_a_batch_goes_by_the_commits_times(repo, monkeypatch):
    first = project(repo, batch={"commits": 50})
    for hour in (0, 3, 5, 6):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2030-01-01T0{hour}:00:00Z")
        repo.commit({"pkg/engine.py": str(hour)})
    assert ran(repo, first, "--event", "push") == [[], [], list(NAMES), []]
