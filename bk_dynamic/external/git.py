"""Every question that is put to git."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bk_dynamic.external.processes import Finished, ProcessError, deadline, run
from bk_dynamic.model.inputs import Commit, TreeEntry

# Each option undoes a setting that could hide a change. Without renames, both names of a moved file are listed.
_EXACT = ("-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty", "--relative")


class Edit(NamedTuple):
    """What one commit did to the files of its first parent. An absent file has a mode of zeros."""

    commit: Commit
    parents: list[str]
    before: dict[str, TreeEntry]
    after: dict[str, TreeEntry]


class Git:
    """Paths start at `root`, which may lie below the top of the repository. Faults raise ProcessError."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._env = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        self._seconds = deadline("BK_DYNAMIC_GIT_TIMEOUT", 120, os.environ)

    def stay_offline(self) -> None:
        """A partial clone would otherwise fetch the objects that it lacks."""
        self._env |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}

    @property
    def has_repository(self) -> bool:
        return any((folder / ".git").exists() for folder in (Path(self.root), *Path(self.root).parents))

    def commit(self, name: str) -> str | None:
        done = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", allow=(0, 1))
        return _text(done.output).strip() or None

    def merge_bases(self, one: str, other: str) -> list[str]:
        """Several, after branches have been merged into one another."""
        return _text(self._run("merge-base", "--all", one, other, allow=(0, 1)).output).split()

    def is_ancestor(self, old: str, new: str) -> bool:
        return self._run("merge-base", "--is-ancestor", old, new, allow=(0, 1)).status == 0

    def depth(self, name: str) -> int:
        """The number of commits along first parents."""
        return int(self._run("rev-list", "--count", "--first-parent", "--end-of-options", name, "--").output)

    def first_parents(self, commit: str, most: int = -1) -> list[str]:
        """The commits of a branch itself, newest first, without those that it merged."""
        return _text(self._run("rev-list", "--first-parent", f"--max-count={most}", commit, "--").output).split()

    def ancestors(self, commit: str, most: int) -> list[str]:
        """Itself first, and no parent before its children."""
        return _text(self._run("rev-list", "--date-order", f"--max-count={most}", commit, "--").output).split()

    def is_shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository").output.strip() == b"true"

    def cut_off_since(self, bases: Sequence[str], *tips: str) -> bool:
        """Whether a shallow clone's history ends somewhere between the bases and the tips."""
        return self.is_shallow() and bool(self._run("rev-list", "--max-parents=0", *tips, "--not", *bases).output)

    def changed(self, base: str, head: str | None) -> dict[str, str]:
        """Each path with its mode at the base. Without `head`, up to the working tree."""
        items = _names(self._run("diff", "--raw", *_EXACT, base, *filter(None, [head]), "--").output)
        return {path: details[1:7] for details, path in zip(items[::2], items[1::2], strict=True)}

    def links_and_submodules(self) -> dict[str, TreeEntry]:
        listing = b"\0" + self._run("ls-files", "--stage", "-z").output
        found = re.findall(rb"\x00(1[26]0000) (\w+) \d\t([^\x00]*)", listing)
        return {_text(path): TreeEntry(_text(mode), _text(name)) for mode, name, path in found}

    def tracked(self) -> list[str]:
        return _names(self._run("ls-files", "-z").output)

    def tracked_with_submodules(self) -> list[str]:
        return _names(self._run("ls-files", "-z", "--recurse-submodules").output)

    @cached_property
    def untracked(self) -> list[str]:
        return _names(self._run("ls-files", "-z", "--others", "--exclude-standard").output)

    def tree(self, commit: str) -> dict[str, TreeEntry]:
        rows = (row.split("\t", 1) for row in _names(self._run("ls-tree", "-r", "-z", commit).output))
        return {path: TreeEntry(details[:6], details.rpartition(" ")[2]) for details, path in rows}

    def blobs(self, objects: Sequence[str]) -> Iterator[bytes]:
        output = self._run("cat-file", "--batch", stdin="".join(f"{name}\n" for name in objects).encode()).output
        position = 0
        for name in objects:
            start = output.find(b"\n", position) + 1
            header = output[position:start].split()
            if len(header) != 3:
                raise ProcessError(f"git has no object {name}")
            position = start + int(header[2]) + 1
            yield output[start : position - 1]

    def fetch(self, *refspecs: str, option: str | None = None) -> None:
        options = ("--no-tags", "--no-recurse-submodules", "--quiet", *filter(None, [option]))
        self._run("fetch", *options, "--", "origin", *refspecs)

    def has_origin(self) -> bool:
        return "origin" in _text(self._run("remote").output).split()

    def branch(self) -> str | None:
        return _text(self._run("symbolic-ref", "--quiet", "--short", "HEAD", allow=(0, 1)).output).strip() or None

    def default_branch(self) -> str:
        patterns = [f"refs/{place}/{name}" for name in ("main", "master") for place in ("remotes/origin", "heads")]
        listed = self._run("for-each-ref", "--format=%(refname) %(symref)", "refs/remotes/origin/HEAD", *patterns)
        refs = dict(line.partition(" ")[::2] for line in _text(listed.output).splitlines())
        found = refs.get("refs/remotes/origin/HEAD") or next((name for name in patterns if name in refs), "main")
        return re.sub("^refs/(remotes/origin|heads)/", "", found)

    def message(self, commit: str) -> str:
        return _text(self._run("log", "-1", "--no-show-signature", "--format=%B", commit, "--").output).strip()

    def history(self, revisions: str, most: int | None, every: bool = False) -> list[Commit]:
        """Oldest first, each with its changes from its first parent. Without `every`, along first parents alone."""
        options = [
            *(["--diff-merges=first-parent"] if every else ["--first-parent", "-m"]),
            "--root",
            "--no-show-signature",
            "--format=%x01%H %ct %cs %s",
            "--name-only",
            *_EXACT,
        ]
        options += [f"--max-count={most}"] if most else []
        commits: list[Commit] = []
        for item in _names(self._run("log", *options, "--end-of-options", revisions, "--").output):
            if header := re.fullmatch("\n?\x01([0-9a-f]{40,}) (\\d*) (\\S+) ?(.*)", item, re.DOTALL):
                commits.append(Commit(header[1], header[3], header[4], [], int(header[2] or 0)))
            else:
                commits[-1].files.append(item if commits[-1].files else item.removeprefix("\n"))
        return commits[::-1]

    def edits(self, revisions: str, most: int | None = None) -> list[Edit]:
        """Oldest first, along first parents."""
        options = ["--first-parent", "-m", "--root", "--raw", "--no-abbrev", "--no-show-signature", *_EXACT]
        options += ["--format=%x01%H %cs %P%x01%s", *([f"--max-count={most}"] if most else [])]
        edits: list[Edit] = []
        items = iter(_names(self._run("log", *options, "--end-of-options", revisions, "--").output))
        for item in (item.removeprefix("\n") for item in items):
            if item.startswith("\x01"):
                names, _, subject = item[1:].partition("\x01")
                sha, date, *parents = names.split()
                edits.append(Edit(Commit(sha, date, subject, []), parents, {}, {}))
            else:
                old_mode, new_mode, old, new, _ = item[1:].split()
                path = next(items)
                edits[-1].before[path], edits[-1].after[path] = TreeEntry(old_mode, old), TreeEntry(new_mode, new)
        return edits[::-1]

    def _run(self, *words: str, allow: tuple[int, ...] = (0,), stdin: bytes = b"") -> Finished:
        done = run(["git", *words], self.root, self._env, self._seconds, stdin, f"git {words[0]}")
        if done.status not in allow:
            cause = next(
                (line for line in done.errors.splitlines() if line.startswith(("fatal", "error"))), done.errors
            )
            cause = re.sub(r"://[^/\s]*@", "://", cause)[:300]  # A remote's URL may hold a password.
            raise ProcessError(f"git {words[0]} failed: {cause or f'status {done.status}'}")
        return done


def _text(output: bytes) -> str:
    return output.decode(errors="replace")


def _names(output: bytes) -> list[str]:
    return [name for name in _text(output).split("\0") if name]
