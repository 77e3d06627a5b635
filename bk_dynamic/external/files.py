"""Reads and writes the files that the user names."""

import os
from pathlib import Path

from bk_dynamic.model import limits
from bk_dynamic.model.findings import UserError


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limits.BULK_BYTES + 1)  # One more, so that the decoder sees that it is too large.
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None


def write_file(path: Path, content: str | bytes) -> None:
    """A reader, or a crash, sees the old file or the new one and never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode(errors="replace") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}") from None
