"""Reads what matters of a package.json or a pnpm-workspace.yaml."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from bk_dynamic.model import limits
from bk_dynamic.model.documents import dig
from bk_dynamic.model.findings import Findings
from bk_dynamic.syntax.yaml_reader import read_documents

_LOCAL = ("workspace:", "file:", "link:", "portal:", "patch:", ".")
_NAME = re.compile(r"(?:^|[>/])((?:@[\w.-]+/)?[\w.-]+)")  # In an override's key, such as a>b@1 or **/b.


class _Listed(BaseModel):
    """yarn's long form of `workspaces`."""

    packages: list[str] = []


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str | None = None
    workspaces: list[str] | _Listed | None = None
    dependencies: dict[str, Any] | None = None
    dev_dependencies: dict[str, Any] | None = Field(default=None, alias="devDependencies")
    peer_dependencies: dict[str, Any] | None = Field(default=None, alias="peerDependencies")
    optional_dependencies: dict[str, Any] | None = Field(default=None, alias="optionalDependencies")
    overrides: dict[str, Any] | None = None
    resolutions: dict[str, Any] | None = None
    pnpm: dict[str, Any] | None = None

    def members(self) -> list[str]:
        """The globs for its workspaces. One that starts with ! excludes."""
        return self.workspaces.packages if isinstance(self.workspaces, _Listed) else self.workspaces or []

    def wanted(self) -> Iterator[tuple[str, str]]:
        """Each dependency of any kind with its version, and each local file or folder that overrides or patches one."""
        for each in (self.dependencies, self.dev_dependencies, self.peer_dependencies, self.optional_dependencies):
            yield from ((name, str(version)) for name, version in (each or {}).items())
        for each in (waiting := [self.overrides, self.resolutions, dig(self.pnpm, "overrides")]):
            for key, version in _items(each):
                waiting.append(version)  # npm nests them.
                if str(version).startswith(_LOCAL):
                    yield from ((name, version) for name in _NAME.findall(key))
        yield from ((key, f"file:{patch}") for key, patch in _items(dig(self.pnpm, "patchedDependencies")))

    def in_catalog(self, name: str, version: str) -> str | None:
        """What a version such as `catalog:` or `catalog:next` stands for, if this is pnpm's file."""
        title = version.removeprefix("catalog:") or "default"
        found = dig(self.pnpm, f"catalogs.{title}.{name}") or dig(self.pnpm, f"catalog.{name}")
        return str(found) if found else None


def _items(value: Any) -> Iterable[tuple[str, Any]]:
    return value.items() if isinstance(value, dict) else ()


@lru_cache(maxsize=1024)  # A replay reads the same ones at every commit.
def read_manifest(data: bytes | None, file: str) -> Manifest | None:
    """Reads either kind of file. None if it is missing or does not parse."""
    if data is None or len(data) > limits.FILE_BYTES:
        return None
    try:
        return Manifest.model_validate(json.loads(data) if file.endswith(".json") else _as_package_json(data, file))
    except (ValueError, RecursionError):
        return None


def _as_package_json(data: bytes, file: str) -> dict[str, Any] | None:
    documents = read_documents(data, file, Findings())
    settings = documents[0] if documents else {}
    if documents is None or not isinstance(settings, dict):
        return None
    # Without `packages`, older versions of pnpm take every folder.
    return {"workspaces": settings.get("packages") or ["**"], "pnpm": settings}
