"""Names the sockets that processes bind and connect to, so that the closing step can tell whose a server is."""

from __future__ import annotations

import os

from .digests import digest
from .log import PROCESS, SOCKET, label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

ELSEWHERE = label(SOCKET, "elsewhere")  # No process of the job binds it.
_LOOPBACK = ("127.", "0.0.0.0", "::", "localhost")
_LISTENING = b"0A"


class Sockets:
    """Labels sockets. A listener goes by its inode, since a port that one process found free may be another's now."""

    def __init__(self) -> None:
        self._open, self._read, self._close, self._fstat = os.open, os.read, os.close, os.fstat  # Tests mock them.
        self._connections: dict[int, tuple[int, list[str]]] = {}  # By descriptor: its inode, and what it reached.

    def connecting(self, socket: Any, address: Any) -> list[str]:
        if reached := self.reached(address):
            self._connections[socket.fileno()] = (self._fstat(socket.fileno()).st_ino, reached)
        return reached

    def still_connected(self) -> Iterator[str]:
        """Yield what open connections lead to. A client keeps one for later tests, which then never connect."""
        for descriptor, (inode, reached) in list(self._connections.items()):
            try:
                is_open = self._fstat(descriptor).st_ino == inode
            except OSError:
                is_open = False
            if is_open:
                yield from reached
            else:
                del self._connections[descriptor]

    def bound(self, socket: Any, address: Any) -> list[str]:
        """Return the socket's own label, and then that of its port, if it asked for one."""
        if not isinstance(address, tuple):
            return [_by_path(address)]
        own = label(SOCKET, str(self._fstat(socket.fileno()).st_ino))
        return [own, label(SOCKET, f":{address[1]}")] if address[1:] and address[1] else [own]

    def reached(self, address: Any) -> list[str]:
        """Return the labels of what may answer at an address. Empty for a public one."""
        if not isinstance(address, tuple):
            return [_by_path(address)]
        if not isinstance(address[0], (str, bytes)):  # As for the kernel's own sockets.
            return []
        host = os.fsdecode(address[0]).lower().removeprefix("::ffff:")
        if host and not host.startswith(_LOOPBACK):
            return [ELSEWHERE] if _may_be_private(host) else []
        return [label(SOCKET, inode) for inode in self._listeners(address[1])] or [label(SOCKET, f":{address[1]}")]

    def _listeners(self, port: int) -> Iterator[str]:
        for table in ("/proc/net/tcp", "/proc/net/tcp6"):
            for fields in self._listening(table):
                if int(fields[1].rpartition(b":")[2], 16) == port:
                    yield fields[9].decode()

    def _listening(self, table: str) -> Iterator[list[bytes]]:
        """Read a table up to its first connection: Linux lists listeners first, and whole lines at a time."""
        try:
            descriptor = self._open(table, os.O_RDONLY)
        except OSError:
            return
        try:
            while data := self._read(descriptor, 1 << 16):
                for fields in map(bytes.split, data.splitlines()):
                    if fields[3] == _LISTENING:
                        yield fields
                    elif fields[0] != b"sl":
                        return
        finally:
            self._close(descriptor)


def owner_of(socket: str) -> str:
    """Return the dependent that leads to the process or the fixture behind a socket."""
    return label(PROCESS, socket)


def _by_path(address: Any) -> str:
    return label(SOCKET, digest(address if isinstance(address, str) else os.fsdecode(bytes(address))))


def _may_be_private(host: str) -> bool:
    if ":" in host:
        return host.startswith(("fc", "fd", "fe"))
    numbers = host.split(".")
    if len(numbers) != 4 or not all(map(str.isdecimal, numbers)):
        return True  # A name, such as another container's.
    first, second = int(numbers[0]), int(numbers[1])
    ranges = {10: range(256), 100: range(64, 128), 169: range(254, 255), 172: range(16, 32), 192: range(168, 169)}
    return second in ranges.get(first, ())
