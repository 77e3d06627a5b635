"""Step keys: what Buildkite takes, and how to make one."""

import re
import zlib
from collections.abc import Container

MAX_KEY = 100
_VALID = re.compile(r"[A-Za-z0-9_:${}.,-]{1,100}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


def is_valid_key(key: str) -> bool:
    return bool(_VALID.fullmatch(key)) and not _UUID.fullmatch(key)


def slug(text: str, most: int = 60) -> str:
    words = re.sub(r":[a-z_][\w+-]*:|%[nNt]|\{\{[^}]*\}\}", " ", text).lower()
    return re.sub(r"[^a-z0-9]+", "-", words).strip("-")[:most].strip("-")


def digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def fit(key: str) -> str:
    return key if len(key) <= MAX_KEY else f"{key[: MAX_KEY - 9]}-{digest(key)}"


def unused(key: str, taken: Container[str]) -> str:
    candidate, number = fit(key), 1
    while candidate in taken:
        number += 1
        candidate = fit(f"{key}-{number}")
    return candidate
