"""The closing job's report under `defer.shadow`: which of the build's failures would have been late."""

from collections.abc import Mapping

from bk_dynamic.external import annotations
from bk_dynamic.external.agent import Agent
from bk_dynamic.model.text import count, some
from bk_dynamic.render.annotation import report_annotation

_FAILURES = ("hard_failed", "soft_failed", "errored")


def report_late_failures(would_defer: Mapping[str, float], agent: Agent) -> None:
    """`would_defer` maps the key of each step that ran only for the shadow to its device-minutes."""
    late = [key for key in would_defer if agent.step_attribute(key, "outcome") in _FAILURES]
    minutes = sum(would_defer.values())
    cost = f" That is about {minutes:,.0f} minutes, as a budget counts them." if minutes >= 1 else ""
    lines = [f"{count(len(would_defer), 'step')} would have been deferred: {some(list(would_defer), 10)}.{cost}"]
    lines += [f"{key} failed, and that would have been found later." for key in late] or ["No such step failed."]
    body = report_annotation("deferring in shadow", lines)
    annotations.annotate(agent, annotations.DEFER_SHADOW, "warning" if late else "info", body)
