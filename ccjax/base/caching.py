"""Caches that threads can use side by side."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached(Generic[Value]):
    """`functools.cached_property`, which before Python 3.12 locks all instances of a class at once.

    A question would then wait for a refit that works on another state.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class Recent(Generic[Value]):
    """The values of the few keys that were last asked for."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._known: dict[Hashable, Value] = {}  # Replaced whole, and so needs no lock.

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        known = dict(self._known)
        known[key] = value = known.pop(key) if key in known else compute()
        self._known = dict([*known.items()][-self._size :])
        return value
