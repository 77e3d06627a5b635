"""The report's figures, its advice and its four formats."""

import json
import re
from collections import Counter
from html.parser import HTMLParser
from random import Random

import pytest

from bk_dynamic.history.report.data import report_data
from bk_dynamic.history.report.model import Culprit
from bk_dynamic.history.report.page import report_page
from bk_dynamic.history.report.text import report_markdown, report_text
from bk_dynamic.history.summary import FailedTest, Failure, Hardware, LeftOut, SlowTest
from tests.history.invented import GPU, NOW, failure, report, run, summary

FORMATS = {
    "text": lambda made: " ".join(report_text(made, colour=False).split()),
    "markdown": report_markdown,
    "html": report_page,
    "json": lambda made: json.dumps(report_data(made)),
}
each_format = pytest.mark.parametrize("shown", FORMATS.values(), ids=FORMATS)


def data(*summaries):
    return report_data(report(*summaries))


def advice(*summaries):
    return {each["rule"]: each["text"] for each in data(*summaries)["advice"]}


def left_out(why, minutes=60, basis="timeout"):
    return {"left_out": {why: [LeftOut("t", "ready", 0, minutes, basis)]}}


def test_minutes_count_devices_and_money_counts_jobs():
    made = data(summary(1, run("t", minutes=10)))
    assert made["minutes"]["spent"] == 20
    assert made["money"]["spent"] == 5


def test_hardware_without_a_price_is_named():
    made = data(summary(1, "t"), summary(2, "t", hardware=[Hardware("cpu", 1, None)]))
    assert made["money"]["unpriced"] == ["cpu"]
    assert data(summary(2, "t", hardware=[Hardware("cpu", 1, None)]))["money"] is None


def test_a_step_that_was_left_out_saves_its_mean_pass_rather_than_its_timeout():
    runs = run("t", minutes=4), run("t", minutes=11, retry_minutes=5), run("t", "failed", minutes=1)
    made = data(*(summary(n, each) for n, each in enumerate(runs)), summary(3, **left_out("paths")))
    assert made["minutes"]["saved"]["paths"] == 5 * GPU.devices
    assert made["minutes"]["basis"]["saved"] == {"other runs": 10}


def test_tests_that_a_running_step_left_out_count_as_reuse():
    made = data(summary(1, "t", **left_out("tests", 3, "timings")), summary(2, **left_out("other")))
    assert made["minutes"]["saved"] == {"paths": 0, "reuse": 6, "deferred": 0}


def test_a_cancelled_run_costs_only_what_was_measured():
    made = data(
        summary(1, run("a", "cut-short", 3), run("b", "cut-short", 60, "timeout"), run("c", "open", 9, "timings"))
    )
    assert made["minutes"]["spent"] == 6
    assert made["steps"] == []


def test_a_probe_adds_its_minutes_and_nothing_else():
    made = data(summary(1, "t", commit="c"), summary(2, failure("t"), commit="c", probe=True, **left_out("paths")))
    assert made["minutes"]["spent"] == 40
    assert made["minutes"]["saved"]["paths"] == 0
    assert made["builds"] == 1
    assert made["steps"][0]["runs"] == 1
    assert made["flaky"] + made["broken"] == []


def test_a_step_has_its_slowest_runs_and_its_mean_wait():
    (step,) = data(*(summary(n, run("t", longest=n * 7 % 5, queued=n)) for n in range(1, 6)))["steps"]
    assert [(each["minutes"], each["build"]) for each in step["slowest"]] == [(4, 2), (3, 4), (2, 1)]
    assert step["queue_minutes"] == 3


def test_weeks_start_on_monday():
    monday = 1_799_625_600  # 2027-01-11, at midnight in UTC.
    made = data(summary(1, "t", planned=monday - 1), summary(2, "t", planned=monday))
    assert list(made["minutes"]["by_week"]) == ["2027-01-04", "2027-01-11"]


def test_a_failure_with_variables_that_are_no_longer_used_is_not_listed():
    old = summary(1, failure("t"), variables="once", planned=NOW - 40 * 86400)
    assert data(old, summary(2, "t"))["broken"] == []


