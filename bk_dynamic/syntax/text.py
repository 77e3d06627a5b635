"""Bytes to text, however an editor or a shell saved them."""

import codecs

from bk_dynamic.model.findings import Finding, MistakesError, Place

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, file: str, limit: int, errors: str = "strict") -> str:
    if len(data) > limit:
        message = f"the file is larger than {limit // 2**20} MiB; split it"
        raise MistakesError([Finding(Place(file), "limit", message)])
    try:
        return data.decode(_encoding(data), errors).lstrip("\ufeff").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        place = Place(file, data.count(b"\n", 0, error.start) + 1)
        message = f"byte 0x{data[error.start]:02x} is not valid {error.encoding.upper()}; save the file as UTF-8"
        raise MistakesError([Finding(place, "encoding", message)]) from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:8]
    if len(start) == 8 and not any(start[1::2]) and all(start[::2]):
        return "utf-16-le"
    if len(start) == 8 and not any(start[::2]) and all(start[1::2]):
        return "utf-16-be"
    return "utf-8"
