"""Where parallel work runs."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Maps a picklable function over files, batches of stations or windows, keeping the order."""

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return map(function, items)


SERIAL = Workers()
