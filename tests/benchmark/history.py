"""The report over many builds, and what history adds to the two jobs. The builds are those of the demo, many times over."""

import atexit
import json
import os
import shutil
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache
from unittest import mock

from bk_dynamic.history.in_store import HistoryFolder
from bk_dynamic.history.pruning import pruned
from bk_dynamic.history.report.made_up import STEPS as DEMO_STEPS
from bk_dynamic.history.report.made_up import made_up_builds
from bk_dynamic.history.report.model import Period
from bk_dynamic.history.report.reading import read_report
from bk_dynamic.history.results import new_results
from bk_dynamic.history.summary_folder import as_json, name_digest
from bk_dynamic.model.build import Build
from bk_dynamic.store.objects import new_name
from bk_dynamic.store.store import Store
from tests.benchmark.measuring import Row, Run, measure
from tests.support import s3
from tests.support.buildkite import TOKEN
from tests.support.repo import COMMAND, Repo, step

STEPS = [replace(each, key=f"{each.key}-{n}") for n in range(23) for each in DEMO_STEPS][:200]
_INVENTED = 600  # Further builds repeat these under other numbers and commits.
# The same job, with history's entry points doing nothing.
_WITHOUT_HISTORY = """
import sys, types
none = lambda *_: None
nothing = lambda *_: types.SimpleNamespace(holding=(), traced=())
sys.modules["bk_dynamic.history.planned"] = types.SimpleNamespace(planned_summary=none)
sys.modules["bk_dynamic.history.summary_folder"] = types.SimpleNamespace(stored_summary=none, save_planned=none)
sys.modules["bk_dynamic.history.closing"] = types.SimpleNamespace(close_history=nothing, TracedFailure=object, Closed=object)
"""
_MAIN = "from bk_dynamic.cli.main import main; main()"


def rows(the_floor):
    def the_smaller_report(bench):
        return _report(bench, _store(bench, 3000))

    def what_it_adds(job, branch, builds=3000, fails=False):
        about = f"what history adds to `{job}` of 200 steps on {branch}, after {builds:,} builds"
        about += ", with the annotation of a failure and the step that awaits its retry" * fails
        with_it, without = (lambda bench, on=on: _job(bench, job, branch, builds, fails, on) for on in (True, False))
        # A failure takes two calls of the agent, and the tests' stand-in is three times as slow as the real one.
        bound = None if fails and not shutil.which("buildkite-agent") else 0.5
        return Row(about, with_it, the_floor, bound, rounds=41 if fails else 15, beyond=without)

    return {
        "history-report": Row(
            "3,000 builds of 200 steps, from a folder", the_smaller_report, the_floor, 15, 300, rounds=3
        ),
        "history-report-large": Row(
            "ten times the builds",
            lambda bench: _report(bench, _store(bench, 30_000)),
            the_smaller_report,
            11,
            rounds=1,
        ),
        "history-report-s3": Row(
            "3,000 builds, from an S3 server on loopback",
            lambda bench: _report(bench, *_bucket(bench)),
            the_floor,
            rounds=3,
        ),
        "history-planning": what_it_adds("upload", "a pull request"),
        "history-closing-main": what_it_adds("close", "main"),
        "history-closing-pull-request": what_it_adds("close", "a pull request"),
        "history-closing-red": what_it_adds("close", "a pull request", fails=True),
    }


