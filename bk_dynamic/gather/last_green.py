"""The newest commit of this branch at which a lane is known to have passed."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import dig
from bk_dynamic.model.plan import OFFER_PREFIX
from bk_dynamic.model.rest_jobs import jobs_of
from bk_dynamic.stages.proof import Reach, proves

_PAGES = 5
_UNFINISHED = ("scheduled", "assigned", "accepted", "running", "limited", "limiting", "reserved")
_PASSED_GATES = ("unblocked", "finished", "passed")
_FAILED = ("failed", "timed_out", "canceled", "expired")


def last_green(
    rest: Rest, build: Build, lane: str, reach: Reach, head: str, is_ancestor: Callable[[str], bool]
) -> tuple[str | None, str]:
    """The commit and how it was found, or None and why."""

    def candidates(most: int | None = None) -> Iterator[dict[str, Any]]:
        return (
            past
            for past in islice(rest.builds(build.branch, True, _PAGES), most)
            if _reads_as_passed(past, build) and proves(dig(past.get("meta_data"), meta_data.lane(lane)), reach)
        )

    try:
        for past in candidates(100):
            if past["commit"] == head and _is_finished(past, rest):
                return None, f"build {past.get('number')} already passed at this commit, so this is a rebuild"
        strangers = 0
        for past in (past for past in candidates() if past["commit"] != head):
            if not is_ancestor(past["commit"]):
                strangers += 1
            elif _is_finished(past, rest):  # Last, because it may cost a request.
                return past["commit"], f"the last green build of {lane}, number {past.get('number')}"
    except RestError as error:
        return None, f"the last green build is not known: {error}"
    if strangers:
        return None, f"no green build of {lane} is an ancestor of this commit, as after a force-push"
    return None, f"no earlier build of {build.branch} passed with the whole lane {lane}"


def builds_that_planned(rest: Rest, build: Build, lane: str) -> Iterator[tuple[str, int]]:
    """The commit and number of this branch's builds that uploaded the whole lane, newest first. Raises RestError."""
    for past in rest.builds(build.branch, False, _PAGES):
        if is_trusted(past, build.branch) and _has_commit(past) and dig(past.get("meta_data"), meta_data.lane(lane)):
            yield past["commit"], past.get("number", 0)


def is_trusted(past: dict[str, Any], branch: str) -> bool:
    """A fork's pull request can have a branch of the same name."""
    return past.get("branch", branch) == branch and not past.get("pull_request") and not past.get("tag")


def _has_commit(past: dict[str, Any]) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40,64}", str(past.get("commit"))))


def _reads_as_passed(past: dict[str, Any], build: Build) -> bool:
    return is_trusted(past, build.branch) and _has_commit(past) and past.get("state") in ("passed", "blocked")


def _is_finished(past: dict[str, Any], rest: Rest) -> bool:
    """A blocked build can read "passed". It counts only if all that it waits for is our own offers."""
    if not past.get("blocked") and past["state"] == "passed":
        return True
    if not past.get("jobs") and isinstance(past.get("number"), int):
        past = rest.build(past["number"])
    jobs = jobs_of(past)
    waiting = [
        job
        for job in jobs
        if job.kind == "manual"
        and not (job.state in _PASSED_GATES or job.was_turned_off or job.described.get("unblocked_at"))
    ]
    unsound = any(
        job.state in _UNFINISHED or (job.state in _FAILED and not (job.soft_failed or job.retried)) for job in jobs
    )
    return bool(waiting) and not unsound and all(job.step_key.startswith(OFFER_PREFIX) for job in waiting)
