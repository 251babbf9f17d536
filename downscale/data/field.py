"""A records × cells matrix that may be too large for memory."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from downscale.data.arrays import Array, picked
from downscale.data.bundle import bundle
from downscale.parallel import Workers

CHUNK_VALUES = 8_000_000


class Field(Protocol):
    """One variable at the surface. Picklable, so that a worker can read its own share."""

    @property
    def shape(self) -> tuple[int, int]:
        """Records and cells."""

    @property
    def compressed(self) -> bool:
        """Whether reading is mostly unpacking, which only separate processes can do side by side."""

    def read(self, rows: Array, columns: Array | None = None) -> Array:
        """Return the records `rows` (any order, repeats allowed) as floats, with NaN where missing.

        Files give float32. Callers must not change the result.
        """


@bundle
class ArrayField:
    """A field held in memory."""

    values: Array
    compressed = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def read(self, rows: Array, columns: Array | None = None) -> Array:
        values = picked(self.values, rows)
        return values if columns is None else values.take(columns, axis=1)


@bundle
class FieldView:
    """Some records of another field, multiplied by a unit conversion's `factor`."""

    source: Field
    rows: Array
    factor: float = 1.0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.source.shape[1]

    @property
    def compressed(self) -> bool:
        return self.source.compressed

    def read(self, rows: Array, columns: Array | None = None) -> Array:
        values = self.source.read(self.rows[rows], columns)
        return values if self.factor == 1.0 else values * self.factor


@bundle
class CappedField:
    """Another field with each record held at or below its entry of `caps`. A cap of NaN blanks the record."""

    source: Field
    caps: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def compressed(self) -> bool:
        return self.source.compressed

    def read(self, rows: Array, columns: Array | None = None) -> Array:
        values = self.source.read(rows, columns)
        return np.minimum(values, self.caps[rows, None].astype(values.dtype))


def view_of(field: Field, rows: Array) -> Field:
    """The records `rows` of a field, in memory if it is."""
    return ArrayField(field.read(rows)) if isinstance(field, ArrayField) else FieldView(field, rows)


def by_chunks(
    function: Callable[[Array], Array], field: Field, workers: Workers
) -> Iterator[tuple[slice, Array]]:
    """Each chunk's rows and what `function` makes of them, which reads them from `field`."""
    chunks = list(row_chunks(field))
    workers = workers.local if isinstance(field, ArrayField) else workers
    results = workers.map(function, chunks, "Reading the grid", processes=field.compressed)
    return zip((slice(rows[0], rows[-1] + 1) for rows in chunks), results, strict=True)


def row_chunks(field: Field, rows: Array | None = None) -> Iterator[Array]:
    """Split `rows` (default: all) into pieces that are small enough to read at once."""
    rows = np.arange(field.shape[0]) if rows is None else rows
    size = max(1, CHUNK_VALUES // max(1, field.shape[1]))
    return (rows[start : start + size] for start in range(0, len(rows), size))
