"""Annotations explain a build; failing to make one must not fail it."""

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError

PLAN, CHECKS, SHARDS, TESTS = "bk-dynamic", "bk-dynamic-checks", "bk-dynamic-shards", "bk-dynamic-tests"
BISECTION = "bk-dynamic-bisection"
SHADOW, DEFER_SHADOW = "bk-dynamic-shadow", "bk-dynamic-defer-shadow"


def annotate(agent: Agent, context: str, style: str, body: str) -> None:
    """It replaces the earlier annotation of the same context."""
    try:
        agent.annotate(body, context, style)
    except ProcessError as error:
        log.warning("the annotation was not made", cause=str(error))
