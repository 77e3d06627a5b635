import json

import pytest

JUNIT = """<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite>
<testcase classname="tests.a.test_b.TestC" name="test_d[1.5]" time="1,200.5"/>
<testcase classname="tests.run_e" name="test_f" time="0,5"/>
<testcase classname="org.acme.GadgetTest" name="works" time="2"/><testcase classname="org.acme.GadgetTest" name="works" time="1"/>
</testsuite></testsuites>"""


def shown(repo, *words):
    return {test["id"]: test["seconds"] for test in repo.json("timings", "show", *words)["tests"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_junit_ids_become_pytests(repo, encoding):
    assert shown(repo.write({"r.xml": JUNIT.encode(encoding)}), "r.xml") == {
        "tests/a/test_b.py::TestC::test_d[1.5]": 1200.5,
        "org.acme.GadgetTest::works": 3,
        "tests/run_e.py::test_f": 0.5,
    }


def test_junit_in_the_encoding_that_it_declares(repo):
    text = (
        '<?xml version="1.0" encoding="ISO-8859-1"?><testsuite><testcase classname="T" name="é" time="2"/></testsuite>'
    )
    assert shown(repo.write({"r.xml": text.encode("latin-1")}), "r.xml") == {"T::é": 2}
    repo.write({"r.xml": text.replace("ISO-8859-1", "Klingon").encode()})
    assert "save it as UTF-8" in repo.run("timings", "show", "r.xml").err


@pytest.mark.parametrize("absurd", [1.9e9, -1.7e9, float("inf")])
def test_an_absurd_sample_is_dropped_with_a_warning(repo, absurd):
    ours = {
        "format": "bk-dynamic-timings",
        "version": 1,
        "steps": {"s": {"setup": [absurd], "tests": {"a": [absurd, 2]}}},
    }
    for document in (ours, {"a": 2, "b": absurd}):
        result = repo.write({"t": json.dumps(document)}).run("timings", "import", "t", "-o", "new")
        assert result.status == 0
        assert "frozen clock" in result.err
        assert shown(repo, "new") == {"a": 2}
        assert repo.run("timings", "show", "new").err == ""


def test_real_junit_from_pytest(demo):
    assert demo.spawn("--junitxml=r.xml", "tests/kernels", command=["pytest"]).status == 0
    assert "tests/kernels/test_blur.py::test_flat_row_stays_flat[8]" in shown(demo, "r.xml")


def test_imports_add_up_and_one_slow_run_moves_nothing(repo):
    for seconds in (10, 500, 12):
        assert repo.write({"d": json.dumps({"./a.py::t": seconds})}).run("timings", "import", "d").status == 0
    assert shown(repo) == {"a.py::t": 12}
    assert repo.run("timings", "import", "d", "--step=m@gpu").status == 0
    assert repo.json("shard", "--timings=.buildkite/timings.json", "--step=m", "--count=2") == {
        "shards": [{"seconds": 12, "tests": ["a.py::t"]}]
    }
    assert [path.name for path in (repo.path / ".buildkite").iterdir()] == ["timings.json"]


def test_another_tools_file_is_never_overwritten(repo):
    result = repo.write({"d": '{"a": 1}'}).run("timings", "import", "d", "-o", "d")
    assert result.status == 1
    assert (repo.path / "d").read_text() == '{"a": 1}'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "empty"),
        ('{"a": 1,\n', "t:2"),
        ('{"a": -1}', "expected seconds"),
        ('{"a": NaN}', "expected seconds"),
        ("[1]", "JSON object"),
        ('{"format": "bk-dynamic-timings", "version": 2}', "upgrade"),
        ("<html/>", "<testsuites>"),
        ('<testsuite><testcase name="a" time="1,234"/></testsuite>', "1,234"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "entities"),
    ],
)
def test_bad_files(repo, text, said):
    result = repo.write({"t": text}).run("shard", "--timings=t", "--count=2")
    assert result.status == 1
    assert said in result.err


def test_shard_takes_a_count_or_a_target(repo):
    repo.write({"t": json.dumps({f"{n}.py::t": 60 for n in range(6)})})
    assert [shard["seconds"] for shard in repo.json("shard", "--timings=t", "--target-minutes=2")["shards"]] == [
        120
    ] * 3
    assert repo.run("shard", "--timings=t").status == 2


def test_a_version_that_another_tool_rewrote_with_a_point(repo):
    text = '{"format": "bk-dynamic-timings", "version": 1.0, "tests": {"a": [2.0]}}'
    assert shown(repo.write({"t": text}), "t") == {"a": 2}


def test_an_import_names_the_file_as_the_user_would(repo):
    result = repo.write({"d": '{"a": 1}'}).run("timings", "import", "d")
    assert result.out.startswith("Wrote the times of 1 test to .buildkite/timings.json\n")
