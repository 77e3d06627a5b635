"""One pytest command: its settings, its expressions, and the files that it collects."""

import posixpath
import shlex

from bk_dynamic.suite.cases import NO_MARKS
from bk_dynamic.suite.expressions import Expression, ExpressionError, parse_expression
from bk_dynamic.suite.ini import Ini
from bk_dynamic.suite.pytest_calls import Options, read_options
from bk_dynamic.suite.suite import Suite
from bk_dynamic.suite.targets import Ignores, Target, collected_files, resolve_target
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN, Argument

EVERYTHING = Expression("and")
_HISTORY = ("--lf", "--last-failed", "--sw", "--stepwise", "--pyargs", "--testmon")


class Invocation:
    def __init__(self, command: Command, arguments: list[Argument], suite: Suite) -> None:
        self.command, self._suite = command, suite
        self.doubt = "it runs only under a shell condition" if command.conditional else ""  # About all that it takes.
        self.fault = ""  # Why pytest would refuse it.
        self.missing: list[str] = []
        self.start = suite.locate(command.folder)
        extra = self._added_by_variable()
        self.ini, self.root = self._settings(read_options(extra + arguments, suite.own_options))
        self.options = read_options([*map(Argument, self.ini.addopts), *extra, *arguments], suite.own_options)
        self.doubt = self.doubt or self.ini.fault or self._doubt_from_options()
        self.marks, self.keyword = self._expression("-m"), self._expression("-k")
        self.deselected = tuple(self.options.values.get("--deselect", ()))
        self.targets = [] if self.options.runs_nothing else self._targets()
        self.files: dict[str, list[Target]] = {}
        self._collect()
        self._doubt_from_hooks()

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
        ignored = [path for name in ("--ignore", "--ignore-glob") for path in values.get(name, ()) if path[:1] == "/"]
        if any(self._suite.locate(".", path) is None for path in ignored):
            return "it ignores a path that cannot be placed; `container_paths` in the config may say"
        return next((f"it uses {option}" for option in _HISTORY if option in values), "")

    def _doubt_from_hooks(self) -> None:
        """Notes what hooks make uncertain.

        A hook sees every test of the session, once its conftest.py or plugin is loaded.
        """
        loaded = [self._suite.plugin_effects(name, self.root) for name in self.options.values.get("-p", ())]
        for folder, effects in self._suite.session_hooks:
            if any(file.startswith(folder) for file in self.files):
                loaded.append(effects._replace(hooked=NO_MARKS))  # Each test already knows of those marks.
        for effects in loaded:
            if effects.doubt or (self.marks is not EVERYTHING and effects.hooked.maybe - {"skip", "xfail", "skipif"}):
                self.doubt = self.doubt or effects.doubt or effects.hooked.why
                self.marks = EVERYTHING if effects.hooked.maybe or "-m" in effects.doubt else self.marks

    def _expression(self, option: str) -> Expression:
        text = self.options.last(option)
        if text is None or not text.strip():
            return EVERYTHING
        if UNKNOWN in text or self.options.unreadable:
            self.doubt = self.doubt or f"its {option} expression is in a variable"
            return EVERYTHING
        try:
            return parse_expression(text)
        except ExpressionError as error:
            self.doubt = self.fault = f'pytest cannot read {option} "{text[:80]}": {error}'
            return EVERYTHING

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
                self.doubt = self.doubt or f"it names {argument.text}, without which pytest runs nothing"
            targets += found
        why = "it may be the value of the option before it"
        doubtful = [t for a in options.doubtful for t in resolve_target(a, folder, suite) if not t.doubt or not a.known]
        doubtful = [target for target in doubtful if target.path.endswith(".py") or suite.below(target.path)]
        defaults = [] if options.targets else self._defaults()
        for target in doubtful:  # Within the default paths it is collected either way.
            inside = any(
                f"{target.path}/".startswith(f"{each.path}/".lstrip("/")) and not each.doubt for each in defaults
            )
            targets.append(target if inside else target._replace(doubt=why))
        if options.unreadable or "--pyargs" in options.values:
            targets.append(Target("", doubt=self.doubt, guessed=True))
        return targets + [target._replace(doubt=target.doubt or (why if doubtful else "")) for target in defaults]

    def _defaults(self) -> list[Target]:
        paths = self.ini.testpaths if self.start == self.root else ()
        found = [t for path in paths for t in resolve_target(Argument(path, True), self.command.folder, self._suite)]
        return [t for t in found if not t.doubt] or resolve_target(Argument("."), self.command.folder, self._suite)

    def _collect(self) -> None:
        def located(option: str) -> list[str]:
            paths = (self._suite.locate(self.command.folder, path) for path in self.options.values.get(option, ()))
            return [path for path in paths if path]

        ignores = Ignores(frozenset(located("--ignore")), tuple(located("--ignore-glob")))
        folders = [target for target in self.targets if not target.path.endswith(".py")]
        for target in self.targets:
            # Versions of pytest differ on a path that lies within another one given, if that one leaves it out.
            outer = [t for t in folders if t.path != target.path and target.path.startswith(f"{t.path}/".lstrip("/"))]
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
