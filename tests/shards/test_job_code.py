import ast
import io
import tokenize

import pytest

from bk_dynamic.shards.job_code import compressed, job_files
from tests.support.repo import ROOT

FOLDER = ROOT / "bk_dynamic/injob"
MODULES = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.py"))


def without_docstrings(text):
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            node.value.value = "PYTEST_DONT_REWRITE" if "PYTEST_DONT_REWRITE" in node.value.value else ""
    return tree


@pytest.mark.parametrize("name", MODULES)
def test_a_packed_module_is_its_source_without_prose(name):
    source, packed = (FOLDER / name).read_text(), job_files()[name]
    assert ast.dump(ast.parse(packed)) == ast.dump(without_docstrings(source))
    assert packed.count("\n") == source.count("\n")
    assert tokenize.COMMENT not in {token.type for token in tokenize.generate_tokens(io.StringIO(packed).readline)}


def test_a_packed_script_keeps_only_the_comment_that_names_a_shell():
    assert [line for line in job_files()["prelude.sh"].splitlines() if line.startswith("#")] == ["#!/bin/sh"]


def test_the_same_text_is_compressed_to_the_same_bytes_by_every_python():
    assert compressed(["a"]).hex() == "1f8b08000000000002034be4020007a1eadd02000000"
