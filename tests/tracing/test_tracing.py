import json
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from bk_dynamic.model.build import Build
from bk_dynamic.tracing.plan_spans import build_attributes
from tests.support.buildkite import TOKEN
from tests.support.repo import step
from tests.support.traces import received

AGENTS = f"00-{'a' * 32}-{'b' * 16}-01"


@pytest.fixture
def upload(repo, buildkite):
    repo.project([step("a"), step("b", optional=True, env={"TRACEPARENT": "own"})], limits={"jobs_per_upload": 2})
    build = buildkite.new_build(repo.commit())

    def run(**env):
        variables = buildkite.job(build, API_TOKEN=TOKEN, REPO="https://user:password@git.invalid/r")
        return build, repo.spawn(
            "upload", "--log-format=json", env=variables | {"OTEL_EXPORTER_OTLP_ENDPOINT": buildkite.url} | env
        )

    return run


def test_the_planning_run_is_the_root_if_nothing_will_send_the_builds_span(buildkite, upload):
    build, result = upload(BUILDKITE_API_TOKEN="")
    spans = received(buildkite.traces)
    (root,) = [span for span in spans if not span.parent_id]
    assert (
        {span.trace for span in spans}
        == {build.id.replace("-", "")}
        == {json.loads(line)["trace_id"] for line in result.err.splitlines()}
    )
    assert [span.name for span in spans if span.parent is root] == [
        "load",
        "resolve",
        "diff",
        "timings",
        "select",
        "shard",
        "upload",
        "upload",
    ]
    steps = {
        span.attributes["bk_dynamic.step.key"]: span for span in spans if span.parent and span.parent.name == "select"
    }
    assert [steps["b"].attributes[f"bk_dynamic.step.{name}"] for name in ("verdict", "reason.code")] == [
        "blocked",
        "optional",
    ]
    assert (root.attributes["cicd.pipeline.run.id"], root.attributes["vcs.ref.head.name"]) == (build.id, "main")
    assert [build.steps[key]["env"]["TRACEPARENT"] for key in "ab"] == [f"00-{root.trace}-{root.id}-01", "own"]
    upload()
    assert not any(secret.encode() in body for secret in (TOKEN, "password") for body in buildkite.traces)


@pytest.mark.parametrize(
    ("clone", "address"),
    [
        ("git@git.invalid:acme/app.git", "https://git.invalid/acme/app"),
        ("ssh://git@git.invalid:2222/acme/app.git", "https://git.invalid/acme/app"),
        ("git://git.invalid/acme/app/", "https://git.invalid/acme/app"),
        ("https://user:p@ss@git.invalid:8443/acme/app.git", "https://git.invalid:8443/acme/app"),
        ("file:///srv/app.git", None),
        ("/srv/app.git", None),
    ],
)
def test_the_repository_is_named_by_its_web_address(clone, address):
    assert build_attributes(Build({"BUILDKITE_REPO": clone})).get("vcs.repository.url.full") == address


def test_it_is_the_child_of_an_agent_that_traces(buildkite, upload):
    build, _ = upload(TRACEPARENT=AGENTS)
    root = next(span for span in received(buildkite.traces) if span.name == "bk-dynamic plan")
    assert (root.trace, root.parent_id, list(build.steps["a"]["env"])) == (
        "a" * 32,
        "b" * 16,
        ["BK_DYNAMIC_TRACEPARENT"],
    )


@pytest.mark.parametrize(
    "env",
    [
        {"TRACEPARENT": AGENTS[:-1] + "0"},
        {"OTEL_SDK_DISABLED": "true"},
        {"OTEL_TRACES_EXPORTER": "none"},
        {"OTEL_TRACES_SAMPLER": "always_off"},
        {"OTEL_TRACES_SAMPLER": "parentbased_always_off"},
    ],
)
def test_the_standard_switches(buildkite, upload, env):
    assert (upload(**env)[1].status, buildkite.traces) == (0, [])


