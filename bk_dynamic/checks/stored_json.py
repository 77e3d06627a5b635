"""Opens the checks' versioned JSON files."""

import json
from typing import Any

from bk_dynamic.model import limits
from bk_dynamic.model.findings import Finding, MistakesError, Place
from bk_dynamic.syntax.text import decode


def read_document(data: bytes, file: str, kind: str, maker: str) -> dict[str, Any]:
    try:
        document = json.loads(decode(data, file, limits.BULK_BYTES))
    except (ValueError, RecursionError) as error:
        message = f"this is not JSON ({getattr(error, 'msg', 'too deep')}); {maker} writes the file"
        raise MistakesError([Finding(Place(file, getattr(error, "lineno", 1)), "bad-value", message)]) from None
    if not isinstance(document, dict) or (document.get("format"), document.get("version")) != (kind, 1):
        message = f"this is not version 1 of {kind}; write it with {maker}, or upgrade bk-dynamic"
        raise MistakesError([Finding(Place(file), "bad-value", message)])
    return document
