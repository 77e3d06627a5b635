"""The report's tables, which the text, the Markdown and the page all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from bk_dynamic.history.report.model import Broken, Cost, Culprit, Report, StepTotals
from bk_dynamic.history.report.wording import SAVED_BY, date, estimate, saved_share, savings_in, spent
from bk_dynamic.history.summary import BuildFacts
from bk_dynamic.model.plan import NO_PRESET
from bk_dynamic.model.text import count, some

_CAUSES = {
    "flaky": "It is flaky: the suspect passed when it ran again",
    "outside": "Not a commit: its last pass fails too",
}
_MISSED = {
    "paths": "the step's paths do not cover its files",
    "reuse": "an earlier pass was reused",
    "budget": "the budget deferred the step",
}
_NAMED = 3


@dataclass(frozen=True)
class Words:
    """A line of a cell."""

    text: str
    style: str = ""  # "name" for that of a step, a test or a commit; "aside" for a detail.
    url: str = ""


Cell = Sequence[Words]


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numbers: Sequence[int] = ()  # The columns that hold figures.
    if_empty: str = ""  # Without it, an empty table is not shown.


def costs_table(name: str, costs: Mapping[str, Cost], report: Report) -> Table:
    savings = savings_in(report)
    header = [name, "Spent", *(SAVED_BY[each] for each in savings), "Share saved", *(["Cost"] * report.has_prices)]
    rows = [
        _plain(
            label,
            spent(cost),
            *(estimate(cost.minutes.saved[each]) for each in savings),
            saved_share(cost),
            *([f"{'~' * cost.is_estimated}{cost.money.spent:,.2f}"] * report.has_prices),
        )
        for label, cost in costs.items()
    ]
    return Table(f"By {name.lower()}", header, rows, range(1, len(header)))


def steps_table(report: Report) -> Table:
    header = ["Step", report.unit.capitalize(), "Cost", "Runs", "Failed", "Flaky", "Slowest job", "Mean queue"]
    rows = [_step_row(step) for step in report.steps]
    shown = [n for n in range(len(header)) if n < 2 or any(row[n][0].text for row in rows)]
    rows = [[row[n] for n in shown] for row in rows]
    return Table("Costliest steps", [header[n] for n in shown], rows, range(1, len(shown)), "No step has run.")


def advice_table(report: Report) -> Table:
    rows = [[[Words(each.step, "name"), Words(each.rule, "aside")], [Words(each.text)]] for each in report.advice]
    return Table("Advice", ("Step", "What to do"), rows, (), "Nothing stands out.")


def broken_table(report: Report) -> Table:
    def together(each: Broken) -> tuple[str, str]:
        return each.since.id, each.step

    rows = [_broken_row(list(tests)) for _, tests in groupby(report.broken, together)]
    return Table(
        "Broken on the default branch",
        ("What", "Failing since", "Suspects"),
        rows,
        (),
        "Nothing is known to be broken.",
    )


def culprits_table(report: Report) -> Table:
    rows = [[[Words(each.step, "name")], _culprit(each)] for each in report.culprits]
    return Table("Culprits", ("Step", "What the search found"), rows)


def flaky_table(report: Report) -> Table:
    estimated = {step.key for step in report.steps if step.cost.is_estimated}
    rows = [
        [
            [*_what(each.step, [each.test], each.latest), *_message(each.message)],
            [Words(f"{each.failures:,} of {each.runs:,}")],
            [Words(f"{'~' * (each.step in estimated)}{each.minutes:,.0f}")],
            [_build(each.latest)],
        ]
        for each in report.flaky
    ]
    header = ("What", "Flaky runs", f"{report.unit.capitalize()} lost", "Last seen")
    return Table("Flaky", header, rows, (1, 2), "Nothing has failed and passed on the same commit.")


def deferred_table(report: Report) -> Table:
    rows = [
        [
            [Words(each.step, "name")],
            *_plain(f"{each.builds:,}", f"~{each.minutes:,.0f}"),
            [Words(each.reason), _build(each.latest, "aside", "last in ")],
        ]
        for each in report.deferred
    ]
    return Table("Deferred", ("Step", "Builds", report.unit.capitalize(), "Why, and when it runs"), rows, (1, 2))


def late_table(report: Report) -> Table:
    rows = [[[Words(each.step, "name")], [_build(each.build)]] for each in report.late_failures]
    none = (
        f"None, in {count(report.shadowed_runs, 'run')} that would have been deferred." if report.shadowed_runs else ""
    )
    return Table("Failures that deferring would have made late", ("Step", "Failed in"), rows, (), none)


def _step_row(step: StepTotals) -> list[Cell]:
    slowest, queue, about = max(step.slowest, default=None), step.mean_queue, "~" * step.cost.is_estimated
    return [
        [Words(step.key, "name"), Words("" if step.hardware == NO_PRESET else step.hardware, "aside")],
        *_plain(spent(step.cost), f"{about}{step.cost.money.spent:,.2f}" if step.cost.money.spent else ""),
        *_plain(f"{step.runs:,}", f"{step.failures:,}", f"{step.flaky_runs:,}"),
        [Words(f"{about}{slowest.minutes:,.0f} min", url=slowest.url) if slowest else Words("")],
        [Words("" if queue is None else f"{queue:,.0f} min")],
    ]


def _broken_row(tests: Sequence[Broken]) -> list[Cell]:
    first = tests[0]
    since = [_build(first.since), Words(first.since.commit[:10], "name")]
    since += [Words(f"last passed at {first.last_pass.commit[:10]}", "aside")] if first.last_pass else []
    commits = first.suspects.commits if first.suspects else []
    suspects = [
        Words(f"{each.commit[:10]} {each.subject}" + " (touches its paths)" * each.touches_paths)
        for each in commits[:_NAMED]
    ]
    is_partial = first.suspects is not None and first.suspects.is_partial
    if len(commits) > _NAMED:
        suspects.append(Words(f"and {'over ' * is_partial}{len(commits) - _NAMED:,} more", "aside"))
    if not commits:
        is_same = first.last_pass and first.last_pass.commit == first.since.commit
        why = "it passed on the same commit" if is_same else "not known" if first.last_pass else "no pass is on record"
        suspects = [Words(why, "aside")]
    return [
        [*_what(first.step, [each.test for each in tests], first.latest), *_message(first.message)],
        since,
        suspects,
    ]


def _what(step: str, tests: Sequence[str | None], build: BuildFacts) -> list[Words]:
    names = [Words(test, "name") for test in tests[:_NAMED] if test]
    variables = f"with {some(list(build.variable_names))} set" if build.variable_names else ""
    if not names:
        return [Words(step, "name"), *([Words(variables, "aside")] if variables else [])]
    more = f"and {len(tests) - _NAMED:,} more " if len(tests) > _NAMED else ""
    return [*names, Words(", ".join(filter(None, [f"{more}in {step}", variables])), "aside")]


def _message(message: str) -> list[Words]:
    line = next((line.strip() for line in message.splitlines() if line.strip()), "")
    return [Words(line[:160], "aside")] if line else []


def _culprit(culprit: Culprit) -> Cell:
    if culprit.cause != "commit":
        return [Words(_CAUSES[culprit.cause])]
    missed = f". Its pull request missed that, since {_MISSED[culprit.missed]}" if culprit.missed else ""
    return [Words(f"Broken by {(culprit.commit or '')[:10]}{missed}. To undo it:"), Words(culprit.revert or "", "name")]


def _build(build: BuildFacts, style: str = "", opening: str = "") -> Words:
    return Words(f"{opening}build {build.number}, {date(build.planned)}", style, build.url)


def _plain(*texts: str) -> list[Cell]:
    return [[Words(text)] for text in texts]
