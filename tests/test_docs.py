"""The manual says what the product does."""

import json
import re
import shlex
import shutil

import click
import jsonschema
import pytest
import yaml

from bk_dynamic import __version__
from bk_dynamic.checks.lint import RULE_NAMES
from bk_dynamic.cli.main import cli
from tests.support.manual import PAGES, Reader, anchors, blocks, commands, prose, shows
from tests.support.repo import CONFIG, ROOT, STEPS, step
from tests.tables import MARKED_TABLE, TABLES, with_current_tables

README, TUTORIAL, TROUBLE = (ROOT / name for name in ("README.md", "docs/tutorial.md", "docs/troubleshooting.md"))
CHANGELOG = ROOT / "CHANGELOG.md"
PIPELINE = ".buildkite/pipeline.yml"
CONFIGS = sorted(ROOT.glob("fixtures/configs/*.yml"))
MANUAL = "\n".join(PAGES.values())
SOURCE = "\n".join(
    path.read_text() for pattern in ("bk_dynamic/**/*.py", "hooks/*.py", "hooks/pre*") for path in ROOT.glob(pattern)
)


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def projects(text):
    """A page's examples, in runs that belong together. A run ends where a file is shown again."""
    runs = []
    for block in blocks(text, "yaml"):
        assert block.file, f"this example does not name its file:\n{block.body}"
        if not runs or block.file in runs[-1]:
            runs.append({})
        runs[-1][block.file] = block.body
    return runs


def with_every_step_file(files):
    """The example's config, or a plain one, with a lane for each step file that it does not name."""
    text = files.get(CONFIG, f"lanes: {{ready: {STEPS}}}\nsupport: images.yml")
    config = yaml.safe_load(text)
    for name in files.keys() - {CONFIG, PIPELINE}:
        if name.startswith(".buildkite/") and name not in text:
            config["lanes"][f"lane{len(config['lanes'])}"] = {"files": name, "when": "true"}
    return text if config == yaml.safe_load(text) else config


@each_page([page for page, text in PAGES.items() if blocks(text, "yaml") and page != TUTORIAL])
def test_every_example_is_sound(repo, page):
    schema = jsonschema.Draft202012Validator(json.loads(repo.run("schema").out))
    repo.write({"go.mod": "module m", "services/api/a.go": "package a", "packages/web/package.json": "{}"})
    for files in projects(PAGES[page]):
        repo.write({name: [step("a")] for name in (STEPS, ".buildkite/ready.yml")})
        repo.write({"images.yml": [step("image")], ".buildkite/merge/a.yml": [step("b")]})
        repo.write(files | {CONFIG: with_every_step_file(files)})
        schema.validate(yaml.safe_load((repo.path / CONFIG).read_text()))
        assert [each for each in repo.lint() if each["severity"] == "error" or each["rule"].startswith("unknown")] == []


@each_page([README, TUTORIAL])
def test_a_reader_who_types_along_sees_what_the_page_shows(page, tmp_path):
    shutil.copytree(ROOT / "fixtures/demo", tmp_path / "clone/fixtures/demo")
    (tmp_path / "clone/.buildkite").mkdir()
    reader = Reader(tmp_path / "clone")
    assert blocks(PAGES[page], "console")
    for block in blocks(PAGES[page], "yaml", "diff", "console"):
        if block.language != "console":
            reader.save(block)
        for command, shown in commands(block):
            printed = reader.type(command)
            assert shows(shown, printed), f"$ {command}\n{printed}"


def command_named(words):
    """The command that the first words name, if any, and the words after them."""
    command, context = cli, click.Context(cli)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command, words = command.get_command(context, words[0]), words[1:]
    return command, words


def test_every_command_line_parses():
    shown = "".join(block.body for block in blocks(MANUAL, "sh", "console"))
    lines = re.findall(r"^(?:\$ )?(?:\w+=\S+ )*bk-dynamic ([a-z][^>|\n]*)", shown, re.MULTILINE)
    assert len(lines) > 20
    for line in lines:
        command, words = command_named(shlex.split(line, comments=True))
        assert command, line
        values, extra, given = command.make_parser(click.Context(command)).parse_args(words)
        assert extra == [], line
        for option in given:
            if isinstance(option.type, click.Choice):
                assert values[option.name] in option.type.choices, line


