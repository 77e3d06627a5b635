import json
import os
import subprocess
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

import pytest

from bk_dynamic.injob.masking import DEFAULT_PATTERNS, Mask
from tests.support.repo import ROOT

VALUE = "made/up'välue\\0123456789"
MASK = Mask({"HUB_TOKEN": VALUE})


@pytest.mark.parametrize(
    "written",
    [
        VALUE,
        json.dumps(VALUE)[1:-1],
        VALUE.encode("unicode_escape").decode(),
        repr(VALUE.encode())[2:-1],
        quote(VALUE),
        quote(VALUE, safe=""),
    ],
)
def test_a_value_is_masked_however_it_is_escaped(written):
    assert MASK(f"<{written}>") == "<{redacted:HUB_TOKEN}>"


def test_both_ends_of_an_abbreviated_value_are_masked():
    assert MASK("assert 'made/up...3456789' == 1") == "assert '{redacted:HUB_TOKEN}...{redacted:HUB_TOKEN}' == 1"


LONG = "made-up-0123456789abcdefghijklmnopqrstuvwxyz"
SHORTENED = {
    "'made-up-0123...nopqrstuvwxyz' == 'x'": "'{redacted:A_TOKEN}...{redacted:A_TOKEN}' == 'x'",
    "'other...abcdefghijX'": "'other...{redacted:A_TOKEN}X'",
    "E    - ijklmnopX&#10;  + ijklmnopqrstuvwxyz": "E    - {redacted:A_TOKEN}X&#10;  + {redacted:A_TOKEN}",
    "made-...vwxyz": "made-...vwxyz",
}


@pytest.mark.parametrize("written", SHORTENED)
def test_six_characters_of_a_value_are_masked_where_pytest_shortens_it(written):
    assert Mask({"A_TOKEN": LONG})(written) == SHORTENED[written]


def test_each_line_of_a_key_is_masked():
    assert Mask({"A_SSH_KEY": "first-line\nsecond-line\n"})("E  second-line") == "E  {redacted:A_SSH_KEY}"


def test_the_agents_patterns_add_to_the_default_ones():
    env = {"BUILDKITE_REDACTED_VARS": "LICEN[CS]E,*_PIN", "LICENCE": "aaaaaa", "A_TOKEN": "bbbbbb", "B": "cccccc"}
    assert Mask(env)("aaaaaa bbbbbb cccccc") == "{redacted:LICENCE} {redacted:A_TOKEN} cccccc"


def test_a_value_that_is_too_short_for_the_agent_stays():
    assert Mask({"A_TOKEN": "none"})("none") == "none"


def test_a_value_within_a_longer_one_leaves_nothing_of_it():
    assert Mask({"A_TOKEN": "abcdef", "B_TOKEN": "abcdef-more"})("abcdef-more") == "{redacted:B_TOKEN}"


def test_masking_twice_changes_nothing():
    mask = Mask({"A_TOKEN": "redacted"})
    assert mask(mask("redacted")) == "{redacted:A_TOKEN}"


SECRETS = {"BUILDKITE_SECRETS_CONFIG": '[{"key":"hub","environment_variable":"HUB"}]', "HUB": "dddddd"}


def test_a_variable_from_the_steps_secrets_is_masked_whatever_its_name():
    assert Mask(SECRETS)("dddddd") == "{redacted:HUB}"


def masked_report(text, env):
    words = ["awk", "-f", ROOT / "bk_dynamic/injob/mask-report.awk"]
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C", **env}
    return subprocess.run(words, input=text.encode(), env=env, capture_output=True).stdout.decode().rstrip("\n")


@pytest.mark.parametrize(
    ("text", "env"),
    [
        *(("a aaaaaa b", {pattern.replace("*", "A"): "aaaaaa"}) for pattern in DEFAULT_PATTERNS.split(",")),
        ("aaaaaa bbbbbb cccccc", {"BUILDKITE_REDACTED_VARS": "LICEN[CS]E, ?", "LICENCE": "aaaaaa", "B": "bbbbbb"}),
        ("dddddd", SECRETS),
        (r'a/b%2B%22c%5Cd a/b+\"c\\d a/b+"c\\d', {"A_TOKEN": 'a/b+"c\\d'}),
        ("none", {"A_TOKEN": "none"}),
        *((text, {"A_TOKEN": LONG}) for text in SHORTENED),
        ("abcdef-more abcdef", {"A_TOKEN": "abcdef", "B_TOKEN": "abcdef-more"}),
        ("E  second-line", {"A_SSH_KEY": "first-line\nsecond-line\n"}),
        (f"{VALUE} made%2Fup%27v%C3%A4lue%5C0123456789", {"HUB_TOKEN": VALUE}),
    ],
)
def test_a_junit_report_is_masked_as_a_journal_is(text, env):
    assert masked_report(text, env) == Mask(env)(text)


def test_a_value_is_masked_however_xml_escapes_it():
    value = "a<b>&\"c'd"
    written = f"{escape(value)} {quoteattr(value)}"
    assert masked_report(written, {"A_TOKEN": value}) == '{redacted:A_TOKEN} "{redacted:A_TOKEN}"'


def test_masking_a_part_of_a_value_leaves_the_xml_whole():
    masked = masked_report('<a b="abcdef...ghijkl"/>', {"A_TOKEN": '{"abcdef": "ghijkl"/>'})
    assert masked == '<a b="{redacted:A_TOKEN}...{redacted:A_TOKEN}"/>'
