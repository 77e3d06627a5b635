"""Hears of calls through sys.monitoring, and of each function only as often as the tracer needs.

One tool hears of all code once. A second listens again to the functions that matter, one by one. Python's own
`restart_events` would do that too, but for all of pytest as well, which is slow.
"""

from __future__ import annotations

import builtins
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

# When we must next hear of a function.
NEXT_CALL, AFTER_RESTART, NEVER = range(3)
address = object.__hash__  # As `id`, but without a call of the audit hook.
_IMPORT = builtins.__import__
_NAME = "bk-dynamic"
_TOOLS = (4, 5, 3)  # Debuggers, coverage and profilers have the others, and Hypothesis wants 3.


class Calls:
    def __init__(self, entered: Callable[[CodeType, FrameType, bool], int], fault: Callable[[], None]) -> None:
        """`entered` is also told whether a generator was resumed, and returns when to hear of that code next."""
        self._entered, self._fault = entered, fault
        self._monitoring: Any = sys.monitoring  # type: ignore[attr-defined,unused-ignore]
        events = self._monitoring.events
        self._start, self._resume, self._throw = events.PY_START, events.PY_RESUME, events.PY_THROW
        self._first: int | None = None
        self._second: int | None = None
        self._silent: dict[int, CodeType] = {}  # Heard since the last restart.

    def listen(self) -> None:
        self._first = self._take_a_tool(self._first_listener)
        self._monitoring.register_callback(self._first, self._throw, self._first_listener(True))
        self._monitoring.set_events(self._first, self._start | self._resume | self._throw)

    def report_imports(self, imported: Callable[[str, FrameType], None]) -> None:
        """Tell `imported` of each call of `__import__` in code that `watch` is given."""

        def heard(_: CodeType, __: int, called: object, first: object) -> Any:
            if type(first) is not str:
                return None
            try:
                if called is _IMPORT or called is builtins.__import__:
                    return imported(first, sys._getframe(1))
            except Exception:
                return self._fault()
            return self._monitoring.DISABLE

        self._monitoring.register_callback(self._first, self._monitoring.events.CALL, heard)

    def watch(self, code: CodeType) -> None:
        self._monitoring.set_local_events(self._first, code, self._monitoring.events.CALL)

    def expect_restarts(self) -> None:
        if self._second is None:  # A process may run pytest twice.
            self._second = self._take_a_tool(self._second_listener)
        self._monitoring.restart_events()

    @property
    def listening(self) -> bool:
        ours = all(self._monitoring.get_tool(tool) == _NAME for tool in (self._first, self._second))
        return ours and bool(self._monitoring.get_events(self._first))

    def restart(self) -> None:
        if self._second is None:
            self._monitoring.restart_events()
            return
        try:
            while self._silent:
                self._monitoring.set_local_events(self._second, self._silent.popitem()[1], self._start | self._resume)
        except BaseException as error:  # The code in hand must not stay silent, so the first tool hears of all again.
            self._monitoring.restart_events()
            if not isinstance(error, (KeyError, ValueError)):  # Another thread took the last, or a test took our tool.
                raise

    def _take_a_tool(self, listener: Callable[[bool], Any]) -> int:
        tool = next(tool for tool in _TOOLS if self._monitoring.get_tool(tool) is None)
        self._monitoring.use_tool_id(tool, _NAME)
        self._monitoring.register_callback(tool, self._start, listener(False))
        self._monitoring.register_callback(tool, self._resume, listener(True))
        return tool

    def _first_listener(self, resumed: bool) -> Callable[..., Any]:
        def heard(code: CodeType, _: int, thrown: BaseException | None = None) -> Any:
            try:
                when = self._entered(code, sys._getframe(1), resumed)
                if when == NEXT_CALL or thrown is not None:  # Python does not let a throw's event be switched off.
                    return None
                if when == AFTER_RESTART and self._second is not None:
                    self._silent[address(code)] = code
                return self._monitoring.DISABLE
            except RecursionError:  # The test is about to get its own, and this function was entered before or will be.
                return None
            except Exception:
                return self._fault()

        return heard

    def _second_listener(self, resumed: bool) -> Callable[..., None]:
        """Return a listener that never answers DISABLE, which might follow another thread's restart and so last."""
        left = self._start if resumed else 0  # A generator's start says whose it is.

        def heard(code: CodeType, _: int) -> None:
            try:
                if self._entered(code, sys._getframe(1), resumed) == NEXT_CALL:
                    return
                try:
                    self._monitoring.set_local_events(self._second, code, left)
                    self._silent[address(code)] = code
                except BaseException:  # As from a timeout's signal between those two lines.
                    self._monitoring.restart_events()
                    raise
            except RecursionError:
                pass
            except Exception:
                self._fault()

        return heard


def variables_of(frame: FrameType) -> dict[str, Any]:
    variables = frame.f_locals
    copy = dict(variables)
    if type(variables) is dict:  # Python 3.12 keeps this with the frame, and so would keep its objects alive.
        variables.clear()
    return copy
