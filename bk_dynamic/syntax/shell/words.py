"""Splits shell text into words and operators."""

import re
from typing import Literal, NamedTuple

from bk_dynamic.model import limits

_OPERATOR = re.compile(r"&&|\|\||;;&?|;&|\|&|[;&|()\n]")
_REDIRECT = re.compile(r"(?:\d*(?:<<<|<<-?|>>|>&|<&|>\||<>|[<>](?!\())|&>>?)[ \t]*")
_BLANK = re.compile(r"(?:[ \t\r]|\\\n)*(?:#[^\n]*)?")
_PLAIN = re.compile(r"[^ \t\r\n;&|()<>'\"\\$`]+")
_PLAIN_WORD = re.compile(rf"[ \t]*(?!#)({_PLAIN.pattern})(?=[ \t\n;)]|\Z)")  # Most words, which need no closer look.
_PLAIN_QUOTED = re.compile(r"[^\"\\$`]+")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[\d@*?$!#-])|\$\{([A-Za-z_]\w*|[\d@*])\}")
_FORMS = {"text": "{}", "variable": "${}", "command": "$({})", "list": "({})", "other": "${{{}}}", "input": ""}


class ShellError(ValueError):
    pass


class Part(NamedTuple):
    # command is `$(...)`, list is `(...)`, input is a here-document, and other is an expansion that is not followed.
    kind: Literal["text", "variable", "command", "list", "input", "other"]
    text: str
    quoted: bool = False


Word = tuple[Part, ...]
Token = Word | str


def as_written(word: Word) -> str:
    """Less its quotes."""
    return "".join([_FORMS[part.kind].format(part.text) for part in word])


def tokens(text: str) -> list[Token]:
    """Splits a script into words and operators.

    Redirections are dropped. A here-document becomes a word of one part of the kind `input`.
    """
    return _Scanner(text, 0, 0).scan(False)


class _Scanner:
    def __init__(self, text: str, position: int, depth: int) -> None:
        if depth > limits.NESTING:
            raise ShellError(f"it nests more than {limits.NESTING} deep")
        self.text, self.position, self.depth = text, position, depth

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def scan(self, until_close: bool) -> list[Token]:
        found: list[Token] = []
        documents: list[tuple[int, str]] = []
        open_brackets = 0
        while True:
            if plain := self.take(_PLAIN_WORD):
                found.append((Part("text", plain[1]),))
            elif self.take(_BLANK) and self.position >= len(self.text):
                break
            elif redirect := self.take(_REDIRECT):
                target = self.word()
                if redirect[0].strip().lstrip("0123456789") in ("<<", "<<-"):
                    documents.append((len(found), "".join(part.text for part in target)))
                    found.append(())
            elif operator := self.take(_OPERATOR):
                open_brackets += {"(": 1, ")": -1}.get(operator[0], 0)
                if until_close and open_brackets < 0:
                    return found
                found.append(operator[0])
                while operator[0] == "\n" and documents:
                    index, end = documents.pop(0)
                    found[index] = (Part("input", self.document(end)),)
            else:
                found.append(self.word())
        if until_close:
            raise ShellError("a $( is never closed")
        return [token for token in found if token]

    def document(self, end: str) -> str:
        match = re.compile(rf"^[ \t]*{re.escape(end)}$", re.MULTILINE).search(self.text, self.position)
        body = self.text[self.position : match.start() if match else None]
        self.position = match.end() if match else len(self.text)
        return body

    def word(self) -> Word:
        parts: list[Part] = []
        while self.position < len(self.text):
            rest = self.text[self.position : self.position + 2]
            if plain := self.take(_PLAIN):
                parts.append(Part("text", plain[0]))
            elif rest[0] == "'":
                parts.append(Part("text", self.until("'", 1), True))
            elif rest[0] == '"':
                parts += self.double_quoted()
            elif rest[0] == "\\":
                parts += [] if rest == "\\\n" else [Part("text", rest[1:], True)]
                self.position += 2
            elif rest[0] in "$`" or rest in ("<(", ">("):
                parts.append(self.expansion(False))
            elif rest[0] == "(" and parts and parts[-1].text[-1:] in ("=", "@", "!", "+", "?", "*"):
                parts.append(Part("list", self.bracketed(1)))  # An array, or an extended glob.
            else:
                break
        return tuple(parts)

    def double_quoted(self) -> list[Part]:
        self.position += 1
        parts = []
        while (rest := self.text[self.position : self.position + 2])[:1] != '"':
            if not rest:
                raise ShellError('a " is never closed')
            if plain := self.take(_PLAIN_QUOTED):
                parts.append(Part("text", plain[0], True))
            elif rest[0] == "\\":
                parts.append(Part("text", "" if rest == "\\\n" else rest[1:] if rest[1:] in '"\\$`' else rest, True))
                self.position += 2
            else:
                parts.append(self.expansion(True))
        self.position += 1
        return parts or [Part("text", "", True)]

    def expansion(self, quoted: bool) -> Part:
        rest = self.text[self.position : self.position + 3]
        if variable := self.take(_VARIABLE):
            return Part("variable", variable[1] or variable[2], quoted)
        if rest[0] == "`":
            return Part("command", self.until("`", 1), quoted)
        if rest[1:2] == "(":
            return Part("other" if rest == "$((" else "command", self.bracketed(2), quoted)
        if rest[1:2] == "{":
            inner = self.until("}", 2)
            for _ in range(inner.count("${")):
                inner += self.until("}", 0)
            return Part("other", inner, quoted)
        if rest[1:2] == "'" and not quoted and self.take(re.compile(r"\$'(?:\\.|[^'\\])*'", re.DOTALL)):
            return Part("other", "", True)
        self.position += 1
        return Part("text", "$", quoted)

    def bracketed(self, opening: int) -> str:
        inner = _Scanner(self.text, self.position + opening, self.depth + 1)
        inner.scan(True)
        text, self.position = self.text[self.position + opening : inner.position - 1], inner.position
        return text

    def until(self, closing: str, opening: int) -> str:
        end = self.text.find(closing, self.position + opening)
        if end < 0:
            raise ShellError(f"a {'${' if closing == '}' else closing} is never closed")
        text, self.position = self.text[self.position + opening : end], end + 1
        return text
