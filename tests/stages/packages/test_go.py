"""`{go: ...}` stands for all that `go test` would read."""

import json
import os
import shutil
import subprocess

import pytest

from bk_dynamic.stages.packages.go_syntax import read_go_file, read_module_file
from tests.stages.packages.matching import matched
from tests.support.repo import STEPS, step


def go(name, *imports, rest=""):
    return f"package {name}\n" + "".join(f'import _ "{path}"\n' for path in imports) + rest


SHOP = {
    "go.mod": "module shop.example/shop\n\ngo 1.21\n\nrequire lib.example/lib v1.0.0\nreplace lib.example/lib => ./third/lib\n",
    "go.sum": "",
    "tax/tax.go": go("tax", "fmt", "shop.example/shop/cart"),
    "tax/tax_test.go": go("tax_test", "shop.example/shop/fakes"),
    "tax/tax_windows.go": "//go:build windows\n\n" + go("tax", "shop.example/shop/windows"),
    "tax/testdata/in.go": "not Go",
    "tax/nested/go.mod": "module nested.example/nested\n",
    "tax/nested/a.go": go("nested"),
    "cart/cart.go": go("cart", "embed", "lib.example/lib/money", rest='//go:embed rates/*.json "a b.txt" all:static\nvar files string\n'),
    "cart/cart_test.go": go("cart", "shop.example/shop/mail"),
    "cart/rates/eu.json": "{}",
    "cart/a b.txt": "",
    "cart/static/deep/.keep": "",
    "cart/sum.h": '#include "../include/a.h"\n',
    "include/a.h": '#include "b.h"\n',
    "include/b.h": "",
    "fakes/fakes.go": go("fakes"),
    "windows/windows.go": go("windows"),
    "mail/mail.go": go("mail"),
    "third/lib/go.mod": "module lib.example/lib\n",
    "third/lib/money/money.go": go("money"),
    "third/lib/other/other.go": go("other"),
}  # fmt: skip


@pytest.fixture
def shop(repo):
    repo.project([step("tax", {"go": "./tax/..."}), step("mail", [{"go": "./mail"}])]).commit(SHOP)
    return repo


def test_what_a_pattern_needs(shop):
    needed = (
        "go.mod go.sum go.work tax/tax.go tax/new_test.go tax/testdata/in.go tax/gone/a.go cart/cart.go cart/new.s "
        "cart/testdata/a cart/rates/new.json cart/static/deep/.keep include/b.h fakes/fakes.go windows/windows.go "
        "third/lib/go.mod third/lib/money/money.go cart/gone/go.mod"
    ).split()
    others = (
        "README.md cart/cart_test.go cart/rates/a.txt cart/sub/a.go include/c.h mail/mail.go third/lib/other/other.go "
        "tax/nested/a.go tax/nested/go.mod"
    ).split()
    assert matched(shop, "tax", [*needed, "cart/a b.txt", *others]) == {*needed, "cart/a b.txt"}


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_it_covers_what_go_lists(shop, tmp_path_factory):
    env = os.environ | {"GOPROXY": "off", "GOFLAGS": "", "GOCACHE": str(tmp_path_factory.mktemp("go"))}
    command = ["go", "list", "-deps", "-test", "-f", "{{.Dir}}|{{.GoFiles}}|{{.EmbedFiles}}", "./tax/..."]
    lines = subprocess.run(command, cwd=shop.path, env=env, capture_output=True, text=True, check=True).stdout
    listed = {
        os.path.relpath(os.path.join(folder, name), shop.path.resolve())
        for folder, *lists in (line.replace("a b.txt", "").split("|") for line in lines.splitlines())
        for name in " ".join(each[1:-1] for each in lists).split()
    } & SHOP.keys()
    assert {"third/lib/money/money.go", "cart/rates/eu.json"} < listed
    assert matched(shop, "tax", listed) == listed


def test_the_reason_gives_the_chain_of_imports(shop):
    reason = shop.plan(["third/lib/money/money.go"]).step("tax")["reason"]["text"]
    assert reason == "third/lib/money/money.go matches {go: ./tax/...} (tax -> cart -> third/lib/money)"


def test_a_long_chain_with_a_cycle_is_cut_short(repo):
    files = {f"p{n}/a.go": go("p", f"m.example/p{n + 1}", f"m.example/p{n // 2}") for n in range(1500)}
    repo.project([step("a", {"go": "./p1"})]).commit(files | {"go.mod": "module m.example\n"})
    assert repo.plan(["p1499/a.go"]).step("a")["reason"]["text"].endswith("-> ... -> p1499)")


def test_a_deleted_package_selects_its_importers(shop):
    shutil.rmtree(shop.path / "fakes")
    shop.commit()
    assert shop.plan("HEAD~1..HEAD").running == {"tax"}


