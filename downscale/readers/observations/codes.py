"""Looking up and counting millions of small codes, in pieces, as NumPy first widens all that it is given."""

from collections.abc import Iterable, Iterator

import numpy as np

from downscale.data.arrays import Array

_PIECE = 2**17
_LONG_RUN = 4


def pieces(count: int) -> Iterator[slice]:
    return (slice(start, start + _PIECE) for start in range(0, count, _PIECE))


def runs(columns: Iterable[Array], rows: int) -> tuple[Array, Array] | None:
    """The start and length of each run of like rows, if runs are long, as in a sorted table."""
    changes = np.zeros(rows, bool)
    changes[:1] = True
    for codes in columns:
        changes[1:] |= codes[1:] != codes[:-1]
    if np.count_nonzero(changes) * _LONG_RUN > rows:
        return None
    starts = np.flatnonzero(changes)
    return starts, np.diff(starts, append=rows)


def look_up(table: Array, codes: Array) -> Array:
    """`table[codes]`."""
    found = np.empty(len(codes), table.dtype)
    for rows in pieces(len(codes)):
        table.take(codes[rows], out=found[rows], mode="wrap")  # any other mode is slower
    return found


def counted(codes: Array, mask: Array | None, size: int) -> Array:
    """(size,) how often each code comes among the rows of `mask`, or among all."""
    counts = np.zeros(size, int)
    for rows in pieces(len(codes)):
        some = codes[rows] if mask is None or mask[rows].all() else codes[rows][mask[rows]]
        if (found := runs([some], len(some))) is None:
            np.add.at(counts, some, 1)
        else:
            np.add.at(counts, some[found[0]], found[1])
    return counts
