"""Looking up and counting millions of small codes, in pieces, as NumPy first widens all that it is given."""

from collections.abc import Iterator

import numpy as np

from downscale.data.arrays import Array

_PIECE = 2**16


def pieces(count: int) -> Iterator[slice]:
    return (slice(start, start + _PIECE) for start in range(0, count, _PIECE))


def look_up(table: Array, codes: Array) -> Array:
    """`table[codes]`."""
    found = np.empty(len(codes), table.dtype)
    for rows in pieces(len(codes)):
        found[rows] = table.take(codes[rows])
    return found


def counted(codes: Array, mask: Array | None, size: int) -> Array:
    """(size,) how often each code comes among the rows of `mask`, or among all."""
    counts = np.zeros(size, int)
    for rows in pieces(len(codes)):
        some = codes[rows] if mask is None or mask[rows].all() else codes[rows][mask[rows]]
        np.add.at(counts, some, 1)
    return counts
