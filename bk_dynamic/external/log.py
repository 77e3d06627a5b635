"""The log: lines on stderr through structlog, as text or JSON."""

import os
import sys
from collections.abc import MutableMapping
from typing import Any

bound: dict[str, str] = {}  # Added to every line.


def info(event: str, **fields: object) -> None:
    _logger().info(event, **fields, **bound)


def warning(event: str, **fields: object) -> None:
    _logger().warning(event, **fields, **bound)


def _logger() -> Any:
    import structlog  # It is slow to import, and most commands log nothing.

    processors: list[Any] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    if os.environ.get("BK_DYNAMIC_LOG_FORMAT") == "json":
        processors += [structlog.processors.JSONRenderer()]
    else:
        processors += [_on_one_line, structlog.dev.ConsoleRenderer(0, colors=False, sort_keys=False, pad_level=False)]
    return structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors)


def _on_one_line(_logger: Any, _level: str, entry: MutableMapping[str, Any]) -> dict[str, str]:
    """Escape control characters. A value that starts a line of its own could open a group in Buildkite's log."""
    texts = {name: str(value) for name, value in entry.items()}
    return {name: text if text.isprintable() else repr(text)[1:-1] for name, text in texts.items()}
