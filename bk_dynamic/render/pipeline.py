"""A Plan as the pipelines that the agent is given."""

import re
from collections.abc import Iterator
from typing import Any

from bk_dynamic.model.findings import UserError
from bk_dynamic.model.keys import fit, slug, unused
from bk_dynamic.model.plan import OFFER_PREFIX, Plan, PlannedStep
from bk_dynamic.model.step_fields import ListedEnv
from bk_dynamic.render.batches import group_of, in_batches, jobs_in

Pipeline = dict[str, Any]


def uploads(plan: Plan) -> list[Pipeline]:
    """Make the pipelines in the order to send them. Raises UserError past one of Buildkite's limits."""
    steps = [step for step in plan.in_order if step.body is not None]
    # A block holds every later step that has no depends_on of its own, so with a block in the build each gets one.
    explicit = any(step.has_offer or step.kind == "block" for step in steps)
    taken = {step.key for step in steps} | plan.outside_keys
    batches = in_batches(steps, plan.limits.jobs_per_upload)
    _check_build(plan, sum(map(jobs_in, batches)), len(batches))
    pipelines: list[Pipeline] = [{"steps": _grouped(batch, explicit, taken)} for batch in batches]
    if pipelines and plan.notify:
        pipelines[0] = {"notify": plan.notify, **pipelines[0]}
    return pipelines


def _check_build(plan: Plan, jobs: int, count: int) -> None:
    for name, needed in (("jobs", jobs), ("uploads", count)):
        if needed > (most := getattr(plan.limits, f"{name}_per_build")):
            raise UserError(
                f"the plan has {needed:,} {name}, and a build's limit is {most:,}; nothing was uploaded. "
                f"Run fewer steps or shards, or raise limits.{name}_per_build if Buildkite has raised yours"
            )


def _grouped(steps: list[PlannedStep], explicit: bool, taken: set[str]) -> list[dict[str, Any]]:
    top: list[dict[str, Any]] = []
    lists = {"": top}
    for step in steps:
        identity = group_of(step)
        if step.group and identity not in lists:
            key = unused(step.group.key or f"group-{slug(step.group.label) or 'steps'}", taken)
            taken.add(key)
            lists[identity] = []
            independent: dict[str, Any] = {"depends_on": []} if explicit else {}
            top.append(
                {"group": step.group.label, "key": key, **step.group.body, **independent, "steps": lists[identity]}
            )
        lists[identity] += _entries(step, explicit)
    return top


def _entries(step: PlannedStep, explicit: bool) -> Iterator[dict[str, Any]]:
    body = step.body or {}
    if isinstance(env := body.get("env"), ListedEnv):
        body = body | {"env": env.written}
    edges: list[Any] = [
        {"step": key, "allow_failure": True} if lenient else key for key, lenient in step.depends_on.items()
    ]
    if step.has_offer:
        label = re.sub(
            r" *%[nN](/%t)?|\{\{ *matrix[\w.-]* *\}\}", "", str(body.get("label") or body.get("name") or step.key)
        )
        edges.insert(0, fit(OFFER_PREFIX + step.key))
        yield {"block": f"Run {label}", "key": edges[0], "depends_on": []}
    yield {**body, "key": step.key, **({"depends_on": edges} if edges or explicit else {})}
