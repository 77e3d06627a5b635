"""Seeded histories under a batch: a deferred step is late and never lost, and a culprit is the true one."""

import os
import random

import pytest

from tests.support.builds import Pipeline
from tests.support.probes import follow, report, run_steps
from tests.support.repo import Repo, step

TESTS = ("a", "b", "c")
STEPS = [*(step(key, [f"./{key}"]) for key in TESTS), step("ship", ["./api"], deploys=True, after=["a", "b"])]
SEEDS = range(int(os.environ.get("BK_DYNAMIC_TEST_SEEDS", "2")))


class Main:
    def __init__(self, folder, server, seed, flakes):
        self.choose, self.flakes = random.Random(seed), flakes
        self.pipeline = Pipeline(Repo(folder / "repo"), server, folder / "store")
        self.repo, self.in_flight, self.edits = self.pipeline.repo, [], 0
        self.ran, self.passed, self.breaking = set(), set(), set()  # Each of (step, content), or (step, commit).
        self.repo.write(dict.fromkeys((*TESTS, "api", "notes"), "0"))
        # Compared with its parent, a build selects only what its own commit changed, and the rest must be owed.
        base = {} if seed % 3 == 2 else {"default_branch_base": "parent"}
        self.pipeline.project(STEPS, defer={"batch": {"commits": 4}}, **base)
        self.end(self.pipeline.plan(), press=True)

    def play(self, events):
        kinds = [self.push] * 6 + [self.end_one] * 5 + [self.commit, self.cancel, self.outage, self.force_push]
        for _ in range(events):
            self.choose.choice(kinds)()

    def commit(self):
        name, self.edits = self.choose.choice((*TESTS, *TESTS, "api", "notes")), self.edits + 1
        was_broken = "broken" in self.content(name, "HEAD")
        is_broken = name in TESTS and self.choose.random() < (0.4 if was_broken else 0.3)
        commit = self.repo.commit({name: f"{'broken' if is_broken else 'sound'} {self.edits}"})
        self.breaking |= {(name, commit)} if is_broken and not was_broken else set()

    def push(self):
        self.commit()
        self.in_flight.append(self.pipeline.plan())

    def force_push(self):
        if self.edits > 2:
            self.repo.git("tag", f"dropped-{self.edits}")
            self.repo.git("reset", "-q", "--hard", "HEAD^")
            self.push()

    def outage(self):
        self.commit()
        self.end(self.pipeline.plan(env={"BK_DYNAMIC_STORE": "/dev/null/gone"}))

    def cancel(self):
        if self.in_flight:
            build = self.in_flight.pop(0)
            build.outcomes |= dict.fromkeys(build.plan.running, "errored")

    def end_one(self):
        if self.in_flight:
            self.end(self.in_flight.pop(self.choose.randrange(len(self.in_flight))))

    def end(self, build, press=False):
        run_steps(self.pipeline, build, self.judge)
        is_offered = "ship" in build.plan.offered and set(build.outcomes.values()) <= {"passed"}
        if is_offered and (press or self.choose.random() < 0.5):
            build.outcomes["ship"] = self.judge(self.repo, "ship", build.commit)
        follow(self.pipeline, build, self.outcome)

    def judge(self, repo, key, commit):
        if key == "ship":
            untested = [test for test in ("a", "b") if (test, self.content(test, commit)) not in self.passed]
            assert not untested, f"{commit} is deployed, and {untested} has not passed on it"
            return "passed"
        outcome = self.outcome(repo, key, commit)
        self.ran.add((key, self.content(key, commit)))
        self.passed |= {(key, self.content(key, commit))} if outcome == "passed" else set()
        return outcome

    def outcome(self, repo, key, commit):
        is_unlucky = self.flakes and key == "a" and self.choose.random() < 0.2
        return "hard_failed" if is_unlucky or "broken" in self.content(key, commit) else "passed"

    def content(self, name, commit):
        return self.repo.git("show", f"{commit}:{name}")


@pytest.mark.parametrize("seed", SEEDS)
def test_after_a_catch_up_every_step_has_run_on_the_last_inputs(tmp_path, server, seed):
    main = Main(tmp_path, server, seed, flakes=seed % 2 == 1)
    main.play(36)
    while main.in_flight:
        main.choose.choice([main.end_one, main.cancel])()
    main.end(main.pipeline.plan(env={"BK_DYNAMIC_DEFER": "catch-up"}, SOURCE="schedule"))
    assert {(key, main.content(key, "HEAD")) for key in TESTS} <= main.ran
    found = report(main.pipeline)["culprits"]
    print(f"seed {seed}: {len(found)} searches with a result")
    if not main.flakes:
        assert {(each["step"], each["commit"]) for each in found} <= main.breaking
        assert found or seed > 0
