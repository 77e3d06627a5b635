"""A record that is written out here, so that a case meets one rule and no other.

Three tests import all of `pkg/`. `it` also enters each function there that is called `use`. `importer` enters nothing,
and nor does `quickest`, which is the one to run if any importer will do. `stranger` imports only `far/`, and enters
each `use` there.
"""

from bk_dynamic.model.recording import RecordedTest, Recording, Row
from bk_dynamic.reuse_tests.outline import ModuleOutline
from bk_dynamic.reuse_tests.records import TestRecord, write_record
from tests.support.recording import choice_between

NEAR, FAR = "tests/test_a.py", "tests/test_b.py"
TESTS = {"it": (NEAR, 2.0), "importer": (NEAR, 2.0), "quickest": (NEAR, 1.0), "stranger": (FAR, 2.0)}
IT, STRANGER = f"test c {NEAR}::it", f"test c {FAR}::stranger"
COMMON = {
    NEAR: "",
    FAR: "",
    "pkg/__init__.py": "",
    # A name that nothing mentions would run every importer.
    "pkg/idle.py": "def idle(o): return o.SIZE, o.A, o.B, o.IT, o.size, o.get",
}


def written(files, touched, targets, patterns):
    """`touched` adds to what each dependent touched, with spaces for tabs."""
    pairs = [(dependent, each) for dependent, dependencies in touched.items() for each in dependencies]
    pairs += [(f"test c {file}::{name}", f"collect {file}") for name, (file, _) in TESTS.items()]
    for file, folder, test in (NEAR, "pkg/", IT), (FAR, "far/", STRANGER):
        pairs += [(f"collect {file}", f"import {file}"), (f"import {file}", f"function {file} ")]
        for path in (path for path in files if path.startswith(folder) and path.endswith(".py")):
            pairs += [(f"import {file}", f"import {path}"), (f"import {path}", f"function {path} ")]
            pairs += [
                (test, f"function {path} {name}")
                for name in ModuleOutline(files[path]).functions
                if name.endswith("use")
            ]
    by_dependent = {}
    for dependent, each in pairs:
        by_dependent.setdefault(dependent.replace(" ", "\t"), set()).add(each.replace(" ", "\t"))
    rows = {
        RecordedTest("c", f"{file}::{name}"): Row("passed", seconds, 100) for name, (file, seconds) in TESTS.items()
    }
    return TestRecord(write_record(Recording("3.12.1", targets, patterns, rows, by_dependent)))


def choice_after(files, edits=None, touched=None, targets=("tests",), patterns=("test_*.py",), watched=True, **limits):
    """`edits` gives new texts, and None for a file that is gone. Without it, `#+` is taken out and 41 becomes 42."""
    old = COMMON | files
    new = old | (edits or {path: text.replace("#+", "").replace("41", "42") for path, text in old.items()})
    old, new = ({path: text.encode() for path, text in side.items() if text is not None} for side in (old, new))
    return choice_between(written(old, touched or {}, targets, patterns), old, new, lambda _: watched, **limits)


def running(*arguments, **options):
    choice = choice_after(*arguments, **options)
    assert not choice.whole
    return {test.id.partition("::")[2] for test in choice.running}
