"""Globs as in Buildkite's `if_changed`, and the simpler wildcards that match names."""

import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any

from bk_dynamic.model import limits

_TOKEN = re.compile(r"\\.|\*\*+/?|\[\^?(?:\\.|[^\]\\])+\]|[^\\*?\[{},]+|.", re.DOTALL)
_MOST_ALTERNATIVES = 1024
_STARS = {"*": "[^/]*", "**": ".*", "**/": "(?:.*/)?"}


# Forms from other tools, whose characters stand for themselves here as they do for the agent.
_FOREIGN = {
    r"[!@+?]\(|\([^()/]*\||^\([^()]*\)": "has an extended glob, which is not supported; "
    'write {a,b} for a choice, and an entry such as "!old/" to exclude',
    r"\[[^\]]*\w-\w[^\]]*\]|\[\[:": "has a range, which is not supported; list each character, as in [abc], or use ?",
    r"\[![^\]]+\]": "has [!...], which matches a ! and those characters; write [^...] for any other",
    r"\{\w+\.\.\w+\}": "has a sequence, which is not supported; list each choice, as in {1,2,3}",
    r"\{[^{}]*, ": "has a space after a comma, which is matched too; remove it",
}


class GlobError(ValueError):
    pass


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text or "{" in text or "[" in text or "\\" in text


def escape_glob(path: str) -> str:
    """A glob that matches just this path."""
    return re.sub(r"[*?{\[\\]", r"\\\g<0>", path) if is_glob(path) else path


def foreign_syntax(text: str) -> str | None:
    """The rest of a message, if the text will not match what its author seems to mean."""
    plain = re.sub(r"\\.", "", text[: limits.GLOB_CHARACTERS])
    return next((advice for sign, advice in _FOREIGN.items() if re.search(sign, plain)), None)


class SimpleGlob:
    """A glob without braces. Its literal parts let an index narrow the files to try."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens, literals = tokens, [""]
        for token in tokens:
            if token[0] in "*?[":
                literals.append("")
            else:
                literals[-1] += token.removeprefix("\\")
        self.prefix, self.suffix, self.longest = literals[0], literals[-1], max(literals, key=len)
        self.sample = "\0".join(literals)  # Stands for any path that the glob matches.

    @cached_property
    def matches(self) -> Callable[[str], Any]:
        """Compiled only when an index has a file to try, which for most globs it never has."""
        return _matcher(self._parts)

    @cached_property
    def _parts(self) -> list[str]:
        """One regular expression for each character or run of stars."""
        parts: list[str] = []
        for index, token in enumerate(self._tokens):
            if token.startswith("**"):
                whole_folders = token.endswith("/") and (index == 0 or self._tokens[index - 1].endswith("/"))
                parts += [_STARS["**/"]] if whole_folders else [_STARS["**"], *token.lstrip("*")]
            elif token in ("*", "?"):
                parts.append(_STARS.get(token, "[^/]"))
            elif token.startswith("["):
                negated = token.startswith("[^") and len(token) > 3
                members = re.sub(r"\\(.)", r"\1", token[1 + negated : -1])
                parts.append(f"[{'^' * negated}{re.escape(members)}]")
            else:
                parts += map(re.escape, token.removeprefix("\\"))
        return parts

    def may_match_below(self, folder: str) -> bool:
        inside = f"{folder}/"
        if not (inside.startswith(self.prefix) or self.prefix.startswith(inside)):
            return False
        return any(_matcher(self._parts[:length])(inside) for length in range(1, len(self._parts) + 1))


def _matcher(parts: list[str]) -> Callable[[str], Any]:
    if sum(part in _STARS.values() for part in parts) <= 3:
        return re.compile("".join(parts), re.DOTALL).fullmatch
    # With many stars a regular expression can backtrack for hours, so follow all positions at once.
    steps = [(part, re.compile(part, re.DOTALL)) for part in parts]

    def matches(path: str) -> bool:
        ends = {0}
        for part, pattern in steps:
            found = [(start, match.end()) for start in ends if (match := pattern.match(path, start))]
            if not found:
                return False
            if part == _STARS["**/"]:
                ends |= {end + 1 for end in range(min(ends), len(path)) if path[end] == "/"}
            elif part in _STARS.values():
                ends = {end for start, last in found for end in range(start, last + 1)}
            else:
                ends = {end for _, end in found}
        return len(path) in ends

    return matches


@cache
def parse_glob(text: str) -> tuple[SimpleGlob, ...]:
    """One SimpleGlob for each way to choose within the braces."""
    if len(text) > limits.GLOB_CHARACTERS:
        raise GlobError(f"the glob is longer than {limits.GLOB_CHARACTERS:,} characters; split it")
    current: list[list[str]] = [[]]
    open_braces: list[tuple[list[list[str]], list[list[str]]]] = []  # What came before each, and its choices so far.
    for token in _TOKEN.findall(text):
        if token in ("[", "\\"):
            raise GlobError(f'the glob "{text}" has an unfinished {token}; finish it, or put a backslash before it')
        if token == "{":
            open_braces.append((current, []))
            current = [[]]
        elif token in (",", "}") and open_braces:
            before, choices = open_braces[-1]
            choices += current
            if len(before) * len(choices) > _MOST_ALTERNATIVES:
                raise GlobError(f"the glob has more than {_MOST_ALTERNATIVES:,} alternatives; split it")
            current = [[]]
            if token == "}":
                open_braces.pop()
                current = [start + choice for start in before for choice in choices]
        else:
            for tokens in current:
                tokens.append(token)
    if open_braces:
        raise GlobError(f'the glob "{text}" has an unfinished {{; finish it, or put a backslash before it')
    return tuple(map(SimpleGlob, current))


def glob_matches(glob: str, path: str) -> bool:
    return any(simple.matches(path) for simple in parse_glob(glob))


def name_matches(pattern: str, name: str) -> bool:
    """Whether a name matches a pattern in which `*` is any text, and no other character is special."""
    if "*" not in pattern:
        return pattern == name
    first, *middle, last = pattern.split("*")
    position = len(first)
    for part in middle:
        if (position := name.find(part, position)) < 0:
            return False
        position += len(part)
    return name.startswith(first) and name.endswith(last) and position <= len(name) - len(last)


def any_name_matches(patterns: Iterable[str], name: str) -> bool:
    return any(name_matches(pattern, name) for pattern in patterns)
