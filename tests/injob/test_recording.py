"""What a record holds for work that is shared, hidden or done elsewhere. One real pytest runs every case."""

import os
import re
import socket
import textwrap

from bk_dynamic.injob.recording.digests import digest
from bk_dynamic.reuse_tests.logs import dependent_of
from tests.support.recording import recording_of, run_recording

HEAD = """
import concurrent.futures, functools, importlib, inspect, multiprocessing, os, pkgutil, subprocess, sys
import pytest
from pkg import work
wide = pytest.fixture(scope="module")
"""
SECRET = "madeUpValue123456"
POOL = "pool = concurrent.futures.ThreadPoolExecutor(1)"
# Each is a test module, and what the record of its `test_it` must lead to. WORK is a function of the case's own, and
# is the default. A `test_first` takes whatever is done only once.
CASES = {
    "resumed": """
        def numbers():
            value = WORK()
            while True: yield value
        IT = numbers()
        def test_first(): next(IT)
        def test_it(): next(IT)
    """,
    "started_after_another_was_resumed": """
        def numbers(work):
            value = work()
            while True: yield value
        ALL = [numbers(int)]
        def test_first(): next(ALL[0]); next(ALL[0])
        def test_second(): next(ALL[0]); ALL.append(numbers(WORK)); next(ALL[1])
        def test_it(): next(ALL[1])
    """,
    "called_by_every_test": "def test_first(): WORK()\ndef test_second(): WORK()\ndef test_it(): WORK()",
    "after_an_interrupted_restart": """
        def interrupt(frame, event, called):
            if event == "c_return" and called.__name__ == "popitem": raise KeyboardInterrupt
        def test_first():
            tracer = sys.modules["bk_dynamic_job.recording.process"].this_process().tracer
            with pytest.raises(KeyboardInterrupt):
                WORK(); sys.setprofile(interrupt); tracer.calls.restart()
        def test_it(): WORK()
    """,
    "beside_another_tool": """
        def test_first(): WORK(); sys.monitoring.use_tool_id(3, "other"); sys.monitoring.free_tool_id(3)
        def test_it(): WORK()
    """,
    "thrown_into": """
        def numbers():
            try: yield WORK()
            except KeyError: pass
        IT = numbers()
        def test_first(): next(IT)
        def test_it(): pytest.raises(StopIteration, IT.throw, KeyError)
    """,
    "kept_after_a_plain_call": """
        SEEN, STEPS = {}, [lambda: WORK()]
        def get(): return SEEN or SEEN.update(a=STEPS[0]())
        def test_first(): STEPS[0](); get()
        def test_it(): get()
    """,
    "kept_by_a_busy_function": """
        SEEN = {}
        def get(n): SEEN[n] = SEEN.get(n) or n < 99 or [WORK()]
        def test_first(): [(WORK(), get(n)) for n in range(100)]
        def test_it(): get(99)
    """,
    "cached_after_a_plain_call": (
        """
        def slow(): return WORK()
        def test_first(): slow()
        def test_it(): functools.cache(slow)()
        """,
        "cached tests/test_cached_after_a_plain_call.py slow",
    ),
    "fixture": """
        @wide
        def it(): WORK()
        def test_first(it): pass
        def test_it(it): pass
    """,
    "fixture_by_name": """
        @wide
        def it(): WORK()
        def test_first(it): pass
        def test_it(request): request.getfixturevalue("it")
    """,
    "fixture_of_the_root": "def test_first(everywhere): pass\ndef test_it(everywhere): pass",
    "teardown": """
        @wide
        def it(): yield; WORK()
        def test_it(it): pass
        def test_last(): pass
    """,
    "after_a_teardown": """
        @wide
        def it(): yield
        def test_first(it): pass
        def test_it(request): request.node.afterwards = WORK
    """,
    "parameters": "def pytest_generate_tests(): WORK()\ndef test_it(): pass",
    "thread_of_a_fixture": f"""
        {POOL}
        @wide
        def it(): yield pool.submit(int).result(); pool.shutdown()
        def test_it(it): pass
        def test_last(it): pool.submit(WORK).result()
    """,
    "thread_of_a_test": f"""
        {POOL}
        def test_first(): WORK(); pool.submit(WORK).result()
        def test_it(): pool.shutdown()
    """,
    "thread_of_a_narrow_fixture": f"""
        {POOL}
        @pytest.fixture
        def it(): pool.submit(WORK).result()
        def test_first(it): pass
        def test_it(): pool.shutdown()
    """,
    "bare_thread": """
        import _thread, queue
        def test_it(): done = queue.Queue(); _thread.start_new_thread(lambda: done.put(WORK()), ()); done.get()
    """,
    "fork_of_a_fixture": """
        @wide
        def it(): os.waitpid(os.fork() or os._exit(WORK()), 0)
        def test_first(it): pass
        def test_it(it): pass
    """,
    "fork_of_a_test": """
        ends = os.pipe()
        def test_first():
            if not os.fork(): os.read(ends[0], 1); os._exit(WORK())
        def test_it(): os.write(ends[1], b"."); os.wait()
    """,
    "spawn_of_a_fixture": """
        @wide
        def it(): child = multiprocessing.get_context("spawn").Process(target=WORK); child.start(); child.join()
        def test_first(it): pass
        def test_it(it): pass
    """,
    "unseen_programs": (
        """
        def test_it(): subprocess.run([sys.executable, "-I", "-c", "1"]); subprocess.run(["true", "-c", "2"])
        def test_last(): assert not subprocess.run([sys.executable, "-c", "2"], capture_output=True).stderr
        """,
        "program python, program true",
    ),
    "programs_without_subprocess": (
        "def test_it(): os.system('true'); os.waitpid(os.posix_spawnp('true', ['true'], {}), 0)",
        "program sh true, program true",
    ),
    "import_after_a_plain_call": """
        def test_first(): WORK(); import pkg.calls
        def test_it(): from pkg import calls
    """,
    "import_of_an_import": (
        "def test_first(): import pkg.far\ndef test_it(): import pkg.near",
        "import pkg/far.py",
    ),
    "computed_import": (
        "def test_first(): import pkg.sub\ndef test_it(): __import__('pkg.sub.conftest')",
        "import pkg/sub/conftest.py, import pkg/sub/__init__.py",
    ),
    "import_module": (
        "def test_first(): import pkg.late\ndef test_it(): importlib.import_module('.late', 'pkg')",
        "import pkg/late.py, named pkg.late!",
    ),
    "text_that_is_run": (
        "def test_first(): import pkg.run\ndef test_it(): exec('import pkg.run; os.sep, getattr(os, \"name\")')",
        "import pkg/run.py, named sep, named name",
    ),
    "templates": (
        "def test_it(): [eval(compile('os.sep', at, 'eval')) for at in ('pkg/a.html', '/env/site-packages/pkg/b.html')]",
        "read pkg/a.html, read pkg/b.html, named sep",
    ),
    "files": (
        "def test_it(): open('pkg/a.html').close(); pkgutil.get_data('pkg', 'b.html'); os.listdir('pkg/sub')",
        "read pkg/a.html, read pkg/b.html, listed pkg/sub",
    ),
    "source": (
        "def test_first(): inspect.getsource(WORK)\ndef test_it(): inspect.getsource(WORK)",
        "source pkg/work.py source, not read pkg/work.py",
    ),
    "source_of_a_module": ("def test_it(): inspect.getsource(work)", "read pkg/work.py"),
    "bytecode": ("def test_it(): WORK.__code__", "source pkg/work.py bytecode"),
    "signature": (
        "def test_it(): inspect.signature(WORK)",
        "inspected pkg/work.py signature, not source pkg/work.py signature",
    ),
    "probes": (
        "import platform\ndef test_it(): platform.architecture(); os.system('sh --version 2>/dev/null')",
        "not program file, not program sh sh",
    ),
    "own_server": (
        """
        import socket
        def test_it():
            with socket.create_server(("127.0.0.1", 0)) as server: socket.create_connection(server.getsockname()).close()
        """,
        "not server",
    ),
    "foreign_server": (
        "import socket\ndef test_it(): socket.create_connection(('127.0.0.1', int(os.environ['PORT']))).close()",
        "server",
    ),
    "connection_that_is_kept": (
        """
        import socket
        ALL = []
        def test_first(): ALL.append(socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))))
        def test_it(): ALL.pop().close()
        """,
        "server",
    ),
    "pytests_cache": """
        def test_first(cache): cache.set("a/b", WORK())
        def test_it(cache): cache.get("a/b", None)
    """,
    "file_that_another_test_wrote": """
        def test_first(tmp_path): (tmp_path.parent / "a").write_text(str(WORK()))
        def test_it(tmp_path): (tmp_path.parent / "a").read_text()
    """,
    "file_that_c_code_wrote": """
        def test_first(tmp_path): WORK(); subprocess.run(["touch", tmp_path.parent / "b"])
        def test_it(tmp_path): (tmp_path.parent / "b").read_text()
    """,
    "file_that_each_test_writes": (
        """
        def use(folder): (folder / "c").write_text(""); (folder / "c").read_text()
        def test_first(tmp_path): WORK(); use(tmp_path.parent)
        def test_it(tmp_path): use(tmp_path.parent)
        """,
        "not function pkg/work.py file_that_each_test_writes",
    ),
    "fork_server_of_a_fixture": """
        @wide
        def it(): child = multiprocessing.get_context("forkserver").Process(target=WORK); child.start(); child.join()
        def test_first(it): pass
        def test_it(it): pass
    """,
    "fork_server_of_a_test": (
        """
        def test_first():
            child = multiprocessing.get_context("forkserver").Process(target=WORK); child.start(); child.join()
        def test_it(): pass
        """,
        "not function pkg/work.py fork_server_of_a_test",
    ),
    "lazy_module": (
        "from pkg import lazy\ndef test_it(): lazy.size; lazy.echo('__path__')",
        "function pkg/lazy.py __getattr__, function pkg/lazy.py echo",
    ),
    "registering": (
        "from pkg import registry, signs_up\nregistry.register(1)\ndef test_it(): pass",
        "import pkg/signs_up.py",
    ),
}
CONFTEST = """
import pytest
from pkg import work
@pytest.fixture(scope="session")
def everywhere(): work.fixture_of_the_root()
def pytest_configure(): work.configure()
def pytest_collect_file(file_path): file_path.name == "test_below.py" and work.collect_file()
def pytest_collection_modifyitems(): work.modify_items()
def pytest_sessionfinish(): work.finish()
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_teardown(item): yield; getattr(item, "afterwards", int)()
"""
FOR_EVERY_TEST = ["earlier_command", "configure", "collect_file", "modify_items", "finish"]
FILES = {
    "pytest.ini": "[pytest]\npythonpath = .",
    "conftest.py": CONFTEST,
    "pkg/work.py": "".join(f"def {name}(): return 0\n" for name in [*CASES, *FOR_EVERY_TEST]),
    "pkg/calls.py": "from pkg import work\nwork.import_after_a_plain_call()",
    "pkg/near.py": "from . import far",
    "pkg/lazy.py": "def __getattr__(name): return name\ndef echo(name): return name",
    "pkg/registry.py": "ALL = []\ndef register(a): ALL.append(a)\nclass Own(list):\n def join(self): self.all.append(1)",
    "pkg/signs_up.py": "import functools, types\nfrom pkg.registry import Own\nfunctools.singledispatch(Own.join)(types.SimpleNamespace(all=[]))",
    **{f"pkg/{name}.py": "" for name in ("__init__", "far", "late", "run", "plug", "sub/__init__", "sub/conftest")},
    "pkg/a.html": "",
    "pkg/b.html": "",
    "tests/deep/conftest.py": "__import__('pkg.plug')",
    "tests/deep/test_a.py": "import test_below",
    "tests/deep/test_below.py": "def test_it(): pass",
    "tests/test_prose.txt": ">>> 1\n1\n",
}


