"""A step's priority: a base, plus what each rule adds."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import as_list, dig
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.priority_config import Priority, PriorityRule
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.conditions import judge_rule
from bk_dynamic.stages.matching import Lookup, fields_match
from bk_dynamic.stages.resolve.rule_index import rule_holds
from bk_dynamic.syntax.scalars import read_scalar


class Score(NamedTuple):
    priority: int  # Buildkite's.
    sum: str  # How it came about.


def priority_of(step: Step, lanes: Sequence[str], build: Build, policy: Priority) -> Score | None:
    """The priority that the rules give a step. None if it has its own, or can have none."""
    if step.kind != "command" or "priority" in step.body:
        return None
    known = {
        "event": build.event,
        "lane": list(lanes),
        "hardware": step.machine and step.machine.name,
        "mirror": step.mirror,
        "group": step.group and step.group.label,
    }

    def lookup(name: str) -> Any:
        if name in known:
            return known[name]
        value = dig(step.written.values, name)
        if value is not None:
            return value
        return step.key if name == "key" else dig(step.written.all_fields, name)

    rules = [rule for rule in policy.rules if rule.condition is None or _holds(rule.condition, build)]
    return score(
        policy if len(rules) == len(policy.rules) else policy.model_copy(update={"rules": rules}), lookup, build.labels
    )


@lru_cache(maxsize=256)
def _holds(condition: str, build: Build) -> bool:
    return bool(judge_rule(condition, build, Place(""), Findings()))  # `check_priority` reports what is wrong with it.


def score(policy: Priority, lookup: Lookup, labels: Sequence[str]) -> Score:
    terms = [(policy.base, "base")]
    for rule in policy.rules:
        held = [label for label in rule.labels if label in labels]
        if (rule.labels and not held) or set(rule.unless) & set(labels) or not fields_match(rule.match, lookup):
            continue
        why = ", ".join([*(f"{name} {as_text(lookup(name))}" for name in rule.match), *(f"label {x}" for x in held)])
        why = why or " ".join((rule.condition or "").split())
        if rule.total is not None:
            terms = [(rule.total, f"set by {why or 'a rule'}")]
            break
        terms += _by_value(rule, lookup, labels) if rule.add is None else [(rule.add, why or "always")]
    total = sum(Decimal(repr(amount)) for amount, _ in terms) * Decimal(repr(policy.scale))
    text = " + ".join(f"{amount:g} ({why})" for amount, why in terms)
    scaled = text if policy.scale == 1 else f"({text}) x {policy.scale:g}"
    return Score(int(total.to_integral_value(ROUND_HALF_UP)), scaled)


def _by_value(rule: PriorityRule, lookup: Lookup, labels: Sequence[str]) -> list[tuple[float, str]]:
    """What a table of values adds. Every label counts. Of several lanes, or other values, the highest does."""
    terms = []
    for value in map(as_text, labels if rule.by == "label" else as_list(lookup(rule.by or ""))):
        listed = value if value in rule.values else as_text(read_scalar(value))  # The config reads `3.10` as 3.1.
        by_prefix = (amount for prefix, amount in rule.prefixes.items() if _begins(value, prefix))
        if (amount := rule.values.get(listed, next(by_prefix, None))) is not None:
            terms.append((amount, f"{rule.by} {value}"))
    return terms if rule.by == "label" else sorted(terms)[-1:]


def _begins(value: str, prefix: str) -> bool:
    return value == prefix or value.startswith((f"{prefix}-", f"{prefix}_"))


def check_priority(project: Project, policy: Priority, build: Build, findings: Findings) -> None:
    for index, rule in enumerate(policy.rules):
        if rule.condition is not None:
            rule_holds(rule.condition, build, project.place("priority", "rules", index, "if"), findings)
        prefixes = list(rule.prefixes)
        for position, prefix in enumerate(prefixes):
            if broader := next((earlier for earlier in prefixes[:position] if _begins(prefix, earlier)), None):
                message = f'the prefix "{prefix}" never applies, since "{broader}" comes first; move it above that one'
                findings.error(project.place("priority", "rules", index, "prefixes", prefix), "hidden-prefix", message)
