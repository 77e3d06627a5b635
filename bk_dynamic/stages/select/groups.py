"""A rule's `groups`: a misspelt name there would make a green build that ran nothing."""

from bk_dynamic.model.config import Rule
from bk_dynamic.model.findings import Finding, suggest
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Project
from bk_dynamic.syntax.globs import name_matches


def unmatched_groups(project: Project, lane: str, rule: Rule, graph: LaneGraph) -> list[Finding]:
    if not rule.groups or lane not in project.lane_files:
        return []
    labels = {step.group.label for step in graph.own if step.group}
    idle = [pattern for pattern in rule.groups if not any(name_matches(pattern, label) for label in labels)]
    return [
        Finding(
            project.place("lanes", lane, "when"),
            "unmatched-name",
            f'"{pattern}" in `groups` matches no group of the lane "{lane}"{suggest(pattern, labels)}',
            "error" if idle == rule.groups else "warning",
            pattern,
        )
        for pattern in idle
    ]
