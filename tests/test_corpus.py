"""Checks on other projects' real files, which are kept beside the repository and not in it."""

import json
import re
import shutil
from collections import Counter

import pytest
import yaml
from jsonschema import Draft7Validator

from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import find_workspace
from bk_dynamic.model.documents import dig
from bk_dynamic.stages.resolve.priority import score
from tests.support.repo import CONFIG, ROOT, leaves

CORPUS = ROOT.parent / "shared/corpus"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not beside the repository")


def project(repo, name):
    repo.write({str(path.relative_to(CORPUS / name)): path.read_bytes() for path in (CORPUS / name).rglob("*.y*ml")})
    repo.write({CONFIG: ""})
    shutil.copyfile(ROOT / f"fixtures/configs/{name}.yml", repo.path / CONFIG)
    return repo


def assert_valid(uploads):
    validator = Draft7Validator(json.loads((CORPUS / "buildkite/schema.json").read_text()))
    for upload in uploads:
        validator.validate(upload)


@pytest.mark.parametrize("path", sorted(CORPUS.glob("buildkite/valid-pipelines/*.yml")), ids=lambda path: path.stem)
def test_buildkites_own_examples_pass_through(repo, path):
    """They repeat keys and name absent ones, so the repeats are renamed and the absent ones put in pipeline.yml."""
    numbers = iter(range(99))
    text = re.sub(r'(?<=identifier: )"an-id"', lambda _: f"id-{next(numbers)}", path.read_text())
    repo.write({".buildkite/pipeline.yml": [{"key": f"depend-on-me{end}"} for end in ("", "-1", "-2")]})
    plan = repo.project(text.encode(), {"when": [{"run": "all"}]}).plan(["x"], "--lane=ready")
    assert_valid(plan.uploads)
    written = yaml.safe_load(text)
    steps = [step for top in written["steps"] for step in (top.get("steps", [top]) if isinstance(top, dict) else [top])]
    steps = [step for step in steps if "wait" not in str(step)]
    sent = [step for upload in plan.uploads for step in leaves(upload)]
    assert len(sent) == len(steps)
    for step, ours in zip(steps, sent, strict=True):
        fields = step if isinstance(step, dict) else {}
        fields = (
            next(iter(fields.values()))
            if len(fields) == 1 and isinstance(next(iter(fields.values())), dict)
            else fields
        )
        kept = {
            name: value
            for name, value in fields.items()
            if name not in ("id", "identifier", "depends_on", "if_changed", "secrets")
        }
        assert kept.items() <= ours.items()
    assert not plan.uploads or plan.uploads[0].get("notify") == written.get("notify")


@pytest.mark.parametrize("options", [[], ["--env=NIGHTLY=1"], ["--event=push", "--env=NIGHTLY=1"]])
def test_vllms_uploads_are_valid_and_their_variables_have_values(repo, options):
    plan = project(repo, "vllm").plan(["vllm/lora/a.py"], *options)
    assert_valid(plan.uploads)
    assert len(plan.steps) == 209
    assert not re.search(r"(?<!\$)\$\{?(REGISTRY|REPO|BRANCH|IMAGE_TAG)", json.dumps(plan.uploads))


def test_all_of_omnis_lanes_render(repo):
    scheduled = ["--event=schedule", "--env=NIGHTLY=1", "--env=WEEKLY=1", "--env=NON_CRITICAL=1"]
    plan = project(repo, "omni").plan(["x"], *scheduled)
    assert_valid(plan.uploads)
    assert plan.lanes == ["ready", "merge", "nightly", "weekly"]
    nightly = [step["hardware"] for step in plan.steps if "nightly" in step["lanes"] and step["verdict"] == "run"]
    assert (len(nightly), None in nightly) == (22, False)
    moved = repo.plan(["x"], *scheduled, "--env=MIRROR_HW=b200", "--lane=nightly")
    assert {step["hardware"][:4] for step in moved.steps if step["lanes"]} == {"b200"}


class TestInferenceX:
    @pytest.fixture
    def expected(self):
        return json.loads((CORPUS / "inferencex/expected.json").read_text())

    def sweep(self, repo, entries, *labels, catalog=None):
        project(repo, "inferencex").commit()
        entries = [{"description": ["x"], "pr-link": "x"} | entry for entry in entries]
        for name, more in (("perf-changelog.yaml", entries), ("configs/amd-master.yaml", catalog)):
            repo.write(
                {name: (repo.path / name).read_bytes() + (b"\n" + yaml.safe_dump(more).encode() if more else b"")}
            )
        repo.commit()
        return repo.plan("HEAD^..", *(f"--label={label}" for label in labels))

    def test_priorities(self, repo, expected):
        policy = load_project(find_workspace(project(repo, "inferencex").path, None).tree, CONFIG).priority
        for case in expected["priority"]:
            fields = case["job"] | {"event": case["event"]}
            assert score(policy, lambda name, fields=fields: dig(fields, name), case["labels"])[0] == round(
                float(case["score"]) * 1000
            )

    def test_the_whole_catalog(self, repo):
        plan = self.sweep(repo, [{"config-keys": ["*"]}], "non-canary-full-sweep-enabled")
        assert len(plan.running) == len(plan.uploaded)
        assert sum("variant" not in step["fields"] for step in plan.steps) == 1820
        assert max(len(leaves(upload)) + len(upload["steps"]) for upload in plan.uploads) <= 500
        assert_valid(plan.uploads[-1:])
        lowest = self.sweep(repo, [{"config-keys": ["qwen*"]}], "sweep-enabled")
        assert {step["key"] for step in lowest.steps if "variant" not in step["fields"]} < plan.running

    def test_edge_sweeps(self, repo, expected):
        for case in (case for case in expected["edge_sweeps"] if "base_extra_catalog" not in case):
            plan = self.sweep(repo, case["entries"], *case["labels"], catalog=case.get("extra_catalog"))
            ours = Counter(
                (step["fields"]["key"], str(step["fields"]["conc"]).strip("[]"), step["priority"])
                for step in plan.steps
                if "variant" not in step["fields"]
            )
            assert ours == Counter(
                (job[0], str(job[5]).strip("[]"), round(float(job[7]) * 1000)) for job in case["jobs"]
            ), case["id"]
