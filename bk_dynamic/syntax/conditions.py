"""Parses and type-checks Buildkite's conditional language."""

import re
from functools import cache
from typing import Any, NamedTuple

from bk_dynamic.model import limits
from bk_dynamic.model.findings import suggest

_TEXT, _NUMBER, _TRUTH, _LIST, _REGEX, _NULL = "text", "a number", "true or false", "a list", "a /regex/", "null"
VARIABLE_TYPES = {
    **dict.fromkeys(
        "build.id build.state build.blocked_state build.source build.source_event build.source_action build.branch "
        "build.tag build.message build.commit build.creator.id build.creator.name build.creator.email build.author.id "
        "build.author.name build.author.email build.scm.author.name build.scm.author.email build.scm.committer.name "
        "build.scm.committer.email build.pull_request.id build.pull_request.base_branch build.pull_request.label "
        "build.pull_request.repository build.merge_queue.base_branch build.merge_queue.base_commit pipeline.id "
        "pipeline.slug pipeline.default_branch pipeline.repository organization.id organization.slug step.id step.key "
        "step.type step.label step.state step.outcome".split(),
        _TEXT,
    ),
    **dict.fromkeys(
        "build.fixed build.creator.verified build.pull_request.draft build.pull_request.repository.fork "
        "pipeline.started_passing pipeline.started_failing pipeline.next_finished_build_exists".split(),
        _TRUTH,
    ),
    **dict.fromkeys(("build.creator.teams", "build.author.teams", "build.pull_request.labels"), _LIST),
    "build.number": _NUMBER,
}
_SOURCES = ("api", "ui", "webhook", "trigger_job", "schedule", "pipeline_trigger")
_TOKEN = re.compile(
    r"""\s+|//[^\n]*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|/(?:\\.|[^/\\])+/[a-z]*|\$\{[^}]*\}|\$\w+"""
    r"""|[A-Za-z_][\w.]*|[0-9]{1,18}|[=!][=~]|&&|\|\||.)""",
    re.DOTALL,
)
_COMPARISONS = ("==", "!=", "=~", "!~", "includes")
_CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "space": r"\s"}


class ConditionError(ValueError):
    pass


class Regex(NamedTuple):
    # Buildkite does not document whether ^ and $ hold at every line, so both readings must agree.
    readings: tuple[re.Pattern[str], re.Pattern[str]]
    has_classes: bool  # Such as \w, on which dialects differ beyond ASCII.


class Node(NamedTuple):
    operator: str  # Or: value, variable, unknown, list, env, build.env.
    type: str
    operands: tuple[Any, ...] = ()


def tokens_of(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text[: limits.EXPRESSION_CHARACTERS]) if token]


