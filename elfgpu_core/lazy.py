"""Values that are made when they are first needed."""

import threading
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class LazyList(Generic[T]):
    """Filled as far as anyone has read it. Threads may iterate at once; each item is made once.

    An interruption, such as Ctrl-C, ends a generator for good, so the list then starts another.
    """

    __slots__ = ("_items", "_lock", "_make", "_rest")

    def __init__(self, make: Callable[[], Iterator[T]]) -> None:
        self._items: list[T] = []
        self._make = make
        self._rest: Iterator[T] | None = make()
        self._lock = threading.RLock()

    def __iter__(self) -> Iterator[T]:
        return iter(self._items) if self._rest is None else self._filling()

    def _filling(self) -> Iterator[T]:
        index = 0
        while index < len(self._items) or self._reach(index):
            yield self._items[index]
            index += 1

    def _reach(self, index: int) -> bool:
        with self._lock:
            if index == len(self._items) and self._rest is not None:
                try:
                    self._items.append(next(self._rest))
                except StopIteration:
                    self._rest = None
                except BaseException:
                    self._rest = islice(self._make(), index, None)
                    raise
            return index < len(self._items)


class once(Generic[T]):  # noqa: N801 - used as a decorator
    """`functools.cached_property` without its lock.

    In Python 3.11 that lock is shared by all instances: threads would queue on it, and a forked
    worker could inherit it held.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        # Of two threads that compute it, both get the first one's.
        value: T = instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
        return value
