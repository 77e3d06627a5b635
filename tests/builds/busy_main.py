"""Plays a seeded history of a busy default branch, beside a plain account of all that happened in it."""

import random
import time
from collections import Counter
from dataclasses import dataclass
from unittest import mock

from tests.support.builds import Pipeline
from tests.support.repo import Repo, step

TESTS = ("a", "b")
FILES = (*TESTS, "api", "notes")
STEPS = [*(step(key, [f"./{key}"]) for key in TESTS), step("ship", ["./api"], deploys=True, after=list(TESTS))]
OUTAGE = {"BK_DYNAMIC_STORE": "/dev/null/gone"}


@dataclass
class Result:
    """How one step ended in one build."""

    key: str
    content: str
    outcome: str
    number: int


class BusyMain:
    def __init__(self, folder, server, seed, faults, **config):
        self.choose, self.faults = random.Random(seed), faults
        self.pipeline = Pipeline(Repo(folder / "repo"), server, folder / "store")
        self.repo, self.files = self.pipeline.repo, dict.fromkeys(FILES, "0")
        self.results, self.in_flight, self.ended, self.commits = [], [], [], []  # Results in the order of their ends.
        self.live, self.counts = None, Counter()
        self.repo.write(self.files)
        self.pipeline.project(STEPS, **config)
        first = self.plan()
        self.end(first, sound=True)
        self.deploy(first, "passed")

    def play(self, events):
        usual = [self.push] * 5 + [self.end_one] * 5
        faulty = [self.push_unbuilt, self.push_in_an_outage, self.rebuild, self.retry, self.press, self.press]
        for _ in range(events):
            self.choose.choice(usual + faulty if self.faults else usual)()

    def play_races(self):
        """Play each race that chance seldom makes, with a few chance events before it."""
        races = [self.overtake_a_deploy, self.overtake_a_failure, self.revert_an_outage, self.plan_late]
        for race in self.choose.sample(races, len(races)):
            self.play(7)
            while self.in_flight:
                self.end_one()
            race()

    def overtake_a_deploy(self):
        self.push("api")
        self.push("api")
        self.end(self.in_flight.pop(), sound=True)
        self.end(self.in_flight.pop(), sound=True)
        self.push("notes")

    def overtake_a_failure(self):
        self.push("a", "new")
        self.push("api")
        self.end(self.in_flight.pop(), sound=True)
        self.note(self.in_flight.pop(), "a", "hard_failed")
        self.push("api")

    def revert_an_outage(self):
        self.push("api")
        self.end(self.in_flight.pop(), sound=True)
        deployed = self.files["api"]
        self.push_in_an_outage("api")
        self.push_unbuilt("api", deployed)
        self.push("notes")

    def plan_late(self):
        self.push_unbuilt("api")
        self.push_unbuilt("api")
        self.rebuild(self.commits[-2])

    def push(self, name=None, text=None):
        self.push_unbuilt(name, text)
        self.in_flight.append(self.plan())

    def push_unbuilt(self, name=None, text=None):
        """With so few contents, many a commit is a revert."""
        name = name or self.choose.choice(FILES)
        self.files[name] = text or self.choose.choice([each for each in "012" if each != self.files[name]])
        self.commits.append((self.repo.commit({name: self.files[name]}), dict(self.files)))

    def push_in_an_outage(self, name=None):
        """The store never hears of this build, so it can vouch for nothing but what it deploys."""
        while self.in_flight:
            self.end_one()
        self.push_unbuilt(name)
        build = self.plan(OUTAGE)
        if "ship" in build.steps and self.commits[-1][1]["api"] != (self.commits[-2:][0][1]["api"]):
            self.live = build.files["api"]

    def rebuild(self, chosen=None):
        if self.commits:
            commit, files = chosen or self.choose.choice(self.commits[-4:])
            self.repo.git("checkout", "-q", commit)
            self.in_flight.append(self.plan(files=files))
            self.repo.git("checkout", "-q", "main")

    def end_one(self):
        if self.in_flight:
            self.end(self.in_flight.pop(self.choose.randrange(len(self.in_flight))), sound=not self.faults)

    def retry(self):
        for build in self.ended[-3:]:
            for key in (key for key in TESTS if build.outcomes.get(key) == "hard_failed"):
                self.note(build, key, "passed")

    def press(self):
        offers = [build for build in self.ended[-4:] if "ship" in build.plan.offered and "ship" not in build.outcomes]
        if offers:
            self.deploy(self.choose.choice(offers), self.choose.choice(["passed", "passed", "hard_failed"]))

    def plan(self, env=None, files=None):
        with self.skewed_clock():
            build = self.pipeline.plan(env=env)
        build.files = dict(files or self.files)
        self.check(build)
        return build

    def end(self, build, sound):
        outcomes = ["passed"] if sound else ["passed"] * 6 + ["hard_failed", "errored"]
        for key in (key for key in TESTS if key in build.plan.running):
            self.note(build, key, self.choose.choice(outcomes))
        if "ship" in build.plan.running and set(build.outcomes.values()) <= {"passed"}:
            self.deploy(build, self.choose.choice(outcomes))
        if "errored" not in build.outcomes.values() and (sound or self.choose.random() < 0.7):
            with self.skewed_clock():
                self.pipeline.close(build)
        self.ended.append(build)

    def deploy(self, build, outcome):
        self.note(build, "ship", outcome)
        self.live = build.files["api"] if outcome == "passed" else "half way"

    def note(self, build, key, outcome):
        build.outcomes[key] = outcome
        self.results.append(Result(key, build.files.get(key), outcome, build.number))

    def skewed_clock(self):
        skew, real = self.choose.choice([0, 0, 600, -600, 3000] if self.faults else [0]), time.time
        return mock.patch("time.time", lambda: real() + skew)

    def has_passed(self, key, content):
        """Whether the last result on these inputs is a pass. A run that was cut short has none."""
        alike = [each for each in self.results if (each.key, each.content) == (key, content)]
        return [each.outcome for each in alike if each.outcome != "errored"][-1:] == ["passed"]

    def check(self, build):
        plan, is_last = build.plan, build.commit == self.repo.git("rev-parse", "main")
        for key in TESTS:
            has_passed = self.has_passed(key, build.files[key])
            if key in plan.running:
                self.counts["needless" if has_passed else "needed"] += 1
            elif plan.why(key) == "reused" or "ship" in build.steps:
                assert has_passed, f"{key} is left out of build {build.number}: {plan.step(key)['reason']}"
                self.counts["left out"] += 1
        verdict = plan.step("ship")["verdict"]
        self.counts[f"ship {verdict}"] += 1
        if verdict == "run":
            assert build.files["api"] == self.files["api"], f"build {build.number} rolls back"
        elif verdict == "blocked":
            assert "deploy-doubt" in [warning["rule"] for warning in plan.warnings]
        elif is_last:
            assert self.live == build.files["api"], (
                f"build {build.number} loses a deploy: {plan.step('ship')['reason']}"
            )
