"""Reading the surface records of one variable in one file."""

from collections.abc import Iterator
from math import prod

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.field import CHUNK_VALUES
from downscale.readers.grids.dataset import Variable
from downscale.readers.grids.packing import Packing

FEW_CELLS = 16
"""In a grid with fewer cells than this, a record of zeros may be true."""
MAX_SLAB_VALUES = 64_000_000
"""The most that is decompressed ahead of need: 256 MB."""
_PIECES_A_CHUNK = 8
"""A read that needs several calls is copied together from pieces that fit the processor's cache."""
_CHEAP_GAP = 20_000
"""Reading so many unwanted values costs about as much as another call to the library."""


@bundle
class _Window:
    """The box round some cells, and their places in it (None: all of it, in order)."""

    slices: dict[str, slice]
    size: int
    picks: Array | None


@bundle
class Storage:
    """How a variable is laid out. Records are numbered along `times`, and cells along `cells`, in C order."""

    name: str
    times: dict[str, int]
    cells: dict[str, int]
    surface: dict[str, int]
    """The index along every other dimension."""
    packing: Packing
    floor: float | None
    """A record that never exceeds this is unwritten or a cold start. None if a field of zeros is ordinary."""
    compressed: bool = False
    depth: int = 1
    """How many successive records are best read together, because they are compressed together."""

    @property
    def record_count(self) -> int:
        return prod(self.times.values())

    @property
    def cell_count(self) -> int:
        return prod(self.cells.values())

    @property
    def deep(self) -> bool:
        """Whether more records are compressed together than are usually read at once."""
        return self.depth > max(1, CHUNK_VALUES // self.cell_count)

    def reads_ahead(self, columns: Array | None) -> bool:
        """Whether an ordinary read of these cells would decompress much more than it returns."""
        return self.deep and self._window(columns).size * 2 > self.cell_count

    def blocks(
        self, variable: Variable, records: Array, columns: Array | None
    ) -> Iterator[tuple[slice, Array]]:
        """Read `records` (sorted, distinct) in pieces of bounded size: which of them, and their values."""
        window = self._window(columns)
        if list(self.cells)[-1:] == [variable.dims[-1]] and variable.dims[-1] not in window.slices:
            variable.bypass_cache()
        for piece in self._pieces(records, window.size):
            values, void = self._read(variable, records[piece], window)
            if self.cell_count >= FEW_CELLS and void.any():
                if window.size < self.cell_count:  # only the whole record can tell
                    void[void] = self._void(variable, records[piece][void])
                values[void] = np.nan
            yield piece, values if window.picks is None else values.take(window.picks, axis=1)

    def count_blank(self, variable: Variable, records: Array) -> int:
        """How many of `records`, from the first on, hold nothing."""
        corner, whole = self._window(np.array([self.cell_count - 1])), self._window(None)
        for count, record in enumerate(records[:, None]):
            for window in (corner, whole):
                values, void = self._read(variable, record, window)
                if not void[0] and not np.isnan(values).all():
                    return count
        return len(records)

    def ends_in_zero(self, variable: Variable, record: int) -> bool:
        """Whether the record's last cell is as an unwritten one would be."""
        corner = self._window(np.array([self.cell_count - 1]))
        return self.floor is not None and not self._slab(variable, np.array([record]), corner).any()

    def _void(self, variable: Variable, records: Array) -> Array:
        whole = self._window(None)
        return np.concatenate(
            [self._read(variable, records[p], whole)[1] for p in self._pieces(records, whole.size)]
        )

    def _read(self, variable: Variable, records: Array, window: _Window) -> tuple[Array, Array]:
        """The window's values in one piece of records, and which of those are void there."""
        stored = self._slab(variable, records, window)
        if self.floor is None:
            return self.packing.unpack(stored), np.zeros(len(stored), bool)
        # Packed zeros unpack to the offset, which looks like a real value.
        void: Array = ~np.asarray(stored.any(axis=1)) if self.packing.offset else np.zeros(len(stored), bool)
        values = self.packing.unpack(stored)
        # Nearly every record clears the floor in its first cell.
        doubtful = np.flatnonzero(~(values[:, 0] > self.floor))
        void[doubtful] |= ~(values[doubtful] > self.floor).any(axis=1)
        return values, void

    def _slab(self, variable: Variable, records: Array, window: _Window) -> Array:
        where: dict[str, int | slice] = {**self.surface, **window.slices}
        first, count = int(records[0]), int(records[-1] - records[0]) + 1
        order = list(self.cells)
        if self.times:
            *outer, inner = self.times
            *places, start = map(int, np.unravel_index(first, tuple(self.times.values())))
            where |= dict(zip(outer, places, strict=True)) | {inner: slice(start, start + count)}
            order.insert(0, inner)
        kept = [dim for dim in variable.dims if dim in order]
        stored = (
            variable.read(where).transpose([kept.index(dim) for dim in order]).reshape(count, window.size)
        )
        return np.ascontiguousarray(stored) if count == len(records) else stored[records - first]

    def _pieces(self, records: Array, size: int) -> Iterator[slice]:
        """Cut records where a gap is too long to read through, and where one call can reach no further."""
        inner = list(self.times.values())[-1] if self.times else 1
        far = (np.diff(records) - 1) * size > _CHEAP_GAP
        cuts = [*(np.flatnonzero(far | (np.diff(records // inner) > 0)) + 1), len(records)]
        values = CHUNK_VALUES if len(records) * size <= CHUNK_VALUES else CHUNK_VALUES // _PIECES_A_CHUNK
        most, start = max(self.depth, values // size), 0
        for cut in cuts:
            while start < cut:
                stop = min(cut, int(np.searchsorted(records, records[start] + most)))
                yield slice(start, stop)
                start = stop

    def _window(self, columns: Array | None) -> _Window:
        if columns is None or not self.cells:
            return _Window({}, self.cell_count, columns)
        slices, shape, places = {}, [], []
        along = np.unravel_index(columns, tuple(self.cells.values()))
        for (dim, size), at in zip(self.cells.items(), along, strict=True):
            start, stop = int(at.min()), int(at.max()) + 1
            if (stop - start) * 4 > size * 3:  # one long read beats many that are a little shorter
                start, stop = 0, size
            else:
                slices[dim] = slice(start, stop)
            shape.append(stop - start)
            places.append(at - start)
        return _Window(slices, prod(shape), np.ravel_multi_index(places, shape))
