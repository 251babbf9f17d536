"""Where parallel work runs."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Maps a picklable function over files, batches of stations or windows, keeping the order."""

    @property
    def local(self) -> "Workers":
        """Workers that share this process's memory, for tasks that cost less than sending their arrays."""
        return self

    def map(self, function: Callable[[T], R], items: Iterable[T], label: str = "") -> Iterator[R]:
        return map(function, items)


SERIAL = Workers()