@pytest.mark.parametrize("seed", range(3))
def test_the_totals_equal_a_plain_count_of_a_random_history(seed):
    chance, summaries, count = Random(seed), [], Counter()
    hardware = [Hardware("cpu", 1, None), GPU, Hardware("big", 8, 3.0)]
    for number in range(150):
        lane, runs, rows = chance.choice(["ready", "merge"]), [], {}
        for index in range(12):
            key, machine, minutes = f"s{index}", hardware[index % 3], chance.randint(1, 90)
            fate = chance.choice(["passed", "passed", "failed", "open", "paths", "reuse", "deferred", "other"])
            if fate in ("passed", "failed", "open"):
                runs.append(run(key, fate, minutes, "timings")._replace(lane=lane, hardware=index % 3))
            else:
                rows.setdefault(fate, []).append(LeftOut(key, lane, index % 3, minutes, "timings"))
            what = "spent" if fate in ("passed", "failed") else fate
            for group in ("all", lane, machine.name, key):
                count[group, what] += minutes * machine.devices
            count["money", what] += minutes * (machine.price_per_minute or 0)
            count[key, "runs"] += what == "spent"
            count[key, "failures"] += fate == "failed"
        planned = NOW - (150 - number) * 15_000
        summaries.append(summary(number, *runs, left_out=rows, hardware=hardware, planned=planned))
    made = data(*summaries)
    groups = {"all": made["minutes"], "money": made["money"]}
    groups |= made["minutes"]["by_lane"] | made["minutes"]["by_hardware"]
    assert made["builds"] == 150
    assert len(groups) == 7
    for name, amounts in groups.items():
        assert amounts["spent"] == count[name, "spent"]
        assert amounts["saved"] == {why: count[name, why] for why in ("paths", "reuse", "deferred")}
    assert sum(week["spent"] for week in made["minutes"]["by_week"].values()) == count["all", "spent"]
    assert {each["key"]: [each["runs"], each["failures"], each["minutes"]] for each in made["steps"]} == {
        f"s{index}": [count[f"s{index}", what] for what in ("runs", "failures", "spent")] for index in range(12)
    }


def steady(runs, first=1):
    return [summary(n, run("t", soft_fail=True)) for n in range(first, first + runs)]


def test_a_step_may_gate_after_twenty_passes():
    assert "ready-to-gate" in advice(summary(0, failure("t")), *steady(20))
    assert advice(summary(0, run("t", "failed", soft_fail=True), failure("t")), *steady(19)) == {}


def test_a_step_may_not_gate_after_a_retry_or_while_its_nightly_fails():
    assert advice(*steady(20), summary(21, run("t", soft_fail=True), failure("t", passed=True))) == {}
    assert advice(summary(0, failure("t"), variables="nightly"), *steady(20)) == {}


def test_a_step_that_gates_by_now_is_not_told_to():
    assert advice(*steady(20), summary(21, "t")) == {}


def test_a_gate_is_unsteady_beyond_five_percent():
    flake = summary(0, failure("t", "a?", "b?", passed=True, retry_device_minutes=14))
    said = advice(flake, *(summary(n, "t") for n in range(1, 19)))["unsteady-gate"]
    assert "flaky in 1 of 19 runs" in said
    assert "cost 14 device-minutes" in said
    assert advice(flake, *(summary(n, "t") for n in range(1, 20))) == {}


def test_a_step_that_has_been_renamed_or_removed_gets_no_advice():
    flake = summary(1, failure("t", "a?", passed=True))
    assert advice(flake, summary(2, "renamed")) == {}
    assert "unsteady-gate" in advice(flake, summary(2, "other", lanes=("nightly",)))


def test_slower_runs_near_the_timeout_get_shards_and_one_slow_run_does_not():
    def runs(*minutes):
        return [summary(n, run("t", timeout=60, target=60, longest=each)) for n, each in enumerate(minutes)]

    assert "Split it into 2 shards" in advice(*runs(*[30] * 8, 49, 55))["near-timeout"]
    assert advice(*runs(*[30] * 9, 59)) == {}
    assert advice(*runs(*[48] * 10)) == {}


def test_shards_are_not_proposed_for_one_test_that_nears_the_timeout():
    made = summary(1, run("t", timeout=30, longest=27), slow_tests=[SlowTest("t", "big", 25)])
    assert advice(made)["near-timeout"].endswith("Shards cannot split one test, so move its slowest: big (25.0 min).")


def slow(number, *more, longest=26, minutes=12, jobs=1):
    tests = [SlowTest("t", "tests/test_a.py::test_big", minutes)] if minutes else []
    return summary(number, run("t", target=20, longest=longest, jobs=jobs), *more, slow_tests=tests)


