"""Which lanes a build triggers, and by which rule."""

from collections.abc import Sequence
from typing import NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.config import Lane, Rule
from bk_dynamic.model.findings import Findings, UserError, suggest
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.stages import Trigger, Triggered
from bk_dynamic.stages.conditions import judge_rule

_DEFAULT_LANES = ("ready", "merge", "nightly", "weekly")


class _Option(NamedTuple):
    rule: Rule
    text: str
    holds: bool | None


def trigger(project: Project, build: Build, forced: Sequence[str] = ()) -> Triggered:
    """With `forced`, exactly those lanes run."""
    lanes, findings = project.config.lanes, Findings()
    for name in forced:
        if name not in lanes:
            raise UserError(f'{project.written.file} has no lane "{name}"{suggest(name, lanes)}')
    triggers = {}
    for name, lane in lanes.items():
        options = _options(project, name, lane, build, findings)
        holding = [option for option in options if option.holds]
        if_asked = (holding or options)[0].rule if options else Rule()
        if forced and name not in forced:
            triggers[name] = Trigger(None, "naming in --lane or the plugin's `lanes`", if_asked)
        elif forced and not holding:
            triggers[name] = Trigger(if_asked, "--lane or the plugin's `lanes`", if_asked)
        else:
            triggers[name] = Trigger(*_choose(project, name, options, findings), if_asked)
    return Triggered(triggers, tuple(findings))


def _options(project: Project, name: str, lane: Lane, build: Build, findings: Findings) -> list[_Option]:
    if lane.when:
        return [
            _Option(
                rule,
                " ".join(rule.condition.split()),
                judge_rule(rule.condition, build, project.place("lanes", name, "when", index, "if"), findings),
            )
            for index, rule in enumerate(lane.when)
        ]
    if name in _DEFAULT_LANES:
        return _default_options(name, build)
    hint = suggest(name, _DEFAULT_LANES, f"add one, as only {', '.join(_DEFAULT_LANES)} have a default")
    findings.error(project.place("lanes", name), "bad-field", f'the lane "{name}" has no `when`{hint}')
    return []


def _default_options(name: str, build: Build) -> list[_Option]:
    changed = Rule()
    merging = build.on_default_branch or build.in_merge_queue
    if name == "ready":
        return [_Option(changed, "a pull request, or a branch other than the default", not merging)]
    if name == "merge":
        scheduled = "1" in (build.env.get("NIGHTLY"), build.env.get("WEEKLY"))
        text = "the default branch or a merge queue, without NIGHTLY=1 or WEEKLY=1"
        usual = _Option(changed, text, merging and not scheduled)
    else:
        usual = _Option(Rule(run="all"), f"{name.upper()}=1", build.env.get(name.upper()) == "1")
    labelled = build.is_pull_request and f"{name}-test" in build.labels
    return [usual, _Option(changed, f"the label {name}-test on a pull request", labelled)]


def _choose(project: Project, name: str, options: list[_Option], findings: Findings) -> tuple[Rule | None, str]:
    """The rule that the lane runs by, if any, and why."""
    lane, place = project.config.lanes[name], project.place("lanes", name, "when")
    holding = [option for option in options if option.holds]
    if lane.exclusive and len(holding) > 1:
        both = " and ".join(f"`{option.text}`" for option in holding)
        findings.error(place, "exclusive-rules", f'the lane "{name}" allows one mode, but {both} hold; drop one')
    last = options.index(holding[0]) + 1 if holding else len(options)
    possible = [option for option in options[:last] if option.holds is not False]
    if not possible:
        return None, "; or ".join(option.text for option in options)
    first = possible[0]
    if first.holds:
        return first.rule, first.text
    doubt = f"`{first.text}` reads something that this build does not report"
    if lane.sweep is not None:
        message = f"{doubt}, and a sweep is too costly to run on a guess; rewrite the condition"
        findings.error(place, "unjudged-condition", message)
        return None, first.text
    findings.warn(place, "unjudged-condition", f'{doubt}, so the lane "{name}" runs')
    return _widest([option.rule for option in possible]), f"{first.text} (cannot be judged, so counts as true)"


def _widest(rules: list[Rule]) -> Rule:
    """A rule that runs all that any of these would."""
    all_groups = any(rule.groups is None for rule in rules)
    widened = {
        "run": "all" if any(rule.run == "all" for rule in rules) else "changed",
        "optional": any(rule.optional for rule in rules),
        "groups": None if all_groups else [group for rule in rules for group in rule.groups or ()],
    }
    return rules[0].model_copy(update=widened)
