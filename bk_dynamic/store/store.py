"""The store: a folder, or a bucket through obstore, which is imported only for one."""

import heapq
import os
import time
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol, TypeVar

from bk_dynamic.external.deadlines import within
from bk_dynamic.external.files import write_file
from bk_dynamic.external.processes import deadline
from bk_dynamic.model.findings import UserError

_Result = TypeVar("_Result")


class StoreError(UserError):
    pass


class StoreTimeoutError(StoreError):
    pass


class _Backend(Protocol):
    def first_names(self, folder: str, most: int) -> list[str]: ...

    def read(self, path: str, most_bytes: int) -> bytes | None:
        """None if it is larger."""

    def write(self, path: str, data: bytes) -> None: ...


class Store:
    """All calls share one deadline. Faults raise StoreError."""

    def __init__(self, location: str, root: Path, env: Mapping[str, str], seconds: float = 15) -> None:
        """A folder that is not absolute starts at `root`."""
        self.location, self._root, self.calls = location, root, 0
        self._left = self._seconds = deadline("BK_DYNAMIC_STORE_TIMEOUT", seconds, env)
        self._backend: _Backend | None = None

    def first_names(self, folder: str, most: int) -> list[str]:
        """In the order of their names."""
        return self._call("listed", lambda backend: backend.first_names(folder, most))

    def read(self, path: str, most_bytes: int) -> bytes:
        data = self._call("read", lambda backend: backend.read(path, most_bytes))
        if data is None:
            raise StoreError(f"{path} is larger than {most_bytes // 2**20} MiB")
        return data

    def write(self, path: str, data: bytes) -> None:
        """A reader sees all of it or nothing."""
        self._call("written", lambda backend: backend.write(path, data))

    def _call(self, done: str, work: Callable[[_Backend], _Result]) -> _Result:
        began = time.monotonic()
        try:
            if self._backend is None:
                self._backend = self._connect()
                began = time.monotonic()  # The hook may have had to install obstore, which is not the store's doing.
            if self._left <= 0:
                raise TimeoutError
            self.calls += 1
            backend = self._backend
            return within(self._left, lambda: work(backend))
        except TimeoutError:
            raise StoreTimeoutError(f"the store gave no answer in {self._seconds:g} s") from None
        except Exception as error:  # obstore raises its own errors, and built-in ones of several kinds.
            cause = " ".join(str(error).partition("\n\n")[0].split())[:300]
            raise StoreError(f"the store cannot be {done}: {cause}") from None
        finally:
            self._left -= time.monotonic() - began

    def _connect(self) -> _Backend:
        if "://" in self.location:
            return _Bucket(self.location, self._seconds)
        return _Folder(self._root / os.path.expanduser(self.location))


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def first_names(self, folder: str, most: int) -> list[str]:
        try:
            names = os.listdir(self._root / folder)
        except FileNotFoundError:
            return []
        return heapq.nsmallest(most, (name for name in names if not name.startswith(".")))

    def read(self, path: str, most_bytes: int) -> bytes | None:
        return (self._root / path).read_bytes() if (self._root / path).stat().st_size <= most_bytes else None

    def write(self, path: str, data: bytes) -> None:
        write_file(self._root / path, data)


class _Bucket:
    def __init__(self, url: str, seconds: float) -> None:
        try:
            from obstore.store import from_url
        except ImportError:
            raise StoreError("obstore is not installed; a bucket needs bk-dynamic[bucket]") from None
        # Credentials, the region and the endpoint come from the variables that each cloud's own tools read.
        self._bucket: Any = from_url(url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=seconds)})

    def first_names(self, folder: str, most: int) -> list[str]:
        """S3, Google and Azure all list in the order of names, so the first page is enough."""
        first: list[dict[str, Any]] = next(iter(self._bucket.list(folder, chunk_size=most)), [])
        return sorted(item["path"].removeprefix(f"{folder}/") for item in first)

    def read(self, path: str, most_bytes: int) -> bytes | None:
        found = self._bucket.get(path)
        return bytes(found.bytes()) if found.meta["size"] <= most_bytes else None

    def write(self, path: str, data: bytes) -> None:
        self._bucket.put(path, data, use_multipart=False)
