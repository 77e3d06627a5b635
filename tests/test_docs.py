import json
import re

import jsonschema
import pytest
import yaml

from bk_dynamic import __version__
from bk_dynamic.checks.lint import RULE_NAMES
from bk_dynamic.model.config import Config
from tests.support.repo import CONFIG, ROOT, STEPS, step

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
CONFIGS = sorted(ROOT.glob("fixtures/configs/*.yml"))


def examples(text):
    """Each names its file on its first line."""
    return [(name, body) for body, name in re.findall(r"```yaml\n(# (\S+\.yml)\n.*?)```", text, re.DOTALL)]


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if examples(text)], ids=lambda page: page.name)
def test_every_example_is_sound(repo, page):
    shown = examples(PAGES[page])
    assert len(shown) == PAGES[page].count("```yaml")
    others = {name: body for name, body in shown if name != CONFIG}
    configs = [body for name, body in shown if name == CONFIG] or [f"lanes: {{ready: {STEPS}}}\nsupport: images.yml"]
    repo.write(
        {name: [step("a")] for name in (STEPS, ".buildkite/ready.yml")}
        | {"images.yml": [step("image")], ".buildkite/merge/a.yml": [step("b")]}
    )
    schema = json.loads(repo.run("schema").out)
    for config in configs:
        repo.write(others if "mirror:" not in str(others) or "mirrors:" in config else {}).write({CONFIG: config})
        jsonschema.validate(yaml.safe_load(config), schema)
        assert [each for each in repo.lint() if each["severity"] == "error" or each["rule"].startswith("unknown")] == []


def test_the_schema_takes_every_real_config_and_refuses_a_typo(repo):
    schema = json.loads(repo.run("schema").out)
    for path in (*CONFIGS, ROOT / "fixtures/demo" / CONFIG):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"lanes": {"ready": {"file": "a.yml"}}}, schema)


def test_the_guides_link_to_the_configs_that_are_tested():
    for name, guide in (("vllm", "from-vllm"), ("omni", "from-vllm-omni"), ("inferencex", "sweeps")):
        assert f"](../fixtures/configs/{name}.yml)" in PAGES[ROOT / f"docs/{guide}.md"]


def test_every_rule_and_key_is_documented():
    assert [name for name in RULE_NAMES if f"`{name}`" not in PAGES[ROOT / "docs/lint.md"]] == []
    assert [name for name in Config.model_fields if f"`{name}`" not in PAGES[ROOT / "docs/config.md"]] == []


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), (page, path)
            headings = [
                line.strip("# ").lower().replace(" ", "-")
                for line in PAGES.get(target, "").split("\n")
                if line[:1] == "#"
            ]
            assert not anchor or anchor in headings, (page, anchor)


def test_the_readmes_version_and_first_command(demo):
    readme = PAGES[ROOT / "README.md"]
    assert f"bk-dynamic#v{__version__}" in readme
    words = re.search(r"hooks/launch.py (.*)", readme)[1].replace("fixtures/demo", str(demo.path)).split()
    assert "3 shards" in demo.run(*words).out