@cache
def parse_condition(text: str) -> Node:
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise ConditionError(f"it is longer than {limits.EXPRESSION_CHARACTERS:,} characters; shorten it")
    parser = _Parser(tokens_of(text))
    node = parser.choice()
    if parser.peek():
        hint = {"=": "==", "and": "&&", "&": "&&", "or": "||", "|": "||", "contains": "includes", "in": "includes"}
        fix = f"write {hint[parser.peek()]}" if parser.peek() in hint else "join conditions with && or ||"
        raise ConditionError(f"unexpected {parser.peek()}; {fix}")
    return _expect(node, _TRUTH)


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens, self.depth = tokens[::-1], 0

    def peek(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.tokens.pop())

    def require(self, token: str) -> None:
        if not self.accept(token):
            raise ConditionError(f"expected {token} {f'before {self.peek()}' if self.peek() else 'at the end'}")

    def deeper(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise ConditionError(f"it nests more than {limits.NESTING} deep; simplify it")

    def choice(self) -> Node:
        outer = self.depth
        self.deeper()
        node = self.chain("||")
        if self.accept("?"):
            first = self.choice()
            self.require(":")
            second = self.choice()
            node = Node("?", second.type if first.type == _NULL else first.type, (_expect(node, _TRUTH), first, second))
        self.depth = outer
        return node

    def chain(self, operator: str) -> Node:
        operands: list[Node] = []
        while not operands or self.accept(operator):
            operands.append(self.chain("&&") if operator == "||" else self.comparison())
        if len(operands) == 1:
            return operands[0]
        return Node(operator, _TRUTH, tuple(_expect(operand, _TRUTH) for operand in operands))

    def comparison(self) -> Node:
        outer, node = self.depth, self.operand()
        if self.tokens[-2:] in (["includes", "!"], ["includes", "not"]):
            raise ConditionError("`includes` has no negative form; write !(a includes b)")
        while self.peek() in _COMPARISONS:
            self.deeper()
            node = _compared(self.tokens.pop(), node, self.operand())
        self.depth = outer
        return node

    def operand(self) -> Node:
        if not self.tokens:
            raise ConditionError("it ends too early; add the missing value")
        token = self.tokens.pop()
        if token == "!":
            self.deeper()
            negated = self.operand()
            if negated.type != _TRUTH and self.peek() in _COMPARISONS:
                # Real pipelines write `!build.branch =~ /x/`, and Buildkite does not say how it reads that.
                _compared(self.tokens.pop(), negated, self.operand())
                return Node("unknown", _TRUTH)
            return Node("!", _TRUTH, (_expect(negated, _TRUTH),))
        if token == "(":
            node = self.choice()
            self.require(")")
            return node
        if token == "[":
            items: list[Node] = []
            while not self.accept("]"):
                if items:
                    self.require(",")
                items.append(_expect(self.choice(), _TEXT))
            return Node("list", _LIST, tuple(items))
        if token in ("env", "build.env"):
            self.require("(")
            name = _expect(self.choice(), _TEXT)
            self.require(")")
            return Node(token, _TEXT, (name,))
        return _single(token)


def _single(token: str) -> Node:
    if token in VARIABLE_TYPES:
        return Node("variable", VARIABLE_TYPES[token], (token,))
    if token in ("true", "false", "null"):
        return Node("value", _NULL, (None,)) if token == "null" else Node("value", _TRUTH, (token == "true",))
    if token.isascii() and token.isdigit():
        return Node("value", _NUMBER, (int(token),))
    if token[0].isalpha():
        raise ConditionError(f"{token} is not a variable{suggest(token, VARIABLE_TYPES, 'put text in quotes')}")
    if len(token) < 2 or token[0] not in "\"'/$":
        raise ConditionError(
            f"{token} is never closed; close it" if token in "\"'/" else f"expected a value, not {token}"
        )
    if token[0] == "/":
        return _regex(token)
    if token[0] == "'":
        return Node("value", _TEXT, (re.sub(r"\\([\\'])", r"\1", token[1:-1]),))
    if "$" in token or re.search(r'\\[^\\"]', token):  # The server has substitutions and escapes of its own.
        return Node("unknown", _TEXT)
    return Node("value", _TEXT, (re.sub(r"\\(.)", r"\1", token[1:-1]),))


def _regex(token: str) -> Node:
    source, _, flags = token[1:].rpartition("/")
    if flags.strip("i"):
        raise ConditionError(f"{token} has a flag other than i; remove it")
    source = re.sub(r"\[:(\w+):\]", lambda match: _CLASSES.get(match[1], r"\p"), source).replace(r"\z", r"\Z")
    if re.search(r"\\[phHRKG]|\[\[|&&|--|\|\||~~", source):  # Valid for the server, but different in Python.
        return Node("unknown", _REGEX)
    try:
        flag = re.IGNORECASE if flags else 0
        readings = re.compile(source, flag), re.compile(source, flag | re.MULTILINE)
        return Node("value", _REGEX, (Regex(readings, bool(re.search(r"\\[wWdDsSbB]|\[:", token))),))
    except (re.error, RecursionError, OverflowError) as error:
        raise ConditionError(f"{token} is not a regular expression: {error}") from None


def _compared(operator: str, left: Node, right: Node) -> Node:
    if operator == "includes":
        _expect(left, _LIST, _NULL)
        _expect(right, _TEXT, _REGEX, _NULL)
    elif operator in ("=~", "!~"):
        _expect(left, _TEXT, _NULL)
        _expect(right, _REGEX)
    elif left.type != _NULL:
        _expect(right, left.type, _NULL)
        if left.operands == ("build.source",) and right[:2] == ("value", _TEXT) and right.operands[0] not in _SOURCES:
            raise ConditionError(f'"{right.operands[0]}" is no build.source{suggest(right.operands[0], _SOURCES)}')
    return Node(operator, _TRUTH, (left, right))


def _expect(node: Node, *types: str) -> Node:
    if node.type not in types:
        hint = '; variables hold text, so quote the number: "1"' if (node.type, types[0]) == (_NUMBER, _TEXT) else ""
        raise ConditionError(f"expected {types[0]} but found {node.type}{hint}")
    return node
