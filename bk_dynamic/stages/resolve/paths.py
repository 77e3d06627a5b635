"""Lists of paths, with registry keys resolved."""

import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.model.documents import flatten
from bk_dynamic.model.findings import Findings, Place, suggest
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import PACKAGE_KINDS, Entries, Entry, PackageKind, without
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.step_fields import IfChanged
from bk_dynamic.syntax.globs import GlobError, is_glob, parse_glob

if TYPE_CHECKING:
    from bk_dynamic.stages.packages.entries import Packages


class Listed(NamedTuple):
    """A list of paths as it was read."""

    entries: Entries = ()  # Each with the exclusions.
    excluded: Entries = ()


class Registry:
    """Resolves lists of entries.

    An exclusion discounts files for its own list. One inside a registry key stays within that key, so that naming
    a second key never watches less; a key made of exclusions alone lends them to the list that names it.
    """

    def __init__(self, project: Project, findings: Findings) -> None:
        self._project, self._findings = project, findings
        self._resolved: dict[str, tuple[Entries, Entries]] = {}
        self._open: list[str] = []
        self._plain_paths: dict[str, str] = {}  # Many steps name the same ones, so each is read only once.
        self._packages: dict[PackageKind, Packages] = {}
        self.used: set[str] = set()
        for key in project.registry:
            self._key(key)

    def entries(self, value: Any, place: Place) -> Entries:
        return self.listed(value, place).entries

    def listed(self, value: Any, place: Place) -> Listed:
        included, excluded = self.split(value, place)
        if excluded and not included:
            message = 'the list only excludes, so it matches nothing; add what to include, such as "**"'
            self._findings.error(place, "bad-path", message)
        return Listed(without(included, excluded), excluded)

    def if_changed(self, field: IfChanged, place: Place) -> Listed:
        """Reads the field. Its exclusions match whole paths, as for the agent; to widen them would skip steps."""
        if any(isinstance(item, dict) for item, _ in flatten([field.include, field.exclude], place)):
            message = "`if_changed` takes only globs; put {go: ...} or {workspace: ...} in source_file_dependencies"
            self._findings.error(place, "bad-path", message)
            return Listed()
        included = [self._path(as_text(text), at) for text, at in flatten(field.include, place)]
        excluded = _whole_paths([self._path(as_text(text), at) for text, at in flatten(field.exclude, place)])
        as_buildkite = self._project.config.if_changed_as == "buildkite"
        entries = _whole_paths(included) if as_buildkite else tuple(filter(None, included))
        return Listed(without(entries, excluded), excluded)

    def split(self, value: Any, place: Place) -> tuple[Entries, Entries]:
        """What a list includes, and what it excludes."""
        included: list[Entry] = []
        excluded: list[Entry] = []
        for item, at in flatten(value, place):
            if type(item) is str and item in self._plain_paths:
                included.append(Entry(self._plain_paths[item], False, item, at))
            elif isinstance(item, dict):
                included += self._packages_in(item, at)
            elif not (text := as_text(item).strip()).lstrip("!"):
                self._findings.error(at, "bad-path", "expected a path or a registry key here; quote it if it is one")
            elif text[0] == "!":
                excluded += self._entry(text[1:].strip(), at)[0]
            else:
                found, lent = self._entry(text, at)
                included += found
                excluded += lent
            if len(included) + len(excluded) > limits.PATH_ENTRIES:
                self._findings.error(at, "limit", f"the list has more than {limits.PATH_ENTRIES:,} entries; shorten it")
                return (), ()
        return tuple(included), tuple(excluded)

    def registered(self) -> Iterator[Entry]:
        for included, excluded in self._resolved.values():
            yield from included + excluded

    def _packages_of(self, kind: PackageKind) -> "Packages":
        if kind not in self._packages:
            from bk_dynamic.stages.packages.entries import Packages

            self._packages[kind] = Packages(kind, self._project.tree)
        return self._packages[kind]

    def _packages_in(self, item: dict[str, Any], place: Place) -> Iterator[Entry]:
        """The entries for `{go: ...}` or `{workspace: ...}`, each with one pattern or a list of them."""
        if not item or item.keys() - PACKAGE_KINDS:
            hint = suggest(next(iter(item), ""), PACKAGE_KINDS, "quote it if it is a path")
            message = f"expected a path, a registry key, {{go: ...}} or {{workspace: ...}} here{hint}"
            self._findings.error(place, "bad-path", message)
            return
        for kind in (kind for kind in PACKAGE_KINDS if kind in item):
            for value, at in list(flatten(item[kind], place)) or [("", place)]:
                pattern = "" if isinstance(value, dict) else as_text(value).strip()
                written = f"{{{kind}: {pattern}}}"
                if not 0 < len(pattern) <= limits.GLOB_CHARACTERS:
                    example = "./api/..." if kind == "go" else "packages/web"
                    self._findings.error(
                        at, "bad-path", f"`{kind}` needs a folder or a list of them, such as {example}"
                    )
                elif mistake := self._packages_of(kind).language.mistake(pattern):
                    self._findings.error(at, "bad-path", f"{written} {mistake}")
                else:
                    yield Entry(written, True, written, at, rule=self._packages_of(kind).rule(pattern))

    def _entry(self, text: str, place: Place) -> tuple[Entries, Entries]:
        if text in self._project.registry and self._open[-1:] != [text]:
            self.used.add(text)
            return self._key(text)
        if "/" not in text and "." not in text and not is_glob(text) and not self._project.tree.has(text):
            names = [*self._project.registry, *{path.split("/")[0] for path in self._project.tree.files()}]
            hint = suggest(text, names, f"add the key to the registry, or write ./{text} for a path")
            message = f'"{text}" is neither a registry key nor a name at the repository root{hint}'
            self._findings.error(place, "unknown-key", message)
            return (), ()
        entry = self._path(text, place)
        if entry and not entry.glob and text[0] != "!" and text not in self._project.registry:
            self._plain_paths[text] = entry.pattern
        return (entry,) if entry else (), ()

    def _key(self, key: str) -> tuple[Entries, Entries]:
        if key not in self._resolved:
            value, place = self._project.registry[key]
            if key in self._open or len(self._open) > limits.NESTING:
                message = f"registry keys name one another without end: {' -> '.join([*self._open[-8:], key])}"
                self._findings.error(place, "cycle", f"{message}; write ./{key} for a path")
                return (), ()
            self._open.append(key)
            included, excluded = self.split(value, place)
            self._open.pop()
            if _weight(without(included, excluded)) > 10 * limits.PATH_ENTRIES:
                self._findings.error(place, "limit", f'the exclusions of "{key}" expand too far; simplify them')
                included, excluded = (), ()
            named = tuple(entry._replace(key=key) for entry in without(included, excluded))
            self._resolved[key] = named, () if named else excluded
        return self._resolved[key]

    def _path(self, text: str, place: Place) -> Entry | None:
        pattern = text.rstrip("/")
        if pattern[:1] in "./" or "/." in pattern or "//" in pattern:
            pattern = posixpath.normpath(pattern.lstrip("/") or ".")
            if pattern.split("/")[0] == "..":
                self._findings.error(place, "bad-path", f'"{text}" leaves the repository; start it at the root')
                return None
        if not is_glob(pattern):
            return Entry("" if pattern == "." else pattern, False, text, place)
        if text.endswith("/"):
            pattern += "/**"
        try:
            parse_glob(pattern)
        except GlobError as error:
            self._findings.error(place, "bad-path", str(error))
            return None
        if any(after.isalnum() for part in text.split("\\")[1:] for after in part[:1]):
            self._findings.error(place, "bad-path", f'in "{text}" a backslash is an escape; separate folders with /')
        return Entry(pattern, True, text, place)


def _whole_paths(entries: list[Entry | None]) -> Entries:
    return tuple(entry._replace(pattern=entry.written, glob=True) for entry in entries if entry)


def _weight(entries: Entries) -> int:
    """Entries and their exclusions, counted only as far as the limit."""
    total, waiting = 0, [entries]
    while waiting and total <= 10 * limits.PATH_ENTRIES:
        level = waiting.pop()
        total += len(level)
        waiting += [entry.unless for entry in level if entry.unless]
    return total
