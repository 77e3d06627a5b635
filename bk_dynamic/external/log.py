"""Log lines on stderr. structlog is slow to import, so that waits for the first line."""

import os
import sys
from functools import cache
from typing import Any

bound: dict[str, str] = {}  # Added to every line.


def info(event: str, **fields: Any) -> None:
    _logger().info(event, **fields, **bound)


def warning(event: str, **fields: Any) -> None:
    _logger().warning(event, **fields, **bound)


@cache
def _logger() -> Any:
    import structlog

    as_json = os.environ.get("BK_DYNAMIC_LOG_FORMAT") == "json"
    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.JSONRenderer() if as_json else structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty()),
    ]
    return structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors)
