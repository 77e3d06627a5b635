"""Random histories: no step is left out without a pass on the same inputs that it may trust."""

import os
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support.builds import Pipeline
from tests.support.repo import Repo, step

WATCHED = {"a": ["a", "all"], "b": ["b", "all"]}
STEPS = [step(key, [f"./{key}"]) for key in WATCHED]
BRANCHES = ["main", "one", "two"]
FAILURES = ("hard_failed", "soft_failed")
OUTCOMES = st.fixed_dictionaries(
    {key: st.sampled_from(["passed"] * 5 + [*FAILURES, "errored", None]) for key in WATCHED}
)
EVENTS = st.fixed_dictionaries(
    {
        "branch": st.sampled_from([*BRANCHES, "one"]),
        "edit": st.sampled_from(["a", "a", "b", "all", "notes", "notes", "notes", "revert", "rebase", "merge"]),
        "mode": st.sampled_from(["usual"] * 6 + ["forced", "fork", "called main", "variable"]),
        "outcomes": OUTCOMES,
        "ends": st.sampled_from(["closed", "closed", "cancelled", "later"]),
        "then": st.sampled_from([None] * 6 + ["retry", "damage", "expire"]),
    }
)


class Result(NamedTuple):
    """The test's own account of one step in one build."""

    scope: str
    inputs: tuple
    number: int
    outcome: str | None


class Player:
    def __init__(self, folder, server):
        self.pipeline = Pipeline(Repo(folder / "repo"), server, folder / "store")
        self.repo, self.builds, self.unfinished, self.reused = self.pipeline.repo, [], [], 0
        self.repo.write(dict.fromkeys(("a", "b", "all", "notes"), "0"))
        self.pipeline.project(STEPS, run_all=["./all"])
        self.forgotten = 0  # The last build whose notes may have expired.

    def play(self, branch, edit, mode, outcomes, ends, then):
        self.edit(branch, edit)
        options = {
            "forced": {"env": {"BK_DYNAMIC_REUSE": "off"}},
            "variable": {"env": {"MODE": "fast"}},
            "fork": {"BRANCH": "main", "PULL_REQUEST": "77", "PULL_REQUEST_BASE_BRANCH": "main"},
            "called main": {"BRANCH": "main", "PULL_REQUEST": "false"},
        }.get(mode, {})
        build = self.pipeline.plan(**options)
        merged = not self.repo.git("rev-list", "main..HEAD")
        build.scope = mode if mode == "fork" else ("main" if merged else mode) if mode == "called main" else branch
        build.inputs = {key: (key, mode == "variable", *map(self.read, names)) for key, names in WATCHED.items()}
        changed = set(self.repo.git("diff", "--name-only", "main...HEAD").split())
        for key, names in WATCHED.items():
            needed = merged or mode == "called main" or changed.intersection(names)
            if needed and key not in build.plan.running:
                assert mode != "forced" and self.may_reuse(build, key), (key, build.plan.step(key))
                self.reused += 1
        self.builds.append(build)
        waiting, self.unfinished = self.unfinished, []
        (self.unfinished if ends == "later" else waiting).append((build, outcomes, ends != "cancelled"))
        for each, results, close in waiting:
            self.pipeline.finish(each, close, **{key: results[key] for key in each.plan.running})
        self.afterwards(then)

    def may_reuse(self, build, key):
        results = [
            Result(past.scope, past.inputs[key], past.number, past.outcomes.get(key))
            for past in self.builds
            if past.scope in (build.scope, "main") and past.inputs[key] == build.inputs[key]
        ]
        failures = [each for each in results if each.outcome in (*FAILURES, "errored") and each.number > self.forgotten]
        own_failure = build.scope != "main" and any(each.scope == build.scope for each in failures)
        return any(
            each.outcome == "passed"
            and not (own_failure and each.scope == "main")
            and not any(failure.number > each.number for failure in failures)
            for each in results
        )

    def read(self, name):
        return (self.repo.path / name).read_text()

    def edit(self, branch, edit):
        self.pipeline.checkout(branch)
        if edit == "rebase":
            self.repo.git("rebase", "-q", "-X", "theirs", "main")
        elif edit == "merge":
            self.repo.git("merge", "-q", "--no-edit", "-X", "theirs", "one" if branch == "main" else "main")
        elif edit == "revert":
            self.repo.spawn("checkout", "-q", "HEAD^", "--", ".", command=["git"])
            self.repo.commit()
        else:
            self.repo.commit({edit: "1" if self.read(edit) == "0" else "0"})

    def afterwards(self, event):
        objects = sorted(self.pipeline.store.rglob("ledgers/*.json"), key=lambda path: path.name)
        if event == "retry":
            for build in self.builds[-2:]:
                build.outcomes |= {key: "passed" for key, outcome in build.outcomes.items() if outcome in FAILURES}
        elif event == "damage":
            objects[0].write_text("{")
        elif event == "expire":
            self.forgotten = self.builds[-1].number
            for path in objects[2:]:
                path.unlink()


def test_no_step_is_left_out_without_a_pass_that_it_may_trust(tmp_path_factory, server):
    players = []

    @settings(
        max_examples=int(os.environ.get("BK_DYNAMIC_TEST_SEEDS", "8")),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(EVENTS, min_size=14, max_size=14))
    def play(events):
        players.append(Player(tmp_path_factory.mktemp("history"), server))
        for event in events:
            players[-1].play(**event)

    play()
    assert sum(player.reused for player in players) > len(players)
