"""A variable's records in many files, as one lazy matrix."""

from dataclasses import dataclass

import numpy as np

from downscale.data.arrays import Array
from downscale.readers.grids.dataset import Source
from downscale.readers.grids.storage import Storage


@dataclass(frozen=True)
class Share:
    """One file's variable, and the factor that brings it to the field's units."""

    source: Source
    storage: Storage
    factor: float = 1.0


@dataclass(frozen=True, eq=False)
class FileField:
    """Row `i` is record `record[i]` of `shares[share[i]]`; a share of -1 is a record known to hold nothing.

    No file stays open between reads.
    """

    shares: tuple[Share, ...]
    share: Array
    record: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.share), self.shares[0].storage.cell_count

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
            share = self.shares[shares[places[0]]]
            wanted, first, repeats = np.unique(records[places], return_index=True, return_inverse=True)
            edges = [*first, len(places)]
            with share.source.open() as dataset:
                variable = dataset.variables[share.storage.name]
                for piece, values in share.storage.blocks(variable, wanted, columns):
                    if share.factor != 1:
                        values *= np.float32(share.factor)
                    served = slice(edges[piece.start], edges[piece.stop])
                    if served.stop - served.start > len(values):
                        values = values[repeats[served] - piece.start]
                    if np.array_equal(places[served], np.arange(len(rows))):
                        result = values  # the usual case needs no copy
                    else:
                        result[places[served]] = values
        return result
