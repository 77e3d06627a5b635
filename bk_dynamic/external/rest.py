"""Buildkite's REST API through pybuildkite, which has no deadline, retry or working paging of its own."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

from bk_dynamic.external.agent import TOKEN_VARIABLES
from bk_dynamic.external.deadlines import within
from bk_dynamic.external.processes import deadline
from bk_dynamic.model import limits
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.rest_jobs import RestJob, jobs_of

_PAGE = 100
_TRIES = 3
_REFUSALS = {
    401: "the API token was refused (401)",
    403: "the API token lacks the read_builds or read_artifacts scope (403)",
    404: "the API does not know this pipeline, build or artifact (404)",
    429: "the API's rate limit was reached (429)",
}


class RestError(UserError):
    """Its text never holds the token."""


class Rest:
    """One pipeline. All calls share one deadline, and after a fault that will not pass none is tried again."""

    def __init__(self, env: Mapping[str, str], seconds: float = 30) -> None:
        self._env = env
        self._left = self._seconds = deadline("BK_DYNAMIC_API_TIMEOUT", seconds, env)
        self._where = [quote(env.get(f"BUILDKITE_{name}_SLUG", ""), safe="") for name in ("ORGANIZATION", "PIPELINE")]
        self._token = next((env[name].strip() for name in TOKEN_VARIABLES if env.get(name)), "")
        self.has_token, self.has_pipeline = bool(self._token), all(self._where)
        self._client: Any = None
        self._given_up: RestError | None = None
        self._pages: dict[tuple[str, bool, int], list[dict[str, Any]]] = {}
        self._described: dict[int, dict[str, Any]] = {}
        self._jobs: dict[str, dict[str, list[RestJob]]] = {}

    def builds(self, branch: str, passed: bool, pages: int) -> Iterator[dict[str, Any]]:
        """Newest first, without their jobs. With `passed`, only those that passed or stopped at a block."""
        for page in range(1, pages + 1):
            if (branch, passed, page) not in self._pages:
                self._pages[branch, passed, page] = self._builds(branch, passed, page)
            yield from self._pages[branch, passed, page]
            if len(self._pages[branch, passed, page]) < _PAGE:
                return

    def finished_builds_with_jobs(self) -> list[dict[str, Any]]:
        """The last hundred, of all branches."""
        return self._list({"state": "finished", "page": 1})

    def build(self, number: int) -> dict[str, Any]:
        def get(client: Any) -> Any:
            return client.builds().get_build_by_number(*self._where, number, include_retried_jobs=True)

        if number not in self._described:
            self._described[number] = _objects([self._call(get)])[0]
        return self._described[number]

    def jobs_by_step(self, number: int, build_id: str) -> Mapping[str, list[RestJob]]:
        """Empty if there is no token, the API does not say, or the number is another build's."""
        if self.has_token and build_id not in self._jobs:
            with suppress(RestError):
                described, found = self.build(number), self._jobs.setdefault(build_id, {})
                for job in jobs_of(described) if described.get("id") == build_id else ():
                    found.setdefault(job.step_key, []).append(job)
        return self._jobs.get(build_id, {})

    def job_artifacts(self, number: int, job: str) -> list[dict[str, Any]]:
        return _objects(
            self._call(lambda api: api.artifacts().list_artifacts_for_job(*self._where, number, quote(job), page=1))
        )

    def download(self, number: int, job: str, artifact: str) -> bytes:
        data = self._call(
            lambda api: api.artifacts().download_artifact(*self._where, number, quote(job), quote(artifact))
        )
        if not isinstance(data, bytes) or len(data) > limits.BULK_BYTES:  # It is True when no Content-Type came.
            raise RestError("the artifact store sent no usable file")
        return data

    def _builds(self, branch: str, passed: bool, page: int) -> list[dict[str, Any]]:
        """With their jobs, a page of large builds is tens of MB."""
        states = {"state[]": ["passed", "blocked"]} if passed else {}
        return self._list({"branch": branch, "page": page, "exclude_jobs": "true", **states})

    def _list(self, query: dict[str, Any]) -> list[dict[str, Any]]:
        """pybuildkite's own method for this cannot leave anything out."""
        path = "organizations/{}/pipelines/{}/builds?exclude_pipeline=true&".format(*self._where)
        return _objects(self._call(lambda api: api.client.get(api.base_url + path + urlencode(query, doseq=True))))

    def _connect(self) -> Any:
        if self._client is None:
            if not self._token:
                raise RestError("there is no API token in BUILDKITE_API_TOKEN")
            if not self.has_pipeline:
                raise RestError("BUILDKITE_ORGANIZATION_SLUG or BUILDKITE_PIPELINE_SLUG is not set")
            try:
                from pybuildkite.buildkite import Buildkite
            except ImportError as error:  # The hook installs it now, and the package index may be down.
                raise RestError(f"the REST client is missing: {error}") from None
            self._client = Buildkite(per_page=_PAGE)
            self._client.set_access_token(self._token)
            if url := self._env.get("BK_DYNAMIC_API_URL"):
                self._client.base_url = url.rstrip("/") + "/"
        return self._client

    def _call(self, request: Callable[[Any], Any]) -> Any:
        client = self._connect()
        for attempt in range(_TRIES):
            if self._given_up:
                break
            began = time.monotonic()
            try:
                return within(self._left, lambda: request(client))
            except Exception as error:
                cause, pause = self._judge(error, attempt)
            finally:
                self._left -= time.monotonic() - began
            if cause == _REFUSALS[404]:
                raise RestError(cause)
            if pause is None or pause >= self._left or attempt == _TRIES - 1:
                self._given_up = RestError(cause)
            else:
                time.sleep(pause)
                self._left -= pause
        raise self._given_up or RestError("the API failed")

    def _judge(self, error: Exception, attempt: int) -> tuple[str, float | None]:
        """The cause in our own words, and how long to wait if it may pass. A library's text could quote the token."""
        if type(error) is TimeoutError:
            return f"the API gave no answer in {self._seconds:g} s (timeout)", None
        response = getattr(error, "response", None)
        status, pause = getattr(response, "status_code", None), 0.25 * 2**attempt
        if response is None or status is None:
            return f"the API could not be reached or understood ({type(error).__name__})", pause
        if status == 429:
            return _REFUSALS[429], _seconds_to_reset(response.headers)
        if response.history and status in (401, 403):  # The API accepted the token, and sent us on to the store.
            return f"the artifact store refused the download ({status}), as a private bucket does", None
        return _REFUSALS.get(status, f"the API answered {status}"), pause if status >= 500 else None


def _seconds_to_reset(headers: Mapping[str, str]) -> int:
    """The organization and the user have a limit each. Both are reported, whichever of them was reached."""
    reached = [limit for limit in ("RateLimit", "RateLimit-User") if headers.get(f"{limit}-Remaining", "0") == "0"]
    waits = [headers.get(name, "") for name in (*(f"{limit}-Reset" for limit in reached), "Retry-After")]
    return max((int(wait) for wait in waits if wait.isdecimal()), default=1)


def _objects(answer: Any) -> list[dict[str, Any]]:
    if not isinstance(answer, list) or not all(isinstance(item, dict) for item in answer):
        raise RestError("the API's answer is not in the expected form")
    return answer
