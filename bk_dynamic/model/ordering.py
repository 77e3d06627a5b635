"""Prerequisites first, and otherwise the order given."""

from collections.abc import Callable, Hashable, Iterable
from itertools import filterfalse
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def in_order(
    nodes: Iterable[_Node], before: Callable[[_Node], Iterable[_Node]], on_cycle: Callable[[list[_Node]], None]
) -> list[_Node]:
    """Also returns the nodes that only `before` leads to. A loop, not recursion: a chain can be thousands long."""
    done: dict[_Node, None] = {}
    for start in nodes:
        path = {} if start in done else {start: iter(before(start))}
        while path:
            node = next(reversed(path))
            earlier = next(filterfalse(done.__contains__, path[node]), None)
            if earlier is None:
                done[path.popitem()[0]] = None
            elif earlier in path:
                on_cycle(list(path)[list(path).index(earlier) :])
            else:
                path[earlier] = iter(before(earlier))
    return list(done)