def recorded(folder, python, script, texts, **env):
    files = {path: textwrap.dedent(text).encode() for path, text in texts.items()}
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    job = run_recording(folder, script, files, {"PATH": f"{python.parent}:{os.defpath}", **env}, timeout=240)
    assert job.status == 0, job.output
    assert not any(SECRET.encode() in log for log in job.logs)
    return recording_of(job.logs, files)


def reached(touches, start):
    """From a test's id or a dependent, through all other dependents, with spaces between the parts of each thing."""
    dependents = {test.id: dependent_of(test) for test in touches.rows}
    found, left = set(), [dependents.get(start, start.replace(" ", "\t"))]
    while left:
        new = touches.touched.get(left.pop(), set()) - found
        found |= new
        left += new
    return {each.replace("\t", " ") for each in found}


def test_a_record_leads_to_all_that_a_test_depends_on(tmp_path, job_python):
    files = dict(FILES)
    wanted = {
        "session": ", ".join(f"function pkg/work.py {name}" for name in FOR_EVERY_TEST),
        "tests/deep/test_below.py::test_it": "import tests/deep/test_below.py, import pkg/plug.py",
        "tests/test_prose.txt::test_prose.txt": "read tests/test_prose.txt",
        "filled pkg/registry.py register": "import tests/test_registering.py",
        "filled pkg/registry.py Own.join": "import pkg/signs_up.py",
    }
    for name, case in CASES.items():
        source, dependencies = (case, f"function pkg/work.py {name}") if isinstance(case, str) else case
        files[f"tests/test_{name}.py"] = HEAD + textwrap.dedent(source).replace("WORK", f"work.{name}")
        wanted[f"tests/test_{name}.py::test_it"] = dependencies
    script = "python -c 'from pkg import work; work.earlier_command()'; pytest -q --assert=plain tests"
    with socket.create_server(("127.0.0.1", 0)) as server:
        touches = recorded(tmp_path, job_python, script, files, PORT=str(server.getsockname()[1]))
    wrong = []
    for start, dependencies in wanted.items():
        for each in re.sub(r"(?<=named )[^,]+", lambda name: digest(name[0]), dependencies).split(", "):
            is_there = each.removeprefix("not ") in reached(touches, start)
            wrong += [(start, each)] if is_there == each.startswith("not ") else []
    assert wrong == []
    assert [each for each in reached(touches, "session") if each.startswith(("test ", "read "))] == []
    assert [dependent for dependent, dependencies in touches.touched.items() if "fault" in dependencies] == []


