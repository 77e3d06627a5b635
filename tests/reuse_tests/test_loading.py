"""Which edits to a module's imports leave what it loads as it was."""

import pytest

from bk_dynamic.reuse_tests.sources import Changed, Code

FILES = {
    "src/pkg/__init__.py": b"twin = 1",
    "src/pkg/base.py": b"A = B = 1\nclass TestShared: pass\nstart()",
    "src/pkg/twin.py": b"A = 1\nstart()",
    "src/pkg/plain.py": b"import enum\nA = 1",
    "src/pkg/types.py": b"A = 1\nstart()",
    "src/pkg/starred.py": b"A = B = 1\nfrom lib import *",
}


@pytest.mark.parametrize(
    ("before", "after", "acts"),
    [
        ("", "import os, typing as t", False),
        ("from .base import A", "from pkg.base import A, B", False),
        ("from .base import A", "from .base import A\nfrom . import base", False),
        ("from lib import a\nimport sys", "from lib import a", False),
        ("", "import base64\nfrom urllib.parse import quote", False),
        ("", "from .plain import A", False),
        ("import xml.dom", "", True),
        ("", "import readline", True),
        ("", "from os import *", True),
        ("from .base import A", "from .base import A, TestShared", True),
        ("", "from __future__ import annotations", True),
        ("", "from .base import A", True),
        ("from .base import A", "", True),
        ("", "from .types import A", True),
        ("import lib", "import lib, readline", True),
        ("from .base import lazy", "from .base import lazy, later", True),
        ("from . import base", "from . import base, nowhere", True),
        ("import pkg", "from pkg import twin", True),
        ("from lib import a", "from lib import a, b", True),
        ("from .base import A", "from .base import A, lazy", True),
        ("from .base import A", "from .base import *", True),
        ("from .starred import A", "from .starred import A, B", True),
        ("from .twin import A", "from . import twin", True),
        ("start()\nfrom .base import A", "from .base import B\nstart()\nfrom .base import A", True),
    ],
)
def test_an_import_acts_unless_the_same_modules_load_in_the_same_order(before, after, acts):
    old, new = (FILES | {"src/pkg/m.py": text.encode()} for text in (before, after))
    edit = Changed(Code(new, new.get), ["src/pkg/m.py"], [], old.get).edit("src/pkg/m.py")
    assert edit.statements
    assert any(each.acts for each in edit.statements) == acts