def test_a_slow_test_gets_a_mark_a_lane_and_a_saving():
    said = advice(slow(1), slow(2))["slow-test"]
    assert "tests/test_a.py::test_big" in said
    assert "-m slow in the nightly lane" in said
    assert "48 device-minutes" in said


@pytest.mark.parametrize(
    "builds",
    [
        [slow(1, failure("t", "tests/test_a.py::test_big")), slow(2)],
        [slow(1, longest=19)],
        [slow(1, longest=40)],
        [slow(1, longest=22, minutes=3, jobs=4)],
        [slow(1), *(slow(n, minutes=0) for n in range(2, 7))],
    ],
    ids=[
        "it has failed",
        "the step is under its target",
        "others keep it over too",
        "all shards are full",
        "it is gone",
    ],
)
def test_a_slow_test_is_left_alone(builds):
    assert "slow-test" not in advice(*builds)


@each_format
def test_culprits_come_with_the_command_that_reverts_them(shown):
    culprits = [Culprit("a", "commit", "abc123", "paths"), Culprit("b", "commit", "def456", is_merge=True)]
    said = shown(report(summary(1, "a"), culprits=[*culprits, Culprit("c", "outside"), Culprit("d", "flaky")]))
    assert re.findall(r"git revert (?:-m 1 )?\w+", said) == ["git revert abc123", "git revert -m 1 def456"]


@each_format
def test_deferred_steps_come_with_their_newest_reason(shown):
    builds = (summary(n, deferrals={"t": f"it runs in {n} commits"}, **left_out("deferred")) for n in (1, 2))
    assert re.findall(r"it runs in \d commits", shown(report(*builds))) == ["it runs in 2 commits"]


def test_the_shadow_of_deferring_lists_the_failures_that_would_have_been_late():
    made = report(summary(1, failure("a"), failure("b"), failure("c", passed=True), "d", would_defer=["b", "c", "d"]))
    assert [each["step"] for each in report_data(made)["defer_shadow"]["late_failures"]] == ["b"]
    assert "would have made late" in report_page(made)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_an_estimate_says_so(form):
    estimated, measured = (
        FORMATS[form](report(summary(1, run("t", basis=basis)))) for basis in ("timeout", "measured")
    )
    assert "100% from timeouts" in estimated
    assert "~20" in estimated
    assert "~20" not in measured


@each_format
def test_an_empty_period_has_a_report(shown):
    assert "acme/ci" in shown(report())


HOSTILE = '<img src=x onerror="go()"> | [a](http://b) `c` \x1b[2J'


def hostile_report():
    tests = FailedTest(HOSTILE, False, HOSTILE), FailedTest(f"{HOSTILE}2", True, HOSTILE)
    row = LeftOut(HOSTILE, HOSTILE, 0, 1, "timeout")
    fields = {
        "hardware": [Hardware(HOSTILE, 1, None)],
        "deferrals": {HOSTILE: HOSTILE},
        "left_out": {"deferred": [row]},
    }
    made = summary(1, Failure(step=HOSTILE, tests=tests), **fields)
    build = made.build.model_copy(update={"url": "javascript:go()", "variable_names": (HOSTILE,)})
    return report(made.model_copy(update={"build": build}), culprits=[Culprit(HOSTILE, "commit", HOSTILE)])


def test_names_and_messages_stay_text_in_the_page():
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda name, attributes: found.append((name, dict(attributes)))
    parser.feed(report_page(hostile_report()))
    assert "img" not in {name for name, _ in found}
    assert {attributes["href"][0] for _, attributes in found if "href" in attributes} == {"#"}


def test_names_and_messages_stay_text_in_markdown():
    said = report_markdown(hostile_report())
    assert r'&lt;img src=x onerror="go()"> \| \[a\](http://b) \`c\`' in said
    assert "<img" not in said
    assert "javascript:" not in said


def test_names_cannot_steer_a_terminal():
    assert "\x1b" not in report_text(hostile_report(), colour=False)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_the_demo_says_that_it_is_made_up(repo, form):
    assert "This month is made up" in repo.run("report", "--demo", "--format", form).out


def test_the_demo_has_something_of_everything(repo):
    made = repo.json("report", "--demo")
    assert made["made_up"]
    assert {each["rule"] for each in made["advice"]} == {"ready-to-gate", "unsteady-gate", "near-timeout", "slow-test"}
    assert [part for part in ("flaky", "broken", "culprits", "deferred", "money") if not made[part]] == []