def test_a_command_with_its_own_path_and_settings(tmp_path, job_python):
    files = {
        "checks.ini": "[pytest]\npython_files = check_*.py",
        "src/early.py": "",
        "src/pkg/__init__.py": "def get(): pass",
        "src/pkg/check_it.py": """
            import subprocess, sys
            def test_it(): subprocess.run([sys.executable, "-c", "import pkg; pkg.get()"], check=True)
        """,
    }
    script = "PYTHONPATH=src pytest -p early -c checks.ini --doctest-modules --pyargs pkg"
    touches = recorded(tmp_path, job_python, script, files)
    assert (touches.targets, touches.patterns) == (["."], ["*.py", "check_*.py"])
    assert reached(touches, "session") >= {"settings checks.ini", "read src/early.py"}
    assert "function src/pkg/__init__.py get" in reached(touches, "src/pkg/check_it.py::test_it")


def test_only_a_test_that_ran_and_passed_in_plain_sight_is_recorded_as_passed(tmp_path, job_python):
    files = {
        "conftest.py": """
            import pytest
            from _pytest.runner import runtestprotocol
            def pytest_runtest_protocol(item):
                if item.name == "test_only_set_up":
                    for report in runtestprotocol(item, log=False)[::2]: item.ihook.pytest_runtest_logreport(report=report)
                    return True
                if item.name in ("test_rerun", "test_skipped_at_first"):
                    report = runtestprotocol(item, log=False)[1]
                    report.outcome, report.longrepr = "rerun" if "rerun" in item.name else "skipped", ("", 0, "")
                    item.ihook.pytest_runtest_logreport(report=report)
        """,
        "test_a.py": """
            import pytest
            def test_passes(): pass
            def test_skips(): pytest.skip()
            @pytest.mark.skipif(True, reason="")
            def test_marked(): pass
            @pytest.mark.skipif("sys.maxsize")
            def test_marked_in_a_string(): pass
            @pytest.mark.skipif(False, reason="")
            def test_skips_despite_its_mark(): pytest.skip()
            @pytest.mark.xfail
            def test_fails_as_expected(): 1 / 0
            def test_teardown_fails(request): request.addfinalizer(lambda: 1 / 0)
            def test_only_set_up(): pass
            def test_rerun(): pass
            def test_skipped_at_first(): pass
            def test_interrupted(request): request.addfinalizer(lambda: pytest.exit("enough"))
            def test_never(): pass
        """,
        "test_b.py": """
            import sys
            def test_displaces_the_recorder():
                sys.monitoring.free_tool_id(4)
                sys.monitoring.use_tool_id(4, "other")
                sys.monitoring.register_callback(4, sys.monitoring.events.PY_START, None)
                sys.monitoring.set_events(4, sys.monitoring.events.PY_START)
        """,
        "test_c.py": "import sys\ndef test_frees_the_second_tool(): sys.monitoring.free_tool_id(5)",
    }
    touches = recorded(tmp_path, job_python, "pytest --tb=no test_a.py || pytest test_b.py; pytest test_c.py", files)
    assert {test.id.partition("::test_")[2]: row.outcome for test, row in touches.rows.items()} == {
        "passes": "passed",
        "skips": "skipped",
        "marked": "marked",
        "marked_in_a_string": "marked",
        "skips_despite_its_mark": "skipped",
        "fails_as_expected": "passed",
        "teardown_fails": "failed",
        "only_set_up": "unfinished",
        "rerun": "failed",
        "skipped_at_first": "skipped",
        "interrupted": "unfinished",
        "never": "unfinished",
        "displaces_the_recorder": "unfinished",
        "frees_the_second_tool": "unfinished",
    }


