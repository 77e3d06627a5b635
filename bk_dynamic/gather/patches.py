"""The files that a patch touches."""

import re

QUOTED = r'"(?:\\.|[^"\\])*"'
_ESCAPES = {"a": 7, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_PLAIN_HEADER = re.compile(r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n@@", re.MULTILINE)


class PatchError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def is_patch(text: str) -> bool:
    return bool(re.search(r"^(diff --(git|cc|combined) |Submodule .+ \w+\.\.+\w+|@@ -\d)", text, re.MULTILINE))


def unquoted(name: str) -> str:
    """git puts an unusual name in C quotes, with its UTF-8 bytes in octal."""
    if not re.fullmatch(QUOTED, name):
        return name

    def byte(match: re.Match[bytes]) -> bytes:
        code = match[1].decode(errors="replace")
        return (
            bytes([int(code, 8) % 256]) if len(code) == 3 else bytes([_ESCAPES[code]]) if code in _ESCAPES else match[1]
        )

    return re.sub(rb"\\([0-7]{3}|.)", byte, name[1:-1].encode(errors="replace")).decode(errors="replace")


def patched_files(text: str) -> list[str]:
    """Every line of a hunk starts with a space, + or -, so no content can pass for one of git's headers."""
    files: list[str] = []
    unnamed = 0  # The line of a header whose two names differ, until its rename or copy lines name them.
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("diff --git "):
            if unnamed:
                break
            name = _same_name(line.removeprefix("diff --git ").rstrip())
            files += [name] if name else []
            unnamed = 0 if name else number
        elif match := re.match(r"(?:rename from|(rename to|copy to)|diff --cc|diff --combined) (.+)", line):
            files.append(unquoted(match[2]))
            unnamed = 0 if match[1] else unnamed
        elif match := re.match(r"Submodule (.+) \w+\.\.+\w+|Only in [^/:]*/?([^:]*): (.+)", line):
            files.append(match[1] or f"{match[2]}/{match[3]}".lstrip("/"))
    if unnamed:
        raise PatchError(unnamed, "the file's name cannot be told from this header; make the patch with `git diff`")
    if "diff --git " not in text:
        files += [
            name for old, new in _PLAIN_HEADER.findall(text) for name in _plain_names(unquoted(old), unquoted(new))
        ]
    if not files:
        raise PatchError(1, "the patch has hunks but names no file; include its headers")
    return files


def _same_name(pair: str) -> str | None:
    """`a/x y b/x y` names one file twice, so it splits in the middle, whatever spaces the name holds."""
    middle = len(pair) // 2
    old, new = unquoted(pair[:middle]), unquoted(pair[middle + 1 :])
    if pair[middle : middle + 1] != " ":
        return None
    if old == new:
        return old
    return old[2:] if old[1:2] == "/" and old[1:] == new[1:] else None


def _plain_names(old: str, new: str) -> list[str]:
    names = [name.strip() for name in (old, new) if name.strip() != "/dev/null"]
    tops = [name.partition("/") for name in names]
    prefixed = all(top in ("a", "b") and rest for top, _, rest in tops) and old != new
    twins = len(tops) == 2 and tops[0][0] != tops[1][0] and tops[0][2] == tops[1][2] != ""
    return [rest for _, _, rest in tops] if prefixed or twins else names
