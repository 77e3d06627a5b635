"""An invented project of 200 steps, and a store with the records of their tests."""

import random

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import label
from bk_dynamic.model.recording import RecordedTest, Recording, Row, StoredRecord
from bk_dynamic.reuse.in_store import load_ledger
from bk_dynamic.reuse_tests.bundles import bundles_in, write_bundle
from bk_dynamic.reuse_tests.logs import dependent_of
from bk_dynamic.reuse_tests.records import write_record
from bk_dynamic.store.store import Store
from tests.benchmark.stores import PART

STEPS, MODULES, FUNCTIONS = 200, 2000, 10
_IMPORTED, _ENTERED, _PER_FILE = 300, 100, 50  # Modules by each step, functions by each test, and tests in a file.


def module(number, size=1, result=0):
    """`size` is a constant, and `result` is in the body of one function."""
    functions = [f"def work_{number}_{n}(x):\n    return x + {result if n == 0 else n}\n" for n in range(FUNCTIONS - 1)]
    return "".join(
        [f"SIZE_{number} = {size}\n", *functions, f"def work_{number}_{FUNCTIONS - 1}(x):\n    return SIZE_{number}\n"]
    )


def add_project(repo, tests):
    files = {f"pkg/m{number}.py": module(number) for number in range(MODULES)} | {"pkg/__init__.py": ""}
    text = "".join(f"def test_{n}(): pass\n" for n in range(_PER_FILE))
    files |= {path: text for step in range(STEPS) for path in _test_files(step, tests)}
    steps = [
        {"key": f"s{n}", "command": f"pytest tests/s{n}", "source_file_dependencies": ["pkg/", f"tests/s{n}/"]}
        for n in range(STEPS)
    ]
    repo.write(files)
    repo.project(steps, reuse="tests").commit()


def twenty_edits():
    """Half are of a function's body, and half of a constant."""
    return {f"pkg/m{n * 97}.py": module(n * 97, **{"size" if n % 2 else "result": 2}) for n in range(20)}


def add_records(folder, tests):
    """For the one build that the store has noted."""
    store = Store(str(folder), folder, {}, 3600)
    runs = load_ledger(store, PART, 0).ledger.runs
    stored = [
        StoredRecord(
            run.step, run.fingerprint.definition, run.fingerprint.variables, run.build, True, "", _record(run, tests)
        )
        for run in runs
    ]
    bundles_in(store, PART).add(write_bundle(stored), runs[0].build.commit)


def _test_files(step, tests):
    return [f"tests/s{step}/test_{step}_{n}.py" for n in range(tests // STEPS // _PER_FILE)]


def _record(run, tests):
    choose = random.Random(run.step)
    modules = choose.sample(range(MODULES), _IMPORTED)
    touched = {label(log.IMPORT, f"pkg/m{n}.py"): {label(log.FUNCTION, f"pkg/m{n}.py", "")} for n in modules}
    imports, rows = set(touched), {}
    for file in _test_files(int(run.step[1:]), tests):
        touched[label(log.COLLECT, file)] = {label(log.IMPORT, file)}
        touched[label(log.IMPORT, file)] = {label(log.FUNCTION, file, ""), *imports}
        near = [
            label(log.FUNCTION, f"pkg/m{n}.py", f"work_{n}_{f}")
            for n in choose.sample(modules, 20)
            for f in range(FUNCTIONS)
        ]
        for n in range(_PER_FILE):
            rows[test := RecordedTest("0" * 16, f"{file}::test_{n}")] = Row("passed", 1.0, int(run.build.planned))
            own = {label(log.COLLECT, file), label(log.FUNCTION, file, f"test_{n}")}
            touched[dependent_of(test)] = own.union(choose.sample(near, _ENTERED))
    return write_record(Recording("3.12.1", [f"tests/{run.step}"], ["test_*.py"], rows, touched))
