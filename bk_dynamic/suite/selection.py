"""Which tests one pytest command selects: yes, no, or None where that cannot be known."""

import posixpath
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase

from bk_dynamic.suite.cases import ANY, Case, Marks, Test
from bk_dynamic.suite.expressions import Expression, ExpressionError, all_of, any_of, evaluate, parse_expression
from bk_dynamic.suite.ini import Ini
from bk_dynamic.suite.pytest_calls import Options, pytest_arguments, read_options
from bk_dynamic.suite.shell_expansion import UNKNOWN, Argument
from bk_dynamic.suite.shell_walk import Command
from bk_dynamic.suite.suite import Suite
from bk_dynamic.suite.targets import Ignores, Target, collected_files, resolve_target

_EVERYTHING = Expression("and")
_HISTORY = ("--lf", "--last-failed", "--sw", "--stepwise", "--pyargs", "--testmon")


class Selection:
    def __init__(self, command: Command, arguments: list[Argument], suite: Suite) -> None:
        self.command, self._suite = command, suite
        self.doubt = "it runs only under a shell condition" if command.conditional else ""  # About all that it takes.
        self.fault = ""  # Why pytest would refuse it.
        self.missing: list[str] = []
        self.start = suite.locate(command.folder)
        extra = self._added_by_variable()
        self.ini, self.root = self._settings(read_options(extra + arguments))
        self.options = read_options([*map(Argument, self.ini.addopts), *extra, *arguments])
        self.doubt = self.doubt or self.ini.fault or self._doubt_from_options()
        self.marks, self.keyword = self._expression("-m"), self._expression("-k")
        self.deselected = tuple(self.options.values.get("--deselect", ()))
        self.targets = [] if self.options.runs_nothing else self._targets()
        self.files: dict[str, list[Target]] = {}
        self._collect()

    def by_marks_alone(self, file: str) -> bool:
        """Whether a test's marks are all that decide, so that tests with the same marks share one answer."""
        if self.keyword is not _EVERYTHING or (self.deselected and self._deselected_in(file)):
            return False
        first = self.files[file][0]
        return not (first.names or first.doubt) or any(not (each.names or each.doubt) for each in self.files[file])

    def filters(self, file: str) -> bool:
        """Whether it may take only some of a file's tests."""
        named = all(target.names for target in self._targets_for(file))
        return (
            named or self.marks is not _EVERYTHING or self.keyword is not _EVERYTHING or bool(self._deselected_in(file))
        )

    def reaches(self, file: str) -> bool:
        return bool(self._targets_for(file))

    @property
    def workers(self) -> int:
        given = self.options.last("-n", "--numprocesses") or ""
        return max(int(given), 1) if given.isdecimal() and len(given) < 5 else 1

    def takes_marks(self, marks: Marks) -> bool | None:
        return all_of(evaluate(self.marks, marks.has), None if self.doubt else True)

    def takes(self, test: Test, case: Case) -> bool | None:
        named = any_of(*(_named(target, test, case) for target in self._targets_for(test.file)))
        if named is False:
            return False
        taken = all_of(named, self.takes_marks(case.marks), self._kept(test, case), self._keyword_holds(test, case))
        return None if test.doubt and (taken or not test.names) else taken

    def why_unknown(self, test: Test, case: Case) -> str:
        doubts = [target.doubt for target in self.files.get(test.file, ())]
        by_marks = case.marks.why if evaluate(self.marks, case.marks.has) is None or self.keyword.operands else ""
        by_name = "the ids of its cases are not known" if case.id is None else case.marks.why
        return (
            test.doubt
            or self.doubt
            or (doubts[0] if all(doubts) else "")
            or by_marks
            or by_name
            or "a mark's arguments decide"
        )

    def _targets_for(self, file: str) -> list[Target]:
        if file in self.files or self._suite.tree.has(file):
            return self.files.get(file, [])

        def covers(path: str) -> bool:  # A file known from its timings alone is judged by the arguments as written.
            located = self._suite.locate(self.command.folder, path)
            return located is None or f"{file}/".startswith(f"{located}/".lstrip("/")) or fnmatchcase(file, located)

        if any(map(covers, (*self.options.values.get("--ignore", ()), *self.options.values.get("--ignore-glob", ())))):
            return []
        written = [argument.text.split("::") for argument in self.options.targets] or [["."]]
        return [Target(file, tuple(names)) for path, *names in written if covers(path)]

    def _added_by_variable(self) -> list[Argument]:
        text = " ".join(value.text for value in self.command.variables.get("PYTEST_ADDOPTS", ()))
        try:
            return list(map(Argument, shlex.split(text)))
        except ValueError:
            return [Argument(UNKNOWN)]

    def _settings(self, options: Options) -> tuple[Ini, str]:
        suite, folder = self._suite, self.command.folder
        paths = [t.path for a in options.targets for t in resolve_target(a, folder, suite) if not t.doubt]
        folders = [posixpath.dirname(path) if path.endswith(".py") else path for path in paths] or [self.start or ""]
        ancestor = posixpath.commonpath(folders)
        if chosen := options.last("-c", "--config-file"):
            path = suite.locate(folder, chosen) or ""
            ini = suite.inis.read(path) or Ini(posixpath.dirname(path))
        else:
            ini = next(
                (found for found in map(suite.inis.nearest, [ancestor, *folders]) if found.root is not None), Ini()
            )
        root = ini.root if ini.root is not None else suite.inis.root_without_ini(ancestor, self.start or "")
        if given := options.last("--rootdir"):
            root = suite.locate(folder, given) or ""
        overrides = [*options.values.get("-o", ()), *options.values.get("--override-ini", ())]
        return ini.overridden(dict(item.partition("=")[::2] for item in overrides)), root

    def _doubt_from_options(self) -> str:
        values = self.options.values
        selecting = [value for name in ("--ignore", "--ignore-glob", "--deselect") for value in values.get(name, ())]
        if self.options.unreadable or any(UNKNOWN in value for value in selecting):
            return "some of its arguments are in a variable, a file or a glob"
        return next((f"it uses {option}" for option in _HISTORY if option in values), "")

    def _expression(self, option: str) -> Expression:
        text = self.options.last(option)
        if text is None or not text.strip():
            return _EVERYTHING
        if UNKNOWN in text or self.options.unreadable:
            self.doubt = self.doubt or f"its {option} expression is in a variable"
            return _EVERYTHING
        try:
            return parse_expression(text)
        except ExpressionError as error:
            self.doubt = self.fault = f'pytest cannot read {option} "{text[:80]}": {error}'
            return _EVERYTHING

    def _targets(self) -> list[Target]:
        suite, folder, options = self._suite, self.command.folder, self.options
        targets = []
        for argument in options.targets:
            found = resolve_target(argument, folder, suite)
            if (
                self.start is not None
                and argument.known
                and not argument.text.startswith("/")
                and all(t.doubt for t in found)
            ):
                self.missing.append(argument.text)
            targets += found
        why = "it may be the value of the option before it"
        doubtful = [t for a in options.doubtful for t in resolve_target(a, folder, suite) if not t.doubt or not a.known]
        doubtful = [target for target in doubtful if target.path.endswith(".py") or suite.below(target.path)]
        targets += [target._replace(doubt=why) for target in doubtful]
        if options.unreadable or "--pyargs" in options.values:
            targets.append(Target("", doubt=self.doubt))
        if not options.targets:
            targets += [target._replace(doubt=target.doubt or (why if doubtful else "")) for target in self._defaults()]
        return targets

    def _defaults(self) -> list[Target]:
        paths = self.ini.testpaths if self.start == self.root else ()
        found = [t for path in paths for t in resolve_target(Argument(path, True), self.command.folder, self._suite)]
        return [t for t in found if not t.doubt] or resolve_target(Argument("."), self.command.folder, self._suite)

    def _collect(self) -> None:
        def located(option: str) -> list[str]:
            paths = (self._suite.locate(self.command.folder, path) for path in self.options.values.get(option, ()))
            return [path for path in paths if path]

        ignores = Ignores(frozenset(located("--ignore")), tuple(located("--ignore-glob")))
        for target in self.targets:
            # Versions of pytest differ on a path that lies within another one given, if that one leaves it out.
            outer = [
                t for t in self.targets if t.path != target.path and target.path.startswith(f"{t.path}/".lstrip("/"))
            ]
            covered = [dict(collected_files(t, ignores, self.ini, self._suite)) for t in outer if not t.doubt]
            for file, doubt in collected_files(target, ignores, self.ini, self._suite):
                if covered and not any(file in files for files in covered):
                    doubt = "one of its paths lies within another"
                own = self._suite.inis.nearest(file.rpartition("/")[0])
                if own is not self.ini and own.naming != self.ini.naming:
                    doubt = "it names test classes or functions differently from the file's own settings"
                self.files.setdefault(file, []).append(
                    target._replace(doubt=target.doubt or doubt) if doubt else target
                )

    def _from_root(self, file: str) -> str:
        return file.removeprefix(f"{self.root}/") if self.root else file

    def _deselected_in(self, file: str) -> list[str]:
        name = self._from_root(file)
        return [prefix for prefix in self.deselected if prefix.startswith(name) or name.startswith(prefix)]

    def _kept(self, test: Test, case: Case) -> bool | None:
        """`--deselect` drops every test whose id starts with its text."""
        if not self.deselected:
            return True
        node = "::".join((self._from_root(test.file), *test.names)) + (f"[{case.id}]" if case.id else "")
        if node.startswith(self.deselected):
            return False
        return None if case.id is None and any(prefix.startswith(f"{node}[") for prefix in self.deselected) else True

    def _keyword_holds(self, test: Test, case: Case) -> bool | None:
        if self.keyword is _EVERYTHING:
            return True
        last = [f"{name}[{case.id}]" if case.id else name for name in test.names[-1:]]
        names = "\n".join([*self._from_root(test.file).split("/"), *test.names[:-1], *last, *case.marks.sure]).lower()
        possible = "\n".join([*case.marks.maybe, "pytestmark" if case.marks.sure else ""]).lower()
        open_ended = case.id is None or ANY in case.marks.maybe

        def holds(word: str) -> bool | None:
            return True if word.lower() in names else None if open_ended or word.lower() in possible else False

        return evaluate(self.keyword, holds)


def selections_of(commands: Iterable[Command], suite: Suite) -> list[Selection]:
    """One for each command that is pytest."""
    calls = ((command, pytest_arguments(command)) for command in commands)
    return [Selection(command, arguments, suite) for command, arguments in calls if arguments is not None]


def _named(target: Target, test: Test, case: Case) -> bool | None:
    """Whether a path or a node id takes in this case of a test in its file."""
    certain = None if target.doubt else True
    if not target.names or not test.names:
        return certain
    last, bracket, wanted = target.names[-1].partition("[")
    if (*target.names[:-1], last) != test.names[: len(target.names)]:
        return False
    return certain if not bracket else None if case.id is None else certain if wanted == f"{case.id}]" else False
