"""Which pass serves, as a table. A run is written as its outcome and its build's number; builds are an hour apart."""

import pytest

from bk_dynamic.model.history import Fingerprint, History, Ledger, PastBuild, StepRun
from bk_dynamic.reuse.passes import Passes

HOUR, SAME = 3600, Fingerprint("definition", "files", "variables")


def runs(text):
    """`passed 2 after 1` was planned when build 1 was known to have failed; `other` marks other files."""
    made = []
    for words in map(str.split, filter(None, text.split(","))):
        number, inputs = int(words[1]), SAME._replace(files="other") if "other" in words else SAME
        after = ((int(words[3]), "failed"),) if "after" in words else ()
        build = PastBuild(f"id-{number}", number, "", "commit", number * HOUR)
        flags = {flag: flag in words for flag in ("unverified", "retryable")}
        made.append(StepRun("t", "t", inputs, build, outcome=words[0], after=after, **flags))
    return made


def passes(own, mains="", hour=20, days=7, own_lost=-1, mains_lost=-1, on_main=False):
    ledgers = Ledger(runs(own), lost_through=own_lost), Ledger(runs(mains), lost_through=mains_lost)
    return Passes(History(hour * HOUR, {}, *ledgers, on_default_branch=on_main), days)


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        (passes("passed 1"), 1),
        (passes("", "passed 1"), 1),
        (passes("passed 1", "passed 2"), 2),
        (passes("passed 1, open 2, failed 3 other"), 1),
        (passes("failed 1, passed 2 after 1"), 2),
        (passes("passed 2 after 1", "failed 1"), 2),
        (passes("failed 1, passed 2 after 1", "passed 3"), 2),
        (passes("passed 1, failed 2"), "it failed on the same inputs in build 2"),
        (passes("passed 1, cut-short 2"), "it was cut short"),
        (passes("cut-short 1, passed 2"), 2),
        (passes("passed 1 unverified"), "no pass of it is known"),
        (passes("passed 1, failed 2 other", on_main=True), "its last run failed, in build 2"),
        (passes("passed 1", "failed 2"), "it failed"),
        (passes("failed 1", "passed 2"), "it failed"),
        (passes("failed 1, passed 2"), "it failed on the same inputs in build 1"),
        (passes("unanswered 1", "passed 2"), "Buildkite did not say"),
        (passes("passed 1", "unanswered 2"), "Buildkite did not say"),
        (passes("open 1"), "it has not finished"),
        (passes("", "open 1"), "it has not finished"),
        (passes("failed 1 other"), "no pass of it is known"),
        (passes("passed 1 other, failed 2 other"), "its files differ from its last pass, in build 1"),
        (passes("", "passed 1 other"), "its files differ"),
        (passes("passed 1", own_lost=2), "has been lost"),
        (passes("passed 1", mains_lost=2), "has been lost"),
        (passes("passed 3", own_lost=2), 3),
        (passes("passed 1", hour=24, days=1), 1),
        (passes("passed 1", hour=26, days=1), "not of the last 1 days"),
        (passes("passed 1", hour=0.5, days=0), "not of the last 0 days"),
        (passes("passed 9", hour=7), "not of the last"),
    ],
)
def test_which_pass_serves(known, expected):
    standing = known.standing("t", SAME)
    serving, why_not = standing.serving, standing.why_not
    assert (serving and serving.build.number == expected) if isinstance(expected, int) else expected in why_not
    assert (serving is None) == isinstance(expected, str)


@pytest.mark.parametrize(
    ("known", "asked"),
    [
        (passes("open 1, failed 2, open 3 other", "open 4"), [1, 2, 4]),
        (passes("open 1, open 30", hour=40, days=1), [30]),
        (passes("passed 1, open 2", "open 3", hour=99), [2, 3]),
        (passes("open 1", "open 2, passed 19", hour=40), [1]),
        (passes("open 1, open 18, passed 19", hour=30), [18]),
        (passes("", "open 18, passed 19"), [18]),
        (passes("open 18, passed 19", hour=50), []),
        (passes("failed 17, failed 18, passed 19 after 17"), [18]),
        (passes("passed 19 retryable"), [19]),
    ],
)
def test_buildkite_is_asked_about_each_run_that_could_change_that(known, asked):
    assert sorted(run.build.number for run in known.worth_asking("t", SAME)) == asked
