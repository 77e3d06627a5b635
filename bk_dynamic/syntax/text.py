"""Bytes to text, however an editor or a shell saved them."""

import json

from bk_dynamic.model.findings import Finding, MistakesError, Place


def decode(data: bytes, file: str, limit: int, errors: str = "strict") -> str:
    """Decodes UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    if len(data) > limit:
        message = f"the file is larger than {limit // 2**20} MiB; split it"
        raise MistakesError([Finding(Place(file), "limit", message)])
    try:
        return data.decode(json.detect_encoding(data), errors).lstrip("\ufeff").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        place = Place(file, error.object.count(b"\n", 0, error.start) + 1)
        message = (
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}; save the file as UTF-8"
        )
        raise MistakesError([Finding(place, "encoding", message)]) from None
