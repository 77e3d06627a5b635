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


PNPM = "packages: [packages/*]\n"


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        (manifests({"": {"workspaces": ["packages/*"], "overrides": {"smtp": {"tls": "file:forks/tls"}}}}), "forks/tls/a.js"),
        (manifests({"": {"workspaces": ["packages/*"], "resolutions": {"**/tls": "./forks/tls"}}}), "forks/tls/a.js"),
        (manifests({"": {"workspaces": ["packages/*"], "resolutions": {"tls": "patch:tls@npm%3A1#~/x/a.patch::b=c"}}}), "x/a.patch"),
        (manifests({"packages/mail": {"dependencies": {"tls": "patch:tls@1#../../x/a.patch"}}}), "x/a.patch"),
        ({"pnpm-workspace.yaml": PNPM + "patchedDependencies: {tls@1: x/a.patch}"}, "x/a.patch"),
        ({"pnpm-workspace.yaml": PNPM + "overrides: {smtp>money@1: 'workspace:*'}"}, "packages/money/a.js"),
        ({"pnpm-workspace.yaml": PNPM + "catalog: {a.b: 'workspace:money@*', web: 'workspace:*'}"} | manifests({"packages/mail": {"dependencies": {"a.b": "catalog:"}}}), "packages/money/a.js"),
        (manifests({"packages/mail": {"workspaces": ["fixtures/*"]}, "packages/mail/fixtures/a": {"dependencies": {"money": "*"}}}), "packages/money/a.js"),
        (manifests({"": {}}), "package.json"),
    ],
)  # fmt: skip
def test_overrides_patches_catalogs_and_roots(shop, files, needed):
    shop.commit(files)
    assert matched(shop, "mail", [needed, "packages/web/a.js"]) == {needed}


@pytest.mark.parametrize("globs", [["packages/*/**"], ["/packages/*"], ["packages/*", "!packages/u*", "packages/ux"]])
def test_globs_as_npm_reads_them(shop, globs):
    shop.commit(manifests({"": {"workspaces": globs}}))
    assert matched(shop, "web", ["packages/ui/a.js"]) == {"packages/ui/a.js"}


def test_a_root_may_list_folders_outside_its_own(repo):
    files = {
        "app": {"workspaces": ["../libs/*"]},
        "libs/ui": {"dependencies": {"money": "*"}},
        "libs/money": {"name": "money"},
    }
    repo.project([step("a", {"workspace": "libs/ui"})]).commit(manifests(files))
    assert matched(repo, "a", ["app/yarn.lock", "libs/money/a.js", "app/a.js"]) == {"app/yarn.lock", "libs/money/a.js"}


def test_a_workspace_behind_a_link(shop):
    (shop.path / "packages/smtp").symlink_to("../shared/smtp")
    shop.commit(manifests({"shared/smtp": {"name": "smtp", "dependencies": {"money": "*"}}}))
    needed = {"packages/smtp", "shared/smtp/a.js", "packages/money/a.js"}
    assert matched(shop, "mail", [*needed, "packages/ui/a.js"]) == needed


def test_a_submodule_that_is_not_checked_out_may_be_any_workspace(shop):
    shop.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},packages/smtp")
    assert matched(shop, "mail", ["packages/smtp", "docs/a.md"]) == {"packages/smtp"}


def test_a_folder_does_not_hide_a_workspace_of_its_name(repo):
    repo.project([step("a", {"workspace": "money"})]).commit(SHOP | manifests({"money": {}}))
    assert matched(repo, "a", ["money/a.js", "packages/money/a.js"]) == {"money/a.js", "packages/money/a.js"}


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
