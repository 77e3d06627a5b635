"""Routing rules: tests that must, or must not, run in some lane or on some hardware."""

from collections.abc import Mapping, Sequence

from bk_dynamic.checks.audit.model import BLOCKING, Outcome, RunningStep
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.checks_config import Route, Where
from bk_dynamic.model.findings import Findings, Place, suggest
from bk_dynamic.model.text import count, some
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.suite.cases import Test
from bk_dynamic.suite.expressions import ExpressionError, evaluate, parse_expression
from bk_dynamic.syntax.globs import any_name_matches

Results = Mapping[str, tuple[Test, list[Outcome]]]  # By test id, with one outcome for each case.


def check_routes(routes: Sequence[Route], results: Results, survey: Survey) -> None:
    index = FileIndex(test.file for test, _ in results.values())
    for number, route in enumerate(routes):
        place = survey.project.place("audit", "routes", number)
        paths = survey.lanes.entries(route.tests, place)
        files = set(index.files) if route.tests is None else index.union(paths)
        try:
            expression = parse_expression(route.marks or "")
        except ExpressionError as error:
            survey.findings.error(place, "bad-value", f"`marks` is not a pytest expression: {error}")
            continue
        subjects = [
            (test.id, outcome, applies)
            for test, outcomes in results.values()
            if test.file in files
            for case, outcome in zip(test.cases, outcomes, strict=True)
            if (applies := evaluate(expression, case.marks.has)) is not False
        ]
        if not subjects:
            survey.findings.error(place, "route", "the route applies to no test; correct its `tests` or `marks`")
        for where, wanted in ((route.must_run, True), (route.must_not_run, False)):
            if where and _names_exist(where, place, survey):
                _check(where, wanted, subjects, place, survey.findings)


def _names_exist(where: Where, place: Place, survey: Survey) -> bool:
    """Check the names of lanes and hardware, since a misspelt one would make `must_not_run` hold for ever."""
    lanes = survey.project.config.lanes
    machines = {*survey.project.presets, *(step.machine.name for step in survey.steps if step.machine)}
    unknown = [(name, lanes) for name in where.lane if name not in lanes]
    unknown_machines = [name for name in where.hardware if not any(any_name_matches([name], each) for each in machines)]
    for name, known in (*unknown, *((name, machines) for name in unknown_machines)):
        survey.findings.error(
            place, "bad-value", f'the route names "{name}", which no lane or hardware is{suggest(name, known)}'
        )
    return not unknown and not unknown_machines


def _check(
    where: Where, wanted: bool, subjects: Sequence[tuple[str, Outcome, bool | None]], place: Place, findings: Findings
) -> None:
    broken: dict[str, None] = {}
    doubtful: dict[str, None] = {}
    for test, outcome, applies in subjects:
        there = True if _any_there(outcome.runs, where) else None if _any_there(outcome.maybe, where) else False
        if there is not wanted:
            (broken if applies and there is not None else doubtful)[test] = None
    parts = (("in", where.lane), ("on", where.hardware))
    demand = " ".join(
        ["must run" if wanted else "must not run", *(f"{word} {' or '.join(names)}" for word, names in parts if names)]
    )
    if where.gating:
        demand += " as a gate"
    if broken:
        message = f"{count(len(broken), 'test')} {demand}, and {'do not' if wanted else 'do'}: {some(list(broken), 10)}"
        findings.error(place, "route", f"{message}; change the marks or the steps")
    if doubtful:
        findings.warn(
            place,
            "route",
            f"{some(list(doubtful), 10)} {demand}, which cannot be told; `bk-dynamic audit PATH` says why",
        )


def _any_there(runs: Sequence[RunningStep], where: Where) -> bool:
    return any(
        (not where.lane or run.lane in where.lane)
        and (not where.hardware or any_name_matches(where.hardware, run.hardware or ""))
        and (not where.gating or run.status == BLOCKING)
        for run in runs
    )
