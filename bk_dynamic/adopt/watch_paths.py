"""monorepo-diff's paths as our globs. To the plugin a path is a prefix of text, or a glob if it holds a `*`."""

import re

_CLASS = r"\[(?:\\.|[^\]\\])+\]"
_WHOLE_FOLDERS = r"(?:(?<=[/{,])|^)\*\*(?=[/},]|$)"


def as_glob(path: str) -> str | None:
    """Translate a path. None if it matches no path as git prints them."""
    if path.startswith(("./", "../", "/")) or ("*" in path and path.endswith("/")):
        return None
    if "*" in path:
        glob = re.sub(rf"\\.|({_CLASS})|({_WHOLE_FOLDERS})|(\*+)", _translated, path)
    else:
        glob = re.sub(r"[?{}\[\]\\]", r"\\\g<0>", path) + "**"
    return re.sub("^!", r"\\!", glob)


def _translated(match: re.Match[str]) -> str:
    """Translate one token. The plugin's `**` crosses folders only when alone, and its classes have ranges and `!`."""
    if match[1]:
        members = re.sub(r"(\w)-(\w)", _spelt_out, match[1][1:-1])
        return f"[{re.sub('^!', '^', members)}]"
    return "*" if match[3] else match[0]


def _spelt_out(ends: re.Match[str]) -> str:
    characters = "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1)))
    return re.sub(r"[\]\\^]", r"\\\g<0>", characters)
