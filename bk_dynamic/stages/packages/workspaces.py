"""What a workspace of npm, yarn or pnpm needs: its folder, those that it depends on, and its root's files."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property

from bk_dynamic.model.findings import suggest
from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.packages.graph import Claim, Contents, Language, Node
from bk_dynamic.stages.packages.listing import inside
from bk_dynamic.stages.packages.manifests import Manifest, read_manifest
from bk_dynamic.syntax.globs import GlobError, foreign_syntax, glob_matches, is_glob, name_matches

_MANIFEST, _PNPM_MANIFEST = "package.json", "pnpm-workspace.yaml"
_ROOT_FILES = (
    "package.json package-lock.json npm-shrinkwrap.json .npmrc yarn.lock .yarnrc .yarnrc.yml .yarn "
    "pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs .pnpmfile.mjs bun.lock bun.lockb patches"
).split()
# The versions that hold a path. yarn has two forms that start at the root.
_PATH = re.compile(r"(?:file|link|portal):(.+)|(?:workspace:)?(\.\.?(?:/.*)?)|patch:[^#]*#([^~:][^:]*).*")
_PATH_FROM_ROOT = re.compile(r"workspace:([^@^~*<>=\d].*/[^@]*)|patch:[^#]*#~/([^:]+).*")
_ALIAS = re.compile(r"(?:npm|workspace):(@?[^@]+)(?:@.*)?")


class Workspaces(Language):
    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self._folders = sorted(
            each for each in self._listing.holding(_MANIFEST) if "node_modules" not in each.split("/")
        )
        self._read = cache(lambda file: read_manifest(tree.read(file), file))
        self._by_name, self._is_root = cache(self._members_by_name), cache(self._may_have_members)
        self._members, self._dependencies = cache(self._members_of), cache(self._dependencies_of)

    def mistake(self, pattern: str) -> str | None:
        if self.packages(pattern) or self._unreadable_names(pattern):
            return None
        folder = inside("", pattern)
        if folder is None:
            return "leaves the repository; start it at the root, as in packages/web"
        if self._tree.has(posixpath.join(folder, _MANIFEST)):
            return "matches no workspace that git knows; add its package.json to git"
        hint = suggest(pattern, self._folders[:5000], "name a folder with a package.json, as in packages/web")
        return f"matches no workspace{hint}"

    def contents(self, node: Node) -> Contents:
        if node.kind == "pattern":
            return self._of_pattern(node.name)
        folder = node.name
        needs, _ = self._dependencies(folder)
        if node.kind == "root":
            claims = [Claim(posixpath.join(folder, name)) for name in _ROOT_FILES]
            return Contents(needs, claims, fault=self._fault_of(folder))
        if self._tree.links and (target := self._tree.link_target(folder or ".")) not in (folder, "."):
            needs = [Node("workspace", target)]
        roots = [Node("root", root) for root in self._roots_of(folder)]
        return Contents([*needs, *roots], [Claim(folder)], folder or ".", self._fault_of(folder))

    def former_users(self, file: str, changed: FileIndex) -> Iterable[Node]:
        """The workspaces that still ask for one that was deleted or renamed."""
        folder, _, name = file.rpartition("/")
        if name != _MANIFEST:
            return ()
        now = self._read(file)
        before = changed.versions.before and read_manifest(changed.versions.before.read(file), file)
        if now and (not before or before.name == now.name):
            return ()
        roots = self._roots if before else self._roots_of(folder)  # A root may have listed a folder outside its own.
        members = (each for root in roots for same in self._by_name(root).values() for each in same)
        outside = {each: self._dependencies(each)[1] for each in members}
        users = [each for each, names in outside.items() if (before.name in names if before else names)]
        return [node for each in users for node in (Node("workspace", each), Node("root", each))]

    def _find_packages(self, pattern: str) -> list[str]:
        """The workspaces that a pattern matches: by their folders or by their names."""
        path, found = inside("", pattern), []
        if path is not None and self._listing.has_file(posixpath.join(path, _MANIFEST)):
            found = [path]
        elif path and is_glob(path):
            found = [each for each in self._folders if _matches(path, each)]
        for by_name in map(self._by_name, self._roots):
            names = [name for name in by_name if name_matches(pattern, name)] if "*" in pattern else [pattern]
            found += [folder for name in names if name for folder in by_name.get(name, ())]
        return list(dict.fromkeys(found))

    def _unreadable_names(self, pattern: str) -> list[str]:
        """The folders whose manifests cannot be read, and may hide a workspace that the pattern names."""
        if "/" in pattern and not pattern.startswith("@"):
            return []
        nameless = (folder for root in self._roots for folder in self._by_name(root).get("", ()))
        return list(filter(self._fault_of, nameless))

    def _of_pattern(self, pattern: str) -> Contents:
        def is_matching_manifest(file: str) -> bool:
            """Whether it is the manifest of a matching workspace, even of one that is gone."""
            folder, _, name = file.rpartition("/")
            return name == _MANIFEST and _matches(path, folder)

        path, folders = inside("", pattern) or "", self.packages(pattern) or self._unreadable_names(pattern)
        claim = Claim("", is_matching_manifest) if is_glob(path) else Claim(posixpath.join(path, _MANIFEST))
        members = (member for folder in folders for member in self._members(folder))
        return Contents([Node("workspace", folder) for folder in (*folders, *members)], [claim])

    def _dependencies_of(self, folder: str) -> tuple[list[Node], set[str]]:
        """The workspaces and folders that a manifest asks for, and the names that it asks for in vain."""
        roots = self._roots_of(folder)
        tables, of_roots = list(map(self._by_name, roots)), [each for root in roots for each in self._manifests(root)]

        def called(name: str) -> list[str]:
            return [member for by_name in tables for member in by_name.get(name, ())]

        found: list[str | None] = []
        outside: set[str] = set()
        for name, version in (pair for manifest in self._manifests(folder) for pair in manifest.wanted()):
            if version.startswith("catalog:"):
                version = next(filter(None, (each.in_catalog(name, version) for each in of_roots)), version)
            if written := _PATH.fullmatch(version) or _PATH_FROM_ROOT.fullmatch(version):
                starts = [folder] if written.re is _PATH else roots
                found += [inside(start, written[written.lastindex or 1]) for start in starts]
            alias = _ALIAS.fullmatch(version)
            members = called(name) + (called(alias[1]) if alias else [])
            found += members
            if not (members or written):
                outside |= {name, *(alias.groups() if alias else ())}
        if outside:  # A workspace whose name cannot be read may be any of these.
            found += [
                each
                for each in called("")
                if each not in roots and (self._fault_of(each) or each in self._tree.submodules)
            ]
        return [Node("workspace", each) for each in dict.fromkeys(found) if each is not None], outside

    def _members_by_name(self, root: str) -> dict[str, list[str]]:
        """The workspaces of a root, and of each root among them. Those without a name are under empty text."""
        by_name: dict[str, list[str]] = {}
        members = dict.fromkeys([root])
        for folder in (waiting := [root]):
            new = [each for each in dict.fromkeys(self._members(folder)) if each not in members]
            members |= dict.fromkeys(new)
            waiting += new
            manifest = self._read(posixpath.join(folder, _MANIFEST))
            by_name.setdefault((manifest and manifest.name) or "", []).append(folder)
        return by_name

    def _members_of(self, root: str) -> list[str]:
        """The folders, links and submodules that a root's globs match."""
        found: list[str] = []
        written = (each for manifest in self._manifests(root) for each in manifest.members())
        globs = [(glob, each[0] == "!") for each in written if each and (glob := inside(root, each.lstrip("!/")))]
        for number, (glob, excludes) in enumerate(globs):
            if excludes:  # npm forgets an exclusion that matches a later glob.
                is_forgotten = any(
                    _matches(glob, later) for later, also_excludes in globs[number:] if not also_excludes
                )
                if not (is_forgotten or _is_foreign(glob)):
                    found = [folder for folder in found if not _matches(glob, folder)]
            elif is_glob(glob) or _is_foreign(glob):
                below = files_below(self._folders, _plain_start(glob).rpartition("/")[0])
                found += [each for each in (*below, *self._tree.links, *self._tree.submodules) if _matches(glob, each)]
            else:
                found.append(glob)
        return found

    def _roots_of(self, folder: str) -> list[str]:
        """The roots in and above a folder, and those that list it. With none, Node still looks in the folders above."""
        roots = dict.fromkeys([*filter(self._is_root, folders_up(folder)), *self._listed_by.get(folder, ())])
        return list(roots or filter(self._manifest_files, folders_up(folder)))

    @cached_property
    def _listed_by(self) -> dict[str, list[str]]:
        roots: dict[str, list[str]] = {}
        for root in self._roots:
            for member in self._members(root):
                roots.setdefault(member, []).append(root)
        return roots

    def _may_have_members(self, folder: str) -> bool:
        return bool(self._fault_of(folder)) or any(manifest.members() for manifest in self._manifests(folder))

    @cached_property
    def _roots(self) -> list[str]:
        folders = {*self._folders, *self._listing.holding(_PNPM_MANIFEST)}
        return sorted(filter(self._is_root, folders))

    def _manifests(self, folder: str) -> list[Manifest]:
        return list(filter(None, map(self._read, self._manifest_files(folder))))

    def _manifest_files(self, folder: str) -> list[str]:
        names = self._listing.names.get(folder, ())
        return [posixpath.join(folder, name) for name in (_MANIFEST, _PNPM_MANIFEST) if name in names]

    def _fault_of(self, folder: str) -> str:
        unreadable = [file for file in self._manifest_files(folder) if self._read(file) is None]
        return self._listing.why_unreadable(unreadable[0]) if unreadable else ""


def _matches(glob: str, folder: str) -> bool:
    """Whether a glob matches a folder. A glob in a form that we do not read matches all below its plain start."""
    if not _is_foreign(glob):
        with suppress(GlobError):
            return glob_matches(f"{glob}/{_MANIFEST}", posixpath.join(folder, _MANIFEST))  # So a/** matches a.
    return folder.startswith(_plain_start(glob))


def _plain_start(glob: str) -> str:
    return re.split(r"[*?{\[(!@+]", glob)[0]


_is_foreign = cache(foreign_syntax)
