"""Values as YAML that a person would write, and that the agent reads back the same."""

from typing import Any

import yaml

from bk_dynamic.model.documents import map_text
from bk_dynamic.syntax.scalars import read_scalar


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None if read_scalar(text) == text else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def choose_scalar_style(self) -> str:
        style = super().choose_scalar_style()
        return '"' if style == "'" and '"' not in getattr(self.event, "value", "") else style


_Dumper.add_representer(str, _Dumper.represent_text)


def yaml_text(value: Any) -> str:
    plain = map_text(value, str)  # A copy in which nothing is shared, so that it needs no anchors.
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20).removesuffix("...\n")
