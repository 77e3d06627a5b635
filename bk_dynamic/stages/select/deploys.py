"""Doubt runs a test, but only offers a deploy."""

from bk_dynamic.model.plan import BLOCKED, Reason
from bk_dynamic.model.stages import Decision


def offered_deploy(doubt: Reason) -> Decision:
    return Decision(BLOCKED, doubt._replace(text=f"{doubt.text}; that offers a deploy, and does not start it"))
