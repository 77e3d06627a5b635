"""`lint --fix --draft`: paths for each step that has none, if all of its commands can be read."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bk_dynamic.checks.lint_report import Addition, Drafted, ListAddress, PackageEntry
from bk_dynamic.checks.outline import Item, Outline
from bk_dynamic.checks.survey import Survey
from bk_dynamic.checks.watching.draft_files import DraftFiles
from bk_dynamic.checks.watching.gaps import Watching
from bk_dynamic.checks.watching.package_commands import PackageUse, package_use
from bk_dynamic.checks.watching.writing import as_entry
from bk_dynamic.model.plugins import option_values, plugin_list, plugin_name
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.commands import job_script
from bk_dynamic.suite.pytest_calls import pytest_arguments
from bk_dynamic.syntax.globs import any_name_matches
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.walk import job_shell, walk, walk_on

# They read nothing of the repository, or only files that they name, which the step watches anyway.
_HARMLESS = re.compile(
    r"(:|\[\[?|cat|date|echo|env|exit|false|mkdir|printf|pwd|rm|sleep|tee|test|true|which)( .*)?"
    r"|(basename|dirname|git rev-parse|id|mktemp|nproc|realpath|uname)( .*)?"
    r"|(corepack|nvm) (enable|prepare|install|use)( .*)?"
    r"|buildkite-agent (annotate|artifact upload|secret get) .*"
    r"|(apt|apt-get|apk) .*"
    r"|\S+ --version|node -v",
    re.DOTALL,
)
_PYTHON_INSTALL = re.compile(r"((python[\d.]* -m |uv )?pip3? install|uv sync|poetry install)( .*)?")
_NATIVE_BUILDS = ("setup.py", "CMakeLists.txt", "Cargo.toml", "meson.build")
_PLAIN_PLUGINS = ("docker", "test-collector", "junit-annotate")


@dataclass(frozen=True)
class Drafts:
    additions: Sequence[Addition] = ()
    names: Mapping[ListAddress, str] = field(default_factory=dict)  # Of the steps that the additions are for.
    left: Mapping[str, str] = field(default_factory=dict)  # The name of each other step without paths -> why.
    ignores_unwatched: bool = True

    def summary(self, unedited_files: Collection[str]) -> Drafted:
        names = [name for address, name in self.names.items() if address.file not in unedited_files]
        return Drafted(names, self.left, self.ignores_unwatched)


class _UnreadableError(Exception):
    """A step gets no paths. The text says why."""


def draft_paths(survey: Survey) -> Drafts:
    outline, drafter = Outline(survey.project), _Drafter(survey)
    written: dict[ListAddress, tuple[Item, list[Step]]] = {}  # One step as written may be many, by lanes and mirrors.
    for step in dict.fromkeys(step for _, graph in survey.graphs for step in graph.own):
        item = outline.item((step.parent or step).written.raw)
        if item and step.undeclared and step.kind == "command":
            address = ListAddress(item.raw.file, (*item.route, "source_file_dependencies"))
            written.setdefault(address, (item, []))[1].append(step)
    additions: list[Addition] = []
    names, left = {}, {}
    for address, (item, steps) in written.items():
        name = steps[0].key if steps[0].written.keyed else steps[0].label
        try:
            if item.raw.anchored:
                raise _UnreadableError("it has an anchor, so other steps would get its paths too")
            entries = dict.fromkeys(entry for step in steps for entry in drafter.entries(step))
        except _UnreadableError as error:
            left[name] = str(error)
        else:
            additions += [Addition(address, as_entry(entry, address, survey.project)) for entry in entries]
            names[address] = name
    return Drafts(additions, names, left, survey.project.config.unwatched == "ignore")


class _Drafter:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._tree = survey, survey.project.tree
        self._watching, self._files = Watching(survey), DraftFiles(survey.suite)
        barriers = {barrier for step in survey.steps for barrier in step.behind}
        self._ahead_of_a_wait = {step for barrier in barriers for step, _ in barrier.ahead()}

    def entries(self, step: Step) -> list[str | PackageEntry]:
        """The step's draft. Raises _UnreadableError."""
        self._check_fields(step)
        packages: list[PackageEntry] = []
        for command in self._survey.commands(step):
            use = package_use(command, self._survey)
            if command.fault or not (use.is_whole if use else self._is_known(command)):
                raise _UnreadableError(f"what `{command}` reads is not known")
            packages += use.entries if use else ()
        for command in self._in_substitutions(step):
            if not (package_use(command, self._survey) == PackageUse() or self._is_known(command)):
                raise _UnreadableError(f"what `{command}` reads is not known")
        paths = self._files.beside_packages({package: self._watching.files_of(package) for package in packages})
        for selection in self._survey.selections(step):
            if selection.is_unreadable or selection.missing or not selection.files:
                raise _UnreadableError(f"which tests `{selection.command}` runs is not known")
            paths += self._files.for_pytest(selection)
        if not (packages or paths):
            raise _UnreadableError("its commands name no package and no tests")
        return [*packages, *paths, *self._files.given_to_containers(step.body.get("plugins"))]

    def _in_substitutions(self, step: Step) -> list[Command]:
        """The commands within a `$(...)`, which the survey leaves out."""
        script, read_script = job_script(step, self._survey.build), self._survey.suite.read_script
        outside = {command.written for command in walk(script, {}, read_script)}
        return [command for command in walk_on(script, job_shell({}), read_script) if command.written not in outside]

    def _check_fields(self, step: Step) -> None:
        if step.deploys:
            raise _UnreadableError("it deploys")
        if any_name_matches(self._survey.project.config.always, step.key):
            raise _UnreadableError("its key is in `always`")
        for plugin in plugin_list(step.body.get("plugins")):
            if (name := plugin_name(plugin)) not in _PLAIN_PLUGINS:
                raise _UnreadableError(f"what the plugin {name} reads is not known")
            if any("$" in str(image) for image in option_values([plugin], "image")):
                raise _UnreadableError("its image has a variable, so an earlier step may build it from any file")
        uploads = any(command.words[1:3] == ["artifact", "upload"] for command in self._survey.commands(step))
        if step in self._ahead_of_a_wait and (uploads or step.body.get("artifact_paths")):
            raise _UnreadableError("a step behind a `wait` may need its artifacts")

    def _is_known(self, command: Command) -> bool:
        text = " ".join([command.program, *command.words[1:]])
        if _PYTHON_INSTALL.fullmatch(text):  # Imports do not show the sources of a compiled extension.
            installs_itself = "pip" not in text or any(word.startswith(".") for word in command.words[1:])
            return not (installs_itself and any(map(self._tree.has, _NATIVE_BUILDS)))
        return bool(_HARMLESS.fullmatch(text)) or pytest_arguments(command) is not None