@pytest.mark.parametrize(
    ("pattern", "files", "needed", "others"),
    [
        ("./a/...", {"go.work": "use (\n./a\n./b // Why.\n)\n", "a/go.mod": "module x/a", "a/a.go": go("a", "x/b/c"), "b/go.mod": "module x/b", "b/c/c.go": go("c")}, ["b/c/c.go", "b/go.sum", "go.work.sum"], ["b/b.go"]),
        ("./...", {"go.work": "use ./a", "a/go.mod": "module a", "a/a.go": go("a")}, ["a/a.go"], ["docs/a.md"]),
        ("./a", {"a/go.mod": "module x/a\nrequire x/b v1.0.0", "a/a.go": go("a", "x/b"), "b/go.mod": "module x/b", "b/b.go": go("b")}, ["a/a.go"], ["b/b.go"]),
        ("./a", {"a/go.mod": 'module "x/a"\nreplace (\n\ty/b v1.0.0 => "../b/"\n)', "a/a.go": go("a", "y/b"), "b/go.mod": "module x/b", "b/b.go": go("b", "x/b/c")}, ["b/b.go", "b/c/c.go"], []),
        (".", {"go.mod": "module m", "a.go": go("a", "v/x"), "vendor/modules.txt": "", "vendor/v/x/x.go": go("x", "v/y")}, ["vendor/v/y/y.go", "vendor/modules.txt"], ["vendor/v/z/z.go", "b/b.go"]),
        ("./a", {"a/go.mod": "module x/a\nrequire x/b v1.0.0\nreplace x/b => ../b", "a/a.go": go("a", "x/outside"), "b/go.mod": "module x/b", "b/c/c.go": go("c"), "b/internal/i.go": go("i")}, ["b/c/c.go"], ["b/internal/i.go"]),
        ("./a", {"a/go.mod": "module x/a\nrequire x/b v0.0.0\nreplace x/b => ../b", "a/a.go": go("a", "x/outside"), "b/go.mod": "module x/b", "b/c/c.go": go("c")}, ["b/go.mod"], ["b/c/c.go"]),
        ("m.example/a/...", {"go.mod": "module m.example", "a/b/b.go": go("b")}, ["a/b/b.go"], ["c/c.go"]),
        ("a", {"go.mod": "module m", "a/a.go": 'package a\n// #cgo CFLAGS: -I${SRCDIR}/../inc\n// #include "c/x.c"\nimport "C"\n'}, ["inc/any.h", "a/c/x.c"], ["src/x.c"]),
        ("a", {"go.mod": "module m", "a/a.go": 'package a\n// #cgo CFLAGS: -I${SRCDIR}/..\n// #import "inc/x.h"\nimport "C"\n', "inc/x.h": '\ufeff#include "y.h"'}, ["inc/x.h", "inc/y.h"], ["inc/z.h"]),
        ("a", {"go.mod": "module m", "a/a.go": 'package a\n// #cgo LDFLAGS: -L${SRCDIR} -lx ../lib/liby.a\nimport "C"\n'}, ["a/libx.a", "lib/liby.a"], ["lib/libz.a"]),
        ("a", {"go.mod": "module m", "a/a.go": go("a", "embed", rest="//go:embed app/(auth)/*.html\r\nvar s string")}, ["a/app/(auth)/x.html"], ["a/app/x.html"]),
        ("go/a", {"go/go.work": "use ./a", "go/a/go.mod": "module a", "go/a/a.go": go("a", "v/x"), "go/vendor/modules.txt": "", "go/vendor/v/x/x.go": go("x", "v/y")}, ["go/vendor/v/y/y.go"], ["docs/a.md"]),
        ("a", {"go.work": "use ./a\nuse ./b", "a/go.mod": "module a", "a/a.go": go("a"), "b/go.mod": "module b\nreplace c => ../c", "c/go.mod": "module c"}, ["c/go.mod"], ["c/c.go"]),
        ("a", {"go.mod": "module m\nreplace m/api => ./api2", "a/a.go": go("a", "m/api/v1"), "api/v1/v.go": go("v1"), "api2/go.mod": "module m/api", "api2/v1/v.proto": ""}, ["api/v1/v.go"], []),
        ("m.example/...", {"go.work": "use ./a\nuse ./b", "a/go.mod": "module m.example", "a/a.go": go("a"), "b/go.mod": "module m.example/plugin", "b/b.go": go("b")}, ["a/a.go", "b/b.go"], ["c/c.go"]),
    ],
)  # fmt: skip
def test_modules(repo, pattern, files, needed, others):
    repo.project([step("a", {"go": pattern})]).commit(files)
    assert matched(repo, "a", [*needed, *others]) == set(needed)


def test_a_package_behind_a_link(repo):
    repo.project([step("a", {"go": "./a"})])
    repo.write({"go.mod": "module m", "a/a.go": go("a", "m/link"), "real/r.go": go("r", "m/deep")})
    (repo.path / "link").symlink_to("real")
    repo.commit()
    assert matched(repo, "a", ["real/r.go", "deep/d.go", "other/o.go"]) == {"real/r.go", "deep/d.go"}