def test_without_an_exporter_nothing_heavy_is_imported(demo, buildkite):
    command = [sys.executable, "-X", "importtime", "-m", "bk_dynamic"]
    imported = demo.spawn("upload", env=buildkite.job(buildkite.new_build("HEAD")), command=command).err
    assert "bk_dynamic.jobs" in imported
    unused = ("opentelemetry", "pybuildkite", "obstore", "ledger", "fingerprints")
    assert [name for name in unused if name in imported] == []
    assert not any(name in demo.spawn("simulate", command=command).err for name in ("structlog", "requests", *unused))


def test_a_failed_plan_is_a_failed_span(repo, buildkite, upload):
    repo.project([step("a", depends_on="gone")])
    assert upload()[1].status == 1
    assert [span.name for span in received(buildkite.traces) if span.failed] == ["bk-dynamic plan", "resolve"]


@pytest.mark.parametrize("fault", ["refused", "hang", 400, "bad setting"])
def test_a_bad_collector_changes_nothing(buildkite, upload, fault):
    buildkite.fail("/v1/traces", fault, times=99)
    env = {
        "refused": {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9"},
        "bad setting": {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "x"},
    }
    build, result = upload(**env.get(fault, {}))
    assert (result.status, len(build.uploads), "spans were not exported" in result.err) == (0, 2, True)


def test_grpc(upload):
    bodies = []
    export = grpc.unary_unary_rpc_method_handler(lambda body, _: bodies.append(body) or b"")
    handler = grpc.method_handlers_generic_handler(
        "opentelemetry.proto.collector.trace.v1.TraceService", {"Export": export}
    )
    collector = grpc.server(ThreadPoolExecutor(1), [handler])
    port = collector.add_insecure_port("127.0.0.1:0")
    collector.start()
    upload(OTEL_EXPORTER_OTLP_PROTOCOL="grpc", OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{port}")
    collector.stop(0).wait()
    assert "bk-dynamic plan" in [span.name for span in received(bodies)]


def test_a_finished_build_joins_the_same_trace(repo, buildkite, upload):
    def job(name, state, ready, start, end, **more):
        times = {
            f"{what}_at": f"2026-01-01T00:{minute:02}:00.000Z"
            for what, minute in (("runnable", ready), ("started", start), ("finished", end))
        }
        return {"type": "script", "id": name, "name": name, "state": state, **times, **more}

    build, _ = upload()
    env = buildkite.job(build, API_TOKEN=TOKEN) | {"OTEL_EXPORTER_OTLP_ENDPOINT": buildkite.url}
    assert "still running" in repo.spawn("trace", "1", env=env).err
    jobs = [
        job("first", "failed", 1, 4, 6, retried_in_job_id="second"),
        job("second", "passed", 6, 7, 9, retries_count=1),
        {"type": "waiter"},
        job("short", "passed", 1, 2, 3),
        job("plan", "passed", 0, 0, 1, id=build.meta_data["bk-dynamic:stored"]),
    ]
    build.state, build.extra = (
        "passed",
        {"jobs": jobs, "created_at": jobs[0]["runnable_at"], "finished_at": jobs[1]["finished_at"]},
    )
    assert repo.spawn("trace", "1", env=env).status == 0
    spans = received(buildkite.traces)
    assert len({span.trace for span in spans}) == 1
    parts = [(span.parent.name, span.name, span.end - span.start) for span in spans if span.name in ("queue", "run")]
    assert parts[:4] == [
        ("first", "queue", 180),
        ("first", "run", 120),
        ("second", "queue", 60),
        ("second", "run", 120),
    ]
    named = {span.name: span for span in spans}
    assert (named["first"].failed, named["second"].attributes["bk_dynamic.job.retries"]) == (True, 1)
    assert [span.name for span in spans if not span.parent] == [named["first"].parent.name] == ["build 1"]
    assert named["bk-dynamic plan"].parent.parent is named["plan"]
    on_the_path = {
        name: named[name].attributes["bk_dynamic.critical_path"] for name in ("plan", "first", "second", "short")
    }
    assert on_the_path == {"plan": True, "first": True, "second": True, "short": False}
    assert "include_retried_jobs" in buildkite.requests[-2]
