"""The config's `step_rules`: every rule that holds for a command step changes it, in order."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import Map, as_list, flatten, place_of, texts
from bk_dynamic.model.findings import Findings, Place, suggest
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.step_fields import BUILDKITE_FIELDS, OUR_FIELDS, StepFields
from bk_dynamic.model.step_files import Written
from bk_dynamic.model.step_rule_config import StepRule
from bk_dynamic.stages.conditions import inline_env, judge_rule
from bk_dynamic.stages.matching import Lookup
from bk_dynamic.stages.resolve.adjustments import Adjustment
from bk_dynamic.stages.resolve.each_command import EachCommand
from bk_dynamic.stages.resolve.filling import field_lookup, placeholder_lookup
from bk_dynamic.stages.resolve.placeholders import PLACEHOLDER, PlaceholderError, fill
from bk_dynamic.stages.resolve.rule_index import RuleIndex, positions, rule_holds
from bk_dynamic.stages.resolve.variables import Variables
from bk_dynamic.syntax.validation import validate

# The rest are a step's identity, its kind or its commands, or decide whether it is selected.
_SETTABLE = frozenset(
    "agents allow_dependency_failure artifact_paths branches cache cancel_on_build_failing checkout concurrency "
    "concurrency_group concurrency_method depends_on env if image matrix notify parallelism plugins priority retry "
    "secrets skip soft_fail timeout_in_minutes working_dir".split()
)
_RETRY_FIELDS = ("exit_status", "signal", "signal_reason", "limit")
_CONDITIONS = {"match", "exceptions", "condition"}


class _Active(NamedTuple):
    """A rule whose `if` holds in this build."""

    rule: StepRule
    place: Place
    exceptions: int  # Their bits in the index. Its own `match` has the bit of its position.
    has_placeholders: bool


class StepRules:
    def __init__(self, project: Project, build: Build, findings: Findings) -> None:
        self._findings = findings
        read = (
            _read(raw, place, findings)
            for raw, place in flatten(project.config.step_rules, project.place("step_rules"))
        )
        held = [(rule, raw) for rule, raw in filter(None, read) if _holds(rule, raw, build, findings)]
        matches = [rule.match for rule, _ in held]
        self._rules: list[_Active] = []
        for rule, raw in held:
            exceptions = ((1 << len(rule.exceptions)) - 1) << len(matches)
            matches += rule.exceptions
            filled = texts([rule.fields, rule.before_commands, rule.after_commands])
            self._rules.append(_Active(rule, place_of(raw), exceptions, any(map(PLACEHOLDER.search, filled))))
            if rule.refuse is not None and not (rule.match or rule.exceptions):
                findings.error(place_of(raw, "refuse"), "refused", rule.refuse)
        self._index = RuleIndex(matches)
        self._shared: dict[tuple[int, Variables], Adjustment] = {}

    def of(self, step: Written, known: Mapping[str, Any], variables: Variables) -> Adjustment:
        """What the rules change in a step. `known` holds what rules may match beside the step's fields."""
        lookup = field_lookup(step, known)
        matched = self._index.matching(lookup)
        if (matched, variables) in self._shared:
            return self._shared[matched, variables]
        candidates = (self._rules[index] for index in positions(matched) if index < len(self._rules))
        rules = [each for each in candidates if not each.exceptions & matched]
        refusing = [each for each in rules if each.rule.refuse is not None and (each.rule.match or each.exceptions)]
        for each in refusing:
            self._findings.error(step.place, "refused", f"{each.rule.refuse} (by the rule at {each.place})")
        value = placeholder_lookup(step, {}, lookup)
        adjustment = reduce(Adjustment.then, (self._effects(each, value, variables) for each in rules), Adjustment())
        if not refusing and not any(each.has_placeholders for each in rules):
            self._shared[matched, variables] = adjustment
        return adjustment

    def _effects(self, active: _Active, value: Lookup, variables: Variables) -> Adjustment:
        rule, place = active.rule, active.place
        try:
            fields = dict(fill(rule.fields, value))
            before, after = fill([rule.before_commands, rule.after_commands], value, "commands")
            each = [EachCommand(variables.within(rule.each_command, place))] if rule.each_command else []
        except PlaceholderError as error:
            self._findings.error(place, "bad-placeholder", f"in this step rule, {error}")
            return Adjustment()
        if fields.get("if") is not None:
            fields["if"] = inline_env(as_text(fields["if"]), variables.env)
        depends_on = as_list(fields.pop("depends_on", None))
        folder = variables.text(as_text(fields.pop("working_dir")), place) if "working_dir" in fields else None
        return Adjustment(
            [variables.within(fields, place)] if fields else [],
            folder,
            depends_on,
            variables.within(rule.retry_also, place),
            rule.max_timeout,
            variables.within(before, place),
            each,
            variables.within(after, place),
            rule.chain_commands,
        )


def _holds(rule: StepRule, raw: Map, build: Build, findings: Findings) -> bool:
    place = place_of(raw, "if")
    if rule.condition is None:
        return True
    if rule.refuse is not None:  # A guard that cannot be judged must not let everything pass.
        return judge_rule(rule.condition, build, place, findings) is not False
    return rule_holds(rule.condition, build, place, findings)


def _read(raw: Any, place: Place, findings: Findings) -> tuple[StepRule, Map] | None:
    """Reads one rule. Every rule is checked, whether or not it holds in this build."""
    if not isinstance(raw, Map):
        findings.error(place, "bad-value", "a step rule must be a mapping, such as `{match: {...}, set: {...}}`")
        return None
    mistakes = Findings()
    rule = validate(StepRule, raw, mistakes)
    if rule and not mistakes.errors:
        _check(rule, raw, mistakes)
    findings.extend(mistakes)
    return (rule, raw) if rule and not mistakes.errors else None


def _check(rule: StepRule, raw: Map, findings: Findings) -> None:
    if rule.model_fields_set <= _CONDITIONS:
        findings.error(place_of(raw), "bad-field", "the rule changes nothing; add `set` or another effect")
    for name in rule.fields.keys() - _SETTABLE:
        is_field = name in BUILDKITE_FIELDS or name in OUR_FIELDS
        fix = "; write it in the steps" if is_field else suggest(name, _SETTABLE)
        findings.error(place_of(raw, "set", name), "bad-field", f'a step rule cannot set "{name}"{fix}')
    if isinstance(rule.fields.get("env"), list):  # Only a step's own may be a list.
        findings.error(place_of(raw, "set", "env"), "bad-value", "`env` must be a mapping, such as {NAME: value}")
    if plain := {name: value for name, value in rule.fields.items() if value is not None and "{{" not in str(value)}:
        validate(StepFields, raw["set"].changed(plain), findings)
    for index, retry in enumerate(rule.retry_also):
        for name in retry.keys() - set(_RETRY_FIELDS):
            message = f'unknown field "{name}"{suggest(name, _RETRY_FIELDS)}'
            findings.error(place_of(raw, "retry_also", index, name), "bad-field", message)
    try:
        if rule.each_command:
            EachCommand(rule.each_command)
    except PlaceholderError as error:
        findings.error(place_of(raw, "each_command"), "bad-placeholder", f"in `each_command`, {error}")