@pytest.mark.parametrize(
    ("file", "text"),
    [("cart/cart.go", 'package cart\nimport (\n<<<<<<< HEAD\n"fmt"\n)'), ("third/lib/go.mod", "modul x")],
)
def test_a_file_that_does_not_parse_selects_more_and_is_named(shop, file, text):
    shop.commit({file: text})
    plan = shop.plan(["docs/a.md"])
    assert f"since {file} does not parse" in plan.step("tax")["reason"]["text"]
    assert [warning["rule"] for warning in plan.warnings] == ["unreadable-package"]
    assert "unreadable-package" in [finding["rule"] for finding in shop.lint()]


def test_a_sparse_checkout_selects_more(shop):
    shop.git("sparse-checkout", "set", ".buildkite")
    assert "is not in this checkout" in shop.plan(["docs/a.md"]).step("mail")["reason"]["text"]


def test_doubt_never_makes_less_run_and_starts_no_deploy(repo):
    broken = {"go": "./a"}
    steps = [
        step("excludes", ["docs/", "!broken"]),
        step("unless", ["docs/"], unless_changed=broken),
        step("deploy", broken, deploys=True),
    ]
    repo.project(steps, registry={"broken": broken}, skip_if_only=[broken])
    repo.commit({"go.mod": "module m", "a/a.go": "pack"})
    plan = repo.plan(["docs/a.md"])
    assert plan.running == {"excludes", "unless"}
    assert plan.offered == {"deploy"}


def test_an_entry_may_stand_in_any_list(repo):
    steps = [step("key", "mail"), step("less", [{"go": ["./fakes", "./windows"]}, "!windows/"])]
    config = {"registry": {"mail": {"go": "./mail"}}, "run_all": {"go": "./third/lib/other"}}
    repo.project(steps, **config).commit(SHOP)
    files = ["mail/mail.go", "fakes/fakes.go", "windows/windows.go", "third/lib/other/other.go"]
    assert [repo.plan([file]).running for file in files] == [{"key"}, {"less"}, set(), {"key", "less"}]


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ("source_file_dependencies: {go: ./taxx/...}", 'matches no Go package; did you mean "./tax"?'),
        ("source_file_dependencies: {go: ./third}", "write ./third/... for those below it"),
        ("source_file_dependencies: {go: ./third/...}", "stops at another go.mod"),
        ("source_file_dependencies: {go: ../x}", "leaves the repository"),
        ("source_file_dependencies: [{go: }]", "`go` needs a folder"),
        ("source_file_dependencies: [{workspaces: a}]", 'did you mean "workspace"?'),
        ("if_changed: [{go: ./tax}]", "takes only globs"),
    ],
)
def test_mistakes_are_errors_with_their_line(shop, field, said):
    result = shop.write({STEPS: f"- command: x\n  {field}\n"}).run("simulate", "--diff", "go.mod")
    assert result.status == 1
    assert result.err.startswith(f"{STEPS}:2")
    assert said in result.err


@pytest.mark.parametrize(
    ("text", "imports"),
    [
        ('\ufeff/* package x; import "no" */ package a; import ("b"; . "c"\r\n_ `d` // "no"\r\né "e")\r\n', ("b", "c", "d", "e")),
        ('package a // import "no"\nimport"b"\nimport ()\nvar x = `\nimport "no"`', ("b",)),
        ("package a", ()),
        ("", None),
        ('package a\nimport (\n"b"\nfunc main() {}', None),
        ('package a\nimprot "b"', None),
        ("package a\n/* " + "* /" * 100_000, None),
    ],
    ids=range(7),
)  # fmt: skip
def test_imports(text, imports):
    source = read_go_file(text.encode())
    assert (source and source.imports) == imports


@pytest.mark.parametrize(
    "text", ["module a\nrequire (\n", "module a\nreplace b", "module a\rgo 1.21\r", json.dumps({"module": "a"})]
)
def test_a_module_file_that_does_not_parse(text):
    assert read_module_file(text.encode()) is None


def test_lines_that_end_in_a_carriage_return_alone_hide_no_import():
    """Go takes it for a space, so it refuses the first file, and reads the second's import as part of the comment."""
    assert read_go_file(b'package a\rimport "b"\r').imports == ("b",)
    assert read_go_file(b'package a // Why.\rimport "b"\r').imports == ()


def test_a_replay_reads_the_imports_of_each_commit(repo):
    repo.commit({"go.mod": "module m", "a/a.go": go("a", "m/old"), "old/o.go": go("old"), "new/n.go": go("new")})
    repo.commit({"old/o.go": go("old", "fmt")})
    repo.commit({"new/n.go": go("new", "fmt")})
    repo.commit({"a/a.go": go("a", "m/new")})
    repo.commit({"old/o.go": go("old", "os")})
    repo.commit({"new/n.go": go("new", "os")})
    commits = repo.project([step("a", {"go": "./a"})]).json("replay", "HEAD~5..HEAD")["commits"]
    assert [commit["steps"] for commit in commits] == [["a"], [], ["a"], [], ["a"]]


@pytest.mark.parametrize(("second_push", "running"), [("cart/rates/eu.json", {"tax"}), ("README.md", set())])
def test_what_an_entry_needs_is_an_input_of_a_pass(shop, second_push, running):
    assert shop.plan(["tax/tax.go"], "--then", second_push).running == running
