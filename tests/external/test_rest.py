import os

import pytest

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.model import meta_data
from bk_dynamic.shards.timings.sources import published_timings
from tests.support.buildkite import TOKEN


def rest_of(server):
    return Rest(server.job(server.new_build("HEAD", branch="other"), API_TOKEN=TOKEN))


@pytest.mark.parametrize("branch", ["main", "fix/a+b&c#d"])
def test_builds_are_listed_without_their_jobs(server, branch):
    for state in ("passed", "failed", "blocked"):
        server.new_build("HEAD", branch=branch, state=state, extra={"jobs": [{"type": "script"}]})
    listed = rest_of(server).builds(branch, True, 1)
    assert [(each["state"], "jobs" in each) for each in listed] == [("blocked", False), ("passed", False)]


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Remaining": "80", "Reset": "3", "User-Remaining": "0", "User-Reset": "7"}, 7),
        ({"Remaining": "0", "Reset": "3", "User-Remaining": "9", "User-Reset": "7"}, 3),
        ({"Remaining": "0", "Reset": "3", "User-Remaining": "0", "User-Reset": "7"}, 7),
        ({"User-Reset": "7"}, 7),
        ({"Reset": "soon"}, 1),
    ],
)
def test_it_waits_for_the_rate_limit_that_was_reached(server, monkeypatch, headers, wait):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    server.rate_limit = {f"RateLimit-{name}": value for name, value in headers.items()}
    server.fail("/builds", 429)
    assert (list(rest_of(server).builds("main", True, 1)), waits) == ([], [wait])


@pytest.fixture
def publish(server, tmp_path):
    def publish(seconds):
        build = server.new_build("HEAD")
        env = os.environ | server.job(build)
        (tmp_path / meta_data.TIMINGS_ARTIFACT).write_text(f'{{"t.py::test": {seconds}}}')
        Agent(str(tmp_path), env).upload_artifacts(str(tmp_path), meta_data.TIMINGS_ARTIFACT)
        build.meta_data[meta_data.TIMINGS] = env["BUILDKITE_JOB_ID"]
        return build

    return publish


def timings_in_a_job(server, folder):
    agent = Agent(str(folder), os.environ | server.job(server.new_build("HEAD")))
    return list(published_timings(rest_of(server), agent, "main").tests["t.py::test"])


def test_a_job_reads_a_private_bucket_and_a_laptop_is_told_why_it_cannot(either_agent, publish, tmp_path):
    either_agent.private_bucket = True
    publish(5)
    assert timings_in_a_job(either_agent, tmp_path) == [5]
    with pytest.raises(RestError, match="as a private bucket does"):
        published_timings(rest_of(either_agent), None, "main")


def test_an_expired_artifact_gives_way_to_an_older_one_and_a_fault_does_not(buildkite, publish, tmp_path):
    publish(5)
    publish(6).artifacts.clear()
    assert timings_in_a_job(buildkite, tmp_path) == [5]
    publish(7)
    buildkite.fail("/store/", 403, times=2)
    with pytest.raises(RestError, match=r"artifact download failed.*; then the artifact store refused"):
        timings_in_a_job(buildkite, tmp_path)
