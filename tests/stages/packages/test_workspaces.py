"""`{workspace: ...}` stands for a workspace of npm, yarn or pnpm, and all that it depends on."""

import json
import shutil

import pytest

from tests.stages.packages.matching import matched
from tests.support.repo import step


def manifests(by_folder):
    return {f"{folder}/package.json".lstrip("/"): json.dumps(fields) for folder, fields in by_folder.items()}


SHOP = manifests(
    {
        "": {"workspaces": ["packages/*"]},
        "packages/web": {"name": "web", "dependencies": {"@shop/ui": "^1.0.0", "react": "19"}},
        "packages/ui": {"name": "@shop/ui", "devDependencies": {"money": "*", "web": "*"}},
        "packages/money": {"name": "money"},
        "packages/mail": {"name": "mail", "dependencies": {"smtp": "1"}},
        "packages/mail/fixtures/react": {"name": "react"},
    }
)


@pytest.fixture
def shop(repo):
    repo.project([step(name, {"workspace": f"packages/{name}"}) for name in ("web", "mail")]).commit(SHOP)
    return repo


def test_what_a_workspace_needs(shop):
    needed = ["packages/web/a.js", "packages/ui/b/c.css", "packages/money/a.js", "package.json", "yarn.lock"]
    others = ["README.md", "packages/mail/package.json", "packages/mail/fixtures/react/a.js", "packages/webb/a.js"]
    assert matched(shop, "web", [*needed, *others]) == set(needed)


def test_the_reason_gives_the_chain(shop):
    reason = shop.plan(["packages/money/a.js"]).step("web")["reason"]["text"]
    assert reason.endswith("{workspace: packages/web} (packages/web -> packages/ui -> packages/money)")


@pytest.mark.parametrize(
    "fields",
    [
        {"peerDependencies": {"money": ">=1"}},
        {"optionalDependencies": {"money": "workspace:^"}},
        {"dependencies": {"cash": "workspace:money@*"}},
        {"dependencies": {"cash": "npm:money@1"}},
        {"dependencies": {"cash": "workspace:../money"}},
        {"dependencies": {"cash": "workspace:packages/money"}},
        {"dependencies": {"cash": "file:../money/"}},
        {"dependencies": {"cash": "link:../money"}},
        {"dependencies": {"cash": "../money"}},
    ],
)
def test_each_way_to_depend(shop, fields):
    shop.commit(manifests({"packages/mail": {"name": "mail", **fields}}))
    assert matched(shop, "mail", ["packages/money/a.js", "packages/ui/a.js"]) == {"packages/money/a.js"}


@pytest.mark.parametrize(
    "root",
    [
        manifests({"js": {"workspaces": {"packages": ["./apps/*/", "libs/**"], "nohoist": ["x"]}}}),
        manifests({"js": {"workspaces": ["apps/web", "libs/+(deep|other)/*"]}}),
        {"js/pnpm-workspace.yaml": "packages:\n  - apps/*\n  - 'libs/**'\n  - '!**/fixtures/**'\n", "js/libs/fixtures/a/package.json": "{"},
        {"js/package.json": b'\xef\xbb\xbf{"workspaces": ["{apps,libs/deep}/*"]}\r\n'},
    ],
)  # fmt: skip
def test_each_way_to_list_workspaces(repo, root):
    members = {"js/apps/web": {"dependencies": {"ui": "1", "react": "1"}}, "js/libs/deep/ui": {"name": "ui"}}
    repo.project([step("a", {"workspace": "./js/apps/web/"})]).commit(root | manifests(members))
    needed = ["js/libs/deep/ui/a.js", "js/pnpm-lock.yaml"]
    assert matched(repo, "a", [*needed, "js/libs/deep/a.js", "package.json"]) == set(needed)


def test_a_root_within_another_that_does_not_list_it(shop):
    inner = {
        "site": {"workspaces": ["*"]},
        "site/a": {"name": "a", "dependencies": {"b": "1"}},
        "site/b": {"name": "b"},
    }
    shop.project([step("a", {"workspace": "a"})]).commit(manifests(inner))
    assert matched(shop, "a", ["site/b/x.js", "packages/ui/x.js"]) == {"site/b/x.js"}


def test_what_the_root_depends_on_is_open_to_all(shop):
    shop.commit(manifests({"": {"workspaces": ["packages/*"], "devDependencies": {"money": "*"}}}))
    assert shop.plan(["packages/money/a.js"]).running == {"web", "mail"}


@pytest.mark.parametrize("pattern", ["@shop/ui", "@shop/*", "packages/u*"])
def test_a_name_or_a_glob(repo, pattern):
    repo.project([step("a", {"workspace": pattern})]).commit(SHOP)
    assert matched(repo, "a", ["packages/money/a.js", "packages/mail/a.js"]) == {"packages/money/a.js"}


def test_a_deleted_workspace_selects_those_that_ask_for_it(shop):
    shutil.rmtree(shop.path / "packages/money")
    shop.commit()
    assert shop.plan("HEAD~1..HEAD").running == {"web"}


def test_without_the_earlier_version_any_missing_dependency_may_be_the_deleted_one(shop):
    assert shop.plan(["packages/gone/package.json"]).running == {"web", "mail"}


def test_a_renamed_workspace_selects_those_that_ask_for_its_old_name(shop):
    shop.commit(manifests({"packages/money": {"name": "cash"}}))
    assert shop.plan("HEAD~1..HEAD").running == {"web"}


@pytest.mark.parametrize("file", ["package.json", "packages/web/package.json", "packages/money/package.json"])
@pytest.mark.parametrize("text", ["{", "[]"])
def test_a_manifest_that_does_not_parse_selects_more_and_is_named(shop, file, text):
    shop.commit({file: text})
    assert f"since {file} does not parse" in shop.plan(["docs/a.md"]).step("web")["reason"]["text"]


def test_a_pattern_that_matches_nothing_is_an_error(shop):
    result = shop.project([step("a", {"workspace": "packages/wbe"})]).run("simulate", "--diff", "package.json")
    assert result.status == 1
    assert 'matches no workspace; did you mean "packages/web"?' in result.err
