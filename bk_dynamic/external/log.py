"""Log lines on stderr, as text or JSON. Every build writes some, and a logging library takes longer to import."""

import json
import os
import sys
from datetime import datetime, timezone

bound: dict[str, str] = {}  # Added to every line.


def info(event: str, **fields: object) -> None:
    _write("info", event, fields | bound)


def warning(event: str, **fields: object) -> None:
    _write("warning", event, fields | bound)


def _write(level: str, event: str, fields: dict[str, object]) -> None:
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    if os.environ.get("BK_DYNAMIC_LOG_FORMAT") == "json":
        line = json.dumps({**fields, "event": event, "level": level, "timestamp": now}, default=repr)
    else:
        pairs = (f"{name}={_word(str(value))}" for name, value in fields.items())
        line = " ".join([now, f"[{level}]", event if event.isprintable() else repr(event), *pairs])
    print(line, file=sys.stderr, flush=True)


def _word(text: str) -> str:
    """Quoted unless it is plain, so that no value starts a line of its own, which could open a log group."""
    return text if text.isprintable() and text and " " not in text else repr(text)
