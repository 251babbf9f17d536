"""Array types and views. Times are `datetime64[s]` in UTC and mark the start of their interval."""

from collections.abc import Iterator
from math import isqrt, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

HOUR = np.timedelta64(3600, "s")
DAY = np.timedelta64(86400, "s")

CACHED_VALUES = 20_000
"""A few arrays of this size fit the processor's cache."""

TASK_VALUES = 200_000
"""Arrays of this size are worth a thread, which lets go of the interpreter for every operation on them."""

_TURNED_COLUMNS = 300


def picked(values: Array, index: Array) -> Array:
    """The rows `index`, read-only: consecutive ones are not copied."""
    found = values[_as_slice(index)]
    found.flags.writeable = False
    return found


def crossed(rows: Array, columns: Array) -> tuple[Array | slice, ...]:
    """The index of some rows and columns, like `np.ix_`, but quicker where they are consecutive."""
    index = _as_slice(rows), _as_slice(columns)
    return index if any(isinstance(part, slice) for part in index) else np.ix_(rows, columns)


def _as_slice(index: Array) -> Array | slice:
    consecutive = len(index) and index[0] >= 0 and (index[1:] - index[:-1] == 1).all()
    return slice(index[0], index[-1] + 1) if consecutive else index


def transposed(values: Array) -> Array:
    """`values.T`, contiguous. Any copy is made in pieces that fit the cache."""
    if values.strides[0] == values.itemsize:
        return np.ascontiguousarray(values.T)
    turned = np.empty(values.shape[::-1], values.dtype)
    for rows in row_slices(len(values), min(prod(values.shape[1:]), _TURNED_COLUMNS)):
        turned[..., rows] = values[rows].T
    return turned


def accumulate(function: np.ufunc, values: Array) -> None:
    """`function.accumulate` down the rows, in place. NumPy's own goes column by column, which is slow."""
    size = max(1, isqrt(len(values)))
    for row in range(1, size):
        later = values[row::size]
        function(values[row - 1 :: size][: len(later)], later, out=later)
    for start in range(size, len(values), size):
        function(values[start - 1], values[start : start + size], out=values[start : start + size])


def row_slices(rows: int, stations: int, *, values: int = CACHED_VALUES) -> Iterator[slice]:
    """Pieces of a (rows, stations) array that hold about so many `values`."""
    size = max(1, values // max(1, stations))
    return (slice(start, start + size) for start in range(0, max(rows, 1), size))


def zeroed(values: Array, kept: Array) -> Array:
    """`np.where(kept, values, 0)`, but quicker, as it works on the bits and so takes no branches."""
    return (values.view(f"i{values.itemsize}") * kept).view(values.dtype)


def count_and_mean(values: Array, axis: int = 0) -> tuple[Array, Array]:
    """How many values are present along an axis, and their mean; NaN where none is."""
    present = np.isfinite(values)
    count = present.sum(axis=axis, dtype=np.int32)
    total = (values if present.all() else zeroed(values, present)).sum(axis=axis, dtype=float)
    return count, total / np.where(count > 0, count, np.nan)


def mean_of(values: Array, axis: int = 0) -> Array:
    return count_and_mean(values, axis)[1]
