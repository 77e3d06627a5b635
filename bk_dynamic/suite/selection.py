"""Which tests one pytest command selects: yes, no, or None where that cannot be known."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from bk_dynamic.suite.cases import ANY, Case, Marks, Test
from bk_dynamic.suite.expressions import all_of, any_of, evaluate
from bk_dynamic.suite.invocation import EVERYTHING, Invocation
from bk_dynamic.suite.pytest_calls import in_its_folder, pytest_arguments
from bk_dynamic.suite.suite import Suite
from bk_dynamic.suite.targets import Target
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN


class Selection(Invocation):
    def by_marks_alone(self, file: str) -> bool:
        """Whether a test's marks are all that decide, so that tests with the same marks share one answer."""
        if self.keyword is not EVERYTHING or (self.deselected and self._deselected_in(file)):
            return False
        first = self.files[file][0]
        return not (first.names or first.doubt) or any(not (each.names or each.doubt) for each in self.files[file])

    def filters(self, file: str) -> bool:
        """Whether it may take only some of a file's tests."""
        named = all(target.names for target in self._targets_for(file))
        return (
            named or self.marks is not EVERYTHING or self.keyword is not EVERYTHING or bool(self._deselected_in(file))
        )

    @cached_property
    def is_unreadable(self) -> bool:
        return self._hides_its_choice or any(target.guessed for target in self.targets)

    def guesses_at(self, file: str) -> bool:
        """Whether nothing that can be read of the command says that it runs the file's tests."""
        return self._hides_its_choice or all(target.guessed for target in self.files[file])

    @cached_property
    def _hides_its_choice(self) -> bool:
        in_variable = any(UNKNOWN in (self.options.last(option) or "") for option in ("-m", "-k"))
        return in_variable or (self.options.unreadable and not self.options.targets)

    def reaches(self, file: str) -> bool:
        return bool(self._targets_for(file))

    @property
    def workers(self) -> int:
        given = self.options.last("-n", "--numprocesses") or ""
        return max(int(given), 1) if given.isdecimal() and len(given) < 5 else 1

    def missing_tests(self) -> list[str]:
        """Node ids that name no test, for which pytest runs nothing at all."""
        return [
            "::".join((target.path, *target.names))
            for target in self.targets
            if target.names and not target.doubt and target.path.endswith(".py")
            if all(
                not test.doubt and _named(target, test, case) is False
                for test in self._suite.tests(target.path)
                for case in test.cases
            )
        ]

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

    def _from_root(self, file: str) -> str:
        return file.removeprefix(f"{self.root}/") if self.root else file

    def _deselected_in(self, file: str) -> list[str]:
        name = self._from_root(file)
        return [prefix for prefix in self.deselected if prefix.startswith(name) or name.startswith(prefix)]

    def _kept(self, test: Test, case: Case) -> bool | None:
        """Whether a test is not deselected. `--deselect` drops every test whose id starts with its text."""
        if not self.deselected:
            return True
        node = "::".join((self._from_root(test.file), *test.names)) + (f"[{case.id}]" if case.id else "")
        if node.startswith(self.deselected):
            return False
        return None if case.id is None and any(prefix.startswith(f"{node}[") for prefix in self.deselected) else True

    def _keyword_holds(self, test: Test, case: Case) -> bool | None:
        if self.keyword is EVERYTHING:
            return True
        last = [f"{name}[{case.id}]" if case.id else name for name in test.names[-1:]]
        names = "\n".join([*self._from_root(test.file).split("/"), *test.names[:-1], *last, *case.marks.sure]).lower()
        possible = "\n".join([*case.marks.maybe, "pytestmark" if case.marks.sure else ""]).lower()
        open_ended = case.id is None or ANY in case.marks.maybe

        def holds(word: str) -> bool | None:
            return True if word.lower() in names else None if open_ended or word.lower() in possible else False

        return evaluate(self.keyword, holds)


def selections_of(commands: Iterable[Command], suite: Suite) -> list[Selection]:
    """A selection for each command that is pytest."""
    calls = ((command, pytest_arguments(command)) for command in commands)
    return [
        Selection(in_its_folder(command), arguments, suite) for command, arguments in calls if arguments is not None
    ]


def _named(target: Target, test: Test, case: Case) -> bool | None:
    """Whether a path or a node id takes in this case of a test in its file."""
    certain = None if target.doubt else True
    if not target.names or not test.names:
        return certain
    last, bracket, wanted = target.names[-1].partition("[")
    if (*target.names[:-1], last) != test.names[: len(target.names)]:
        return False
    return certain if not bracket else None if case.id is None else certain if wanted == f"{case.id}]" else False
