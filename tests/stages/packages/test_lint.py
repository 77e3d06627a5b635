"""Lint's advice for Go packages and JavaScript workspaces, and `lint --fix --draft`."""

import json

import pytest
import yaml

from tests.support.repo import STEPS, step

FILES = {
    "go.mod": "module m.example\n",
    "tax/tax.go": 'package tax\nimport _ "m.example/cart"\n',
    "cart/cart.go": "package cart\n",
    "package.json": '{"workspaces": ["js/*"]}',
    "js/web/package.json": '{"name": "@shop/web", "dependencies": {"ui": "*"}}',
    "js/ui/package.json": '{"name": "ui"}',
    "tests/a/test_a.py": "import shop.cart\ndef test_x(): pass\n",
    "shop/__init__.py": "",
    "shop/cart.py": "import money",
    "money.py": "",
    "pyproject.toml": "",
    "ci/go.sh": "set -eu\ngo mod download\ngo test ./tax/...\n",
    "docs/a.md": "",
}
TAX, WEB = "{go: ./tax/...}", "{workspace: js/web}"


@pytest.mark.parametrize(
    ("command", "entry"),
    [
        ("go test -race -run Test -count=1 ./tax/... -args ./cart", TAX),
        ("cd tax && go vet ./...", TAX),
        ("go -C tax build", "{go: ./tax}"),
        ("go run tax/tax.go ./cart", "{go: ./tax}"),
        ("go test m.example/tax/...", "{go: m.example/tax/...}"),
        ("go tool gotestsum --junitfile a.xml -- -tags x ./tax/...", TAX),
        ("golangci-lint run -c x.yml ./tax/...", TAX),
        ("sh ci/go.sh", TAX),
        ("npm ci && npm test -w js/web", WEB),
        ("npm run lint --workspace=@shop/web -- -w x", WEB),
        ("pnpm --filter web... test", WEB),
        ("pnpm -F ./js/web run test", WEB),
        ("yarn workspace @shop/web test", WEB),
        ("cd js/web; npx jest", WEB),
        ("npx turbo run test --filter=@shop/web", WEB),
    ],
)
def test_lint_names_the_entry_and_a_package_that_is_missed(repo, command, entry):
    repo.project([step("a", ["tax/", "js/web/"], command=command)]).commit(FILES)
    [finding] = repo.lint()
    missed = "cart" if "go:" in entry else "js/ui"
    assert finding["message"].endswith(f"watch the package {missed}, which its commands need; add {entry}")


@pytest.mark.parametrize("paths", [["tax/", "cart/", "go.mod"], {"go": "./..."}, ["tax/", "go.mod", "!cart/"]])
def test_paths_that_are_enough_get_no_advice(repo, paths):
    repo.project([step("a", paths, command="go test ./tax/...")]).commit(FILES)
    assert repo.lint() == []


@pytest.mark.parametrize(
    "paths", ["[tax/]", "tax/", "\n  - tax/", "{workspace: js/ui}", "\n    workspace: js/ui", "\n  - workspace: js/ui"]
)
def test_fix_adds_the_entry(repo, paths):
    repo.project(f"- key: a\n  source_file_dependencies: {paths}\n  command: go test ./tax/...\n").commit(FILES)
    assert repo.run("lint", "--fix").status == 0
    assert repo.plan(["cart/cart.go"]).running == {"a"}


def drafted(repo, steps, files=None):
    repo.project(steps).commit(FILES | (files or {}))
    result = repo.run("lint", "--fix", "--draft")
    assert result.status == 0, result.out + result.err
    return (repo.path / STEPS).read_text(), result.out


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("sh ci/go.sh", [{"go": "./tax/..."}]),
        ("npm ci; echo hi; npm test -w js/web; go vet ./cart", [{"workspace": "js/web"}, {"go": "./cart"}]),
        ("pip install -e .; pytest tests/a", ["tests/a/", "money.py", "shop/", "pyproject.toml"]),
    ],
)
def test_a_draft(repo, command, paths):
    text, _ = drafted(repo, [step("a", command=command)])
    assert yaml.safe_load(text)["steps"][0]["source_file_dependencies"] == paths


@pytest.mark.parametrize(
    ("command", "files", "paths"),
    [
        ("go test ./tax", {"tax/a_test.go": 'package tax\nvar a = f("fixtures/a.json", "..", "db", "cart", "testdata")', "tax/fixtures/a.json": "", "tax/testdata/a": "", "db/1.sql": ""}, [{"go": "./tax"}, "db/", "tax/fixtures/"]),
        ("npm test -w js/web", {"tsconfig.base.json": "", "js/ui/jest.config.js": "require('../../tools/a.js')", "tools/a.js": ""}, [{"workspace": "js/web"}, "tools/a.js", "tsconfig.base.json"]),
        ("pnpm --filter ui test", {"ui/package.json": "{}"}, [{"workspace": "ui"}, {"workspace": "js/ui"}]),
        ("cd b && npm test -w js/web", {"b/package.json": '{"workspaces": ["js/*"]}', "b/js/web/package.json": "{}"}, [{"workspace": "b/js/web"}]),
        ('echo $$(dirname a) $$(go env GOPATH); go vet m.example/cart', {}, [{"go": "m.example/cart"}]),
        ("pytest tests/a", {"tests/a/test_a.py": "import tool\nDATA = ROOT / 'data'", "tests/data/a.json": "", "libs/src/tool/__init__.py": "", "libs/src/tool/a.py": "import money"}, ["tests/a/", "libs/src/tool/", "money.py", "tests/data/", "pyproject.toml"]),
        ("pytest -p x.plugin tests/a", {"tests/conftest.py": "pytest_plugins = ['y.plugin']", "x/plugin.py": "", "y/plugin.py": "", "shop/__init__.py": "import z", "z.py": ""}, ["tests/a/", "money.py", "shop/", "x/", "y/", "z.py", "pyproject.toml"]),
    ],
)  # fmt: skip
def test_a_draft_keeps_what_else_the_step_needs(repo, command, files, paths):
    text, _ = drafted(repo, [step("a", command=command)], files)
    assert yaml.safe_load(text)["steps"][0]["source_file_dependencies"] == paths


