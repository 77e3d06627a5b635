"""Runs a build's steps by what their files hold, and the probes that its closing step starts."""

import json

from tests.support.builds import CLOSING

TRIGGER = "bk-dynamic-probe"


def by_content(repo, key, commit):
    """A step fails if the file of its name, or `shared`, holds the word "broken"."""
    texts = (repo.spawn("show", f"{commit}:{name}", command=["git"]).out for name in (key, "shared"))
    return "hard_failed" if any("broken" in text for text in texts) else "passed"


def run_steps(pipeline, build, judge=by_content):
    """Runs each step whose prerequisites have passed, and then each closing step that is ready."""
    for key, step in build.steps.items():
        needs = [each if isinstance(each, dict) else {"step": each} for each in step.get("depends_on", [])]
        ended = (build.outcomes.get(need["step"]) for need in needs)
        is_ready = all(
            each == "passed" or (each and "allow_failure" in need) for each, need in zip(ended, needs, strict=True)
        )
        if is_ready and key in build.plan.running:
            build.outcomes[key] = judge(pipeline.repo, key, build.commit)
        elif is_ready and key.startswith(CLOSING):
            build.variables["STEP_KEY"] = key
            pipeline.job(build, "close")
    return build


def start_probe(pipeline, build):
    """Checks out the commit that the build's trigger step names, and plans it."""
    about = json.loads(json.dumps(build.steps[TRIGGER]["build"]).replace("$$", "$"))
    pipeline.repo.git("checkout", "-q", about["commit"])
    return pipeline.plan(env=about["env"], SOURCE="trigger_job", TRIGGERED_FROM_BUILD_ID=build.id)


def follow(pipeline, build, judge=by_content, most=20):
    """Runs the chain of probes that a closed build starts, and returns them."""
    probes = []
    while TRIGGER in build.steps and len(probes) < most:
        probes.append(build := run_steps(pipeline, start_probe(pipeline, build), judge))
    pipeline.checkout("main")
    return probes


def report(pipeline):
    return json.loads(
        pipeline.repo.run("report", f"--store={pipeline.store}", "--pipeline=acme/ci", "--format=json").out
    )
