"""What the `if`, `skip` and `branches` of a step or a group mean in this build."""

from typing import Any, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import as_list, map_text, place_of
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.step_files import Written
from bk_dynamic.stages.conditions import branch_allowed, judge
from bk_dynamic.syntax.conditions import ConditionError
from bk_dynamic.syntax.interpolation import InterpolationError, interpolate


class Conditions(NamedTuple):
    """The fields of these names in `Step`."""

    ruled_out: Reason | None = None
    passed_over: Reason | None = None
    starts: bool | None = True


def conditions_of(body: dict[str, Any], written: Written, build: Build, findings: Findings) -> Conditions:
    if body.keys().isdisjoint(("if", "skip", "branches")):
        return Conditions()
    filters = {name: body[name] for name in ("skip", "branches") if body.get(name)}
    # With a variable it counts as a step that runs, since one that is passed over loses its prerequisites and gates.
    plain = {name: value for name, value in filters.items() if "$" not in str(value)}
    passed_over, holds = _passed_over(plain, build), _holds(body.get("if"), written, build, findings)
    if holds is False:
        whose = "its group's" if written.kind == "group" else "its"
        return Conditions(
            Reason("condition", f"{whose} `if` is false: {' '.join(body['if'].split())}"), passed_over, False
        )
    if passed_over:
        return Conditions(None, passed_over, False)
    try:
        as_uploaded = map_text(filters, lambda text: interpolate(text, build.env))
    except InterpolationError:
        return Conditions(starts=None)  # Reported with the step's variables.
    return Conditions(starts=False if _passed_over(as_uploaded, build) else holds)


def both_start(one: bool | None, other: bool | None) -> bool | None:
    return False if False in (one, other) else one and other


def _holds(condition: str | None, written: Written, build: Build, findings: Findings) -> bool | None:
    try:
        return judge(condition, build) if condition else True
    except ConditionError as error:
        message = f"this `if` counts as true, as it cannot be read: {error}"
        findings.warn(place_of(written.raw, "if"), "bad-condition", message)
        return None


def _passed_over(filters: dict[str, Any], build: Build) -> Reason | None:
    if filters.get("skip") not in (None, "", "false"):
        return Reason("skip", f"it says skip: {as_text(filters['skip'])}")
    branches = [as_text(item) for item in as_list(filters.get("branches"))]
    if branches and not branch_allowed(branches, build.branch):
        return Reason("branches", f"it runs only on the branches {' '.join(branches)}")
    return None