def test_no_secret_leaves_the_job_and_a_password_that_is_a_modules_name_hides_nothing(tmp_path, job_python):
    files = {
        "pkg/postgres.py": "def open_postgres(token): pass",
        "test_a.py": """
            import os, pytest, subprocess
            from pkg.postgres import open_postgres
            TOKEN = os.environ["HUB_TOKEN"]
            @pytest.mark.parametrize("token", [TOKEN])
            def test_id(token): pass
            def test_it():
                open_postgres(TOKEN)
                open(f"{TOKEN}.py", "w").write(f"def use_{TOKEN}(): pass")
                open(f"{TOKEN}.py").close()
                getattr(__import__(TOKEN), f"use_{TOKEN}")()
                pytest.raises(OSError, subprocess.run, [TOKEN])
        """,
    }
    script = "python -c \"from pkg.postgres import *; open_postgres('$HUB_TOKEN')\"; python -m pytest"
    touches = recorded(tmp_path, job_python, script, files, HUB_TOKEN=SECRET, DB_PASSWORD="postgres")
    assert "function pkg/postgres.py open_postgres" in reached(touches, "test_a.py::test_it")


def test_only_the_code_that_an_installer_runs_counts(tmp_path, job_python):
    files = {
        "pkg/make.py": "def text(): return ''",
        "pkg/spare.py": "",
        "setup.py": "import os\nfrom pkg import make\nmake.text(), open('pkg/spare.py').close(), os.system('true')",
        "test_a.py": "def test_it(): pass",
    }
    found = reached(recorded(tmp_path, job_python, "python setup.py build; pytest", files), "session")
    assert "function pkg/make.py text" in found
    assert found.isdisjoint(["read pkg/spare.py", "program sh true"])
