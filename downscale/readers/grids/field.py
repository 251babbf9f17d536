"""A variable's records in many files, as one lazy matrix."""

from collections.abc import Iterator

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.readers.grids.dataset import Source
from downscale.readers.grids.storage import Storage
from downscale.readers.netcdf import LOCK


@bundle
class Share:
    """One file's variable, and the factor that brings it to the field's units."""

    source: Source
    storage: Storage
    factor: float = 1.0

    def blocks(self, records: Array, columns: Array | None) -> Iterator[tuple[slice, Array]]:
        with self.source.open() as dataset:
            for piece, values in self.storage.blocks(dataset.variables[self.storage.name], records, columns):
                if self.factor != 1:
                    values *= np.float32(self.factor)
                yield piece, values


class FileField:
    """Row `i` is record `record[i]` of `shares[share[i]]`; a share of -1 is a record known to hold nothing.

    No file stays open between reads.
    """

    def __init__(self, shares: tuple[Share, ...], share: Array, record: Array) -> None:
        self.shares, self.share, self.record = shares, share, record
        self._unpacked: dict[tuple[int, int], Array] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return FileField, (self.shares, self.share, self.record)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.share), self.shares[0].storage.cell_count

    @property
    def compressed(self) -> bool:
        """Deep chunks don't count: one process keeps such a chunk for its next read, and several can't."""
        return any(share.storage.compressed and not share.storage.deep for share in self.shares)

    def read(self, rows: Array, columns: Array | None = None) -> Array:
        rows = np.asarray(rows, np.intp)
        columns = None if columns is None else np.asarray(columns, np.intp)
        result = np.empty((len(rows), self.shape[1] if columns is None else len(columns)), np.float32)
        if not result.size:
            return result
        shares, records = self.share[rows], self.record[rows]
        order = np.lexsort((records, shares))
        for places in np.split(order, np.flatnonzero(np.diff(shares[order])) + 1):
            if shares[places[0]] < 0:
                result[places] = np.nan
                continue
            wanted, first, repeats = np.unique(records[places], return_index=True, return_inverse=True)
            edges = [*first, len(places)]
            for piece, values in self._blocks(shares[places[0]], wanted, columns):
                served = slice(edges[piece.start], edges[piece.stop])
                if served.stop - served.start > len(values):
                    values = values[repeats[served] - piece.start]
                if np.array_equal(places[served], np.arange(len(rows))):
                    result = values  # the usual case needs no copy
                else:
                    result[places[served]] = values
        return result

    def _blocks(self, number: int, records: Array, columns: Array | None) -> Iterator[tuple[slice, Array]]:
        storage = self.shares[number].storage
        if not storage.reads_ahead(columns):
            yield from self.shares[number].blocks(records, columns)
            return
        for start in np.unique(records - records % storage.depth):
            piece = slice(*np.searchsorted(records, [start, start + storage.depth]))
            rows, slab = records[piece] - start, self._slab(number, start)
            yield piece, slab[rows] if columns is None else slab[np.ix_(rows, columns)]

    def _slab(self, number: int, start: int) -> Array:
        """Records that are compressed together. The latest are kept, as the next read will want them too."""
        with LOCK:
            if (number, start) not in self._unpacked:
                self._unpacked.clear()
                share = self.shares[number]
                records = np.arange(start, min(start + share.storage.depth, share.storage.record_count))
                ((_, self._unpacked[number, start]),) = share.blocks(records, None)
            return self._unpacked[number, start]
