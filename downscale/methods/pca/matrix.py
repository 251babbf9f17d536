"""The matrix of anomalies, cut into parts that workers read and multiply on their own.

The cut depends on the matrix's shape alone and results are summed in order, so the number of workers
changes no digit.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numpy.typing import DTypeLike

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.field import ArrayField, Field, row_chunks
from downscale.methods.pca.scaling import Moments, Scaling
from downscale.methods.pca.strips import Strips
from downscale.parallel import Workers, evenly

_PART_VALUES = 3_000_000
_MOST_PARTS = 12
_CACHE_VALUES = 250_000

type Block = tuple[Array, Array]
"""Some rows' anomalies, and which of those rows are usable."""


@bundle
class Selection:
    """Some rows and columns of a field."""

    field: Field
    rows: Array
    columns: Array | None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.field.shape[1] if self.columns is None else len(self.columns)

    def chunks(self) -> Iterator[Array]:
        return (self.field.read(rows, self.columns) for rows in row_chunks(self.field, self.rows))

    def read(self) -> Array:
        chunks = list(self.chunks())
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)

    def parts(self) -> list[Selection]:
        rows, columns = self.shape
        count = evenly(rows * columns // _PART_VALUES, min(_MOST_PARTS, rows))
        return [replace(self, rows=part) for part in np.array_split(self.rows, count)]

    def in_memory(self, workers: Workers) -> Selection:
        if isinstance(self.field, ArrayField) and self.columns is None:
            return self
        parts = list(
            workers.map(Selection.read, self.parts(), "Reading the grid", processes=self.field.compressed)
        )
        return Selection(ArrayField(np.concatenate(parts)), np.arange(len(self.rows)), None)

    def survey(self, sample: Array, workers: Workers) -> tuple[Moments, Array]:
        """One pass for every cell's moments and the values of the cells `sample`."""
        moments, sampled = None, []
        apart = self.field.compressed
        for found, values in workers.map(
            partial(_survey, sample), self.parts(), "PCA: means", processes=apart
        ):
            moments = found if moments is None else moments.merge(found)
            sampled.append(values)
        assert moments is not None
        return moments, np.concatenate(sampled)


def _survey(sample: Array, part: Selection) -> tuple[Moments, Array]:
    size = max(16, _CACHE_VALUES // part.shape[1])
    moments, sampled = Moments.of(np.empty((0, part.shape[1]))), []
    for chunk in part.chunks():
        pieces = (Moments.of(chunk[start : start + size]) for start in range(0, len(chunk), size))
        moments = reduce(Moments.merge, pieces, moments)
        sampled.append(chunk.take(sample, axis=1))
    return moments, np.concatenate(sampled)


@bundle
class _Stream:
    """A part's blocks, read anew on each pass."""

    part: Selection
    scaling: Scaling
    dtype: DTypeLike

    def __iter__(self) -> Iterator[Block]:
        return (self.scaling.anomalies(chunk, self.dtype) for chunk in self.part.chunks())


@bundle
class Anomalies:
    """The rows × cells matrix Z. Each method makes one pass over it."""

    parts: list[Iterable[Block]]
    starts: Array
    """Each part's first row."""
    cells: int
    workers: Workers
    compressed: bool

    @staticmethod
    def of(selection: Selection, scaling: Scaling, dtype: DTypeLike, workers: Workers) -> Anomalies:
        parts = selection.parts()
        starts = np.cumsum([0] + [len(part.rows) for part in parts[:-1]])
        streams: list[Iterable[Block]] = [_Stream(part, scaling, dtype) for part in parts]
        return Anomalies(streams, starts, selection.shape[1], workers, selection.field.compressed)

    def _map[T, R](self, function: Callable[[T], R], items: list[T], label: str) -> Iterator[R]:
        return self.workers.map(function, items, label, processes=self.compressed)

    def held(self) -> Anomalies:
        """The same matrix, kept in memory between passes."""
        return replace(self, parts=list(self.workers.map(list, self.parts)))

    def whole(self) -> Block:
        blocks, usable = zip(*(block for part in self.parts for block in part), strict=True)
        return np.concatenate(blocks), np.concatenate(usable)

    def gram(self) -> Array:
        """Z'Z."""
        return reduce(np.add, self._map(_gram, self.parts, "PCA: covariances"))

    def patterns(self, series: Array) -> Array:
        """S'Z for series S (rows, m)."""
        shares = list(zip(self.parts, np.split(np.ascontiguousarray(series), self.starts[1:]), strict=True))
        return reduce(np.add, self._map(partial(_patterns, self.cells), shares, "PCA: patterns"))

    def project(self, basis: Array, *, and_back: bool = False) -> tuple[Array, Array, Array]:
        """The scores T = ZB' on the rows of `basis` B, the usable rows, and T'Z (zero unless `and_back`)."""
        scores, usable, back = [], [], np.zeros(())
        vectors = np.ascontiguousarray(basis.T)
        for part in self._map(partial(_project, vectors, and_back), self.parts, "PCA: scores"):
            scores += part[0]
            usable += part[1]
            back = np.add(back, part[2], dtype=basis.dtype)
        return np.concatenate(scores, dtype=float), np.concatenate(usable), back


def _gram(part: Iterable[Block]) -> Array:
    return reduce(np.add, (block.T @ block for block, _ in part))


def _patterns(cells: int, share: tuple[Iterable[Block], Array]) -> Array:
    part, series = share
    total = np.zeros((cells, series.shape[1]), series.dtype)
    for block, _ in part:
        Strips(block, series.shape[1]).add_patterns(series[: len(block)], total)
        series = series[len(block) :]
    return total.T


def _project(vectors: Array, and_back: bool, part: Iterable[Block]) -> tuple[list[Array], list[Array], Array]:
    scores: list[Array] = []
    usable, back = [], np.zeros(vectors.shape if and_back else (), vectors.dtype)
    for block, usable_rows in part:
        usable.append(usable_rows)
        scores += (
            Strips(block, vectors.shape[1]).there_and_back(vectors, back) if and_back else [block @ vectors]
        )
    return scores, usable, back.T
