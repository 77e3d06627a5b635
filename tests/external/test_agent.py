import os

import pytest

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError


def pipeline(key, command="true"):
    return {"steps": [{"key": key, "command": command}]}


def agent_of(server, build, folder, **variables):
    return Agent(str(folder), os.environ | server.job(build, **variables))


def test_a_check_sends_nothing_and_raises_what_an_upload_would(either_agent, tmp_path):
    build = either_agent.new_build("HEAD")
    agent = agent_of(either_agent, build, tmp_path)
    agent.check_pipeline(pipeline("a"))
    with pytest.raises(ProcessError, match="interpolation"):
        agent.check_pipeline(pipeline("a", "echo ${NAME%.txt}"))
    assert either_agent.requests == []


def test_a_step_of_another_build_can_be_asked_about(either_agent, tmp_path):
    earlier = either_agent.new_build("HEAD", uploads=[pipeline("a")], outcomes={"a": "hard_failed"})
    agent = agent_of(either_agent, either_agent.new_build("HEAD"), tmp_path)
    answers = [agent.step_attribute("a", "outcome", build) for build in (earlier.id, None, "no-such-build")]
    assert answers == ["hard_failed", None, None]


def test_flags_that_the_job_sets_for_its_own_calls_do_not_reach_ours(server, real_agent, tmp_path):
    other = server.new_build("HEAD")
    build = server.new_build("HEAD", uploads=[pipeline("theirs")], meta_data={"name": "ours"})
    switches = ("PIPELINE_NO_INTERPOLATION", "PIPELINE_REPLACE", "PIPELINE_UPLOAD_DRY_RUN", "ANNOTATION_APPEND")
    agent = agent_of(server, build, tmp_path, METADATA_BUILD_ID=other.id, **dict.fromkeys(switches, "true"))
    agent.upload_pipeline(pipeline("a", "echo $$X"))
    agent.annotate("text", "context", "info")
    assert {key: step["command"] for key, step in build.steps.items()} == {"theirs": "true", "a": "echo $X"}
    assert (agent.get("name"), build.annotations["context"].get("append")) == ("ours", None)