def fill(folder, builds):
    """Write a month's summaries, both as planned and as closed, and the recent results."""
    now, store = time.time(), Store(str(folder), folder, {}, 3600)
    invented = list(made_up_builds(STEPS, _INVENTED, now))
    documents, recent, names = [json.loads(as_json(each)) for each in invented], defaultdict(list), defaultdict(list)
    for number in range(builds):
        summary, document = (each[number * _INVENTED // builds] for each in (invented, documents))
        kind = "pull-requests" if summary.build.lanes == ("ready",) else "default-branch"
        planned = now - 29 * 86400 * (1 - number / builds)
        facts = {"id": f"{number:036}", "number": number, "commit": f"{number:040}", "planned": planned}
        data = json.dumps(document | {"build": document["build"] | facts}, separators=(",", ":")).encode()
        first, last = (
            folder
            / f"acme/ci/{kind}/_summaries/{new_name(planned + n, None, f'{stage}-0-{name_digest(str(number))}')}.json"
            for n, stage in enumerate(("planned", "closed"))
        )
        last.parent.mkdir(parents=True, exist_ok=True)
        last.write_bytes(data)
        os.link(last, first)  # It is listed, and never read.
        names[kind].append(last.name)
        if number >= builds - 2000:
            recent[kind].append(summary.model_copy(update={"build": summary.build.model_copy(update=facts)}))
    for kind, summaries in recent.items():
        results = new_results(covers=names[kind][-100:]).with_summaries(summaries)
        broken = results.broken() if kind == "default-branch" else ()
        HistoryFolder(store, f"acme/ci/{kind}").add_results(pruned(results, broken, now), ())


@cache
def _store(bench, builds):
    fill(folder := bench.folder / f"history-{builds}", builds)
    return folder


def _report(bench, store, env=None):
    command = [*COMMAND, "report", "--store", str(store), "--pipeline", "acme/ci", "--format", "html"]
    return Run(_project(bench), command, env=env)


@cache
def _bucket(bench):
    server, folder = ExitStack(), bench.folder / "s3"
    folder.mkdir()
    endpoint = server.enter_context(s3.running(shutil.which("weed") or sys.exit("weed is not on PATH"), folder))
    atexit.register(server.close)
    client, source = s3.client(endpoint), _store(bench, 3000)
    for path in source.rglob("*.json*"):
        client.put(f"history/{path.relative_to(source)}", path.read_bytes())
    url, env = f"s3://{s3.BUCKET}/history", s3.variables(endpoint, "reader")
    with mock.patch.dict(os.environ, env):
        store = Store(url, folder, {}, 300)
        pipeline = Build({"BUILDKITE_ORGANIZATION_SLUG": "acme", "BUILDKITE_PIPELINE_SLUG": "ci"})
        report = read_report(store, pipeline, Period("acme/ci", 30, time.time()), (), iter)
    print(f"history-report-s3: {store.calls:,} calls for {report.builds:,} builds; a listing of any length is one")
    return url, env


@cache
def _project(bench):
    repo = Repo(bench.folder / "history-project")
    repo.project([step(each.key, [f"src/{each.key}/"], timeout_in_minutes=30) for each in STEPS], reuse="steps")
    repo.commit({f"src/{each.key}/a.py": "" for each in STEPS})
    repo.git("remote", "add", "origin", repo.path)
    (bench.folder / "env.json").write_text("{}")
    return repo


@cache
def _pull_request(bench):
    checkout = _project(bench).clone(bench.folder / "history-pull-request").branch()
    checkout.commit({f"src/{each.key}/a.py": "edited" for each in STEPS})
    return checkout


def _job(bench, job, branch, builds, fails, has_history):
    """Every step runs. The closing job has a token, and so asks Buildkite once."""
    repo, store = _project(bench) if branch == "main" else _pull_request(bench), bench.folder / "history-of-a-job"
    shutil.rmtree(store, ignore_errors=True)
    shutil.copytree(_store(bench, builds), store, copy_function=os.link)
    build = bench._server.new_build(repo.git("rev-parse", "HEAD"), branch=repo.git("branch", "--show-current"))
    variables = {} if branch == "main" else {"PULL_REQUEST": "1", "PULL_REQUEST_BASE_BRANCH": "main"}
    command = [sys.executable, "-c", _MAIN if has_history else _WITHOUT_HISTORY + _MAIN]
    bench._server.builds += [build] * (builds + 1 - len(bench._server.builds))  # The API finds it under a later number.
    build.number = len(bench._server.builds)
    bench._server.builds[-1] = build
    path = {"PATH": str(bench._programs)}
    planning = bench._planning(repo, build, store, **variables)
    planning = planning._replace(command=[*command, "upload"], env=planning.env | path)
    if job == "upload":
        return planning
    measure(planning)
    build.extra["jobs"] = [
        _rest_job(each.key, "failed" if fails and not n else "passed") for n, each in enumerate(STEPS)
    ]
    closing = bench._planning(repo, build, store, API_TOKEN=TOKEN, **variables)
    return closing._replace(command=[*command, "close"], env=closing.env | path)


def _rest_job(key, state):
    names = ("runnable_at", "started_at", "finished_at")
    times = {name: datetime.fromtimestamp(time.time() - 900 + n * 400, timezone.utc) for n, name in enumerate(names)}
    job = {"id": f"job-{key}", "type": "script", "step_key": key, "state": state}
    return job | {name: moment.isoformat() for name, moment in times.items()}