def test_a_draft_keeps_what_is_mounted_into_its_container(repo):
    volumes = [".:/app", "./docs:/docs:ro", "$$PWD/db/1.sql:/init.sql", "/ci:/ci", "./cache:/cache"]
    docker = {"image": "golang", "volumes": volumes, "env-file": ["test.env"]}
    steps = [step("a", command="go test ./tax", plugins=[{"docker#v5": docker}])]
    text, _ = drafted(repo, steps, {"db/1.sql": "", "test.env": ""})
    paths = yaml.safe_load(text)["steps"][0]["source_file_dependencies"]
    assert paths == [{"go": "./tax"}, "db/1.sql", "docs/", "test.env"]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"command": "go test ./tax/...; make check"}, "what `make check` reads is not known"),
        ({"command": "go test $$PACKAGES"}, "is not known"),
        ({"command": "go test ./tax; tox -v"}, "what `tox -v` reads is not known"),
        ({"command": "go test ./tax; corepack pnpm -r test"}, "is not known"),
        ({"command": 'go test ./tax; test -z "$$(gofmt -l .)"'}, "what `gofmt -l .` reads is not known"),
        ({"command": "trap 'make down' EXIT; go test ./tax"}, "is not known"),
        ({"command": "go test -exec sandbox ./tax"}, "is not known"),
        ({"command": "npm test -w js/web -- ../../docs"}, "is not known"),
        ({"command": "npm install ./docs; npm test -w js/web"}, "is not known"),
        ({"command": "go test ./tax", "plugins": [{"docker#v5": {"image": "ci:$BUILDKITE_COMMIT"}}]}, "its image"),
        ({"command": "go run ./tax"}, "is not known"),
        ({"command": "npm test"}, "is not known"),
        ({"command": "npm publish -w js/web"}, "is not known"),
        ({"command": "npm run deploy:prod -w js/web"}, "is not known"),
        ({"command": "pnpm --filter ...ui test"}, "is not known"),
        ({"command": "pytest $$TESTS"}, "is not known"),
        ({"command": "echo hi"}, "name no package"),
        ({"command": "go test ./tax", "plugins": ["docker-compose#v5"]}, "the plugin docker-compose"),
        ({"command": "go build ./tax", "artifact_paths": "tax"}, "may need its artifacts"),
        ({"command": "go test ./tax", "deploys": True}, "it deploys"),
    ],
)
def test_a_step_that_cannot_be_read_whole_keeps_running_always(repo, fields, why):
    text, said = drafted(repo, [step("a", **fields), "wait", step("b")])
    assert "source_file_dependencies" not in text
    assert why in said.partition('"a" got no paths: ')[2].partition("\n")[0]


def test_a_draft_changes_nothing_else_in_the_file(repo):
    text = (
        "steps:\r\n  - key: a  # One.\r\n    command: |\r\n      go test ./tax\r\n{}\r\n  # Two.\r\n"
        "  - {{key: b, command: go vet ./cart{}}}\r\n  - &base {{command: go test ./cart}}\r\n"
    )
    repo.project([]).commit(FILES | {STEPS: text.format("", "").encode()})
    repo.run("lint", "--fix", "--draft")
    added = "    source_file_dependencies:\r\n      - {go: ./tax}\r\n", ", source_file_dependencies: [{go: ./cart}]"
    assert (repo.path / STEPS).read_bytes() == text.format(*added).encode()


@pytest.mark.parametrize(
    "text", ["- command: |\n    go test ./tax", "- source_file_dependencies:  # None.\n  command: go test ./tax\n"]
)
def test_a_draft_for_a_file_without_its_last_line_break_or_with_an_empty_field(repo, text):
    edited, _ = drafted(repo, text)
    assert yaml.safe_load(edited) == [{"command": "go test ./tax", "source_file_dependencies": [{"go": "./tax"}]}]


def test_json_stays_json(repo):
    text, _ = drafted(repo, json.dumps([step("a", command="go test ./tax")], indent=2))
    assert json.loads(text)[0]["source_file_dependencies"] == [{"go": "./tax"}]


def test_a_draft_is_priced_by_replay(repo):
    repo.commit(FILES)
    for number in range(2):
        repo.commit({"docs/a.md": str(number)})
    repo.project([step("a", command="go test ./tax")])
    assert "3 -> 1 (-66.7%) step runs" in repo.run("lint", "--fix", "--draft").out