def test_every_option_in_the_prose_exists():
    names = "|".join(cli.list_commands(click.Context(cli)))
    mentions = re.findall(rf"`(?:bk-dynamic )?((?:{names}) [^`]*--[^`]*)`", prose(MANUAL))
    assert len(mentions) > 10
    for mention in mentions:
        command, words = command_named(mention.split())
        assert command, mention
        options = {name for option in command.params for name in option.opts} | {"--help"}
        assert {word for word in words if word.startswith("--")} <= options, mention


def test_links_lead_somewhere():
    for page, text in (PAGES | {CHANGELOG: CHANGELOG.read_text()}).items():
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(text)):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors(PAGES[target]), (page, path, anchor)


def test_the_readme_lists_every_page():
    index = PAGES[README].partition("## Manual")[2]
    assert [page.name for page in PAGES if page != README and f"](docs/{page.name})" not in index] == []


def test_the_plugin_is_shown_at_this_version():
    assert set(re.findall(r"bk-dynamic#v([\d.]+\d)", MANUAL)) == {__version__}


@each_page([page for page, text in PAGES.items() if MARKED_TABLE.search(text)])
def test_the_tables_of_keys_and_options_are_current(page):
    assert PAGES[page] == with_current_tables(PAGES[page]), "run python -m tests.tables"


def test_each_table_is_shown_once():
    assert sorted(MARKED_TABLE.findall(MANUAL)) == sorted(TABLES)


def test_every_key_of_the_config_is_named_somewhere(repo):
    models = json.loads(repo.run("schema").out)["$defs"].values()
    names = {name for model in models for name in model.get("properties", ())}
    assert {name for name in names if not re.search(rf"[`.]{name}`|\b{name}:", MANUAL)} == set()


def test_the_changelog_opens_on_this_version():
    assert re.findall(r"^## (.*)", CHANGELOG.read_text(), re.MULTILINE)[0] == __version__


def test_every_rule_and_reason_is_documented():
    assert [name for name in RULE_NAMES if f"`{name}`" not in PAGES[ROOT / "docs/lint.md"]] == []
    assert {
        code for code in re.findall(r'\bReason\(\s*"([\w-]+)"', SOURCE) if f"`{code}`" not in PAGES[TROUBLE]
    } == set()


def test_the_variables_and_messages_that_are_quoted_exist():
    messages = re.findall(r"^\| `([^`]+)` \|", PAGES[TROUBLE].partition("## Planning failed")[2], re.MULTILINE)
    assert messages
    assert [text for text in (*messages, *re.findall(r"BK_DYNAMIC_(?!TEST_)\w+", MANUAL)) if text not in SOURCE] == []


def test_the_sample_error_is_a_real_one(repo):
    repo.write({CONFIG: {"lanes": {"ready": STEPS}, "registry": {"kernels": ["src/"]}}})
    repo.write({STEPS: {"steps": [step("a", "kernel")]}})
    assert f"\n{repo.refusal()}\n" in PAGES[TROUBLE]


def test_the_schema_takes_every_real_config_and_refuses_a_typo(repo):
    schema = jsonschema.Draft202012Validator(json.loads(repo.run("schema").out))
    schema.check_schema(schema.schema)
    for path in (*CONFIGS, ROOT / "fixtures/demo" / CONFIG):
        schema.validate(yaml.safe_load(path.read_text()))
    with pytest.raises(jsonschema.ValidationError):
        schema.validate({"lanes": {"ready": {"file": "a.yml"}}})


def test_the_guides_link_to_the_configs_that_are_tested():
    for name, guide in (("vllm", "from-vllm"), ("omni", "from-vllm-omni"), ("inferencex", "sweeps")):
        assert f"](../fixtures/configs/{name}.yml)" in PAGES[ROOT / f"docs/{guide}.md"]
