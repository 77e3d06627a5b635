"""Parses shell text, as far as is needed to tell which commands run, where, and whether always."""

from functools import lru_cache
from typing import Literal, NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.syntax.shell.words import Part, ShellError, Token, Word, tokens

_SEPARATORS = (";", "\n", "&", "&&", "||", "|", "|&")
_CLOSERS = {"if": "fi", "while": "done", "until": "done", "{": "}", "(": ")"}
_PASSED_OVER = ("then", "else", "elif", "do", "!", "time", "\n", ";")


class Statement(NamedTuple):
    kind: Literal["simple", "for", "group", "subshell", "function", "maybe"]  # maybe: it runs under some condition.
    words: tuple[Word, ...] = ()  # For a loop: its variable, then its values.
    body: "tuple[Statement, ...]" = ()
    before: str = ";"  # The operators on either side.
    after: str = ";"

    @property
    def first_word(self) -> str:
        return self.words[0][0].text if self.words and self.words[0] else ""


@lru_cache(maxsize=512)
def parse_shell(text: str) -> tuple[Statement, ...]:
    return _Parser(tokens(text)).statements(())


def _bare(token: Token) -> str:
    """An operator or a keyword, or empty text."""
    if isinstance(token, str):
        return token
    return token[0].text if len(token) == 1 and token[0].kind == "text" and not token[0].quoted else ""


class _Parser:
    def __init__(self, found: list[Token]) -> None:
        self.tokens, self.depth = found[::-1], 0

    def peek(self) -> str:
        return _bare(self.tokens[-1]) if self.tokens else ""

    def statements(self, closers: tuple[str, ...]) -> tuple[Statement, ...]:
        """Reads statements up to one of the closers, which is left to be read."""
        self.depth += 1
        if self.depth > limits.NESTING:
            raise ShellError(f"it nests more than {limits.NESTING} deep")
        found: list[Statement] = []
        before = ";"
        while self.tokens and (keyword := self.peek()) not in closers:
            if keyword in _PASSED_OVER:
                self.tokens.pop()
                continue
            statement = self.statement()
            after = _bare(self.tokens.pop()) if self.peek() in _SEPARATORS else ";"
            found.append(statement._replace(before=before, after=after))
            before = after
        if closers and not self.tokens:
            raise ShellError(f"`{closers[0]}` is missing")
        self.depth -= 1
        return tuple(found)

    def block(self, closer: str) -> tuple[Statement, ...]:
        body = self.statements((closer,))
        self.tokens.pop()
        return body

    def statement(self) -> Statement:
        keyword = self.peek()
        if keyword in _CLOSERS:
            self.tokens.pop()
            body = self.block(_CLOSERS[keyword])
            if keyword in ("{", "("):
                return Statement("group" if keyword == "{" else "subshell", body=body)
            return Statement("maybe", body=body)
        if keyword == "for":
            return self.loop()
        if keyword == "case":
            return self.case()
        if keyword == "[[":
            words: tuple[Word, ...] = ((Part("text", "test"),), *self.skip_to("]]")[1:])
            return Statement("simple", words)
        words = self.words()
        if not words:
            raise ShellError(f"`{keyword.strip() or 'newline'}` is out of place")
        if self.peek() == "(" or keyword == "function":
            return self.function(words)
        return Statement("simple", words)

    def words(self) -> tuple[Word, ...]:
        words: list[Word] = []
        while self.tokens and not isinstance(token := self.tokens[-1], str):
            if len(words) == 2 and _bare(words[0]) == "function":
                break
            words.append(token)
            self.tokens.pop()
        return tuple(words)

    def function(self, words: tuple[Word, ...]) -> Statement:
        if self.peek() == "(":
            self.tokens.pop()
            if self.peek() != ")":
                raise ShellError("a `(` stands outside quotes in the middle of a command")
            self.tokens.pop()
        while self.peek() == "\n":
            self.tokens.pop()
        if self.peek() not in _CLOSERS:
            raise ShellError("a function has no body")
        return Statement("function", words[-1:], (self.statement(),))

    def loop(self) -> Statement:
        self.tokens.pop()
        words = self.words()
        self.skip_to("do")
        if len(words) < 2 or _bare(words[1]) != "in":
            return Statement("maybe", body=self.block("done"))
        return Statement("for", (words[0], *words[2:]), self.block("done"))

    def case(self) -> Statement:
        self.skip_to("in")
        body: list[Statement] = []
        while self.peek() != "esac":
            if self.peek() in ("\n", ";;", ";&", ";;&"):
                self.tokens.pop()
            else:
                self.skip_to(")")
                body += self.statements(("esac", ";;", ";&", ";;&"))
        self.tokens.pop()
        return Statement("maybe", body=tuple(body))

    def skip_to(self, keyword: str) -> list[Word]:
        """The words on the way."""
        words: list[Word] = []
        while self.tokens:
            if _bare(token := self.tokens.pop()) == keyword:
                return words
            words += [] if isinstance(token, str) else [token]
        raise ShellError(f"`{keyword}` is missing")
